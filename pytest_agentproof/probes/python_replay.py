"""Makes generated calls in the project's interpreter, which runs confined. Requests and answers are lines of JSON."""

from __future__ import annotations

import contextlib
import dis
import importlib
import inspect
import json
import os
import random
import signal
import sys
import time
import typing
import warnings
import zlib
from collections.abc import Awaitable, Iterator
from itertools import islice
from types import CodeType, FrameType
from typing import Any

import python_limits
import python_values as values

_MOST_STEPS = 20_000
"""Of a call that are traced."""
_MOST_ITEMS = 300
_MOST_CHARACTERS = 300_000
_WALL_PER_CPU_SECOND = 6


class Stopped(BaseException):
    """Not an Exception, so that a retry loop lets it through."""


class Replay:
    def __init__(self, asked: dict[str, Any]) -> None:
        self.changed: dict[str, list[list[int]]] = asked["changed"]
        """By file, the first and last line of each changed function."""
        self.edited = {file: set(lines) for file, lines in asked["edited"].items()}
        self.tracers: dict[int, tuple[CodeType, Any]] = {}
        """By the id of some code, since its hash is slow. None for code that is unchanged."""
        self.edited_steps: set[int] = set()
        self.refusals = os.open(asked["refusals"], os.O_RDONLY)
        """The confinement adds a line for each system call that it refuses."""
        self.is_forking = False
        self.folders = tuple(asked["folders"])
        self.is_calling = False
        self.stopped = ""
        self.is_late = False
        self.steps: set[int] = set()
        self.steps_left = 0
        sys.path[:1] = asked["path"]
        sys.dont_write_bytecode = True
        warnings.simplefilter("ignore")
        python_limits.stop_early(self._stop)
        if asked["django"]:
            os.environ["DJANGO_SETTINGS_MODULE"] = asked["django"]
            with contextlib.suppress(Exception):  # what needs it will say so
                importlib.import_module("django").setup()
        for subject in asked["subjects"]:
            with contextlib.suppress(BaseException):
                values.named(subject)
        python_limits.limit_resources()

    def _stop(self, reason: str) -> None:
        if self.is_forking:
            return
        self.stopped = reason
        # Libraries try the network as they are imported, and carry on without.
        raise Stopped(reason) if self.is_calling else PermissionError(f"it {reason}")

    def signature(self, subject: str) -> dict[str, Any]:
        function, how = _function_of(subject)
        try:
            hints = typing.get_type_hints(inspect.unwrap(function))
        except Exception:  # a name that only type checkers import
            hints = {}
        parameters = []
        for each in inspect.signature(function).parameters.values():
            facts = {"name": each.name, "kind": each.kind.name, "typed": each.annotation is not each.empty}
            with contextlib.suppress(Exception):
                facts["annotation"] = values.annotation_of(hints[each.name])
            if each.default is not each.empty:
                facts["optional"] = True
                with contextlib.suppress(Exception):
                    facts["default"] = values.recipe_of(each.default)
            parameters.append(facts)
        return {"how": how, "parameters": parameters}

    def recipes(self, arguments: dict[str, str]) -> dict[str, Any]:
        with self._limited(2):
            made = {name: values.recipe_of(values.unpickled(text), text) for name, text in arguments.items()}
        return {"recipes": made}

    def call(self, asked: dict[str, Any]) -> dict[str, Any]:
        self.stopped, self.is_late, self.steps, self.steps_left = "", False, set(), _MOST_STEPS
        random.seed(asked["seed"])
        os.lseek(self.refusals, 0, os.SEEK_END)
        began = time.process_time()
        try:
            with self._limited(asked["seconds"]):
                answer = self._call(asked)
        except BaseException as error:  # in building an argument, or in describing one
            answer = {"invalid": type(error).__name__}
        if stopped := self.stopped or os.read(self.refusals, 500).decode().partition("\n")[0]:
            answer = {"stopped": stopped}
        elif self.is_late:
            answer = {"hangs": True}
        else:
            answer.update(route=_digest(self.steps), in_edit=_digest(self.steps & self.edited_steps))
        return {**answer, "seconds": time.process_time() - began}

    def _call(self, asked: dict[str, Any]) -> dict[str, Any]:
        function, how = _function_of(asked["subject"])
        arguments = {name: values.built(recipe) for name, recipe in asked["arguments"]}
        args = [arguments[name] for name in list(arguments)[: asked["positional"]]]
        kwargs = {name: arguments[name] for name in list(arguments)[asked["positional"] :]}
        if how == "class":
            function = values.named(asked["subject"].rpartition(".")[0])
        earlier = {name: values.described(each) for name, each in arguments.items()}
        try:
            sys.settrace(self._trace)
            result = function(*args, **kwargs)
            if isinstance(result, Awaitable):
                result = importlib.import_module("asyncio").run(_awaited(result))
            taking = "{}"
            if isinstance(result, Iterator):
                taking, result = (
                    f"[item for _, item in zip(range({_MOST_ITEMS}), {{}})]",
                    [*islice(result, _MOST_ITEMS)],
                )
            returns = values.described(result, consume=True)
        except values.TooLarge:
            sys.settrace(None)
            return {"invalid": "too large"}
        except BaseException as error:
            sys.settrace(None)
            return {"raises": type(error).__name__, "message": str(error)[:1000]}
        sys.settrace(None)
        later = {name: values.described(each) for name, each in arguments.items()}
        changed = {name: each for name, each in later.items() if each != earlier[name]}
        answer = {"returns": returns, "arguments": later if changed else {}, "earlier": earlier if changed else {}}
        if taking != "{}":
            answer["returns"] = {"(iterator)": returns}
        if asked.get("print"):
            answer["printed"] = {name: _printed(each, "{}") for name, each in arguments.items()}
            answer["printed"]["result"] = _printed(result, taking)
        return answer if len(json.dumps(answer)) <= _MOST_CHARACTERS else {"invalid": "too large"}

    def fresh(self, asked: dict[str, Any]) -> Any:
        """In a process that has made no call yet."""
        asked["print"] = True
        reading, writing = os.pipe()
        self.is_forking = True
        child = os.fork()
        self.is_forking = False
        if child == 0:
            try:
                known = set(sys.modules)
                with open(writing, "w") as pipe:
                    pipe.write(json.dumps([self.call(asked), self._libraries_besides(known)]))
            finally:
                os._exit(0)
        os.close(writing)
        with open(reading) as pipe:
            answer = pipe.read()
        os.waitpid(child, 0)
        result, libraries = json.loads(answer) if answer else ({"raises": "the process ends", "message": ""}, [])
        for name in libraries:  # or each fork would import them again
            with contextlib.suppress(BaseException):
                importlib.import_module(name)
        return result

    def _libraries_besides(self, known: set[str]) -> list[str]:
        files = {name: getattr(each, "__file__", None) for name, each in [*sys.modules.items()] if name not in known}
        return [name for name, file in files.items() if file and not file.startswith(self.folders)]

    def _trace(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        """Which instructions of the changed functions ran tells inputs apart, also within one line."""
        self.steps_left -= 1
        if self.steps_left < 0:
            sys.settrace(None)
        code = frame.f_code
        if code.co_filename not in self.changed:
            return None
        if id(code) not in self.tracers:
            self.tracers[id(code)] = code, self._tracer_of(code)
        if tracer := self.tracers[id(code)][1]:
            frame.f_trace = tracer
            frame.f_trace_opcodes, frame.f_trace_lines = True, False
        return tracer

    def _tracer_of(self, code: CodeType) -> Any:
        if not any(first <= code.co_firstlineno <= last for first, last in self.changed[code.co_filename]):
            return None
        own = zlib.crc32(code.co_code, code.co_firstlineno) << 24
        starts = [*dis.findlinestarts(code), (len(code.co_code), None)]
        for number, (at, line) in enumerate(starts):
            if line in self.edited[code.co_filename]:
                self.edited_steps.update(range(own + at, own + starts[number + 1][0]))

        def step(frame: FrameType, _event: str, _argument: Any) -> Any:
            self.steps.add(own + frame.f_lasti)
            self.steps_left -= 1
            if self.steps_left < 0:
                sys.settrace(None)
            return step

        return step

    @contextlib.contextmanager
    def _limited(self, seconds: float) -> Iterator[None]:
        """In CPU time, so that a busy machine makes no call hang. The clock is for one that sleeps."""

        def interrupt(*_: Any) -> None:
            self.is_late = True
            raise Stopped("late")

        timers = [(signal.ITIMER_PROF, signal.SIGPROF, 1), (signal.ITIMER_REAL, signal.SIGALRM, _WALL_PER_CPU_SECOND)]
        for timer, number, factor in timers:
            signal.signal(number, interrupt)
            signal.setitimer(timer, seconds * factor, 0.05)
        self.is_calling = True
        try:
            yield
        finally:
            for timer, *_ in timers:
                signal.setitimer(timer, 0)
            self.is_calling = False


def _digest(steps: set[int]) -> int:
    return hash(frozenset(steps)) if steps else 0


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result


def _printed(value: Any, how: str) -> tuple[str, str | None]:
    """An expression for a contract to print, and what it prints. None where that has an address in it."""
    if not values.has_repr(value) and hasattr(value, "__dict__"):
        how, value = f"vars({how})", vars(value)
    text = ascii(value)
    return how, None if " at 0x" in text or len(text) > 2000 else text


def _function_of(subject: str) -> tuple[Any, str]:
    """With how it is called: as a `function`, `method`, `property`, `classmethod`, or through its `class`."""
    module, _, qualified = subject.partition(":")
    owner, _, name = qualified.rpartition(".")
    if not owner:
        return values.named(subject), "function"
    found = inspect.getattr_static(values.named(f"{module}:{owner}"), name)
    if isinstance(found, (staticmethod, classmethod)):
        return values.named(subject), "classmethod" if isinstance(found, classmethod) else "function"
    if getter := getattr(found, "fget", None) or (not callable(found) and getattr(found, "func", None)):
        return getter, "property"
    return found, "class" if name == "__init__" else "method"


def main() -> None:
    # The project's code must neither read the requests nor print among the answers.
    with open(os.dup(0), encoding="utf-8") as requests, open(os.dup(1), "w", encoding="utf-8") as answers:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1):
            os.dup2(nowhere, descriptor)
        replay = Replay(json.loads(requests.readline()))
        print("{}", file=answers, flush=True)
        for line in requests:
            kind, asked = json.loads(line)
            try:
                answer = json.dumps(getattr(replay, kind)(asked))
            except BaseException as error:
                answer = json.dumps({"failed": f"{type(error).__name__}: {error}"[:300]})
            print(answer, file=answers, flush=True)
    os._exit(0)  # without waiting for the project's threads


if __name__ == "__main__":
    main()
