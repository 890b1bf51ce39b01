"""The one instrumenter. It adds stores to a module that say which functions and changed lines ran.

Line numbers and docstrings stay as they are.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from .python_loading import FLAGS, KEEPING, NOTES

if TYPE_CHECKING:
    Function = ast.FunctionDef | ast.AsyncFunctionDef

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_CACHING = re.compile(r"cache|memo|lazy|once|singleton", re.IGNORECASE)
_MUTATORS = frozenset({"append", "add", "update", "setdefault", "extend", "insert", "pop"})


def instrumented(source: bytes, file: str, path: str = "", lines: tuple[int, list[int], Any] | None = None) -> Any:
    """With a `path`, its functions leave notes under that name.

    `lines` has the file's first flag, its changed lines, and the flag of each part of those by where the part lies.
    """
    module = ast.parse(source, file)
    if path:
        _note_functions(module, path)
    if lines:
        _flag_lines(module, lines[0], set(lines[1]))
        parts = _FlaggingParts(dict(lines[2]))
        parts.visit(module)
        # A part that Python's parser places elsewhere cannot be watched, and must not seem never to have run.
        module.body += [_placed(f"{FLAGS}[{flag}] = 1", module.body[-1]) for flag in parts.waiting.values()]
        module.body += ast.parse(FLAGS).body  # by which python_lines.py knows that the module has its stores
    return ast.fix_missing_locations(module)


class _FlaggingParts(ast.NodeTransformer):
    def __init__(self, flags: dict[tuple[Any, ...], int]) -> None:
        self.waiting = flags

    def visit(self, node: Any) -> Any:
        place = tuple(getattr(node, name, 0) for name in ("lineno", "col_offset", "end_lineno", "end_col_offset"))
        flag = self.waiting.pop(place, None)
        self.generic_visit(node)
        if flag is None or _is_text(node):
            return node
        store: Any = _placed(f"{FLAGS}.__setitem__({flag}, 1)", node)
        if isinstance(node, ast.stmt):
            return [store, node]
        return ast.copy_location(ast.BoolOp(ast.Or(), [store.value, node]), node)


def _is_text(node: ast.AST) -> bool:
    """Whether a statement is a bare constant. A docstring would stop being one if a store came before it."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _flag_lines(node: Any, start: int, changed: set[int]) -> None:
    def store(at: Any) -> list[ast.stmt]:
        first = min(each.lineno for each in [at, *getattr(at, "decorator_list", ())])
        is_future = getattr(at, "module", None) == "__future__"
        if _is_text(at) or is_future or changed.isdisjoint(range(first, at.end_lineno + 1)):
            return []
        return [_placed(f"{FLAGS}[{start + at.lineno}] = 1", at)]

    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        block = getattr(node, field, [])
        for child in block:
            _flag_lines(child, start, changed)
        if field not in ("handlers", "cases"):
            block[:] = [each for child in block for each in (*store(child), child)]
    if hasattr(node, "pattern") or isinstance(node, ast.ExceptHandler):
        node.body[:0] = store(getattr(node, "pattern", node))


def _note_functions(module: ast.Module, path: str) -> None:
    _visit(module, f"{path}::", "", set())
    futures = [n for n, node in enumerate(module.body) if getattr(node, "module", None) == "__future__"]
    _wrap(module.body, futures[-1] + 1 if futures else _preamble(module), len(module.body), "")


def _visit(node: ast.AST, prefix: str, outermost: str, enclosing: set[str]) -> None:
    """`enclosing` has the variables of the functions around the node."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _FUNCTIONS):
            note, own = outermost or prefix + child.name, _variables(child)
            kept = _kept_state(child, own, enclosing, note)
            _visit(child, prefix, note, enclosing | own)
            start = _preamble(child)
            child.body.insert(start, _placed(f"{NOTES}[{note!r}] = None", child))
            if kept:
                _wrap(child.body, start, kept[0] + 1, kept[1])
        elif isinstance(child, ast.ClassDef):
            _visit(child, f"{prefix}{child.name}.", outermost, enclosing)
        elif not isinstance(child, ast.expr):
            lazy = outermost and isinstance(child, ast.If) and _fills_lazily(child)
            _visit(child, prefix, outermost, enclosing)
            if lazy and isinstance(child, ast.If):
                _wrap(child.body, 0, len(child.body), outermost)


def _wrap(body: list[ast.stmt], start: int, end: int, users: str) -> None:
    """What these statements use is kept for the callers of the function `users`, or if that is empty, for all."""
    if body[start:end]:
        # Leaving a `with` runs its line again. On a line that branches, coverage would take that for the other branch.
        branches = hasattr(body[start], "orelse") or hasattr(body[start], "cases")
        block: Any = _placed(f"with {KEEPING}({users!r}): pass", ast.Pass(lineno=1) if branches else body[start])
        block.body, body[start:end] = body[start:end], [block]


def _placed(text: str, at: Any) -> ast.stmt:
    statement = ast.parse(text).body[0]
    for node in ast.walk(statement):
        vars(node).update(lineno=at.lineno, end_lineno=at.lineno, col_offset=0, end_col_offset=0)
    return statement


def _preamble(node: Any) -> int:
    return int(ast.get_docstring(node, clean=False) is not None)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in () if isinstance(node, (*_FUNCTIONS, ast.ClassDef)) else ast.iter_child_nodes(node):
        yield from _own_nodes(child)


def _variables(function: Function) -> set[str]:
    nodes = [node for part in (function.args, *function.body) for node in _own_nodes(part)]
    names = {node.arg for node in nodes if isinstance(node, ast.arg)} - {"cls"}
    names |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    names |= {node.name for node in nodes if isinstance(node, (*_FUNCTIONS, ast.ClassDef))}
    return names.difference(*(node.names for node in nodes if isinstance(node, (ast.Global, ast.Nonlocal))))


def _kept_state(function: Function, own: set[str], enclosing: set[str], note: str) -> tuple[int, str] | None:
    """How many of its statements do work that can outlive the call, and for whom: see `_wrap`."""
    nodes = [list(_own_nodes(statement)) for statement in function.body]
    # While a generator is paused, it is its caller that runs.
    nodes = list(takewhile(lambda each: not any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in each), nodes))
    if any(_CACHING.search(ast.dump(getattr(each, "func", each))) for each in function.decorator_list):
        return len(nodes), ""
    stores = [{_root(node) for node in each if _is_store(node) or _is_change(node)} - own - {""} for each in nodes]
    end = max((n + 1 for n, roots in enumerate(stores) if roots), default=0)
    return (end, note if all(roots <= enclosing for roots in stores) else "") if end else None


def _is_change(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return isinstance(node.ctx, ast.Store)
    return isinstance(node, ast.Attribute) and node.attr in _MUTATORS


def _fills_lazily(branch: ast.If) -> bool:
    """Whether a branch fills a cache, as in `if self._rates is None: self._rates = load()`, which may last."""
    test = branch.test
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], (ast.Is, ast.NotIn)):
        tested = [test.left, *test.comparators]
    else:
        tested = [test.operand] if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not) else []
    names = {getattr(node, "attr", None) or getattr(node, "value", None) for each in tested for node in ast.walk(each)}
    stores = (node for statement in branch.body for node in ast.walk(statement) if _is_store(node))
    stored = (
        {part.attr for node in stores for part in ast.walk(node) if isinstance(part, ast.Attribute)} if names else set()
    )
    return bool(names & stored)


def _is_store(node: ast.AST) -> bool:
    return isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load)


def _root(node: ast.AST) -> str:
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
