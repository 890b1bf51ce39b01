"""From each side's answers to one comparison, with noise left out."""

from collections.abc import Callable
from typing import NamedTuple

from pytest_agentproof.analysis.differences.comparing import Way, excerpts, parting, steady, written
from pytest_agentproof.record.base import Json
from pytest_agentproof.record.comparisons import Comparison

_LONGEST = 300


class Answer(NamedTuple):
    seen: dict[str, Json]
    """By the name of each part, such as `output`. An empty part is left out."""
    reached: bool
    """The project's own code ran."""
    literal: str | None = None
    """Python's text for the last value, where that is plain data."""


def compared(
    text: str, ask: Callable[[int], list[Answer]], pin: Callable[[Answer, Answer, list[Way]], str]
) -> Comparison:
    """`ask` runs the input on both sides, with this seed for hashes. It is asked again only to tell noise."""
    runs = [ask(0)]
    if runs[0][0].seen != runs[0][1].seen:
        runs.append(ask(1))
    before, after = ([answers[side].seen for answers in runs] for side in (0, 1))
    parted, reached = parting(before, after), any(answer.reached for answer in runs[0])
    old, new = steady(before), steady(after)
    texts = _shown(old), _shown(new)
    if parted and old.keys() == new.keys() and max(map(len, texts)) > _LONGEST:
        name = str(parted[0][0])
        texts = excerpts(old[name], new[name], [way[1:] for way in parted if way[0] == name], name)
    return Comparison(
        input=text,
        before=texts[0][:_LONGEST],
        after=texts[1][:_LONGEST],
        same=reached and not parted,
        reached=reached,
        pin=pin(runs[0][0]._replace(seen=old), runs[0][1], parted) if parted else "",
    )


def _shown(seen: dict[str, Json]) -> str:
    """An exception comes first, since a long value would push it out of sight."""
    values = seen.get("values", [])
    parts = [seen.get("raises"), *map(written, values if isinstance(values, list) else [values])]
    parts += [f"{name} {written(part)}" for name, part in seen.items() if name not in ("raises", "values")]
    return "; ".join(filter(None, parts)) or "nothing"
