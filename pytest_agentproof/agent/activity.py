"""Classifies a tool call as a test run, an edit and so on, by its name and arguments, and finds each outcome."""

import posixpath
import re
import shlex
from functools import lru_cache
from typing import Any, NamedTuple

from pytest_agentproof.agent.events import Call, CallStatus, Result
from pytest_agentproof.agent.programs import CHECKS, SOME_FILES, Kind, files_edited, files_read, kind_of
from pytest_agentproof.agent.results import status_of
from pytest_agentproof.agent.shell import Exit, commands_in, script_of
from pytest_agentproof.agent.summaries import says_passed

_TOOLS = {
    Kind.COMMAND: "bash|sh|powershell|(local_)?shell|terminal|run|exec(ute)?"
    "|(run|exec|execute|shell|bash)_(in_)?(shell_|terminal_)?(command|cmd|bash|shell|terminal)",
    Kind.EDIT: "(multi|notebook)?edit|write|replace|patch|str_replace.*|search_replace|apply_(patch|diff)"
    "|(write|edit|create|delete)(_to)?_?file|replace_(string_)?in_file",
    Kind.READ: "(notebook)?read|view|(read|view|open|get)(_text)?_?file",
    Kind.TEST: "prove|pytest|(run_?)?tests?",
    Kind.BUILD: "(run_?)?build",
    Kind.LINT: "(run_?)?lint",
    Kind.BROWSER: "inspect_dom|.*screenshot|take_snapshot|evaluate_script|read_page"
    "|(browser|playwright|puppeteer)(_(?!close|install).*)?",
    Kind.COMMIT: "git_commit",
    Kind.PUSH: "git_push|push_files",
    Kind.PULL_REQUEST: "create_(pull|merge)_request",
    Kind.DEPLOY: "deploy.*",
    Kind.MIGRATION: "(apply|run)_migrations?",
    Kind.DELEGATION: "agent|task|spawn_agent|delegate",
}
_ANY_TOOL = re.compile("|".join(f"(?P<{kind.name}>{pattern})" for kind, pattern in _TOOLS.items()))
_COMMAND_KEYS = ("command", "cmd", "keystrokes", "script")
_PATH_KEYS = ("file_path", "path", "notebook_path", "filePath", "filename", "file", "target_file", "absolute_path")
_PATCHED = re.compile(
    r"^(?:\*\*\* (?:(?:Add|Update|Delete) File|Move to): |--- a/|\+\+\+ b/)([^\t\r\n]+)", re.MULTILINE
)
_LONGEST_SUBJECT = 300


class Act(NamedTuple):
    kind: Kind
    subject: str
    """A path, a command or a tool's name."""
    exit: Exit = Exit.OWN
    outcome: CallStatus = CallStatus.UNKNOWN

    @property
    def may_have_happened(self) -> bool:
        return self.outcome not in (CallStatus.ERROR, CallStatus.REFUSED)


def acts_of(call: Call) -> tuple[Act, ...]:
    kind = _kind_of_tool(call.tool)
    arguments = call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}
    if kind is Kind.COMMAND:
        # Codex's `exec` takes JavaScript, whose commands its reader reports as effects.
        line = command_line(_first(arguments, _COMMAND_KEYS if call.tool == "exec" else (*_COMMAND_KEYS, "input")))
        if line:
            return acts_of_command(line, str(arguments.get("workdir") or call.cwd))
        return () if call.tool == "exec" else (Act(Kind.OPAQUE, call.tool),)
    if kind in (Kind.EDIT, Kind.READ):
        kind = Kind.READ if arguments.get("command") == "view" else kind
        return tuple(Act(kind, resolved(path, call.cwd)) for path in _paths(arguments))
    return (Act(kind, call.tool),) if kind else ()


@lru_cache(maxsize=1024)
def _kind_of_tool(tool: str) -> Kind | None:
    found = _ANY_TOOL.fullmatch(re.split(r"__|[./]", tool[-200:].lower())[-1])
    return Kind[str(found.lastgroup)] if found else None


def _paths(arguments: dict[str, Any]) -> tuple[str, ...]:
    if isinstance(path := _first(arguments, _PATH_KEYS), str):
        return (path,)
    return patched_files(str(_first(arguments, ("patch", "input", "diff")))) or (SOME_FILES,)


def _first(arguments: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next(filter(None, map(arguments.get, keys)), None)


def command_line(command: object) -> str:
    """One shell line for a command that is a line already, or a list of words."""
    if isinstance(command, list):
        words = list(map(str, command))
        return script_of(words) or shlex.join(words)
    return command.strip() if isinstance(command, str) else ""


def patched_files(patch: str) -> tuple[str, ...]:
    """The files of a unified diff, or of a patch in Codex's form."""
    return tuple(dict.fromkeys(_PATCHED.findall(patch)))


@lru_cache(maxsize=256)
def acts_of_command(line: str, cwd: str) -> tuple[Act, ...]:
    acts = [Act(Kind.COMMAND, line[:_LONGEST_SUBJECT])]
    kind = None
    for command in commands_in(line):
        words = command.words or [":"]
        if words[0] == "tee" and kind in CHECKS:
            continue  # what a check prints into a file is its log, and no change to the project
        if words[0] == "cd" and len(words) > 1:
            cwd = resolved(words[1], cwd)
        kind = kind_of(words)
        edited = patched_files(line) if words[0] == "apply_patch" else files_edited(words)
        if paths := edited or files_read(words):
            acts += [Act(Kind.EDIT if edited else Kind.READ, resolved(path, cwd), command.exit) for path in paths]
        if command.writes and kind not in CHECKS:
            # A redirection writes its file even when the command fails.
            acts += [Act(Kind.EDIT, resolved(path, cwd), Exit.LOST) for path in command.writes if "$" not in path]
        if kind:
            acts.append(Act(kind, " ".join(words)[:_LONGEST_SUBJECT], command.exit))
    return tuple(acts)


def resolved(path: str, cwd: str) -> str:
    """Resolve a path against `cwd`, with forward slashes. The log may come from another operating system."""
    path = path[:_LONGEST_SUBJECT].replace("\\", "/")
    if path == SOME_FILES:
        return path
    return posixpath.normpath(path if is_rooted(path) else posixpath.join(cwd.replace("\\", "/"), path))


def is_rooted(path: str) -> bool:
    return path.startswith(("/", "~", "$")) or path[1:3] == ":/"


def with_outcome(act: Act, result: Result) -> Act:
    return Act(act.kind, act.subject, act.exit, _outcome(act, result))


def _outcome(act: Act, result: Result) -> CallStatus:
    if result.status is CallStatus.REFUSED:
        return CallStatus.REFUSED
    if act.exit is Exit.PRINTED and (printed := re.search(r"\b(\d{1,3})\s*$", result.output[-20:])):
        return status_of(int(printed[1]))
    failed = result.status is CallStatus.ERROR or bool(result.exit_code)
    if failed and act.exit is Exit.OWN:
        return CallStatus.ERROR
    succeeded = result.status is CallStatus.OK and not failed and act.exit <= Exit.SHARED
    # Without an exit code, `ok` may mean no more than that the tool answered.
    passed = None if succeeded and result.exit_code == 0 else says_passed(act.kind, result.output)
    if passed is None:
        return CallStatus.OK if succeeded else CallStatus.UNKNOWN
    return CallStatus.OK if passed else CallStatus.ERROR
