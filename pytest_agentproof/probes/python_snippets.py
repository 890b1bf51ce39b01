"""Runs snippets of code in the project's interpreter, which is confined, and writes down what each one does.

The plan is written by analysis/differences/snippets.py. A rewritten test calls `in_test`, so that its snippets have its
fixtures. `main` serves the snippets that need only a module. Snippets run in forks, which a timer ends.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import gc
import hashlib
import importlib
import io
import json
import os
import random
import re
import signal
import sys
import tempfile
import warnings
from types import FrameType, ModuleType, TracebackType
from typing import Any

from . import python_limits, python_values

_FOLDER = os.environ["AGENTPROOF_SNIPPETS"]
_MOST_STEPS = 20_000
_MOST_CHARACTERS = 100_000
_WALL_PER_CPU_SECOND = 8


class Stopped(BaseException):
    """Not an Exception, so that a retry loop lets it through."""


class _Observing(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        call = ast.Call(ast.Name("__observe__", ast.Load()), [node.value], [])
        return ast.fix_missing_locations(ast.copy_location(ast.Expr(ast.copy_location(call, node)), node))


class Fork:
    """Runs snippets, one after another, in a process that is thrown away afterwards."""

    def __init__(self, plan: dict[str, Any], names: dict[str, Any]) -> None:
        self.plan, self.names = plan, names
        self.changed = {os.path.join(plan["top"], path): (path, spans) for path, spans in plan["changed"].items()}
        self.refusals = os.open(os.environ["AGENTPROOF_REFUSALS"], os.O_RDONLY)
        self.stopped, self.steps = "", 0
        self.seconds = max(1.5, plan["hang_seconds"])  # the first snippet may have much to import
        self.lines: set[tuple[str, int]] = set()
        for number in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        warnings.simplefilter("ignore")
        python_limits.limit_resources()
        python_limits.stop_early(self._stop)

    def _stop(self, reason: str) -> None:
        self.stopped = reason
        raise Stopped(reason)

    def answer(self, code: str, seed: int) -> dict[str, Any]:
        self.stopped, self.steps, self.lines = "", 0, set()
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
        return {**answer, "lines": [f"{path}:{line}" for path, line in sorted(self.lines)]}

    def _run(self, code: str) -> dict[str, Any]:
        module, results, output = ast.parse(code), [], io.StringIO()
        module.body[-1] = _Observing().visit(module.body[-1])
        compiled, last = compile(module, "<snippet>", "exec"), [None]

        def observe(value: Any) -> None:
            last[0] = value
            results.append(python_values.described(value, consume=True))

        names = {**self.names, "__observe__": observe}
        try:
            with contextlib.redirect_stdout(output):
                sys.settrace(self._trace)
                exec(compiled, names)
        except python_values.TooLarge:
            raise
        except BaseException as error:
            if not self._is_the_tests_own(error):
                return {"raises": type(error).__name__, "message": str(error)[:1000]}
            results.append({"(AssertionError)": str(error)[:1000]})
        finally:
            sys.settrace(None)
        made = {name: each for name, each in names.items() if each is not self.names.get(name) and name[0] != "_"}
        seen = {"result": results[0] if len(results) == 1 else results, "output": output.getvalue()}
        # A list or mapping that the snippet made may have been changed by what it was passed to.
        containers = {name: each for name, each in made.items() if type(each) in (list, dict, set)}
        seen.update({f"the {name}": python_values.described(each) for name, each in containers.items()})
        return {"seen": seen, "expect": python_values.expectation(last[0], results[0]) if len(results) == 1 else None}

    def _is_the_tests_own(self, error: BaseException) -> bool:
        """A helper's failed assertion says what it got, so it is a result like any other."""
        frames: TracebackType | None = error.__traceback__
        while frames and frames.tb_next:
            frames = frames.tb_next
        place = frames.tb_frame.f_globals if frames else {}
        is_in_test = "__unittest" in place or (
            place.get("__file__") == self.names.get("__file__") and self.plan["in_test"]
        )
        return isinstance(error, AssertionError) and is_in_test

    def _trace(self, frame: FrameType, event: str, _argument: Any) -> Any:
        """Note the lines of the changed functions that run."""
        self.steps += 1
        if self.steps > _MOST_STEPS:
            sys.settrace(None)
        path, spans = self.changed.get(frame.f_code.co_filename, ("", ()))
        if not any(first <= (frame.f_lineno or 0) <= last for first, last in spans):
            return None
        if event == "line":
            self.lines.add((path, frame.f_lineno))
        return self._trace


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
                    if sum(os.times()[:2]) > seconds:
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
    places = {plan["top"]: "<root>", tempfile.gettempdir(): "<state>"}
    literals = {name: _as_code(names[name], names) for name in work["given"] if name in names}
    given = {name: text for name, text in literals.items() if text and not any(each in text for each in places)}
    # A snippet that is repeated gets another seed for `random` each time, and the same one on both sides.
    waiting = [(work["codes"][max(0, n - 20) : n].count(code), code) for n, code in enumerate(work["codes"])]
    began, left = os.times(), work["seconds"]
    with open(file, "w", encoding="utf-8") as answers:
        while waiting and left > 0:
            for text in _in_a_fork(plan, names, waiting[:1] if work["is_isolated"] else waiting, left):
                for place, name in places.items():
                    text = text.replace(json.dumps(place)[1:-1], name)
                answer = {**json.loads(text), "given": given}
                print(json.dumps([key, case, waiting.pop(0)[1], answer]), file=answers, flush=True)
            now = os.times()
            spent = sum(now[2:4]) - sum(began[2:4])
            left = work["seconds"] - max(spent, (now.elapsed - began.elapsed) / _WALL_PER_CPU_SECOND)


@functools.cache
def _plan(*, in_test: bool) -> dict[str, Any]:
    with open(os.path.join(_FOLDER, "plan.json"), encoding="utf-8") as file:
        return {**json.load(file), "in_test": in_test}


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
