"""A held contract as plain text. The table of steps costs several times as much, and a run may hold thousands."""

from collections.abc import Iterator
from typing import NamedTuple

from pytest_agentproof.record.steps import CheckRecord, Exchange, Output, SideRecord, StepRecord
from pytest_agentproof.record.verdicts import ContractRecord, Verdict
from pytest_agentproof.report import findings, pairs
from pytest_agentproof.report.html import curl, exchanges
from pytest_agentproof.report.plain import counted, spread


class Passage(NamedTuple):
    kind: str
    """`action`, `passed` or `quiet`."""
    text: str
    anchor: str = ""


def of(contract: ContractRecord) -> list[Passage]:
    """Return what the table would show. Empty for a contract that needs the table, as for its screenshots."""
    before, after = contract.before, contract.after
    if contract.verdict is not Verdict.HELD or contract.held_out or contract.notes or not (before and after):
        return []
    if not (_is_only_text(before) and _is_only_text(after)) or _ids(before) != _ids(after):
        return []
    steps = (passage for old, new in zip(before.steps, after.steps, strict=True) for passage in _step(old, new))
    given = [f"Given {name}: {spread(value)}" for name, value in contract.given.items()]
    about = [f"Source: {contract.source}" * bool(contract.source), *(f"Tag: {tag}" for tag in contract.tags), *given]
    runs = _on_each_side("Outcome", *map(_outcome, (before, after)))
    passages = [
        Passage("quiet", "\n".join(filter(None, about))),
        *steps,
        Passage("quiet", "\n".join(filter(None, [runs, _on_each_side("App log", before.log, after.log)]))),
        Passage("quiet", _loaded(before, after)),
    ]
    return [passage for passage in passages if passage.text]


def _is_only_text(side: SideRecord) -> bool:
    has_pictures = any(step.page or any(check.images for check in step.checks) for step in side.steps)
    return side.outcome == "passed" and not (has_pictures or side.trace or side.video)


def _ids(side: SideRecord) -> list[str]:
    return [name for step in side.steps for name in (step.id, *(check.id for check in step.checks))]


def _outcome(side: SideRecord) -> str:
    return side.outcome + f" in {len(side.runs)} runs" * (len(side.runs) > 1) + ", reused" * side.reused


def _step(old: StepRecord, new: StepRecord) -> Iterator[Passage]:
    yield Passage("action", new.title or new.action, new.id)
    yield from map(_check, old.checks, new.checks)
    if old.http and new.http:
        yield Passage("quiet", _exchange(old.http, new.http))
    if old.output and new.output:
        yield Passage("quiet", _on_each_side("Output", _output(old.output), _output(new.output)))


def _check(old: CheckRecord, new: CheckRecord) -> Passage:
    was, now = map(_seen, (old, new))
    seen = now if was == now else f"{was} before, {now} after"
    is_stated = new.expected is not None and new.expected != new.actual
    expected = f" (expected {findings.in_words(new.expected, 400) or spread(new.expected)})" if is_stated else ""
    return Passage("passed", f"✓ {new.subject}: {seen}{expected}", new.id)


def _seen(check: CheckRecord) -> str:
    has_value = check.detail and check.actual is not None
    return f"{check.detail}: {spread(check.actual)}" if has_value else findings.seen(check, 4000)


def _exchange(old: Exchange, new: Exchange) -> str:
    request = exchanges.request(new)
    parts = [
        _on_each_side("Request", request if exchanges.asks_the_same(old, new) else exchanges.request(old), request),
        _on_each_side("Reply", exchanges.reply(old, spread=False), exchanges.reply(new, spread=False)),
        _titled("To repeat it, with your own app's port", "\n".join([curl.line(new), *curl.notes(new)])),
    ]
    return "\n".join(parts)


def _output(output: Output) -> str:
    ending = "" if output.exit_code is None else f"(exit code {output.exit_code})"
    return "\n".join(filter(None, [f"$ {output.command}", output.stdout.rstrip(), output.stderr.rstrip(), ending]))


def _loaded(before: SideRecord, after: SideRecord) -> str:
    files = pairs.files(before, after)
    differing = [pairs.name_of(file) for file in files[:20] if pairs.differs(file)]
    builds = f"build {before.build[:12]} before, {after.build[:12]} after"
    which = f" These differ: {', '.join(differing)}." if differing else ""
    return f"Loaded {counted(len(files), 'file')}: {builds}.{which}" if files else ""


def _on_each_side(title: str, before: str, after: str) -> str:
    if before == after:
        return after and _titled(f"{title}, on both sides", after)
    return f"{_titled(f'{title}, before', before)}\n{_titled(f'{title}, after', after)}"


def _titled(title: str, text: str) -> str:
    return f"{title}:\n  " + text.strip("\n").replace("\n", "\n  ")
