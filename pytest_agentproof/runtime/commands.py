"""Running a command to its end, within bounds of time and output."""

import contextlib
import os
import re
import shlex
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_agentproof.contract import escaping, limits
from pytest_agentproof.contract.variables import Variables
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.files import encoding_of
from pytest_agentproof.installation import require_extra
from pytest_agentproof.record.steps import Loaded
from pytest_agentproof.runtime.probing import keeping_probes, log_start
from pytest_agentproof.runtime.processes import Child, Stopped, Supervisor
from pytest_agentproof.runtime.warm import WarmProcess


class SideError(Exception):
    """A side could not be made ready, or ran the wrong code. Nothing is known about the contract."""


class NotStarted(Exception):
    """A command could not be started. The message says why."""


@dataclass(frozen=True)
class Line:
    """A command with its variables filled in."""

    command: str | Sequence[str]
    shown: str
    carried: Mapping[str, str] = field(default_factory=dict)
    output: Path | None = None
    """A file to which all that it prints is appended, with no limit. The caller reads it."""
    warm: WarmProcess | None = None
    """A process that can fork this command, which is cheaper than starting it."""

    @classmethod
    def of(cls, template: str | Sequence[str], variables: Variables) -> "Line":
        if isinstance(template, str):
            command, carried = escaping.shell(template, variables)
            return cls(keeping_probes(command), escaping.shell_as_shown(template, variables), carried)
        return cls.exactly([variables.text(word) for word in template])

    @classmethod
    def exactly(cls, arguments: Sequence[str]) -> "Line":
        return cls(arguments, shlex.join(arguments))

    def start(self, supervisor: Supervisor, cwd: Path, env: Mapping[str, str], **options: Any) -> Child:
        """Start the command, or raise `NotStarted`. The options are those of `Supervisor.start`."""
        log_start(self.command, env)
        try:
            return supervisor.start(self.command, cwd=cwd, env={**env, **self.carried}, warm=self.warm, **options)
        except (OSError, ValueError) as error:
            if not cwd.is_dir():
                raise NotStarted(f"There is no folder '{cwd.name}' to run it in.") from None
            if isinstance(error, FileNotFoundError):
                raise NotStarted(f"Command not found: {error.filename}") from None
            raise NotStarted(f"It could not be started: {error}") from None


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    stdout: str = ""
    stderr: str = ""
    timed_out: bool = False
    failure: str = ""
    """Why the command did not run to its end. An exit code other than 0 is not such a failure."""
    loaded: tuple[Loaded, ...] = ()
    wrong_code: str = ""

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and not self.failure


def run_command(
    supervisor: Supervisor,
    line: Line,
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    stdin: str = "",
    leftovers: list[Child] | None = None,
    is_overdue: Callable[[], bool] = lambda: False,
) -> CommandResult:
    """Run a command. What it leaves in the background is ended at once, or added to `leftovers` to be ended later."""
    # Files, since a background process would hold a pipe open.
    with contextlib.ExitStack() as files:
        given, out, err = (files.enter_context(tempfile.TemporaryFile()) for _ in range(3))
        merged = line.output and files.enter_context(line.output.open("ab"))
        given.write(stdin.encode(errors="surrogatepass"))
        given.seek(0)
        try:
            child = line.start(supervisor, cwd, env, stdin=given, stdout=merged or out, stderr=merged or err)
        except NotStarted as error:
            return CommandResult(None, failure=str(error))
        timed_out, flooded = _wait(child, timeout, is_overdue, [out.fileno(), err.fileno()])
        if timed_out or flooded or leftovers is None:
            child.end()
        else:
            leftovers.append(child)
        if supervisor.stopping.is_set():
            raise Stopped
        out.seek(0)
        err.seek(0)
        stdout, stderr = (as_lines(file.read(2000 if flooded else limits.OBSERVED_BYTES)) for file in (out, err))
    code = child.popen.returncode
    if timed_out:
        return CommandResult(None, stdout, stderr, True, f"It did not end within {timeout:g} s. Raise its 'timeout'.")
    if flooded:
        failure = f"It printed more than the limit of {limits.OBSERVED_BYTES >> 20} MB. Send its output to a file."
        return CommandResult(None, stdout, stderr, failure=failure)
    absent = re.search(r".*(not found|No such file|not recognized).*", stderr) if code in (127, 9009) else None
    return CommandResult(code, stdout, stderr, failure=absent[0] if absent else "")


def _wait(child: Child, timeout: float, is_overdue: Callable[[], bool], outputs: list[int]) -> tuple[bool, bool]:
    deadline = time.monotonic() + timeout
    while True:
        exited = child.exited.wait(min(0.05, max(0, deadline - time.monotonic())))
        flooded = any(os.fstat(output).st_size > limits.OBSERVED_BYTES for output in outputs)
        if exited or flooded or time.monotonic() >= deadline or is_overdue():
            return not exited and not flooded, flooded


def as_lines(content: bytes) -> str:
    """Decode output, with plain line ends and without the final one."""
    marked = content.startswith((b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf"))
    text = content.decode(encoding_of(content) if marked else "utf-8", errors="replace")
    return text.replace("\r\n", "\n").removesuffix("\n")


def tail(text: str, lines: int = 20, characters: int = 4000) -> str:
    kept = "\n".join(text.rstrip().split("\n")[-lines:])
    # Cut at a space, so that no half of a secret escapes its mask.
    return kept if len(kept) <= characters else "…" + re.sub(r"^\S*", "", kept[-characters:])


def require_for_side(extra: str, module: str, purpose: str) -> None:
    """Require an extra. Without it only the contracts that need it are errors, and the others still run."""
    try:
        require_extra(extra, module, purpose=purpose)
    except WrongUsage as missing:
        raise SideError(str(missing)) from None
