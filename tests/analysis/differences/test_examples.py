"""Cutting tests into examples, and varying those."""

import ast
import textwrap
from itertools import islice

import pytest

from pytest_agentproof.analysis.differences.examples import (
    call_by_annotations,
    doctest_examples,
    examples_of,
    with_hooks,
)
from pytest_agentproof.analysis.differences.neighbours import Hints
from pytest_agentproof.analysis.differences.variants import Example, Variants


def function(body, header="def test(self):"):
    return ast.parse(f"{header}\n{textwrap.indent(body, '    ')}").body[0]


@pytest.mark.parametrize(
    ("body", "examples"),
    [
        ("assert (f(1), f(2)) == (3, 4)", ["f(1)", "f(2)"]),
        ("s = 'a'\nassert f(s)\ns = 'b'\nassert not f(s)", ["s = 'a'\nf(s)", "s = 'b'\nf(s)"]),
        ("c = Cart()\nc.add(1)\nassert c.total == 5", ["c = Cart()\nc.add(1)", "c = Cart()\nc.add(1)\nc.total"]),
        ("with pytest.raises(ValueError):\n    f('x')", ["f('x')"]),
        ("self.assertRaises(ValueError, f, 'x', base=2)", ["f('x', base=2)"]),
        ("self.assertEqual(f(1), 2, 'why')", ["f(1)"]),
        ("for n in (1, 2):\n    assert f(n) > 0", ["for n in (1, 2):\n    f(n)"]),
        ("got = f(1)\nassert_same(2, got)", ["f(1)"]),
        ("check('a', 1)\ncheck('b', 2)", ["check('a', 1)", "check('b', 2)"]),
        ("load('a=1')\nassert 'a' in os.environ", ["load('a=1')", "load('a=1')\nos.environ.get('a')"]),
        ("assert_renders('*a*', 'a')", ["assert_renders('*a*', 'a')"]),
    ],
)
def test_each_checked_expression_is_an_example_with_what_it_needs(body, examples):
    assert examples_of(function(body)) == examples


def test_a_doctest_is_cut_like_a_test():
    assert doctest_examples(">>> n = f(1)\n>>> g(n)\n2\n>>> h('a')[0]\n'b'") == ["n = f(1)\ng(n)", "h('a')[0]"]


def test_variants_edit_literals_and_borrow_arguments():
    examples = [
        Example("split('é b', 2)"),
        Example("split('c', 1, mode=STRICT)"),
        Example("x = 1\nsplit(x, 1, sep=unknown)"),
    ]
    options = {"split": {"most": [1, "-1", "int"], "strip": [2, "False", "bool"]}}
    variants = dict(islice(Variants(examples, Hints((50,))).of(examples[0], Hints((50,)), {"STRICT"}, options), 400))
    assert {"split('', 2)", "split('é b', 50)", "split('é b', 2, mode=STRICT)", "split('c', 2)"} <= set(variants)
    assert [variants[code] for code in ("split('é b', 2, strip=True)", "split(None, 2)")] == [False, True]
    assert not any("unknown" in code or "most=" in code for code in variants)
    assert all(isinstance(ast.parse(code).body[0].value, ast.Call) for code in variants)


def test_an_example_without_literals_is_repeated_and_loses_its_arguments():
    example = Example("f(fixture)")
    assert {code for code, _ in islice(Variants([example], Hints()).of(example, Hints(), set(), {}), 50)} == {
        "f()",
        "f(fixture)",
        "f(fixture); f(fixture)",
    }


def test_a_rewritten_file_loads_where_an_import_is_missing():
    names = {}
    exec(
        with_hooks(b"from os import sep, added_by_the_patch\ndef test_it(): pass", "test_a.py", frozenset(["test_it"])),
        names,
    )
    assert ("sep" in names, "added_by_the_patch" in names) == (True, False)


@pytest.mark.parametrize(
    ("parameters", "call"),
    [("n: int, words: list[str], pad=0", "f(1, ['a'])"), ("n: int, cart: Cart", None), ("n", None), ("", None)],
)
def test_annotations_give_a_first_call(parameters, call):
    assert call_by_annotations(function("pass", f"def f({parameters}):")) == call
