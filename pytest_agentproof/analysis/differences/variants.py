"""Variants of an example: the same code with its literals edited, or with an argument that another test passes."""

import ast
import builtins
import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from pytest_agentproof.analysis.differences.examples import is_literal, names_in
from pytest_agentproof.analysis.differences.mutating import Mutator
from pytest_agentproof.analysis.differences.neighbours import Hints, interleaved, neighbours
from pytest_agentproof.analysis.differences.values import parts, source
from pytest_agentproof.runners.python.module import called

_MOST_BORROWED = 20


class Change(NamedTuple):
    """New text for a stretch of an example's bytes."""

    start: int
    end: int
    text: str


class Example:
    def __init__(self, code: str) -> None:
        self.code, self._bytes, tree = code, code.encode(), ast.parse(code)
        lines = self._bytes.split(b"\n")
        self._starts = [sum(map(len, lines[:number])) + number for number in range(len(lines))]
        self.literals: list[tuple[ast.expr, Any]] = [(each, ast.literal_eval(each)) for each in _literals(tree)]
        self.calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        self.names = names_in(tree)

    def replacing(self, node: ast.expr | ast.keyword, text: str) -> Change:
        end = self._starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
        return Change(self._starts[node.lineno - 1] + node.col_offset, end, text)

    def changed(self, *changes: Change) -> str:
        """A change that overlaps a later one is left out."""
        code, limit = self._bytes, len(self._bytes)
        for start, end, text in sorted(changes, reverse=True):
            if end <= limit:
                code, limit = code[:start] + text.encode(errors="backslashreplace") + code[end:], start
        return code.decode()


def _literals(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.expr) and is_literal(node):
        yield node
    elif not isinstance(node, ast.JoinedStr | ast.Subscript) and called(node) != "__import__":
        for child in ast.iter_child_nodes(node):
            yield from _literals(child)
    elif isinstance(node, ast.Subscript):  # another key would mostly be missing on both sides
        yield from _literals(node.value)


class Variants:
    def __init__(self, examples: Sequence[Example], hints: Hints) -> None:
        """`examples` lend their arguments to each other."""
        self._hints, self._random = hints, random.Random(0)
        self._mutator = Mutator(hints, (value for each in examples for _, value in each.literals), self._random)
        self._passed = defaultdict[str, dict[tuple[int | str, str], set[str]]](dict)
        """By the name of what is called: each argument's position or keyword and its code, and the names in that."""
        for call in (call for example in examples for call in example.calls):
            for place, node in _arguments(call).items():
                self._passed[_callee(call)][place, ast.unparse(node)] = names_in(node) - vars(builtins).keys()

    def of(self, example: Example, known: Collection[str]) -> Iterator[str]:
        """Yield code without end, the likeliest first. `known` are the names that the example's file defines."""
        own = self._hints.plus(part for _, value in example.literals for part in parts(value))
        edits = [self._edits(example, node, neighbours(value, own)) for node, value in reversed(example.literals)]
        borrowed = [list(self._borrowed(example, call, {*known, *example.names})) for call in example.calls]
        single = (example.changed(each) for each in interleaved(interleaved(*edits), interleaved(*borrowed)))
        several = self._several(example, [each for changes in borrowed for each in changes])
        yield from interleaved(single, several)

    @staticmethod
    def _edits(example: Example, node: ast.expr, values: Iterable[Any]) -> Iterator[Change]:
        return (example.replacing(node, source(value)) for value in values)

    def _borrowed(self, example: Example, call: ast.Call, known: set[str]) -> Iterator[Change]:
        """Each is the whole call, with one argument exchanged, added or left out."""
        own = {place: ast.unparse(node) for place, node in _arguments(call).items()}
        if len(own) < len(call.args) + len(call.keywords):  # it spreads some
            return
        fitting = [each for each, names in self._passed[_callee(call)].items() if names <= known]
        fitting = [(place, text) for place, text in fitting if isinstance(place, str) or place <= len(call.args)]
        others = [
            own | {place: text} for place, text in self._random.sample(fitting, min(len(fitting), _MOST_BORROWED))
        ]
        others += [{p: text for p, text in own.items() if p != place} for place in own if isinstance(place, str)]
        for arguments in others:
            words = [text for place, text in arguments.items() if isinstance(place, int)]
            words += [f"{place}={text}" for place, text in arguments.items() if isinstance(place, str)]
            start = example.replacing(call.func, "").end
            yield Change(start, example.replacing(call, "").end, f"({', '.join(words)})")

    def _several(self, example: Example, borrowed: Sequence[Change]) -> Iterator[str]:
        """One to three random edits, at times of a call that has borrowed an argument."""
        chance = self._random
        bases = [example, *map(Example, _valid(example.changed(each) for each in borrowed[:_MOST_BORROWED]))]
        for _ in count() if any(each.literals for each in bases) else ():
            base = example if chance.random() < 0.6 else chance.choice(bases)
            values = dict(base.literals)
            edited = chance.choices(list(values), k=chance.choice((1, 1, 2, 2, 3))) if values else []
            for node in edited:
                values[node] = self._mutator.mutated(values[node])
            yield base.changed(*(base.replacing(node, source(values[node])) for node in set(edited)))


def _valid(codes: Iterable[str]) -> Iterator[str]:
    for code in codes:
        try:
            ast.parse(code)
        except SyntaxError:
            continue
        yield code


def _callee(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2].partition("(")[0] + "()" * isinstance(call.func, ast.Call)


def _arguments(call: ast.Call) -> dict[int | str, ast.expr]:
    positional: dict[int | str, ast.expr] = {
        n: each for n, each in enumerate(call.args) if not isinstance(each, ast.Starred)
    }
    return {**positional, **{each.arg: each.value for each in call.keywords if each.arg}}
