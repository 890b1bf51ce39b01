"""What every form of the report must say."""

import html as entities
from pathlib import Path

import pytest

from pytest_agentproof.record.base import Place
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.verdicts import ChangedLines, OrdinaryTestRecord
from pytest_agentproof.report import advice, agent, github, html, markdown, terminal, tracebacks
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


@pytest.mark.parametrize(
    "hint", ["Use -v to get more diff", "...Full output truncated (9 lines hidden), use '-vv' to show"]
)
def test_pytests_hint_to_add_an_option_gives_way_to_a_command_that_works(render, hint):
    failure = {
        "message": f"assert a == b\n  {hint}",
        "traceback": f">   assert a == b\nE   assert a == b\nE     {hint}",
    }
    tests = [OrdinaryTestRecord(id=f"a.py::test[{n} b]", output=str(n), **failure | REGRESSED) for n in range(5)]
    text = render(samples.report(tests=tests))
    assert ("se -v" in text, "use '-vv'" in text, "pytest -vv 'a.py::test[0 b]'" in text) == (False, False, True)


@pytest.mark.parametrize("form", ["terminal", "markdown", "page"])
def test_the_tests_are_counted_beside_the_revisions(form):
    tests = [OrdinaryTestRecord(id=f"t{n}", verdict="held", after="passed") for n in range(1200)]
    assert "1 contract and 1,200 tests" in FORMS[form](samples.report(contracts=[samples.coupon()], tests=tests))


def test_the_failing_line_survives_a_long_traceback():
    lines = [*(f"frame {n}" for n in range(50)), ">   assert got == want", *(f"E   {n}" for n in range(50)), "a.py:9"]
    [(_, shown)] = tracebacks.parts(OrdinaryTestRecord(id="t", traceback="\n".join(lines), **REGRESSED), 20)
    assert (len(shown), ">   assert got == want" in shown, "E   0" in shown, shown[-1]) == (20, True, True, "a.py:9")


def test_a_syntax_error_is_shown_without_the_frames_of_the_import():
    frames = ["../../probes/python_loading.py:43: in make", "    code = compile()", "test_a.py:1: in <module>"]
    assert tracebacks.tidied("\n".join(frames)) == frames[-1]


def test_a_known_failure_is_explained_then_cured_then_accepted_and_never_called_an_edit(render):
    text = render(samples.report("needs_approval", approval="3f9c2a71d04be856", **samples.known_failures(500)))
    places = [text.index("No module named"), text.rindex("Install the package"), text.rindex("3f9c2a71d04be856")]
    assert (places, "not to blame" in text) == (sorted(places), True)
    assert "edit" not in text.partition("<script>")[0].lower()
    assert len(text.splitlines()) < 30 or "<section" in text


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
    assert ("got = 19" in text, "RATE = 0" in text, advice.READ_THE_REST in text) == (True, True, False)
    assert text.count(shared.new) == 1


def test_a_form_shows_every_changed_value_of_a_contract_or_says_where_the_rest_is(render):
    old = {f"key{n}": "old" for n in range(80)}
    text = render(samples.needs_approval(edits=(samples.edit(old=old, new=dict.fromkeys(old, "new")),)))
    assert ('"key79": "new"' in text) != (advice.READ_THE_REST in text)


def test_a_tests_edit_has_the_failure_of_its_original_beside_it(render):
    edit = samples.edited_test()
    test = OrdinaryTestRecord(id=edit.subject, verdict="redefined", message="assert 0 == 19")
    text = render(samples.needs_approval(contracts=(), tests=[test], edits=[edit]))
    assert "assert 0 == 19" in text.partition("the patched code")[2].partition("</details>")[0]


def test_damage_from_one_changed_rule_is_one_finding_that_names_the_other_elements(render):
    place = {"contract": "c", "url": "/", "width": 390, "at": Place(file="a.css", line=4)}
    wide = {"kind": "overflow", "before": "inside", "after": "9 px", "damage": True, "rule": "table { width: 900px }"}
    found = [{"element": f"table {n}", "digest": f"d{n}", **place, **wide} for n in range(3)]
    text = render(samples.report("unproven", pages={"compared": 1, "found": found}))
    below_the_first_screen = text.rpartition('id="/pages"')[2]
    assert (below_the_first_screen.count(wide["rule"]), "likewise table 1, table 2" in text) == (1, True)


def test_differences_that_wait_are_each_shown_or_said_to_be_cut(render):
    [crash] = samples.DIFFERENCES.found
    found = [crash.model_copy(update={"input": f"total({n})", "digest": f"d{n}"}) for n in range(8)]
    waiting = [samples.edit(digest=each.digest, category="difference") for each in found]
    compared = samples.DIFFERENCES.model_copy(update={"found": found})
    text = render(samples.needs_approval(contracts=(), edits=waiting, differences=compared))
    assert ("total(7)" in text) != (advice.READ_THE_REST in text)


@pytest.mark.parametrize("form", ["terminal", "agent", "markdown", "page"])
def test_whether_it_may_merge_and_what_to_do_come_before_any_detail(form):
    text = FORMS[form](samples.report(contracts=[samples.coupon("coupon", "regressed", 25, 15)]))
    places = [text.index(words) for words in ("blocked by 1 contract", "Fix the code", "got 15")]
    assert places == sorted(places)


@pytest.mark.parametrize("form", ["terminal", "agent", "markdown", "page"])
def test_a_new_crash_is_named_in_the_opening_of_a_run_that_passes(form):
    text = FORMS[form](samples.report("proven", contracts=[samples.coupon()], differences=samples.DIFFERENCES))
    assert text.index("it crashes") < text.index("15 → 25")
    assert "result good" not in text


@pytest.mark.parametrize("form", ["terminal", "agent", "markdown"])
def test_the_first_line_names_a_new_crash_even_beside_a_regression(form):
    crash = {"subject": "cart:total", "kind": "raises", "input": "total([])", "before": "0", "after": "IndexError"}
    report = samples.report(tests=[OrdinaryTestRecord(id="npm test", **REGRESSED)], differences={"found": [crash]})
    first = FORMS[form](report).strip().splitlines()[0]
    assert ("npm test regressed" in first, "IndexError" in first) == (True, True)
