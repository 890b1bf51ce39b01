import json

from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.agent.recording.bisection import narrow
from pytest_agentproof.agent.recording.exchange import Exchange, ModelReply, ModelRequest
from pytest_agentproof.agent.recording.lineage import actors, parents, threads
from pytest_agentproof.agent.recording.wire import CHAT, RESPONSES
from pytest_agentproof.agent.recording.wire.dialect import ToolCall, Turn


def run(*steps):
    """Each step is a conversation's task, and what the model does: calls a `tool`, `says` something, or `fails`."""
    histories, calls = {}, []
    for number, (task, does) in enumerate(steps, 1):
        history = histories.setdefault(task, [{"role": "user", "content": task}])
        made = (ToolCall(f"c{len(history)}", "bash", {}),) if does == "tool" else ()
        document = CHAT.compose(Turn("assistant", "Well.", made), "m", str(number))
        reply = ModelReply(429 if does == "fails" else 200, {}, json.dumps(document).encode())
        request = ModelRequest("POST", "/v1/chat/completions", body={"messages": list(history)})
        calls.append(Exchange(number, request, number, reply=reply, first_byte=number + 0.5))
        history += [*CHAT.output(document), {"role": "tool", "content": "ok"}] if made else []
    return calls


def numbers(calls):
    return [call.number for call in calls]


def test_subagents_with_the_same_replies_keep_their_own_parents():
    calls = run(("main", "tool"), ("a", "tool"), ("b", "tool"), ("a", "says"), ("b", "says"), ("main", "says"))
    assert {child: parent.number for child, parent in parents(calls).items()} == {4: 2, 5: 3, 6: 1}
    assert list(threads(calls).values()) == ["", "call 2", "call 3", "call 2", "call 3", ""]
    assert numbers(actors(calls, 3, 4)) == [1, 2, 3]


def test_a_side_request_or_a_failed_call_is_not_blamed():
    calls = run(("main", "tool"), ("title", "says"), ("main", "fails"), ("main", "tool"), ("main", "says"))
    assert [numbers(actors(calls, since, since + 1)) for since in (0, 2, 4)] == [[], [1], [4]]


def test_a_parent_can_be_named_by_its_response_id():
    reply = ModelReply(200, {}, json.dumps(RESPONSES.compose(Turn("assistant", "Hm."), "m", "1")).encode())
    bodies = [{"input": "Go."}, {"input": "On.", "previous_response_id": "resp_1"}]
    calls = [
        Exchange(n, ModelRequest("POST", "/v1/responses", body=body), reply=reply) for n, body in enumerate(bodies, 1)
    ]
    assert parents(calls) == {2: calls[0]}


@given(st.lists(st.sampled_from(["passed", "failed", "error", "flaky"]), max_size=30))
def test_the_search_ends_at_a_real_change_with_nothing_judged_between(middle):
    outcomes = ["passed", *middle, "failed"]
    low, high = narrow(len(outcomes), outcomes.__getitem__)
    assert (outcomes[low], outcomes[high]) == ("passed", "failed")
    assert set(outcomes[low + 1 : high]) <= {"error", "flaky"}


def test_the_search_halves():
    asked = set()
    assert narrow(1000, lambda place: asked.add(place) or ("passed" if place < 700 else "error")) == (699, 700)
    assert len(asked) <= 12
