"""python -m benchmarks.own_command PROJECTS.yaml [options]

Seeds faults in real projects, and compares a cold and a warm proof of each with the project's own test command. Each
result is one line of a JSON file, so a run that was stopped goes on where it left off. It exits with 1 if any differ.

The projects must be set up already: scratch git clones without changes, green by their own command. Faults are written
into the checkout and taken back. The benchmark needs a POSIX system. PROJECTS.yaml has one entry for each project:

    shop:
      path: shop                  # from the folder of this file; other paths start at the project
      language: python            # or javascript, which includes TypeScript, or go
      command: pytest             # the project's own test command, as a shell line
      python: .venv/bin/python    # optional: passed as --python, and its folder comes first on PATH
      rebuild: make               # optional: what a developer runs after changing compiled code
      env: {PATH: "/opt/bin:$PATH"}  # optional: variables for every command
      faults: 24                  # optional: how many
      prose: [README.md]          # this list and the next five hold git pathspecs; only this one is required
      source: ["src/*.py"]
      packages: ["plugins/*.py"]  # source too, in one of several packages
      compiled: ["src/*.c"]
      data: ["src/*.json"]
      manifests: [pyproject.toml]
      replacements:               # optional: faults in configuration, which are written by hand
        - {file: setup.cfg, old: "fail_under = 90", new: "fail_under = 100"}

List no file of the test side. The own command runs the faults unconfined, so list only code that computes. As a second
guard, the logic of a source file is left alone if its text shows that it writes files, starts programs or connects.
"""

import argparse
import json
import signal
import sys
from pathlib import Path

from benchmarks.own_command import table
from benchmarks.own_command.faults import Fault, choose
from benchmarks.own_command.projects import Project, load
from benchmarks.own_command.trials import NotReady, Trials


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("projects", type=Path)
    parser.add_argument("--results", type=Path, help="by default, results.jsonl beside the projects file")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="projects to run")
    parser.add_argument("--first", type=int, metavar="N", help="only the first N faults of each project")
    parser.add_argument("--fault", nargs="+", metavar="ID", help="run these faults, even if they have results")
    parser.add_argument("--disagreeing", action="store_true", help="repeat the faults whose latest results disagree")
    parser.add_argument("--strength", choices=["off", "report", "require"], help="by default, the product's default")
    parser.add_argument("--time-limit", type=float, default=30, help="seconds for the own command; then it is skipped")
    parser.add_argument("--list", action="store_true", help="print the faults that would run, and run nothing")
    parser.add_argument("--table", action="store_true", help="print the results so far, and run nothing")
    options = parser.parse_args()
    options.results = options.results or options.projects.with_name("results.jsonl")
    return options


def latest_rows(results: Path) -> dict[tuple[str, str], dict]:
    rows = map(json.loads, results.read_text().splitlines() if results.exists() else [])
    return {(row["project"], row["id"]): row for row in rows}


def due(project: Project, options: argparse.Namespace) -> list[Fault]:
    rows = {fault: row for (name, fault), row in latest_rows(options.results).items() if name == project.name}
    faults = choose(project, options.seed)[: options.first]
    if options.fault:
        return [fault for fault in faults if fault.id in options.fault]
    if options.disagreeing:
        return [fault for fault in faults if fault.id in rows and table.disagreements(rows[fault.id])]
    return [fault for fault in faults if fault.id not in rows]


def run(project: Project, faults: list[Fault], options: argparse.Namespace) -> None:
    for number, row in enumerate(Trials(project, options.strength, options.time_limit).run(faults), 1):
        with options.results.open("ab", buffering=0) as results:  # one write, since other runs may share the file
            results.write(f"{json.dumps(row)}\n".encode())
        runs = (
            f"{name} {row[name]['exit_code']} in {row[name]['cpu']} s" for name in ("own", *table.MODES) if name in row
        )
        heading = f"{project.name} {number}/{len(faults)} {row['id']} {row['kind']}:"
        print(heading, ", ".join(runs), table.disagreements(row) or "", file=sys.stderr, flush=True)


def main() -> None:
    options = parse_arguments()
    for ending in (signal.SIGTERM, signal.SIGHUP):  # so that the fault is taken back
        signal.signal(ending, signal.default_int_handler)
    projects = {project.name: project for project in load(options.projects)}
    if unknown := set(options.only or ()) - set(projects):
        sys.exit(f"{options.projects} has no project named {', '.join(sorted(unknown))}.")
    left_out = []
    for name in [] if options.table else options.only or projects:
        faults = due(projects[name], options)
        if options.list:
            print(*(f"# {name} {fault.id} {fault.kind}\n{fault.diff}" for fault in faults), sep="\n")
        elif faults:
            try:
                run(projects[name], faults, options)
            except NotReady as reason:
                print(f"{name} is left out, since {reason}", file=sys.stderr)
                left_out.append(name)
    if not options.list:
        rows = list(latest_rows(options.results).values())
        print(table.render(rows))
        sys.exit(f"Left out: {', '.join(left_out)}." if left_out else any(map(table.disagreements, rows)))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command goes on from here.")
