"""Which differences come first, which need approval, and how those of several runs add up."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import get_args

from pytest_agentproof.judge.approval import digest
from pytest_agentproof.record.differences import Compared, Difference, Differences, Kind
from pytest_agentproof.record.verdicts import Edit

NOTHING_COMPARED = "uncompared"


def ranked(found: Iterable[Difference]) -> tuple[Difference, ...]:
    """Sort new crashes first, and last what a check pins or what is like that. Within a kind the order stays."""
    distinct = {each.digest: each for each in sorted(found, key=lambda each: each.pinned)}
    return tuple(sorted(distinct.values(), key=_rank))


def _rank(difference: Difference) -> tuple[int, ...]:
    is_minor = difference.odd or difference.kind == "recovers"
    return difference.pinned, difference.like_pinned, is_minor, get_args(Kind).index(difference.kind)


def to_approve(differences: Differences, source: Sequence[object], functions: Collection[str] = ()) -> list[Edit]:
    """Return the edits that `require` makes.

    `source` stands for the changes that could alter behaviour, and `functions` are those that had to be compared.
    """
    if source and not differences.compared.inputs:
        reasons = "; ".join(f"{each.subject} {each.reason}" for each in differences.skipped[:3])
        return [
            _uncompared("the patch", f"Nothing could be compared: {reasons or 'no check reaches the change'}", source)
        ]
    reasons_for = {each.subject: f"it {each.reason}" for each in differences.skipped}
    uncompared = [
        _uncompared(name, f"It was not compared: {reasons_for.get(name, 'the search failed')}", [name, source])
        for name in functions
        if name not in differences.inputs
    ]
    return [
        Edit(
            digest=each.digest,
            subject=each.subject,
            category="difference",
            kind="changed",
            field=each.input,
            old=each.before,
            new=each.after,
            cause=f"no check pins this behaviour of {each.subject}",
        )
        for each in differences.found
        if not each.pinned
    ] + uncompared


def _uncompared(subject: str, cause: str, source: Sequence[object]) -> Edit:
    return Edit(
        digest=digest(NOTHING_COMPARED, source),
        subject=subject,
        category="difference",
        kind=NOTHING_COMPARED,
        field="behaviour",
        old="as on the base",
        new="unknown",
        cause=cause,
    )


def joined(parts: Sequence[Differences | None]) -> Differences | None:
    """Join the differences of shards or subprojects, each of which ran checks of its own."""
    if not (present := [part for part in parts if part]):
        return None
    inputs = sum((Counter(part.inputs) for part in present), Counter[str]())
    skipped = (
        each for part in present for each in part.skipped if each.subject in part.inputs or not inputs[each.subject]
    )
    return Differences(
        compared=Compared(subjects=len(inputs), inputs=inputs.total()),
        inputs=inputs,
        skipped=tuple(dict.fromkeys(skipped)),
        found=ranked(each for part in present for each in part.found),
    )


def still_open(edits: Iterable[Edit], differences: Differences | None) -> list[Edit]:
    """Drop the edits for what another shard has compared or pinned."""
    if differences is None:
        return list(edits)
    pinned = {each.digest for each in differences.found if each.pinned}
    compared = {*differences.inputs, *(["the patch"] if differences.inputs else [])}
    return [e for e in edits if e.digest not in pinned and not (e.kind == NOTHING_COMPARED and e.subject in compared)]
