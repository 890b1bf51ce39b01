"""The commands by which an agent starts this tool. No agent activates the project's environment for them."""

import os
import re
import shutil
import sysconfig
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

from pytest_agentproof.agent.finder import top_of

_MAIN_CHECKOUT = "rev-parse --path-format=absolute --git-common-dir"


@dataclass(frozen=True)
class Launcher:
    """Looks for this tool in the project's environment, then in the main checkout's, then on PATH.

    The main checkout is needed because a new worktree has no ignored files.
    """

    project: PurePosixPath
    """The project's root, from the repository's top."""
    program: PurePosixPath | None
    """The tool's executable from the project's root, or None if it is installed elsewhere."""
    windows: bool

    @classmethod
    def within(cls, root: Path) -> Self:
        root, found = root.resolve(), shutil.which("agentproof", path=sysconfig.get_path("scripts"))
        path = Path(found).parent.resolve() / Path(found).name if found else None
        program = PurePosixPath(*path.relative_to(root).parts) if path and path.is_relative_to(root) else None
        return cls(PurePosixPath(*root.relative_to(top_of(root)).parts), program, os.name == "nt")

    def hook(self, agent: str) -> dict[str, str]:
        if self.program is None:
            return {"command": f"agentproof hook {agent}"}
        if agent == "codex":
            windows = self._powershell(self.program.parent.parent / "Scripts", "'.'")
            return {
                "command": f"{self._posix(self.program, '.')} hook codex",
                "commandWindows": f"{windows} hook codex",
            }
        if not self.windows:
            start = '"$CLAUDE_PROJECT_DIR"' if agent == "claude-code" else "."
            return {"command": f"{self._posix(self.program, start)} hook {agent}"}
        if agent == "cursor":
            return {"command": f"./{self.program} hook cursor"}
        line = self._powershell(self.program.parent, "$env:CLAUDE_PROJECT_DIR")
        return {"command": f"{line} hook {agent}", "shell": "powershell"}

    def server(self, agent: str) -> dict[str, Any]:
        folder = "${workspaceFolder}" if agent == "cursor" else "."  # Cursor does not start servers in the project
        root = ["--root", folder] if agent == "cursor" else []
        if self.program is None or self.windows:
            return {"command": f"{folder}/{self.program}" if self.program else "agentproof", "args": ["mcp", *root]}
        line = self._posix(self.program, '"$0"')
        return {"command": "sh", "args": ["-c", f'exec env {line} mcp --root "$0"', folder]}

    def _posix(self, program: PurePosixPath, start: str) -> str:
        folder = re.sub(r'([$`"\\])', r"\\\1", str(self.project / program.parent))
        own, main = f"$(git -C {start} rev-parse --show-toplevel)", f"$(git -C {start} {_MAIN_CHECKOUT})/.."
        return f'PATH="{own}/{folder}:{main}/{folder}:$PATH" agentproof'

    def _powershell(self, scripts: PurePosixPath, start: str) -> str:
        """The same lookup for PowerShell. It avoids double quotes, which PowerShell's command line would drop."""
        path = str(self.project / scripts / "agentproof.exe").replace("'", "''")
        own, main = (
            f"(git -C {start} rev-parse --show-toplevel) + '/{path}'",
            f"(git -C {start} {_MAIN_CHECKOUT}) + '/../{path}'",
        )
        return f"& @(Get-Command ({own}), ({main}), agentproof -ErrorAction Ignore)[0]"
