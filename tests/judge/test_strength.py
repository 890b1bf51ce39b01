import pytest

from pytest_agentproof.judge.strength import combined, graded, with_edits
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.strength import ChangedLine, Strength
from tests.report import samples


def shard(*, ran=True, fate=None):
    return graded([ChangedLine(path="a.py", line=1, text="x = 1", ran=ran, mutant="x = 2", fate=fate)], [], {})


@pytest.mark.parametrize(
    ("parts", "grade", "kinds"),
    [
        ([shard(ran=False), shard(fate="killed")], "strong", []),
        ([shard(fate="survived"), shard(fate="killed")], "strong", []),
        ([shard(fate="survived"), shard(fate="untried")], "unknown", []),
        ([shard(fate="survived"), shard(ran=False)], "weak", ["survived"]),
        ([shard(ran=False), shard(ran=False)], "weak", ["not_run"]),
        ([shard(ran=False), graded([], [], {"a.py": "It was not seen."})], "unknown", []),
        ([shard(fate="killed"), graded([], [], {"a.py": "It was not seen."})], "strong", []),
        ([shard(), shard()], "unknown", []),
        ([shard(), graded([], [], {"b.go": "It cannot be seen."})], "unknown", []),
        ([Strength(reason="Off."), Strength(reason="Off.")], "unknown", []),
    ],
)
def test_a_gap_stays_only_if_no_shard_closes_it(parts, grade, kinds):
    for order in (parts, parts[::-1]):
        whole = combined(order)
        assert (whole.grade, [each.kind for each in whole.gaps]) == (grade, kinds)


@pytest.mark.parametrize(
    ("policy", "fate", "edits"), [("require", "untried", 1), ("require", "killed", 0), ("report", "untried", 0)]
)
def test_required_strength_needs_approval_if_no_mutant_was_tried(policy, fate, edits):
    facts = {"options": Options(strength=policy), "strength": shard(fate=fate), "edits": ()}
    assert len(with_edits(samples.everything().model_copy(update=facts)).edits) == edits
