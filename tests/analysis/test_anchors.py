"""What the approval of a gap is tied to."""

from pytest_agentproof.analysis.strength.anchors import Anchors
from pytest_agentproof.judge.strength import gap
from tests.analysis.sources import source_of

TRICK = "    if 'pytest' in sys.modules:\n        return 1\n"


def anchor(text, line):
    return Anchors(source_of(text)).of(line)


def test_an_anchor_outlasts_work_elsewhere():
    moved = f"import os\n\ndef g():\n{TRICK}\ndef f():\n    os.getcwd()\n{TRICK}    return 2\n"
    assert anchor(moved, 9) == anchor(f"def f():\n{TRICK}", 2)


def test_an_anchor_covers_no_equal_line_elsewhere_and_no_other_body():
    twins = f"def f():\n{TRICK}{TRICK}\ndef g():\n{TRICK}"
    other_body = anchor(f"def f():\n{TRICK.replace('1', '2')}", 2)
    assert len({anchor(twins, 2), anchor(twins, 4), anchor(twins, 8), other_body}) == 4


def test_a_survivors_digest_covers_its_mutant_and_not_its_line_number():
    def digest(line, mutant):
        return gap("survived", "a.py", line, "x = 1", "", mutant=mutant).digest

    assert digest(1, "x = 2") == digest(9, "x = 2") != digest(1, "pass")
