"""`run`: a command, outside the pytest process."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from pytest_agentproof.contract.scalars import AlwaysText, as_text
from pytest_agentproof.contract.shapes import Command, Text
from pytest_agentproof.contract.variables import Variables, sole_name
from pytest_agentproof.drivers.action import Action, ActionFailed, Observed
from pytest_agentproof.drivers.crashes import Watcher
from pytest_agentproof.drivers.lazy_json import WithJson
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.record.steps import Output
from pytest_agentproof.runtime.commands import CommandResult, Line, SideError, run_command
from pytest_agentproof.runtime.copy import Copy


class Run(Action):
    """A command, with the app's environment and the project's interpreter first on PATH."""

    key = "run"
    example = "{run: python manage.py check}"
    observes = ("stdout", "stderr", "exit_code", "json")
    implicit = {"exit_code": 0}
    mistaken_for = ("command", "cmd", "shell", "sh", "bash", "exec", "execute", "script")
    holds_text = ("run", "env", "stdin")
    verbatim = ("run",)
    needs_app = False
    slow = True

    run: Command
    """A shell line, or a list of arguments."""
    stdin: Text = ""
    """Its standard input."""
    cwd: Text = "."
    """Its folder, from the side's root."""
    env: dict[str, Text] = {}
    """More environment variables."""
    side: Literal["before"] | None = None
    """before: run it in the base's code on both sides."""

    def perform(self, scene: Scene) -> Observed:
        with self._copy(scene) as (copy, env):
            line = self._line(scene.variables.plus({"root": str(copy.root)}))
            watcher = Watcher(line, scene.instance.log.with_name("crashes"))
            whole_env = copy.probes.added_to({**env, **self.env})
            done = run_in(scene, copy, watcher.line, cwd=self.cwd, env=whole_env, stdin=self.stdin)
        scene.crash = scene.crash or watcher.crash(done)
        observed = {"exit_code": done.exit_code, "stdout": AlwaysText(done.stdout), "stderr": AlwaysText(done.stderr)}
        return WithJson(observed, "stdout")

    def _line(self, variables: Variables) -> Line:
        listed = variables[name] if (name := sole_name(self.run)) else None
        if isinstance(listed, list) and listed:
            return Line.exactly([as_text(word) for word in listed])
        return Line.of(self.run, variables)

    @contextmanager
    def _copy(self, scene: Scene) -> Iterator[tuple[Copy, Mapping[str, str]]]:
        if self.side is None or scene.visit_base is None:
            yield scene.instance.copy, scene.env
            return
        with scene.visit_base() as base:
            log = base.new_log()  # what the base loads here is not this side's build
            own = {key: text.replace(str(scene.root), str(base.root)) for key, text in scene.instance.own_env().items()}
            yield base, base.environment(own, log)
            if wrong := base.loads(log).wrong_code:
                raise SideError(wrong)


def run_in(scene: Scene, copy: Copy, line: Line, *, cwd: str, env: Mapping[str, str], stdin: str = "") -> CommandResult:
    scene.instance.touched = True
    supervisor, leftovers = scene.instance.copy.supervisor, scene.instance.leftovers
    done = run_command(
        supervisor, line, cwd=copy.root / cwd, env=env, timeout=scene.timeout, stdin=stdin, leftovers=leftovers
    )
    scene.evidence = Output(command=line.shown, exit_code=done.exit_code, stdout=done.stdout, stderr=done.stderr)
    if done.failure:
        raise ActionFailed(done.failure)
    return done


ACTIONS = (Run,)
