"""The runners of JavaScript and TypeScript suites. They differ only in name: any command may start any of the tools.

`npm` is for a test script that seems to start none of them.
"""

from pytest_agentproof.runners.javascript.runner import JavaScriptRunner
from pytest_agentproof.runners.javascript.tools import TOOLS

RUNNERS = tuple(type(f"{name.title()}Runner", (JavaScriptRunner,), {"name": name}) for name in (*TOOLS, "npm"))
