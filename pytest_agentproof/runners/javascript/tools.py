"""The test runners that can be made to report to us. probes/reporters has the code that runs inside each."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Tool:
    name: str
    package: str
    usual_command: str
    words: str
    """A pattern for the tool's command in a script."""
    configuration: str = "(?!)"
    """A pattern for the names of the tool's configuration files."""
    has_globals: bool = True
    """The tool's tests need not import it."""

    def is_named_in(self, script: str) -> bool:
        return bool(re.search(rf"(?<![\w:.-])({self.words})(?![\w:/-]|\.config)", script))

    def can_run(self, owner: str | None) -> bool:
        """Whether the tool can run a file of tests that imports the tool `owner`, or none if that is empty."""
        return owner == self.name or (owner == "" and self.has_globals)


VITEST = Tool(
    "vitest",
    "vitest",
    "vitest run",
    r"vitest(?! (bench|list|init))",
    r"vitest\.([\w.-]+\.)?(config|workspace|projects)(\.[\w-]+)*\.([cm]?[jt]s|json)",
)
JEST = Tool(
    "jest",
    "jest",
    "jest",
    r"jest|(react-scripts|craco|react-app-rewired) test",
    r"jest([.-][\w.-]+)?\.config(\.[\w-]+)*\.([cm]?[jt]s|json)|jest[.-]preset\.\w+",
)
MOCHA = Tool("mocha", "mocha", "mocha", r"(ts-|_)?mocha", r"\.mocharc(\.\w+)+")
NODE = Tool("node", "", "node --test", r"(node|tsx)( [^\s&;]+)* --test", has_globals=False)
PLAYWRIGHT = Tool(
    "playwright",
    "@playwright/test",
    "playwright test",
    "playwright test",
    r"playwright([.-][\w.-]+)?\.config(\.[\w-]+)*\.[cm]?[jt]s",
    has_globals=False,
)
TOOLS = {tool.name: tool for tool in (VITEST, JEST, MOCHA, NODE, PLAYWRIGHT)}


def tools_named_in(script: str) -> list[Tool]:
    return [tool for tool in TOOLS.values() if tool.is_named_in(script)]
