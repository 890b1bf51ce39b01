import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_agentproof.judge.attempts import Attempt, Status, Test
from pytest_agentproof.judge.tests.failures import is_listed, is_same


def failure(message, where="assert total(3) == 25"):
    return Attempt(Status.FAILED, message, Test("a::b", "a"), where)


def complaints(lines):
    return Attempt(Status.FAILED, "\n".join(lines), Test("npm test", "", is_command=True))


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("assert 15 == 25", "assert 14 == 25", False),
        ("OSError: /tmp/pytest-of-me/pytest-3/a", "OSError: /tmp/pytest-of-me/pytest-41/a", True),
        ("OSError: /tmp/ap-0123456789/3/pytest-of-me/a", "OSError: /tmp/ap-abcdef0123/14/pytest-of-me/a", True),
        ("assert '/tmp/ap-0123...0/a' == 'b'", "assert '/tmp/ap-abcd...0/a' == 'b'", True),
        ("refused: 127.0.0.1:40123", "refused: 127.0.0.1:51877", True),
        ("SyntaxError (a.py, line 3)", "SyntaxError (a.py, line 9)", True),
        ("SyntaxError (a.py, line 3)", "SyntaxError (b.py, line 3)", False),
        ("assert {'total':15} == {}", "assert {'total':14} == {}", False),
        ("assert 'a:15' == 'a:25'", "assert 'a:14' == 'a:25'", False),
        ("assert '5 s' == '6 s'", "assert '4 s' == '6 s'", False),
    ],
)
def test_what_counts_as_failing_in_the_same_way(old, new, same):
    assert is_same(failure(new), failure(old)) is same


def test_the_same_message_from_another_line_is_another_failure():
    assert not is_same(failure("assert False", "assert paid()"), failure("assert False", "assert shipped()"))


@given(st.lists(st.text("abc", min_size=1)), st.text("abc", min_size=1))
def test_a_command_may_complain_of_less_and_never_of_more(lines, another):
    assert is_same(complaints(lines), complaints([another, *lines]))
    assert not is_same(complaints([*lines, another]), complaints(lines))


@pytest.mark.parametrize(
    ("pattern", "listed"),
    [("tests/", True), ("*::test_due", True), ("tests/a.py::test_due[1]", True), ("tests/a.py::test_d", False)],
)
def test_a_pattern_stands_for_all_within_it(pattern, listed):
    assert is_listed("tests/a.py::test_due[1]", [pattern]) is listed
