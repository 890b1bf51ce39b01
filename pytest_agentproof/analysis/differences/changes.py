"""Which Python functions a patch changes, and the constants in them."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from pytest_agentproof.analysis.differences.neighbours import interleaved
from pytest_agentproof.runners.python.module import Function, parse

_PATTERN = re.compile(r"\\[sdwb]|\(\?|\][*+{]|\)\?")
_PIECES = re.compile(r"\\.|\w+|\S")
_MOST_OF_A_TABLE = 16
"""The most constants from one assignment or callee, so that a long table leaves room for the others."""


class Source:
    """A module, read without its docstrings and the annotations of its functions."""

    def __init__(self, content: bytes | None) -> None:
        self.module = parse(content or b"")
        self.is_readable = bool(self.module.body) or not (content or b"").strip()
        for node in ast.walk(self.module):
            if isinstance(node, Function | ast.ClassDef | ast.Module) and ast.get_docstring(node) is not None:
                node.body = node.body[1:]
            if isinstance(node, Function):
                node.returns = None
            elif isinstance(node, ast.arg):
                node.annotation = None
        self.functions: dict[str, list[Function]] = defaultdict(list)
        self.assignments: dict[str, list[ast.stmt]] = defaultdict(list)
        """The statements outside functions, by the name that they bind or fill."""
        self._gather(self.module, "")

    def _gather(self, node: ast.AST, prefix: str) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, Function):
                self.functions[prefix + child.name].append(child)
            elif isinstance(child, ast.Assign | ast.AnnAssign | ast.AugAssign):
                for target in child.targets if isinstance(child, ast.Assign) else [child.target]:
                    for name in _names(target):
                        self.assignments[name].append(child)
            elif isinstance(child, ast.Import | ast.ImportFrom):
                for alias in child.names:
                    origin = f"{getattr(child, 'module', '')} {alias.name}"
                    self.assignments[alias.asname or alias.name].append(ast.Global([origin]))
            else:
                self._gather(child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix)

    @cached_property
    def may_be_a_script(self) -> bool:
        """Whether importing the module would loop or call something, such as a server's `run()`."""
        statements = (node.value if isinstance(node, ast.Expr) else node for node in self.module.body)
        return any(isinstance(node, ast.Call | ast.While | ast.With) for node in statements)

    def lines_of(self, names: list[str]) -> list[tuple[int, int]]:
        return [(first_line(each), each.end_lineno or 0) for name in names for each in self.functions.get(name, ())]


def first_line(function: Function) -> int:
    """Return a function's first line as its code object counts it, which includes decorators."""
    return min(node.lineno for node in (function, *function.decorator_list))


def _names(node: ast.AST) -> set[str]:
    nodes = [each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute)]
    return {each.id if isinstance(each, ast.Name) else each.attr for each in nodes}


def _differing(old: Mapping[str, list[Any]], new: Mapping[str, list[Any]]) -> set[str]:
    return {name for name in new if list(map(ast.dump, new[name])) != list(map(ast.dump, old.get(name, ())))}


@dataclass(frozen=True)
class ChangedModule:
    path: str
    old: Source
    new: Source

    @cached_property
    def is_same(self) -> bool:
        """Whether the two versions differ only in comments, layout, docstrings and annotations."""
        return self.new.is_readable and ast.dump(self.old.module) == ast.dump(self.new.module)

    @cached_property
    def values(self) -> set[str]:
        """The constants that changed, and those that are made from them."""
        changed = _differing(self.old.assignments, self.new.assignments)
        for name, statements in self.new.assignments.items():
            if any(_names(statement) & changed for statement in statements):
                changed.add(name)
        return changed

    @cached_property
    def functions(self) -> list[str]:
        """The functions whose code changed, and then those that name a changed constant."""
        edited, values = _differing(self.old.functions, self.new.functions), self.values
        users = [name for name, each in self.new.functions.items() if any(_names(f) & values for f in each)]
        return list(dict.fromkeys([*(name for name in self.new.functions if name in edited), *users]))

    @cached_property
    def used_elsewhere(self) -> list[str]:
        """The changed constants and class attributes that none of its own functions names."""
        named = set[str]().union(*(_names(each) for name in self.functions for each in self.new.functions[name]))
        constants = (name for name in self.values if not isinstance(self.new.assignments[name][-1], ast.Global))
        return sorted(
            name for name in constants if name in self.old.assignments and name not in named and name[:2] != "__"
        )

    def function_at(self, line: int) -> str:
        spans = ((name, span) for name in self.functions for span in self.new.lines_of([name]))
        return next(name for name, (first, last) in spans if first <= line <= last)

    def edited_lines(self, function: str) -> set[int]:
        """Return the lines of the expressions that the base lacks, or that name a changed constant."""
        edited = _only_in(self.new, self.old, function)
        edited += [each for each in _expressions(self.new, function) if _names(each) & self.values]
        return {line for each in edited for line in range(each.lineno, (each.end_lineno or 0) + 1)}

    def constants(self, functions: Collection[str]) -> list[Any]:
        """First the words and marks by which the sides' texts differ, as in a pattern, and what only one side has."""
        old, new = (self._constants_of(source, functions) for source in (self.old, self.new))
        shared = set(old) & set(new)
        texts = ([each for each in side if isinstance(each, str) and each not in shared] for side in (old, new))
        gone, come = (Counter(piece for text in side for piece in _PIECES.findall(text)) for side in texts)
        pieces = [each.removeprefix("\\") or each for each in (*(come - gone), *(gone - come))][:_MOST_OF_A_TABLE]
        own = [each for each in dict.fromkeys([*new, *old]) if each not in shared and not _PATTERN.search(str(each))]
        return [*interleaved(own, pieces), *(each for each in dict.fromkeys(new) if each in shared)]

    def _constants_of(self, source: Source, functions: Collection[str]) -> list[Any]:
        """Those of the expressions that the other side lacks come first."""
        other = self.old if source is self.new else self.new
        edited = (each for name in functions for each in _only_in(source, other, name))
        used = (_constants(source, name) for name in functions)
        tables = (each for name in sorted(self.values) for each in source.assignments.get(name, ()))
        return [
            *interleaved(*map(_literals, edited)),
            *interleaved(*used),
            *(value for each in tables for value in _literals(each)),
        ]

    @cached_property
    def changed_code(self) -> list[str]:
        """The changed functions and the changed constants that they name, without comments and layout."""
        functions = [each for name in self.functions for each in self.new.functions[name]]
        named = self.values & set[str]().union(*map(_names, functions))
        constants = [each for name in (*sorted(named), *self.used_elsewhere) for each in self.new.assignments[name]]
        return [ast.unparse(each) for each in (*functions, *constants)]


def _expressions(source: Source, name: str) -> list[ast.expr]:
    """Return the whole expressions in a function's body, such as a condition or the right side of an assignment."""
    nodes = (node for function in source.functions.get(name, ()) for each in function.body for node in ast.walk(each))
    statements = (node for node in nodes if not isinstance(node, ast.expr | ast.keyword | ast.comprehension))
    return [child for each in statements for child in ast.iter_child_nodes(each) if isinstance(child, ast.expr)]


def _only_in(source: Source, other: Source, function: str) -> list[ast.expr]:
    known = set(map(ast.dump, _expressions(other, function)))
    return [each for each in _expressions(source, function) if ast.dump(each) not in known]


def _constants(source: Source, name: str, *, of_callees: bool = True) -> Iterator[Any]:
    """Yield a function's literals, and those of the constants and functions that it names."""
    for function in source.functions.get(name, ()):
        yield from _literals(function)
        for used in sorted(_names(function)):
            found = [_literals(statement) for statement in source.assignments.get(used, ())]
            found += [_constants(source, used, of_callees=False)] if of_callees else []
            yield from (value for each in found for value in islice(each, _MOST_OF_A_TABLE))


def _literals(code: ast.AST) -> Iterator[Any]:
    messages = {id(node) for each in ast.walk(code) if isinstance(each, ast.Raise) for node in ast.walk(each)}
    for node in (node for node in ast.walk(code) if id(node) not in messages):
        match node:
            case ast.Constant(str() | int() | float() as value) if not isinstance(value, bool):
                yield value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
                yield -value
            case ast.BinOp(ast.Constant(int() as left), ast.Mult(), ast.Constant(int() as right)):
                yield left * right
            case ast.BinOp(ast.Constant(int() as left), ast.Pow(), ast.Constant(int() as right)) if 0 < right < 64:
                yield left**right
