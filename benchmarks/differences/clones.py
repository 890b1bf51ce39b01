"""Clones of real libraries, and the proof of a patch to one."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import yaml

from pytest_agentproof.record.report import Report
from pytest_agentproof.report.differences import leading

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_bytes())
_SET_UP = CASES["libraries"] | CASES["set_up"]
_LINES = 5
_PR_SET_CHILD_SUBREAPER = 36


def git(clone: Path, *arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=clone, capture_output=True, text=True, errors="replace").stdout


def check_out(clone: Path, commit: str) -> None:
    """With the ignored files that installing would write, in a commit of their own, so that the copies have them."""
    git(clone, "checkout", "--quiet", "--force", "--detach", commit)
    git(clone, "clean", "-fdxq")
    for path, text in _SET_UP.get(clone.name, {}).get("built", {}).items():
        if (clone / path).parent.is_dir() and not (clone / path).exists():
            (clone / path).write_text(text)
            git(clone, "add", "--force", path)
            git(clone, "-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "commit", "-qm", "Build")


def as_patch(clone: Path, commit: str) -> None:
    """Leaves the commit's changes uncommitted."""
    check_out(clone, f"{commit}~")
    git(clone, "cherry-pick", "--no-commit", commit)


def own_tests(clone: Path) -> list[str]:
    """To save time: the changed test files, or else those named after the changed modules. None stands for all."""
    changed = git(clone, "diff", "--name-only", "HEAD", "--", "*.py").split()
    if tests := [path for path in changed if Path(path).name.startswith("test_")]:
        return tests
    found = [[*clone.glob(f"test*/**/test_{Path(path).name}")] for path in changed]
    return sorted({str(file.relative_to(clone)) for files in found for file in files}) if all(found) else []


def python(clone: Path) -> Path:
    return clone.parent / "env" / "bin" / "python"


def environment(clone: Path, tests: Sequence[str] = ()) -> dict[str, str]:
    paths = [str(clone / "src"), str(clone)]
    options = _SET_UP.get(clone.name, {}).get("options", "")
    options += f" -o 'testpaths={' '.join(tests)}'" if tests else ""
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTEST_ADDOPTS": options}


def check(clone: Path, *options: str, tests: Sequence[str] = ()) -> tuple[dict, float]:
    """The report, and the seconds of CPU that it took."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # a process that outlives the proof counts too
    with tempfile.TemporaryDirectory() as folder:
        file, began = Path(folder, "report.json"), sum(os.times()[2:4])
        command = [sys.executable, "-I", "-m", "pytest_agentproof", "check", "--base=HEAD", "--strength=off"]
        command += [f"--python={python(clone)}", f"--json={file}", *options]
        try:
            done = subprocess.run(command, cwd=clone, env=environment(clone, tests), capture_output=True, timeout=150)
            if not file.exists():
                print(done.stderr[-2000:].decode(errors="replace"))
        except subprocess.TimeoutExpired:  # an old commit's tests may hang with today's packages
            print(f"{clone.name}: no result in time")
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        return json.loads(file.read_bytes()) if file.exists() else {}, sum(os.times()[2:4]) - began


def compare(clone: Path, title: str, tests: Sequence[str] = ()) -> dict:
    """Prints the terminal's first lines of differences, for a reader to judge."""
    report, seconds = check(clone, "--differences=report", tests=tests)
    differences = report.get("differences") or {"inputs": {}, "skipped": [], "found": []}
    print(f"{clone.name} {title}: {report.get('result')}, {differences['inputs']}, {seconds:.1f} s of CPU")
    for each in differences["skipped"][:3]:
        print("  skipped", each["subject"], each["reason"])
    shown = leading(Report.model_validate(report))[:_LINES] if report else []
    for each in shown:
        kind = "probably meant: " * each.like_pinned + "odd: " * each.odd + each.kind
        print(f"  {kind} {each.input[:300]}  {each.before} → {each.after}  {each.detail[:80]!r}")
    sys.stdout.flush()
    return differences
