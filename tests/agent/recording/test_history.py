import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.agent.recording.entries import Asked, RequestHistory, unfold

ITEMS = st.sampled_from([1, 1.0, True, None, "x" * 50, {"a": 1, "b": 2}, {"b": 2, "a": 1}, [1], ["x" * 50]])
BODIES = st.dictionaries(st.sampled_from(["messages", "system"]), ITEMS | st.lists(ITEMS, max_size=6))


def lines(bodies):
    history = RequestHistory()
    for number, body in enumerate(bodies, 1):
        yield Asked(id=number, time=0, target="/", fields=history.fold(number, body)).model_dump_json(
            exclude_defaults=True
        )


@given(st.lists(BODIES, max_size=5))
def test_every_body_comes_back_as_it_was(bodies):
    read = {}
    for entry in map(Asked.model_validate_json, lines(bodies)):
        read[entry.id] = unfold(entry.fields, read)
    assert json.dumps(list(read.values())) == json.dumps(bodies)


@pytest.mark.parametrize(
    "window",
    [
        lambda turns: turns,
        lambda turns: [*turns[:-1], turns[-1] | {"cache_control": {}}],
        lambda turns: [{"content": f"It is call {len(turns)}."}, *turns],
        lambda turns: [turn for said in turns for turn in (said, {"content": "Go on."})],
    ],
    ids=["growing", "moving cache mark", "changing first turn", "repeated turn"],
)
def test_size_grows_with_the_run_and_not_with_its_square(window):
    def size(calls):
        turns = [{"content": f"Turn {number}. " * 10} for number in range(calls)]
        return sum(map(len, lines({"system": "s" * 5000, "messages": window(turns[:n])} for n in range(1, calls + 1))))

    assert size(120) < 2.1 * size(60) < 60 * 1000
