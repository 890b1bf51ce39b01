"""Other people's text, cut to size and made harmless for a terminal or a CI log."""

import json
import re

from pytest_agentproof.excerpt import cells, printable

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# GitHub obeys `::name::` at the start of a line and `##[name]` anywhere; Azure and TeamCity have their own `##`.
_CI_COMMAND = re.compile(r"(?m)^([^\S\n]*):(?=:)|(#)#(?=(?:vso|teamcity)?\[)")
_LONGEST_VALUE = 4000


def readable(text: str) -> str:
    """Remove a program's colours, make line ends plain, and spell out any other control character."""
    return printable(_COLOURS.sub("", text).replace("\r\n", "\n"))


def inert(text: str) -> str:
    """Escape whatever a CI runner would take for a command."""
    return _CI_COMMAND.sub(lambda found: "#\\x23" if found[2] else f"{found[1]}\\x3a", text)


def one_line(text: str, limit: int = 200) -> str:
    return clip(" ".join(readable(text).split()), limit)


def exactly(text: str, limit: int = 200) -> str:
    """Like `one_line`, but a run of spaces stays visible, since it may be all that differs."""
    return one_line(re.sub(" {2,}", lambda run: "␣" * len(run[0]), text), limit)


def first_line(text: str, limit: int = 200) -> str:
    return one_line(text.strip().partition("\n")[0], limit)


def lines_of(text: str) -> list[str]:
    return [line.expandtabs(4).rstrip() for line in readable(text).split("\n") if line.strip()]


def lines_to_save(text: str) -> list[str]:
    """Like `lines_of`, for a file that the reader copies: an empty line may be part of a value."""
    return readable(text).rstrip("\n").split("\n")


def tail(text: str, most: int) -> list[str]:
    """The end of a log, where its reason usually is."""
    lines = lines_of(text)
    return lines if len(lines) <= most else ["…", *lines[len(lines) - most + 1 :]]


def ends(text: str, most: int) -> list[str]:
    """A message's opening, which says what happened, and its end, which says why."""
    lines = lines_of(text)
    opening = max(1, most // 4)
    return lines if len(lines) <= most else [*lines[:opening], "…", *lines[len(lines) - most + opening + 1 :]]


def clip(text: str, limit: int) -> str:
    if len(text) <= 4 * limit and cells(text) <= limit:
        return text
    kept = text[: max(0, limit - 1)]
    while kept and cells(kept) >= limit:
        kept = kept[:-1]
    return f"{kept}…"


def spread(value: object) -> str:
    """A value as JSON, over several lines when one would be long. A long text of several lines is shown as it is."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    if len(text) > 60 and isinstance(value, str):
        text = value if "\n" in value.strip() else text
    elif len(text) > 60:
        text = json.dumps(value, ensure_ascii=False, default=str, indent=2)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… (the rest is in report.json)"


def pad(text: str, width: int) -> str:
    return text + " " * (width - cells(text))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: list[str] | tuple[str, ...], most: int = 3) -> str:
    shown = ", ".join(one_line(name, 100) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
