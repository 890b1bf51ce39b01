"""Looks for differences in real patches and prints the first lines for a reader to judge, or times `compare`.

python benchmarks/differences/measure.py search|compare CLONES [--only PATTERN]

CLONES is a folder with a clone of each library in cases.yaml, whose checkouts this changes. CLONES/env is a virtual
environment with what their tests import.
"""

import argparse
import re
from pathlib import Path

from clones import CASES, Cost, as_patch, check, git, start

from pytest_agentproof.report.differences import leading, summary

_LINES = 5
_TIMED = ("python-markdownify", "f33ccd7c")
_SNIPPETS = [
    f"from markdownify import markdownify\nmarkdownify({html!r})"
    for tag in ("h1", "h3")
    for html in (f"<{tag}>{text}</{tag}>" for text in ("", "a", "\na", "a\nb", "<b>a</b> "))
]


def search(clones: Path, only: str) -> None:
    cases = [(group, *line.split()) for group in CASES if group != "set_up" for line in CASES[group]]
    for group, name, commit, *_ in (each for each in cases if re.search(only, " ".join(each))):
        as_patch(clone := clones / name.partition("/")[2], commit)
        report, cost = check(clone)
        print(f"{clone.name} {commit} ({group}) {git(clone, 'log', '-1', '--format=%s', commit).strip()}")
        if not report or not report.differences:
            print("  NO DIFFERENCES" if report else "  NO VERDICT", flush=True)
            continue
        print(f"  {report.result}. {summary(report.differences)}. Added {cost}")
        for skipped in report.differences.skipped[:3]:
            print("  skipped", skipped.subject, skipped.reason)
        for each in leading(report)[:_LINES]:
            kind = "probably meant: " * each.like_pinned + "odd: " * each.odd + each.kind
            print(f"  {kind} {each.input[:300]}  {each.before} → {each.after}  {each.detail[:80]!r}")
        print(flush=True)


def compare(clones: Path, _only: str) -> None:
    """Ten snippets, of which some differ. The first run makes the copies."""
    as_patch(clone := clones / _TIMED[0], _TIMED[1])
    for number in range(1, 7):
        began = Cost.so_far()
        output, _ = start(clone, "compare", *(f"-c{code}" for code in _SNIPPETS)).communicate()
        print(f"Run {number}: {began.since()}. {output.splitlines()[-1]}")


def main() -> None:
    benchmarks = {each.__name__: each for each in (search, compare)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("which", choices=benchmarks)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the cases to run")
    options = parser.parse_args()
    benchmarks[options.which](options.clones.resolve(), options.only)


if __name__ == "__main__":
    main()
