import re

import pytest

from pytest_agentproof.excerpt import cells
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.comparisons import Comparison
from pytest_agentproof.record.report import ChangedFile, Gate, Hunk
from pytest_agentproof.record.steps import Output
from pytest_agentproof.record.verdicts import Edit, OrdinaryTestRecord
from pytest_agentproof.report import comparisons, terminal
from tests.report import samples


def screen(report, width=100, color=False):
    return terminal.render(report, evidence="runs/1/report.html", width=width, color=color)


def test_the_story_of_a_run():
    still_wide = samples.contract(
        "fits", "failing", samples.button("fits", 29, "a.png"), samples.button("fits", 29, "b.png")
    )
    contracts = (samples.coupon("plain", "held", 25), samples.coupon(), still_wide)
    assert screen(samples.report(contracts=contracts, changes=samples.CHANGES[:1])) == (
        """\
agentproof: failed: fits fails
This patch is blocked by 1 contract.
Fix the code. To put that off, add `pending: REASON` to the contract and have it approved.
Before: 4be1c07 (merge base with main) → after: working tree 9d03f2a, 1 file changed, 3 contracts

What blocks
FAILING  fits  contracts/cart.yaml:1
  It fits.
                          before               after
  goto /                  completed            completed
  .primary inside .card   ✗ 29 px past right   ✗ 29 px past right
  loaded                  build AAA         build BBB (styles.css differs)

Other results
FIXED  coupon  json.total: 15 → 25

1 fixed, 1 failing, 1 held: failed. Evidence: runs/1/report.html"""
    ).replace("AAA", samples.sha("a.png")[:6]).replace("BBB", samples.sha("b.png")[:6])


@pytest.mark.parametrize(
    "words",
    [
        "No element matches #menu after 5s.",
        "TypeError: menu is null",
        "GET /menu.js 404",
        "KeyError: 'sku'",
        "The before side could not run old",
        "The build failed.",
        "A conftest skipped it.",
        "waits for the bank",
        "failed, passed",
        "tests/test_cart.py::test_empty  passed → failed",
        "assert 4 == 0",
        "site/styles.css:40  no check needed it",
        "undetermined for fits",
        "no contract loaded them: mail.py",
        "Only the tests that",
    ],
)
def test_it_says_why(words):
    assert words in screen(samples.everything())


def test_an_error_that_stops_every_contract_is_said_once():
    text = screen(samples.report(contracts=[samples.crashed(f"c{n}", port=4000 + n) for n in range(500)]))
    assert text.count("No module named 'tax'") == 1
    assert "could not run c0, c1, c2 and 497 more" in text


def test_errors_that_name_different_files_are_each_said():
    contracts = [
        samples.contract(name, "unknown", None, samples.side("error", error=f"It loaded the base's {name}.py."))
        for name in ("v1", "v2")
    ]
    text = screen(samples.report(contracts=contracts))
    assert ("v1.py" in text, "v2.py" in text) == (True, True)


@pytest.mark.parametrize(("command", "option"), [("pytest", " --proof-approve="), ("check", " --approve=")])
def test_an_edit_comes_with_the_words_that_approve_it(command, option):
    text = screen(samples.needs_approval(command=command))
    assert "then[0].json.total: 0 → 4\n  the original fails on the patched code" in text
    assert f"{option}3f9c2a71d04be856\n" in text
    assert "agentproof approve 3f9c2a71d04be856\n" in text


@pytest.mark.parametrize("settled", [{"edits": (samples.edit(approved=True),)}, {"gate": Gate(merge_queue=True)}])
def test_a_settled_edit_asks_for_nothing(settled):
    text = screen(samples.needs_approval(**settled))
    assert ("0 → 4" in text, "3f9c2a71d04be856" in text) == (True, False)


def test_long_values_are_shown_from_where_they_part():
    edit = samples.edit(old="x" * 5000 + "cash", new="x" * 5000 + "card")
    text = screen(samples.needs_approval(edits=(edit,)))
    assert ('xcash"' in text, 'xcard"' in text) == (True, True)


def test_the_failing_step_of_a_long_contract_is_in_view():
    fine = [samples.order(f"s{n}", 25).steps[0] for n in range(40)]
    after = samples.side("failed", *fine, *samples.order("last", 15).steps)
    text = screen(samples.report(contracts=[samples.contract("long", "failing", after, after)]))
    assert "got 15, expected 25" in text
    assert len(text.splitlines()) < 25


def test_thousands_of_contracts_fit_a_screen():
    assert len(screen(samples.large(2000)).splitlines()) <= 50


def test_what_limits_a_run_is_said():
    plain = samples.report("unproven")
    assert "no patch" in screen(plain.model_copy(update={"after": plain.before})).splitlines()[0]
    assert "--proof-base=REF" in screen(plain.model_copy(update={"after": plain.before}))
    assert "partial" in screen(samples.report("unproven", partial=True))
    assert "shard 2 of 3" in screen(samples.report("unproven", partial=True, gate=Gate(shard=(2, 3))))
    assert "Proof is required" in screen(samples.report("failed", gate=Gate(require_proof=True)))


def test_a_narrow_terminal_loses_no_finding():
    report = samples.report(contracts=[samples.coupon("coupon", "regressed", 25, "二十五" * 12)])
    story = screen(report, width=60).split("\n\n")[1]
    assert "expected 25 (number)" in " ".join(story.split())
    assert max(cells(line) for line in story.splitlines()[:6]) <= 60


def test_colour_changes_no_word():
    coloured = screen(samples.everything(), color=True)
    assert "\x1b[31m\x1b[1mREGRESSED" in coloured
    assert re.sub("\x1b\\[[0-9;]*m", "", coloured).split() == screen(samples.everything()).split()


def test_edits_with_one_cause_do_not_crowd_out_another():
    renamed = [samples.edit(subject=f"test_{n}", cause="ImportError: total") for n in range(100)]
    text = screen(samples.needs_approval(edits=(*renamed, samples.edit(subject="free-shipping"))))
    assert "same cause: test_1, test_2, test_3 and 96 more" in text
    assert "CHANGED  free-shipping" in text


def test_requests_that_went_well_do_not_push_a_traceback_out_of_the_log():
    log = "KeyError: 'sku'\n" + '"GET /logo.svg HTTP/1.1" 304 -\n' * 30
    text = screen(samples.report(contracts=[samples.contract("a", "failing", None, samples.order("a", 1, log=log))]))
    assert ("KeyError: 'sku'" in text, "logo.svg" in text) == (True, False)


def test_a_source_file_may_reach_a_contract_through_the_build_and_hunks_settle_it():
    changes = [ChangedFile(path="src/prices.ts", status="changed")]
    plain = samples.report("proven", contracts=[samples.coupon()], changes=changes)
    assert "Unverified" in screen(plain)
    assert "through the build" not in screen(plain)
    built = plain.model_copy(update={"builds": {"after": (Output(command="make"),)}})
    assert "through the build (prices.py differs)" in screen(built, width=200)
    explained = built.model_copy(update={"hunks": (Hunk(file="src/prices.ts", line=1, needed_by=["coupon"]),)})
    assert "Unverified" not in screen(explained)
    broken = built.model_copy(update={"contracts": (samples.coupon(verdict="regressed"),)})
    assert "src/prices.ts" not in screen(broken)


def test_long_answers_get_a_line_each_and_a_pin_keeps_its_empty_lines():
    old, new = (f"{'word ' * 50}{last}" for last in ("one", "two"))
    found = Comparison(input="a", before=old, after=new, same=False, reached=True, pin="is: |-\n  a\n\n  b\n")
    text = comparisons.render([found], width=400, color=False)
    assert f"before: {old}\n  after: {new}\n" in text
    assert "│   a\n│ \n│   b\n" in text


def test_an_error_of_both_sides_is_told_once():
    sides = [samples.side("error", error=f"No make in /copies/{name}0/tree.") for name in ("before", "after")]
    text = screen(samples.report(contracts=[samples.contract("built", "unknown", *sides)]))
    assert (text.count("No make"), text.count("reason is the same")) == (1, 1)


def test_a_run_that_found_nothing_says_how_to_name_the_tests():
    assert "name their command under `suites`" in screen(samples.report(), width=200)


def test_skipped_tests_are_only_counted():
    shown = screen(samples.report(tests=[OrdinaryTestRecord(id="a.py::skipped", verdict="pending", after="skipped")]))
    assert ("a.py::skipped" in shown, "tests: 1 skipped" in shown) == (False, True)


def test_a_tests_edit_is_a_diff_that_shows_where_long_lines_part():
    same = {"digest": "d", "subject": "a.py::t", "category": "test", "kind": "changed", "field": "assertion"}
    long, gone = Edit(**same, old="x" * 150 + "25", new="x" * 150 + "15"), Edit(**same, old="import sh", new=None)
    lines = screen(samples.report(edits=(long, gone))).splitlines()
    assert [line[:4] + line[-3:] for line in lines if line[:4] in ("  - ", "  + ")] == ["  - x25", "  + x15", "  -  sh"]


def test_a_line_to_copy_is_never_wrapped():
    line = "`suites: [{runner: pytest, run: tox -e py}]`"
    assert line in screen(samples.report(notes=[Note(kind="tests", message=f"To run tox too, add {line}.")]), width=40)
