"""Cutting a Python test into examples: one expression that it checks, with the statements that lead up to it."""

import ast
import copy
import doctest
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import TypeAlias

from pytest_agentproof.runners.python.module import Function, called, is_assertion, parse

IGNORED = "_ = "
_MOST_EXAMPLES = 60
_HOOK = '__import__("agentproof_probes.python_snippets").python_snippets.in_test({!r}, globals(), locals())'
_Compound: TypeAlias = ast.With | ast.AsyncWith | ast.For | ast.AsyncFor | ast.If
_FIRST_VALUES = {"int": 1, "float": 1.5, "str": "a", "bool": True, "bytes": b"a", "list": [1, 2], "dict": {"a": 1}}


def functions_in(owner: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[tuple[str, Function]]:
    """Yield them by the names that tests have, such as `TestCart.test_empty`."""
    for node in owner.body:
        if isinstance(node, ast.ClassDef):
            yield from functions_in(node, f"{prefix}{node.name}.")
        elif isinstance(node, Function):
            yield prefix + node.name, node


def examples_of(test: Function) -> list[str]:
    """Return the code of each example. Its last statement has the expression to observe."""
    found = list(islice(_examples(test.body), _MOST_EXAMPLES)) or [test.body]
    return list(dict.fromkeys(ast.unparse(ast.Module(_needed(example), [])) for example in found))


def doctest_examples(text: str) -> list[str]:
    """Return the same for a text with `>>>` in it. An expression with an answer is one that it checks."""
    try:
        pieces = doctest.DocTestParser().get_examples(text) if ">>>" in text else []
    except ValueError:  # its indentation is off
        return []
    body: list[ast.stmt] = []
    for statement, want in ((each, piece.want) for piece in pieces for each in parse(piece.source).body):
        body.append(ast.Assert(statement.value) if want and isinstance(statement, ast.Expr) else statement)
    found = islice(_examples(body), _MOST_EXAMPLES)
    return list(dict.fromkeys(ast.unparse(ast.Module(_needed(example), [])) for example in found))


def opening_of(test: Function) -> str:
    """Return how a test like this one begins, up to its name."""
    decorators = (f"@{text}\n" for text in map(ast.unparse, test.decorator_list) if "parametrize" not in text)
    return "".join(decorators) + ("async def" if isinstance(test, ast.AsyncFunctionDef) else "def")


def _examples(body: list[ast.stmt]) -> Iterator[list[ast.stmt]]:
    earlier: list[ast.stmt] = []
    for statement in body:
        if is_assertion(statement):
            yield from ([*earlier, ast.Expr(each)] for each in _checked(statement, earlier))
        elif isinstance(statement, ast.With) and any(map(is_assertion, statement.items)):  # as with pytest.raises
            yield from ([*earlier, *inner] for inner in list(_examples(statement.body)) or [statement.body])
        elif isinstance(statement, _Compound) and any(map(is_assertion, ast.walk(statement))):
            yield from ([*earlier, _with_body(statement, inner)] for inner in _examples(statement.body))
            if isinstance(statement, ast.With | ast.AsyncWith):
                earlier.append(_with_body(statement, [each for each in statement.body if not is_assertion(each)]))
        elif isinstance(statement, ast.Expr):
            calls = [each for each in _parts(statement.value) if isinstance(each, ast.Call | ast.Await)]
            yield from ([*earlier, _as_a_step(each)] for each in calls)
            earlier += [statement] if calls else []
        else:
            earlier.append(statement)


def _as_a_step(call: ast.expr) -> ast.stmt:
    """A method of the test's own class checks for itself. What it returns and the test ignores is not observed."""
    is_helper = isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[0] == "self"
    return ast.parse(f"{IGNORED}{ast.unparse(call)}").body[0] if is_helper else ast.Expr(call)


def _with_body(statement: _Compound, body: list[ast.stmt]) -> ast.stmt:
    changed = copy.copy(statement)
    vars(changed).update(body=body or [ast.Pass()], orelse=[])
    return changed


def _checked(assertion: ast.stmt, earlier: list[ast.stmt]) -> list[ast.expr]:
    """Return what an assertion looks at, without the values that it expects."""
    match assertion:
        case ast.Assert(test):
            parts = list(_parts(test))
        case ast.Expr(ast.Call(args=args, keywords=keywords) as call) if "raises" in called(call).lower():
            rest = args[2:] if "Regex" in called(call) or "Message" in called(call) else args[1:]
            parts = [ast.Call(rest[0], rest[1:], keywords)] if rest else []
        case ast.Expr(ast.Call() as call):
            parts = [each for argument in call.args[:2] for each in _parts(argument)]
            # A helper of the project's, such as `assert_renders("*a*", "<i>a</i>")`, makes the calls itself.
            computed = {name for each in earlier if _has_a_call(each) for name in names_in(each)}
            parts += [] if any(_has_a_call(each) or names_in(each) & computed for each in parts) else [call]
        case _:
            parts = []
    return [each for each in parts if not is_literal(each)]


def _has_a_call(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call) for each in ast.walk(node))


def _parts(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.Compare(key, [ast.In() | ast.NotIn()], [ast.Attribute(attr="environ") as variables]):
            parts: list[ast.expr] = [ast.Call(ast.Attribute(variables, "get"), [key], [])]  # the rest differs by side
        case ast.Compare(left, _, rest):
            parts = [left, *rest]
        case ast.BoolOp(_, parts) | ast.Tuple(parts):
            pass
        case ast.UnaryOp(ast.Not(), operand):
            parts = [operand]
        case _:
            yield node
            return
    for part in parts:
        yield from _parts(part)


def _needed(example: list[ast.stmt]) -> list[ast.stmt]:
    """Leave out assignments that nothing later reads, and earlier calls of a function that takes only literals."""
    kept, read = [example[-1]], names_in(example[-1])
    for statement in reversed(example[:-1]):
        match statement:
            case ast.Assign([ast.Name(name)], value) if name in read:
                read = read - {name} | names_in(value)
            case ast.Assign([ast.Name()], value) if read.isdisjoint(names_in(value)) or is_literal(value):
                continue
            case ast.Expr(ast.Call(function)) if _is_repeated(function, example[-1]):
                continue
            case _:
                read |= names_in(statement)
        kept.append(statement)
    match kept:
        case [ast.Expr(ast.Name(observed)), ast.Assign([ast.Name(name)], value), *rest] if name == observed:
            kept = [ast.Expr(value), *rest]
    return kept[::-1]


def _is_repeated(function: ast.expr, last: ast.stmt) -> bool:
    is_helper = isinstance(function, ast.Name) or ast.unparse(function).rpartition(".")[0] == "self"
    call = getattr(last, "value", None)
    return is_helper and isinstance(call, ast.Call) and ast.dump(call.func) == ast.dump(function)


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def is_literal(node: ast.AST) -> bool:
    try:
        return isinstance(node, ast.expr) and ast.literal_eval(node) is not ...
    except (ValueError, TypeError, SyntaxError, RecursionError):
        return False


def given_names(module: ast.Module, test: Function) -> list[str]:
    """Return the test's parameters and its file's constants. Where they hold plain data, that is varied too."""
    constants = (node for each in module.body if isinstance(each, ast.Assign) for node in each.targets)
    own = {node.id for node in constants if isinstance(node, ast.Name)} | {each.arg for each in test.args.args}
    return sorted(own & names_in(test))


@lru_cache(maxsize=64)  # each side asks for the same, and a long file takes a tenth of a second
def with_hooks(content: bytes, path: str, tests: frozenset[str]) -> bytes:
    """Rewrite a file so that these tests hand their fixtures to the probe, and so that it loads on the base too."""
    module = parse(content)
    for name, function in functions_in(module):
        if name in tests:
            function.body = ast.parse(_HOOK.format(f"{path}::{name}")).body
        elif function.name.startswith("test_") and "fixture" not in opening_of(function):
            # pytest would spend time on its cases and its assertions.
            function.body, function.decorator_list = [ast.Pass()], []
    module.body = [each for statement in module.body for each in _optional(statement)]
    return ast.unparse(module).encode(errors="backslashreplace")


def _optional(statement: ast.stmt) -> list[ast.stmt]:
    if not isinstance(statement, ast.ImportFrom) or statement.module == "__future__":
        return [statement]
    imports = (ast.unparse(ast.ImportFrom(statement.module, [name], statement.level)) for name in statement.names)
    return ast.parse("".join(f"try: {each}\nexcept ImportError: pass\n" for each in imports)).body


def call_of(function: str, args: Collection[object], kwargs: Mapping[str, object]) -> str:
    return f"{function}({', '.join([*map(repr, args), *(f'{name}={value!r}' for name, value in kwargs.items())])})"


def call_by_annotations(function: Function) -> str | None:
    """Return a first call of a function whose required parameters are all annotated with built-in types."""
    positional = [*function.args.posonlyargs, *function.args.args]
    required = positional[: len(positional) - len(function.args.defaults)]
    types = [ast.unparse(each.annotation) if each.annotation else "" for each in required]
    values = [
        _FIRST_VALUES.get(each) or (each.startswith("list[") and [_FIRST_VALUES.get(each[5:-1])]) for each in types
    ]
    call = "await " * isinstance(function, ast.AsyncFunctionDef) + call_of(function.name, values, {})
    return call if required and all(values) and [None] not in values else None
