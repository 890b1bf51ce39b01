"""prove, compare, status, lint, guide, check_claims and run_build. None of them takes an approval or a base."""

import json
import subprocess
import sys
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from pytest_agentproof.agent.claims.audit import audit_project
from pytest_agentproof.agent.diagnosis import diagnose_log
from pytest_agentproof.agent.hooks.events import TIME_LIMIT
from pytest_agentproof.agent.server.tool import Tool, ToolReply
from pytest_agentproof.agent.server.workspace import Workspace
from pytest_agentproof.check.request import ProofRequest
from pytest_agentproof.check.running import check
from pytest_agentproof.contract.guide import guide
from pytest_agentproof.contract.shapes import one_or_many
from pytest_agentproof.errors import Refusal
from pytest_agentproof.proof.comparing import Inputs, compare
from pytest_agentproof.proof.status import status
from pytest_agentproof.record.options import Options
from pytest_agentproof.report import agent, comparisons
from pytest_agentproof.report.plain import ends, tail
from pytest_agentproof.runtime.commands import SideError


class Prove(Tool):
    """Run every contract before and after your changes, and say what they fixed, broke or redefined."""

    name = "prove"
    example = {"contracts": ["coupon"]}
    read_only = False

    contracts: list[str] = []
    """Only these ids, for a quick look. Such a run is partial, and proves nothing."""

    def answer(self, workspace: Workspace) -> ToolReply:
        options = Options(only=tuple(self.contracts), reuse=True, time_limit=TIME_LIMIT)
        checked = check(ProofRequest(workspace.root, options, diagnose_log(workspace.log)), quiet=True)
        if not (checked.report and checked.folder):
            raise Refusal("\n".join(["The proof could not run:", *ends(checked.output, 40)]))
        return ToolReply(agent.render(checked.report, evidence=str(checked.folder / "report.html")), checked.exit_code)


class Compare(Tool):
    """Run the same inputs on the code before and after your changes. Try some that should not have changed."""

    name = "compare"
    example = {"code": ["from prices import total\ntotal(10, 0)"]}
    read_only = False

    code: tuple[str, ...] = ()
    """Snippets of several lines, run from the project's root. Each top-level expression's value is compared."""
    lang: Literal["python", "node"] = "python"
    run: Annotated[tuple[str, ...], BeforeValidator(one_or_many)] = ()
    """Shell lines."""
    steps: list[dict[str, Any]] | str = []
    """A contract's steps, which go to both sides' apps."""
    use: Annotated[tuple[str, ...], BeforeValidator(one_or_many)] = ()
    """Start states of the settings, for the steps."""

    def answer(self, workspace: Workspace) -> ToolReply:
        steps = self.steps if isinstance(self.steps, str) else json.dumps(self.steps)
        inputs = Inputs(self.code, self.lang, self.run, (steps,) if self.steps else (), self.use)
        found = compare(workspace.patch(), inputs).comparisons
        return ToolReply(comparisons.render(found, width=10_000, color=False), int(not all(e.same for e in found)))


class Status(Tool):
    """Say whether a passing proof covers the files as they are now. Runs nothing."""

    name = "status"

    def answer(self, workspace: Workspace) -> ToolReply:
        coverage = status(workspace.root)
        return ToolReply(coverage.text, int(not coverage.covered))


class Lint(Tool):
    """Report every mistake in the contracts and their settings, without running them."""

    name = "lint"
    read_only = False

    def answer(self, workspace: Workspace) -> ToolReply:
        # In a process of its own: it imports the project's added actions, which may print, and change between calls.
        command = [sys.executable, "-X", "utf8", "-m", "pytest_agentproof", "lint"]
        done = subprocess.run(command, cwd=workspace.root, input=b"", capture_output=True, check=False)
        return ToolReply((done.stdout + done.stderr).decode(errors="replace").strip(), int(done.returncode != 0))


class Guide(Tool):
    """The contract language on one page. Read it before you write a contract."""

    name = "guide"

    def answer(self, workspace: Workspace) -> ToolReply:
        return ToolReply(guide())


class CheckClaims(Tool):
    """Hold your completion report against the stored proofs before you give it to the user."""

    name = "check_claims"
    example = {"report": "The coupon is now taken off once [coupon]."}

    report: str
    """Prose in which each claim cites contract, step, check or test ids in square brackets."""

    def answer(self, workspace: Workspace) -> ToolReply:
        audit = audit_project(self.report, "The report", workspace.root)
        return ToolReply(audit.text, int(not audit.supported))


class RunBuild(Tool):
    """Run the settings' `setup` and `build` on a private copy of the files as they are now."""

    name = "run_build"
    read_only = False

    def answer(self, workspace: Workspace) -> ToolReply:
        with workspace.side() as side:
            try:
                side.prepare()
            except SideError as error:
                return ToolReply(f"Build failed.\n{error}", 1)
        if not side.builds:
            raise Refusal("Nothing was built: the settings have no `build`. The app runs from its source.")
        said = [line for run in side.builds for line in (f"$ {run.command}", *tail(run.stdout + run.stderr, 20))]
        return ToolReply("\n".join([*said, "Build succeeded. That does not show that the change works."]), 0)
