import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from pytest_agentproof.cli.main import agentproof
from pytest_agentproof.report.store import store
from tests.report import samples

OLDER, NEWER = "20260102-030405-aaaa", "20260102-040506-bbbb"


@pytest.fixture
def runs(workspace, monkeypatch):
    (workspace.root / "contracts/deeper").mkdir(parents=True)
    monkeypatch.chdir(workspace.root / "contracts/deeper")
    folder = workspace.root / ".agentproof/runs"
    for age, (name, made) in enumerate(((OLDER, samples.proven()), (NEWER, samples.needs_approval()))):
        (folder / name).mkdir(parents=True)
        samples.draw_pictures(folder / name)
        store(made.model_copy(update={"run": name}), folder / name)
        os.utime(folder / name / "report.json", (age, age))
    return folder


def report(*args):
    return CliRunner().invoke(agentproof, ["report", *map(str, args)], catch_exceptions=False)


def test_in_a_pipe_it_names_the_latest_page(runs):
    assert report().stdout == f"{(runs / NEWER / 'report.html').resolve()}\n"


def test_a_run_by_its_name_its_folder_or_any_of_its_files(runs):
    for named in ("20260102-03", runs / OLDER, runs / OLDER / "report.json", runs / OLDER / "report.html"):
        assert report(named, "--format=agent").stdout.startswith("agentproof: proven")


def test_it_lists_runs_even_with_a_damaged_one(runs):
    (runs / OLDER / "report.json").write_text("{")
    assert sorted(report("--list").stdout.splitlines()) == [
        f"{OLDER}  cannot be read",
        f"{NEWER}  needs_approval  1 redefined; 1 edit to approve",
    ]


@pytest.mark.parametrize("name", ["report.md", "report.html", "report.json"])
def test_rendering_again_gives_what_the_run_stored(runs, tmp_path, name):
    assert report(OLDER, "--output", tmp_path / "new" / name).exit_code == 0
    assert (tmp_path / "new" / name).read_text("utf-8").strip() == (runs / OLDER / name).read_text("utf-8").strip()


def test_a_json_file_from_elsewhere_finds_its_pictures(runs, tmp_path):
    (tmp_path / "proof.json").write_text((runs / OLDER / "report.json").read_text("utf-8"), "utf-16")
    assert "data:image/png" in report(tmp_path / "proof.json", "--format=html").stdout


def test_a_json_file_with_no_run_gets_a_page_of_its_own(runs, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "report.html").write_text("Another tool's page.")
    (tmp_path / "proof.json").write_text(samples.proven().model_dump_json(), "utf-8")
    page = Path(report(tmp_path / "proof.json").stdout.strip())
    assert "<h1>Proven</h1>" in page.read_text("utf-8")
    assert (tmp_path / "report.html").read_text() == "Another tool's page."


def test_what_cannot_be_shown_is_refused(runs, tmp_path, monkeypatch):
    (tmp_path / "other.json").write_text(json.dumps({"hello": 1}))
    for args, code, words in (
        (["2026"], 4, "fits several runs"),
        (["nope"], 4, "--list"),
        (["x" * 5000], 4, "--list"),
        ([tmp_path / "other.json"], 2, "is not an agentproof report"),
        ([tmp_path], 2, "report.json cannot be read"),
        ([OLDER, "--format=markdown", "-o", runs / OLDER / "report.json"], 4, "Name another file"),
    ):
        refused = report(*args)
        assert (refused.exit_code, words in refused.stderr) == (code, True), refused.stderr
    monkeypatch.chdir(tmp_path)
    assert "No run is stored here" in report().stderr
