"""Reading what `cargo test --message-format=json` prints. Cargo's part is JSON; the tests' part is libtest's text."""

import contextlib
import json
import re
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

from pytest_agentproof.judge.attempts import Status
from pytest_agentproof.runners.outcomes import last_lines

_STATUS = {"ok": Status.PASSED, "FAILED": Status.FAILED, "ignored": Status.SKIPPED}
_START = re.compile(r"test (.+?)(?: - (?:should panic|compile|compile fail))? \.\.\. (.*)")
_OUTCOME = re.compile(r"(ok|FAILED)$|^(ignored)(?:, (.*))?$")
_SUMMARY = re.compile(r"test result: \w+\. \d+ passed; (\d+) failed; \d+ ignored; \d+ measured; (\d+) filtered out")


@dataclass
class Target:
    """The output of one test program, or of a crate's documentation examples."""

    root: str
    """The absolute path of its first source file."""
    is_doc: bool = False
    tests: dict[str, Status] = field(default_factory=dict)
    printed: defaultdict[str, deque[str]] = field(default_factory=lambda: defaultdict(last_lines))
    """What each test printed. Lines that belong to no test are under the empty name."""
    is_running: bool = False
    """The program has announced its tests, and has not printed their summary yet."""
    failures: int = 0
    filtered: int = 0
    has_failed: bool = False
    has_crashed: bool = False
    current: str = ""
    """The test that later lines belong to. On one thread, libtest names a test as it starts."""

    def read(self, line: str) -> bool:
        """Read a line, and return whether it is a sign of progress."""
        if re.fullmatch(r"running \d+ tests?", line) and not self.is_running:
            self.is_running = True
        elif found := _SUMMARY.match(line):
            self.is_running, self.current = False, ""
            self.failures, self.filtered = self.failures + int(found[1]), self.filtered + int(found[2])
            self.tests = {name: Status.PASSED if s is Status.NOT_RUN else s for name, s in self.tests.items()}
        elif (found := re.fullmatch(r"---- (.+) stdout ----", line)) and found[1] in self.tests:
            self.current = found[1]
        elif line in ("failures:", "successes:"):
            self.current = line
        elif self.current == "failures:" and line.startswith("    "):
            self.tests[line.strip()] = Status.FAILED
        elif re.match(r"error: (doc)?test failed", line):
            self.has_failed = True
        elif self.has_failed:
            self.has_crashed |= "process didn't exit successfully" in line
            self.printed[""] += re.findall(r"didn't exit successfully: .*\((.*)\)$", line)
        else:
            return self._read_test(line)
        return True

    def _read_test(self, line: str) -> bool:
        found = _START.fullmatch(line) if self.tests.get(self.current) in (None, Status.NOT_RUN) else None
        if found:
            self.current, line = found[1], found[2]
            self.tests[self.current] = Status.NOT_RUN
        # What a test's child process prints can come between its name and its outcome.
        if self.tests.get(self.current) is Status.NOT_RUN and (outcome := _OUTCOME.search(line)):
            self.tests[self.current] = _STATUS[outcome[1] or outcome[2]]
            self.printed[self.current].append(outcome[3] or "")
            self.current = ""
            return True
        self.printed[self.current].append(line)
        return bool(found)


class CargoEvents:
    """The output of one `cargo test`, read line by line."""

    def __init__(self) -> None:
        self.targets: list[Target] = []
        self.errors: list[dict[str, Any]] = []
        """The compiler's errors, as `rustc --error-format=json` gives them."""
        self.said = last_lines()
        """What Cargo printed before any test program."""
        self.text = last_lines()
        """All the output except the JSON lines."""
        self._programs: dict[str, str] = {}
        self._libraries: dict[str, str] = {}

    def read(self, line: str) -> bool:
        """Read a line, and return whether it is a sign of progress."""
        if not self.targets and line.startswith('{"reason":'):
            with contextlib.suppress(ValueError):
                self._note(json.loads(line))
            return True
        self.text.append(line)
        if target := self._target_in(line):
            self.targets.append(target)
        elif self.targets:
            return self.targets[-1].read(line)
        else:
            self.said.append(line)
        return True

    def _note(self, event: dict[str, Any]) -> None:
        if event["reason"] == "compiler-message" and event["message"]["level"] == "error":
            self.errors.append(event["message"])
        elif event["reason"] == "compiler-artifact":
            target = event["target"]
            if event["executable"] and event["profile"]["test"]:
                self._programs[re.split(r"[/\\]", event["executable"])[-1]] = target["src_path"]
            if target.get("doctest"):
                self._libraries[target["name"].replace("-", "_")] = target["src_path"]

    def _target_in(self, line: str) -> Target | None:
        if found := re.fullmatch(r"   Doc-tests (\S+)", line):
            return Target(self._libraries.get(found[1].replace("-", "_"), ""), is_doc=True)
        names = (name for name in self._programs if name in line) if line.startswith("     Running ") else ()
        return next((Target(self._programs[name]) for name in names), None)
