"""One call of `cargo test`."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_agentproof.excerpt import listed
from pytest_agentproof.judge.attempts import Attempt, Status, Test
from pytest_agentproof.paths import joined
from pytest_agentproof.runners.cargo.events import CargoEvents, Target
from pytest_agentproof.runners.compiling import Sources
from pytest_agentproof.runners.outcomes import end_of, shortened
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.silence import OUTSIDE_TESTS, Point
from pytest_agentproof.runners.wrapping import ToolCall, ToolSession
from pytest_agentproof.runtime.commands import tail
from pytest_agentproof.runtime.copy import Copy

if TYPE_CHECKING:
    from pytest_agentproof.runners.cargo.runner import CargoRunner

_ROUNDS = 12
_HIDES_OUTCOMES = re.compile(r"-q|--quiet|--no-?capture|--no-fail-fast|--fail-fast|--(message-format|format|color)=.*")
_VARIABLES = {
    "CARGO_TERM_COLOR": "never",
    "CARGO_TERM_QUIET": "false",
    "INSTA_UPDATE": "no",
    **dict.fromkeys(["RUST_TEST_NOCAPTURE", "INSTA_FORCE_PASS", "UPDATE_EXPECT", "TRYBUILD", "SNAPSHOTS"]),
}
_MISSING = frozenset(
    {"E0061", "E0412", "E0422", "E0425", "E0432", "E0433", "E0560", "E0583", "E0599", "E0603", "E0609"}
)
_EXAMPLE = re.compile(r"(.+?) - (?:(.+) )?\(line (\d+)\)")
_PANIC = re.compile(r"(?ms)^thread '.*?' (?:\(\d+\) )?panicked at (\S+?):(\d+):\d+:\n(.*?)(?=^stack back|^note: |\Z)")
_FOREIGN_FRAME = re.compile(r"\n +\d+: .*\n +at /rustc/.*")
_OTHER_FAILURE = re.compile(r"(?m)^(Error: |note: (test|panic) did not|error(\[E\d+\])?: |fatal runtime error: ).*")


class CargoSession(ToolSession):
    def __init__(self, runner: "CargoRunner", call: ToolCall, checks: Selection, copy: Copy) -> None:
        super().__init__(runner, call, checks, copy)
        self._runner: CargoRunner = runner
        files = runner.files
        self._for_cargo, self._for_tests = _split_arguments(call.arguments, runner.suite.arguments)
        self._sources = Sources(self._top, lambda path, content: files.parsed(content, files.is_test_side(path)))
        self._crashers: list[str] = []
        self._is_serial = self._is_filtered = False

    @property
    def runs_tests(self) -> bool:
        return {"--no-run", "--list", "--help", "-h"}.isdisjoint(self._call.arguments)

    def _attempts(self) -> Iterator[Attempt]:
        for number in range(1, _ROUNDS + 1):
            events, state = self._cargo_test(), (len(self._crashers), self._is_serial)
            self._printed += "".join(f"{line}\n" for line in events.text)
            if self._call.exit_code and not events.targets:
                left_out = self._leave_out(events.errors) if self._is_mixed and number < _ROUNDS else None
                if left_out is None:
                    yield self._unbuilt(events)
                    break
                for (path, function), error in left_out.items():
                    test = self._runner.files.test_in(path, function)
                    message = f"It does not compile: {error['message']}"
                    yield Attempt(Status.ERROR, message, test, blocked=_is_missing(error))
                continue
            yield from self._ran(events, is_last=number == _ROUNDS)
            if self._call.exit_code is None or state == (len(self._crashers), self._is_serial):
                break

    def _cargo_test(self) -> CargoEvents:
        for_tests, events = [*self._for_tests, *self._narrowing()], CargoEvents()
        for_tests += ["--include-ignored"] if self._checks.unskip and "ignored" not in "".join(for_tests) else []
        for_tests += [word for name in self._crashers for word in ("--skip", name)]
        for_tests += ["--exact"] if self._crashers and not self._is_filtered and "--exact" not in for_tests else []
        env = {**_VARIABLES, "RUST_TEST_THREADS": "1"} if self._is_serial else _VARIABLES
        arguments = [*self._for_cargo, "--no-fail-fast", "--message-format=json", "--", *for_tests]
        for line in self._call.run(arguments, env):
            if events.read(line):
                self._checks.silence.reached(self._waiting_for(events.targets[-1]) if events.targets else OUTSIDE_TESTS)
        self._is_filtered |= not self._crashers and any(target.filtered for target in events.targets)
        return events

    def _narrowing(self) -> list[str]:
        """Test names to filter by. Filters add up, so only a command that has none of its own gets them."""
        runner, only = self._runner, self._checks.only or ()
        is_plain = not (runner.suite.run or runner.suite.arguments or self._is_whole)
        return sorted({runner.names[test] for test in only}) if is_plain and runner.names.keys() >= set(only) else []

    def _waiting_for(self, target: Target) -> Point:
        root = self._inside(target.root)
        if target.tests.get(target.current) is Status.NOT_RUN and not target.is_doc:
            test = self._test(target.current, target)
            return Point(test.id, test.file, test.id)
        return Point(f"the {'examples' if target.is_doc else 'tests'} of {root}", root)

    def _ran(self, events: CargoEvents, *, is_last: bool) -> Iterator[Attempt]:
        was_serial = self._is_serial
        for target in events.targets:
            tests = self._tests(target)
            for name, status in target.tests.items():
                if status is not Status.NOT_RUN:
                    yield self._attempt(tests[name], status, target.printed[name])
            culprit = next((name for name, status in target.tests.items() if status is Status.NOT_RUN), "")
            root, said = self._inside(target.root), self._call.launch.readable("\n".join(target.printed[""]))
            red = sum(status is Status.FAILED for status in target.tests.values())
            if self._call.exit_code is None and target is events.targets[-1]:
                status, test = (Status.NOT_RUN, tests[culprit]) if culprit else (Status.ERROR, Test("", root))
                output = "" if culprit or target.is_doc else self._unfinished(root, tests.values())
                yield Attempt(status, self._call.launch.stopped, test, output=output, overdue=self._checks.silence.hung)
            elif target.is_running and not is_last and (culprit or not was_serial):
                yield from self._crashed(target, tests.get(culprit))
            elif target.is_running or target.has_crashed or red != target.failures or (target.has_failed and not red):
                self._unexplained.append(f"{root} failed outside any test.\n{tail(said)}".strip())
        if self._call.exit_code and not any(target.has_failed for target in events.targets):
            self._unexplained.append(self._call.launch.readable(tail("\n".join(events.text))))
        if was_serial and not self._crashers and not any(target.is_running for target in events.targets):
            self._unexplained.append("A test program crashed, but not when its tests ran one at a time.")

    def _unfinished(self, root: str, ended: Collection[Test]) -> str:
        """Name the tests that have no outcome yet. The one that hangs is among them, since the other threads go on."""
        files, paths = self._runner.files, {root, *(test.file for test in ended)}
        written = (files.test_in(path, name) for path in sorted(paths) for name in self._sources.read(path).tests())
        names = [test.id for test in written if test not in ended]
        return f"These tests had no outcome yet: {listed(names)}." if names else ""

    def _crashed(self, target: Target, test: Test | None) -> Iterator[Attempt]:
        """Fail the test that crashed the program.

        If it is unknown, ask for a run on one thread, where libtest names it.
        """
        if test is None:
            self._is_serial = True
            return
        self._crashers.append(target.current)
        attempt = self._attempt(test, Status.FAILED, target.printed[target.current])
        yield replace(attempt, message=f"The test program ended during this test. {attempt.message}".strip())

    def _tests(self, target: Target) -> dict[str, Test]:
        if not target.is_doc:
            return {name: self._test(name, target) for name in target.tests}
        tests, counts = {}, Counter[tuple[str, str]]()
        examples = ((name, _EXAMPLE.fullmatch(name)) for name in target.tests)
        for line, name, found in sorted((int(found[3]), name, found) for name, found in examples if found):
            path, item = self._source(found[1], self._inside(target.root)), found[2] or ""
            counts[path, item] += 1
            function = self._sources.read(path).example_at(line) or f"{item} (example {counts[path, item]})".strip()
            tests[name] = self._runner.files.test_in(path, function)
        root = self._inside(target.root)
        return {name: tests.get(name) or self._runner.files.test_in(root, name) for name in target.tests}

    def _test(self, name: str, target: Target) -> Test:
        """Make a test from libtest's name for it, by following its modules to the file that defines it."""
        path, parts = self._inside(target.root), name.split("::")
        folder = posixpath.dirname(path)
        while len(parts) > 1:
            folder = joined(folder, parts[0])
            module = next((file for file in (f"{folder}.rs", f"{folder}/mod.rs") if (self._top / file).is_file()), None)
            if not module or self._sources.read(path).is_inline_module(parts[0]):
                break
            path, parts = module, parts[1:]
        test = self._runner.files.test_in(path, "::".join(parts))
        self._runner.names[test.id] = name
        return test

    def _attempt(self, test: Test, status: Status, lines: Sequence[str]) -> Attempt:
        printed = _FOREIGN_FRAME.sub("", self._call.launch.readable("\n".join(lines))).strip()
        if status is not Status.FAILED:
            return Attempt(status, printed if status is Status.SKIPPED else "", test)
        found = _PANIC.search(printed) or _OTHER_FAILURE.search(printed)
        message, where = (found[0] if found else "").strip(), ""
        if found and found.re is _PANIC:
            is_own = test.file.endswith(Path(found[1]).as_posix()) and not test.function.endswith(")")
            message, where = found[3].strip(), self._sources.read(test.file).line(int(found[2])) if is_own else ""
        start = found.start() if found else len(printed)
        return Attempt(
            status,
            shortened(re.sub(r"(?<=\.rs):\d+:\d+", "", message)),
            test,
            where=where,
            traceback=end_of(f"{printed[start:]}\n> {where}" if where else printed[start:]),
            output=end_of(printed[:start]),
            blocked=not _MISSING.isdisjoint(re.findall(r"^error\[(E\d+)\]", message)),
        )

    def _leave_out(self, errors: Sequence[dict[str, Any]]) -> dict[tuple[str, str], dict[str, Any]] | None:
        by_file = defaultdict[str, dict[int, dict[str, Any]]](dict)
        for error in errors:
            for span in (span for span in error["spans"] if span["is_primary"]):
                while span["expansion"]:
                    span = span["expansion"]["span"]
                by_file[self._source(span["file_name"], self._inside(str(self._call.cwd)))][span["line_start"]] = error
        return self._sources.leave_out(by_file)

    def _unbuilt(self, events: CargoEvents) -> Attempt:
        readable = self._call.launch.readable
        said = [line for line in events.said if not re.match(r" +[A-Z][a-z]+ing |warning", line)]
        errors = dict.fromkeys(error["message"] for error in events.errors if error["spans"])
        message = readable("\n".join(errors or said)).strip()
        rendered = readable("".join(dict.fromkeys(error["rendered"] for error in events.errors))).strip()
        if re.search(r"offline", message) and not errors:
            message = f"Its dependencies are not downloaded. Run `cargo fetch`.\n{message}"
        self._unexplained.append(rendered or message)
        return Attempt(
            Status.ERROR,
            shortened(f"It does not build: {message}"),
            traceback=end_of(rendered),
            blocked=any(map(_is_missing, events.errors)),
        )

    def _inside(self, absolute: str) -> str:
        path = Path(absolute or self._call.cwd).resolve()
        return joined("", path.relative_to(self._top).as_posix()) if path.is_relative_to(self._top) else ""

    def _source(self, name: str, near: str) -> str:
        """The repository's path for a file that the compiler names from the root of its workspace."""
        folders = (self._top / near, *(self._top / near).parents)
        return self._inside(next((str(folder / name) for folder in folders if (folder / name).is_file()), ""))


def _is_missing(error: dict[str, Any]) -> bool:
    return (error["code"] or {}).get("code") in _MISSING


def _split_arguments(arguments: Sequence[str], more: Sequence[str]) -> tuple[list[str], list[str]]:
    """Cargo's arguments and the test programs', without those that change how outcomes are printed."""
    parts: tuple[list[str], list[str]] = ([], [])
    for words in (iter(arguments), iter(more)):
        part = parts[0]
        for word in words:
            if word == "--":
                part = parts[1]
            elif word in ("--message-format", "--format", "--color"):
                next(words, None)
            elif not _HIDES_OUTCOMES.fullmatch(word):
                part.append(word)
    return parts
