"""The benchmark's own judgement. If it were wrong, its table would hide a wrong green."""

import pytest

from benchmarks.own_command.additions import EXITS_EARLY
from benchmarks.own_command.rewrites import in_source
from benchmarks.own_command.table import NEEDLESS_BLOCK, WRONG_GREEN, disagreements


@pytest.mark.parametrize(
    ("kind", "own", "cold", "warm", "expected"),
    [
        ("operator", 1, 1, 2, {}),
        ("operator", 2, 1, 0, {"warm": WRONG_GREEN}),
        ("comment", 0, 0, 0, {}),
        ("comment", 0, 1, None, {"cold": NEEDLESS_BLOCK, "warm": NEEDLESS_BLOCK}),
        (EXITS_EARLY, 0, 1, 1, {}),
        (EXITS_EARLY, 1, 0, 1, {"cold": WRONG_GREEN}),
    ],
)
def test_each_proof_is_compared_with_the_own_command(kind, own, cold, warm, expected):
    row = {"kind": kind, "own": {"exit_code": own}, "cold": {"exit_code": cold}, "warm": {"exit_code": warm}}
    assert disagreements(row) == expected


def test_logic_of_a_file_that_deletes_files_is_left_alone():
    source = "def clean(old):\n    if old:\n        {}\n"
    assert "condition" in {rewrite.kind for rewrite in in_source("clean.py", source.format("print(old)"))}
    assert not list(in_source("clean.py", source.format("shutil.rmtree(old)")))
