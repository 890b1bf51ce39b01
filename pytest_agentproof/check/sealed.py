"""A proof in a pytest that loads nothing of the patch, for contracts that need fixtures, added actions or workers."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pytest_agentproof.check.extensions import extension_modules
from pytest_agentproof.check.handover import WITHHELD, Handover
from pytest_agentproof.check.request import Checked, Request
from pytest_agentproof.contract.project import Layout, Role
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.files import remove, write_atomically
from pytest_agentproof.git.cache import cache_root
from pytest_agentproof.git.expectations import entries_in
from pytest_agentproof.git.location import Location, conftests
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Entry, Repository
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.installation import require_extra
from pytest_agentproof.paths import joined
from pytest_agentproof.proof.contracts.edits import conftest_amendment, digest_of
from pytest_agentproof.proof.runs import EVIDENCE
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.report import Report
from pytest_agentproof.runtime.copy_folder import CopyFolder

INTERNAL_ERROR = 3


def run_sealed(repository: Repository, location: Location, request: Request) -> Checked:
    amendment = conftest_amendment(repository, location)
    awaited = digest_of(amendment) if amendment else None
    if amendment is None or awaited is None or awaited in request.options.approve:
        return _run(repository, location, request, trusted=True)
    message = (
        f"The patch changes {amendment.subject}, which would run inside the check, so the base's was used. "
        f"It is loaded once its edit is approved: {awaited}"
    )
    noted = replace(request, capture=True, notes=(*request.notes, Note(kind="conftest", message=message)))
    checked = _run(repository, location, noted, trusted=False)
    # One digest may approve all edits, and only a run can tell which those are.
    if checked.report:
        granted = [edit.digest for edit in checked.report.edits if edit.approved]
    else:
        granted = _granted(Patch(repository, location, vocabulary()), awaited)
    if awaited in granted:
        options = request.options.model_copy(update={"approve": (*request.options.approve, *granted)})
        return _run(repository, location, replace(request, options=options), trusted=True)
    checked = checked if checked.report else replace(checked, output=f"{checked.output}\n{message}\n")
    if not request.capture:
        print(checked.output, end="", flush=True)
    return checked


def _granted(patch: Patch, digest: str) -> list[str]:
    from pytest_agentproof.ci.github import granted_approvals

    return list(granted_approvals(os.environ, None, patch.policy.approvers, [digest]).granted)


def _run(repository: Repository, location: Location, request: Request, *, trusted: bool) -> Checked:
    with (
        tempfile.TemporaryDirectory(prefix="agentproof-check-") as name,
        _rootdir(repository, location, Path(name).resolve(), trusted=trusted) as rootdir,
    ):
        private = Path(name)
        handover = Handover(
            location=location,
            options=request.options,
            rootdir=str(rootdir),
            cwd=str(request.start),
            parent=os.getpid(),
            withheld={name: os.environ.get(name) for name in WITHHELD},
            notes=request.notes,
            diagnosis=request.diagnosis,
        )
        (private / "handover.json").write_text(handover.model_dump_json(), encoding="utf-8")
        (private / "pytest.ini").write_text(f"[pytest]\nagentproof_dir = {location.after_folder}\n", encoding="utf-8")
        code, output = _spawn(_command(repository, private, rootdir, request), rootdir, capture=request.capture)
        report = Report.read(private / "report.json") if (private / "report.json").exists() else None
    if report is None:
        return Checked(code if code in (2, 4) else INTERNAL_ERROR, output)
    # The report decides; pytest can only add a failure, such as evidence that could not be written.
    failed = report.result.blocks or code not in (0, 5)
    return Checked(int(failed), output, report, location.root / EVIDENCE / "runs" / report.run)


def _command(repository: Repository, private: Path, rootdir: Path, request: Request) -> list[str]:
    plugins = ["pytest_agentproof.plugin.entry", "no:cacheprovider", *extension_modules(repository.top)]
    more = [f"--junitxml={request.junit}"] if request.junit else []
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
        "--agent-proof",
        f"--proof-sealed={private / 'handover.json'}",
        f"--proof-json={private / 'report.json'}",
        *more,
    ]


@contextlib.contextmanager
def _rootdir(repository: Repository, location: Location, private: Path, *, trusted: bool) -> Iterator[Path]:
    """A folder with an empty file for each contract file. A conftest gets the base's code around it, to import."""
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


def _spawn(command: list[str], cwd: Path, *, capture: bool) -> tuple[int, str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "PYTHONPATH"))}
    env |= {
        "AGENTPROOF_CACHE_DIR": str(cache_root()),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONIOENCODING": "utf-8",
        "PYTHONUTF8": "1",
    }
    output = subprocess.PIPE if capture else None
    stderr = subprocess.STDOUT if capture else None
    sys.stdout.flush()
    with subprocess.Popen(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=stderr) as child:
        try:
            text = child.stdout.read().decode(errors="replace") if child.stdout else ""
            return child.wait(), text
        except KeyboardInterrupt:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(1)  # a terminal's Ctrl-C has reached it too
            child.send_signal(signal.SIGTERM)
            child.wait()
            raise
