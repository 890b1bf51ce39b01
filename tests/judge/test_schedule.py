"""What runs next, as a table: each row scripts how a check comes out, and lists the runs that it is given."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.judge.attempts import Attempt, Run, Status, Test
from pytest_agentproof.judge.schedule import Rerun, RunHistory, next_step, red_to_repeat
from pytest_agentproof.judge.verdicts import PROOFS, Facts, verdict
from pytest_agentproof.proof.loop import repeat

WORDS = {"p": "passed", "f": "failed"}
FIX = {"first_facts": Facts("failed", "passed"), "first_before": "failed", "first_after": "passed", "confirmations": 1}
BREAK = FIX | {
    "first_facts": Facts("passed", "failed"),
    "first_before": "passed",
    "first_after": "failed",
    "was_steady": True,
}


def played(history, before, after):
    """A side's later runs come out as its letters say, and the last letter repeats. Capitals run on the base."""
    scripts = {side: itertools.chain(s, itertools.repeat(s[-1])) for side, s in (("before", before), ("after", after))}
    runs = []

    def run(rerun, wanted):
        runs.extend(rerun.name if side == "before" else rerun.name.lower() for side in wanted)
        return {side: {"it": WORDS[next(scripts[side])]} for side in wanted}

    repeat({"it": history}, run)
    return " ".join(runs)


def conclusions(history):
    names = ("has_recovered", "blames_instruments", "sometimes_passes", "was_made_flaky")
    by_side = itertools.product(("is_unstable", "depends_on_order"), ("before", "after"))
    found = [name for name in names if getattr(history, name)]
    return " ".join([*found, *(f"{name}:{side}" for name, side in by_side if getattr(history, name)(side))])


@pytest.mark.parametrize(
    ("facts", "before", "after", "runs", "concluded"),
    [
        pytest.param({}, "p", "p", "", "", id="no flip"),
        pytest.param({"needs_plain_run": True}, "p", "f", "plain", "", id="red each time"),
        pytest.param({"needs_plain_run": True}, "p", "pf", "plain plain_among_all", "", id="red among its neighbours"),
        pytest.param(
            {"needs_plain_run": True}, "p", "p", "plain plain_among_all instrumented", "has_recovered", id="bad luck"
        ),
        pytest.param(
            {"needs_plain_run": True, "has_neighbours": False},
            "p",
            "pf",
            "plain instrumented instrumented",
            "has_recovered blames_instruments",
            id="red under instruments",
        ),
        pytest.param(FIX, "f", "p", "CONFIRM confirm", "", id="a fix"),
        pytest.param(
            FIX | {"first_facts": Facts("failed", "passed", discounted=True)}, "f", "p", "", "", id="a void flip"
        ),
        pytest.param(FIX | {"confirmations": 2}, "f", "p", "CONFIRM confirm CONFIRM confirm", "", id="two rounds"),
        pytest.param(FIX, "pf", "p", "CONFIRM confirm CONFIRM", "is_unstable:before", id="a flaky base"),
        pytest.param(
            FIX, "ppf", "p", "CONFIRM confirm CONFIRM AMONG_ALL AMONG_ALL", "depends_on_order:before", id="by order"
        ),
        pytest.param(FIX, "p", "p", "CONFIRM confirm CONFIRM AMONG_ALL", "is_unstable:before", id="not by order"),
        pytest.param(
            FIX | {"confirmations": 3, "has_neighbours": False},
            "f",
            "f",
            "CONFIRM confirm",
            "is_unstable:after",
            id="a contract stops at its first disagreement",
        ),
        pytest.param(
            BREAK,
            "p",
            "pfp",
            "CONFIRM confirm confirm" + " sample" * 5,
            "sometimes_passes is_unstable:after",
            id="a rare flake",
        ),
        pytest.param(
            BREAK,
            "p",
            "pfffp",
            "CONFIRM confirm confirm" + " sample" * 5 + " SAMPLE" * 5,
            "sometimes_passes was_made_flaky is_unstable:after",
            id="made flaky",
        ),
        pytest.param(
            {"first_facts": Facts("passed", "unstable"), "was_steady": True},
            "pf",
            "ffp",
            "sample " * 5 + "SAMPLE SAMPLE",
            "sometimes_passes",
            id="flaky on the base too",
        ),
    ],
)
def test_the_runs_that_a_check_is_given(facts, before, after, runs, concluded):
    history = RunHistory(**facts)
    assert (played(history, before, after), conclusions(history)) == (runs, concluded)


def test_checks_that_need_the_same_run_share_it():
    histories, runs = {"a": RunHistory(**FIX), "b": RunHistory(**FIX), "held": RunHistory()}, []
    histories["b"].add(Rerun.CONFIRM, "before", ["failed"])

    def run(rerun, wanted):
        runs.append((rerun, wanted))
        return {side: dict.fromkeys(names, FIX[f"first_{side}"]) for side, names in wanted.items()}

    repeat(histories, run)
    assert runs == [(Rerun.CONFIRM, {"before": ["a"], "after": ["a", "b"]})]


@given(st.lists(st.booleans(), min_size=4, max_size=4), st.integers(0, 3), *[st.text("pf", min_size=1)] * 2)
def test_it_always_ends_and_a_disagreement_is_never_overlooked(flags, rounds, before, after):
    first = Facts("failed", "unstable" if flags[3] else "passed")
    history = RunHistory(first, "failed", "passed", flags[0], rounds, *flags[1:3])
    assert len(played(history, before, after).split()) <= 30
    assert next_step(history) is None
    for side in ("before", "after"):
        disagreed = any(history.disagreements(Rerun.CONFIRM, side))
        assert disagreed == (history.is_unstable(side) or history.depends_on_order(side))
        assert not (history.is_unstable(side) and verdict(history.facts) in PROOFS)


@pytest.mark.parametrize(
    ("attempts", "repeated"),
    [
        pytest.param([{"status": Status.PASSED}, {"status": Status.FAILED}, {"status": Status.ERROR}], "12", id="red"),
        pytest.param([{"crashed": True}, {}], "0", id="a crash, and not the test that it kept from running"),
        pytest.param([{"overdue": True}, {"status": Status.FAILED}], "1", id="not a hang"),
        pytest.param(
            [{"overdue": True, "test": Test("make test", "", is_command=True)}, {"status": Status.FAILED}],
            "",
            id="nothing where the command hangs",
        ),
    ],
)
def test_which_red_checks_are_repeated(attempts, repeated):
    given = ({"status": Status.NOT_RUN, "test": Test(str(n), "file")} | each for n, each in enumerate(attempts))
    assert red_to_repeat(Run.of(Attempt(**each) for each in given)) == list(repeated)
