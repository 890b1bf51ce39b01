"""The working tree's app on its own, outside any contract."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial

from pytest_agentproof.contract.project import Role
from pytest_agentproof.contract.source import Mistakes
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.runtime.instance import Needs
from pytest_agentproof.runtime.instances import Instances
from pytest_agentproof.runtime.interpreters import project_interpreter
from pytest_agentproof.runtime.pool import Pool

Start = Callable[[], AbstractContextManager[str]]
"""A function that starts the app afresh, and yields its address."""


@contextmanager
def app_of(patch: Patch, environ: Mapping[str, str] | None = None) -> Iterator[Start]:
    expectations = patch.after.expectations
    if mistakes := [m for m in expectations.mistakes if expectations.layout.role(m.at.file) is Role.SETTINGS]:
        raise Mistakes(mistakes)
    if not expectations.settings.config.app.runs:
        raise WrongUsage(f"This needs app.start or app.static in {expectations.layout.settings}. Run: agentproof init")
    with (
        Pool(patch, project_interpreter(patch, under_pytest=True).path, environ).new_copy(
            patch.after, patch.after.tree.id, "app"
        ) as copy,
        closing(Instances(copy)) as instances,
    ):
        yield partial(_started, instances)


@contextmanager
def _started(instances: Instances) -> Iterator[str]:
    with instances.lease(Needs(needs_app=True, fresh=True, alone=True)) as instance:
        instance.touched = True
        yield instance.url
