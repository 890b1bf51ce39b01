"""A failing test's traceback, output and earlier tries, cut to the size of a form of the report."""

import re
import shlex
from collections.abc import Iterator

from pytest_agentproof.record.verdicts import OrdinaryTestRecord
from pytest_agentproof.report.blocks import Block, Command, Quote, Traceback, Verbatim
from pytest_agentproof.report.plain import ends, first_line, lines_of, tail

FAILING_LINE = re.compile(r"\s*> ")
"""The start of the failing line, as pytest, Jest and Playwright mark it."""
_IMPORT_FRAME = re.compile(r"(?m)^.{0,300}(?:_pytest/|importlib[/.]_|probes/python_).{1,80}:\d+: in .*\n(?:    .*\n)*")
# pytest's advice is for its own command line. On `agentproof check`, -v would be an unknown option.
_VERBOSITY_HINT = re.compile(r"(?m), use '?-vv?'? to show$|\n(?:E)? *Use -v to get (?:more|the full) diff$")


def in_short(test: OrdinaryTestRecord, most: int) -> list[Block]:
    """A failure in at most `most` lines. The command to run it is added only where it would show more."""
    quoted = [Quote(lines, title) for title, lines in parts(test, most)]
    return [*quoted, *(_rerun(test) if _is_shortened(test) else ())]


def in_full(test: OrdinaryTestRecord) -> Iterator[Block]:
    """All that is known of a failure."""
    is_in_traceback = "\n" in test.message and first_line(test.message, 10_000) in test.traceback
    message = first_line(test.message, 1000) if is_in_traceback else without_hints(test.message)
    yield Verbatim("Why" if test.after == "passed" else "The failure", message, "bad" if test.blocks else "")
    if test.traceback:
        yield Traceback(test)
    yield Verbatim("Output", test.output)
    yield from (Verbatim(f"Earlier try {number}", error) for number, error in enumerate(test.retries, 1))
    yield from _rerun(test)


def parts(test: OrdinaryTestRecord, most: int) -> list[tuple[str, list[str]]]:
    """Return the parts of a failure under their labels, in at most `most` lines. The failure itself has no label."""
    frames = _frames(tidied(test.traceback), most)
    # A command's output is all that there is of its failure.
    output = tail(test.output, most // 2) if frames else ends(test.output, most)
    shown = " ".join(" ".join([*frames, *output]).split())
    is_said = first_line(test.message, 10_000) in shown
    message = [] if is_said else ends(without_hints(test.message), 3 if frames else most // 2)
    tries = [f"{number}: {first_line(error, 300)}" for number, error in enumerate(test.retries, 1)]
    found = [("", [*message, *frames]), ("output", output), ("earlier tries", ends("\n".join(tries), 4))]
    return [(label, lines) for label, lines in found if lines]


def tidied(traceback: str) -> str:
    """Drop hints and the import machinery's frames, and restore the indentation that pytest strips from line 1."""
    traceback = without_hints(_IMPORT_FRAME.sub("", traceback))
    return f"    {traceback}" if traceback.startswith(("def ", "async def ", "@")) else traceback


def without_hints(failure: str) -> str:
    return _VERBOSITY_HINT.sub("", failure)


def _is_shortened(test: OrdinaryTestRecord) -> bool:
    """Whether pytest left out a part of the failing comparison."""
    return bool(_VERBOSITY_HINT.search(test.traceback))


def _rerun(test: OrdinaryTestRecord) -> Iterator[Command]:
    """Yield the command that runs one failed test of pytest and shows its comparisons whole."""
    if test.runner == "pytest" and test.traceback and "::" in test.id:
        label = "To see the whole comparison:" if _is_shortened(test) else "To run it by itself:"
        yield Command(label, shlex.join(["pytest", "-vv", test.id]))


def _frames(traceback: str, most: int) -> list[str]:
    """The failing line with its error, and the end, which names its place."""
    lines = lines_of(traceback)
    marked = [at for at, line in enumerate(lines) if FAILING_LINE.match(line)]
    if len(lines) <= most or not marked:
        return ends(traceback, most)
    start = max(0, min(marked[-1] - most // 4, len(lines) - most + 1))
    rest, room = lines[start:], most - bool(start)
    return ["…"] * bool(start) + (rest if len(rest) <= room else [*rest[: room - 3], "…", *rest[-2:]])


def whole(test: OrdinaryTestRecord) -> str:
    """Return all that is known of a failure, for JUnit."""
    tries = [(f"Earlier try {number}:\n", error) for number, error in enumerate(test.retries, 1)]
    sections = [(f"{test.verdict}: ", test.message or " "), ("", test.traceback), ("Output:\n", test.output), *tries]
    return "\n\n".join(f"{label}{text}".rstrip() for label, text in sections if text)
