"""The loop, with a scripted batch: which runs a check gets in a first proof and in the next, and its verdict."""

import itertools
from types import SimpleNamespace

import pytest

from pytest_agentproof.judge.attempts import Attempt, Run, Status, Test
from pytest_agentproof.judge.verdicts import Facts, verdict
from pytest_agentproof.proof import loop
from pytest_agentproof.proof.reuse import EarlierRuns, Origin

STATUSES = {"p": Status.PASSED, "f": Status.FAILED, "e": Status.ERROR}


class Scripted:
    """One check, whose runs on a side come out as its letters say. The last letter repeats."""

    def __init__(self, earlier, before, after, *, has_neighbours=False, tree="patched", base="base"):
        self.earlier, self.has_neighbours, self.runs = earlier, has_neighbours, []
        self._trees = {"before": base, "after": tree}
        self._scripts = {
            side: itertools.chain(script, itertools.repeat(script[-1]))
            for side, script in (("before", before), ("after", after))
        }

    def _run(self, side, name):
        self.runs.append(name.upper() if side == "before" else name.lower())
        return Run.of([Attempt(STATUSES[next(self._scripts[side])], test=Test("it", "file"))])

    def origin_on_patch(self):
        return Origin("it", "after", self._trees["after"], is_same_on_both_sides=True)

    def origin_on_base(self):
        return Origin("it", "before", self._trees["before"], is_same_on_both_sides=True)

    def first_run(self):
        self._first = self._run("after", "first")
        return self._first

    def is_instrumented(self):
        return True

    def run_again(self, rerun, wanted):
        return {side: {"it": self._run(side, rerun.name).attempts["it"].observed} for side in wanted}

    def settle_red(self, red):
        return self._run("after", "counts") if red["it"].blames_instruments else self._first

    def base_run(self, after):
        return self.earlier.base_run(self.origin_on_base()) or self._run("before", "first")

    def compare(self, before, after):
        return {"it": Facts(before.attempts["it"].outcome, after.attempts["it"].outcome)}

    def whole_base_run(self, before):
        return self._run("before", "all")

    def finish(self, before, after, histories):
        return before, after


@pytest.fixture
def prove(tmp_path):
    patch = SimpleNamespace(repository=SimpleNamespace(cache=tmp_path), mask=str)

    def prove(before, after, environment="one", **more):
        """Returns the runs, of which those in capitals were on the base, and the verdict."""
        batch = Scripted(EarlierRuns(patch, environment), before, after, **more)
        settled = loop.run_batch(batch, confirmations=1)
        return " ".join(batch.runs), verdict(settled.histories["it"].facts)

    return prove


@pytest.mark.parametrize(
    ("before", "after", "runs", "judged"),
    [
        ("p", "p", "first FIRST", "held"),
        ("f", "p", "first FIRST CONFIRM confirm", "fixed"),
        ("p", "f", "first plain FIRST CONFIRM confirm", "regressed"),
        ("f", "f", "first plain FIRST", "failing"),
        ("fp", "p", "first FIRST CONFIRM confirm", "unproven"),
        ("f", "pf", "first FIRST CONFIRM confirm", "flaky"),
        ("f", "pe", "first FIRST CONFIRM confirm", "unknown"),
        ("p", "fpffp", "first plain instrumented instrumented counts FIRST", "held"),
    ],
)
def test_a_first_proof(prove, before, after, runs, judged):
    assert prove(before, after) == (runs, judged)


def test_a_flip_that_depends_on_order_is_judged_by_a_whole_run_of_the_base(prove):
    runs = "first FIRST CONFIRM confirm CONFIRM AMONG_ALL AMONG_ALL ALL"
    assert prove("fppffp", "p", has_neighbours=True) == (runs, "held")


@pytest.mark.parametrize(
    ("before", "after", "then", "runs"),
    [
        pytest.param("p", "p", {}, "", id="a pass is reused for the identical tree"),
        pytest.param("p", "p", {"tree": "edited"}, "first", id="and for no other"),
        pytest.param("p", "p", {"environment": "another"}, "first FIRST", id="nor in another environment"),
        pytest.param("p", "f", {}, "first", id="a failure on the patch is never reused"),
        pytest.param("f", "p", {"tree": "edited"}, "first confirm", id="the base is confirmed once"),
        pytest.param("e", "p", {}, "FIRST", id="an error on the base is not kept"),
        pytest.param("fp", "p", {}, "FIRST", id="nor a base whose runs disagreed"),
        pytest.param("f", "pf", {}, "first confirm", id="nor a pass that was not confirmed"),
    ],
)
def test_the_next_proof(prove, before, after, then, runs):
    prove(before, after)
    assert prove("p", "p", **then)[0] == runs


def test_a_newer_run_of_the_base_as_a_patch_replaces_what_was_known_of_it(prove):
    assert prove("f", "p")[1] == "fixed"
    prove("p", "p", tree="base", base="its parent")
    assert prove("p", "p") == ("", "held")


def test_a_run_is_kept_although_the_proof_is_stopped_after_it(prove):
    with pytest.raises(KeyError):
        prove("?", "p")
    assert prove("p", "p") == ("FIRST", "held")


def test_a_pass_that_was_not_confirmed_is_not_kept_after_a_whole_run_of_the_base_either(prove):
    assert prove("fppffp", "pfp", has_neighbours=True)[1] == "flaky"
    assert prove("p", "p")[0] == "first"


def test_a_flip_is_told_before_it_is_confirmed(tmp_path):
    patch = SimpleNamespace(repository=SimpleNamespace(cache=tmp_path), mask=str)
    batch = Scripted(EarlierRuns(patch, None), "f", "p")
    loop.run_batch(batch, confirmations=1, on_flip=lambda facts: batch.runs.append(verdict(facts)))
    assert batch.runs == ["first", "FIRST", "fixed", "CONFIRM", "confirm"]
