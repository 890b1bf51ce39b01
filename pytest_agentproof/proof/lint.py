"""Every mistake in every file at once, without starting anything."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pytest_agentproof.contract import limits
from pytest_agentproof.contract.expectations import Expectations, load_expectations
from pytest_agentproof.contract.project import Layout, Role
from pytest_agentproof.contract.shapes import Vocabulary
from pytest_agentproof.contract.source import Mistake, Mistakes, Span
from pytest_agentproof.contract.steps import Step
from pytest_agentproof.contract.warnings import warnings_about
from pytest_agentproof.drivers.vocabulary import vocabulary as known_actions
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.git.command import Git, GitFailed
from pytest_agentproof.git.location import on_disk


@dataclass(frozen=True)
class Lint:
    text: str
    ok: bool
    warned: bool = False


def lint(start: Path, vocabulary: Vocabulary | None = None, named: Sequence[Path] = ()) -> Lint:
    """Lint all of the project's files, or only those at the `named` paths, which may lie anywhere."""
    root, folder = on_disk(start)
    layout, vocabulary = Layout(folder), vocabulary or known_actions()
    files = {path: _read(root / path) for path in _listed(root) if layout.role(path) not in (None, Role.DATA)}
    expectations = load_expectations(files, layout, vocabulary)
    loaded = [_of_named(path.resolve(), root, expectations, vocabulary) for path in named] or [(expectations, "")]
    mistakes = [m for each, prefix in loaded for m in each.mistakes if m.at.file.startswith(prefix)]
    contracts = [(each, c) for each, prefix in loaded for c in each.contracts.values() if c.at.file.startswith(prefix)]
    warnings = [warning for _, contract in contracts for warning in warnings_about(contract)]
    warnings += [warning for each, prefix in loaded for warning in _gaps(each) if warning.at.file.startswith(prefix)]
    counts = [_count(len(contracts), "contract"), _count(len(mistakes), "mistake"), _count(len(warnings), "warning")]
    advice = "" if contracts or mistakes else " Write the first with: agentproof init"
    if advice and Git(root).leaves_out(folder):
        advice = f" This checkout is sparse. Get them with: git sparse-checkout add {folder}"
    text = "\n\n".join(
        filter(None, [str(Mistakes(mistakes)), str(Mistakes(warnings)), f"{', '.join(counts)}.{advice}"])
    )
    return Lint(text, ok=not mistakes, warned=bool(warnings))


def _of_named(path: Path, root: Path, expectations: Expectations, vocabulary: Vocabulary) -> tuple[Expectations, str]:
    """Load the expectations that hold a named path, and return them with the path's prefix among their files."""
    if not path.exists():
        raise WrongUsage(f"There is no {path}. Name a contract file or a folder.")
    inside = path.relative_to(root).as_posix() if path.is_relative_to(root) else None
    prefix = "" if inside == "." else f"{inside}/" if path.is_dir() else str(inside)
    if inside is not None and (not prefix or any(name.startswith(prefix) for name in expectations.files)):
        return expectations, prefix
    folder = path if path.is_dir() else path.parent
    layout = Layout(folder.name)
    paths = {
        f"{folder.name}/{file.relative_to(folder).as_posix()}": file
        for file in (*path.rglob("*"), path)
        if file.is_file()
    }
    files = {name: _read(file) for name, file in paths.items() if layout.role(name) not in (None, Role.DATA)}
    has_settings = any(layout.role(name) is Role.SETTINGS for name in files)
    return load_expectations(files, layout, vocabulary, settings=None if has_settings else expectations.settings), ""


def _listed(root: Path) -> Iterable[str]:
    try:
        paths = Git(root).unignored()
    except GitFailed:  # no repository yet
        paths = [path.relative_to(root).as_posix() for path in root.rglob("*")]
    return (
        path
        for path in paths
        if path.lower().endswith((".yaml", ".yml", ".json", ".txt", ".png")) and (root / path).is_file()
    )


def _read(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(limits.FILE_BYTES + 1)


def _gaps(expectations: Expectations) -> Iterable[Mistake]:
    """Warn of what loads but cannot run as it stands, such as a contract with no app or no snapshot."""
    holding = {contract.at.file for contract in expectations.contracts.values()}
    for path in set(expectations.paths(Role.CONTRACT)) - holding - expectations.unreadable:
        yield Mistake(Span(path), "warning: this file holds no contract", "write one, or remove the file")
    lacks_app = not expectations.settings.config.app.runs and not expectations.mistakes
    for contract in expectations.contracts.values() if lacks_app else ():
        for step in islice(filter(_asks_the_app, contract.steps), 1):
            fix = f"set app.start or app.static in {expectations.layout.settings}, or run: agentproof init"
            yield Mistake(step.at, "warning: this needs an app, and the settings start none", fix)
    for case in expectations.cases.values():
        stored = {Path(name).stem for name in expectations.snapshots_of(case)}
        for name in sorted(case.snapshots - stored):
            fix = f"store it with: pytest {case.contract.at.file} --snapshot-update"
            yield Mistake(case.contract.at, f"warning: {case.id} has no snapshot '{name}' yet", fix)


def _asks_the_app(step: Step) -> bool:
    target = step.arguments[step.action.key]
    return step.action.needs_app and step.action.key in step.action.verbatim and str(target).startswith("/")


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"
