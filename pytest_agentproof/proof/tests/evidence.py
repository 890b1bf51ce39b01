"""What a suite's runs show beyond each test's own outcomes."""

from pytest_agentproof.judge.attempts import Run, SideName
from pytest_agentproof.judge.tests.verdicts import Evidence
from pytest_agentproof.proof.loop import Histories
from pytest_agentproof.proof.tests.reruns import RedRepeats
from pytest_agentproof.proof.tests.trees import Trees


def first_evidence(trees: Trees, after: Run, red_repeats: RedRepeats) -> Evidence:
    """What is known before any flip is confirmed."""
    patch, impact = trees.patch, trees.runner.impact
    tests = {name: each for name, each in after.attempts.items() if not each.test.is_command}
    return Evidence(
        flaky=red_repeats.flaky,
        varying=red_repeats.varying,
        reached_new_code={name for name, each in tests.items() if impact.reached_new_code(each)},
        dependencies_differ=bool(trees.launcher.pool.shared_manifests),
        listed=patch.accepted_failures,
        newly_listed=patch.after.expectations.settings.config.policy.known_failures,
    )


def made_flaky(trees: Trees, after: Run, red_repeats: RedRepeats, histories: Histories) -> set[str]:
    """Return the tests whose flakiness is the patch's fault."""
    flaky = {name for name, each in histories.items() if each.facts.after == "unstable"}
    blamed = {name for name, each in histories.items() if each.was_repeated and each.was_made_flaky}
    excused = (flaky & after.red.keys()) - blamed
    if excused and not red_repeats.went_green and _made_the_suite_flaky(trees, after.red.keys() - excused - blamed):
        blamed |= excused
    return {name for name in blamed if not histories[name].is_unstable("before")}


def _made_the_suite_flaky(trees: Trees, always_red: set[str]) -> bool:
    """Whether some test is red in each run on the patch, and none on the base.

    A leaked file or a late error fails whichever test is running, so no one test fails twice.
    """

    def is_red(side: SideName) -> bool:
        return bool(trees.run_on(side, trees.selected, "to see whether they can all pass").red.keys() - always_red)

    return all(is_red("after") for _ in range(2)) and not any(is_red("before") for _ in range(2))
