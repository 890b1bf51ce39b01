"""python -m benchmarks.speed [--rounds N] [--real PROJECT]... [WORK ...]"""

import argparse
import tempfile
from functools import partial
from importlib import metadata
from pathlib import Path

from benchmarks.speed import projects, runners, suites
from benchmarks.speed.races import Contender, Race, rows
from benchmarks.speed.runners import (
    PEERS,
    Cost,
    against_server,
    check,
    prove,
    pytest_command,
    timed,
    together,
)


def http(folder: Path) -> Race:
    root, peer = projects.reading(folder / "ours", 500), projects.reading_for_tavern(folder / "peer", 500)
    flask = ("-m", "flask", "--app", "shop", "run", "--port", "{port}")
    tavern = partial(against_server, flask, [runners.tavern(PEERS)], peer, "500 passed")
    contenders: dict[str, Contender] = {
        "500 HTTP contracts, `check`": partial(check, root, "500 held", "--strength=off"),
        "500 HTTP contracts, `pytest`": partial(prove, root, "500 held", cold=True),
        "500 HTTP contracts, `check` with default settings": partial(check, root, "500 held"),
        "Tavern, run twice": lambda: together(tavern(), tavern()),
    }
    checked, proved, usual, theirs = contenders
    return Race(contenders, [(checked, theirs, 0.25), (proved, theirs, 0.35), (usual, checked, 1.25)])


def scale(folder: Path) -> Race:
    contenders: dict[str, Contender] = {
        f"{count:,} HTTP contracts, `pytest`": partial(
            prove, projects.reading(folder / str(count), count), f"{count} passed", cold=True
        )
        for count in (5000, 500)
    }
    many, few = contenders
    return Race(contenders, [(many, few, 11)])


def browser(folder: Path) -> Race:
    one, ten = projects.browsing(folder / "one", pages=1), projects.browsing(folder / "ten", pages=10)
    peer, result = projects.browsing_for_peers(folder / "peer"), "4 fixed, 36 held"

    def twice(command: list[str | Path]) -> Cost:
        serve = ("-m", "http.server", "--bind", "127.0.0.1", "{port}", "--directory")
        modules = str(PEERS / "node_modules")
        sides = (("before", "36 passed"), ("after", "40 passed"))
        return together(
            *(against_server((*serve, side), command, peer, says, NODE_PATH=modules) for side, says in sides)
        )

    def after_an_edit(root: Path, page: int) -> Cost:
        with (root / f"site/{page}/style.css").open("a") as styles:
            styles.write("\n")
        return prove(root, result, "--proof-pages=off", cold=False)

    prove(ten, result, "--proof-pages=off", cold=True)
    contenders: dict[str, Contender] = {
        "40 browser contracts, `check`": partial(check, one, result, "--strength=off", "--pages=off"),
        "40 browser contracts, `pytest`": partial(prove, one, result, "--proof-pages=off", cold=True),
        "The same after an edit to their page": partial(after_an_edit, one, 1),
        "40 on 10 pages, after an edit to one": partial(after_an_edit, ten, 10),
        "40 browser contracts, `check` with default settings, so pages and mutants": partial(check, one, result),
        "pytest-playwright, run twice": partial(twice, pytest_command("-p", "no:agentproof")),
        "Playwright Test, two workers, run twice": partial(
            twice, [runners.playwright_test(PEERS), "test", "--workers=2"]
        ),
    }
    checked, proved, edited, one_of_ten, usual, python_peer, node_peer = contenders
    ratios = [
        (checked, python_peer, 0.50),
        (edited, python_peer, 0.20),
        (usual, python_peer, 0.70),
        (proved, python_peer, 0.70),
        (checked, node_peer, 0.75),
        (one_of_ten, python_peer, 0.10),
    ]
    return Race(contenders, ratios)


def writes(folder: Path) -> Race:
    run = partial(prove, projects.writing(folder / "ours", 100), "100 held", cold=True)
    contenders: dict[str, Contender] = {
        "100 contracts that write": run,
        "One restart after another": partial(run, "--proof-serial"),
    }
    ours, plain = contenders
    return Race(contenders, [(ours, plain, 0.50)])


def repository(folder: Path) -> Race:
    contenders: dict[str, Contender] = {}
    for files in (50_000, 50):
        run = partial(prove, projects.calling(folder / str(files), files), "1 fixed", cold=False)
        run()
        contenders[f"One call, {files:,} files, second run"] = run
    large, small = contenders
    return Race(contenders, [(large, small, 2)], rounds=2)


def idle(folder: Path) -> Race:
    root = projects.write(folder, {"pytest.ini": "[pytest]\n"})
    brought = {entry.name for entry in metadata.entry_points(group="pytest11")} - {"pytest_cov"}  # a tool of our own

    def without(names: set[str]) -> Contender:
        options = (f"-pno:{name}" for name in ("pytest_cov", *sorted(names)))
        return partial(timed, pytest_command(*options), root, "no tests ran")

    contenders = {
        "Plain pytest, empty suite": without(set()),
        "The same with this plugin alone": without(brought - {"agentproof"}),
        "Without this plugin and those that it brings": without(brought),
    }
    plain, alone, bare = contenders
    return Race(contenders, [(plain, bare, 1.15), (alone, bare, 1.15)], rounds=7)


WORK = {
    work.__name__: work
    for work in (suites.small, suites.warm, suites.large, http, scale, browser, writes, repository, idle)
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("work", nargs="*", help=", ".join(WORK))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--real", type=Path, action="append", default=[], help=suites.real.__doc__)
    options = parser.parse_args()
    if unknown := set(options.work) - WORK.keys():
        parser.error(f"there is no work '{unknown.pop()}'; choose from {', '.join(WORK)}")
    print("| Work | Cost | Against | Cost | Ratio | CPU ratio | Target |\n|---|---|---|---|---|---|---|")
    for project in options.real:
        print(*rows(suites.real(project.resolve()), options.rounds), sep="\n", flush=True)
    for name in options.work or (() if options.real else WORK):
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            print(*rows(WORK[name](Path(folder)), options.rounds), sep="\n", flush=True)


if __name__ == "__main__":
    main()
