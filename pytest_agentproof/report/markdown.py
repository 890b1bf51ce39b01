"""The run in brief, for a pull request or a job's summary."""

import re
from collections.abc import Iterator, Sequence

from pytest_agentproof.excerpt import shown
from pytest_agentproof.record.report import Report, Result
from pytest_agentproof.record.verdicts import ContractRecord, Edit, OrdinaryTestRecord, Verdict
from pytest_agentproof.report import (
    advice,
    differences,
    edits,
    findings,
    headline,
    known_failures,
    overview,
    pairs,
    strength,
    tracebacks,
)
from pytest_agentproof.report.plain import clip, counted, ends, first_line, one_line

_MARKS = {Result.FAILED: "❌", Result.NEEDS_APPROVAL: "✋", Result.PROVEN: "✅", Result.UNPROVEN: "⚪"}
_LENGTHS = (100, 30, 10, 3, 1, 0)
"""How many entries each list gets: the first of these that fits the limit."""
_IN_FULL = 10
# Text with none of these reads the same as prose. Any other goes in a code span, where GitHub also makes no link,
# mention or emoji of it; a backslash would not stop those.
_MARKUP = re.compile(r"""[^\w ,.;'"()?!%/=+→…–—’:-]|_|:\S|www\.|^\W|^\d+[.)]|GH-\d""", re.IGNORECASE)


def render(report: Report, *, limit: int | None = None) -> str:
    """`limit` is in bytes of UTF-8. Lists are shortened to fit it; the result and the approval go last."""
    for most in _LENGTHS:
        text = _joined(_blocks(report, most))
        if limit is None or len(text.encode()) <= limit:
            return text
    essentials = [_heading(report), *_approval(report)]
    while essentials and len(_joined(essentials).encode()) > (limit or 0):
        essentials.pop()
    return _joined(essentials)


def _joined(blocks: Iterator[str] | list[str]) -> str:
    return "".join(f"{block}\n\n" for block in blocks if block)[:-1]


def code(text: str, limit: int = 200) -> str:
    """Text on one line, in a code span that it cannot close."""
    text = one_line(text, limit)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    space = " " if "`" in text else ""
    return f"{fence}{space}{text}{space}{fence}" if text else ""


def prose(text: str, limit: int = 400) -> str:
    text = one_line(text, limit)
    return code(text, limit) if _MARKUP.search(text) else text


def _fenced(lines: list[str]) -> str:
    """Each line has a gutter, so that none can end the block or be read as an approval."""
    return "\n".join(["```text", *(f"| {clip(line, 200)}" for line in lines), "```"]) if lines else ""


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def _more(entries: Sequence[object], most: int, noun: str) -> str:
    left = len(entries) - most
    return f"… and {counted(left, f'more {noun}' if most else noun)} in `report.html`." if left > 0 else ""


def _heading(report: Report) -> str:
    return f"## {_MARKS[report.result]} agentproof: {report.result.replace('_', ' ')}"


def _blocks(report: Report, most: int) -> Iterator[str]:
    yield f"{_heading(report)}: {prose(headline.worst(report))}"
    yield prose(strength.headline(report))
    yield f"{overview.meaning(report)} **{overview.totals(report)}.**"
    yield f"Arguments for the test runner: {code(given, 400)}" if (given := overview.arguments(report)) else ""
    yield from overview.caveats(report)
    yield from _blockers(report, most)
    yield from _edits(report, most)
    has_known = any(map(known_failures.is_one, overview.unapproved(report)))
    yield from () if has_known else _approval(report)
    yield from _contracts(report, most)
    yield from _tests(report, most)
    yield from _strength(report, most)
    yield from _differences(report, most)
    yield from _hunks(report, most)
    yield from _unverified(report, most)
    yield from _notes(report, most)
    yield from _known_failures(report, most)
    yield from _approval(report) if has_known else ()
    before, after = code(overview.before_side(report)), code(overview.after_side(report))
    yield f"Before: {before} → after: {after}, {overview.patch_size(report)}"


def _told(report: Report, most: int) -> list[ContractRecord]:
    blocking = [each for each in overview.by_urgency(report.contracts) if each.blocks]
    return [each for each in blocking if not (each.after and each.after.error)][: min(most, _IN_FULL)]


def _blockers(report: Report, most: int) -> Iterator[str]:
    steps = advice.next_steps(report)
    if steps:
        yield "### What blocks"
    for error in overview.shared_errors(report)[: min(most, 3)]:
        stopped = error.contracts[0].id if len(error.contracts) == 1 else counted(len(error.contracts), "contract")
        yield f"**The {error.side} side could not run** {prose(stopped)}:"
        yield _fenced(ends(error.message, 16))
    for contract in _told(report, most):
        yield from _story(contract, overview.added_or_removed(report))
    for test in [test for test in overview.own_tests(report) if test.blocks][: min(most, _IN_FULL)]:
        yield from _failure(test)
    yield "\n".join(f"- {step}" for step in steps)


def _failure(test: OrdinaryTestRecord) -> Iterator[str]:
    """The table of tests has each message, so a test with nothing more is not told here."""
    if test.traceback or test.output or test.retries:
        yield f"**{test.verdict.upper()}** {code(test.id)}"
        for label, lines in tracebacks.parts(test, 30):
            is_folded = bool(label and test.traceback)
            yield f"<details><summary>{label.capitalize()}</summary>" if is_folded else ""
            yield _fenced(lines)
            yield "</details>" if is_folded else ""


def _story(contract: ContractRecord, one_sided: set[str]) -> Iterator[str]:
    place = "" if contract.held_out else f" in {code(f'{contract.file}:{contract.line}')}"
    yield f"**{contract.verdict.upper()}** {code(contract.id)}{place}"
    yield f"> {prose(contract.requirement)}" if contract.requirement.strip() else ""
    sides = (("Before", contract.before), ("After", contract.after))
    facts = [f"{name}: {code(why, 300) if (why := findings.trouble(side)) else 'passed'}" for name, side in sides]
    if differing := pairs.differing(contract.before, contract.after, one_sided):
        facts.append(f"Loaded, and different: {', '.join(map(code, differing[:5]))}")
    facts += [prose(note.message) for note in contract.notes[:5]]
    yield "\n".join(f"- {fact}" for fact in facts)
    for label, text in findings.clues(contract.after):
        yield f"<details><summary>{label.capitalize()}</summary>"
        yield _fenced(findings.cut(label, text, 12))
        yield "</details>"


def _edits(report: Report, most: int) -> Iterator[str]:
    every = sorted((edit for edit in report.edits if not known_failures.is_one(edit)), key=lambda edit: edit.approved)
    if not every:
        return
    yield "### Edits to what is expected"
    heads = ("Subject", "Field", "Old", "New", "The original, on the patch", "Approval")
    yield _table(heads, [_edit_row(edit, alone=len(report.edits) == 1) for edit in every[:most]])
    yield _more(every, most, "edit")
    excerpts = edits.Excerpts(width=200, lines_each=min(most, 30), lines_in_all=3 * most)
    excerpts.leave_out(every[most:])
    for edit in every[:most]:
        yield from _changes(edit, excerpts)
    yield edits.READ_THE_REST if excerpts.is_cut else ""


def _changes(edit: Edit, excerpts: edits.Excerpts) -> Iterator[str]:
    """What the edit's row has no room for."""
    values = (edit.old, edit.new)
    is_long = any(len(shown(value)) > 100 or (isinstance(value, str) and "\n" in value) for value in values)
    own = excerpts.own(edit) if is_long else []
    excerpts.is_cut |= is_long and not own
    for title, lines in [*([(edit.field, own)] if own else []), *excerpts.further([edit])]:
        yield f"With {code(edit.subject)}, the change to {code(title)}:"
        # Each line starts with its sign, so that none can end the block or be read as an approval.
        yield "\n".join(["```diff", *lines, "```"])


def _edit_row(edit: Edit, *, alone: bool) -> list[str]:
    old, new = findings.edited_values(edit, 100)
    approved = f"approved by {code(edit.approved_by)}" if edit.approved_by else "approved"
    field = " ".join(filter(None, [code(edit.field), prose(edit.kind), edit.cause and f"({prose(edit.cause)})"]))
    approval = approved if edit.approved else "not approved" if alone else f"not approved: {code(edit.digest)}"
    return [code(edit.subject), field, code(old), code(new), edit.original or "nothing to run", approval]


def _known_failures(report: Report, most: int) -> Iterator[str]:
    if not known_failures.ids(report):
        return
    yield f"### {known_failures.title(report)}"
    groups = known_failures.groups(report.edits)
    yield known_failures.NOT_TO_BLAME if groups else ""
    yield _table(("Tests", "What", "How", "Acceptance"), [_known_row(group) for group in groups[:most]])
    yield _more([each for group in groups[most:] for each in group.failures], 0, "known failure")
    if by_policy := known_failures.listed_in_policy(report):
        yield f"Red, and accepted by `policy.known_failures`: {_some(by_policy)}."
    yield from (f"**Cure:** {prose(cure, 1000)}" for cure in known_failures.cures(groups)[: min(most, _IN_FULL)])


def _known_row(group: known_failures.Group) -> list[str]:
    waiting = f"not accepted: {code(group.first.digest)}" if len(group.failures) == 1 else "not accepted"
    return [_some(group.ids), group.verb, code(group.how, 300), prose(group.acceptance) or waiting]


def _some(ids: list[str]) -> str:
    return ", ".join(map(code, ids[:3])) + (f" and {len(ids) - 3:,} more" if len(ids) > 3 else "")


def _approval(report: Report) -> Iterator[str]:
    # Within a sentence, never a line of its own: posting this report must not approve it.
    if waiting := overview.unapproved(report):
        yield (
            f"**To {overview.approving(report)} {overview.what_is_approved(report)}** in a pull "
            f"request, leave a comment or an approving review with {code(overview.approve_comment(report))}. "
            f"Locally, add {code(overview.approve_option(report))} to {code(overview.command(report))}."
        )
        yield known_failures.FOR_GOOD if any(map(known_failures.is_one, waiting)) else ""


def _contracts(report: Report, most: int) -> Iterator[str]:
    told = {contract.id for contract in _told(report, most)}
    contracts = [each for each in overview.by_urgency(report.contracts) if each.id not in told]
    notable = [each for each in contracts if each.verdict is not Verdict.HELD]
    held = [each for each in contracts if each.verdict is Verdict.HELD]
    if contracts:
        yield "### Other contracts" if told else "### Contracts"
    rows = [[f"**{c.verdict}**", code(c.id), prose(c.requirement), code(findings.gist(c))] for c in notable[:most]]
    yield _table(("Verdict", "Contract", "Requirement", "Evidence"), rows)
    yield _more(notable, most, "contract")
    if held:
        yield f"<details><summary>{len(held):,} held: passed before and after</summary>"
        yield "\n".join(f"- {code(each.id)} {prose(each.requirement)}" for each in held[:most])
        yield _more(held, most, "contract")
        yield "</details>"


def _tests(report: Report, most: int) -> Iterator[str]:
    tests = overview.own_tests(report)
    if not tests:
        return
    yield "### Ordinary tests"
    rows = [
        [
            f"**{test.verdict}**" if test.blocks else test.verdict,
            code(test.id),
            prose(test.before or "not run"),
            prose(test.after or "not run"),
            code(first_line(test.message or "".join(test.retries[:1]))),
        ]
        for test in tests[:most]
    ]
    yield _table(("Verdict", "Test", "Before", "After", "Message"), rows)
    yield _more(tests, most, "test")


def _strength(report: Report, most: int) -> Iterator[str]:
    found, unmeasured = strength.findings(report), strength.unmeasured(report)
    if found or unmeasured:
        yield "### Strength"
    rows = [[each.label, code(each.place), code(each.gap.text), _why_a_gap(each)] for each in found[:most]]
    yield _table(("Gap", "Where", "Line", "Why"), rows)
    yield _more(found, most, "gap")
    yield from map(prose, unmeasured[:most])


def _why_a_gap(finding: strength.Finding) -> str:
    gap = finding.gap
    if gap.mutant:
        return f"The checks also pass with {code(gap.mutant)}"
    way_on = f" If it is real, approve {code(gap.digest)}." if gap.kind == "special_case" else ""
    return prose(finding.what) + (" Approved." if gap.approved else way_on)


def _differences(report: Report, most: int) -> Iterator[str]:
    if not (compared := report.differences):
        return
    yield "### Differences"
    yield f"{differences.summary(compared)}."
    # Those that need approval are all among the edits.
    digests = {edit.digest for edit in report.edits}
    told = [each for each in differences.leading(compared) if each.digest not in digests][:most]
    rows = [[differences.label(d), code(differences.where(d)), code(d.before), code(d.after)] for d in told]
    yield _table(("Kind", "Input", "Before", "After"), rows)
    yield _more(
        [each for each in compared.found if not (each.pinned or each.digest in digests)], len(told), "difference"
    )
    few = min(most, _IN_FULL)
    yield "\n".join(f"- Skipped: {code(each.subject)} {prose(each.reason)}" for each in compared.skipped[:few])
    yield _more(compared.skipped, few, "skipped subject")


def _hunks(report: Report, most: int) -> Iterator[str]:
    hunks = overview.hunks_by_interest(report)
    if hunks:
        yield "### Hunks"
    for_each = (
        (code(f"{hunk.file}:{hunk.line}"), overview.is_unneeded(hunk), prose(overview.part_played(hunk)))
        for hunk in hunks[:most]
    )
    yield "\n".join(f"- {place}: {f'**{part}**' if unneeded else part}" for place, unneeded, part in for_each)
    yield _more(hunks, most, "hunk")


def _unverified(report: Report, most: int) -> Iterator[str]:
    if files := overview.unverified_files(report):
        yield "### Unverified"
        yield "These files changed, and no contract loaded them."
        yield "\n".join(f"- {code(path)}" for path in files[:most])
        yield _more(files, most, "file")
        yield prose(overview.by_way_of_the_build(report))


def _notes(report: Report, most: int) -> Iterator[str]:
    told = {contract.id for contract in _told(report, most)}
    notes = [prose(overview.worded(note)) for note in report.notes]
    for message, ids in overview.noted(each for each in report.contracts if each.id not in told).items():
        notes.append(f"{code(ids[0]) if len(ids) == 1 else counted(len(ids), 'contract')}: {prose(message)}")
    if notes:
        yield "### Notes"
    yield "\n".join(f"- {note}" for note in notes[:most])
    yield _more(notes, most, "note")
