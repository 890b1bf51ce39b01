"""A run's events in order, with each call joined to its result, in memory that does not grow with their text."""

import json
import sys
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pytest_agentproof.agent.activity import Act, acts_of, acts_of_command, is_rooted, resolved, with_outcome
from pytest_agentproof.agent.events import Call, CallStatus, Effect, Event, Message, Result, RunInfo, Skipped
from pytest_agentproof.agent.programs import Kind
from pytest_agentproof.agent.readers import open_log
from pytest_agentproof.grouping import grouped

LONGEST_TEXT = 2000
_LONGEST_MESSAGE = 50_000
_KEPT_WHOLE = 2000
"""In a long run, only so many events at each end keep their arguments and output."""
_GIST = 160
_MOST_REASONS = 20
_SCRATCH = ("/tmp/", "/private/", "/var/folders/", "/dev/", "~", "$")
_NOT_THE_PROJECT = frozenset((".git", ".agentproof", "__pycache__", "node_modules", ".pytest_cache", ".venv"))
_OF_FILES = (Kind.READ, Kind.EDIT)
_CANONICAL = json.JSONEncoder(sort_keys=True, ensure_ascii=False, default=str)
_CAPTIONS = frozenset({"description", "explanation", "justification", "reasoning", "thought"})


@dataclass(slots=True, eq=False)
class Step:
    """A message, or a call with its result."""

    kind: Literal["user", "agent", "call"]
    text: str
    """The message, or the call's subject on one line."""
    time: float | None
    thread: str
    run: str
    number: int = 0
    """The step's place in the timeline, from 1."""
    id: str = ""
    tool: str = ""
    arguments: str = ""
    fingerprint: int | None = None
    """Equal for calls with the same tool and arguments. None where those were not recorded."""
    status: CallStatus = CallStatus.UNKNOWN
    exit_code: int | None = None
    output: str = ""
    ended: float | None = None
    tree: str = ""
    own_acts: tuple[Act, ...] = ()
    effects: tuple[Act, ...] = ()

    @property
    def acts(self) -> tuple[Act, ...]:
        return self.own_acts + self.effects


@dataclass
class Timeline:
    path: Path
    format: str
    session: RunInfo = field(default_factory=RunInfo)
    steps: list[Step] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    def runs(self) -> list[list[Step]]:
        return list(grouped(self.steps, lambda step: step.run).values())


def _without_caption(call: Call, acts: tuple[Act, ...]) -> str:
    """A call's arguments without those that only describe it. Empty if it has none of those."""
    if not isinstance(call.arguments, dict) or _CAPTIONS.isdisjoint(call.arguments):
        return ""
    # For an unknown tool, such as one that files tickets, a description may be the very content.
    captions = _CAPTIONS if acts else _CAPTIONS - {"description"}
    rest = {key: value for key, value in call.arguments.items() if key not in captions}
    return _CANONICAL.encode(rest) if rest else ""


def read_timeline(path: Path, *, whole: bool = False) -> Timeline:
    """Read a log. With `whole`, no text is cut, and memory grows with the log."""
    log, reader = open_log(path)
    builder = _Builder(Timeline(log.path, reader.name), whole)
    for event in reader.read(log):
        builder.add(event)
    timeline = builder.timeline
    timeline.skipped += log.skipped
    timeline.steps = _in_order(timeline.steps) if reader.ordered else _by_time(timeline.steps)
    for number, step in enumerate(timeline.steps, 1):
        step.number = number
    return timeline


def _in_order(steps: list[Step]) -> list[Step]:
    """Merge the threads by time. Each keeps its own order, even where the clock went back."""
    clocks: dict[str, float] = {}
    latest = 0.0

    def place(step: Step) -> float:
        nonlocal latest
        latest = clocks[step.thread] = max(clocks.get(step.thread, 0.0), step.time or latest)
        return latest

    return sorted(steps, key=place)


def _by_time(steps: list[Step]) -> list[Step]:
    """Sort steps by time, and drop the messages that nested spans repeat."""
    ordered: list[Step] = []
    for step in sorted(steps, key=lambda step: step.time or 0.0):
        if step.kind == "call" or not ordered or (ordered[-1].kind, ordered[-1].text) != (step.kind, step.text):
            ordered.append(step)
    return ordered


def cut(text: str, limit: int = LONGEST_TEXT) -> str:
    """Shorten a text to its two ends: output starts with its first error and ends with its summary."""
    if len(text) <= limit:
        return text
    half = (limit - 40) // 2
    return f"{text[:half]} … ({len(text) - 2 * half:,} characters left out) … {text[-half:]}"


def well_formed(text: str) -> str:
    """Escape lone surrogates, which cannot be written as UTF-8. Agents cut output in the middle of an emoji."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


class _Builder:
    def __init__(self, timeline: Timeline, whole: bool) -> None:
        self.timeline = timeline
        self._whole = whole
        self._calls: dict[str, Step] = {}
        self._recent: deque[Step] = deque()
        self._last_words: dict[tuple[str, str], Step] = {}

    def add(self, event: Event) -> None:
        match event:
            case Call():
                self._calls[event.id] = self._append(self._call(event))
            case Result() if step := self._calls.get(event.call):
                self._finish(step, event)
            case Message() if event.text.strip():
                self._say(event)
            case Effect() if step := self._calls.get(event.result.call):
                self._add_effect(step, event)
            case Result() | Effect():
                self._skip("result without a call")
            case RunInfo():
                facts = zip(self.timeline.session, event, strict=True)
                self.timeline.session = RunInfo(*(known or new[:500] for known, new in facts))
            case Skipped():
                self._skip(event.reason[:80])

    def _skip(self, reason: str) -> None:
        skipped = self.timeline.skipped
        skipped[reason if reason in skipped or len(skipped) < _MOST_REASONS else "other"] += 1

    def _cut(self, text: str, limit: int = LONGEST_TEXT) -> str:
        return text if self._whole else cut(text, limit)

    def _say(self, message: Message) -> None:
        step = Step(message.role, self._cut(message.text, _LONGEST_MESSAGE), message.time, message.thread, message.run)
        # Only an agent's last message is searched for claims, so only that one is kept long.
        if earlier := self._last_words.get((message.role, message.thread)):
            earlier.text = self._cut(earlier.text)
        self._last_words[message.role, message.thread] = self._append(step)

    def _call(self, call: Call) -> Step:
        recorded = call.arguments is not None
        arguments = call.arguments if isinstance(call.arguments, str) else _CANONICAL.encode(call.arguments)
        acts = acts_of(call)
        subject = self._subject(acts) or (_one_line(arguments) if call.arguments else "")
        step = Step("call", subject, call.time, call.thread, call.run)
        step.id, step.tool, step.own_acts = call.id, sys.intern(call.tool[:200]), self._in_project(acts)
        if recorded:
            step.arguments, step.fingerprint = (
                self._cut(arguments),
                hash((call.tool, _without_caption(call, acts) or arguments)),
            )
        return step

    def _subject(self, acts: tuple[Act, ...]) -> str:
        if acts and acts[0].kind is Kind.COMMAND:
            return _one_line(acts[0].subject)
        paths = [act.subject for act in acts if act.kind in _OF_FILES]
        return _one_line(", ".join(_from_root(path, self.timeline.session.cwd) for path in paths))

    def _in_project(self, acts: tuple[Act, ...]) -> tuple[Act, ...]:
        """Make paths relative to the project's root, and drop edits to scratch files and the agent's own notes."""
        root, kept = self.timeline.session.cwd, []
        for act in acts:
            if act.kind not in _OF_FILES:
                kept.append(act)
            elif _is_project_file(path := _from_root(act.subject, root), root) or act.kind is Kind.READ:
                kept.append(Act(act.kind, path, act.exit))
        return tuple(kept)

    def _finish(self, step: Step, result: Result) -> None:
        if result.status is CallStatus.UNKNOWN and step.status is not CallStatus.UNKNOWN:
            return
        step.status, step.exit_code, step.ended = result.status, result.exit_code, result.time
        step.output, step.tree = self._cut(result.output), sys.intern(result.tree[:64])
        step.own_acts = tuple([with_outcome(act, result) for act in step.own_acts])

    def _add_effect(self, step: Step, effect: Effect) -> None:
        cwd = self.timeline.session.cwd
        acts = acts_of_command(effect.command, cwd) if effect.command else ()
        acts += tuple(Act(Kind.EDIT, resolved(path, cwd)) for path in effect.edited)
        step.effects += tuple(with_outcome(act, effect.result) for act in self._in_project(acts))
        step.text = self._subject(step.acts) or step.text

    def _append(self, step: Step) -> Step:
        self.timeline.steps.append(step)
        if len(self.timeline.steps) > _KEPT_WHOLE and not self._whole:
            self._recent.append(step)
        if len(self._recent) > _KEPT_WHOLE:
            old = self._recent.popleft()
            old.text, old.arguments = cut(old.text, _GIST), ""
            old.output = cut(old.output, _GIST) if old.status is CallStatus.ERROR else ""
        return step


def _from_root(path: str, root: str) -> str:
    return path.removeprefix(root.replace("\\", "/").rstrip("/") + "/") if root else path


def _is_project_file(path: str, root: str) -> bool:
    """Whether a path is in the project. With no known root, all but the usual scratch folders count."""
    outside = is_rooted(path) and (bool(root) or path.startswith(_SCRATCH) or "/.claude/" in path)
    return not outside and not path.startswith("../") and _NOT_THE_PROJECT.isdisjoint(path.split("/"))


def _one_line(text: str) -> str:
    line = " ".join(text[: _GIST * 2].split())
    if len(line) > _GIST:
        return f"{line[: _GIST - 1]}…"
    return text if line == text else line  # the same object where it can be: there may be a great many
