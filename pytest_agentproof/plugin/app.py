"""Start the app for the `app_url` fixture."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pytest

from pytest_agentproof.contract.variables import Undefined
from pytest_agentproof.errors import Refusal
from pytest_agentproof.plugin.common import patch_for
from pytest_agentproof.plugin.options import ENVIRON
from pytest_agentproof.runtime.app import app_of
from pytest_agentproof.runtime.commands import SideError


@contextmanager
def running_app(config: pytest.Config) -> Iterator[str]:
    with ExitStack() as stack:
        try:
            patch = patch_for(config, config.invocation_params.dir, base_optional=True)
            start = stack.enter_context(app_of(patch, config.stash.get(ENVIRON, None)))
            url = stack.enter_context(start())
        except (Refusal, SideError, Undefined) as problem:
            raise pytest.fail.Exception(str(problem), pytrace=False) from None
        yield url
