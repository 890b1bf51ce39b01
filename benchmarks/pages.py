"""Measures Pages on apps that are already set up.

python -m benchmarks.pages seeded|history|same|time APP... [--count N] [--seed N]

Each APP is a clean clone with committed contracts that only open its pages, `/` among them, and an index.html at its
top. The clone's files are changed and put back. --count is for each app.
"""

import argparse
import contextlib
import random
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

from benchmarks.history import git
from benchmarks.speed import runners
from benchmarks.speed.runners import Cost
from pytest_agentproof.check.engine import prove
from pytest_agentproof.check.request import ProofRequest
from pytest_agentproof.check.warm import Warm
from pytest_agentproof.drivers.browser.launch import LAUNCH_ARGS, executable
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.events import Finished
from pytest_agentproof.git.location import locate
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.pages import Pages
from pytest_agentproof.record.report import Report
from pytest_agentproof.runtime.app import app_of

# Elements with words of their own that a user sees. It shares no code with the survey that is being measured.
CANDIDATES = """() => [...document.body.querySelectorAll("*")].flatMap(node => {
  const words = [...node.childNodes].filter(each => each.nodeType === 3).map(each => each.data).join("").trim();
  if (node.matches("canvas, video, audio, object, iframe, progress, meter")) return [];  // those are never drawn
  node.scrollIntoView({block: "center", behavior: "instant"});
  const {x, y, width, height} = node.getBoundingClientRect(), way = [];
  if (words.length < 4 || height < 8 || document.elementFromPoint(x + width / 2, y + height / 2) !== node) return [];
  for (let each = node; each !== document.body; each = each.parentElement) way.unshift(each);
  const path = way.map(each => `:nth-child(${[...each.parentElement.children].indexOf(each) + 1})`);
  const grounds = [document.body, ...way].map(each => getComputedStyle(each).backgroundColor);
  return [{
    it: ["body", ...path].join(" > "), parent: ["body", ...path.slice(0, -1)].join(" > "),
    words: words.slice(0, 30), ground: grounds.findLast(each => each.startsWith("rgb(")) ?? "white",
    is_control: !!node.closest("a[href], button"),
  }];
})"""
FAULTS = {
    "pushed": "<style>{it} {{ display: block !important; margin-left: 97vw !important; min-width: 9em }}</style>",
    "pale": "<style>{it} {{ color: {ground} !important }}</style>",
    "flattened": "<style>{it} {{ display: block !important; height: .5em !important; min-height: 0 !important; "
    "padding-block: 0 !important; overflow: hidden !important }}</style>",
    "covered": "<style>{parent} {{ position: relative }} {parent}::after {{ content: '' !important; "
    "display: block !important; position: absolute; inset: 0; background: silver; z-index: 999 }}</style>",
    "narrowed": "<style>{it} {{ display: block !important; width: 1.2em !important; min-width: 0 !important; "
    "flex: none !important; padding-inline: 0 !important; "
    "white-space: nowrap !important; overflow: hidden !important }}</style>",
    "broken image": "<script>const timer = setInterval(() => document.querySelector('{it}')?.after("
    "Object.assign(new Image(60, 60), {{src: 'moved.png', alt: 'Logo'}}, clearInterval(timer))))</script>",
}
HARMLESS = {"a style": "<style>h1 { font-style: italic }</style>", "new text": "<p>Open on Sundays</p>"}


@dataclass
class App:
    root: Path
    warm: Warm
    """The proofs run in this process and share a browser, as those of `watch` do."""
    tally: Counter[str]

    def prove(self) -> Report:
        options = Options(base="HEAD", tests="off", strength="off")
        *_, finished = prove(ProofRequest(self.root, options, warm=self.warm))
        self.warm.tidy()
        assert isinstance(finished, Finished)
        return finished.report

    def show(self, title: str) -> bool:
        """Prove the working tree, and return whether any page was compared."""
        pages = self.prove().pages or Pages()
        damage = [each for each in pages.found if each.damage]
        self.tally.update(proofs=1, compared=bool(pages.compared), damage=bool(damage), findings=bool(pages.found))
        print(f"{self.root.name}: {title}: {pages.compared} views, {len(damage)} damage of {len(pages.found)} found")
        for line in [*(f"{it.kind} {it.element}: {it.after} at {it.width}" for it in pages.found[:4]), *pages.skipped]:
            print(f"    {line[:200]}")
        sys.stdout.flush()
        return bool(pages.compared)


@contextlib.contextmanager
def with_head(app: Path, markup: str) -> Iterator[None]:
    page = app / "index.html"
    original = page.read_bytes()
    try:
        page.write_bytes(original.replace(b"</head>", f"{markup}</head>".encode(), 1))
        yield
    finally:
        page.write_bytes(original)


def steady_elements(page: Page, url: str) -> list[dict[str, Any]]:
    first, second = (page.goto(url, wait_until="networkidle") and page.evaluate(CANDIDATES) for _ in range(2))
    return [each for each in first if each in second]


def seeded(app: Path, count: int, dice: random.Random) -> Iterator[tuple[str, str]]:
    repository = Repository.around(app)
    patch = Patch(repository, locate(repository, app, base_optional=True), vocabulary())
    with app_of(patch) as start, start() as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable(), args=list(LAUNCH_ARGS)).new_page()
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        elements = steady_elements(page, url)
    for name in (dice.sample(list(FAULTS), len(FAULTS)) * count)[:count]:
        element = dice.choice([each for each in elements if each["is_control"] or name != "covered"])
        yield f"{name} {element['words']!r}", FAULTS[name].format(**element)


def history(app: App, count: int, dice: random.Random) -> None:
    """Draw commits that change src/ or a file that the pages load, until that many have had a page compared."""
    root, head = app.root, git(app.root, "rev-parse", "HEAD")
    files = {item.source for each in app.prove().contracts if each.after for item in each.after.loaded if item.source}
    commits = git(root, "rev-list", "--first-parent", "--min-parents=1", "HEAD", "--", "src", *files).split()
    try:
        for commit in dice.sample(commits, len(commits)):
            git(root, "checkout", "--quiet", "--force", "--detach", f"{commit}~1")
            git(root, "checkout", head, "--", "contracts")
            git(root, "commit", "--quiet", "--message=Add contracts")
            git(root, "read-tree", "-u", "--reset", commit)
            git(root, "checkout", head, "--", "contracts")
            if not (count := count - app.show(git(root, "log", "-1", "--format=%h %<(50,trunc)%s", commit))):
                return
    finally:
        git(root, "checkout", "--quiet", "--force", head)


def timed(app: Path, count: int) -> None:
    """Time whole commands with an empty cache. Nothing else runs, so Pages has its largest share."""
    for title, markup in HARMLESS.items():
        costs: dict[str, list[Cost]] = {"off": [], "require": []}
        with with_head(app, markup):
            for mode in [*costs] * count:
                options = ["--base=HEAD", "--tests=off", "--strength=off", f"--pages={mode}"]
                says = "unproven" if mode == "off" else "No damage"
                costs[mode].append(runners.with_cpu_time(partial(runners.check, app, says, *options)))
        for name in ("seconds", "cpu_seconds"):
            off, on = (statistics.median(getattr(cost, name) for cost in each) for each in costs.values())
            print(f"{app.name}, {title}: {name} {off:.2f} off, {on:.2f} on: {on / off:.2f}", flush=True)


def measure(row: str, app: App, count: int, dice: random.Random) -> None:
    if row == "history":
        history(app, count, dice)
        return
    # With no change at all, nothing would be compared.
    comments = (("a comment", f"<!-- {number} -->") for number in range(count))
    for title, markup in seeded(app.root, count, dice) if row == "seeded" else comments:
        with with_head(app.root, markup):
            app.show(title)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=["seeded", "history", "same", "time"])
    parser.add_argument("apps", nargs="+", type=lambda name: Path(name).resolve())
    for name, default in (("count", 10), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    asked, tally = parser.parse_args(), Counter[str]()
    for root in asked.apps:
        if asked.row == "time":
            timed(root, asked.count)
            continue
        with contextlib.closing(Warm()) as warm:
            measure(asked.row, App(root, warm, tally), asked.count, random.Random(f"{asked.seed} {root.name}"))
        print("So far:", dict(tally), flush=True)


if __name__ == "__main__":
    main()
