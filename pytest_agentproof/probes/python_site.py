"""Installed as `sitecustomize` in a side's Python processes, where it starts the other probes.

They run in the project's interpreter, which may be as old as 3.8.
"""

import os
import sys
from importlib import import_module, machinery, util

_PACKAGE = "agentproof_probes"
_ALWAYS = ("finding", "loading", "children", "log")
_ON_REQUEST = ("writes", "crashes", "hosts", "clock", "lines")
"""Each of these runs if there is a variable of its name, such as AGENTPROOF_CLOCK."""


def _start_probes() -> None:
    # As a package, since their folder is taken off sys.path.
    spec = machinery.ModuleSpec(_PACKAGE, None, is_package=True)
    spec.submodule_search_locations = [os.path.dirname(os.path.abspath(__file__))]
    sys.modules[_PACKAGE] = util.module_from_spec(spec)
    for probe in [import_module(f"{_PACKAGE}.python_{name}") for name in _ALWAYS]:
        probe.install()
    for name in _ON_REQUEST:
        if os.environ.get(f"AGENTPROOF_{name.upper()}"):
            import_module(f"{_PACKAGE}.python_{name}")


def _wait_for_a_test_runner() -> None:
    """Wait for the runner in each Python process of a test command, whether make, tox, uv or a script starts it."""
    if sys.version_info < (3, 9):  # noqa: UP036 - this is the project's Python
        found = f"{sys.executable} is {sys.version.split()[0]}"
        sys.stderr.write(f"ERROR: agentproof needs Python 3.9 or newer, and {found}. Name another with --python.\n")
    else:
        import_module(f"{_PACKAGE}.testrun.request").wait_for_the_runner()


def _run_their_sitecustomize() -> None:
    # A proof that runs inside a side has the outer proof's probe on its path.
    folders = [folder for folder in sys.path if not os.path.exists(os.path.join(folder, "node.cjs"))]
    spec = sys.modules[f"{_PACKAGE}.python_finding"].usual_find_spec("sitecustomize", folders)
    if spec and spec.loader and spec.origin:
        sys.modules["sitecustomize"] = module = util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    _start_probes()
    if os.environ.get("AGENTPROOF_TESTS"):
        _wait_for_a_test_runner()
    _run_their_sitecustomize()
