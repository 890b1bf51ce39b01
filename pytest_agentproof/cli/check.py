import os
import re
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pytest_agentproof.check.request import ProofRequest
from pytest_agentproof.check.running import INTERRUPTED, run
from pytest_agentproof.ci.github import fetch_up_front
from pytest_agentproof.cli.arguments import interpreter
from pytest_agentproof.cli.publishing import echoing, publish
from pytest_agentproof.errors import InternalError, Refusal, Unreadable
from pytest_agentproof.files import withdraw_output
from pytest_agentproof.options import OPTIONS
from pytest_agentproof.record.options import Options


def _shard(_context: click.Context, _option: click.Parameter, value: str | None) -> tuple[int, int] | None:
    found = re.fullmatch(r"(\d+)/(\d+)", value or "")
    if value and not (found and 1 <= int(found[1]) <= int(found[2])):
        raise click.BadParameter("write it like 2/8, counting from 1")
    return (int(found[1]), int(found[2])) if found else None


def _workers(_context: click.Context, _option: click.Parameter, value: str) -> int:
    if value not in ("auto", "logical") and not value.isdecimal():
        raise click.BadParameter("give a number, or auto")
    return max(1, int(value) if value.isdecimal() else os.cpu_count() or 1)


def _proof_options(function: Callable[..., None]) -> Callable[..., None]:
    for name, (about, value, repeatable) in reversed(OPTIONS.items()):
        takes: dict[str, Any] = {"type": click.Choice(value)} if isinstance(value, tuple) else {"metavar": value}
        takes = takes if value else {"is_flag": True, "hidden": name == "no-cache"}
        function = click.option(f"--{name}", help=about, multiple=repeatable, **takes)(function)
    return function


@click.command()
@_proof_options
@click.option("--head", metavar="REF", help="The commit to check. By default, the working tree.")
@click.option("--report-only", is_flag=True, help="Give the same report, and exit with 0 whatever its result.")
@click.option(
    "--python", metavar="PATH", callback=interpreter, help="The project's interpreter. By default, it is found."
)
@click.option("--junitxml", type=click.Path(path_type=Path, resolve_path=True), help="Write a JUnit file here.")
@click.option(
    "-n", "--workers", metavar="N", default="1", callback=_workers, help="Use this many processes, or 'auto'."
)
@click.option("--shard", metavar="K/N", callback=_shard, help="Run one part of a CI matrix. Join them with `merge`.")
@click.argument("arguments", nargs=-1, metavar="[-- ARGS]")
def command(json: str | None, log: str | None, report_only: bool, junitxml: Path | None, **given: Any) -> None:
    """Run the tests and contracts before and after the patch, and say whether it may merge.

    The exit code is 0 if it may, and 1 if it is blocked.

    ARGS go to the test runner, as in: agentproof check -- -m "not network"
    """
    fetch_up_front(os.environ)
    options, json_path, diagnosis = Options.parse(given, Path.cwd()), Path(json) if json else None, None
    for path in filter(None, [json_path, junitxml]):
        withdraw_output(path)
    if log:
        from pytest_agentproof.agent.diagnosis import diagnose_log

        diagnosis = diagnose_log(Path(log).expanduser())
    try:
        with echoing():
            finished = run(ProofRequest(Path.cwd(), options, diagnosis), quiet=False)
    except KeyboardInterrupt:
        raise Unreadable(INTERRUPTED) from None
    except Refusal:
        raise
    except Exception:
        click.echo(f"{traceback.format_exc()}agentproof itself failed, so nothing is known.", err=True)
        raise click.exceptions.Exit(InternalError.exit_code) from None
    publish(finished.report, json_path, junitxml, enforced=not report_only)
    raise click.exceptions.Exit(0 if report_only else finished.exit_code)
