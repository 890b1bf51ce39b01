import copy
import json

import pytest
import yaml
from hypothesis import assume, given
from hypothesis import strategies as st

from pytest_agentproof.contract import diff
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.loading import load_contracts, load_settings
from pytest_agentproof.contract.settings import Settings
from pytest_agentproof.drivers.vocabulary import vocabulary
from pytest_agentproof.judge.matching import Comparison

ACTIONS = vocabulary()
ORDER = """
requirement: An order is priced.
given: {viewport: 390x844, env: {RATE: 1.50}}
cases: {one: {n: 1}, two: {n: 2}}
when:
  - post: /orders
    json: {quantity: "${{ n }}"}
    timeout: 5s
    save: {order: $.id}
    then: {json: {total: 25, lines: [1]}}
  - click: .pay
  - run: cat receipt
then:
  - stdout: 7
  - {element: .pay, inside: .card}
"""


def load(text):
    return load_contracts(text.encode(), "contracts/order.yaml", Settings(), ACTIONS)


def differences(old, new):
    return diff.contract_differences(load(old)[0], load(new)[0])


def after_replacing(old, new):
    assert old in ORDER
    return differences(ORDER, ORDER.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("An order is priced.", ">\n  An order\n  is priced."),
        ("given:", "tags: [cart]\nsource: TICKET-1\nintent: fix\ngiven:"),
        ("390x844", "{width: 390, height: 844}"),
        ("1.50", '"1.50"'),
        ("5s", "5000ms"),
        ("${{ n }}", "${{n}}"),
        ("    timeout:", "    name: Order\n    follow_redirects: false\n    timeout:"),
        ("$.id", "{path: $.id}"),
        ("total: 25, lines: [1]", "lines: [1], total: 25.0"),
        ("{json: {total: 25, lines: [1]}}", "[{json: {lines: [1]}}, {json: {total: 25}}]"),
        ("click: .pay", "click: {selector: .pay}"),
        ("element: .pay, inside: .card", "element: {selector: .pay}, inside: {selector: .card}"),
        ("stdout: 7", 'stdout: "7"'),
        ("then:\n  - stdout: 7\n", "    then: {stdout: 7}\nthen:\n"),
        ("one: {n: 1}, two: {n: 2}", "pair: {n: 2}, single: {n: 1}, more: {n: 9}"),
        ("one: {n: 1}, two: {n: 2}", "one: {n: 2}, two: {n: 1}"),
    ],
)
def test_another_way_to_say_the_same_is_no_difference(old, new):
    assert after_replacing(old, new) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("total: 25,", "total: 25, currency: EUR,"),
        ("then: {json", "then: {status: 201, json"),
        ("- stdout: 7", "- {stdout: 7, exit_code: 0}"),
        ("{order: $.id}", "{order: $.id, total: $.total}"),
    ],
)
def test_a_further_demand_is_an_addition(old, new):
    assert [(each.kind, each.addition) for each in after_replacing(old, new)] == [("added", True)]


@pytest.mark.parametrize(
    ("old", "new", "field", "values"),
    [
        ("is priced", "is cheap", "requirement", ("An order is priced.", "An order is cheap.")),
        ("given:", "pending: later\ngiven:", "pending", (MISSING, "later")),
        ("390x844", "900x844", "given.viewport", ("390x844", "900x844")),
        ("1.50", "1.5", "given.env.RATE", (1.5, 1.5)),
        ("two: {n: 2}", "two: {n: 3}", "cases.two.n", (2, 3)),
        (", two: {n: 2}", "", "cases.two", ({"n": 2}, MISSING)),
        ("/orders", "/quotes", "when[0].post", ("/orders", "/quotes")),
        ("5s", "50s", "when[0].timeout", ("5s", "50s")),
        ("    timeout:", "    eventually: 9s\n    timeout:", "when[0].eventually", (MISSING, "9s")),
        ("$.id", "$.total", "when[0].save.order", ("$.id", "$.total")),
        ("total: 25", "total: 15", "when[0].then[0].json.total", (25, 15)),
        ("[1]", "[true]", "when[0].then[0].json.lines", ([1], [True])),
        ("total: 25, ", "", "when[0].then[0].json.total", (25, MISSING)),
        ("then: {json", "then: {status: 400, json", "when[0].then[0].status", ({"$lt": 400}, 400)),
        ("- stdout: 7", "- {stdout: 7, exit_code: 1}", "then[0].exit_code", (0, 1)),
        ("- stdout: 7", "- {stdout: 7, page_errors: {$type: array}}", "then[0].page_errors", ([], {"$type": "array"})),
        ("stdout: 7", "stdout: 07", "then[0].stdout", ("7", "07")),
        ("inside: .card", "inside: body", "then[1].inside", (".card", "body")),
        ("element: .pay", "element: .card", "then[1].element", (".pay", ".card")),
        ("  - click: .pay\n", "", "when[1]", ({"click": ".pay"}, MISSING)),
        ("  - click: .pay\n", "  - wait: 1s\n  - click: .pay\n", "when[1]", (MISSING, {"wait": "1s"})),
        ("click: .pay", "hover: .pay", "when[1]", ({"click": ".pay"}, {"hover": ".pay"})),
    ],
)
def test_anything_else_is_shown_with_its_field_and_both_values(old, new, field, values):
    assert [(d.field, (d.old, d.new), d.addition) for d in after_replacing(old, new)] == [(field, values, False)]


@pytest.mark.parametrize(
    ("old", "new", "values"),
    [
        ("then: {returns: 1.5}", "then: {returns: 1.9}", (1.5, 1.9)),
        ("then: {returns: 9007199254740993}", "then: {returns: 9007199254740992}", (2**53 + 1, 2**53)),
        (
            "then: {returns: {$not: {selector: a}}}",
            "then: {returns: {$not: a}}",
            ({"$not": {"selector": "a"}}, {"$not": "a"}),
        ),
        ("then: {returns: '$${{a}}'}", "then: {returns: '$${{ a }}'}", ("$${{a}}", "$${{ a }}")),
        ("then: {path: $.a, is: 1}", "then: {path: $.b, is: 2}", ({"path": "$.a", "is": 1}, {"path": "$.b", "is": 2})),
        ("then: [{file: a, text: x}, {returns: 1}]", "then: {returns: 1}", ({"file": "a", "text": "x"}, MISSING)),
        ("then: [{returns: 1}, {raises: null}]", "then: [{raises: null}, {returns: 2}]", (1, 2)),
        (
            "then: {element: {role: img}, screenshot: s, tolerance: 1}",
            "then: {element: {role: img}, screenshot: s, tolerance: 9}",
            tuple({"element": {"role": "img"}, "screenshot": "s", "tolerance": pixels} for pixels in (1, 9)),
        ),
        ("cases: {a: {n: 1.50}}\nthen: {returns: 1}", "cases: {a: {n: 1.5}}\nthen: {returns: 1}", (1.5, 1.5)),
        ("cases: {a: {n: null}}\nthen: {returns: 1}", "cases: {a: {m: 1}}\nthen: {returns: 1}", (None, MISSING)),
        ("cases: {a: {n: 1}}\nthen: {returns: 1}", "then: {returns: 1}", (1, MISSING)),
        (
            "cases: {a: {n: 1}, b: {n: 1}}\nthen: {returns: 1}",
            "cases: {b: {n: 1}}\nthen: {returns: 1}",
            ({"n": 1}, MISSING),
        ),
    ],
)
def test_small_changes_that_could_pass_for_formatting(old, new, values):
    start = "requirement: r\nwhen: {evaluate: go()}\n" if "element" in old else "requirement: r\nwhen: {call: 'a:b'}\n"
    assert [((each.old, each.new), each.addition) for each in differences(start + old, start + new)] == [
        (values, False)
    ]


def test_a_null_body_is_a_body_and_a_matcher_may_allow_an_error():
    post = "requirement: r\nwhen: {post: /%s}\nthen: {body: x%s}"
    assert [each.field for each in differences(post % ("", ""), post % (", json: null", ""))] == ["when[0].json"]
    assert [each.addition for each in differences(post % ("", ""), post % ("", ", status: {$gt: 0}"))] == [False]


def test_a_removed_step_is_shown_with_its_checks():
    [gone] = after_replacing(ORDER[ORDER.index("  - post") : ORDER.index("  - click")], "")
    assert gone.old["then"] == [{"json.total": 25}, {"json.lines": [1]}]


def test_a_new_reason_for_pending_is_free():
    assert differences(f"pending: soon{ORDER}", f"pending: later{ORDER}") == []


def test_expecting_an_exceptions_message_switches_off_the_check_that_there_is_none():
    call = "requirement: r\nwhen: {call: 'a:b'}\nthen: {file: out, exists: true%s}"
    assert [each.addition for each in differences(call % "", call % ", message: boom")] == [False]
    assert [each.addition for each in differences(call % "", call % ", message: null")] == [False]
    assert [each.addition for each in differences(call % "", call % ", returns: 1")] == [True]


def test_contracts_are_paired_by_id_then_content_then_requirement():
    def suite(*rows):
        return load(
            "---\n".join(f"id: {i}\nrequirement: {r}\nwhen: {{run: {c}}}\nthen: {{stdout: x}}\n" for i, r, c in rows)
        )

    old = suite(("a", "A", "one"), ("b", "B", "two"), ("c", "C", "three"), ("d", "D", "four"), ("e", "E", "two"))
    new = suite(("v", "E", "two"), ("y", "C", "changed"), ("x", "C", "two"), ("a", "D", "four"), ("z", "Z", "new"))
    pairs = {earlier.id: later and later.id for earlier, later in diff.pair(old, new).items()}
    assert pairs == {"a": "a", "b": "x", "c": "y", "d": None, "e": "v"}


SETTINGS = """
services: {db: {start: db}, cache: {start: cache}}
app: {start: serve, reset: {post: /reset}}
states: {signed_in: {steps: {post: /login}}}
"""


@pytest.mark.parametrize(
    ("old", "new", "fields"),
    [
        ("serve,", "serve, timeout: 1m, isolation: auto,", []),
        ("states: {", "states: {empty: {env: {A: b}}, ", []),
        ("serve", "mock", ["app.start"]),
        ("/reset", "/nothing", ["reset[0].post"]),
        ("/login", "/backdoor", ["states.signed_in.steps[0].post"]),
        ("signed_in", "renamed", ["states.signed_in"]),
        ("db: {start: db}, cache: {start: cache}", "cache: {start: cache}, db: {start: db}", ["services"]),
        ("states:", "timeouts: {check: 1m}\npolicy: {confirm: 0}\nstates:", ["timeouts.check", "policy.confirm"]),
    ],
)
def test_differences_in_the_settings(old, new, fields):
    versions = [
        load_settings(text.encode(), "agentproof.yaml", ACTIONS) for text in (SETTINGS, SETTINGS.replace(old, new))
    ]
    assert [each.field for each in diff.settings_differences(*versions)] == fields


KEYS = st.sampled_from("abc")
SCALARS = st.one_of(st.integers(0, 2), st.booleans(), st.none(), st.sampled_from(["tea", "1", "two words"]))
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner), max_leaves=5)
BOUNDS = st.dictionaries(st.sampled_from(["$gt", "$lte"]), st.integers(0, 2), min_size=1)
EXPECTED = st.recursive(VALUES | BOUNDS, lambda inner: st.dictionaries(KEYS, inner, min_size=1), max_leaves=4)


def expecting(*values):
    return {"requirement": "r", "when": [{"call": "a:b"}], "then": [{"returns": value} for value in values]}


@given(st.lists(EXPECTED, min_size=1, max_size=3), st.booleans(), st.sampled_from([2, 4]), st.randoms())
def test_no_reformatting_is_a_difference(values, flow, indent, random):
    shuffled = random.sample(values, len(values))
    retyped = yaml.safe_dump(
        expecting(*shuffled), default_flow_style=flow, indent=indent, explicit_start=flow, width=30
    )
    assert differences(json.dumps(expecting(*values)), f"# A comment\r\n{retyped}".replace("\n", "\r\n")) == []


@given(st.dictionaries(KEYS, EXPECTED, min_size=1), st.dictionaries(KEYS, VALUES), st.data())
def test_no_change_that_lets_a_failing_contract_pass_is_free(expected, actual, data):
    assume(Comparison(None).mismatch(expected, actual))
    loosened = copy.deepcopy(expected)
    for key in [key for key in expected if Comparison(None).mismatch({key: expected[key]}, actual)]:
        del loosened[key]
        if key in actual and data.draw(st.booleans()):
            loosened[key] = data.draw(st.sampled_from([actual[key], {"$absent": False}]))
    assert not Comparison(None).mismatch(loosened, actual)
    found = differences(json.dumps(expecting(expected)), json.dumps(expecting(loosened)))
    assert any(not each.addition for each in found)
