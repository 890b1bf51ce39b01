"""Comparing changed Python functions, by running variants of the checks that reach them on both sides."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import PurePosixPath

from pytest_agentproof.analysis.differences import pinning
from pytest_agentproof.analysis.differences.changes import ChangedModule
from pytest_agentproof.analysis.differences.examples import (
    call_by_annotations,
    examples_of,
    functions_in,
    given_names,
    names_in,
)
from pytest_agentproof.analysis.differences.findings import KEPT, DifferenceLog
from pytest_agentproof.analysis.differences.neighbours import Hints, interleaved
from pytest_agentproof.analysis.differences.snippets import Answer, Host, Snippets, Terms
from pytest_agentproof.analysis.differences.trials import Intended, Trial, most_telling
from pytest_agentproof.analysis.differences.variants import Example, Variants
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.record.differences import Difference
from pytest_agentproof.runners.checks import Checks
from pytest_agentproof.runners.python.module import parse
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.confinement import why_unavailable

_VARIANTS_A_SECOND = 1000
_MOST_OF_AN_EXAMPLE = 400
_TESTS_A_SECOND = 40
_EXAMPLES_A_SECOND = 30
_REPEATS = 5
"""With the first run, a tossed coin then shows as a difference once in 2,000 times."""
_MORE_HASH_SEEDS = range(2, 10)
"""A set of two keeps its order under all ten seeds once in 500 times."""
_HANG_SECONDS = 2.0
_BLIND = "shows no difference even where a test shows the fix, so the search may miss other differences too"


class Functions:
    def __init__(
        self, checks: Checks, modules: Sequence[ChangedModule], findings: DifferenceLog, seconds: float
    ) -> None:
        """`seconds` is the CPU time that the variants may take on each side."""
        self._checks, self._patch, self._findings, self._seconds = checks, checks.pool.patch, findings, seconds
        self._modules = {module.path: module for module in modules}
        self._snippets = Snippets(checks, modules)
        self._edited = {f"{m.path}:{line}" for m in modules for line in m.edited_lines(old=False)}
        self._obstacles: dict[str, str] = {}
        self._calls: Mapping[str, Sequence[str]] = {}
        self.subjects = {(m.path, name): f"{self._module_at(m.path)}:{name}" for m in modules for name in m.functions}

    def _module_at(self, path: str) -> str:
        inside = PurePosixPath(self._patch.inside(path) or path).with_suffix("")
        return re.sub(r"^src\.|\.__init__$", "", ".".join(inside.parts))

    def compare(self, tests: Sequence[str], calls: Mapping[str, Sequence[str]], hints: Hints, *, has_fix: bool) -> None:
        """`tests` are ids, the likeliest first. `calls` has the code of contracts' calls, by module."""
        reason, self._calls = why_unavailable().removesuffix("."), calls
        try:
            trials = [] if reason else self._variants(self._originals(tests), hints)
            # An example whose two runs disagreed may change a fixture.
            self._run(trials, Terms(self._seconds, isolated=frozenset(each.host for each in trials if each.times > 1)))
            self._report(trials, has_fix=has_fix)
        except SideError as error:
            reason = f"It could not be run {error}".removesuffix(".")
        for (path, name), subject in self.subjects.items():
            if subject not in self._findings.inputs:
                is_new = name not in self._modules[path].old.functions
                unseen = self._obstacles.get(subject, "is new" if is_new else "is not called by any passing check")
                self._findings.skip(subject, f"is not called. {reason}" if reason else unseen)

    def _originals(self, tests: Sequence[str]) -> list[Trial]:
        """Run each example on the patch. Return those that reach a changed function, with their data written out."""
        work = dict(self._examples(tests))
        for name, codes in self._module_examples():
            work.setdefault(Host(name), []).extend(codes)
        twice = {host: [code for code in codes for _ in range(2)] for host, codes in work.items()}
        answers = defaultdict[tuple[Host, str], list[Answer]](list)
        for host, code, answer in (
            self._snippets.run(self._patch.after, twice, Terms(self._seconds, _HANG_SECONDS)) if work else ()
        ):
            answers[host, code].append(answer)
        found: dict[tuple[str, str], Trial] = {}
        for (host, code), (first, *again) in answers.items():
            if "stopped" in first:
                self._obstacles |= dict.fromkeys(self._reached(first), str(first["stopped"]))
            elif first.get("lines"):
                used = names_in(ast.parse(code))
                given = [f"{name} = {text}" for name, text in first["given"].items() if name in used]
                is_noisy = any(each.get("seen") != first.get("seen") for each in again)
                trial = Trial(replace(host, given=()), "\n".join([*given, code]), times=1 + is_noisy, after=[first])
                found.setdefault((host.key, trial.code), trial)
        return list(found.values())

    def _examples(self, tests: Sequence[str]) -> Iterator[tuple[Host, list[str]]]:
        cases = defaultdict[tuple[str, str], list[str]](list)
        for test in (self._checks.known[name][1] for name in tests):
            cases[test.defined_in, test.function].append(test.id)
        chosen = set(islice(interleaved(*cases.values()), int(_TESTS_A_SECOND * self._seconds)))
        files = {path: parse(each) for path, each in self._patch.after.tree.read({path for path, _ in cases}).items()}
        for path, module in files.items():
            for name, function in functions_in(module):
                if ids := tuple(each for each in cases.get((path, name), ()) if each in chosen):
                    given, parameters = given_names(module, function), tuple(each.arg for each in function.args.args)
                    yield Host(name, path, "", ids, tuple(given), parameters), examples_of(function)

    def _module_examples(self) -> Iterator[tuple[str, Sequence[str]]]:
        """Contracts' calls, and a first call of each public function whose annotations say what it takes."""
        yield from self._calls.items()
        for path, module in self._modules.items():
            functions = functions_in(parse(self._patch.after.tree.content(path) or b""))
            public = (
                each for name, each in functions if name in module.functions and re.fullmatch(r"[^_.][^.]*", name)
            )
            if (codes := list(filter(None, map(call_by_annotations, public)))) and not module.new.may_be_a_script:
                yield self._module_at(path), codes

    def _variants(self, originals: list[Trial], hints: Hints) -> list[Trial]:
        """Examples that take different ways go first, and those that run an edited line get most of the variants."""
        routes = defaultdict[object, list[Trial]](list)
        for each in sorted(originals, key=lambda each: (not self._is_in_edit(each), len(each.code))):
            routes[tuple(each.after[0]["lines"]), each.host.key].append(each)
        examples = {each: Example(each.code) for each in originals}
        chosen = list(islice(interleaved(*routes.values()), int(_EXAMPLES_A_SECOND * self._seconds)))
        weights = {each: 4 if self._is_in_edit(each) else 1 for each in chosen}
        constants = (module.constants(name) for module in self._modules.values() for name in module.functions)
        variants = Variants(list(examples.values()), hints.plus(interleaved(*constants)))
        trials = {(each.host.key, each.code): each for each in originals}
        for original, weight in weights.items():
            share = min(_MOST_OF_AN_EXAMPLE, int(_VARIANTS_A_SECOND * self._seconds * weight / sum(weights.values())))
            known = set().union(*(examples[each].names for each in originals if each.host.file == original.host.file))
            for code in islice(variants.of(examples[original], known), share):
                trials.setdefault((original.host.key, code), Trial(original.host, code, original, original.times))
        for each in originals:
            each.after.clear()
        return list(trials.values())

    def _is_in_edit(self, trial: Trial) -> bool:
        return not self._edited.isdisjoint(trial.after[0]["lines"])

    def _run(self, trials: Iterable[Trial], terms: Terms, times: int = 0) -> None:
        """Add both sides' answers. An example runs before its variants, which take turns in case the time runs out."""
        by_code, families = {}, defaultdict[Host, defaultdict[Trial, list[str]]](lambda: defaultdict(list))
        for trial in trials:
            by_code[trial.host, trial.code] = trial
            families[trial.host][trial.original or trial].append(trial.code)
        work = {
            host: [code for code in interleaved(*each.values()) for _ in range(times or by_code[host, code].times)]
            for host, each in families.items()
        }
        if not work:
            return
        on_base = in_background(partial(self._snippets.run, self._patch.before, work, terms))
        try:
            for host, code, answer in self._snippets.run(self._patch.after, work, terms):
                by_code[host, code].after.append(answer)
        finally:
            on_base.exception()
        for host, code, answer in on_base.result():
            by_code[host, code].before.append(answer)

    def _reached(self, answer: Answer, *, old: bool = False) -> list[str]:
        """Return the subjects that it ran, first those with an edited line, and of those the public ones."""
        found: dict[str, bool] = {}
        for place in answer.get("lines", ()):
            path, _, line = place.rpartition(":")
            subject = self.subjects[path, self._modules[path].function_at(int(line), old=old)]
            found[subject] = found.get(subject, False) or (not old and place in self._edited)
        return sorted(found, key=lambda subject: (not found[subject], bool(re.search(r"[:.]_(?!_)", subject))))

    def _report(self, trials: list[Trial], *, has_fix: bool) -> None:
        by_subject, stops = defaultdict[str, list[Trial]](list), Counter[tuple[str, str]]()
        counts = Counter[str]()
        for trial in (each for each in trials if each.before and each.after):
            reached = self._reached(trial.after[0]) or self._reached(trial.before[0], old=True)
            if reached and trial.is_valid:
                counts.update(reached)
                by_subject[reached[0]].append(trial)
            stops.update((subject, trial.stopped) for subject in reached[:1] if trial.stopped)
        for (subject, reason), times in stops.items():
            self._findings.skip(subject, f"{reason}, for {times:,} inputs")
        intended = Intended([each for some in by_subject.values() for each in some])
        if has_fix and by_subject and not intended.trials:
            self._findings.skip(next(iter(by_subject)), _BLIND)
        suspects = {subject: list(most_telling(some, intended)) for subject, some in by_subject.items()}
        resembling = {each for some in suspects.values() for each in some if intended.is_resembled_by(each)}
        self._confirm([each for some in suspects.values() for each in some])
        for subject, some in suspects.items():
            self._add(subject, some, resembling)
        for subject, inputs in counts.items():  # only now, since a search that broke off has compared nothing
            self._findings.count(subject, inputs)

    def _confirm(self, trials: list[Trial]) -> None:
        """Each from a fresh start, and under other seeds for hashes where the order of a set may explain it."""
        terms = Terms(10 * self._seconds, _HANG_SECONDS, hash_seed=1, isolated=frozenset(each.host for each in trials))
        hanging, known = [each for each in trials if each.hangs], {each: len(each.after) for each in trials}
        for trial in trials:
            trial.times = 1 if trial in hanging else _REPEATS
        self._run([each for each in trials if each not in hanging[KEPT:]], terms)
        for trial in (each for each in trials if min(len(each.before), len(each.after)) <= known[each]):
            trial.before.clear()  # it was not confirmed
        # Each further seed costs a process, so a new order is followed up only where nothing else has changed.
        has_more = any(each.kind(unordered=True) and each.original for each in trials)
        for seed in _MORE_HASH_SEEDS:
            doubtful = [each for each in trials if each.kind() and not each.kind(unordered=True)]
            for trial in doubtful if has_more else ():
                trial.before.clear()
            self._run([] if has_more else doubtful, replace(terms, hash_seed=seed), times=1)

    def _add(self, subject: str, trials: list[Trial], resembling: set[Trial]) -> None:
        unordered, kept = any(trial.is_shuffled for trial in trials), Counter[object]()
        code = [module.changed_code for module in self._modules.values()]
        for trial in trials:
            kind = trial.kind(unordered=unordered)
            pinned = not trial.original and (
                bool(trial.host.file) or trial.code in self._calls.get(trial.host.name, ())
            )
            if kind and kept[kind, pinned] < KEPT:
                kept[kind, pinned] += 1
                before, after = trial.outcomes(unordered=unordered)
                found = Difference(
                    subject=subject,
                    kind=kind,
                    input=self._patch.mask(trial.shown)[:500],
                    before=before,
                    after=after,
                    detail=self._patch.mask(trial.after[0].get("message") or trial.before[0].get("message", ""))[:200],
                    pinned=pinned,
                    like_pinned=trial in resembling and not pinned,
                    test=pinning.of_trial(trial, kind),
                )
                self._findings.add(found, code)
