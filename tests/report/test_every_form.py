"""What every form of the report must say."""

import html as entities
from pathlib import Path

import pytest

from pytest_agentproof.record.options import Options
from pytest_agentproof.record.verdicts import ChangedLines, OrdinaryTestRecord
from pytest_agentproof.report import agent, edits, github, html, markdown, terminal, tracebacks
from tests.report import samples

FORMS = {
    "terminal": lambda report: terminal.render(report, evidence="", width=120, color=False),
    "agent": lambda report: agent.render(report, evidence=""),
    "markdown": markdown.render,
    "annotations": lambda report: "\n".join(github.annotations(report)).replace("%3A", ":"),
    "page": lambda report: entities.unescape(html.render(report, Path("nowhere")).partition("<main>")[2]),
}
REGRESSED = {"verdict": "regressed", "blocks": True, "before": "passed", "after": "failed"}


@pytest.fixture(params=FORMS)
def render(request):
    return FORMS[request.param]


def test_a_failing_test_shows_its_frames_its_output_and_its_earlier_tries(render):
    failure = {"traceback": samples.TRACEBACK, "output": "Loading the cart", "retries": ["The cart is locked"]}
    tests = [
        OrdinaryTestRecord(id="a.py::test_empty", **failure | REGRESSED),
        OrdinaryTestRecord(id="npm test", output="src/cart.js 3:1 no-undef", **REGRESSED),
    ]
    text = render(samples.report(tests=tests, options=Options(arguments=("-m", "not network"))))
    wanted = ["sum(items) / len(items)", "cart.py:2", "Loading the cart", "is locked", "no-undef", "-m 'not network'"]
    assert [words for words in wanted if words not in text] == []


def test_the_failing_line_survives_a_long_traceback():
    lines = [*(f"frame {n}" for n in range(50)), ">   assert got == want", *(f"E   {n}" for n in range(50)), "a.py:9"]
    [(_, shown)] = tracebacks.parts(OrdinaryTestRecord(id="t", traceback="\n".join(lines), **REGRESSED), 20)
    assert (len(shown), ">   assert got == want" in shown, "E   0" in shown, shown[-1]) == (20, True, True, "a.py:9")


def test_a_known_failure_is_excused_then_cured_then_accepted_and_never_called_an_edit(render):
    text = render(samples.report("needs_approval", approval="3f9c2a71d04be856", **samples.known_failures(500)))
    places = [text.rindex(words) for words in ("not to blame", "Install the package", "3f9c2a71d04be856")]
    assert places == sorted(places)
    assert "edit" not in text.partition("<script>")[0].lower()
    assert len(text.splitlines()) < 25 or "<section" in text


def test_the_patchs_own_failure_comes_before_known_ones_and_is_named_first(render):
    known = samples.known_failures(20)
    tests = (*known["tests"], OrdinaryTestRecord(id="z.py::test_own", **REGRESSED))
    text = render(samples.report(tests=tests, edits=known["edits"], approval="3f9c2a71d04be856"))
    assert "z.py::test_own" in (text.partition("</hgroup>")[0] if "<section" in text else text.splitlines()[0])
    assert text.index("z.py::test_own") < text.index("test_plots")


def test_a_failure_that_the_policy_accepts_is_still_named(render):
    tests = [OrdinaryTestRecord(id="a.py::test_dst", verdict="failing", after="failed", accepted=True)]
    text = render(samples.report("unproven", tests=tests))
    assert ("a.py::test_dst" in text, "policy.known_failures" in text) == (True, True)


def test_an_edit_shows_all_that_its_approval_lets_through(render):
    shared = samples.edited_test().also[1]
    other = samples.edited_test("b.py::t", cause="alike", also=(ChangedLines(field="set-up", new="RATE = 0"), shared))
    text = render(samples.needs_approval(edits=(samples.edited_test(cause="alike"), other)))
    assert ("got = 19" in text, "RATE = 0" in text, edits.READ_THE_REST in text) == (True, True, False)
    assert text.count(shared.new) == (2 if text.startswith("::") else 1)


def test_a_form_shows_every_changed_value_of_a_contract_or_says_where_the_rest_is(render):
    old = {f"key{n}": "old" for n in range(80)}
    text = render(samples.needs_approval(edits=(samples.edit(old=old, new=dict.fromkeys(old, "new")),)))
    assert ('"key79": "new"' in text) != (edits.READ_THE_REST in text)
