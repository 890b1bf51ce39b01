"""Running the contract that `init` wrote, so that nobody's first run is an unexplained failure."""

import re
import subprocess
import sys
from pathlib import Path

from pytest_agentproof.report.plain import ends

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
