"""Looks for differences in real libraries, and prints each for a reader to judge.

python benchmarks/differences/measure.py draw|slips|kept|corrected|crosshair|unseen|time CLONES [--most N] [--only TEXT]

CLONES is a folder with a clone of each library in cases.yaml and ../strength/fixes.yaml, whose checkouts this changes.
CLONES/env is a virtual environment with what their tests import. `draw` writes slips into CLONES, and `slips` proves
each as a patch of its own.
"""

import argparse
import json
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import TypeVar

import yaml
from clones import CASES, as_patch, check, check_out, compare, environment, git, own_tests, python
from rival import diff_behavior
from slips import Slip

from pytest_agentproof.analysis.differences.changes import ChangedModule, Source

T = TypeVar("T")
LIBRARIES = CASES["libraries"]
_CORRECTED = 15
_DRAWN = 24
"""Slips of one library, at most."""
REFACTOR = re.compile(
    r"refactor|simplif|clean ?up|f-string|pyupgrade|redundant|unnecessary|comprehension|speed.?up|faster|optimi[sz]",
    re.IGNORECASE,
)


def in_turn(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    return (each for row in zip_longest(*groups) for each in row if each)


def draw(clones: Path, _: argparse.Namespace) -> None:
    for name, library in LIBRARIES.items():
        check_out(clone := clones / name, library["commit"])
        command = [python(clone), Path(__file__).with_name("slips.py").resolve(), library["source"], str(_DRAWN)]
        subprocess.run([*command, clones / f"{name}.jsonl"], cwd=clone, env=environment(clone), capture_output=True)


def drawn(clones: Path, name: str) -> list[Slip]:
    return [Slip(**json.loads(line)) for line in (clones / f"{name}.jsonl").read_text().splitlines()]


def seeded(clone: Path, slips: Iterable[Slip]) -> None:
    check_out(clone, LIBRARIES[clone.name]["commit"])
    for slip in slips:
        (clone / slip.path).write_bytes(slip.applied((clone / slip.path).read_bytes()))


def slips(clones: Path, options: argparse.Namespace) -> None:
    """One of each library in turn, without the equivalent ones."""
    tally = Counter[str]()
    real = (slip for slip in in_turn(drawn(clones, name) for name in LIBRARIES) if slip.name not in CASES["equivalent"])
    for slip in islice(real, options.skip, options.skip + options.most):
        if re.search(options.only, f"{slip.name} {slip.function}"):
            seeded(clone := clones / slip.library, [slip])
            found = compare(clone, f"{slip.path}:{slip.line} {slip.function} ({slip.new})", slip.tests)["found"]
            print("  FOUND" if found else "  MISSED", flush=True)
            tally["found" if found else "missed"] += 1
    print(dict(tally))


def refactors(clone: Path) -> Iterator[tuple[Path, str, str]]:
    """Newest first: commits that call themselves a refactor, and change a function and no test."""
    log = git(clone, "log", "--no-merges", "--since=2018-01-01", "--format=%h %s", "origin/HEAD")
    for commit, _, subject in (line.partition(" ") for line in log.splitlines()):
        paths = git(clone, "show", "--name-only", "--format=", commit).split() if REFACTOR.search(subject) else ["test"]
        if not any("test" in path for path in paths):
            sources = {
                p: [Source(git(clone, "show", f"{c}:{p}").encode()) for c in (f"{commit}~", commit)] for p in paths
            }
            if any(ChangedModule(path, *both).functions for path, both in sources.items() if path.endswith(".py")):
                yield clone, commit, subject


def kept(clones: Path, options: argparse.Namespace) -> None:
    tally = Counter[str]()
    for clone, commit, subject in in_turn(refactors(clones / name) for name in (*LIBRARIES, *CASES["more_refactors"])):
        if tally["no difference"] + tally["differs"] == options.most:
            break
        if re.search(options.only, f"{clone.name} {commit}"):
            as_patch(clone, commit)
            result = compare(clone, f"{commit} {subject}", own_tests(clone))
            tally["differs" if result["found"] else "no difference" if result["inputs"] else "nothing compared"] += 1
    print(dict(tally))


def corrected_fixes(clones: Path, only: str) -> Iterator[tuple[Path, str]]:
    """Each as the patch in its clone, with a title."""
    fixes = yaml.safe_load((Path(__file__).parents[1] / "strength" / "fixes.yaml").read_bytes())["corrected"]
    for each in (each for each in fixes[:_CORRECTED] if re.search(only, f"{each['repository']} {each['fix']}")):
        as_patch(clone := clones / each["repository"].partition("/")[2], each["fix"])
        later = git(clone, "log", "-1", "--format=%s", each["correction"]).strip()
        yield clone, f"{each['fix']}, corrected by '{later}'"


def corrected(clones: Path, options: argparse.Namespace) -> None:
    for clone, title in corrected_fixes(clones, options.only):
        compare(clone, title, own_tests(clone))


def crosshair(clones: Path, options: argparse.Namespace) -> None:
    for clone, title in corrected_fixes(clones, options.only):
        print(clone.name, title, flush=True)
        diff_behavior(clone)


def unseen(clones: Path, options: argparse.Namespace) -> None:
    """Real regressions and fixes that stood, each with its whole suite."""
    cases = [(group, *line.split()) for group in ("regressions", "stood") for line in CASES[group]]
    for group, name, commit, *_ in (each for each in cases if re.search(options.only, " ".join(each))):
        as_patch(clone := clones / name.partition("/")[2], commit)
        compare(clone, f"{commit} ({group}) {git(clone, 'log', '-1', '--format=%s', commit).strip()}")


def time(clones: Path, options: argparse.Namespace) -> None:
    """What the differences add to each fix that stood, once a first run has made the copies."""
    for name, commit in (line.split() for line in CASES["stood"] if re.search(options.only, line)):
        as_patch(clone := clones / name.partition("/")[2], commit)
        _, off, on = (check(clone, "--no-cache", f"--differences={demand}") for demand in ("off", "off", "report"))
        added = f"{on[1] - off[1]:.1f} s of CPU, {on[0]['seconds'] - off[0]['seconds']:.1f} s on the clock"
        print(f"{name} {commit}: {off[1]:.1f} s of CPU without; added {added}", flush=True)


def main() -> None:
    benchmarks = {each.__name__: each for each in (draw, slips, kept, corrected, crosshair, unseen, time)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("which", choices=benchmarks)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--most", type=int, default=30)
    parser.add_argument("--only", default="", help="a pattern for the cases to run")
    options = parser.parse_args()
    benchmarks[options.which](options.clones.resolve(), options)


if __name__ == "__main__":
    main()
