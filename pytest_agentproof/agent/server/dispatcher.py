"""Taking one request at a time, and logging it and its result in the format that `doctor` reads."""

import difflib
import json
import logging
import os
import threading
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from pytest_agentproof.agent.events import CallStatus
from pytest_agentproof.agent.server.file_tools import ApplyPatch, ListFiles, ReadFile
from pytest_agentproof.agent.server.page_tools import CaptureScreenshot, InspectDom
from pytest_agentproof.agent.server.proof_tools import CheckClaims, Compare, Guide, Lint, Prove, RunBuild, Status
from pytest_agentproof.agent.server.tool import Tool, ToolReply
from pytest_agentproof.agent.server.workspace import OutOfBounds, Workspace
from pytest_agentproof.agent.timeline import well_formed
from pytest_agentproof.errors import Refusal
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.git.worktrees import worktree_around, worktrees
from pytest_agentproof.report.plain import listed
from pytest_agentproof.runtime.commands import SideError

_PROOF = (Prove, Compare, Status, Lint, Guide, CheckClaims)
_WORK = (ListFiles, ReadFile, ApplyPatch, RunBuild, InspectDom, CaptureScreenshot)
TOOLS: dict[str, type[Tool]] = {tool.name: tool for tool in (*_PROOF, *_WORK)}


class Dispatcher:
    """Answers tool calls one at a time, so that the tree in the log is the tree that a call saw."""

    def __init__(self, workspace: Workspace) -> None:
        self._home = workspace
        self._workspaces = {workspace.root: workspace}
        self._lock = threading.Lock()
        self._calls = 0

    def handle(self, tool: str, arguments: dict[str, Any]) -> ToolReply:
        with self._lock:
            self._calls += 1
            named = arguments.get("worktree")
            chosen = self._workspace_in(named) if named else self._home
            workspace = chosen or self._home
            call, tree = f"call-{self._calls}", _tree(workspace)
            asked = workspace.mask(arguments)
            _log(workspace, {"type": "call", "id": call, "tool": tool, "arguments": asked, "tree": tree})
            status, reply = _answer(workspace, tool, arguments) if chosen else self._no_such_worktree(named)
            warning = "" if named or tool == Guide.name else self._other_worktrees()
            reply = replace(reply, text=workspace.mask(warning + reply.text))
            tree = _tree(workspace) if tool == ApplyPatch.name else tree
            result = {"status": status, "exit_code": reply.exit_code, "output": reply.text, "tree": tree}
            _log(workspace, {"type": "result", "id": call, **result})
        text = well_formed(f"{reply.text}\n\n({call}, tree {tree[:7] or 'unknown'} in {workspace.root})")
        return replace(reply, text=text, failed=status is not CallStatus.OK)

    def _workspace_in(self, named: object) -> Workspace | None:
        """Return the same project, in the worktree that holds this folder."""
        try:
            folder = (self._home.root / str(named)).resolve(strict=True)
            worktree = worktree_around(folder, worktrees(self._home.root))
            # Another repository may lie inside this one.
            if worktree is None or Repository.around(folder).top != worktree.top:
                return None
            root = worktree.top / self._home.root.relative_to(self._home.repository.top)
            if root not in self._workspaces:
                self._workspaces[root] = Workspace(root.resolve(strict=True), self._home.actions_of)
        except (OSError, RuntimeError, ValueError, Refusal):
            return None
        return self._workspaces[root]

    def _no_such_worktree(self, named: object) -> tuple[CallStatus, ToolReply]:
        tops = listed([str(worktree.top) for worktree in worktrees(self._home.root)], 10)
        return CallStatus.REFUSED, ToolReply(f"{named!r} is not a worktree of this project. The worktrees are: {tops}.")

    def _other_worktrees(self) -> str:
        """Warn of other worktrees with changes, since the server stays behind when the agent moves to one."""
        every = worktrees(self._home.root)
        home = worktree_around(self._home.root, every)
        others = [str(each.top) for each in every if home and each != home and each.differs_from(home)]
        if not others:
            return ""
        return (
            f"This answer is about {self._home.root} only. Other worktrees have changes: {', '.join(others)}. "
            "If you work in one, call again with its path as `worktree`.\n\n"
        )


def _answer(workspace: Workspace, tool: str, arguments: dict[str, Any]) -> tuple[CallStatus, ToolReply]:
    try:
        return CallStatus.OK, _request(tool, arguments).answer(workspace)
    except OutOfBounds as refusal:
        return CallStatus.REFUSED, ToolReply(str(refusal))
    except (Refusal, SideError, OSError, UnicodeError) as problem:
        return CallStatus.ERROR, ToolReply(str(problem))
    except Exception as fault:  # the server must outlive its own faults, and the log must show them
        logging.getLogger(__name__).exception("%s failed", tool)
        return CallStatus.ERROR, ToolReply(f"agentproof itself failed, so nothing is known: {fault!r}")


def _tree(workspace: Workspace) -> str:
    """Return the working tree's id, or nothing during a merge, when the file tools must still work."""
    try:
        return workspace.repository.working_tree()
    except Refusal:
        return ""


def _log(workspace: Workspace, event: dict[str, Any]) -> None:
    path = workspace.log
    header = {"agentproof_log": 1, "id": workspace.session, "agent": "agentproof mcp", "cwd": str(workspace.root)}
    lines = [header] * (not path.exists()) + [event | {"time": datetime.now(UTC).isoformat()}]
    path.parent.mkdir(exist_ok=True)
    # It holds whatever the agent read.
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "w", encoding="utf-8") as file:
        file.writelines(f"{json.dumps(line)}\n" for line in lines)


def _request(name: str, arguments: dict[str, Any]) -> Tool:
    if name not in TOOLS:
        guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name[:100], TOOLS, 1))
        person = " No tool approves an edit: only a person can." if "approv" in name else guess
        raise Refusal(f"There is no tool {name[:100]!r}.{person} The tools are: {', '.join(TOOLS)}.")
    tool = TOOLS[name]
    try:
        return tool.model_validate(arguments)
    except ValidationError as error:
        causes = "; ".join(": ".join([*map(str, each["loc"][:1]), each["msg"]])[:200] for each in error.errors()[:5])
        own = {key: field for key, field in tool.model_fields.items() if key not in Tool.model_fields}
        form = ", ".join(key + "?" * (not field.is_required()) for key, field in own.items())
        raise Refusal(
            f"Invalid request. {causes}.\nForm: {name}({form})\nExample: {json.dumps(tool.example)}"
        ) from None
