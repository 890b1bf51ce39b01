"""Which parts of the patch mattered, and which changed files no contract loaded."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_agentproof.places import PROSE
from pytest_agentproof.record.report import ChangedFile, Hunk, Report
from pytest_agentproof.record.verdicts import Verdict
from pytest_agentproof.report import contracts, glossary, overview, pairs
from pytest_agentproof.report.blocks import Block, Entry, Paragraph, Room, Section, Tone, more
from pytest_agentproof.report.plain import counted, listed, one_line


def section(report: Report, room: Room) -> Section:
    hunks = sorted(report.hunks, key=lambda hunk: (not hunk.breaks, not _is_unneeded(hunk), not hunk.needed_by))
    blocks = [*map(_entry, hunks[: room.entries]), *more(len(hunks) - room.entries, "hunk")]
    return Section("hunks", "What each hunk of the patch did", blocks)


def _entry(hunk: Hunk) -> Entry:
    parts = (("breaks", hunk.breaks), ("needed by", hunk.needed_by), ("undetermined for", hunk.undetermined))
    said = "; ".join(f"{words} {listed(ids)}" for words, ids in parts if ids) or "no check needed it"
    tone: Tone = "bad" if hunk.breaks else "good" if hunk.needed_by else "warn"
    place, reason = f"{hunk.file}:{hunk.line}", [Paragraph(hunk.reason)] if hunk.reason else []
    return Entry("hunk", tone, place, said, body=reason, anchor=f"/hunk/{place}")


def _is_unneeded(hunk: Hunk) -> bool:
    return not (hunk.needed_by or hunk.breaks or hunk.undetermined)


def unverified(report: Report, room: Room) -> Iterator[Block]:
    """Name the unverified files in one note. A file that a contract's own note names is left out."""
    named = " ".join(note.message for each in report.contracts for note in each.notes if note.kind == "wrong-file")
    if files := [file for file in unverified_files(report) if file not in named]:
        built = _by_way_of_the_build(report)
        lead = "Changed, and not loaded directly by any contract" if built else "Unverified, as no contract loaded them"
        yield Paragraph(f"• {lead}: {listed(files, room.entries)}. {built}")


def left_to_test(report: Report) -> Section:
    """Everything that the run leaves open, for the page's first screen. Each entry leads to its place on the page."""
    files = unverified_files(report)
    built = _by_way_of_the_build(report) if files else ""
    why = "changed, and " + ("not loaded directly" if built else "no contract loaded it")
    unneeded = (_entry(hunk) for hunk in report.hunks if _is_unneeded(hunk) and hunk.file not in files)
    undecided = [each for each in report.contracts if each.verdict in (Verdict.PENDING, Verdict.UNPROVEN)]
    blocks: list[Block] = [
        *(Entry("", "plain", path, why, anchor=f"/file/{path}") for path in files),
        *(replace(entry, label="", tone="plain", detail="no check needed this hunk") for entry in unneeded),
        *(Entry("", "plain", each.id, glossary.VERDICTS[each.verdict], anchor=each.id) for each in undecided),
    ]
    title = "Unverified, unless through the build" if built and not undecided else "Unverified: test this yourself"
    return Section("unverified", title, [*blocks, Paragraph(built, "plain")])


def unverified_files(report: Report) -> list[str]:
    """Changed source files that no contract loaded or was shown to depend on. Empty if no contract ran."""
    if not any(map(contracts.has_steps, report.contracts)):
        return []
    if any(each.verdict is Verdict.REGRESSED for each in report.contracts) and _by_way_of_the_build(report):
        return []  # the change plainly got through the build
    felt = {hunk.file for hunk in report.hunks if hunk.needed_by or hunk.breaks}
    felt |= {each.path for each in report.strength.changed_lines if each.ran}
    unloaded = (each for each in report.changes if each.role == "implementation" and not each.loaded_by)
    paths = (each.path for each in unloaded if each.status != "removed")
    return [path for path in paths if path not in felt and not PROSE.search(path)]


def loaders(report: Report, change: ChangedFile) -> str:
    """Say what loaded a changed file. Tests share a process, so it is not known how many of them did."""
    sides = (each.after for each in report.contracts if each.after)
    number = sum(any(file.source == change.path for file in side.loaded) for side in sides)
    if not report.tests or number >= change.loaded_by:
        return counted(change.loaded_by, "contract")
    return f"{counted(number, 'contract')} and the tests" if number else "the tests"


def _by_way_of_the_build(report: Report) -> str:
    """A hint that an unloaded file still had an effect, because a built file differs. Empty if none differs."""
    changed = {each.path for each in report.changes}
    for contract in report.contracts if report.builds and not report.hunks else ():
        for file in pairs.files(contract.before, contract.after) if contract.before and contract.before.loaded else ():
            if pairs.differs(file) and file.after and file.after.source and file.after.source not in changed:
                built, explain = one_line(file.after.source, 80), overview.option(report, "explain")
                return f"The change may work through the build ({built} differs). To be sure, run with {explain}."
    return ""


def of_contract(report: Report, name: str) -> list[Hunk]:
    """The hunks that fixed or broke it."""
    return [hunk for hunk in report.hunks if name in (*hunk.needed_by, *hunk.breaks)]
