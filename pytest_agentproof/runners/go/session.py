"""One call of `go test`, carried on until a test that panics or does not compile hides no other."""

import contextlib
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_agentproof.judge.attempts import Attempt, Status, Test
from pytest_agentproof.paths import within_any
from pytest_agentproof.runners.go.arguments import Arguments
from pytest_agentproof.runners.go.events import Events, Execution, Result
from pytest_agentproof.runners.go.failures import Failure, crash_in, failure_in, steady
from pytest_agentproof.runners.go.file import GoFile
from pytest_agentproof.runners.go.packages import FIELDS, Package, packages_in
from pytest_agentproof.runners.parsed import shortened
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.silence import OUTSIDE_TESTS, Point
from pytest_agentproof.runners.wrapping import Call
from pytest_agentproof.runtime.commands import tail
from pytest_agentproof.runtime.copy import Copy

if TYPE_CHECKING:
    from pytest_agentproof.runners.go.runner import GoRunner

_ROUNDS = 20
_RED = (Status.FAILED, Status.NOT_RUN)
_COMPILE_ERROR = re.compile(r"(?m)^(?:vet: )?(\S[^:\n]*\.go):(\d+):\d+: (.*)")
_MISSING = re.compile(
    r"undefined|no field or method|unknown field|(too many|not enough) arguments|assignment mismatch"
    r"|is not in (std|GOROOT)|no required module provides"
)
_OFFLINE = "module lookup disabled by GOPROXY=off"
_NO_UPDATES = dict.fromkeys(["UPDATE_SNAPS", "UPDATE_SNAPSHOTS"])


class Session:
    def __init__(self, runner: "GoRunner", call: Call, checks: Selection, copy: Copy) -> None:
        self._runner, self._call, self._checks, self._copy = runner, call, checks, copy
        self._arguments = Arguments.of([*call.arguments, *runner.suite.arguments])
        self._top = copy.top.resolve()
        self._is_whole, self._is_mixed = runner.is_whole(checks), runner.is_mixed(copy)
        self._overlay: dict[str, str] = {}
        """Files that stand in for those with declarations that do not compile."""
        self._printed = ""
        self._unexplained: list[str] = []
        self._has_run = False

    def attempts(self) -> Iterator[Attempt]:
        if not self._arguments.runs_tests:
            self._call.pass_on()
            return
        self._call.runs_tests = True
        listing = "\n".join(self._call.run(self._arguments.to_list(FIELDS)))
        if self._call.exit_code != 0:
            said = self._call.launch.stopped or self._said(tail(listing, 5, 500))
            yield Attempt(Status.ERROR, f"go could not list the packages: {said}", overdue=self._checks.silence.hung)
            self._call.finish(1, stderr=said)
            return
        packages = list(packages_in(listing, self._top))
        for package in packages:
            self._choose_tests(package)
        yield from self._run_all(packages)
        for test in (test for package in packages for test in package.waiting):
            yield Attempt(Status.NOT_RUN, "The run ended before this test.", test)
        self._call.finish(1 if self._unexplained else 0, self._printed, "\n".join(dict.fromkeys(self._unexplained)))
        used = {folder for package in packages for folder in package.used}
        files = (path for path in self._runner.patch.after.tree.files() if path.endswith(".go"))
        yield Attempt(Status.PASSED, loaded=frozenset(path for path in files if posixpath.dirname(path) in used))

    def _choose_tests(self, package: Package) -> None:
        package.tests = [
            self._runner.test_in(path, name) for path in package.files for name in self._read(path).tests()
        ]
        package.waiting = list(filter(self._is_wanted, package.tests))

    def _is_wanted(self, test: Test) -> bool:
        checks = self._checks
        if test.id in checks.without or within_any(test.file, self._runner.suite.excluded):
            return False
        if self._is_whole:  # a later step may hold the profile to a floor, which one shard's tests would miss
            return bool(self._arguments.get("coverprofile")) or not within_any(test.file, checks.ignore)
        is_named = checks.only is None or any(f"{name}/".startswith(f"{test.id}/") for name in checks.only)
        return is_named and within_any(test.file, checks.paths) and not within_any(test.file, checks.ignore)

    def _read(self, path: str) -> GoFile:
        file = str(self._top / path)
        return self._runner.parsed(Path(self._overlay.get(file, file)).read_bytes())

    def _run_all(self, packages: list[Package]) -> Iterator[Attempt]:
        if self._is_whole and all(package.waiting == package.tests for package in packages):
            if packages or self._runner.suite.run:  # a module may hold nothing but a list of tools
                yield from self._run(packages, self._arguments.packages)
        elif self._is_whole and (to_build := [package for package in packages if not package.tests]):
            yield from self._run(to_build)
        for _ in range(_ROUNDS):
            for group in _groups([package for package in packages if package.waiting]):
                yield from self._run(group) if self._call.exit_code is not None else ()

    def _run(self, packages: Sequence[Package], patterns: Sequence[str] | None = None) -> Iterator[Attempt]:
        events = self._go_test(packages, patterns)
        exit_code = self._call.exit_code
        for package in packages:
            result = events.results.get(package.name)
            if package.waiting and result and not result.is_unbuilt:
                yield from self._ran(package, result, events)
            elif exit_code == 0:
                package.waiting = []
            elif exit_code and package.waiting:
                yield from self._unbuilt(package, events.complaints_about(package.imports))
            elif exit_code and (not result or result.status is Status.FAILED):
                has_run = result and not result.is_unbuilt
                said = result.outside.printed if result and has_run else events.complaints_about(package.imports)
                self._unexplained.append(self._said(said) or f"{package.name} was not built.")
        failed = {name for name, result in events.results.items() if result.status is Status.FAILED}
        if exit_code and not (failed and failed <= {package.name for package in packages}):
            self._unexplained.append(self._said(events.complaints_about(failed)) or f"go exited with {exit_code}.")

    def _go_test(self, packages: Sequence[Package], patterns: Sequence[str] | None = None) -> Events:
        arguments, events, by_name = self._arguments, Events(), {package.name: package for package in packages}
        if patterns is None:
            patterns = arguments.packages if "command-line-arguments" in by_name else list(by_name)
        for line in self._call.run(arguments.to_test(patterns, **self._flags(packages)), _NO_UPDATES):
            if events.read(line):
                self._checks.silence.reached(self._waiting_for(events, by_name))
        self._printed += events.as_printed(as_json=bool(arguments.get("json")), verbose=bool(arguments.get("v")))
        self._has_run = True
        return events

    def _flags(self, packages: Sequence[Package]) -> dict[str, str | None]:
        flags: dict[str, str | None] = {"json": "true", "failfast": "false"}
        if not self._arguments.get("count") and "-count" not in self._call.env.get("GOFLAGS", ""):
            flags["count"] = "1"  # or else the results may come from Go's cache
        if any(package.waiting != package.tests for package in packages):
            flags["run"] = self._only([test.function for package in packages for test in package.waiting])
        if panicked := [name for package in packages for name in package.panicked]:
            flags["skip"] = "|".join("/".join(f"^{re.escape(part)}$" for part in name.split("/")) for name in panicked)
        if self._has_run:  # the first run's profile is the one that later steps read
            flags["coverprofile"] = None
        if self._is_mixed:
            flags["vet"] = "off"
        if self._overlay:
            overlay = self._call.launch.folder / "overlay.json"
            overlay.write_text(json.dumps({"Replace": self._overlay}))
            flags |= {"overlay": str(overlay), "gcflags": "-e"}
        return flags

    def _only(self, names: Sequence[str]) -> str:
        """A `-run` for those of these tests that the command's own `-run` selects."""
        in_variable = re.search(r"-run=(\S+)", self._call.env.get("GOFLAGS", ""))
        own = self._arguments.get("run") or (in_variable[1] if in_variable else "")
        functions, slash, subtests = own.partition("/")
        with contextlib.suppress(re.error):
            if "|" not in subtests:
                return (
                    f"^({'|'.join(sorted({name for name in names if re.search(functions, name)}))})${slash}{subtests}"
                )
        return own

    def _waiting_for(self, events: Events, packages: dict[str, Package]) -> Point:
        started = [(packages.get(name), each) for name, each in events.results.items() if each.status is Status.NOT_RUN]
        for package, result in started:
            if package and package.files and (running := result.running):
                test = self._test_of(running[0], package)
                return Point(test.id, test.file, test.id)
        for package, result in started:
            if package and package.files:
                step = "end" if result.executions else "start"
                return Point(f"the tests of {package.name} to {step}", package.files[0])
        return OUTSIDE_TESTS

    def _test_of(self, execution: Execution, package: Package) -> Test:
        function = (execution.parent or execution).name
        tests = [test for test in package.tests if test.function == function]
        tests = tests or [self._runner.test_in(package.files[0], function)]
        test = tests[(execution.parent or execution).number % len(tests)]
        return replace(test, id=test.id + execution.name.removeprefix(function)) if execution.parent else test

    def _ran(self, package: Package, result: Result, events: Events) -> Iterator[Attempt]:
        if self._call.exit_code is None and result.status is Status.NOT_RUN:
            yield from self._cut_short(package, result)
            return
        if result.status is Status.FAILED and not result.executions:
            failure = self._failure(result.outside.printed, package)
            said = failure.message or steady(tail(failure.output, 5, 500))
            yield from self._stopped(package, f"Its package failed before any test: {said}", failure)
            return
        culprits = result.culprits
        for execution in _reported(result, package):
            if execution.status is not Status.NOT_RUN or (execution.parent or execution) in culprits:
                yield self._attempt(execution, package, result)
        ended = [
            each
            for each in result.executions
            if not each.parent and (each.status is not Status.NOT_RUN or each in culprits)
        ]
        names = {self._test_of(each, package).id for each in ended if not self._goes_on(each, package, result, events)}
        package.waiting = [test for test in package.waiting if test.id not in names]
        if result.status is not Status.FAILED or result.came_to_its_end:
            yield from (Attempt(Status.DESELECTED, test=test, used=package.used) for test in package.waiting)
            package.waiting = []
        if result.status is Status.FAILED and not culprits and self._is_whole:
            self._look_outside_tests(package, result)

    def _goes_on(self, execution: Execution, package: Package, result: Result, events: Events) -> bool:
        """Whether a subtest crashed the program, and the test can be started again without that subtest."""
        red = (each for each in result.executions if each.parent is execution and each.status in _RED)
        last = next(reversed(list(red)), None)
        if not last or execution not in result.culprits or not events.can_skip or self._arguments.get("skip"):
            return False
        package.panicked.append(last.name)
        return True

    def _attempt(self, execution: Execution, package: Package, result: Result) -> Attempt:
        test, status = self._test_of(execution, package), execution.status
        if status is Status.PASSED:
            return Attempt(status, test=test, used=package.used)
        printed = execution.printed
        if (
            status is not Status.SKIPPED
            and not crash_in(printed)
            and (execution.parent or execution) in result.culprits
        ):
            printed += result.crash
        failure = self._failure(printed, package)
        message = failure.message or (steady(failure.output) if test.function.startswith("Example") else "")
        if status is Status.SKIPPED:
            return Attempt(status, shortened(message), test, used=package.used)
        if status is Status.NOT_RUN and not crash_in(printed):
            message = f"The test program exited during this test. {message}".strip()
        if is_forged := result.status is Status.PASSED:
            message = f"The test program exited with 0, but this test did not pass. {message}".strip()
        has_red_subtest = any(
            each.status in _RED and each.name.startswith(f"{execution.name}/") for each in result.executions
        )
        return Attempt(
            Status.ERROR if is_forged else Status.FAILED,
            shortened(message) or ("A subtest failed." if has_red_subtest else "It failed with no message."),
            test,
            where=failure.where,
            traceback=tail(failure.traceback, 200, 20_000),
            output=tail(failure.output, 200, 20_000),
            forged=is_forged,
            used=package.used,
        )

    def _look_outside_tests(self, package: Package, result: Result) -> None:
        """A package can also fail in `TestMain`, as for a leak. It mostly looks for one only if every test passed."""
        red = {each.name for each in _reported(result, package) if each.status is Status.FAILED}
        if red and result.came_to_its_end:
            if not any(self._read(path).has_main for path in package.files):
                return
            green = [test for test in package.tests if test.function not in red and self._is_wanted(test)]
            result = self._go_test([replace(package, waiting=green)]).results[package.name]
            if result.status is not Status.FAILED or any(each.status in _RED for each in result.executions):
                return
        last = result.executions[-1].printed if result.executions else ""
        failure = self._failure(result.outside.printed + crash_in(last), package)
        said = failure.message or tail(failure.output, 20, 2000)
        self._unexplained.append(f"{package.name} failed outside any test.\n{said}".strip())

    def _cut_short(self, package: Package, result: Result) -> Iterator[Attempt]:
        """The command was stopped while this package's tests ran."""
        silence, said = self._checks.silence, self._call.launch.stopped
        for execution in _reported(result, package):
            test = self._test_of(execution, package)
            is_overdue = silence.hung and silence.point.test == test.id
            if execution.status is not Status.NOT_RUN:
                yield self._attempt(execution, package, result)
            elif is_overdue or execution.parent:
                output = tail(self._failure(execution.printed, package).output)
                yield Attempt(Status.NOT_RUN, said, test, output=output, overdue=is_overdue)
            else:
                continue
            package.waiting = [each for each in package.waiting if each.id != test.id]
        if silence.hung and not silence.point.test and silence.point.file in package.files:
            package.waiting = []
            yield from (Attempt(Status.ERROR, said, Test("", file), overdue=True) for file in package.files)

    def _unbuilt(self, package: Package, complaints: str) -> Iterator[Attempt]:
        errors = defaultdict[str, dict[int, str]](dict)
        for file, line, message in _COMPILE_ERROR.findall(complaints):
            errors[self._path_of(file)].setdefault(int(line), message)
        stand_ins = {path: self._read(path).without(lines) for path, lines in errors.items() if path in package.files}
        is_curable = any(content != self._read(path).content for path, (content, _) in stand_ins.items())
        if not self._is_mixed or not is_curable or stand_ins.keys() != errors.keys():
            said = self._said(complaints)
            yield from self._stopped(package, steady(said) or "Its package was not built.", Failure(traceback=said))
            return
        for path, (content, tests) in stand_ins.items():
            stand_in = self._copy.supervisor.folder() / posixpath.basename(path)
            stand_in.write_bytes(content)
            self._overlay[str(self._top / path)] = str(stand_in)
            for line, name in tests.items():
                test, message = self._runner.test_in(path, name), f"It does not compile: {errors[path][line]}"
                if test in package.waiting:
                    package.waiting.remove(test)
                    yield Attempt(Status.ERROR, message, test, blocked=bool(_MISSING.search(message)))
                package.tests = [each for each in package.tests if each != test]

    def _stopped(self, package: Package, cause: str, failure: Failure) -> Iterator[Attempt]:
        files, package.waiting = {test.file for test in package.waiting}, []
        attempt = Attempt(
            Status.ERROR,
            shortened(cause),
            traceback=tail(failure.traceback, 200, 20_000),
            output=tail(failure.output, 200, 20_000),
            blocked=bool(_MISSING.search(cause)),
        )
        return (replace(attempt, test=Test("", file)) for file in sorted(files))

    def _failure(self, printed: str, package: Package) -> Failure:
        def line_at(file: str, number: int) -> str:
            path = posixpath.join(package.folder, posixpath.basename(file))
            return self._read(path).line(number) if path in package.files else ""

        return failure_in(self._call.launch.readable(printed), line_at)

    def _path_of(self, file: str) -> str:
        """Of a file as the compiler names it."""
        absolute = (self._call.cwd / self._arguments.get("C") / file).resolve()
        original = next((name for name, stand_in in self._overlay.items() if Path(stand_in) == absolute), absolute)
        return Path(self._call.launch.readable(str(original))).as_posix()

    def _said(self, text: str) -> str:
        return self._call.launch.readable(text).replace(_OFFLINE, "not downloaded; run `go mod download`").strip()


def _groups(packages: list[Package]) -> list[list[Package]]:
    """One command has one `-run` and one `-skip` for all its packages, which must start the waiting tests only."""
    names = {test.function for package in packages for test in package.waiting}
    unwanted = ({test.function for test in set(package.tests) - set(package.waiting)} for package in packages)
    apart = [p for p, others in zip(packages, unwanted, strict=True) if p.panicked or not names.isdisjoint(others)]
    return list(filter(None, [[p for p in packages if p not in apart], *([package] for package in apart)]))


def _reported(result: Result, package: Package) -> Iterator[Execution]:
    """A test of a testing library may print the failures of tests that it made up. Those do not fail its package."""
    functions = {test.function for test in package.tests}
    for each in result.executions:
        owner = each.parent or each
        is_real = owner.name in functions or (owner.status is Status.FAILED and result.status is Status.FAILED)
        if is_real and not (owner.status is Status.PASSED and each.status in _RED):
            yield each
