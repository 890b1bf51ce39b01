"""Changed Python functions: where to compare each, and which of the differences to report."""

import base64
import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice
from pathlib import PurePosixPath

from pytest_agentproof.analysis.differences import pinning
from pytest_agentproof.analysis.differences.calls import Call, Signature, Trial
from pytest_agentproof.analysis.differences.changes import ChangedModule
from pytest_agentproof.analysis.differences.comparing import excerpts, steady
from pytest_agentproof.analysis.differences.findings import KEPT, Findings
from pytest_agentproof.analysis.differences.neighbours import Hints, interleaved
from pytest_agentproof.analysis.differences.recording import Frame, Recording, record
from pytest_agentproof.analysis.differences.replay import Answer, Pair, Setting
from pytest_agentproof.analysis.differences.search import Search, run
from pytest_agentproof.analysis.differences.values import Pickled, from_recipe, parts
from pytest_agentproof.record.differences import Difference
from pytest_agentproof.runners.checks import Checks
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.confinement import why_unavailable

_MOST_SUBJECTS = 40
_MOST_ENTRIES = 2
"""How many of the public calls that lead to a changed function are compared besides."""
_MOST_CALLS, _MOST_BYTES = 1000, 300_000
"""Of the checks' calls to one function, the smallest first."""
_INPUTS, _FEWEST_INPUTS, _MOST_INPUTS = 6000, 300, 1500
_FEWEST_SECONDS = 0.5
_REPEATS = 4
"""In each of two new processes. A tossed coin then shows as a difference once in 500,000 times."""
_MORE_HASH_SEEDS = range(3, 11)
"""A set of two keeps its order under the first three seeds once in four times, and under all once in 1,000."""
_HANG_SECONDS = 2.0
_UNCALLED = "is called by no passing check"
_UNSEEN = "was not seen to be called, but only --differences=require watches a busy test to its end"
_UNCARRIED = "has arguments that cannot be carried to the base"


class Functions:
    def __init__(self, checks: Checks, modules: Sequence[ChangedModule], hints: Hints, findings: Findings) -> None:
        self.checks, self.patch, self.hints, self.findings = checks, checks.pool.patch, hints, findings
        self.modules = {module.path: module for module in modules}
        self.recording = Recording()
        self._seeds: dict[str, list[Call] | str] = {}
        """By subject: the checks' calls, or why there are none."""

    def compare(self, ids: Collection[str], seconds: float, *, whole: bool) -> None:
        """`seconds` is for all searches together. `whole` has a busy test watched to its end."""
        if reason := why_unavailable():
            for subject in self._changed.values():
                self.findings.skip(subject, f"is not called. {reason.removesuffix('.')}")
            return
        try:
            self.recording = record(self.checks, ids, list(self.modules.values()), whole=whole)
            self._clean()
            with self._pair(0) as pair, self._hypothesis_in_scratch():
                searches = list(self._searches(pair, seconds))
                suspects = {search: self._suspects(search) for search in searches}
                pair.before.require_own_code()
                pair.after.require_own_code()
            self._confirm([trial for trials in suspects.values() for trial in trials])
            self._rule_out_sets(list(suspects.values()))
            for search, trials in suspects.items():
                self._count(search)
                self._report(search, trials)
        except SideError as error:
            for subject in self._changed.values():
                self.findings.skip(subject, f"could not be run: {error}")

    def _clean(self) -> None:
        for setting in self._settings:
            setting.copy.switch_to(setting.copy.spec.tree)

    @contextlib.contextmanager
    def _hypothesis_in_scratch(self) -> Iterator[None]:
        from pytest_agentproof.analysis.differences.drawing import isolated

        with isolated(self._settings[1].copy.supervisor.folder()):
            yield

    def _pair(self, hash_seed: int) -> Pair:
        return Pair(self._settings, hash_seed)

    @cached_property
    def _settings(self) -> list[Setting]:
        subjects = [each for each in dict.fromkeys([*self._changed.values(), *self._frames]) if not self._bar(each)]
        return [
            Setting(
                self.checks.pool.kept(side),
                {path: getattr(each, version).lines_of(each.functions) for path, each in self.modules.items()},
                {path: each.edited_lines(old=version == "old") for path, each in self.modules.items()},
                self.recording.folders,
                self.recording.django,
                subjects,
            )
            for side, version in ((self.patch.before, "old"), (self.patch.after, "new"))
        ]

    @cached_property
    def _frames(self) -> dict[str, list[Frame]]:
        frames = defaultdict[str, dict[Frame, None]](dict)
        for frame in (frame for stack in self.recording.stacks for frame in stack):
            frames[frame.subject][frame] = None
        return {subject: list(each) for subject, each in frames.items()}

    @cached_property
    def _changed(self) -> dict[tuple[str, str], str]:
        """The subject of each changed function, by its path and name."""
        seen = {frame.path: frame.module for stack in self.recording.stacks for frame in stack}
        return {
            (path, name): f"{seen.get(path) or self._module_at(path)}:{name}"
            for path, module in self.modules.items()
            for name in module.functions
        }

    def _module_at(self, path: str) -> str:
        inside = PurePosixPath(self.patch.inside(path) or path).with_suffix("")
        return re.sub(r"^src\.|\.__init__$", "", ".".join(inside.parts))

    def _searches(self, pair: Pair, seconds: float) -> Iterator[Search]:
        reached = defaultdict[str, list[tuple[str, str]]](list)
        for (path, name), subject in self._changed.items():
            for each in self._subjects_for(pair, subject, is_new=name not in self.modules[path].old.functions):
                reached[each].append((path, name))
        chosen = sorted(reached, key=lambda subject: subject not in self._changed.values())
        for subject in (subject for subject in chosen[_MOST_SUBJECTS:] if subject in self._changed.values()):
            self.findings.skip(subject, f"is past the limit of {_MOST_SUBJECTS} functions")
        chosen = chosen[:_MOST_SUBJECTS]
        for number, subject in enumerate(chosen):
            seeds, signature = self._seeds[subject], self._signature(pair, subject)
            assert isinstance(seeds, list)
            assert isinstance(signature, Signature)
            constants = interleaved(*(self.modules[path].constants(name) for path, name in reached[subject]))
            names = interleaved(*(self.modules[path].edited_names(name) for path, name in reached[subject]))
            own = Hints(names=tuple(names), is_secret=self.hints.is_secret).plus(constants)
            search = Search(pair, signature, seeds, own)
            share = max(_FEWEST_SECONDS, seconds / (len(chosen) - number))
            search.explore(min(_MOST_INPUTS, max(_FEWEST_INPUTS, _INPUTS // len(chosen))), share)
            seconds -= search.seconds
            yield search

    def _subjects_for(self, pair: Pair, subject: str, *, is_new: bool) -> list[str]:
        """The function itself or its nearest caller that can be compared, and the calls that the checks make."""

        def is_usable(each: str) -> bool:
            return isinstance(self._calls(pair, each), list)

        stacks = [stack for stack in self.recording.stacks if stack[0].subject == subject]
        nearest, entries = Counter[str](), Counter[str]()
        for stack in stacks:
            callers = [frame.subject for frame in stack if frame.subject != subject]
            # A helper and its caller may have agreed on another division of work.
            is_bound = _is_private(subject) and any(map(is_usable, sorted(set(callers) & set(self._changed.values()))))
            subjects = callers if is_bound else [subject, *callers]
            nearest.update(islice(filter(is_usable, subjects), 1))
            entries.update(islice(filter(is_usable, reversed(subjects)), 1))
        chosen = [*_commonest(nearest, _MOST_ENTRIES + 1), *_commonest(entries, _MOST_ENTRIES)]
        if not stacks and is_usable(subject):
            return [subject]
        if not chosen:
            self.findings.skip(subject, "is new" if is_new else str(self._calls(pair, subject)))
        return list(dict.fromkeys(chosen))

    @property
    def _uncalled(self) -> str:
        return _UNSEEN if self.recording.is_cut else _UNCALLED

    def _bar(self, subject: str) -> str:
        """Why its module must not be imported."""
        if subject.partition(":")[0] in self.recording.scripts:
            return "is in a script, which cannot be imported"
        paths = (path for (path, _), each in self._changed.items() if each == subject and each not in self._frames)
        return self._uncalled if any(self.modules[path].new.may_be_a_script for path in paths) else ""

    def _signature(self, pair: Pair, subject: str) -> Signature | str:
        if reason := self._bar(subject):
            return reason
        [(before, after)] = pair.ask("signature", [subject])
        for side, answer in (("patch", after), ("base", before)):
            if "parameters" not in answer:
                return f"cannot be imported on the {side} ({answer.get('failed', 'no answer')})"
        return Signature.shared(subject, before, after) or "has another signature, and no caller to compare at"

    def _calls(self, pair: Pair, subject: str) -> list[Call] | str:
        if subject not in self._seeds:
            signature = self._signature(pair, subject)
            self._seeds[subject] = signature if isinstance(signature, str) else self._carried(pair, signature)
        return self._seeds[subject]

    def _carried(self, pair: Pair, signature: Signature) -> list[Call] | str:
        if not (frames := self._frames.get(signature.subject)):
            required = [each for each in signature.parameters if not (each.optional or each.gathers)]
            can_be_drawn = required and all(each.annotation for each in required) and not _is_private(signature.subject)
            return [] if can_be_drawn else self._uncalled
        pickled = [dict(frame.arguments) for frame in frames if all(text for _, text in frame.arguments)]
        calls = []
        pickled.sort(key=lambda each: len(str(each)))
        sizes = accumulate(len(str(each)) for each in pickled)
        fitting = max(1, sum(size <= _MOST_BYTES for size in sizes))
        for answer in pair.after.ask("recipes", pickled[: min(fitting, _MOST_CALLS)], 30):
            with contextlib.suppress(KeyError, TypeError):  # it failed, or has a key without a hash
                values = {name: from_recipe(recipe) for name, recipe in answer["recipes"].items()}
                if (call := signature.call(values)) and not any(map(self._is_reshaped, parts(values))):
                    calls.append(call)
        trials = [Trial(call) for call in calls[:: len(calls) // 5 or 1]]
        run(pair, trials)
        if any(trial.is_answered for trial in trials) or (calls and all(trial.is_valid for trial in trials)):
            return calls
        return next(filter(None, map(_stop_of, trials)), _UNCARRIED)

    def _is_reshaped(self, value: object) -> bool:
        names = (name.encode() for module in self.modules.values() for name in module.reshaped)
        return isinstance(value, Pickled) and any(name in base64.b64decode(value.content) for name in names)

    def _count(self, search: Search) -> None:
        subject, trials = search.signature.subject, search.trials.values()
        reached = [trial for trial in trials if trial.is_valid and trial.reaches_the_change]
        stops = Counter(filter(None, map(_stop_of, trials)))
        if any(trial.is_answered for trial in reached):
            self.findings.count(subject, len(reached))
            for reason, times in stops.items():
                self.findings.skip(subject, f"{reason}, for {times:,} of {len(trials):,} inputs")
        else:
            failures = (_failure(t.after[0]) for t in trials if t.is_valid and not t.is_answered)
            why = next(failures, "it does not reach the change")
            self.findings.skip(subject, next(iter(stops), f"gives no result outside its check ({why})"))

    def _suspects(self, search: Search) -> list[Trial]:
        """For each kind: the smallest call of each effect and way through the code, first those that no check pins."""
        differing = sorted((each for each in search.trials.values() if each.kind()), key=_size)
        pinned = [trial for trial in differing if self._is_pinned(search, trial)]
        meant, suspects = {each for trial in pinned for each in (trial.route, trial.effect)}, []
        for kind in ("raises", "value", "recovers"):
            unpinned = [each for each in differing if each.kind() == kind and not self._is_pinned(search, each)]
            effects = _grouped(unpinned, lambda trial: trial.effect, meant)
            ordered = (interleaved(*_grouped(trials, lambda trial: trial.route, meant)) for trials in effects)
            picked = list(islice(interleaved(*ordered), 2 * KEPT))
            hanging = [trial for trial in picked if _hangs(trial)]
            picked = [trial for trial in picked if not _hangs(trial)]
            suspects += [*map(search.shrunk, picked[:1]), *hanging[:1], *picked]
            suspects += [trial for trial in pinned if trial.kind() == kind][:1]
        # These show best whether the order is a set's.
        suspects += sorted((trial for trial in differing if trial.kind() == "value"), key=_reordered)[-KEPT:]
        return list({trial.call.key: trial for trial in suspects}.values())

    def _is_pinned(self, search: Search, trial: Trial) -> bool:
        signature = search.signature
        is_certain = signature.same_defaults or signature.defaults.keys() <= trial.call.values.keys()
        same = signature.call(trial.call.values) if signature.how != "classmethod" else trial.call
        return is_certain and same is not None and same.key in search.pinned

    def _confirm(self, trials: list[Trial]) -> None:
        """From a fresh start, under other seeds for hashes."""
        for hash_seed in (1, 2) if trials else ():
            self._clean()
            with self._pair(hash_seed) as pair:
                for repeat in range(_REPEATS):
                    trials = [trial for trial in trials if trial.kind()]
                    run(pair, [trial for trial in trials if not _hangs(trial)], "fresh")
                    if (hash_seed, repeat) == (1, 0):
                        run(pair, [trial for trial in trials if _hangs(trial)], "fresh", _HANG_SECONDS)

    def _rule_out_sets(self, subjects: list[list[Trial]]) -> None:
        """Each seed costs a process, so only for values that the order of a set may explain."""
        for hash_seed in _MORE_HASH_SEEDS:
            if not (doubtful := [trial for trials in subjects for trial in _doubtful(trials)]):
                return
            self._clean()
            with self._pair(hash_seed) as pair:
                run(pair, doubtful, "fresh")

    def _report(self, search: Search, trials: list[Trial]) -> None:
        unordered, kept = any(trial.is_shuffled for trial in trials), Counter[object]()
        code = [module.changed_code for module in self.modules.values()]
        for trial in trials:
            kind, pinned = trial.kind(unordered=unordered), self._is_pinned(search, trial)
            if kind and kept[kind, pinned] < (1 if pinned else KEPT):
                kept[kind, pinned] += 1
                before, after = self._outcomes(trial, unordered=unordered)
                messages = (side[-1].get("message") for side in (trial.after, trial.before))
                found = Difference(
                    subject=search.signature.subject,
                    kind=kind,
                    input=self.patch.mask(trial.call.brief)[:500],
                    before=before,
                    after=after,
                    detail=self.patch.mask(next(filter(None, messages), ""))[:200],
                    pinned=pinned,
                    contract="" if self.patch.mask.secrets and _has_pickle(trial) else pinning.of_call(trial, kind),
                )
                self.findings.add(found, code, is_odd=trial.call.is_odd)

    def _outcomes(self, trial: Trial, *, unordered: bool) -> tuple[str, str]:
        old, new = (self.patch.mask(steady(runs)) if runs else None for runs in trial.observed)
        if old is None or new is None:
            answered = (old or new or {})["returns"]
            text = excerpts(answered, answered, [()])[0]
            return (text, _failure(trial.after[0])) if old else (_failure(trial.before[0]), text)
        parted = trial.parting(unordered=unordered)
        if in_result := [way[1:] for way in parted if way[0] == "returns"]:
            return excerpts(old["returns"], new["returns"], in_result)
        name = str(parted[0][1])
        within = [way[2:] for way in parted if way[1] == name]
        return excerpts(old["arguments"].get(name), new["arguments"].get(name), within, name)


def _grouped(trials: list[Trial], key: Callable[[Trial], object], last: Collection[object]) -> list[list[Trial]]:
    groups = defaultdict[object, list[Trial]](list)
    for trial in trials:
        groups[key(trial)].append(trial)
    return [groups[each] for each in sorted(groups, key=lambda each: (groups[each][0].call.is_odd, each in last))]


def _doubtful(trials: list[Trial]) -> list[Trial]:
    """Of one subject's: those that differ only in order, or all values once another has turned out to be noise."""
    unordered, is_noisy = any(trial.is_shuffled for trial in trials), not all(trial.kind() for trial in trials)
    values = [trial for trial in trials if trial.kind(unordered=unordered) == "value"]
    return [trial for trial in values if is_noisy or not trial.kind(unordered=True)]


def _commonest(counts: Counter[str], most: int) -> list[str]:
    return sorted(counts, key=lambda subject: (-counts[subject], subject))[:most]


def _is_private(subject: str) -> bool:
    return any(name.startswith("_") and not name.endswith("__") for name in subject.partition(":")[2].split("."))


def _size(trial: Trial) -> tuple[bool, int, str]:
    return trial.call.is_odd, len(trial.call.shown), trial.call.key


def _reordered(trial: Trial) -> int:
    """How many parts of the result have only changed places."""
    return len(trial.parting(unordered=False)) - len(trial.parting(unordered=True))


def _hangs(trial: Trial) -> bool:
    return "hangs" in trial.before[0] or "hangs" in trial.after[0]


def _has_pickle(trial: Trial) -> bool:
    return any(isinstance(part, Pickled) for part in parts(dict(trial.call.values)))


def _stop_of(trial: Trial) -> str:
    return str(trial.after[0].get("stopped") or trial.before[0].get("stopped") or "")


def _failure(answer: Answer) -> str:
    return "hangs" if "hangs" in answer else str(answer.get("raises"))
