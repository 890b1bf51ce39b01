import pytest

from pytest_agentproof.judge.strength import combined, graded
from pytest_agentproof.record.strength import ChangedLine, Strength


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
        ([shard(), graded([], [], {"a.py": "It was not seen."})], "strong", []),
        ([shard(), graded([], [], {"b.go": "It cannot be seen."})], "unknown", []),
        ([Strength(reason="Off."), Strength(reason="Off.")], "unknown", []),
    ],
)
def test_a_gap_stays_only_if_no_shard_closes_it(parts, grade, kinds):
    for order in (parts, parts[::-1]):
        whole = combined(order)
        assert (whole.grade, [each.kind for each in whole.gaps]) == (grade, kinds)
