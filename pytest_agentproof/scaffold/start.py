"""Setting a project up, and saying what was done and what is left to do."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from pytest_agentproof.contract.project import Layout
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.git.location import on_disk
from pytest_agentproof.report.plain import ends
from pytest_agentproof.scaffold.ci import add_ci
from pytest_agentproof.scaffold.contracts import SCHEMAS, add_contracts
from pytest_agentproof.scaffold.source import find_source
from pytest_agentproof.scaffold.survey import ProjectSurvey, project_around
from pytest_agentproof.scaffold.writer import Draft

_EXPLANATIONS = {
    r"DisallowedHost|Bad Request \(400\)|Invalid HTTP_HOST": (
        "Django turns away requests for 127.0.0.1. Add that to ALLOWED_HOSTS, or set its variable under `app.env`."
    ),
    r"ModuleNotFoundError|No module named|Couldn't import Django": (
        "A package is missing. Install the project's packages beside this tool, or name their interpreter in `python`."
    ),
    r"Cannot find (module|package)": "A package is missing. Install the project's packages, as with `npm install`.",
    r"no such table|relation \S+ does not exist": "The database has no tables. Put the migrations under `app.prepare`.",
    r"ImproperlyConfigured|KeyError: '[A-Z_]+'|UndefinedValueError|exited [^\0]*\b[A-Z]{2,}_[A-Z_]{2,}\b": (
        "The app may lack a setting. Put its variable under `app.env`, or the ignored file that has it under `copy`."
    ),
}


@dataclass(frozen=True)
class InitResult:
    root: Path
    done: list[str]
    next_steps: list[str]
    contract: Path | None = None
    """The first contract, if it was written now and can be run."""


def start(here: Path, ci: str | None = None, source: str | None = None, owners: tuple[str, ...] = ()) -> InitResult:
    here, draft = here.resolve(), Draft()
    layout = Layout(on_disk(here)[1])
    survey = ProjectSurvey(project_around(here, layout.folder))
    if survey.ignores(layout.settings):
        raise WrongUsage(
            f"Git ignores {layout.settings}, so no contract there would count. "
            f"`git check-ignore -v {layout.settings}` names the line to change."
        )
    if survey.unignored_installations:
        lines = "\n".join(survey.unignored_installations)
        draft.advice.append(f"Keep installed packages out of your next commit. Add to .gitignore:\n{lines}")
    if not (has_commit := survey.git.ask("rev-parse", "--verify", "--quiet", "HEAD")):
        commands = 'git add -A && git commit -m "Start"'
        draft.advice.append(f"A proof compares with a commit. Run: {'' if survey.top else 'git init && '}{commands}")
    proposal = add_contracts(draft, survey, layout)
    folder = _shown(survey.root / layout.folder, here)
    if proposal or not ci:
        draft.advice.append("Commit these files. After your next change, run: agentproof check")
        draft.advice.append(f"To prove a fix, first write a contract for it in {folder}. See: agentproof guide")
    if ci:
        add_ci(draft, survey, layout, ci, find_source(source), owners)
    heading = f"Recognised {proposal.kind}." if proposal else f"{folder} has settings or contracts already."
    written = {path: new for path, new in draft.write().items() if new or path.parent.name != SCHEMAS}
    files = [f"  {'wrote' if new else 'kept '} {_shown(path, here)}" for path, new in written.items()]
    can_run = proposal and has_commit and not proposal.may_touch_real_data
    contract = survey.root / layout.folder / f"{proposal.name}.yaml" if proposal and can_run else None
    return InitResult(survey.root, [heading, *files], draft.advice, contract)


def _shown(path: Path, here: Path) -> str:
    return Path(os.path.relpath(path, here)).as_posix()


def first_run(root: Path, contract: Path) -> list[str]:
    """Run the first contract, and return the lines to tell the user."""
    options = ["--quiet", "--no-header", "--color=no", "-rN", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, str(contract)],
        cwd=root,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode == 0:
        return ["  It passes."]
    return [*(f"  | {line}" for line in ends(done.stdout, 30)), f"  It does not pass yet. {explained(done.stdout)}"]


def explained(output: str) -> str:
    known = (words for sign, words in _EXPLANATIONS.items() if re.search(sign, output))
    return next(known, "Correct the settings, or the contract, before you write others.")
