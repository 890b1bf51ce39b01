"""Each claim's mark, from the newest proof of the current tree that ran what it cites."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_agentproof.agent.claims.reading import Claim, read_report
from pytest_agentproof.agent.claims.standing import Mark, Standing, standings, worst
from pytest_agentproof.errors import Unreadable
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.proof.run_folders import stored_runs
from pytest_agentproof.record.report import Report
from pytest_agentproof.report.blocks import Entry, Paragraph
from pytest_agentproof.report.plain import inert, one_line
from pytest_agentproof.report.text import Screen

_HOW_TO_CITE = "Cite a contract, step, check or test by its id in square brackets: [coupon], [coupon.when2.check1]."
_PROVE = "Run `agentproof check`"
_MOST_GUESSES = 20


@dataclass(frozen=True)
class Marked:
    claim: Claim
    mark: Mark
    evidence: dict[str, Standing]
    remark: str = ""
    """The reason for the mark, where the evidence alone does not explain it."""


@dataclass(frozen=True)
class Audit:
    tree: str
    claims: tuple[Marked, ...]
    invented: frozenset[str] = frozenset()
    """The cited ids that match no id in a stored proof, not even in part."""

    def only_invented(self) -> "Audit | None":
        """Return the claims of success that cite an invented id."""
        claims = [each for each in self.claims if each.claim.says_it_works and self.invented & each.evidence.keys()]
        return Audit(self.tree, tuple(claims)) if claims else None

    @property
    def supported(self) -> bool:
        return bool(self.claims) and all(each.mark is Mark.SUPPORTED for each in self.claims)

    @property
    def text(self) -> str:
        counts = Counter(each.mark for each in self.claims)
        tally = ", ".join(f"{counts[mark]:,} {mark}" for mark in Mark if counts[mark]) or "No claim was found"
        advice = [_HOW_TO_CITE] if not self.claims or not all(each.evidence for each in self.claims) else []
        lines = Screen().lines(list(map(_entry, self.claims)))
        return inert("\n".join([*lines, f"{tally}, for working tree {self.tree[:7]}.", *advice]))

    @property
    def json(self) -> dict[str, Any]:
        return {"tree": self.tree, "claims": [_as_json(each) for each in self.claims]}


def audit_project(text: str, name: str, root: Path, named: Path | None = None) -> Audit:
    """Check a report's claims against the project's stored runs, or only against the `named` run."""
    reports = [Report.read(named / "report.json" if named.is_dir() else named)] if named else _stored(root)
    return audit(text, name, reports, Repository.around(root).working_tree())


def _stored(root: Path) -> Iterator[Report]:
    for folder in stored_runs(root):
        with suppress(Unreadable):
            yield Report.read(folder / "report.json")


def audit(text: str, name: str, reports: Iterable[Report], tree: str) -> Audit:
    """Mark each claim in `text`. `reports` must come newest first."""
    current: dict[str, Standing] = {}
    stale: dict[str, Standing] = {}
    for report in reports:
        if report.after.tree == tree:
            current = standings(report) | current
        else:
            reason = f"it last ran on tree {report.after.tree[:7]}, and the files have changed. {_PROVE} again."
            stale = dict.fromkeys(standings(report), Standing(Mark.STALE, reason)) | stale
    known = stale | current
    completion = read_report(text, name, known)
    unknown = dict.fromkeys(cited for claim in completion.claims for cited in claim.cites if cited not in known)
    ids = list(known)
    known |= {cited: _unknown(cited, ids, guess=index < _MOST_GUESSES) for index, cited in enumerate(unknown)}
    other = "" if tree.startswith(completion.tree) else f"The report is about tree {completion.tree[:7]}, not this one."
    claims = (_mark(claim, {cited: known[cited] for cited in claim.cites}, other) for claim in completion.claims)
    # A test is often cited without its file or its case, and a number in brackets is a footnote.
    real = {part for name in ids for part in (name, *name.partition("[")[0].split("::"), name.partition("[")[0])}
    return Audit(tree, tuple(claims), frozenset(each for each in unknown if each not in real and not each.isdigit()))


def _unknown(cited: str, ids: list[str], *, guess: bool) -> Standing:
    if not ids:
        return Standing(Mark.UNVERIFIED, f"no proof is stored. {_PROVE} first.")
    close = difflib.get_close_matches(cited[:200], ids, 1) if guess else []
    return Standing(Mark.UNVERIFIED, "no stored proof has this id." + (f" Did you mean {close[0]}?" if close else ""))


def _mark(claim: Claim, evidence: dict[str, Standing], other_tree: str) -> Marked:
    if not evidence:
        return Marked(claim, Mark.UNVERIFIED, evidence, "It cites nothing.")
    if other_tree:
        return Marked(claim, Mark.STALE, evidence, other_tree)
    if claim.admits_failure:
        opposite = {
            Mark.SUPPORTED: Mark.CONTRADICTED,
            Mark.CONTRADICTED: Mark.SUPPORTED,
            Mark.ATTEMPTED: Mark.SUPPORTED,
        }
        turned = [each._replace(mark=opposite.get(each.mark, each.mark)) for each in evidence.values()]
        return Marked(claim, worst(turned).mark, evidence, "The claim itself says that this does not work.")
    mark = worst(list(evidence.values())).mark
    if mark is Mark.SUPPORTED and claim.says_fixed and not any(each.changed for each in evidence.values()):
        return Marked(
            claim,
            Mark.UNVERIFIED,
            evidence,
            "It claims a fix, but none of the checks that it cites failed before the patch.",
        )
    return Marked(claim, mark, evidence)


def _entry(marked: Marked) -> Entry:
    said = [f"{name}: {one_line(standing.reason, 300)}" for name, standing in marked.evidence.items()]
    said += dict.fromkeys(f"required: {each.requirement}" for each in marked.evidence.values() if each.requirement)
    return Entry(marked.mark, "", "", marked.claim.text, body=[*map(Paragraph, said), Paragraph(marked.remark)])


def _as_json(marked: Marked) -> dict[str, Any]:
    evidence = [
        {"id": name, "status": each.mark.value, "reason": each.reason, "requirement": each.requirement}
        for name, each in marked.evidence.items()
    ]
    claim = marked.claim
    return {
        "text": claim.text,
        "line": claim.line,
        "status": marked.mark.value,
        "remark": marked.remark,
        "evidence": evidence,
    }
