"""`agentproof compare`, and keeping what it compared for the next report of the same trees."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.files import write_atomically
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.proof.run_folders import EVIDENCE, evidence_folder
from pytest_agentproof.proof.session import Session
from pytest_agentproof.record.comparisons import Comparison, Comparisons
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.report import Revision
from pytest_agentproof.runtime.commands import SideError

MOST_INPUTS = 50
_KEPT = "comparisons"


@dataclass(frozen=True)
class Inputs:
    code: tuple[str, ...] = ()
    lang: Literal["python", "node"] = "python"
    run: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    use: tuple[str, ...] = ()


def compare(patch: Patch, inputs: Inputs, python: str | None = None) -> Comparisons:
    if not 0 < len(inputs.code) + len(inputs.run) + len(inputs.steps) <= MOST_INPUTS:
        raise WrongUsage(f"Give between 1 and {MOST_INPUTS} pieces of code, commands or lists of steps to compare.")
    if patch.is_empty:
        raise WrongUsage("There is no patch: the base and the working tree are the same. Name a base with --base.")
    patch.require_readable()
    with (
        tempfile.TemporaryDirectory(prefix="agentproof-compare-") as scratch,
        Session(
            patch, Options(python=python, strength="off", pages="off", differences="off"), Path(scratch)
        ) as session,
    ):
        try:
            found = patch.mask(tuple(_comparisons(session, inputs)))
        except SideError as error:
            raise Refusal(patch.mask(f"Nothing was compared. {error}")) from None
    sides = patch.location.before, patch.location.after
    latest = {each.input: each for each in (*comparisons_of(patch.root, *sides), *found)}
    file = evidence_folder(patch.root) / _KEPT / _name(*sides)
    for stale in set(file.parent.glob("*.json")) - {file}:
        stale.unlink(missing_ok=True)
    write_atomically(file, Comparisons(comparisons=tuple(latest.values())[-4 * MOST_INPUTS :]).model_dump_json())
    return Comparisons(comparisons=found)


def _comparisons(session: Session, inputs: Inputs) -> Iterator[Comparison]:
    """Each kind of input imports only what it needs, which takes longer than running ten snippets."""
    from pytest_agentproof.analysis.comparisons import programs
    from pytest_agentproof.analysis.comparisons.answers import Answer, compared

    patch, lists = session.patch, []
    if inputs.steps:
        from pytest_agentproof.analysis.comparisons.steps import Steps

        # The steps are read first, so that a mistake in them is told at once.
        lists = [Steps(session.contract_runner, text, inputs.use) for text in inputs.steps]
    copies = [session.pool.cached_copy(side) for side in (patch.before, patch.after)]
    # Commands could meet at a port or a file that the settings give to both sides.
    take_turns = session.has_contracts and session.contract_runner.take_turns

    def ask(language: programs.Language, codes: Sequence[str], seed: int) -> list[list[Answer]]:
        on_base = in_background(partial(programs.ask, copies[0], language, codes, seed))
        try:
            wait([on_base] if take_turns else [])
            on_patch = programs.ask(copies[1], language, codes, seed)
        finally:
            before = on_base.result()
        return [before, on_patch]

    def pin(language: programs.Language, *facts: Any) -> str:
        from pytest_agentproof.analysis.comparisons import pins

        return pins.pin(patch, language, *facts)

    languages: dict[programs.Language, tuple[str, ...]] = {inputs.lang: inputs.code, "shell": inputs.run}
    for language, codes in languages.items():
        yield from compared(codes, partial(ask, language), partial(pin, language))
    yield from (steps.compare() for steps in lists)


def comparisons_of(root: Path, before: Revision, after: Revision) -> tuple[Comparison, ...]:
    """Return what has been compared on these very trees."""
    with contextlib.suppress(OSError, ValidationError):
        file = root / EVIDENCE / _KEPT / _name(before, after)
        return Comparisons.model_validate_json(file.read_bytes()).comparisons
    return ()


def _name(before: Revision, after: Revision) -> str:
    return f"{before.tree[:16]}-{after.tree[:16]}.json"
