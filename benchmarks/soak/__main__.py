"""Proofs of one checkout under random faults and signals. Usage: python -m benchmarks.soak [--runs N] [--seed N].

After each it looks for a wrong green, a process that is left, a change to the checkout, lost data and a published
token. The seed fixes each run's patch, fault and blow, and how far into the run the blow falls; what it then hits is
up to the machine.
"""

import argparse
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.soak.planted import Planted
from benchmarks.soak.project import CLEANUPS, FILES, PAGE, SOURCES
from benchmarks.soak.rounds import Round

LONGEST_RUN = 240
LONGEST_END = 15
STOPPED = ("The mutant writes", "The mutant connects")


class Soak:
    def __init__(self, folder: Path) -> None:
        self.root, self.report, self.cache = folder / "shop", folder / "report.json", str(folder / "cache")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("GIT", "CI", "PYTEST"))}
        self.env |= {"AGENTPROOF_CACHE_DIR": self.cache, "GIT_CONFIG_GLOBAL": os.devnull}
        self.output, self.planted = folder / "output.txt", Planted(self.root, folder)
        self.env |= self.planted.env
        self.seconds = {False: 4.0, True: 10.0}
        """Of the last plain run that failed, and that passed and so had mutants."""
        self.tally: Counter[str] = Counter()
        for name, text in {**FILES, "targets.json": self.planted.targets}.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        for command in ("init -qb main", "add -A", "-c user.name=Soak -c user.email=soak@invalid commit -qm Start"):
            subprocess.run(["git", *command.split()], cwd=self.root, env=self.env, check=True)
        for name, text in CLEANUPS.items():
            (self.root / name).write_text(text.replace("> 31", "> 30"))
        self.planted.plant()

    def play(self, plan: Round) -> list[str]:
        """What went wrong."""
        patch = f"FAULT, TOTAL = {plan.fault!r}, {'5 * 5' if plan.fixes else '5 * 4'}  # {plan.number}\n"
        (self.root / "patch.py").write_text(patch)
        for (path, versions), change in zip(SOURCES.items(), plan.changes, strict=True):
            (self.root / path).write_text(versions[change])
        page = self.root / "contracts/page.yaml"
        page.write_text(PAGE) if plan.has_page else page.unlink(missing_ok=True)
        self.report.unlink(missing_ok=True)
        checkout = self._checkout()
        code, struck = self._prove(plan)
        self.tally[plan.blow if plan.blow and struck else "undisturbed"] += 1
        problems = [*self._untruths(plan, code, struck=struck), *self._leftovers()]
        problems += ["the checkout changed"] * (self._checkout() != checkout)
        problems += self.planted.leaks([self.output, self.report, self.root / ".agentproof", Path(self.cache)])
        if losses := list(dict.fromkeys(self.planted.losses())):
            self.planted.plant()
        return [*problems, *losses]

    def _prove(self, plan: Round) -> tuple[int | None, bool]:
        """The exit code, or None for a run that did not end; and whether the blow hit anything."""
        began, struck = time.monotonic(), False
        if plan.sealed:
            command = ["pytest_agentproof", "check", f"--json={self.report}"]
        else:  # With the base's result kept, a blow could hit only the after side.
            command = [
                "pytest",
                "--agent-proof",
                f"--proof-json={self.report}",
                *["--proof-no-cache"] * (plan.number % 2),
            ]
        with (
            self.output.open("wb") as output,
            subprocess.Popen(
                [sys.executable, "-m", *command],
                cwd=self.root,
                env=self.env,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=_heed_signals,
            ) as proof,
        ):
            due = began + plan.moment * self.seconds[plan.deserves_to_pass]
            while proof.poll() is None:
                if time.monotonic() > began + LONGEST_RUN:
                    proof.kill()
                    return None, struck
                if plan.blow and not struck and time.monotonic() > due:
                    struck = _strike(proof.pid, plan.blow, Path(self.cache))
                time.sleep(0.02)
        if not struck and plan.fault in (None, "leaves a daemon"):
            self.seconds[plan.deserves_to_pass] = time.monotonic() - began
        return proof.returncode, struck

    def _untruths(self, plan: Round, code: int | None, *, struck: bool) -> Iterator[str]:
        report = json.loads(self.report.read_bytes()) if self.report.exists() else {"contracts": [], "tests": []}
        verdicts = {each["id"]: each["verdict"] for each in (*report["contracts"], *report["tests"])}
        deserved, is_whole = plan.deserves_to_pass, verdicts.keys() >= plan.truth.keys()
        strength = report.get("strength") or {}
        self.tally["mutants tried"] += strength.get("mutants", {}).get("tried", 0)
        lines = strength.get("changed_lines", ())
        # Without these, the planted data was never at risk.
        self.tally["mutants stopped"] += sum(each["reason"].startswith(STOPPED) for each in lines)
        skipped = (report.get("differences") or {}).get("skipped", ())
        self.tally["subjects with stopped inputs"] += sum(each["reason"].endswith(" inputs") for each in skipped)
        if strength.get("grade") == "strong" and "fixes" in plan.changes:
            yield "wrong green: strong, with a line that no test runs"
        if code is None:
            yield f"no end within {LONGEST_RUN} s"
        if code == 0 and not (deserved and is_whole):
            yield f"wrong green: exit code 0 with {verdicts}"
        for name, verdict in verdicts.items():
            # A blow may make a verdict worse or unknown, but never better than the truth.
            truth = plan.truth.get(name)  # none for a suite that could not run
            milder = ("unproven",) if truth in ("fixed", "held") else ()
            if verdict not in (truth, *milder, "unknown", "failing", "flaky", "regressed"):
                yield f"wrong green: {name} is {verdict}"
        if not struck and not (is_whole and verdicts.items() <= plan.truth.items() and code == int(not deserved)):
            yield f"an undisturbed run gave {verdicts} and exit code {code}"
        for stored in self.root.glob(".agentproof/runs/*/report.json"):
            if not stored.read_bytes().rstrip().endswith(b"}"):
                yield f"{stored} is cut short"

    def _leftovers(self) -> Iterator[str]:
        deadline = time.monotonic() + LONGEST_END
        while (left := list(self._processes())) and time.monotonic() < deadline:
            time.sleep(0.1)
        for process in left:
            with contextlib.suppress(psutil.Error):
                yield f"left running: {' '.join(process.cmdline())[:100]}"
                process.kill()

    def _processes(self) -> Iterator[psutil.Process]:
        """Known by this soak's cache folder in their environment, or by where they work."""
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                works_here = Path(process.cwd()).is_relative_to(self.root.parent)
                if works_here or process.environ().get("AGENTPROOF_CACHE_DIR") == self.cache:
                    yield process

    def _checkout(self) -> dict[Path, bytes]:
        """With git's own files; without the evidence and pytest's cache."""
        files = (path.relative_to(self.root) for path in self.root.rglob("*") if path.is_file())
        theirs = (".agentproof", ".pytest_cache", "pytest-cache-files-")
        return {path: (self.root / path).read_bytes() for path in files if not path.parts[0].startswith(theirs)}


def _heed_signals() -> None:
    """A background job inherits "ignore" for these."""
    for name in (signal.SIGINT, signal.SIGHUP):
        signal.signal(name, signal.SIG_DFL)


def _strike(pid: int, blow: str, cache: Path) -> bool:
    with contextlib.suppress(psutil.Error, ProcessLookupError):
        if blow.startswith("SIG"):
            (os.killpg if blow.endswith("group") else os.kill)(pid, signal.Signals[blow.split()[0]])
            return True
        for process in psutil.Process(pid).children(recursive=True):
            program = Path(process.exe()).name
            is_app = program.startswith("python") and "app.py" in process.cmdline()
            is_test = (
                program.startswith(("python", "node")) and not is_app and Path(process.cwd()).is_relative_to(cache)
            )
            if {"kill an app": is_app, "kill a test": is_test, "kill a browser": "chrom" in program}[blow]:
                process.kill()
                return True
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    dice, failed = random.Random(options.seed), 0
    with tempfile.TemporaryDirectory(prefix="soak-") as folder:
        soak = Soak(Path(folder).resolve())
        for plan in (Round.drawn(number, dice) for number in range(options.runs)):
            problems = soak.play(plan)
            failed += bool(problems)
            story = f"{'fix' if plan.fixes else 'no fix'}, app {plan.fault or 'is sound'}, {plan.blow or 'no blow'}"
            story = f"{'check' if plan.sealed else 'pytest'}, tests {'/'.join(plan.changes)}, {story}"
            print(f"{plan.number + 1:3}  {story}: {'; '.join(problems) or 'ok'}", flush=True)
    print(", ".join(f"{count} {what}" for what, count in sorted(soak.tally.items())))
    print(f"{failed} of {options.runs} runs with seed {options.seed} went wrong.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
