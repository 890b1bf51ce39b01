"""The actions that extensions and the contracts' conftest add, for commands that run without pytest."""

import sys
from importlib import import_module, util
from pathlib import Path

from pytest_agentproof.check.extensions import extension_modules
from pytest_agentproof.contract.project import Layout
from pytest_agentproof.contract.shapes import Vocabulary
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.errors import Unreadable
from pytest_agentproof.git.location import on_disk
from pytest_agentproof.plugin import hookspecs

_HOOK = hookspecs.pytest_agentproof_actions.__name__


def project_vocabulary(start: Path) -> Vocabulary:
    root, folder = on_disk(start)
    modules = [import_module(name) for name in extension_modules(None)]
    conftest = root / Layout(folder).conftest
    # Only where it adds actions: importing it can be slow, and can fail for want of pytest's set-up.
    if conftest.is_file() and _HOOK.encode() in conftest.read_bytes():
        spec = util.spec_from_file_location("agentproof_conftest", conftest)
        assert spec
        assert spec.loader
        sys.modules[spec.name] = module = util.module_from_spec(spec)
        sys.path += [str(conftest.parent), str(root), str(root / "src")]
        try:
            spec.loader.exec_module(module)
        except Exception as error:
            raise Unreadable(f"{conftest} cannot be imported: {type(error).__name__}: {error}. Fix it.") from None
        modules.append(module)
    return vocabulary(action for module in modules for action in getattr(module, _HOOK, tuple)() or ())
