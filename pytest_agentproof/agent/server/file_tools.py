"""list_files, read_file and apply_patch."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from pytest_agentproof.agent.server.tool import Tool, ToolReply
from pytest_agentproof.agent.server.workspace import Workspace
from pytest_agentproof.agent.textfile import TextFile
from pytest_agentproof.errors import Refusal
from pytest_agentproof.git.command import Git, GitFailed
from pytest_agentproof.report.plain import listed

_MOST_FILES = 500
_MOST_CHARACTERS = 40_000
_LARGEST_FILE = 5_000_000
_NOT_CONTENT = re.compile(
    r"^(?:(?:rename|copy) (?:from|to|old|new) |(?:\w+ )*mode 1[26]0000|index \S+ 1[26]0000)", re.MULTILINE
)


class ListFiles(Tool):
    """List the project's files, without those that git ignores."""

    name = "list_files"
    example = {"path": "site", "pattern": "*.css"}

    path: str = "."
    """A folder, from the project's root."""
    pattern: str = "*"
    """Only files whose name or path fits this."""

    def answer(self, workspace: Workspace) -> ToolReply:
        folder = workspace.locate(self.path)
        if not folder.exists():
            raise Refusal(f"There is no {self.path!r}. Leave `path` out to list the whole project.")
        inside = (name for name in workspace.files() if (workspace.root / name).is_relative_to(folder))
        pattern = self.pattern.replace("**/", "*")
        names = [name for name in inside if fnmatchcase(name, pattern) or fnmatchcase(Path(name).name, pattern)]
        more = [f"… and {len(names) - _MOST_FILES:,} more. Narrow `path` or `pattern`."] * (len(names) > _MOST_FILES)
        return ToolReply("\n".join(names[:_MOST_FILES] + more) or "No file fits.")


class ReadFile(Tool):
    """Read a text file of the project. Each line starts with its number and a tab."""

    name = "read_file"
    example = {"path": "site/styles.css", "start_line": 1, "lines": 200}

    path: str
    start_line: int = Field(1, ge=1)
    lines: int = Field(1000, ge=1)

    def answer(self, workspace: Workspace) -> ToolReply:
        text = _read(workspace.locate(self.path), self.path).text
        lines = text.removesuffix("\n").split("\n") if text else []
        shown: list[str] = []
        room = _MOST_CHARACTERS
        for number, line in enumerate(lines[self.start_line - 1 :], self.start_line):
            if room <= 0 or len(shown) == self.lines:
                shown.append(f"… {len(lines):,} lines in all. Go on with start_line={number}.")
                break
            shown.append(f"{number}\t{line[:_MOST_CHARACTERS]}{'… (cut)' * (len(line) > _MOST_CHARACTERS)}")
            room -= len(shown[-1])
        return ToolReply("\n".join(shown) or f"{self.path} has {len(lines):,} lines.")


class ApplyPatch(Tool):
    """Change files: give `path`, `old` and `new`, or a unified diff as `patch`."""

    name = "apply_patch"
    example = {"path": "site/styles.css", "old": "width: 360px", "new": "width: 100%"}
    read_only = False

    path: str | None = None
    old: str = ""
    """Text that occurs exactly once in the file. Leave it out to create a file."""
    new: str | None = None
    patch: str | None = None
    """A unified diff, with a/ and b/ before paths from the project's root. It applies whole or not at all."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.path is None, self.new is None, self.patch is None) not in ((False, False, True), (True, True, False)):
            raise ValueError("give either `path` with `old` and `new`, or `patch` alone")
        return self

    def answer(self, workspace: Workspace) -> ToolReply:
        if self.patch is not None:
            changed = _apply_diff(workspace, self.patch)
        else:
            changed = [_replace(workspace, self.path or "", self.old, self.new or "")]
        return ToolReply(
            f"Changed {listed(changed, 20)}. To see whether the change works, look at the app or call `prove`."
        )


def _read(path: Path, name: str) -> TextFile:
    if not path.is_file():
        raise Refusal(f"There is no file {name!r}. list_files shows what there is.")
    if path.stat().st_size > _LARGEST_FILE:
        raise Refusal(f"{name} is larger than {_LARGEST_FILE:,} bytes, which is the most that these tools take.")
    try:
        file = TextFile.read(path)
    except UnicodeError:
        file = None
    if file is None or "\0" in file.text:
        raise Refusal(f"{name} is not text.")
    return file


def _replace(workspace: Workspace, name: str, old: str, new: str) -> str:
    path = workspace.locate(name)
    file = _read(path, name) if old or path.exists() else TextFile.read(path)
    old, new = (text if "\r\n" in file.text else text.replace("\r\n", "\n") for text in (old, new))
    if not old and file.text:
        raise Refusal(f"{name} exists. Give the text to replace as `old`.")
    if (count := file.text.count(old)) != 1:
        advice = "Give more of the lines around it." if count else "Copy it from read_file, without the line numbers."
        raise Refusal(f"`old` occurs {count:,} times in {name}, and must occur once. {advice} Nothing was changed.")
    file.write(file.text.replace(old, new))
    return workspace.name_of(path)


def _apply_diff(workspace: Workspace, patch: str) -> list[str]:
    if _NOT_CONTENT.search(patch):
        raise Refusal("A patch may not rename, copy or link. Remove the old file, and add the new one.")
    # Told of no repository, git reads the paths from the project's root, wherever that is in it.
    git, given = Git(workspace.root, {"GIT_DIR": os.devnull}), (patch.removesuffix("\n") + "\n").encode()
    try:
        # git counts only a file's new name. Reversed, the patch shows the old one too.
        rows = b"".join(git.raw("apply", "--recount", "--numstat", "-z", *way, stdin=given) for way in ((), ("-R",)))
        names = list(dict.fromkeys(os.fsdecode(row.split(b"\t", 2)[2]) for row in rows.split(b"\0") if row))
        for name in names:
            workspace.locate(name)
        git("apply", "--recount", "--whitespace=nowarn", stdin=given)
    except GitFailed as failure:
        cause = str(failure).removeprefix(f"git apply failed in {workspace.root}: ")
        raise Refusal(
            f"The patch does not apply, and nothing was changed: {cause}\nUse `path`, `old` and `new`."
        ) from None
    return names
