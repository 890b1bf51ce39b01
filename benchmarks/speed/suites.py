"""Races of ordinary tests. Each tool has run once before it is timed, so all have their bytecode."""

import itertools
import sys
from functools import partial
from pathlib import Path

from benchmarks.speed import projects, runners
from benchmarks.speed.races import Contender, Race
from benchmarks.speed.runners import PEERS, agentproof, pytest_command, timed, with_cache

BUG = """def total(price, quantity):
    if quantity > 10:
        return price * quantity * 0.8
    return price * quantity
"""
FIX = BUG.replace("> 10", ">= 10").replace("0.8", "0.9")
TESTS = """from shop import total

def test_few():
    assert total(2, 3) == 6

def test_many():
    assert total(10, 10) == 90
"""


def _shop(root: Path, modules: int = 0, tests_each: int = 0) -> Path:
    """A two-line fix with its two tests, beside modules that each have a file of trivial tests."""
    base = {"shop.py": BUG, "test_shop.py": TESTS}
    for number in range(modules):
        tests = (f"def test_{n}():\n    assert double({n}) == {2 * n}\n" for n in range(tests_each))
        base[f"part_{number}.py"] = "def double(n):\n    return 2 * n\n"
        base[f"test_part_{number}.py"] = "\n".join([f"from part_{number} import double\n", *tests])
    return projects.patched(root, base, {"shop.py": FIX})


def _warmed(contenders: dict[str, Contender]) -> dict[str, Contender]:
    for run in contenders.values():
        run()
    return contenders


def small(folder: Path) -> Race:
    root, empty = _shop(folder / "shop"), projects.write(folder / "empty", {"pytest.ini": "[pytest]\n"})
    contenders: dict[str, Contender] = {
        "A two-line fix with two tests, `check`, defaults": partial(with_cache, agentproof("check"), root, "1 fixed"),
        "The same, `pytest`, nothing reused": partial(
            with_cache, pytest_command("--agent-proof", "--proof-no-cache"), root, "1 fixed"
        ),
        "The same tree again": partial(with_cache, pytest_command("--agent-proof"), root, "1 fixed"),
        "One plain pytest": partial(timed, pytest_command(), root, "2 passed"),
        "An empty pytest": partial(timed, pytest_command(), empty, "no tests ran"),
    }
    checked, proved, again, plain, nothing = _warmed(contenders)
    return Race(contenders, [(checked, plain, 5), (proved, plain, 5), (again, nothing, 2)], rounds=2)


def large(folder: Path) -> Race:
    root = _shop(folder / "shop", modules=200, tests_each=100)
    check = partial(agentproof, "check", "--strength=off")
    contenders: dict[str, Contender] = {
        "20,000 trivial tests": partial(with_cache, check(), root, "20,001 held"),
        "One plain pytest": partial(timed, pytest_command("-q"), root, "20002 passed"),
    }
    _warmed(contenders)["The same with `-n 2`"] = partial(with_cache, check("-n", "2"), root, "20,001 held")
    checked, plain, shared = contenders
    return Race(contenders, [(checked, plain, 1.5), (shared, checked, 0.65)])


def warm(folder: Path) -> Race:
    """One function of a hundred is edited, after each tool has seen the rest."""
    root, edits = _shop(folder / "shop", modules=100, tests_each=20), itertools.count()
    prove = partial(pytest_command, "--agent-proof", "--proof-strength=off")
    testmon = partial(timed, pytest_command("--testmon"), root, PYTHONPATH=str(runners.testmon(PEERS)))
    (root / ".git/info/exclude").write_text(".testmondata*\n")
    with_cache(prove(), root, "1 fixed")
    testmon("2002 passed")

    def edit(name: str) -> None:
        body = f"{next(edits)} * 0 + {3 if 'failure' in name else 2} * n"
        (root / "part_7.py").write_text(f"def double(n):\n    return {body}\n")

    contenders: dict[str, Contender] = {
        "A warm run to its first confirmed failure": partial(with_cache, prove(), root, "19 regressed"),
        "pytest-testmon, to that failure": partial(testmon, "19 failed"),
        "`check --quick`": partial(with_cache, agentproof("check", "--quick"), root, "20 held"),
        "pytest-testmon": partial(testmon, "20 passed"),
    }
    failing, theirs_failing, quick, theirs = contenders
    return Race(contenders, [(failing, theirs_failing, 1), (quick, theirs, 1)], before_each=edit)


def real(root: Path) -> Race:
    """A project that is set up in its `.venv`, and whose HEAD commit is a fix. Read the ratio of CPU time."""
    plain = [root / ".venv" / Path(sys.executable).parent.name / "python", "-m", "pytest"]
    contenders: dict[str, Contender] = {
        f"{root.name}, defaults": partial(timed, agentproof("check", "--base=HEAD~"), root, ": proven"),
        "One plain run": partial(timed, plain, root, "passed"),
    }
    checked, theirs = _warmed(contenders)
    return Race(contenders, [(checked, theirs, 1.5)])
