"""The engine's events, and how they are shown."""

import io
import sys

import pytest

from pytest_agentproof.check import console
from pytest_agentproof.check.engine import prove
from pytest_agentproof.check.request import ProofRequest
from pytest_agentproof.events import Announced, ContractJudged, Finished, Progressed
from pytest_agentproof.record.options import Options
from tests.prices import fix, start

FIXTURE = {"contracts/conftest.py": "import pytest\n@pytest.fixture\ndef rate(): return 10"}


@pytest.fixture
def events_of(workspace, monkeypatch):
    for name in ("AGENTPROOF_CACHE_DIR", "GIT_CONFIG_GLOBAL"):
        monkeypatch.setenv(name, workspace.env[name])
    return lambda **options: prove(ProofRequest(workspace.root, Options(base="HEAD", **options)))


@pytest.mark.quick
@pytest.mark.parametrize(("files", "workers"), [({}, 1), ({}, 2), (FIXTURE, 1)], ids=["here", "workers", "in pytest"])
def test_each_verdict_comes_before_the_report_wherever_contracts_run(workspace, events_of, capfd, files, workers):
    fix(start(workspace, files))
    *events, last = events_of(workers=workers)
    judged = [each.contract for each in events if isinstance(each, ContractJudged) and each.is_final]
    assert sorted((each.id, each.verdict) for each in judged) == [("coupon", "fixed"), ("plain", "held")]
    assert (type(last), last.report.result, last.report.strength.grade) == (Finished, "proven", "strong")
    assert capfd.readouterr() == ("", "")


def test_a_contract_whose_worker_dies_is_unknown(workspace):
    kill = "import psutil; next(p for p in psutil.Process().parents() if 'check.workers' in str(p.cmdline())).kill()"
    start(workspace).require("fatal", f'when: {{run: [python, -c, "{kill}"]}}\nthen: {{exit_code: 0}}')
    run = fix(workspace).check("-n2")
    assert (run.code, run.verdicts) == (1, {"coupon": "fixed", "fatal": "unknown", "plain": "held"})


def test_closing_the_stream_stops_the_proof_and_stores_nothing(workspace, events_of):
    workspace.commit().write({"test_slow.py": "import time\ndef test_slow(): time.sleep(600)"})
    events = events_of()
    assert next(each for each in events if isinstance(each, Progressed) and "test_slow" in each.detail).total == 1
    events.close()
    assert list(workspace.root.glob(".agentproof/runs/*")) == []


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(console, "_BAR_AFTER_SECONDS", 0)
    monkeypatch.setattr(console, "_FIRST_LINE_SECONDS", 0)


def test_a_log_gets_one_line_of_progress_at_a_time(at_once):
    lines = []
    shown = console.Console(lines.append, is_terminal=False)
    for event in (Announced(text="Installing."), *(Progressed(title="pytest", done=n, total=1200) for n in (7, 8))):
        shown.show(event)
    assert lines == ["Installing.", "pytest: 7 of 1,200"]


def test_a_terminal_gets_a_bar_in_which_a_tests_name_stays_text(at_once, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stdout", screen := io.StringIO())
    shown = console.Console(print, is_terminal=True)
    shown.show(Progressed(title="pytest", done=1, total=2, detail="now test[red]\x1b]0;title"))
    shown.close()
    assert ("━" in screen.getvalue(), "1 of 2  pytest  now test[red]" in screen.getvalue()) == (True, True)
    assert "\x1b]0" not in screen.getvalue()
