"""Where `check` and `merge` send a report besides the terminal."""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import click

from pytest_agentproof.errors import Refusal
from pytest_agentproof.files import write_output
from pytest_agentproof.record.report import Report
from pytest_agentproof.report import document, github, junit


def echoing() -> AbstractContextManager[None]:
    """Return a context in which a CI runner does not take the patch's printed words for its commands."""
    return github.shield(click.echo) if _in_github() else nullcontext()


def _in_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def publish(report: Report, json_path: Path | None, junit_path: Path | None = None, *, enforced: bool) -> None:
    for path, render in ((json_path, document.render), (junit_path, junit.render)):
        try:
            if path:
                write_output(path, render(report).encode())
        except OSError as error:
            raise Refusal(f"The report cannot be written to {path}: {error.strerror}. Name another place.") from None
    if _in_github():
        click.echo("\n".join(github.annotations(report, enforced=enforced)))
        github.write_summary(report, os.environ)
    if report.result.blocks and not enforced:
        click.echo("Report only: this result would block, and the exit code is 0.")
