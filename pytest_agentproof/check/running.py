"""Running a proof to its end, for commands and for the agent's tools."""

import os
import shutil
import sys
from contextlib import closing

from pytest_agentproof.check.console import Console, summary
from pytest_agentproof.check.engine import prove
from pytest_agentproof.check.request import Checked, ProofRequest
from pytest_agentproof.errors import Refusal
from pytest_agentproof.events import Finished
from pytest_agentproof.interpreter import term_as_interrupt

INTERRUPTED = "Interrupted; nothing is known about this patch. Run it again."


def check(request: ProofRequest, *, quiet: bool) -> Checked:
    """Run a proof and return its result, also when it is refused."""
    try:
        finished = run(request, quiet=quiet)
    except Refusal as refusal:
        if not quiet:
            print(f"agentproof: {refusal}", file=sys.stderr)
        return Checked(refusal.exit_code, str(refusal))
    return Checked(finished.exit_code, "", finished.report, finished.folder)


def run(request: ProofRequest, *, quiet: bool) -> Finished:
    """Run a proof. Unless `quiet` is set, print its progress and its report."""
    is_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    console = Console(_print, is_terminal=is_terminal)
    with term_as_interrupt(), closing(console), closing(prove(request)) as events:
        for event in events:
            if not quiet and request.options.format != "agent":
                console.show(event)
    assert isinstance(event, Finished)
    if event.problem:
        raise Refusal(event.problem)
    if not quiet:
        color = bool(is_terminal or os.environ.get("FORCE_COLOR")) and not os.environ.get("NO_COLOR")
        _print(summary(event, request.start, width=shutil.get_terminal_size().columns, color=color))
    return event


def _print(text: str) -> None:
    """A reader such as `head` may leave early. The proof goes on, and its exit code still counts."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
