"""Which edits to tests count. Those that only follow a rename are free, if the originals pass once renamed too."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from pytest_agentproof.excerpt import listed
from pytest_agentproof.git.repository import Entry
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.judge.attempts import Status
from pytest_agentproof.judge.tests.comparison import ComparedTest, SuiteComparison
from pytest_agentproof.judge.tests.edits import edits
from pytest_agentproof.judge.tests.renames import defined_in, renamed, replaced_words
from pytest_agentproof.places import PROSE
from pytest_agentproof.proof.tests.trees import Trees
from pytest_agentproof.record.base import Note
from pytest_agentproof.record.verdicts import Edit
from pytest_agentproof.runners.files import text_of
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import SuiteRunner


class Edited(NamedTuple):
    edits: dict[ComparedTest, Edit]
    notes: list[Note]


def edited_tests(trees: Trees, comparison: SuiteComparison, silenced: Mapping[str, tuple[str, str]]) -> Edited:
    """`silenced` has the old and new text of configuration under whose old version the command fails."""
    test_side = trees.runner.files.test_side_digest
    edited = edits(comparison, digest(test_side, silenced) if silenced else test_side)
    free, renames = _following_a_rename(trees, edited)
    which = f" ({listed([f'{old} → {new}' for old, new in renames.items()])})" if renames else ""
    said = (
        f"These tests only follow a rename or move{which}, and their originals pass with it: "
        f"{listed(sorted(edited[test].subject for test in free))}."
    )
    notes = [Note(kind="renamed", message=said)] if free else []
    return Edited({test: edit for test, edit in edited.items() if test not in free}, notes)


def _following_a_rename(trees: Trees, edited: Collection[ComparedTest]) -> tuple[set[ComparedTest], dict[str, str]]:
    """Return the edited tests that only follow a rename, and the renames."""
    runner, patch = trees.runner, trees.patch
    stopped = [
        t for t in edited if t.pair.new and t.after.holds and (t.original.status is Status.ERROR or t.original.blocked)
    ]
    if not stopped or not runner.files.source_changes:
        return set(), {}
    moves = {test.pair.old.test.file: test.pair.new.test.file for test in stopped if test.pair.old and test.pair.new}
    changes = {change.path: change for change in runner.files.test_changes if change.status != "added"}
    old, new = patch.before.tree.read(changes), patch.after.tree.read(moves.get(path, path) for path in changes)
    texts = {path: (text_of(old[path]), text_of(new.get(moves.get(path, path), b""))) for path in old}
    renames = _renames(runner, texts.values())
    applied = {path: runner.files.with_moved_imports(renamed(was, renames), now) for path, (was, now) in texts.items()}
    files: dict[str, Entry | None] = {
        path: Entry(changes[path].old.mode, patch.repository.store(text.encode()))
        for path, text in applied.items()
        if text != texts[path][0]
    }
    if not files:
        return set(), {}
    mix = replace(trees.original, tree=patch.repository.tree_with(trees.original.tree, files))
    run = trees.run(mix, Selection(tuple(moves)), "with the patch's renames applied")
    ids = {test: test.pair.old.test.id for test in stopped if test.pair.old}
    attempts = {test: run.attempts.get(name) or run.attempts.get(_with(name, renames)) for test, name in ids.items()}
    return {test for test, attempt in attempts.items() if attempt and attempt.holds}, renames


def _renames(runner: SuiteRunner, versions: Collection[tuple[str, str]]) -> dict[str, str]:
    """Map each name that the changed source no longer defines to the new name that replaces it in the tests."""
    patch = runner.patch
    paths = [c.path for c in runner.files.source_changes if not PROSE.search(c.path) and not c.path.endswith(".txt")]
    was, now = (defined_in({p: text_of(c) for p, c in side.tree.read(paths).items()}) for side in patch.sides)
    return {old: new for old, new in sorted(replaced_words(versions)) if old in was - now and new in now - was}


def _with(name: str, renames: dict[str, str]) -> str:
    path, separator, rest = name.partition("::")
    return path + separator + renamed(rest, renames)
