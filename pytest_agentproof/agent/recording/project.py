"""The project that recordings belong to, and the proof of one of their trees."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pytest_agentproof.agent.diagnosis import diagnose_log
from pytest_agentproof.agent.recording import checkpoints, journal
from pytest_agentproof.agent.recording.entries import Proved
from pytest_agentproof.agent.recording.journal import JOURNAL, Recording
from pytest_agentproof.check.request import Checked, ProofRequest
from pytest_agentproof.check.running import check
from pytest_agentproof.contract.project import Layout
from pytest_agentproof.git.location import on_disk
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.record.options import Options


@dataclass(frozen=True)
class Project:
    root: Path
    repository: Repository
    layout: Layout

    @classmethod
    def around(cls, folder: Path) -> Self:
        repository = Repository.around(folder)
        root, contracts = on_disk(folder.resolve())
        return cls(root, repository, Layout(contracts))

    @property
    def prefix(self) -> str:
        """The root, from the repository's top."""
        return "/".join(self.root.relative_to(self.repository.top).parts)

    def open(self, name: str) -> Recording:
        """Read a recording, and unpack its trees so that this repository can read them."""
        recording = Recording.in_folder(journal.folder_of(self.root, name))
        checkpoints.restore(recording, self.repository)
        return recording

    def commits(self, recording: Recording, tree: str) -> tuple[str, str]:
        """The recording's start and this tree, as the base and the head of a proof."""
        base = checkpoints.commit_of(self.repository, recording.first_tree, recording.started.commit)
        return base, checkpoints.commit_of(self.repository, tree, base)

    def prove(self, recording: Recording, *, quiet: bool) -> Checked:
        """Prove the files that the agent left against the files as they were when it started."""
        base, head = self.commits(recording, recording.last_tree)
        diagnosis = diagnose_log(recording.folder / JOURNAL)
        checked = check(ProofRequest(self.root, Options(base=base, head=head), diagnosis), quiet=quiet)
        if report := checked.report:
            verdicts = {judged.id: judged.verdict.value for judged in report.judged}
            journal.append(recording.folder, Proved(result=report.result.value, verdicts=verdicts))
        return checked
