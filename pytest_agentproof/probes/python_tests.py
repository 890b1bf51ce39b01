"""Loaded into each Python process of a test command, however that is started: by make, tox, uv or a shell script."""

import os
import sys
from importlib import import_module, util

_PACKAGE = "agentproof_testrun"
_spec = util.spec_from_file_location(_PACKAGE, os.path.join(os.path.dirname(__file__), "testrun", "__init__.py"))
if sys.version_info < (3, 9):  # noqa: UP036 - this is the project's Python
    _found = f"{sys.executable} is {sys.version.split()[0]}"
    sys.stderr.write(f"ERROR: agentproof needs Python 3.9 or newer, and {_found}. Name another with --python.\n")
elif _spec and _spec.loader:
    sys.modules[_PACKAGE] = util.module_from_spec(_spec)
    import_module(f"{_PACKAGE}.request").wait_for_the_runner()
