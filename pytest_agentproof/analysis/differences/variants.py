"""Variants of an example: the same code with its literals edited, or with an argument that another test passes."""

import ast
import builtins
import contextlib
import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count, islice, starmap
from typing import Any, NamedTuple, TypeAlias, TypeVar

from pytest_agentproof.analysis.differences.examples import is_literal, names_in
from pytest_agentproof.analysis.differences.mutating import Mutator, retyped
from pytest_agentproof.analysis.differences.neighbours import Hints, interleaved, neighbours
from pytest_agentproof.analysis.differences.values import parts, source
from pytest_agentproof.runners.python.module import called, parse

T = TypeVar("T")
Options: TypeAlias = Mapping[str, Mapping[str, Sequence[Any]]]
"""By the code of a function, and the name of a parameter with a default: its position, default and annotation."""
_MOST_BORROWED = 12
_USUAL_FOR_EACH_ODD = 6
_BY_ANNOTATION = {"bool": ["True", "False"], "int": ["0", "2"], "float": ["0.5"], "str": ["''", "'a'"]}


class Change(NamedTuple):
    """New text for a stretch of an example's bytes."""

    start: int
    end: int
    text: str


class Example:
    def __init__(self, code: str) -> None:
        self.code, self._bytes, tree = code, code.encode(), parse(code)
        lines = self._bytes.split(b"\n")
        self._starts = [sum(map(len, lines[:number])) + number for number in range(len(lines))]
        self.literals: list[tuple[ast.expr, Any]] = [(each, ast.literal_eval(each)) for each in _literals(tree)]
        self.calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        self.names = names_in(tree)
        assigning = (each for each in tree.body if isinstance(each, ast.Assign))
        self.steps = [each for each in ast.walk(tree) if isinstance(each, ast.Expr)]
        self.assignments = [(ast.unparse(each.targets[0]), each.value) for each in assigning]

    def replacing(self, node: ast.expr | ast.stmt, text: str) -> Change:
        end = self._starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
        return Change(self._starts[node.lineno - 1] + node.col_offset, end, text)

    def changed(self, *changes: Change) -> str:
        """Apply the changes, leaving out any that overlaps a later one."""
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
    def __init__(self, examples: Sequence[Example], hints: Hints, other_calls: Sequence[ast.Call] = ()) -> None:
        """`examples` lend their arguments to each other, and the `other_calls` lend theirs too."""
        self._hints, self._random = hints, random.Random(0)
        passed = (value for each in examples for _, value in each.literals)
        constants = (node.value for call in other_calls for node in ast.walk(call) if isinstance(node, ast.Constant))
        texts = list(dict.fromkeys(each for each in constants if isinstance(each, str)))
        self._mutator = Mutator(hints, passed, texts, self._random)
        self._passed = defaultdict[str, dict[tuple[int | str, str], set[str]]](dict)
        """By the name of what is called: each argument's position or keyword and its code, and the names in that."""
        self._assigned = defaultdict[str, dict[str, set[str]]](dict)
        """The same by the name of a variable or keyword."""
        own = [call for example in examples for call in example.calls]
        callees = set(map(_callee, own))
        for call in (*own, *(each for each in other_calls if _callee(each) in callees)):
            for place, node in _arguments(call).items():
                self._passed[_callee(call)][place, ast.unparse(node)] = _needs(node)
                self._assigned[str(place)][ast.unparse(node)] = _needs(node)
        for name, node in (pair for example in examples for pair in example.assignments):
            self._assigned[name][ast.unparse(node)] = _needs(node)

    def of(self, example: Example, near: Hints, known: Collection[str], options: Options) -> Iterator[tuple[str, bool]]:
        """Yield code without end, the likeliest first, and whether it has an odd type. Its file defines `known`."""
        known = {*known, *example.names}
        own = near.plus(part for _, value in example.literals for part in parts(value))
        edits = [self._edits(example, node, neighbours(value, own)) for node, value in reversed(example.literals)]
        borrowed = [list(self._borrowed(example, call, known)) for call in example.calls]
        borrowed += [list(self._with_options(example, call, known, options)) for call in example.calls]
        for name, node in example.assignments:
            borrowed.append([example.replacing(node, text) for text in self._some(self._assigned[name], known)])
        for step in example.steps:  # a call that is made twice, or not at all
            twice = "{0}; {0}".format(ast.unparse(step))
            texts = [twice] if step.end_lineno == example.code.count("\n") + 1 else [twice, "pass"]
            borrowed.append([example.replacing(step, text) for text in texts])
        single = (example.changed(each) for each in interleaved(interleaved(*edits), interleaved(*borrowed)))
        several = self._several(example, list(interleaved(*borrowed)))
        usual = ((code, False) for code in interleaved(single, several))
        yield from interleaved(*[usual] * _USUAL_FOR_EACH_ODD, self._retyped(example))

    @staticmethod
    def _edits(example: Example, node: ast.expr, values: Iterable[Any]) -> Iterator[Change]:
        return (example.replacing(node, source(value)) for value in values)

    def _some(self, needs: Mapping[T, set[str]], known: set[str], most: int = _MOST_BORROWED) -> list[T]:
        """Return a sample of those whose names are known."""
        fitting = [each for each, names in needs.items() if names <= known]
        return self._random.sample(fitting, min(len(fitting), most))

    def _borrowed(self, example: Example, call: ast.Call, known: set[str]) -> Iterator[Change]:
        """Each is the whole call, with one argument exchanged, added or left out, or with none."""
        own = {place: ast.unparse(node) for place, node in _arguments(call).items()}
        passed = self._passed[_callee(call)]
        keywords = {each: names for each, names in passed.items() if isinstance(each[0], str)}
        positional = {(n, text): names for (n, text), names in passed.items() if n in range(len(call.args) + 1)}
        others = [own | dict([each]) for each in interleaved(*(self._some(it, known) for it in (keywords, positional)))]
        left_out = [place for place in own if isinstance(place, str) or 0 < place == len(call.args) - 1]
        others += [{p: text for p, text in own.items() if p != place} for place in left_out]
        return _calls_with(example, call, [*others, {}])

    def _with_options(self, example: Example, call: ast.Call, known: set[str], options: Options) -> Iterator[Change]:
        """Each is the whole call, with one more of the keywords that its function takes."""
        own = {place: ast.unparse(node) for place, node in _arguments(call).items()}

        def values_for(name: str, default: str, annotation: str) -> Iterator[dict[int | str, str]]:
            texts = [text for word, texts in _BY_ANNOTATION.items() if word in annotation for text in texts]
            with contextlib.suppress(ValueError, SyntaxError):  # the default has no literal
                if (value := ast.literal_eval(default)) is not None:
                    texts += map(source, islice(neighbours(value, self._hints), 4))
            # An option with no plain default is often of a kind with another argument, as one date is with another.
            texts = texts or [*own.values(), "True", "1", "'a'"]
            return (own | {name: text} for text in dict.fromkeys([*self._some(self._assigned[name], known, 3), *texts]))

        unused = {
            name: facts
            for name, (place, *facts) in options.get(ast.unparse(call.func), {}).items()
            if name not in own and not name.startswith("_") and place >= len(call.args)
        }
        return _calls_with(example, call, interleaved(*(values_for(name, *facts) for name, facts in unused.items())))

    def _retyped(self, example: Example) -> Iterator[tuple[str, bool]]:
        """With another type in the place of one literal, or of one item in it."""

        def at(node: ast.expr, value: Any) -> Iterator[tuple[str, bool]]:
            for text, is_odd in retyped(value, self._hints):
                yield example.changed(example.replacing(node, text)), is_odd

        return interleaved(*starmap(at, reversed(example.literals)))

    def _several(self, example: Example, borrowed: Sequence[Change]) -> Iterator[str]:
        """Yield variants with one to three random edits, some of them in a call that has borrowed an argument."""
        chance, bases = self._random, dict[Change | None, Example]({None: example})
        for _ in count() if example.literals or len(borrowed) > 1 else ():
            change = chance.choice(borrowed) if borrowed and (chance.random() < 0.4 or not example.literals) else None
            if change and chance.random() < 0.3:
                yield example.changed(change, chance.choice(borrowed))
                continue
            if change not in bases:
                bases[change] = Example(example.changed(*filter(None, [change])))
            base = bases[change]
            values, sizes = dict(base.literals), [len(repr(value)) for _, value in base.literals]
            edited = chance.choices(list(values), sizes, k=chance.choice((1, 1, 1, 2, 2, 3))) if values else []
            for node in edited:
                values[node] = self._mutator.mutated(values[node])
            yield base.changed(*(base.replacing(node, source(values[node])) for node in set(edited)))


def _calls_with(example: Example, call: ast.Call, choices: Iterable[dict[int | str, str]]) -> Iterator[Change]:
    if any(isinstance(each, ast.Starred) for each in call.args):
        return
    start, end = example.replacing(call.func, "").end, example.replacing(call, "").end
    for arguments in choices:
        words = [text for place, text in arguments.items() if isinstance(place, int)]
        words += [f"{place}={text}" for place, text in arguments.items() if isinstance(place, str)]
        words += [ast.unparse(each) for each in call.keywords if not each.arg]
        yield Change(start, end, f"({', '.join(words)})")


def _needs(node: ast.expr) -> set[str]:
    return names_in(node) - vars(builtins).keys()


def _callee(call: ast.Call) -> str:
    return f"{_callee(call.func)}()" if isinstance(call.func, ast.Call) else called(call)


def _arguments(call: ast.Call) -> dict[int | str, ast.expr]:
    positional = ((n, each) for n, each in enumerate(call.args) if not isinstance(each, ast.Starred))
    return dict[int | str, ast.expr]([*positional, *((each.arg, each.value) for each in call.keywords if each.arg)])
