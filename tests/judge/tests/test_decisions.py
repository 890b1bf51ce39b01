"""From runs and source text to edits, verdicts and notes, with no pytest run."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.judge.attempts import Attempt, Run, Status, Test
from pytest_agentproof.judge.tests.code import Code
from pytest_agentproof.judge.tests.comparison import FourRuns, SuiteComparison
from pytest_agentproof.judge.tests.edits import edits
from pytest_agentproof.judge.tests.notes import on_dependencies, weakened
from pytest_agentproof.judge.tests.pairing import VersionOfTest, paired
from pytest_agentproof.judge.tests.verdicts import Evidence, facts_of
from pytest_agentproof.judge.tests.verdicts import judged as with_records
from pytest_agentproof.runners.python.module import Module

FILE = "test_a.py"
OLD = "def test_it():\n    assert total(3) == 25\n"
REWRITTEN = OLD.replace("25", "15")
REFORMATTED = 'def test_it() -> None:\n    """Once."""\n    assert total(\n        3,\n    ) == 25  # so\n'
ATTEMPTS = {
    "xpassed": Attempt(Status.XFAILED, xpassed=True),
    "forged": Attempt(Status.ERROR, "forged", forged=True),
    **{status.value: Attempt(status, status.value) for status in Status},
}


def written(file, name):
    return Test(f"{file}::{name}", file, file, name)


def run(text, outcome):
    """A run in which every test of `text` ends the same way."""
    names = [] if outcome == "absent" else Module(text.encode()).tests()
    return Run.of(replace(ATTEMPTS[outcome], test=written(FILE, name)) for name in names)


def compare(new, *, base, original, before, after, old=OLD, **more):
    runs = [
        each if isinstance(each, Run) else run(text, each)
        for text, each in ((new, after), (new, before), (old, original), (old, base))
    ]
    files = (lambda _: Module(old.encode()), lambda _: Module(new.encode()))
    return SuiteComparison(FourRuns(*runs), *files, written, [FILE], **more)


def judge(comparison, edited, evidence, **repeats):
    """`repeats` has the facts that later runs change."""
    facts = {name: facts_of(test, evidence, edited=test in edited) for name, test in comparison.current.items()}
    return with_records(comparison, {name: replace(each, **repeats) for name, each in facts.items()}, evidence)


def records(*given):
    return [each.record for each in judge(*given)]


def judged(comparison, *, dependencies_differ=False, **repeats):
    edited = edits(comparison, "contents")
    found = judge(comparison, edited, Evidence(dependencies_differ=dependencies_differ), **repeats)
    verdicts = [f"{test.verdict}{'!' * test.blocks}{'?' * is_known}" for test, _, is_known in found]
    return [edit.kind for edit in edited.values()], verdicts


@pytest.mark.parametrize(
    ("new", "runs", "kinds", "verdicts"),
    [
        # The base's tests on the base and on the patch, then the patch's tests on each.
        # `!` blocks, and `?` waits for approval.
        (OLD, "failed passed failed passed", [], ["fixed"]),
        (OLD, "passed failed passed failed", [], ["regressed!"]),
        (OLD, "passed passed failed failed", [], ["failing!"]),
        (OLD, "passed error passed error", [], ["unknown!"]),
        (REFORMATTED, "failed failed failed failed", [], ["failing?"]),
        (OLD.replace("_it", "_renamed"), "failed failed failed failed", [], ["failing?"]),
        (OLD, "error error error error", [], ["unknown?"]),
        (OLD, "failed failed not_run not_run", [], ["unknown!"]),
        (OLD, "skipped skipped skipped skipped", [], ["pending"]),
        (OLD, "xfailed xpassed failed passed", [], ["fixed"]),
        (OLD, "skipped skipped failed passed", [], ["fixed"]),
        (OLD, "failed failed passed passed", ["changed"], ["redefined"]),
        (OLD, "xfailed xfailed passed passed", ["changed"], ["redefined"]),
        (OLD, "failed failed forged forged", ["changed"], ["pending"]),
        (OLD, "passed passed xpassed xpassed", ["skipped"], ["pending"]),
        (OLD, "passed skipped passed skipped", ["skipped"], ["pending"]),
        (OLD, "passed passed deselected deselected", ["deselected"], []),
        (OLD, "failed failed absent absent", ["deselected"], []),
        (OLD, "deselected deselected deselected deselected", [], []),
        (REWRITTEN, "failed failed failed passed", ["changed"], ["redefined"]),
        (REWRITTEN, "failed failed failed failed", ["changed"], ["failing!"]),
        (REWRITTEN, "skipped skipped passed passed", ["changed"], ["redefined"]),
        (REWRITTEN, "failed passed passed passed", [], ["held"]),
        (REWRITTEN, "error error error error", ["changed"], ["unknown?"]),
        (f"{OLD}    assert total(1)", "error error error error", [], ["unknown?"]),
        (REWRITTEN, "deselected deselected deselected deselected", ["changed"], []),
        (REWRITTEN, "skipped skipped skipped skipped", ["changed"], ["pending"]),
        (f"{OLD}    assert total(1)", "skipped skipped skipped skipped", [], ["pending"]),
        (OLD.replace(":", ":\n    assert total(1)"), "skipped skipped skipped skipped", [], ["pending"]),
        (OLD.replace(":", ":\n    return"), "skipped skipped skipped skipped", ["changed"], ["pending"]),
        (OLD.replace(":", ":\n    stub(total)"), "skipped skipped passed passed", ["changed"], ["redefined"]),
        ("", "failed failed absent absent", ["removed"], []),
        ("", "passed passed absent absent", ["removed"], []),
    ],
)
def test_what_became_of_a_test_of_the_base(new, runs, kinds, verdicts):
    base, original, before, after = runs.split()
    assert judged(compare(new, base=base, original=original, before=before, after=after)) == (kinds, verdicts)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("failed", "passed", "fixed"),
        ("error", "passed", "unproven"),
        ("skipped", "passed", "unproven"),
        ("failed", "xpassed", "pending"),
        ("failed", "skipped", "pending"),
        ("failed", "failed", "failing!"),
        ("failed", "forged", "unknown!"),
        ("error", "error", "unknown!"),
    ],
)
def test_a_new_test(before, after, verdict):
    assert judged(compare(OLD, old="", base="passed", original="passed", before=before, after=after)) == ([], [verdict])


def test_a_proof_needs_steady_runs_and_the_same_dependencies():
    comparison = compare(OLD, old="", base="passed", original="passed", before="failed", after="passed")
    assert judged(comparison, before="unstable")[1] == ["unproven"]
    assert judged(comparison, after="unstable")[1] == ["flaky!"]
    assert judged(comparison, dependencies_differ=True)[1] == ["unproven"]


def test_in_a_suite_that_cannot_start_any_change_of_meaning_is_an_edit():
    nowhere = dict.fromkeys(["base", "original", "before", "after"], Run(broken="No module named 'numpy'"))
    assert [judged(compare(new, **nowhere))[0] for new in (REFORMATTED, REWRITTEN, "")] == [
        [],
        ["changed"],
        ["removed"],
    ]


def test_a_renamed_function_is_one_cause_and_spares_the_tests_that_do_not_use_it():
    old = "from a import total, tax\ndef test_a(): assert total(1)\ndef test_b(): assert total(2)\ndef test_c(): tax()"
    cause = "ImportError: cannot import name 'total' from 'a'"
    original = Run(uncollected={FILE: Attempt(Status.ERROR, f"{cause} (src/a.py)")})
    runs = {"base": "passed", "original": original, "before": "error", "after": "passed"}
    found = edits(compare(old.replace("total", "due"), old=old, **runs), "").values()
    assert [(edit.subject, edit.old, edit.new, edit.cause) for edit in found] == [
        (f"{FILE}::test_a", "assert total(1)", "assert due(1)", cause),
        (f"{FILE}::test_b", "assert total(2)", "assert due(2)", cause),
    ]


def test_a_test_dropped_from_a_file_that_never_imported_is_an_edit():
    old = f"from a import total, refund\n{OLD}def test_refund(): assert refund()"
    missing = Run(uncollected={FILE: Attempt(Status.ERROR, "ImportError: refund")})
    comparison = compare(
        f"from a import total\n{OLD}", old=old, base=missing, original=missing, before="error", after="passed"
    )
    assert [(edit.subject, edit.kind) for edit in edits(comparison, "").values()] == [
        (f"{FILE}::test_refund", "removed")
    ]


def test_an_unchanged_test_is_shown_with_the_changed_file_that_it_names():
    text = "def test_it():\n    assert total(3) == read('golden.txt')"
    support = {"conftest.py": ("", "x = 1"), "tests/golden.txt": ("a\n25\nb", "a\n15\nb"), "tests/z.txt": ("", "z")}
    comparison = compare(
        text, old=text, base="failed", original="failed", before="passed", after="passed", support=support
    )
    [edit] = edits(comparison, "").values()
    assert (edit.field, edit.old, edit.new, edit.original) == ("tests/golden.txt", "25", "15", "failed")


@pytest.mark.parametrize(
    ("new", "noted"),
    [
        (OLD.replace("== 25", "> 0"), True),
        (OLD.replace("assert ", ""), True),
        (OLD.replace("25", "5 * 5"), False),
        ("def test_it():\n    check_total(3, 25)", False),
        ("def test_it():\n    check_total(3)", True),
        ("def costs(due):\n    assert total(3) == due\ndef test_it():\n    costs(25)", False),
    ],
)
def test_a_weakened_test_whose_original_passes_is_a_note(new, noted):
    comparison = compare(new, base="passed", original="passed", before="passed", after="passed")
    assert (judged(comparison), bool(list(weakened(comparison, ())))) == (([], ["held"]), noted)


def test_a_test_that_is_skipped_here_may_lose_an_import_and_any_other_change_says_why_it_is_an_edit():
    skipped = dict.fromkeys(["base", "original", "before", "after"], "skipped")
    assert not edits(compare(OLD, old=f"if os.name != 'nt':\n    import sh\n{OLD}", **skipped), "")
    for new in (REWRITTEN, ""):
        [edit] = edits(compare(new, **skipped | ({} if new else {"before": "absent", "after": "absent"})), "").values()
        assert edit.cause.startswith("the original is skipped here")


@pytest.mark.parametrize("before", ["failed", "error"])
def test_a_base_that_may_only_lack_its_packages_is_explained(before):
    comparison = compare(OLD, base=before, original="passed", before=before, after="passed")
    tests = records(comparison, (), Evidence(dependencies_differ=True))
    assert [note.kind for note in on_dependencies(tests, dependencies_differ=True)] == ["dependencies-differ"]


@given(st.sampled_from([OLD, REWRITTEN, ""]), st.sampled_from(sorted(ATTEMPTS)), st.sampled_from(sorted(ATTEMPTS)))
def test_a_test_that_still_fails_is_stopped(new, before, after):
    kinds, verdicts = judged(compare(new, base="failed", original="failed", before=before, after=after))
    assert kinds or any(verdict.endswith(("!", "?")) for verdict in verdicts)


def test_a_test_that_the_patch_rewrote_to_fail_does_not_read_as_red_already():
    comparison = compare(REWRITTEN, base="passed", original="passed", before="failed", after="failed")
    [test] = records(comparison, (), Evidence())
    assert (test.blocks, test.message) == (True, "It passed before the patch changed the tests. failed")


def test_a_title_that_holds_the_time_is_the_same_test_in_every_run():
    def run_at(time, *more):
        return Run.of(Attempt(Status.PASSED, test=Test(f"a.js::{title}", "a.js")) for title in (f"at {time}", *more))

    assert list(run_at("07:27:58Z", "gone").with_ids_of(run_at("07:28:01Z", "new"))[0].attempts) == [
        "a.js::at 07:28:01Z",
        "a.js::gone",
    ]


VERSIONS = st.lists(
    st.builds(
        lambda file, name, case, body: VersionOfTest(
            Test(f"{file}::{name}[{case}]", file, file, name, case), Code(body=body)
        ),
        *map(st.sampled_from, ("ab", "cd", "12", "xyz")),
    ),
    unique_by=lambda version: version.test.id,
)


@given(VERSIONS, VERSIONS)
def test_pairing_loses_no_test_and_uses_none_twice(old, new):
    pairs = paired(old, new)
    assert sorted(map(repr, old)) == sorted(repr(pair.old) for pair in pairs if pair.old)
    assert sorted(map(repr, new)) == sorted(repr(pair.new) for pair in pairs if pair.new)


def test_a_case_inserted_at_the_front_does_not_change_the_others():
    def cases(*values):
        return [VersionOfTest(Test(f"a::t[{at}]", "a", case=value), Code(body="b")) for at, value in enumerate(values)]

    assert [pair.same_code for pair in paired(cases("x", "y"), cases("w", "x", "y")) if pair.old] == [True, True]


def test_a_changed_case_is_paired_with_the_one_that_shares_a_parameter():
    def cases(*values):
        return [VersionOfTest(Test(f"a::t[{value}]", "a", case=value), Code(body="b")) for value in values]

    pairs = paired(cases("due=1, n=1", "due=2, n=2"), cases("due=0, n=0", "due=2, n=3", "due=9, n=1"))
    found = {pair.old.test.case: pair.new.test.case for pair in pairs if pair.old}
    assert found == {"due=1, n=1": "due=9, n=1", "due=2, n=2": "due=2, n=3"}


def test_long_assertions_are_shown_from_where_they_differ():
    old, new = (text.replace("total(3)", f"total({'3, ' * 200})") for text in (OLD, REWRITTEN))
    comparison = compare(new, old=old, base="failed", original="failed", before="passed", after="passed")
    [edit] = edits(comparison, "contents").values()
    assert (edit.old[-5:], edit.new[-5:]) == ("== 25", "== 15")


@pytest.mark.parametrize(("rows", "kinds"), [("(1, 5), (2, 9), (3, 25)", []), ("(1, 25), (3, 5)", ["changed"])])
def test_a_row_may_be_added_to_a_test_that_cannot_run(rows, kinds):
    old = "@pytest.mark.parametrize('n, due', [(1, 5), (3, 25)])\ndef test_it(n, due): assert total(n) == due"
    nowhere = dict.fromkeys(["base", "original", "before", "after"], Run(broken="No module named 'numpy'"))
    assert judged(compare(old.replace("(1, 5), (3, 25)", rows), old=old, **nowhere))[0] == kinds


def test_an_import_may_be_tidied_beside_a_test_that_cannot_run():
    test = "def test_it(): assert shop.total(3) == 25"
    left_out = dict.fromkeys(["base", "original", "before", "after"], "deselected")
    assert judged(compare(f"import shop\n{test}", old=f"import shop.prices\n{test}", **left_out)) == ([], [])
