"""Measures Pages on apps that are already set up.

python -m benchmarks.pages seeded|history|same|time APP... [--count N] [--skip N] [--seed N]

Each APP is a clean clone with committed contracts that only open its pages, `/` among them, and an index.html at its
top. The clone's files are changed and put back. --count and --skip are for each app.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

from benchmarks.history import AGENTPROOF, git
from pytest_agentproof.drivers.browser.launch import LAUNCH_ARGS, executable
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.git.location import locate
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.runtime.app import app_of

# Elements with words of their own that a user sees. It shares no code with the survey that is being measured.
CANDIDATES = """() => [...document.body.querySelectorAll("*")].flatMap(node => {
  const words = [...node.childNodes].filter(each => each.nodeType === 3).map(each => each.data).join("").trim();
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


def check(app: Path, *options: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "report.json")
        command = [*AGENTPROOF, "check", "--base=HEAD", "--tests=off", "--strength=off", f"--json={file}", *options]
        done = subprocess.run(command, cwd=app, capture_output=True, text=True, check=False, timeout=300)
        if not file.exists():
            raise SystemExit(done.stdout + done.stderr)
        return dict(json.loads(file.read_bytes()))


def show(app: Path, title: str, report: dict[str, Any], *, only_damage: bool = True) -> None:
    pages = report["pages"]
    found = [each for each in pages["found"] if each["damage"] or not only_damage]
    print(f"{app.name}: {title}: {pages['compared']} views, {len(found)} found of {len(pages['found'])}", flush=True)
    for line in [*(f"{it['kind']} {it['element']}: {it['after']} at {it['width']}" for it in found), *pages["skipped"]]:
        print(f"    {line[:200]}", flush=True)


def with_head(app: Path, markup: str, *options: str) -> dict[str, Any]:
    page = app / "index.html"
    original = page.read_bytes()
    try:
        page.write_bytes(original.replace(b"</head>", f"{markup}</head>".encode(), 1))
        return check(app, *options)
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


def history(app: Path, count: int, skip: int) -> None:
    """The latest commits that change a file which the pages load today."""
    head = git(app, "rev-parse", "HEAD")
    sides = [each["after"] for each in check(app, "--pages=off")["contracts"]]
    files = {item["source"] for side in sides for item in side["loaded"] if item["source"]}
    try:
        for commit in git(app, "rev-list", "--first-parent", "HEAD", "--", *files).split()[skip : skip + count]:
            git(app, "checkout", "--quiet", "--force", "--detach", f"{commit}~1")
            git(app, "checkout", head, "--", "contracts")
            git(app, "commit", "--quiet", "--message=Add contracts")
            git(app, "read-tree", "-u", "--reset", commit)
            git(app, "checkout", head, "--", "contracts")
            show(app, git(app, "log", "-1", "--format=%h %<(50,trunc)%s", commit), check(app))
    finally:
        git(app, "checkout", "--quiet", "--force", head)


def timed(app: Path, count: int) -> None:
    """With a harmless change, which takes the longest way that finds no damage."""
    seconds = {"off": [0.0, 0.0], "require": [0.0, 0.0]}
    for mode in [*seconds] * count:
        wall, cpu = time.monotonic(), sum(os.times()[2:4])
        with_head(app, "<style>h1 { font-style: italic }</style>", f"--pages={mode}")
        seconds[mode][0] += time.monotonic() - wall
        seconds[mode][1] += sum(os.times()[2:4]) - cpu
    for name, off, on in zip(("wall", "CPU"), *seconds.values(), strict=True):
        print(f"{app.name}: {name} {off / count:.1f} s off, {on / count:.1f} s on: {on / off:.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=["seeded", "history", "same", "time"])
    parser.add_argument("apps", nargs="+", type=lambda name: Path(name).resolve())
    for name, default in (("count", 10), ("skip", 0), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    asked = parser.parse_args()
    for app in asked.apps:
        if asked.row == "seeded":
            for title, markup in seeded(app, asked.count, random.Random(f"{asked.seed} {app.name}")):
                show(app, title, with_head(app, markup))
        elif asked.row == "history":
            history(app, asked.count, asked.skip)
        elif asked.row == "time":
            timed(app, asked.count)
        else:  # with no change at all, nothing would be compared
            for number in range(asked.count):
                show(app, "a comment", with_head(app, f"<!-- {number} -->"), only_damage=False)


if __name__ == "__main__":
    main()
