"""pytest-playwright's settings for contracts, and keeping that plugin to the tests that use it.

Unconfined, it would empty `test-results/`, take option names such as `--browser`, fail tests that run pytest, and add
`[chromium]` to every test with an argument named `page` or `context`.

PYTEST_DONT_REWRITE
"""

from collections.abc import Generator, Iterator
from importlib import import_module, util

import pytest

from pytest_agentproof.plugin.yielding import ParserProxy, YieldingOptions, option

NAME = "playwright"
MODULE = "pytest_playwright.pytest_playwright"
STAND_IN = "pytest_agentproof.plugin.browser_settings"


class PlaywrightOptions(YieldingOptions):
    group, module_name = NAME, MODULE
    _is_calling = False
    """Shared by all pytest sessions of this process."""

    def load(self) -> None:
        """Load pytest-playwright if it is installed. `agentproof check` loads no plugins by itself."""
        manager = self.manager
        if not self.module and not manager.is_blocked(NAME) and util.find_spec("pytest_playwright"):
            manager.import_plugin(MODULE)
            if util.find_spec("pytest_base_url") and not manager.has_plugin("base_url"):  # older versions need it
                manager.import_plugin("pytest_base_url.plugin")

    def stand_in(self) -> None:
        """Give contracts their browser's options and fixtures, if pytest-playwright is not there to do it."""
        if not self.module:
            self.module = import_module(STAND_IN)
            self.manager.register(self.module)

    def found(self) -> None:
        replacements = {
            "pytest_generate_tests": self._parametrize,
            "pytest_load_initial_conftests": _do_nothing,
            "pytest_runtest_call": self._call,
        }
        for hook, function in replacements.items():
            for implementation in getattr(self.manager.hook, hook).get_hookimpls():
                if implementation.plugin is self.module:
                    implementation.function = function
        self.manager.import_plugin(__name__)  # only now, so that the fixture below overrides the original

    def add_options(self, parser: ParserProxy) -> None:
        if self.module.__name__ == STAND_IN:
            self.module.add_options(parser)
        else:
            self.module.pytest_addoption(parser, self.manager)

    def conftests_loaded(self, config: pytest.Config, parser: ParserProxy) -> None:
        list(getattr(self.module, "pytest_load_initial_conftests", _do_nothing)(config, parser))

    def _parametrize(self, metafunc: pytest.Metafunc) -> None:
        browsers = option(metafunc.config, "--browser")
        if browsers or (browsers is not None and "browser_name" in metafunc.fixturenames):
            self.module.pytest_generate_tests(metafunc)

    def _call(self, item: pytest.Item) -> Generator[None, object, object]:
        """Call pytest-playwright's hook, which collects soft assertions.

        It fails if entered twice, as in a nested pytest.
        """
        if PlaywrightOptions._is_calling:
            return (yield)
        PlaywrightOptions._is_calling = True
        try:
            return (yield from self.module.pytest_runtest_call(item))
        finally:
            PlaywrightOptions._is_calling = False


def _do_nothing(*_: object) -> Iterator[None]:
    yield


@pytest.fixture(scope="session")
def delete_output_dir(request: pytest.FixtureRequest) -> None:
    """pytest-playwright empties its output folder only in a session with a test that can write there."""
    writes = any({NAME, "output_path"} <= set(getattr(item, "fixturenames", ())) for item in request.session.items)
    if writes and option(request.config, "--output"):
        request.getfixturevalue("delete_output_dir")
