"""The command group. A command's module is imported only when the command is used."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.interpreter import collect_garbage_rarely, restart_in_utf8_mode

_RECORDINGS = "Record an agent's run"
SECTIONS = {
    "Prove a patch": {
        "check": "Run the tests before and after a patch, and say whether it may merge.",
        "compare": "Run the same code, command or steps on both sides.",
        "status": "Say whether a passing proof covers the tree as it is now.",
        "report": "Open or re-render a stored run.",
        "merge": "Join the shards of a CI matrix into one result.",
        "clean": "Remove old runs and private copies.",
        "approvals": "Read a pull request's approvals, so that the check needs no token.",
    },
    "Write contracts": {
        "init": "Write settings and a first contract; set up CI or an agent.",
        "draft": "Write a contract from what you do in a browser, or from a curl command.",
        "watch": "Prove again after every save.",
        "lint": "Report every mistake in the contracts, without running them.",
        "guide": "Print the contract language on one page.",
        "schema": "Print a JSON Schema for contracts, settings or reports.",
    },
    "Work with a coding agent": {
        "doctor": "Find loops, errors and unsupported claims in an agent's log.",
        "claims": "Check the claims in an agent's final report against the evidence.",
        "hook": "Run the proof when an agent tries to stop.",
        "mcp": "Serve the proof and working tools over MCP.",
        "export": "Write an agent's run as OpenTelemetry spans.",
    },
    _RECORDINGS: {
        "record": "Run an agent, keep its model calls, and prove the result.",
        "replay": "Run a recording again, with no key and no model.",
        "bisect": "Name the model call that changed a contract's outcome.",
        "fork": "Answer one recorded call differently, and continue live.",
        "proxy": "Record an agent that is started elsewhere.",
    },
}
_APPROVE = (
    "`agentproof approve DIGEST` is a line for a pull request's comment, not a command. "
    "In a shell, run: agentproof check --approve=DIGEST"
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in SECTIONS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name == "approve":
            raise click.UsageError(_APPROVE, ctx)
        if cmd_name not in self.list_commands(ctx):
            return None
        module, name = ("recordings", cmd_name) if cmd_name in SECTIONS[_RECORDINGS] else (cmd_name, "command")
        command: click.Command = getattr(import_module(f"{__package__}.{module}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(6), summary) for name, summary in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            click.echo(f"agentproof: {refusal}", err=True)
            ctx.exit(refusal.exit_code)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="pytest-agentproof", prog_name="agentproof")
def agentproof() -> None:
    """Find out what a patch really fixed, what it broke, and which expectations it changed.

    Start with `agentproof check`. It needs no settings.
    """
    if os.environ.get("NO_COLOR"):
        click.get_current_context().color = False  # click.echo then strips colours, as it does for a pipe


def main() -> None:
    restart_in_utf8_mode()
    collect_garbage_rarely()  # before a command is imported, which makes most of the objects
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        code = agentproof.main(prog_name="agentproof", standalone_mode=False)
    except click.ClickException as problem:
        problem.show()
        code = WrongUsage.exit_code  # as in pytest; click's own 2 means "unreadable" here
    except click.Abort:
        code = 2
    sys.exit(code if isinstance(code, int) else 0)
