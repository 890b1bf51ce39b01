"""docs/reference.md is the public surface, so it must name all of it."""

import re
import tomllib
from pathlib import Path

import click
import pytest

import pytest_agentproof
from pytest_agentproof.cli.main import agentproof
from pytest_agentproof.plugin.options import OPTIONS

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", agentproof.list_commands(None))
def test_each_command_has_a_row_with_exactly_its_options(name):
    row = re.search(rf"(?m)^\| \[?`{name}\b[^|]*\|([^|]*)\|", PAGE.partition("## agentproof")[2])
    options = [each for each in agentproof.get_command(None, name).params if isinstance(each, click.Option)]
    shared = {option.replace("proof-", "") for option in re.findall(r"--proof-[\w-]+", PAGE) if name == "check"}
    assert set(re.findall(r"-[\w-]+", row[1])) | shared == {max(option.opts, key=len) for option in options}


def test_options_names_and_extras_are_listed():
    assert set(re.findall(r"--(?:proof-[\w-]+|agent-proof)", PAGE)) == OPTIONS.keys() - {
        "--proof-sealed",
        "--proof-events",
    }
    assert [name for name in pytest_agentproof.__all__ if f"`pytest_agentproof.{name}`" not in PAGE] == []
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.findall(r"(?m)^\| `(\w+)`", PAGE.partition("## Extras")[2])) == extras.keys()


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    targets = [(page.parent / path if path else page, anchor) for path, anchor in links]
    assert [(file, at) for file, at in targets if not file.exists() or (at and at not in anchors(file))] == []


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])] == []
