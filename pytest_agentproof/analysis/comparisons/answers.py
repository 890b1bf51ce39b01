"""From each side's answers to one comparison, with noise left out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from pytest_agentproof.analysis.differences.comparing import Way, excerpts, parting, steady, written
from pytest_agentproof.record.base import Json
from pytest_agentproof.record.comparisons import Comparison

_LONGEST = 300
_LONGEST_WHOLE = 150
"""Of longer answers only the parts that differ are shown, since nobody would find them."""


class Answer(NamedTuple):
    seen: dict[str, Json]
    """What was observed, by the name of each part, such as `output`. An empty part is left out."""
    reached: bool
    """The project's own code ran."""
    rows: Sequence[dict[str, Json]] = ()
    """For code: what each top-level statement gave or raised, as the probe wrote it."""


Pin: TypeAlias = Callable[[str, Answer, Answer, list[Way]], str]


def compared(
    texts: Sequence[str], ask: Callable[[Sequence[str], int], list[list[Answer]]], pin: Pin
) -> list[Comparison]:
    """Compare the inputs. `ask` gives both sides' answers under a hash seed, and is asked again only to tell noise."""
    runs = {text: [(old, new)] for text, old, new in zip(texts, *ask(texts, 0), strict=True)}
    if differing := [text for text, [(old, new)] in runs.items() if old.seen != new.seen]:
        for text, old, new in zip(differing, *ask(differing, 1), strict=True):
            runs[text].append((old, new))
    return [_comparison(text, runs[text], pin) for text in texts]


def _comparison(text: str, runs: Sequence[tuple[Answer, Answer]], pin: Pin) -> Comparison:
    before, after = ([answers[side].seen for answers in runs] for side in (0, 1))
    parted, reached = parting(before, after), any(answer.reached for answer in runs[0])
    old, new = steady(before), steady(after)
    texts = _shown(old), _shown(new)
    if parted and old.keys() == new.keys() and max(map(len, texts)) > _LONGEST_WHOLE:
        name = str(parted[0][0])
        texts = excerpts(old[name], new[name], [way[1:] for way in parted if way[0] == name], name)
    return Comparison(
        input=text,
        before=texts[0][:_LONGEST],
        after=texts[1][:_LONGEST],
        same=reached and not parted,
        reached=reached,
        pin=pin(text, runs[0][0]._replace(seen=old), runs[0][1], parted) if parted else "",
    )


def _shown(seen: dict[str, Json]) -> str:
    """Describe an answer on one line. An exception comes first, since a long value would push it out of sight."""
    values = seen.get("values", [])
    parts = [seen.get("raises"), *map(written, values if isinstance(values, list) else [values])]
    parts += [f"{name} {written(part)}" for name, part in seen.items() if name not in ("raises", "values")]
    return "; ".join(filter(None, parts)) or "nothing"
