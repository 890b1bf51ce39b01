"""A pytest suite: where it is, which files are its test side, and how it is run."""

import json
import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from pytest_agentproof import pytest_config
from pytest_agentproof.contract.project import Role
from pytest_agentproof.git.patch import Patch, Side
from pytest_agentproof.git.repository import Change, Entry
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import Attempt, Status
from pytest_agentproof.paths import joined, within, within_any
from pytest_agentproof.pytest_config import Configuration
from pytest_agentproof.runners.pytest.doctests import examples_of, with_examples
from pytest_agentproof.runners.pytest.journal import Journal
from pytest_agentproof.runners.python.boundary import Boundary, holds_source, is_shipped, named_for_tests, under
from pytest_agentproof.runners.python.runner import PythonRunner
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import Suite
from pytest_agentproof.runtime.commands import Finished
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.processes import PROBES

# Beyond pytest's defaults, the usual names among those that `python -m unittest` finds.
_UNITTEST_NAMES = ("tests.py", "test.py", "tests_*.py", "test[A-Z0-9]*.py")
_LOOKS_LIKE_A_TEST = re.compile(r"(^|/)(test[^/]*|[^/]*_test|tests?/(.*/)?(?!conftest)[^/]*)\.py$")
_REWRITING = re.compile(r"--(snapshot-update|force-regen|regen-all)")
_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # sets of parameters must come out in the same order on each side
    "PYTHONPYCACHEPREFIX": "",  # bytecode kept outside the copy could outlive the source that it came from
}


class PytestRunner(PythonRunner):
    name = "pytest"
    usual_command = "pytest"
    shares_out = True

    def __init__(self, suite: Suite, patch: Patch) -> None:
        super().__init__(suite, patch)
        self._old, self._new = (_configuration(side.tree, suite.folder) for side in (patch.before, patch.after))

    @classmethod
    def recognise(cls, tree: Tree, project: str) -> Iterable[str]:
        """The project, and each folder in it that configures pytest, or is a distribution where none above does."""
        own = _configuration(tree, project)
        files = tree.read(path for path in tree.named(*pytest_config.FILES, "setup.py") if within(path, project))
        inner = {
            posixpath.dirname(path)
            for path, content in files.items()
            if pytest_config.section(path, content) is not None or (not own.options and path.endswith((".toml", ".py")))
        } - {project}
        tests = [path for path in tree.files(project) if "test" in path and _LOOKS_LIKE_A_TEST.search(path)]
        inner = {f for f in inner if any(within(path, f) for path in tests) or _names_tests(_configuration(tree, f))}
        outer = _names_tests(own) or any(not within_any(path, inner) for path in tests)
        return [*([project] if outer else []), *inner]

    def is_test_file(self, path: str) -> bool:
        return self.suite.has(path) and (self._boundary.is_test_file(path) or self._is_doctest_file(path))

    def usual_test_side(self, path: str) -> bool:
        return not within_any(path, self.suite.excluded) and (self._boundary.has(path) or self.is_test_file(path))

    def loads_unasked(self, module: str) -> bool:
        return super().loads_unasked(module) or module in f"{self._old} {self._new}"  # as with `-p`

    def _is_doctest_file(self, path: str) -> bool:
        return any(fnmatchcase(posixpath.basename(path), glob) for glob in self._doctest_globs)

    @cached_property
    def _doctest_globs(self) -> list[str]:
        return re.findall(r"--doctest-glob[= ,'\"\\]+([^\s'\",\\]+)", str(self._old.options.get("addopts", "")))

    @cached_property
    def _boundary(self) -> Boundary:
        """By both sides' configuration, so that a patch cannot turn a test into source."""
        return self._boundary_by(self._old, self._new)

    def _boundary_by(self, *configurations: Configuration) -> Boundary:
        patterns = [pattern for each in configurations for pattern in each.patterns]
        if "python_files" not in self._old.options:
            patterns += _UNITTEST_NAMES
        by_name = Boundary(self.suite.folder, tuple(dict.fromkeys(patterns)))
        undecided = [change.path for change in self.changes if not by_name.has(change.path)]
        named = {path for each in configurations for path in each.testpaths}
        touched = {path for path in named if any(under(file, path) for file in undecided)}
        return replace(by_name, testpaths=tuple(path for path in touched if not self._holds_source(path, by_name)))

    def _holds_source(self, testpath: str, by_name: Boundary) -> bool:
        if holds_source(testpath, (), by_name):
            return True
        if named_for_tests(testpath) and not is_shipped(testpath, self.suite.folder, (), self.metadata):
            return False
        old, new = self.patch.before.tree, self.patch.after.tree
        folder = re.sub(r"/?[^/]*[*?\[].*", "", testpath)  # up to the first wildcard
        files = [path for path in old.files(folder) or new.files(folder) if under(path, testpath)]
        markers = old.read(path for path in files if path.endswith("/__init__.py"))
        return holds_source(testpath, files, by_name, blank={path for path in markers if not markers[path].strip()})

    @cached_property
    def partial_changes(self) -> dict[str, tuple[str, str]]:
        was, now = (
            "\n".join(f"{name} = {value}" for name, value in each.options.items()) for each in (self._old, self._new)
        )
        paths = {self._old.path, self._new.path} if self._old != self._new else set()
        shared = (
            c.path for c in self.changes if c.path in paths and posixpath.basename(c.path) in pytest_config.SHARED
        )
        return dict.fromkeys(shared, (was, now))

    @cached_property
    def _changed_doctests(self) -> dict[Change, list[dict[str, str]]]:
        """Modules of the source whose examples differ, with the old and the new ones."""
        if "doctest" not in f"{self._old.options} {self._new.options}":
            return {}
        changes = [c for c in self.source_changes if c.status == "changed" and c.path.endswith(".py")]
        contents = [side.tree.read(c.path for c in changes) for side in (self.patch.before, self.patch.after)]
        examples = {c: [examples_of(each.get(c.path)) for each in contents] for c in changes if self.suite.has(c.path)}
        return {change: both for change, both in examples.items() if both[0] != both[1]}

    @cached_property
    def changed_scope(self) -> tuple[str, ...]:
        return (*super().changed_scope, *(change.path for change in self._changed_doctests))

    @cached_property
    def test_side_digest(self) -> str:
        options = [each.options for each in (self._old, self._new) if self.partial_changes]
        whole = [(change.path, change.old.blob, change.new.blob) for change in self.test_changes]
        return digest(whole, options, *self._changed_doctests.values())

    def overlay(self, tests: Side) -> dict[str, Entry | None]:
        is_old, files = tests.name == "before", super().overlay(tests)
        source = self.patch.after if is_old else self.patch.before
        # The contracts' conftest is reviewed with them, but pytest would load it here too.
        for change in (change for change in self.patch.changes if self.patch.role(change) is Role.CONFTEST):
            entry = change.old if is_old else change.new
            files[change.path] = entry if int(entry.mode) else None
        for change in self._claimed() if is_old else ():
            del files[change.path]
        for change, examples in self._changed_doctests.items():
            content = with_examples(source.tree.content(change.path) or b"", examples[0 if is_old else 1])
            files[change.path] = Entry(change.new.mode, self.patch.repository.store(content))
        if (path := (self._old if is_old else self._new).path) in self.partial_changes:
            # The rest of that file, dependencies included, belongs to the source, so pytest gets its own beside it.
            files[_beside(path)] = Entry("100644", self.patch.repository.store(tests.tree.content(path) or b""))
        return files

    def _claimed(self) -> list[Change]:
        """Changes to the base's source that only the patch's configuration calls tests, which would hide them."""
        was, now = self._boundary_by(self._old) if self._old != self._new else self._boundary, self._boundary
        doubtful = (c for c in self.test_changes if c.status != "added" and now.has(c.path) and not was.has(c.path))
        return [change for change in doubtful if not self.is_helper(change.path, self.patch.before)]

    @cached_property
    def _discovers_like_unittest(self) -> bool:
        """Whether the base has tests that `python -m unittest` finds and pytest's defaults do not."""
        if any("python_files" in each.options for each in (self._old, self._new)):
            return False
        for side in (self.patch.before, self.patch.after):
            if cases := side.tree.mentioning(["TestCase", "IsolatedAsyncioTestCase"], self.suite.folder, ["test*.py"]):
                return any(not posixpath.basename(path).startswith("test_") for path in cases)
        return False

    @cached_property
    def _uses_hypothesis(self) -> bool:
        """Giving it a seed imports it, which takes as long as starting pytest does."""
        return bool(self.patch.after.tree.mentioning(["hypothesis", "schemathesis"], self.patch.project, ["*.py"]))

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        self.lend_version_modules(copy)
        scratch = copy.supervisor.folder()
        # Copies, since this package may be installed in the checkout, from which a side must load nothing.
        for probe in (*PROBES.glob("pytest_*.py"), PROBES / "tracing.py", PROBES / "instrumenting.py"):
            shutil.copy(probe, scratch)
        (scratch / "journal").touch()
        (scratch / "request").write_text(json.dumps(self._request(checks, copy, scratch)), encoding="utf-8")
        command = [copy.python, str(scratch / "pytest_runner.py"), str(scratch / "request")]
        env = {**_ENVIRONMENT, **self.suite.invocation.env, **checks.env}
        journal, cwd = Journal(self.is_test_side, checks.limit_of), copy.top / self.suite.folder
        running = in_background(
            lambda: copy.run(command, timeout=checks.timeout, env=env, cwd=cwd, is_overdue=journal.is_overdue)
        )
        yield from filter(self._is_a_test, journal.follow(scratch / "journal", running))
        done = running.result()
        hidden = "pytest exited with 0" if done.exit_code == 0 else ""
        if journal.rewrites and checks.version == "after" and not _REWRITING.search(str(self._old.options)):
            hidden = "The patch has pytest rewrite snapshots to match"
        how = _how_it_ended(done, checks.timeout).replace(f"{copy.top}/", "")
        yield from journal.end(how, hidden=hidden, loaded=frozenset(each.source for each in done.loaded if each.source))
        if done.wrong_code:
            yield Attempt(Status.ERROR, done.wrong_code)

    def _is_a_test(self, attempt: Attempt) -> bool:
        """`testpaths` can name the contracts' folder."""
        return (
            self.patch.after.expectations.layout.role(self.patch.inside(attempt.test.file) or "") is not Role.CONTRACT
        )

    def _request(self, checks: Selection, copy: Copy, scratch: Path) -> dict[str, object]:
        path = (self._old if checks.version == "before" else self._new).path
        root = posixpath.dirname(path) if path else self.suite.folder
        is_mixed = copy.tree not in (self.patch.before.tree.id, self.patch.after.tree.id)
        file = copy.top / (_beside(path) if is_mixed and (copy.top / _beside(path)).is_file() else path)
        if not path:  # or pytest would look above the copy, and might find somebody else's
            (file := scratch / "pytest.ini").touch()
        arguments = ["-c", str(file), f"--rootdir={copy.top / root}", f"--confcutdir={copy.top / root}", "--color=no"]
        if self._discovers_like_unittest:
            arguments += ["-o", f"python_files=test*.py {' '.join(pytest_config.DEFAULT_PATTERNS)}"]
        return {
            "arguments": [*arguments, *self.suite.invocation.arguments],
            "top": str(copy.top),
            "prefix": f"{inside}/" if (inside := self.patch.inside(root)) else "",
            "journal": str(scratch / "journal"),
            "cache": str(copy.folder.path / "bytecode"),
            "run": scratch.parent.name,
            "paths": checks.paths,
            "ignore": [*checks.ignore, *self.suite.excluded],
            "only": None if checks.only is None else sorted(checks.only),
            "without": sorted(checks.without),
            "unskip": checks.unskip,
            "stop_at": sorted(checks.stop_at),
            "trace": checks.trace,
            "share": checks.share,
            "hypothesis": self._uses_hypothesis,
            # Only a changed file can have put hooks into the run.
            "watch": any(p.endswith(".py") or posixpath.basename(p) in pytest_config.FILES for p in self.support),
        }


def _configuration(tree: Tree, folder: str) -> Configuration:
    return pytest_config.in_force(folder, tree.read(pytest_config.candidates(folder)))


def _names_tests(configuration: Configuration) -> bool:
    options = configuration.options
    return "testpaths" in options or "python_files" in options or "doctest" in str(options)


def _beside(path: str) -> str:
    return joined(posixpath.dirname(path), f".agentproof.{posixpath.basename(path)}")


def _how_it_ended(done: Finished, timeout: float) -> str:
    if done.timed_out:
        return f"pytest reached its limit of {timeout:.0f} s and was stopped."
    if done.failure:
        return f"pytest was stopped. {done.failure}"
    lines = [line.removeprefix("E ").strip() for line in done.stderr.splitlines() if _is_reason(line)]
    lines += re.findall(r"(?m)^INTERNALERROR> (\w.*)", f"{done.stdout}\n{done.stderr}")
    return f"pytest ended with exit code {done.exit_code}" + (f": {lines[-1][:500]}" if lines else ".")


def _is_reason(line: str) -> bool:
    return line.startswith(("E ", "Exit:")) or ("error" in line.lower() and ": " in line and not line.startswith(" "))
