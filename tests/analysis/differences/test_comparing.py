"""The pure parts: noise, neighbours, changed functions and what needs approval."""

from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentproof.analysis.differences.changes import ChangedModule, Source
from pytest_agentproof.analysis.differences.comparing import excerpts, parting, steady, without_places
from pytest_agentproof.analysis.differences.neighbours import Hints, neighbours
from pytest_agentproof.analysis.differences.requests import Request
from pytest_agentproof.analysis.differences.values import source
from pytest_agentproof.judge.differences import joined, still_open, to_approve
from pytest_agentproof.probes.python_values import described
from pytest_agentproof.record.differences import Compared, Difference, Differences, Skipped
from pytest_agentproof.report.differences import change, where

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
data = st.recursive(scalars, lambda part: st.lists(part) | st.dictionaries(st.text(max_size=3), part), max_leaves=6)


@given(data)
def test_nothing_differs_from_itself(value):
    assert parting([value], [value]) == []


@settings(max_examples=50)
@given(data)
def test_neighbours_keep_the_type_and_survive_the_way_to_a_side(value):
    for other in islice(neighbours(value, Hints((50, 0.5), ("x",))), 30):
        assert value is None or type(other) is type(value)
        assert "nan" in source(other) or eval(source(other), {"inf": float("inf")}) == other


def test_noise_hides_only_itself():
    before = [{"id": "a1", "note": "at 10:01 for 5"}, {"id": "a2", "note": "at 10:03 for 5"}]
    after = [{"id": "b1", "note": "at 10:02 for 6"}, {"id": "b2", "note": "at 10:04 for 6"}]
    parted = parting(before, after)
    assert excerpts(steady(before), steady(after), parted) == (
        "{'id': '…', 'note': 'at … for 5'}",
        "{'id': '…', 'note': 'at … for 6'}",
    )
    assert parting(before, [{**each, "note": each["note"].replace("6", "5")} for each in after]) == []


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        (0.1 + 0.2, 0.3, False),
        (2, 2.0, False),
        (10**20, 10**20 + 1, True),
        (1, True, True),
        ([1], {"(tuple)": [1]}, True),
        ({"(Cart)": {"._items": [1]}}, {"(Cart)": {"._items": {"1": 1}, "._cache": None}}, False),
        ({"(Cart)": {"._items": [1]}}, {"(Cart)": {"._items": [2]}}, True),
    ],
)
def test_what_counts_as_a_difference(old, new, differs):
    assert bool(parting([old], [new])) is differs


def test_a_port_is_not_found_in_a_longer_number():
    assert without_places(["host:4100/", "host:41000/"], {":4100": ":<port>"}) == ["host:<port>/", "host:41000/"]


def test_functions_change_by_their_code_and_their_constants():
    old = b"LIMIT = 5\nTWICE = LIMIT * 2\ndef a(n): return n > TWICE\ndef b(n): return n\ndef c(n): return 1\n"
    new = old.replace(b"= 5", b"= 6").replace(b"b(n):", b"b(n: int):\n 'Docs.'\n").replace(b"return 1", b"return 2")
    assert ChangedModule("m.py", Source(old), Source(new)).functions == ["c", "a"]


def test_neighbours_of_a_request_stay_on_the_app_and_leave_secrets_alone():
    request = Request("get", "/orders/7", {"token": "${{ secrets.T }}", "key": "hunter2"}, {})
    hints = Hints(texts=("//example.invalid", "..", "${{ secrets.T }}"), is_secret=lambda text: "hunter2" in text)
    near = list(request.neighbours(hints))
    assert {each.path.count("/") for each in near} == {2}
    assert "/orders/0" in {each.path for each in near}
    assert {value for each in near for value in each.query.values()} == {"${{ secrets.T }}", "hunter2"}


def test_shards_add_up():
    found = Difference(subject="m:f", kind="value", input="f(1)", before="1", after="2", digest="d")
    counted = {"compared": Compared(subjects=1, inputs=9), "inputs": {"m:f": 9}}
    shards = [
        Differences(skipped=(Skipped(subject="m:f", reason="is not called by any passing check"),)),
        Differences(**counted, found=(found,)),
        Differences(**counted, found=(found.model_copy(update={"pinned": True}),)),
    ]
    edits = [edit for shard in shards for edit in to_approve(shard, ["m.py"])]
    assert [edit.kind for edit in still_open(edits, joined(shards[:2]))] == ["changed"]
    whole = joined(shards)
    assert (whole.compared.inputs, whole.skipped, still_open(edits, whole)) == (18, (), [])


def test_a_difference_in_spaces_alone_can_be_seen():
    found = Difference(subject="a:f", kind="value", input="f('a  b')", before="'a  b'", after="'a b'")
    assert (where(found), change(found)) == ("f('a␣␣b')", "'a␣␣b' → 'a b'")


def test_a_long_result_beside_a_crash_is_shown_from_its_start():
    result = list(range(100))
    assert excerpts(result, result, [()])[0].startswith("[0, 1, 2")


def test_a_failed_assertion_without_a_message_is_shown_by_its_name():
    assert excerpts({"(AssertionError)": ""}, None, [()]) == ("AssertionError", "None")


def test_a_key_that_is_no_string_is_written_as_in_python():
    old, new = (described({(1, "a"): n, None: 0, "[x]": 0, "long": "x" * 60}) for n in (1, 2))
    assert excerpts(old, new, parting([old], [new])) == ("[(1, 'a')] = 1", "[(1, 'a')] = 2")
    assert excerpts(old, None, [()])[0].startswith("{(1, 'a'): 1, None: 0, '[x]': 0")


def test_each_function_that_was_not_compared_needs_approval_until_some_shard_compares_it():
    one, other = (Differences(compared=Compared(subjects=1, inputs=9), inputs={name: 9}) for name in ("m:f", "m:g"))
    edits = to_approve(one, ["m.py"], ["m:f", "m:g"])
    assert [(edit.subject, edit.kind) for edit in still_open(edits, one)] == [("m:g", "uncompared")]
    assert still_open(edits, joined([one, other])) == []
