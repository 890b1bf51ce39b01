import json

import pytest

from pytest_agentproof.agent.hooks import gate
from pytest_agentproof.agent.hooks.clients import answer
from pytest_agentproof.agent.hooks.events import EVENTS, IDENTICAL_BLOCKS
from pytest_agentproof.proof.run_folders import stored_runs
from pytest_agentproof.record.report import Report
from tests.agent.logs import claude, write_lines
from tests.harness import Workspace


def hook(project, event="Stop", agent="claude-code", **more):
    given = {"hook_event_name": event, "session_id": "s", "cwd": str(project.root), **more}
    return answer(agent, json.dumps(given).encode())


def fix(project):
    return project.edit("prices.py", "(price - coupon) * quantity", "price * quantity - coupon")


def test_the_agent_is_sent_back_until_the_contract_holds(till):
    transcript = write_lines(till.outside / "s.jsonl", [claude("assistant", "All tests pass.")])
    event = json.dumps({"hook_event_name": "Stop", "session_id": "s", "cwd": str(till.root / "contracts")})
    blocked = till.write({"README": "Fixed!"}).agentproof("hook", "codex", stdin=event)
    reply = json.loads(blocked.stdout)
    assert (blocked.code, set(reply), reply["decision"]) == (0, {"decision", "reason"}, "block")
    assert "FAILING  coupon" in reply["reason"]

    reply = hook(fix(till), agent="codex", stop_hook_active=True, transcript_path=str(transcript))
    assert (set(reply), "proven (1 fixed)" in reply["systemMessage"]) == ({"systemMessage"}, True)
    assert Report.read(stored_runs(till.root)[0] / "report.json").agent["rules"]["unsupported-claim"] == 1


def test_it_gives_up_after_identical_blocks_tells_the_person_and_proves_one_tree_once(till):
    till.write({"README": "Fixed!"})
    *blocks, last = (hook(till) for _ in range(IDENTICAL_BLOCKS + 1))
    assert [reply["decision"] for reply in blocks] == ["block"] * IDENTICAL_BLOCKS
    assert ("decision" in last, "gave up" in last["systemMessage"], "coupon" in last["systemMessage"]) == (
        False,
        True,
        True,
    )
    assert hook(till) == {}

    assert len(stored_runs(till.root)) == 1


def from_cursor(project, **more):
    given = {"agent": "cursor", "cwd": None, "workspace_roots": [str(project.root)], "status": "completed"}
    return hook(project, "stop", **given | more)


@pytest.mark.parametrize("more", [{"status": "aborted"}, {"agent": "claude-code"}], ids=["aborted", "another's hook"])
def test_cursor_is_let_go_without_a_proof(till, more):
    assert (from_cursor(till.write({"README": "Fixed!"}), **more), stored_runs(till.root)) == ({}, [])


def test_cursor_is_sent_back_and_in_the_end_told_to_tell_the_user(till):
    till.write({"README": "Fixed!"})
    *blocks, last, after = (from_cursor(till) for _ in range(IDENTICAL_BLOCKS + 2))
    assert all("You cannot stop yet" in reply["followup_message"] for reply in blocks)
    assert ("tell the user" in last["followup_message"], after) == (True, {})


def test_progress_earns_more_tries_up_to_a_limit(till, monkeypatch):
    monkeypatch.setattr(gate, "IDENTICAL_BLOCKS", 1)
    monkeypatch.setattr(gate, "MOST_BLOCKS", 2)
    replies = [hook(till.write({"prices.py": f"def total(*_):\n    return {n}\n"})) for n in range(3)]
    assert [reply.get("decision") for reply in replies] == ["block", "block", None]


@pytest.mark.parametrize("agent", EVENTS)
def test_a_turn_that_changed_nothing_is_not_held_up(till, agent):
    start, stop = EVENTS[agent]
    assert hook(till, stop, agent) == {}
    till.write({"notes.txt": "The person's own unfinished work"})
    assert hook(till, start, agent) == ({"continue": True} if agent == "cursor" else {})
    assert (hook(till, stop, agent), stored_runs(till.root)) == ({}, [])


def test_an_edit_is_handed_to_the_person_even_if_committed_to_main_or_approved_by_the_agent(till):
    base = till.git("rev-parse", "HEAD")
    hook(till, "UserPromptSubmit")
    hook(till, "UserPromptSubmit", session_id="other")
    till.edit("contracts/coupon.yaml", "25", "15").commit()
    hook(till, "UserPromptSubmit")  # typed while the agent works
    reply = hook(till)
    assert (set(reply), "25 → 15" in reply["systemMessage"]) == ({"systemMessage"}, True)

    command = next(line for line in reply["systemMessage"].split("\n") if line.startswith("If you agree: "))
    assert base.startswith(command.split("--base=")[1][:12])
    assert till.run(*command.removeprefix("If you agree: ").split()).code == 0
    assert "If that was not you" in hook(till, session_id="other")["systemMessage"]


def test_a_contract_that_cannot_be_read_is_the_agents_to_mend(till):
    reply = hook(till.edit("contracts/coupon.yaml", "then:", "thne:"))
    assert (reply["decision"], "contracts/coupon.yaml:3" in reply["reason"]) == ("block", True)


def test_where_no_proof_can_run_the_person_is_told_and_the_agent_let_go(till):
    (till.outside / "elsewhere").mkdir()
    reply = hook(till, cwd=str(till.outside / "elsewhere"))
    assert (set(reply), "not in a git repository" in reply["systemMessage"]) == ({"systemMessage"}, True)


def test_input_that_is_no_event_never_exits_2_which_would_block(workspace):
    workspace.agentproof("hook", "claude-code", stdin="[").assert_refused(4, "one JSON object")


def test_the_gaps_of_a_weak_proof_are_passed_on_once(till):
    fix(till).write({"refunds.py": "def refund(amount):\n    return -amount\n"})
    first, second = hook(till), hook(till)
    assert (first["decision"], "NOT RUN  refunds.py:1-2" in first["reason"]) == ("block", True)
    assert ("decision" in second, "Proven, weakly" in second["systemMessage"]) == (False, True)


def test_a_claim_that_cites_nothing_real_is_sent_back_once_and_then_shown_to_the_person(till):
    message = {"last_assistant_message": "I fixed the coupon [coupon] and the account page [account-page]. See [12]."}
    first, second = hook(fix(till), **message), hook(till, **message)
    assert "account-page: no stored proof has this id" in first["reason"]
    assert ("decision" in second, "account-page" in second["systemMessage"]) == (False, True)
    assert "decision" not in hook(till, session_id="other", last_assistant_message="It works now [coupon] [12].")


def test_the_policy_has_the_agent_compare_and_the_report_then_shows_that(till):
    fix(till.write({"contracts/agentproof.yaml": "policy: {ask_to_compare: true}\n"}).commit())
    assert "ten inputs" in hook(till)["reason"]
    till.agentproof_here("compare", "-c", "import prices\nprices.total(1, 1, 0)")
    assert "decision" not in hook(till, session_id="other")
    assert len(Report.read(stored_runs(till.root)[0] / "report.json").comparisons) == 1


@pytest.mark.parametrize(("text", "proofs"), [("Tea is good.", 0), (">>> 1 + 1\n2\n", 1)])
def test_a_turn_that_changed_only_prose_costs_no_proof(till, text, proofs):
    hook(till, "UserPromptSubmit")
    hook(till.write({"docs/tea.md": text}))
    assert len(stored_runs(till.root)) == proofs


def test_it_waits_for_a_subagent_and_proves_every_root_of_a_workspace(till, tmp_path_factory):
    till.write({"README": "Fixed!"})
    assert hook(till, background_tasks=[{"type": "subagent", "status": "running"}]) == {}
    other = Workspace(tmp_path_factory.mktemp("other")).require("runs", "when: {run: 'true'}").commit()
    reply = hook(till, "stop", "cursor", cwd=None, workspace_roots=[str(other.root), str(till.root)])
    assert reply["followup_message"].startswith(f"In {till.root}:\nYou cannot stop yet")


def test_a_known_failure_goes_to_the_person_whose_acceptance_then_covers_the_tree(workspace):
    workspace.write({"test_old.py": "def test_old():\n    assert 1 == 2\n"}).commit().write({"notes.txt": "New"})
    reply = json.loads(workspace.agentproof("hook", "claude-code", stdin="{}").stdout)
    assert (set(reply), "test_old.py::test_old fails" in reply["systemMessage"]) == ({"systemMessage"}, True)
    assert "known failures alone" in workspace.agentproof_here("status").text
    command = reply["systemMessage"].partition("To accept that for this patch: ")[2].partition("\n")[0]
    assert (workspace.run(*command.split()).code, workspace.agentproof_here("status").code) == (0, 0)
