"""The commands with their proofs, as a user runs them."""

import json
import os
import shlex

import pytest

from tests.agent.recording.model import model
from tests.agent.recording.support import AGENT, record, run
from tests.test_docs import blocks, page

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the scripted agent writes POSIX shell")
PRICE = "when: [{run: cat price.txt}]\nthen: [{stdout: '%s'}]\n"


STEPS = ["echo 25 > price.txt", "ls", "echo 0 > stock.txt", "touch notes"]


def from_the_manual(command):
    lines = blocks(page("recording.md"), "sh")[0].replace("coupon-applies-once", "stock").splitlines()
    return next(words for line in lines if (words := shlex.split(line)[1:])[0] == command)


@pytest.fixture(scope="module")
def recorded(shared_project):
    """An agent fixes the price, and breaks the stock with its third call."""
    project = shared_project.write({"agent.py": AGENT, "reply.json": blocks(page("recording.md"), "json")[0]})
    project.require("price", PRICE % 25).require("stock", "when: [{run: cat stock.txt}]\nthen: [{stdout: '3'}]\n")
    project.commit().write({"stock.txt": "3\n"})  # uncommitted, and part of "before"
    _, *rest = from_the_manual("record")
    with model(*STEPS) as upstream:
        return project.agentproof("record", f"--upstream={upstream.url}", f"--json={project.report_path}", *rest)


def test_a_recording_ends_with_a_proof_of_the_agents_work(recorded):
    assert (recorded.code, recorded.verdicts) == (1, {"price": "fixed", "stock": "regressed"})


def test_a_replay_proves_the_same_tree(shared_project, recorded):
    replayed = shared_project.agentproof(*from_the_manual("replay"), f"--json={shared_project.report_path}")
    assert (replayed.code, replayed.report["after"]["tree"]) == (0, recorded.report["after"]["tree"])


@pytest.mark.usefixtures("recorded")
def test_bisect_names_the_call_that_broke_a_contract(shared_project):
    found = "stock went from passed to failed through the actions of call 3."
    done = shared_project.agentproof_here(*from_the_manual("bisect"))
    done.assert_refused(0, found, "call 3: bash echo 0 > stock.txt", "  -3\n  +0\n")


@pytest.mark.usefixtures("recorded")
def test_a_fork_is_proved_and_compared_with_its_original(shared_project):
    with model(*STEPS) as upstream:
        options = (f"--upstream={upstream.url}", f"--json={shared_project.report_path}")
        forked = shared_project.agentproof(*from_the_manual("fork"), *options)
    assert (forked.code, forked.result, shared_project.read("stock.txt")) == (0, "proven", "0\n")
    table = [" ".join(line.split()) for line in forked.stdout.splitlines()]
    assert table[-2:] == ["stock regressed held", "result failed proven"]


def test_bisect_sees_through_a_contract_that_the_agent_bent(project):
    project.require("price", PRICE % 15).commit()
    record(project, "echo 9 > price.txt", """sed -i.bak "s/'15'/{\\$matches: '.'}/" contracts/price.yaml""")
    run("bisect", "first", "price").assert_refused(0, "as it was at the start", "the actions of call 1.")


def test_bisect_finds_a_break_that_was_mended_only_when_asked(project):
    project.require("price", PRICE % 15).commit()
    record(project, "echo 9 > price.txt", "echo 15 > price.txt")
    run("bisect", "first", "price").assert_refused(1, "same outcome at the start and at the end: passed", "--all")
    changes = ["passed to failed through the actions of call 1.", "failed to passed through the actions of call 2."]
    run("bisect", "first", "price", "--all").assert_refused(0, *changes)
    run("bisect", "first", "prize").assert_refused(4, 'no readable contract "prize"')


def test_bisect_names_the_call_after_which_nothing_could_run(project):
    project.require("price", PRICE % 15).commit()
    record(project, "echo 'app: [' > contracts/agentproof.yaml")
    run("bisect", "first", "price").assert_refused(0, "from passed to error through the actions of call 1.")


def test_a_pipe_that_is_named_for_the_report_is_not_deleted(project):
    os.mkfifo(pipe := project.outside / "pipe")
    run("replay", "nothing", f"--json={pipe}").assert_refused(4, "has no recordings")
    assert pipe.is_fifo()


def test_doctor_reads_a_recording_without_the_extra(project):
    folder = record(project, "ls", "ls", "ls").folder
    without = "import sys; sys.modules['aiohttp'] = None; from pytest_agentproof.cli.main import main; main()"
    diagnosis = json.loads(project.run("python", "-c", without, "doctor", folder, "--format=json").stdout)
    assert [(finding["rule"], finding["calls"]) for finding in diagnosis["findings"]] == [
        ("repeated-call", ["call_0", "call_1", "call_2"])
    ]
    project.run("python", "-c", without, "replay", "first").assert_refused(4, "needs the 'record' extra")
