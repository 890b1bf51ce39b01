"""One call of `go test`."""

import contextlib
import posixpath
import re
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_agentproof.judge.attempts import Attempt, Status, Test
from pytest_agentproof.paths import within_any
from pytest_agentproof.runners.compiling import Sources
from pytest_agentproof.runners.go.arguments import Arguments
from pytest_agentproof.runners.go.events import GoEvents, PackageResult
from pytest_agentproof.runners.go.failures import steady
from pytest_agentproof.runners.go.file import parsed
from pytest_agentproof.runners.go.outcomes import Outcomes, obstacle
from pytest_agentproof.runners.go.packages import FIELDS, GoPackage, packages_in
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.silence import OUTSIDE_TESTS, Point
from pytest_agentproof.runners.wrapping import ToolCall, ToolSession, WrappedRunner
from pytest_agentproof.runtime.commands import tail
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.lines import COVERAGE_VARIABLE

_ROUNDS = 20
_COMPILE_ERROR = re.compile(r"(?m)^(?:vet: )?(\S[^:\n]*\.go):(\d+):\d+: (.*)")
_OFFLINE = "module lookup disabled by GOPROXY=off"
_NO_UPDATES = dict.fromkeys(["UPDATE_SNAPS", "UPDATE_SNAPSHOTS"])


class GoSession(ToolSession):
    def __init__(self, runner: WrappedRunner, call: ToolCall, checks: Selection, copy: Copy) -> None:
        super().__init__(runner, call, checks, copy)
        self._arguments = Arguments.of([*call.arguments, *runner.suite.arguments])
        self._sources = Sources(self._top, lambda _, content: parsed(content))
        self._has_run = self._has_left_out = False

    @property
    def runs_tests(self) -> bool:
        return self._arguments.runs_tests

    def _attempts(self) -> Iterator[Attempt]:
        listing = "\n".join(self._call.run(self._arguments.to_list(FIELDS)))
        if self._call.exit_code != 0:
            said = self._call.launch.stopped or self._said(tail(listing, 5, 500))
            yield Attempt(Status.ERROR, f"go could not list the packages: {said}", overdue=self._checks.silence.hung)
            self._unexplained.append(said)
            return
        packages = list(packages_in(listing, self._top))
        for package in packages:
            self._choose_tests(package)
        yield from self._run_all(packages)
        for test in (test for package in packages for test in package.waiting):
            yield Attempt(Status.NOT_RUN, "The run ended before this test.", test)
        used = {folder for package in packages for folder in package.used}
        files = (path for path in self._runner.patch.after.tree.files() if path.endswith(".go"))
        yield Attempt(Status.PASSED, loaded=frozenset(path for path in files if posixpath.dirname(path) in used))

    def _choose_tests(self, package: GoPackage) -> None:
        package.tests = [
            self._runner.files.test_in(path, name)
            for path in package.files
            for name in self._sources.read(path).tests()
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

    def _run_all(self, packages: list[GoPackage]) -> Iterator[Attempt]:
        if self._is_whole and all(package.waiting == package.tests for package in packages):
            if packages or self._runner.suite.run:  # a module may hold nothing but a list of tools
                yield from self._run(packages, self._arguments.packages)
        elif self._is_whole and (to_build := [package for package in packages if not package.tests]):
            yield from self._run(to_build)
        for _ in range(_ROUNDS):
            for group in _groups([package for package in packages if package.waiting]):
                yield from self._run(group) if self._call.exit_code is not None else ()

    def _run(self, packages: Sequence[GoPackage], patterns: Sequence[str] | None = None) -> Iterator[Attempt]:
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

    def _go_test(self, packages: Sequence[GoPackage], patterns: Sequence[str] | None = None) -> GoEvents:
        arguments, events, by_name = self._arguments, GoEvents(), {package.name: package for package in packages}
        if patterns is None:
            patterns = arguments.packages if "command-line-arguments" in by_name else list(by_name)
        with self._counting_lines(packages) as cover:
            for line in self._call.run(arguments.to_test(patterns, **self._flags(packages) | cover), _NO_UPDATES):
                if events.read(line):
                    self._checks.silence.reached(self._waiting_for(events, by_name))
        self._printed += events.as_printed(as_json=bool(arguments.get("json")), verbose=bool(arguments.get("v")))
        self._has_run = True
        return events

    @contextlib.contextmanager
    def _counting_lines(self, packages: Sequence[GoPackage]) -> Iterator[dict[str, str | None]]:
        """In a run that only measures, yield the flags for a profile of the changed packages, and leave it there."""
        if not (folder := self._checks.env.get(COVERAGE_VARIABLE)):
            yield {}
            return
        changed = {posixpath.dirname(each.path) for each in self._runner.patch.changes if each.path.endswith(".go")}
        counted = {name: at for package in packages for name, at in package.imports.items() if at in changed}
        profile = Path(folder, f"{uuid.uuid4().hex}.cover")
        profile.touch()
        yield {"coverprofile": str(profile), "coverpkg": ",".join(counted) or None}
        blocks = (line.rpartition("/") for line in profile.read_text("utf-8").splitlines())
        by_path = (posixpath.join(counted[name], rest) for name, _, rest in blocks if name in counted)
        profile.write_text("\n".join(by_path), "utf-8")

    def _flags(self, packages: Sequence[GoPackage]) -> dict[str, str | None]:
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
        if self._has_left_out:  # the compiler then names all errors at once
            flags["gcflags"] = "-e"
        return flags

    def _only(self, names: Sequence[str]) -> str:
        """Return a `-run` pattern for those of these tests that the command's own `-run` selects."""
        in_variable = re.search(r"-run=(\S+)", self._call.env.get("GOFLAGS", ""))
        own = self._arguments.get("run") or (in_variable[1] if in_variable else "")
        functions, slash, subtests = own.partition("/")
        with contextlib.suppress(re.error):
            if "|" not in subtests:
                return (
                    f"^({'|'.join(sorted({name for name in names if re.search(functions, name)}))})${slash}{subtests}"
                )
        return own

    def _outcomes(self, package: GoPackage, result: PackageResult) -> Outcomes:
        return Outcomes(package, result, self._sources, self._runner.files.test_in, self._call.launch.readable)

    def _waiting_for(self, events: GoEvents, packages: dict[str, GoPackage]) -> Point:
        started = [(packages.get(name), each) for name, each in events.results.items() if each.status is Status.NOT_RUN]
        for package, result in started:
            if package and package.files and (running := result.running):
                test = self._outcomes(package, result).test_of(running[0])
                return Point(test.id, test.file, test.id)
        for package, result in started:
            if package and package.files:
                step = "end" if result.executions else "start"
                return Point(f"the tests of {package.name} to {step}", package.files[0])
        return OUTSIDE_TESTS

    def _ran(self, package: GoPackage, result: PackageResult, events: GoEvents) -> Iterator[Attempt]:
        outcomes, has_failed = self._outcomes(package, result), result.status in (Status.FAILED, Status.NOT_RUN)
        if self._call.exit_code is None and result.status is Status.NOT_RUN:
            yield from self._cut_short(outcomes)
            return
        if has_failed and not result.executions:
            failure = outcomes.failure(result.outside.printed)
            said = failure.message or steady(tail(failure.output, 5, 500))
            yield from _stopped(package, replace(failure, message=f"Its package failed before any test: {said}"))
            return
        ended = outcomes.ended()
        yield from map(outcomes.attempt, ended)
        done = {outcomes.test_of(each).id for each in ended}
        if events.can_skip and not self._arguments.get("skip"):  # then the subtests after one that crashed can run
            for culprit in result.culprits:
                if subtest := result.last_red_below(culprit):
                    package.panicked.append(subtest.name)
                    done.discard(outcomes.test_of(culprit).id)
        package.waiting = [test for test in package.waiting if test.id not in done]
        if not has_failed or result.came_to_its_end:
            yield from (Attempt(Status.DESELECTED, test=test, used=package.used) for test in package.waiting)
            package.waiting = []
        if has_failed and self._is_whole and not any(each in result.culprits for each in ended):
            self._look_outside_tests(outcomes)

    def _look_outside_tests(self, outcomes: Outcomes) -> None:
        """Look for a failure in `TestMain`, such as a leak check. Most such checks run only if every test passed."""
        package, result = outcomes.package, outcomes.result
        red = {each.name for each in outcomes.ended() if each.is_red}
        if red and result.came_to_its_end:
            if not any(self._sources.read(path).has_main for path in package.files):
                return
            green = [test for test in package.tests if test.function not in red and self._is_wanted(test)]
            result = self._go_test([replace(package, waiting=green)]).results[package.name]
            if result.status is not Status.FAILED or any(each.status is Status.FAILED for each in result.executions):
                return
        failure = outcomes.failure(result.crash or result.outside.printed)
        said = failure.message or tail(failure.output, 20, 2000)
        self._unexplained.append(f"{package.name} failed outside any test.\n{said}".strip())

    def _cut_short(self, outcomes: Outcomes) -> Iterator[Attempt]:
        """Yield the attempts of a package whose tests were running when the command was stopped."""
        package, silence, said = outcomes.package, self._checks.silence, self._call.launch.stopped
        for execution in outcomes.reported():
            test = outcomes.test_of(execution)
            is_overdue = silence.hung and silence.point.test == test.id
            if execution.status is not Status.NOT_RUN:
                yield outcomes.attempt(execution)
            elif is_overdue or execution.parent:
                output = tail(outcomes.failure(execution.printed).output)
                yield Attempt(Status.NOT_RUN, said, test, output=output, overdue=is_overdue)
            else:
                continue
            package.waiting = [each for each in package.waiting if each.id != test.id]
        if silence.hung and not silence.point.test and silence.point.file in package.files:
            package.waiting = []
            yield from (Attempt(Status.ERROR, said, Test("", file), overdue=True) for file in package.files)

    def _unbuilt(self, package: GoPackage, complaints: str) -> Iterator[Attempt]:
        errors = self._leave_out(complaints, package.files) if self._is_mixed else None
        if errors is None:
            said = self._said(complaints)
            yield from _stopped(
                package, Attempt(Status.ERROR, steady(said) or "Its package was not built.", traceback=said)
            )
            return
        for test in package.waiting:
            if error := errors.get((test.file, test.function)):
                yield obstacle(Attempt(Status.ERROR, f"It does not compile: {error}"), test)
        package.tests = [test for test in package.tests if (test.file, test.function) not in errors]
        package.waiting = [test for test in package.waiting if test in package.tests]

    def _leave_out(self, complaints: str, files: Sequence[str]) -> dict[tuple[str, str], str] | None:
        """Leave out the tests that do not compile. Return None if that cannot help, as for an error in the source."""
        paths, errors = {self._top / path: path for path in files}, defaultdict[str, dict[int, str]](dict)
        for file, line, message in _COMPILE_ERROR.findall(complaints):
            if not (path := paths.get((self._call.cwd / self._arguments.get("C") / file).resolve())):
                return None
            errors[path].setdefault(int(line), message)
        self._has_left_out = True
        return self._sources.leave_out(errors)

    def _said(self, text: str) -> str:
        return self._call.launch.readable(text).replace(_OFFLINE, "not downloaded; run `go mod download`").strip()


def _stopped(package: GoPackage, failure: Attempt) -> list[Attempt]:
    files, package.waiting = {test.file for test in package.waiting}, []
    return [obstacle(failure, Test("", file)) for file in sorted(files)]


def _groups(packages: list[GoPackage]) -> list[list[GoPackage]]:
    """Group the packages into commands. Each has one `-run` and one `-skip`, which must start only waiting tests."""
    names = {test.function for package in packages for test in package.waiting}
    unwanted = ({test.function for test in set(package.tests) - set(package.waiting)} for package in packages)
    apart = [p for p, others in zip(packages, unwanted, strict=True) if p.panicked or not names.isdisjoint(others)]
    return list(filter(None, [[p for p in packages if p not in apart], *([package] for package in apart)]))
