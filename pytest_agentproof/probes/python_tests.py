"""Loaded into each Python process of a test command, however that is started: by make, tox, uv or a shell script."""

import os
import sys
from importlib import import_module, util

_PACKAGE = "agentproof_testrun"
_spec = util.spec_from_file_location(_PACKAGE, os.path.join(os.path.dirname(__file__), "testrun", "__init__.py"))
if _spec and _spec.loader:
    sys.modules[_PACKAGE] = util.module_from_spec(_spec)
    import_module(f"{_PACKAGE}.request").wait_for_the_runner()
