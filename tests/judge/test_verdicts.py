import itertools

import pytest

from pytest_agentproof.judge.verdicts import FLIPS, PROOFS, Facts, blocks, result, standing, verdict
from pytest_agentproof.record.report import Gate
from pytest_agentproof.record.steps import Outcome, SideRecord
from pytest_agentproof.record.verdicts import Edit, OrdinaryTestRecord, Verdict

STANDINGS = ("passed", "failed", "blocked", "error", "unstable")
# A row for each before, a column for each after, in the order above.
TABLE = """
held     regressed regressed unknown flaky
fixed    failing   failing   unknown flaky
added    failing   failing   unknown flaky
unproven failing   failing   unknown flaky
unproven failing   failing   unknown flaky
"""
PLAIN = dict(zip(itertools.product(STANDINGS, repeat=2), TABLE.split(), strict=True))


def changed_by(**circumstances):
    judged = {sides: verdict(Facts(*sides, **circumstances)) for sides in PLAIN}
    return {(PLAIN[sides], str(word)) for sides, word in judged.items() if word != PLAIN[sides]}, set(judged.values())


def test_the_table():
    assert {sides: verdict(Facts(*sides)) for sides in PLAIN} == PLAIN


def test_pending_excuses_failure_but_neither_a_regression_nor_an_unknown():
    changes, left = changed_by(pending=True)
    assert changes == {("failing", "pending"), ("flaky", "pending")}
    assert not left & {"failing", "flaky"}


def test_redefined_replaces_every_passing_verdict_even_a_vacuous_one():
    changes, left = changed_by(redefined=True, must_fix=True)
    assert changes == {(word, "redefined") for word in ("held", "fixed", "added", "unproven")}
    assert "vacuous" not in left


def test_a_fix_must_have_shown_its_fault():
    assert changed_by(must_fix=True)[0] == {(word, "vacuous") for word in ("held", "added", "unproven")}


def test_discounting_takes_away_proofs_and_nothing_else():
    assert changed_by(discounted=True)[0] == {("fixed", "unproven"), ("added", "unproven")}


def test_a_skipped_test_is_pending_whatever_the_base_did():
    assert changed_by(skipped=True)[1] == {"pending"}


def test_a_check_that_did_not_run_is_unknown():
    assert verdict(Facts()) == "unknown"


def test_no_circumstance_lets_an_after_side_that_did_not_pass_through_but_pending():
    for flags, (before, after) in itertools.product(itertools.product([False, True], repeat=4), PLAIN):
        judged = verdict(Facts(before, after, False, *flags))
        assert after == "passed" or blocks(judged) or (flags[0] and judged is Verdict.PENDING)


def test_which_verdicts_block_prove_and_are_confirmed():
    assert set(filter(blocks, Verdict)) == {"unknown", "regressed", "flaky", "failing", "vacuous"}
    assert {word for word in Verdict if blocks(word, merge_queue=True)} == {"unknown", "regressed", "flaky", "failing"}
    assert (set(PROOFS), set(FLIPS)) == ({"fixed", "added"}, {"fixed", "added", "regressed"})


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ("failed failed", "failed"),
        ("failed passed", "unstable"),
        ("failed blocked", "unstable"),
        ("passed error", "error"),
        ("passed", "passed"),
    ],
)
def test_what_the_runs_of_a_side_say_together(runs, expected):
    outcomes = tuple(map(Outcome, runs.split()))
    assert standing(SideRecord(outcome=outcomes[0], runs=outcomes)) == expected


def test_a_side_with_no_record_is_an_error():
    assert standing(None) == standing(SideRecord(outcome=Outcome.ERROR)) == "error"


@pytest.mark.parametrize(
    ("verdicts", "approved", "terms", "expected"),
    [
        ("", [], {}, "unproven"),
        ("held pending unproven", [], {}, "unproven"),
        ("held added", [], {}, "proven"),
        ("fixed", [], {"partial": True}, "unproven"),
        ("fixed regressed", [False], {}, "failed"),
        ("fixed", [True, False], {}, "needs_approval"),
        ("fixed redefined", [True], {}, "proven"),
        ("held", [False], {"require_proof": True}, "failed"),
        ("fixed", [], {"require_proof": True}, "proven"),
        ("fixed", [], {"require_proof": True, "partial": True}, "failed"),
        ("held", [False], {"require_proof": True, "merge_queue": True}, "unproven"),
        ("failing", [], {"merge_queue": True}, "failed"),
        ("fixed", [False], {"require_proof": True, "shard": (1, 2), "partial": True}, "unproven"),
    ],
)
def test_the_result_of_a_run(verdicts, approved, terms, expected):
    judged = [OrdinaryTestRecord(id=word, verdict=word, blocks=blocks(Verdict(word))) for word in verdicts.split()]
    edits = [Edit(digest="d", subject="s", kind="changed", field="f", approved=each) for each in approved]
    assert result(judged, edits, Gate(**terms), partial=terms.get("partial", False)) == expected


def test_a_merge_queue_does_not_settle_a_known_failure():
    failure = Edit(digest="1", subject="test_it", category="known_failure", kind="failing", field="failure")
    assert result([], [failure], Gate(merge_queue=True), partial=False) == "needs_approval"
