"""What the recording commands print."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from pytest_agentproof.agent.recording.bisection import Bisection, OutcomeChange
from pytest_agentproof.agent.recording.entries import Proved
from pytest_agentproof.agent.recording.exchange import Exchange
from pytest_agentproof.agent.recording.journal import Recording
from pytest_agentproof.agent.recording.matching import Fit
from pytest_agentproof.agent.recording.rerun import Rerun
from pytest_agentproof.agent.recording.wire.dialect import ToolCall
from pytest_agentproof.excerpt import shown
from pytest_agentproof.git.repository import Change, Repository
from pytest_agentproof.report.blocks import Table
from pytest_agentproof.report.findings import trouble
from pytest_agentproof.report.plain import clip, counted, listed, one_line, readable
from pytest_agentproof.report.text import Screen

_DIFF_LINES = 200
_TELLING_ARGUMENTS = ("command", "cmd", "file_path", "path", "pattern")
_FITS = {Fit.NOISE: "times, ids or temporary paths", Fit.STRUCTURE: "content"}
_ENDINGS = {"cut_off": "its stream was cut off", "dropped": "its connection broke"}


def recorded(recording: Recording, repository: Repository) -> Iterator[str]:
    changed = counted(len(repository.changes(recording.first_tree, recording.last_tree)), "file")
    yield f"Recorded {recording.name}: {counted(len(recording.calls), 'model call')}, {changed} changed."
    if not recording.calls:
        yield "  The agent made no call through the proxy. Have it use ANTHROPIC_BASE_URL or OPENAI_BASE_URL."
    yield from _exit(recording)
    for call in recording.calls:
        if failure := _failure_of(call):
            yield f"  {call}: {failure}."
    if blind := [str(call.number) for call in recording.calls if not call.tree]:
        yield f"  git could not read the files at call {listed(blind)}, as during a merge with conflicts."


def _exit(recording: Recording) -> Iterator[str]:
    if code := recording.ended and recording.ended.exit_code:
        yield f"  The agent exited with {code}." if code > 0 else f"  The agent was ended by signal {-code}."


def _failure_of(call: Exchange) -> str:
    if call.reply is None:
        return "it got no reply"
    return f"it was answered with {call.reply.status}" if call.reply.status >= 300 else _ENDINGS.get(call.ending, "")


def replayed(rerun: Rerun, repository: Repository) -> Iterator[str]:
    original = rerun.original
    answered = [call for call in original.calls if call.reply]
    used = f"{len(answered) - len(rerun.player.unasked)} of {counted(len(answered), 'call')}"
    yield f"Replayed {original.name}: {used} answered from the recording."
    yield from _irregularities(rerun)
    if rerun.player.unasked:
        yield f"  The agent never made call {listed([str(call.number) for call in rerun.player.unasked], 10)}."
    if answered and not rerun.recording.calls:
        yield "  If it needs a file that git ignores, name that under `copy` or `link` in the settings."
    if not original.whole:
        yield "The recording has no final tree, since the recorder was killed or git could not read the files."
    elif not rerun.recording.whole:
        yield "The final tree is unknown: git could not read the copy's files."
    elif rerun.reproduced:
        yield f"The final tree is the same: {original.last_tree[:7]}."
    elif rerun.same_tree:
        yield "The files are as recorded, but the run was not reproduced: the agent stopped early."
    else:
        yield f"The final tree differs: {rerun.recording.last_tree[:7]}, recorded as {original.last_tree[:7]}."
    if not rerun.same_tree:
        yield from _divergence(rerun, repository)


def _irregularities(rerun: Rerun) -> Iterator[str]:
    for match in rerun.player.inexact:
        yield f"  {match.exchange}: inexact match, in {_FITS[match.fit]}: {match.difference}"
    for miss, times in Counter(rerun.player.misses).items():
        yield f"  Miss: {miss}" + (f" ({times} times)" if times > 1 else "")
    yield from _exit(rerun.recording)
    if rerun.touched:
        yield f"  Your checkout changed meanwhile: {listed(rerun.touched)}. If the agent did that, use --wrapper."


def _divergence(rerun: Rerun, repository: Repository) -> Iterator[str]:
    if found := rerun.divergence():
        seen = f"at {found.seen_at}" if found.seen_at else "at the end"
        cause = f", after the actions of {_numbers(found.after)}" if found.after else ""
        yield f"The files first diverged {seen}{cause}. From the recorded files (-) to this run's (+):"
        yield from _diff(repository, found.recorded, found.now)


def bisected(bisection: Bisection, repository: Repository) -> Iterator[str]:
    contract = one_line(bisection.contract)
    if bisection.is_earlier_version:
        yield f"The run edited or removed contracts. This is {contract} as it was at the start."
    for change in bisection.changes:
        yield from _outcome_change(contract, change, repository)
    outcome = bisection.outcome(len(bisection.points) - 1)
    if not bisection.changes and len(bisection.sides) < len(bisection.points):
        yield f"{contract} has the same outcome at the start and at the end: {outcome}."
        yield "To look for a change that was undone later, add --all."
    elif not bisection.changes:
        yield f"No model call changed the outcome of {contract}: {outcome}."
    yield f"Ran it on {len(bisection.sides)} of {counted(len(bisection.points), 'checkpoint')}."


def _outcome_change(contract: str, change: OutcomeChange, repository: Repository) -> Iterator[str]:
    when = f"through the actions of {_numbers(change.calls)}" if change.calls else "before any reply"
    yield f"{contract} went from {change.was} to {change.became} {when}."
    if change.skipped:
        yield f"It could not be judged on {counted(change.skipped, 'checkpoint')} between them."
    for call in change.calls:
        yield from (f"  {call}: {one_line(action, 300)}" for action in _actions(call))
    if why := trouble(change.side):
        yield f"  Then: {why}"
    yield from ["", *_diff(repository, change.before, change.after), ""]


def _numbers(calls: Sequence[Exchange]) -> str:
    return " or ".join(map(str, calls))


def _actions(call: Exchange) -> list[str]:
    if failure := _failure_of(call):
        return [f"({failure})"]
    return [_action(made) for made in call.said.calls] or [shown(call.said.text, 300)]


def _action(call: ToolCall) -> str:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    telling = next((arguments[key] for key in _TELLING_ARGUMENTS if key in arguments), call.arguments)
    return f"{call.name} {telling if isinstance(telling, str) else shown(telling, 300)}"


def _diff(repository: Repository, before: str, after: str) -> Iterator[str]:
    lines = []
    for path, hunks in repository.diffs(before, after).items():
        lines += [one_line(path), *(readable(hunks).rstrip("\n").split("\n") if hunks else ["(no lines to show)"])]
    yield from (f"  {clip(line, 300)}".rstrip() for line in lines[:_DIFF_LINES])
    if len(lines) > _DIFF_LINES:
        yield f"  … and {counted(len(lines) - _DIFF_LINES, 'more line')}"


def forked(rerun: Rerun, at: int, repository: Repository) -> Iterator[str]:
    if rerun.player.forked:
        live = sum(1 for call in rerun.recording.calls if call.reply and call.reply.source == "live")
        yield f"Forked {rerun.original.name} at call {at} into {rerun.recording.name}: {counted(live, 'live call')}."
    else:
        yield f"The agent never made call {at} of {rerun.original.name}, so there is no fork. Try: agentproof replay"
    yield from _irregularities(rerun)
    yield from _divergence(rerun, repository)


def timelines(recordings: Sequence[Recording], repository: Repository, width: int, *, proved: bool) -> Iterator[str]:
    """Show a recording and its fork side by side."""
    original, fork = recordings
    rows = [("", original.name, fork.name), *_call_rows(original, fork)]
    rows += [("", "", ""), *_file_rows(recordings, repository)]
    if proved:
        rows += [("", "", ""), *_verdict_rows(*(each.proved or Proved(result="unknown") for each in recordings))]
    yield from Screen(width).lines([Table(rows)])


def _call_rows(original: Recording, fork: Recording) -> Iterator[tuple[str, str, str]]:
    sources = [call.reply and call.reply.source for call in fork.calls]
    shared = sources.index("supplied") if "supplied" in sources else 0
    folded = shared - 2 if shared > 4 else 0
    if folded:
        yield f"calls 1–{folded}", "…", "(the same)"
    for number, pair in enumerate(zip_longest(original.calls[folded:], fork.calls[folded:]), folded + 1):
        one, other = ("; ".join(_actions(call)) if call else "" for call in pair)
        source = sources[number - 1] if number <= len(sources) else None
        if source == "replayed" and one == other:
            other = "(the same)"
        yield f"call {number}" + (" (fork)" if source == "supplied" else ""), one, other


def _file_rows(recordings: Sequence[Recording], repository: Repository) -> Iterator[tuple[str, str, str]]:
    ours, theirs = (_changes(recording, repository) for recording in recordings)
    for path in sorted(ours | theirs):
        (old, one), (new, other) = (side.get(path, (None, "untouched")) for side in (ours, theirs))
        yield path, one, "(the same)" if old == new else other + (", differently" if one == other else "")


def _changes(recording: Recording, repository: Repository) -> dict[str, tuple[Change | None, str]]:
    diffs = repository.diffs(recording.first_tree, recording.last_tree, context=0)
    changes: dict[str, tuple[Change | None, str]] = {}
    for change in repository.changes(recording.first_tree, recording.last_tree):
        signs = Counter(line[:1] for line in diffs.get(change.path, "").split("\n"))
        size = f" +{signs['+']} -{signs['-']}" if signs["+"] or signs["-"] else ""
        changes[change.path] = change, change.status + size
    return changes


def _verdict_rows(original: Proved, fork: Proved) -> Iterator[tuple[str, str, str]]:
    ours, theirs = original.verdicts, fork.verdicts
    pairs = {name: (ours.get(name, "–"), theirs.get(name, "–")) for name in ours | theirs}
    held = [name for name, pair in pairs.items() if pair == ("held", "held")]
    folded = held if len(held) > 5 else []
    yield from ((name, *pair) for name, pair in pairs.items() if name not in folded)
    if folded:
        yield counted(len(folded), "other"), "held", "held"
    yield "result", original.result, fork.result
