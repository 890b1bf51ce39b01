"""A Python file of tests, read so that layout, comments, docstrings and its own name make no difference."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TypeAlias

from pytest_agentproof.judge.tests.code import Code, TestFile

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
_EXCUSES = frozenset({"skip", "skipif", "xfail", "skipIf", "skipUnless", "expectedFailure"})
_EXPECTING = frozenset({"raises", "warns", "deprecated_call", "fail", "AssertionError"})
_EXACT_CALLS = ("Equal", "Equals", "_equal", "assertIs", "assertIsNone", "_with", "raises", "Raises", "RaisesRegex")
_LOCAL_HOOKS = frozenset({"pytest_addoption", "pytest_generate_tests"})
_SET_UP = ("setup", "teardown", "pytest", "asyncsetup", "asyncteardown", "__")


def parse(content: bytes | str) -> ast.Module:
    """Parse a module. Invalid Python reads as an empty one, since running it will say what is wrong."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(content)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def is_plain_data(content: bytes) -> bool:
    """Whether a module only gives names to values."""
    statements = _without_prose(parse(content)).body
    kinds = (ast.Assign, ast.AnnAssign, ast.Import, ast.ImportFrom, ast.Pass)
    assigns = any(isinstance(node, ast.Assign | ast.AnnAssign) for node in statements)
    has_code = any(isinstance(node, ast.Lambda) for each in statements for node in ast.walk(each))
    return assigns and not has_code and all(isinstance(node, kinds) for node in statements)


def called(node: ast.AST) -> str:
    """`raises` for `pytest.raises(...)` and for `pytest.raises`."""
    target = node.func if isinstance(node, ast.Call) else node
    return str(getattr(target, "attr", None) or getattr(target, "id", ""))


def is_assertion(node: ast.AST) -> bool:
    if isinstance(node, ast.Raise):
        return node.exc is not None and called(node.exc) == "AssertionError"
    call = getattr(node, "value", None) if isinstance(node, ast.Expr) else getattr(node, "context_expr", None)
    if isinstance(call, ast.Call):
        return called(call).startswith("assert") or called(call) in _EXPECTING
    return isinstance(node, ast.Assert)


class Module(TestFile):
    _functions: dict[str, tuple[Function, tuple[ast.ClassDef, ...]]]
    """Every function, since pytest may be told to collect any, with the classes around it."""

    def __init__(self, content: bytes | None) -> None:
        super().__init__(content)
        self._tree = _without_prose(parse(self.content))
        self._functions = dict(_functions(self._tree.body, ()))
        self._text = cache(ast.unparse)
        self._names = cache(_names_in)
        self._scope = cache(self._members)

    @property
    def has_hooks(self) -> bool:
        names = map(_bound_by, self._tree.body)
        return any(name.startswith("pytest_") and name not in _LOCAL_HOOKS for name in names)

    def tests(self) -> list[str]:
        return [name for name, (function, _) in self._functions.items() if function.name.startswith("test")]

    def _code(self, name: str) -> Code:
        function, classes = self._functions[name]
        reached = self._reached(function, classes)
        helpers = [node for node in reached if isinstance(node, Function)]
        assertions = [node for each in (function, *helpers) for node in _in_order(each) if is_assertion(node)]
        decorators = [each for owner in (*classes, function) for each in owner.decorator_list]
        others = [self._text(each) for each in decorators if called(each) not in (*_EXCUSES, "parametrize")]
        bases = [self._text(base) for owner in classes for base in owner.bases]
        statements = [self._text(statement) for statement in function.body]
        return Code(
            line=function.lineno,
            text="".join(self._lines[function.lineno - 1 : function.lineno]).rstrip(),
            body="\n".join([f"({', '.join(_arguments(function))})", *statements]),
            excuses=tuple(f"@{self._text(each)}" for each in decorators if called(each) in _EXCUSES),
            cases=tuple(self._text(each) for each in decorators if called(each) == "parametrize"),
            assertions=tuple(map(self._text, assertions)),
            exact=sum(map(_exact_values, assertions)),
            context=(*(f"@{each}" for each in others), *bases, *sorted(map(self._text, reached))),
        )

    def _reached(self, function: Function, classes: tuple[ast.ClassDef, ...]) -> list[ast.AST]:
        scopes = [self._scope(owner) for owner in (self._tree, *classes)]
        reached = dict.fromkeys(node for _, always in scopes for node in always)
        waiting: list[ast.AST] = [function, *reached, *(base for owner in classes for base in owner.bases)]
        while waiting:
            for name in sorted(self._names(waiting.pop())):
                found = [node for named, _ in scopes for node in named.get(name, ()) if node not in reached]
                found = [node for node in found if node is not function and node not in classes]
                reached.update(dict.fromkeys(found))
                waiting += found
        return list(reached)

    def _members(self, owner: ast.Module | ast.ClassDef) -> tuple[dict[str, list[ast.AST]], list[ast.AST]]:
        """A scope's statements: those that count where their name is used, and those that count for every test."""
        named, always = defaultdict[str, list[ast.AST]](list), list[ast.AST]()
        for statement in _one_name_each(owner.body):
            name = _bound_by(statement)
            marks = "".join(map(self._text, getattr(statement, "decorator_list", ())))
            if name in ("", "*") or name.lower().startswith(_SET_UP) or "autouse" in marks:
                always.append(statement)
            else:
                named[name].append(statement)
        return named, always


def _functions(
    statements: Iterable[ast.AST], classes: tuple[ast.ClassDef, ...]
) -> Iterator[tuple[str, tuple[Function, tuple[ast.ClassDef, ...]]]]:
    for node in statements:
        if isinstance(node, Function):
            yield ".".join(each.name for each in (*classes, node)), (node, classes)
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node.body, (*classes, node))
        elif isinstance(node, ast.If | ast.Try | ast.With):
            yield from _functions(ast.iter_child_nodes(node), classes)


def _without_prose(tree: ast.Module) -> ast.Module:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | Function) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
        if isinstance(node, Function):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.Constant):
            node.kind = None
    return tree


def _one_name_each(statements: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in statements:
        if isinstance(statement, ast.ImportFrom):
            yield from (ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names)
        elif isinstance(statement, ast.Import):
            yield from (ast.Import([alias]) for alias in statement.names)
        elif not (isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)):
            yield statement


def _bound_by(statement: ast.stmt) -> str:
    match statement:
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return alias.asname or alias.name.partition(".")[0]
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return str(getattr(statement, "name", ""))


def _names_in(node: ast.AST) -> frozenset[str]:
    """Every name that a node may refer to. Arguments and texts can name fixtures, and attributes a class's members."""
    names = (getattr(each, field, None) for each in ast.walk(node) for field in ("id", "arg", "attr", "value"))
    return frozenset(name for name in names if isinstance(name, str))


def _arguments(function: Function) -> list[str]:
    return [argument.arg for argument in (*function.args.args, *function.args.kwonlyargs) if argument.arg != "self"]


def _in_order(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        yield from _in_order(child)


def _exact_values(assertion: ast.AST) -> int:
    """How many values an assertion pins down."""
    if isinstance(assertion, ast.Assert):
        return _exact_values(assertion.test)
    if isinstance(assertion, ast.BoolOp) and isinstance(assertion.op, ast.And):
        return sum(map(_exact_values, assertion.values))
    if isinstance(assertion, ast.Compare):
        return sum(isinstance(operator, ast.Eq | ast.Is) for operator in assertion.ops)
    if isinstance(assertion, ast.Expr | ast.withitem):
        name = called(next(ast.iter_child_nodes(assertion)))
        return name.endswith(_EXACT_CALLS) and "Not" not in name
    return isinstance(assertion, ast.Raise)
