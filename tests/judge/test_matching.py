from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.patterns import Undecidable
from pytest_agentproof.contract.reading import read_documents
from pytest_agentproof.contract.scalars import AlwaysText
from pytest_agentproof.contract.variables import Data
from pytest_agentproof.judge.matching import Comparison
from pytest_agentproof.record.masking import Masker
from pytest_agentproof.runners.contracts.baselines import RunBaselines, SeenOnBase
from tests.contract.values import JSON, PLAIN_JSON


def parsed(text):
    return MISSING if text == "MISSING" else read_documents(f"[{text}]".encode(), "")[0].value[0]


def baselines(stored=None, memory=None, **more):
    return RunBaselines("a.yaml", stored or {}, memory or SeenOnBase(), Masker(["hunter2"]), **more)


def reason(expected, actual, among=None):
    """None where it matches."""
    mismatch = Comparison(among or baselines()).mismatch(expected, actual)
    return None if mismatch is None else str(mismatch)


def matches(expected, actual, among=None):
    return reason(expected, actual, among) is None


@pytest.mark.parametrize(
    ("expected", "holds_of", "fails_of"),
    [
        ("1", "1, 1.0", "'1', true, 2, null, [1], MISSING"),
        ("true", "true", "1, 'true', false"),
        ("0", "0, -0.0", "false, null, ''"),
        ("null", "null", "MISSING, '', 0, false, [], {}"),
        ("''", "''", "null, MISSING, ' '"),
        ("[]", "[]", "{}, [null], '', null"),
        ("{}", "{}, {a: 1}", "[], null, MISSING"),
        ("{a: {b: 1}}", "{a: {b: 1, c: 2}, d: 3}", "{a: {b: true}}, {a: {}}, {a: 1}, {b: 1}, [a]"),
        ("{a: null}", "{a: null}", "{}, {a: 0}"),
        ("[{a: 1}, 2]", "[{a: 1, b: 1}, 2]", "[2, {a: 1}], [{a: 1}], [{a: 1}, 2, 3], [{a: 1}, 3]"),
        ("{$contains: bc}", "abcd, bc, [x, bc]", "b, BC, [abcd], {bc: 1}, [], null, MISSING"),
        ("{$contains: 1}", "[1.0], a1", "1, ['1'], [true]"),
        ("{$contains: {a: 1}}", "[0, {a: 1, b: 2}]", """{a: 1}, '{"a": 1}', [[{a: 1}]]"""),
        ("{$contains: null}", "[null]", "'null', [], null"),
        ("{$starts_with: 007}", "007a", "a007, '7', 007, [007a]"),
        ("{$ends_with: b}", "ab, b", "ba, [b], null"),
        ("{$matches: 'b+$'}", "abb", "ba, B, [b], 1"),
        ("{$gt: 0}", "1, 0.1", "0, -1, '1', true, [1], null"),
        ("{$gte: 1}", "1, 2", "0.9, true"),
        ("{$lt: 1}", "0, 0.9", "1, false, null, ''"),
        ("{$lte: 1}", "1, 0", "1.1"),
        ("{$gt: 1, $lt: 3}", "2", "1, 3"),
        ("{$near: 1, $within: 0.1}", "1.1, 0.9, 1", "1.11, 0.89, '1', true, null, MISSING"),
        ("{$near: 1, $within: 0}", "1.0", "1.0001"),
        ("{$length: 2}", "ab, [1, 2], {a: 1, b: 2}", "a, [1, 2, 3], 2, 10, null"),
        ("{$length: {$gt: 0}}", "[0]", "[], '', {}"),
        ("{$type: integer}", "1, 1.0, -3", "1.5, true, '1'"),
        ("{$type: number}", "1, 1.5", "true, '1'"),
        ("{$type: string}", "''", "1, null"),
        ("{$type: boolean}", "false", "0"),
        ("{$type: array}", "[]", "{}, ''"),
        ("{$type: object}", "{}", "[], null"),
        ("{$type: null}", "null", "MISSING, ''"),
        ("{$absent: true}", "MISSING", "null, '', [], false"),
        ("{$absent: false}", "null, ''", "MISSING"),
        ("{$exactly: [{a: {b: 1}}]}", "[{a: {b: 1.0}}]", "[{a: {b: 1, c: 1}}], [{a: {b: 1}, c: 1}], [{a: {b: true}}]"),
        ("{$exactly: {a: {$gt: 1}}}", "{a: {$gt: 1}}", "{a: 2}"),
        ("{$exactly: {}}", "{}", "{a: 1}, []"),
        ("{$unordered: [1, 1, 2]}", "[1, 2, 1]", "[1, 2, 2], [1, 2], [1, 1, 2, 3], abc, {a: 1, b: 1, c: 2}"),
        ("{$unordered: [{$gt: 0}, {$gt: 1}, 3]}", "[3, 2, 1]", "[3, 1, 1]"),
        ("{$unordered: []}", "[]", "[1], ''"),
        ("{$each: {$gt: 0}}", "[1], [1, 2]", "[], [1, 0], [0, 1], 1, {a: 1}"),
        ("{$each: a}", "[a]", "a"),
        ("{$not: 1}", "2, '1', null, [1]", "1, MISSING"),
        ("{$not: {$contains: a}}", "b, [b], []", "a, [a], {b: 1}"),
        ("{$not: {$matches: a}}", "b", "a, [a], [b]"),
        ("{$not: {$lt: 0}}", "0", "-1, [-1]"),
        ("{$not: {a: 1}}", "{a: 2}, {}, [1]", "{a: 1, b: 2}"),
        ("{$any_of: [1, {$absent: true}]}", "1, MISSING", "null, 2"),
        ("{$any_of: [{$contains: a}, {b: 1}]}", "a, {b: 1}", "{a: 1}, MISSING"),
    ],
)
def test_what_matches(expected, holds_of, fails_of):
    def those_that_match(values):
        values = [MISSING if value == "MISSING" else value for value in parsed(f"[{values}]")]
        return values, [value for value in values if matches(parsed(expected), value)]

    values, matching = those_that_match(holds_of)
    assert matching == values
    assert those_that_match(fails_of)[1] == []


@pytest.mark.parametrize(
    ("expected", "text", "holds"),
    [
        ("007", "007", True),
        ("007", "7", False),
        ("1.50", "1.50", True),
        ("1", "1.0", False),
        ("true", "true", True),
        ("null", "null", False),
        ("[1]", "[1]", False),
        ("{$gt: 9}", " 10 ", True),
        ("{$gt: 9}", "10 items", False),
        ("{$gte: 1}", "true", False),
        ("{$near: 1, $within: 0.5}", "1.5", True),
        ("{$type: number}", "1", False),
    ],
)
def test_where_there_is_only_text(expected, text, holds):
    assert matches(parsed(expected), AlwaysText(text)) is holds


@pytest.mark.parametrize(
    ("expected", "actual", "words"),
    [
        ("1", "'1'", ""),
        ("[1]", "[]", ""),
        ("{$gt: 1}", "MISSING", ""),
        ("{a: [0, {b: 1}]}", "{a: [0, {b: '1'}]}", 'a[1].b: expected 1 (number), got "1" (string)'),
        ("{a: null}", "{}", "a: expected null, got nothing"),
        ("{a: {$gt: 1}}", "{}", "a: is missing"),
        ("{a: {$gt: 1}}", "{a: 0}", 'a: expected {"$gt": 1}, got 0 (number)'),
        ("{a: [1]}", "{a: []}", "a: has 0 items, not 1"),
        ("{$exactly: {}}", "{a: 1, b: 1}", 'has the extra key "a"'),
        ("{$length: 1}", "abc", "has length 3"),
        ("{$length: 1}", "1", "1 (number) has no length"),
        ("{$each: 1}", "[1, 2]", "[1]: expected 1 (number), got 2 (number)"),
        ("{$each: 1}", "[]", "[] (array) is not a list with items"),
        ("{$unordered: [1, 2]}", "[1, 1]", "no item is left to match 2"),
        ("{$unordered: [1, 2]}", "[1]", "is not a list of 2 items"),
        ("{$matches: a}", "[a]", "$matches does not apply to an array; for an item, put it under $contains"),
        ("{$not: {$contains: a}}", "{a: 1}", "$contains does not apply to an object; name a key"),
    ],
)
def test_a_mismatch_says_where_and_why(expected, actual, words):
    assert reason(parsed(expected), parsed(actual)) == words


def test_saved_text_can_be_a_bound():
    assert matches({"$gt": AlwaysText("3")}, 4)
    assert matches({"$length": AlwaysText("1")}, [0])
    assert matches({"$near": AlwaysText("3"), "$within": AlwaysText("1")}, 4)
    assert not matches({"$not": AlwaysText("3")}, "3")


@pytest.mark.parametrize(
    "expected",
    [
        {"$gt": "3"},
        {"$near": 1, "$within": -1},
        {"$matches": "("},
        {"$starts_with": None},
        {"$length": "a"},
        {"$any_of": []},
        {"$unordered": "a"},
        {"$type": "text"},
        {"$absent": 1},
        {"$unchanged": True, "$ignore": ["$.a", 1]},
        {"$unheard_of": 1},
    ],
)
def test_an_operand_that_a_variable_spoiled_decides_nothing(expected):
    with pytest.raises(Undecidable, match="Fix the variable"):
        matches({"$any_of": [expected]}, "a")


def test_data_from_a_variable_is_no_matcher():
    assert not matches(Data({"$gt": 1}), 2)
    assert matches(Data({"$gt": 1}), {"$gt": 1})


def test_a_snapshot_is_compared_whole_but_for_what_is_ignored():
    stored = baselines({"a.json": b'{"at": 1, "list": [{"id": 1, "$n": 1}]}'})
    expected = {"$snapshot": "a", "$ignore": ["$.at", "$.list[*].id"]}
    assert matches(expected, {"list": [{"id": 2, "$n": 1}]}, stored)
    assert reason(expected, {"list": [{"$n": 1, "m": 1}]}, stored) == 'list[0]: has the extra key "m"'
    assert not matches(expected, {"list": [{"$n": True}]}, stored)
    assert matches({"$snapshot": "a", "$ignore": "$.list"}, {"at": 1}, stored)


def test_a_snapshot_stands_in_the_record_for_the_whole_value_only():
    whole, part = (Comparison(baselines({"a.json": b"1"})) for _ in range(2))
    whole.mismatch({"$snapshot": "a"}, 2)
    part.mismatch([{"$snapshot": "a"}], [2])
    assert (whole.baseline, part.baseline) == (1, MISSING)


def test_a_snapshot_can_be_named_by_a_number():
    assert matches(parsed("{$snapshot: 007}"), 1, baselines({"007.json": b"1"}))


def test_a_text_snapshot_may_have_been_saved_on_windows():
    assert matches({"$snapshot": "a"}, "x\ny", baselines({"a.txt": "x\r\ny\r\n".encode("utf-16")}))


def test_a_snapshot_that_is_not_there_fails_even_under_not():
    words = "there is no snapshot 'a'; store it with: pytest a.yaml --snapshot-update"
    assert reason({"$not": {"$snapshot": "a"}}, 1) == words


def test_a_broken_snapshot_decides_nothing():
    with pytest.raises(Undecidable, match=r"a\.json cannot be read"):
        matches({"$snapshot": "a"}, 1, baselines({"a.json": b"{"}))


def test_unchanged_compares_each_place_without_this_runs_ports_paths_and_secrets():
    memory, expected = SeenOnBase(), {"$each": {"$unchanged": True}}
    base, patch = (
        baselines(memory=memory, places={folder: "<state>", port: "<port>"})
        for folder, port in (("/base", "40001"), ("/patch", "40002"))
    )
    assert matches(expected, ["/base/a:40001 hunter2", {"port": 40001}], base)
    memory.complete = True
    assert matches(expected, ["/patch/a:40002 ***", {"port": 40002}], patch)
    assert not matches(expected, ["/patch/a:400021 ***"], patch)
    assert not matches(expected, [{"port": 40002}], patch)
    assert reason(expected, ["/patch/a:40002 ***", {"port": 40002}, 3], patch) == "the base had nothing at [2]"


def test_unchanged_decides_nothing_where_the_base_gave_no_value():
    with pytest.raises(Undecidable, match="nothing to compare with"):
        matches({"$unchanged": True}, 1, baselines(memory=SeenOnBase(complete=True)))


def strictly(value):
    if isinstance(value, dict):
        return {key: strictly(item) for key, item in value.items()}
    return [strictly(item) for item in value] if isinstance(value, list) else (isinstance(value, bool), value)


@given(JSON, JSON)
def test_exactly_is_equality_of_json_values(one, other):
    assert matches({"$exactly": one}, one)
    assert matches({"$exactly": one}, other) == (strictly(one) == strictly(other))


@given(PLAIN_JSON, JSON)
def test_further_keys_never_matter_to_a_plain_mapping(value, extra):
    def widened(value):
        if isinstance(value, dict):
            return {**{key: widened(item) for key, item in value.items()}, "further": extra}
        return [widened(item) for item in value] if isinstance(value, list) else value

    assert matches(value, widened(value))


@given(PLAIN_JSON, PLAIN_JSON, PLAIN_JSON)
def test_not_and_any_of_are_negation_and_choice(one, other, actual):
    assert matches({"$not": one}, actual) != matches(one, actual)
    assert matches({"$any_of": [one, other]}, actual) == (matches(one, actual) or matches(other, actual))


@given(st.lists(st.sets(st.integers(0, 4), min_size=1), max_size=5))
def test_unordered_finds_a_pairing_if_there_is_one(choices):
    items = list(range(len(choices)))
    possible = any(all(map(set.__contains__, choices, order)) for order in permutations(items))
    assert matches({"$unordered": [{"$any_of": sorted(each)} for each in choices]}, items) == possible
