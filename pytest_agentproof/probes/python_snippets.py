"""Runs snippets of code in the project's interpreter, which is confined, and writes down what each one does.

The plan is written by analysis/differences/snippets.py. A rewritten test calls `in_test`, so that its snippets have its
fixtures. `main` serves the snippets that need only a module. Snippets run in forks, which a timer ends.
"""

from __future__ import annotations

import ast
import contextlib
import dis
import functools
import gc
import hashlib
import importlib
import inspect
import io
import json
import os
import random
import re
import signal
import sys
import tempfile
import time
import warnings
from types import FrameType, ModuleType, TracebackType
from typing import Any

from . import python_limits, python_values
from .python_side import SIDE

_FOLDER = os.environ["AGENTPROOF_SNIPPETS"]
_MOST_STEPS = 2_000
_MOST_CHARACTERS = 100_000
_WALL_PER_CPU_SECOND = 8
_warm_ups = iter([True] * 3)


class Stopped(BaseException):
    """Not an Exception, so that a retry loop lets it through."""


class _Observing(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return ast.copy_location(ast.Expr(_passed_to("__observe__", node.value)), node)


class _NotingCalls(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ast.copy_location(ast.Constant(ast.unparse(node.func)), node)
        self.generic_visit(node)
        node.func = _passed_to("__note__", node.func, name)
        return node


def _passed_to(function: str, *arguments: ast.expr) -> ast.expr:
    name = ast.copy_location(ast.Name(function, ast.Load()), arguments[0])
    return ast.copy_location(ast.Call(name, list(arguments), []), arguments[0])


class Fork:
    """Runs snippets, one after another, in a process that is thrown away afterwards."""

    def __init__(self, plan: dict[str, Any], names: dict[str, Any]) -> None:
        self.plan, self.names = plan, names
        self.changed = {os.path.join(SIDE["top"], path): (path, spans) for path, spans in plan["changed"].items()}
        self.refusals = os.open(os.environ["AGENTPROOF_REFUSALS"], os.O_RDONLY)
        self.stopped, self.steps = "", 0
        self.seconds = max(1.5, plan["hang_seconds"])  # the first snippet may have much to import
        self.lines: set[tuple[str, int]] = set()
        self.options: dict[str, dict[str, Any]] = {}
        """By the code of each function that the snippet calls: its parameters that have a default."""
        for number in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        warnings.simplefilter("ignore")
        python_limits.limit_resources()
        python_limits.stop_early(self._stop)

    def _stop(self, reason: str) -> None:
        self.stopped = reason
        raise Stopped(reason)

    def answer(self, code: str, seed: int) -> dict[str, Any]:
        self.stopped, self.steps, self.lines, self.options = "", 0, set(), {}
        random.seed(seed)
        os.lseek(self.refusals, 0, os.SEEK_END)
        # In CPU time, so that a busy machine makes nothing hang. The clock is for code that sleeps.
        signal.setitimer(signal.ITIMER_PROF, self.seconds)
        signal.setitimer(signal.ITIMER_REAL, self.seconds * _WALL_PER_CPU_SECOND)
        self.seconds = self.plan["hang_seconds"]
        try:
            answer = self._run(code)
        except (SyntaxError, python_values.TooLarge):
            answer = {}
        if stopped := self.stopped or os.read(self.refusals, 500).decode().partition("\n")[0]:
            answer = {"stopped": stopped}
        return {**answer, "lines": [f"{path}:{line}" for path, line in sorted(self.lines)], "options": self.options}

    def _run(self, code: str) -> dict[str, Any]:
        module, results, output = ast.parse(code), [], io.StringIO()
        module = _NotingCalls().visit(module) if self.plan["purpose"] == "survey" else module
        module.body[-1] = _Observing().visit(module.body[-1])
        compiled, last = compile(module, "<snippet>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), [None]

        def observe(value: Any) -> None:
            last[0] = value
            results.append(python_values.described(value, consume=True))

        names = {**self.names, "__observe__": observe, "__note__": self._note_options}
        try:
            with contextlib.redirect_stdout(output):
                # Only the patch is traced, and code may take that for a debugger. A confirmation treats both alike.
                sys.settrace(self._trace if self.changed and self.plan["purpose"] != "confirm" else None)
                if awaited := eval(compiled, names):
                    importlib.import_module("asyncio").run(awaited)
        except python_values.TooLarge:
            raise
        except BaseException as error:
            sys.settrace(None)
            frame, at = _innermost(error)
            is_own = frame.f_code.co_filename == "<snippet>" or self._is_in_the_test(frame)
            if not (isinstance(error, AssertionError) and self._is_in_the_test(frame)):
                return {
                    "raises": type(error).__name__,
                    "message": str(error)[:1000],
                    "place": "" if is_own else f"{frame.f_code.co_name}:{at.tb_lineno}",
                    "is_meant": frame.f_code.co_code[at.tb_lasti] == dis.opmap["RAISE_VARARGS"],
                }
            # Whether the test's own assertion failed. A helper's says what it got, so it is a result like any other.
            results.append({"(AssertionError)": str(error)[:1000]})
        finally:
            sys.settrace(None)
        made = {name: each for name, each in names.items() if each is not self.names.get(name) and name[0] != "_"}
        seen = {"result": results[0] if len(results) == 1 else results or None, "output": output.getvalue()}
        # A list or mapping that the snippet made may have been changed by what it was passed to.
        containers = {name: each for name, each in made.items() if type(each) in (list, dict, set)}
        seen.update({f"the {name}": python_values.described(each) for name, each in containers.items()})
        needs_a_test = self.plan["purpose"] == "confirm" and len(results) == 1
        return {"seen": seen, **({"expect": python_values.expectation(last[0], results[0])} if needs_a_test else {})}

    def _note_options(self, function: Any, name: str) -> Any:
        with contextlib.suppress(Exception):
            parameters = enumerate(inspect.signature(function).parameters.values())
            self.options[name] = {
                each.name: [place, ascii(each.default)[:100], str(each.annotation)]
                for place, each in parameters
                if each.default is not each.empty and each.kind is not each.POSITIONAL_ONLY
            }
        return function

    def _is_in_the_test(self, frame: FrameType) -> bool:
        is_own_file = frame.f_globals.get("__file__") == self.names.get("__file__")
        return "__unittest" in frame.f_globals or (is_own_file and self.plan["in_test"])

    def _trace(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        """Only the changed functions are followed, line by line."""
        code = frame.f_code
        if code.co_filename not in self.changed:
            return None
        spans = self.changed[code.co_filename][1]
        return self._trace_line if any(first <= code.co_firstlineno <= last for first, last in spans) else None

    def _trace_line(self, frame: FrameType, event: str, _argument: Any) -> Any:
        self.steps += 1
        if self.steps > _MOST_STEPS:
            sys.settrace(None)
        path, spans = self.changed[frame.f_code.co_filename]
        if event == "line" and any(first <= (frame.f_lineno or 0) <= last for first, last in spans):
            self.lines.add((path, frame.f_lineno))
        return self._trace_line


def _innermost(error: BaseException) -> tuple[FrameType, TracebackType]:
    at: Any = error.__traceback__
    while at.tb_next:
        at = at.tb_next
    return at.tb_frame, at


def _as_code(value: Any, names: dict[str, Any]) -> str | None:
    """Return code that makes an equal value from these names, such as `dt.date(2020, 1, 2)`, if its repr is that."""
    aliases = {each.__name__: name for name, each in names.items() if isinstance(each, ModuleType)}

    def imported(found: re.Match[str]) -> str:
        return aliases.get(found[0], f"__import__({found[0]!r})") if found[0] in sys.modules else found[0]

    with contextlib.suppress(Exception):
        plain, wanted = ascii(value), python_values.described(value)
        named = [
            re.sub(r"(?<![\w.'])\w+(?=\.[A-Za-z_])", imported, t) for t in (plain, f"{type(value).__module__}.{plain}")
        ]
        for text in (plain, *named) if len(plain) <= python_values.LONGEST_LITERAL and not callable(value) else ():
            with contextlib.suppress(Exception):
                if python_values.described(eval(text, dict(names))) == wanted:
                    return text
    return None


def _in_a_fork(plan: dict[str, Any], names: dict[str, Any], codes: list[tuple[int, str]], seconds: float) -> list[str]:
    """Return the answers, as JSON, to as many snippets as the time allows. The first always runs."""
    reading, writing = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the threads that the fork lacks
        child = os.fork()
    if child == 0:
        try:
            gc.freeze()  # or a collection would copy every page of the parent
            fork = Fork(plan, names)
            with open(writing, "w", buffering=1) as answers:
                for seed, code in codes:
                    text = json.dumps(fork.answer(code, seed))
                    print(text if len(text) <= _MOST_CHARACTERS else "{}", file=answers)
                    if time.process_time() > seconds:
                        break
                print("done", file=answers)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        *lines, _ = pipe.read().split("\n")
    status = os.waitpid(child, 0)[1]
    was_late = os.WIFSIGNALED(status) and os.WTERMSIG(status) in (signal.SIGPROF, signal.SIGALRM)
    ending = json.dumps({"raises": "hangs" if was_late else "the process ends"})
    return lines[:-1] if lines[-1:] == ["done"] else [*lines, ending]


def _serve(plan: dict[str, Any], key: str, case: str, names: dict[str, Any]) -> None:
    cases = plan["hosts"].get(key, {})
    work = cases.get(case) or cases.get("")
    file = os.path.join(_FOLDER, f"{hashlib.sha256(ascii([key, case]).encode()).hexdigest()[:16]}.jsonl")
    if not work or os.path.exists(file):
        return
    places = {SIDE["top"]: "<root>", tempfile.gettempdir(): "<state>"}
    literals = {name: _as_code(names[name], names) for name in work["given"] if name in names}
    given = {name: text for name, text in literals.items() if text and not any(each in text for each in places)}
    # A snippet that is repeated gets another seed for `random` each time, and the same one on both sides.
    waiting = [(work["codes"][max(0, n - 20) : n].count(code), code) for n, code in enumerate(work["codes"])]
    allowed = work["seconds"] + plan["spare"]  # what earlier hosts did not need
    began, left, first = os.times(), allowed, ""
    with open(file, "w", encoding="utf-8") as answers:
        while waiting and left > 0:
            for text in _in_a_fork(plan, names, waiting[:1] if work["is_isolated"] else waiting, left):
                for place, name in places.items():
                    text = text.replace(json.dumps(place)[1:-1], name)
                first = first or text
                answers.write(f"[{json.dumps([key, case, waiting.pop(0)[1], given])}, {text}]\n")
            answers.flush()
            now = os.times()
            spent = sum(now[2:4]) - sum(began[2:4])
            left = allowed - max(spent, (now.elapsed - began.elapsed) / _WALL_PER_CPU_SECOND)
    plan["spare"] = max(0, left)
    # Code often builds tables or imports on its first call. Done here once, that is spared every later fork.
    if plan["purpose"] != "confirm" and first.startswith('{"seen"') and next(_warm_ups, False):
        with contextlib.suppress(BaseException):
            exec(work["codes"][0], dict(names))


@functools.cache
def _plan(*, in_test: bool) -> dict[str, Any]:
    with open(os.path.join(_FOLDER, "plan.json"), encoding="utf-8") as file:
        return {**json.load(file), "in_test": in_test, "spare": 0}


def in_test(key: str, module: dict[str, Any], fixtures: dict[str, Any]) -> None:
    case = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0].partition("::")[2]
    _serve(_plan(in_test=True), key, case, {**module, **fixtures})


def main() -> None:
    plan = _plan(in_test=False)
    sys.path[:1] = [os.getcwd(), os.path.join(os.getcwd(), "src")]
    with contextlib.suppress(Exception):  # what needs it will say so
        if "DJANGO_SETTINGS_MODULE" in os.environ:
            importlib.import_module("django").setup()
    for key in (key for key in plan["hosts"] if key.startswith("::")):
        with contextlib.suppress(Exception, SystemExit):
            _serve(plan, key, "", vars(importlib.import_module(key[2:])))
    os._exit(0)  # without waiting for the project's threads
