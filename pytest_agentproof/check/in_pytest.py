"""A proof inside a child pytest, which supplies the fixtures and actions of a conftest or an extension."""

import contextlib
import os
import shlex
import sys
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path

from pytest_agentproof.check.extensions import extension_modules
from pytest_agentproof.check.handover import EVENTS, ChildProof, Handover, follow, sealed_environ
from pytest_agentproof.check.request import ProofRequest
from pytest_agentproof.contract.project import Layout, Role
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.errors import InternalError, Refusal, Unreadable, WrongUsage
from pytest_agentproof.events import Event, Finished
from pytest_agentproof.files import remove, write_atomically
from pytest_agentproof.git.expectations import entries_in
from pytest_agentproof.git.location import Location, conftests
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Entry, Repository
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.installation import require_extra
from pytest_agentproof.paths import joined
from pytest_agentproof.proof.contracts.edits import conftest_amendment, digest_of
from pytest_agentproof.proof.run_folders import EVIDENCE
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.report import Report
from pytest_agentproof.runtime.copy_folder import CopyFolder


def prove_in_pytest(repository: Repository, location: Location, request: ProofRequest) -> Iterator[Event]:
    """Run the proof in a child pytest. A sealed one loads the patch's conftest only once a person has approved it."""
    amendment = conftest_amendment(repository, location) if request.is_sealed else None
    if amendment is None or (awaited := digest_of(amendment)) in request.options.approve:
        yield (yield from _run(repository, location, request, trusted=True))
        return
    message = (
        f"The patch changes {amendment.subject}, which runs inside the check, so the base's version was used. "
        f"To use the new one, approve its edit: {awaited}"
    )
    noted = replace(request, notes=(*request.notes, Note(kind="conftest", message=message)))
    try:
        finished = yield from _run(repository, location, noted, trusted=False)
        # One digest may approve all edits, and only a run can tell which those are.
        granted = [edit.digest for edit in finished.report.edits if edit.approved]
    except Refusal as refusal:
        if awaited not in (granted := _granted(Patch(repository, location, vocabulary()), awaited)):
            raise type(refusal)(f"{refusal}\n{message}") from None
    if awaited in granted:
        options = request.options.model_copy(update={"approve": (*request.options.approve, *granted)})
        finished = yield from _run(repository, location, replace(request, options=options), trusted=True)
    yield finished


def _granted(patch: Patch, digest: str) -> list[str]:
    from pytest_agentproof.ci.github import granted_approvals

    return list(granted_approvals(os.environ, None, patch.policy.approvers, [digest]).granted)


def _run(
    repository: Repository, location: Location, request: ProofRequest, *, trusted: bool
) -> Generator[Event, None, Finished]:
    with contextlib.ExitStack() as stack:
        private = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="agentproof-check-"))).resolve()
        if request.is_sealed:
            cwd, env = stack.enter_context(_rootdir(repository, location, private, trusted=trusted)), sealed_environ()
            command = _sealed_command(repository, location, private, cwd, request)
        else:
            asked = request.options.model_dump(include={"base", "tests", "strength"}, exclude_none=True)
            cwd, env, options = request.start, None, [f"--proof-{name}={value}" for name, value in asked.items()]
            command = [sys.executable, "-m", "pytest", *options, *map(str, request.paths)]
        command += ["--agent-proof", f"--proof-json={private / 'report.json'}", f"--proof-events={private / EVENTS}"]
        child = stack.enter_context(contextlib.closing(ChildProof(command, private, cwd, env)))
        yield from follow([child])
        code = child.process.returncode
        if not (private / "report.json").exists():
            raise {2: Unreadable, 4: WrongUsage}.get(code, InternalError)(child.output)
        report = Report.read(private / "report.json")
        # The report decides; pytest can only add a failure, such as a fixture that could not be torn down.
        problem = child.output if code not in (0, 5) and not report.result.blocks else ""
    return Finished(report=report, folder=location.root / EVIDENCE / "runs" / report.run, problem=problem)


def _sealed_command(
    repository: Repository, location: Location, private: Path, rootdir: Path, request: ProofRequest
) -> list[str]:
    handover = Handover(
        location=location,
        options=request.options,
        rootdir=str(rootdir),
        cwd=str(request.start),
        notes=request.notes,
        diagnosis=request.diagnosis,
    )
    (private / "handover.json").write_text(handover.model_dump_json(), encoding="utf-8")
    (private / "pytest.ini").write_text(f"[pytest]\nagentproof_dir = {location.after_folder}\n", encoding="utf-8")
    plugins = ["pytest_agentproof.plugin.entry", "no:cacheprovider", *extension_modules(repository.top)]
    more = []
    if request.options.workers > 1:
        require_extra("xdist", "xdist", purpose="--workers")
        more += ["-pxdist.plugin", f"-n{request.options.workers}"]
    return [
        sys.executable,
        "-P",  # nothing from the current folder; PYTHONPATH is left out of its environment
        "-m",
        "pytest",
        *(f"-p{plugin}" for plugin in plugins),
        f"--config-file={private / 'pytest.ini'}",
        f"--rootdir={rootdir}",
        f"--confcutdir={rootdir}",
        f"--override-ini=pythonpath={shlex.join([rootdir.as_posix(), (rootdir / 'src').as_posix()])}",
        "--quiet",
        f"--proof-sealed={private / 'handover.json'}",
        *more,
    ]


@contextlib.contextmanager
def _rootdir(repository: Repository, location: Location, private: Path, *, trusted: bool) -> Iterator[Path]:
    """Yield a folder with an empty file for each contract file.

    If there is a conftest, the folder also holds the base's code, which the conftest may import.
    """
    layout, conftest = Layout(location.after_folder), conftests(repository, location)[trusted]
    entries = entries_in(repository, location.after.tree, location.project, layout)
    with contextlib.ExitStack() as stack:
        rootdir = private / "root"
        if conftest is not None:
            folder = stack.enter_context(CopyFolder.lease(repository, "check"))
            real = Tree(repository, location.base_tree).real_path
            data: dict[str, Entry | None] = {
                real(joined(location.project, path)): entry
                for path, entry in entries.items()
                if layout.role(path) is Role.DATA
            }
            folder.check_out(repository.tree_with(location.base_tree, data), location.before.commit)
            rootdir = folder.top / location.project
        rootdir.mkdir(parents=True, exist_ok=True)
        for file in (rootdir / path for path in entries if layout.role(path) is Role.CONTRACT):
            file.parent.mkdir(parents=True, exist_ok=True)
            remove(file)
            file.touch()
        if conftest is not None:
            for other in list(rootdir.rglob("conftest.py")):
                other.unlink()
            write_atomically(rootdir / layout.conftest, conftest)
        yield rootdir
