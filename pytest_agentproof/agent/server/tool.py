"""The base class of an MCP tool. Its fields are the tool's arguments, and its docstring is the description."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from pytest_agentproof.agent.server.workspace import Workspace


@dataclass(frozen=True)
class ToolReply:
    text: str
    exit_code: int | None = None
    """The exit code of a check. A check that fails is still an answer, and not an error of the tool."""
    image: bytes | None = None
    failed: bool = False


class Tool(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    name: ClassVar[str]
    example: ClassVar[dict[str, Any]] = {}
    read_only: ClassVar[bool] = True
    """Whether the tool changes none of the project's files, and runs none of its code."""

    worktree: str | None = None
    """The absolute path of the git worktree that you work in, if you moved to one after this server started."""

    @abstractmethod
    def answer(self, workspace: Workspace) -> ToolReply:
        """Answer the call, or raise a `Refusal` that says what to do instead."""
