"""What further runs show of the tests that flipped or are flaky."""

from collections.abc import Collection
from dataclasses import replace

from pytest_agentproof.judge.attempts import UNFINISHED, Run, SideName
from pytest_agentproof.judge.schedule import Rerun, RunHistory
from pytest_agentproof.judge.tests.comparison import ComparedTest, SuiteComparison
from pytest_agentproof.judge.tests.verdicts import Evidence, judged
from pytest_agentproof.judge.verdicts import FLIPS, PROOFS
from pytest_agentproof.proof.confirming import confirm
from pytest_agentproof.proof.tests.discounting import discounted
from pytest_agentproof.proof.tests.first_runs import FirstRuns
from pytest_agentproof.proof.tests.reruns import Reruns, outcome_of

_WITH_OTHER_TESTS = "It fails on the base, but the patch's tests may just not compile there. That proves nothing."

_ANOTHER_CASE = "The base gives this test other parameters, so a different case failed there."


def gather_evidence(
    first: FirstRuns, comparison: SuiteComparison, edited: Collection[ComparedTest], known: Evidence
) -> tuple[Evidence, bool]:
    """Run flipped and flaky tests again. Returns the evidence, and whether any outcome depends on the tests' order."""
    by_id = {test.pair.new.test.id: test for test in comparison.tests if test.pair.new}
    records = [each.record for each in judged(comparison, edited, known) if each.record.id in by_id]
    proofs = [by_id[each.id] for each in records if each.verdict in PROOFS]
    void = discounted(first, [test for test in proofs if not test.after.test.is_command])
    if first.runner.files.test_side:  # on the base's source, the patch's tests may simply not compile
        void |= {test.after.test.id: _WITH_OTHER_TESTS for test in proofs if test.after.test.is_command}
    flaky = first.repeated.flaky.union(known.unstable_after)
    flaky |= {name for name, test in by_id.items() if test.after.holds and test.after.retries}
    # A red command has run twice already, and each further round would run all the tests.
    again = {each.id for each in records if each.verdict in FLIPS} - void.keys() - flaky
    again -= {name for name in again if by_id[name].after.test.is_command and not by_id[name].after.holds}
    reruns = Reruns(first.run_on, first.whole, first.after_run)
    histories = _confirmed(first, reruns, [by_id[name] for name in sorted(again | flaky) if name in by_id], flaky)
    before = {name for name, each in histories.items() if each.is_unstable("before")}
    after = flaky | {name for name, each in histories.items() if each.is_unstable("after") or each.sometimes_passes}
    made_flaky = {name for name, each in histories.items() if each.was_made_flaky}
    excused = (after & first.after_run.red.keys()) - made_flaky
    if excused and not first.repeated.went_green and _made_the_suite_flaky(first, excused | made_flaky):
        made_flaky |= excused
    void |= dict.fromkeys(first.renamed_cases & reruns.seen_again, _ANOTHER_CASE)
    # A test whose only change is a new name fails on the base for that name alone.
    void |= {
        test.after.test.id: "It only follows a rename or move."
        for test in proofs
        if test.pair.old and not test.original.holds and test.base.holds
    }
    more = replace(known, unstable_before=before, unstable_after=after, made_flaky=made_flaky - before, discounted=void)
    return more, any(each.depends_on_order("before") or each.depends_on_order("after") for each in histories.values())


def _confirmed(first: FirstRuns, reruns: Reruns, tests: list[ComparedTest], flaky: set[str]) -> dict[str, RunHistory]:
    """Confirm flips, and sample flaky tests. A flip's base side is confirmed once for all proofs on that base."""
    rounds, base, histories = first.runner.patch.policy.confirm, first.before_run, dict[str, RunHistory]()
    known = first.cache.base_run("confirmed", first.before.tree) or Run()
    for each in tests:
        test = each.after.test
        histories[test.id] = history = RunHistory(
            outcome_of(base.at(test)),
            outcome_of(first.after_run.at(test)),
            confirmations=0 if test.id in flaky else rounds,
            was_steady=each.before.holds and not each.before.retries and each.pair.same_in_file,
            is_flaky=test.id in flaky,
        )
        if known.at(test).status is base.at(test).status:
            history.later[Rerun.CONFIRM, "before"] += [history.before] * history.confirmations
    confirm(histories, reruns)
    rounds_on_base = {name: each.disagreements(Rerun.CONFIRM, "before") for name, each in histories.items()}
    agreed = (base.attempts.get(name) for name, differ in rounds_on_base.items() if differ and not any(differ))
    if sure := [each for each in agreed if each and each.status not in UNFINISHED]:
        first.cache.keep("confirmed", first.before.tree, known.updated(sure))
    return histories


def _made_the_suite_flaky(first: FirstRuns, flaky: set[str]) -> bool:
    """Whether some test is red in each run on the patch, and none on the base.

    A leaked file or a late error fails whichever test is running, so no one test fails twice.
    """
    steady = first.after_run.red.keys() - flaky

    def is_red(side: SideName) -> bool:
        return bool(first.run_on(side, first.whole, "to see whether they can all pass").red.keys() - steady)

    return all(is_red("after") for _ in range(2)) and not any(is_red("before") for _ in range(2))
