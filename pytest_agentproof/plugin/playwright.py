"""pytest-playwright is installed with this plugin, so it also loads in projects that never asked for it.

There it would empty `test-results/`, take option names such as `--browser`, fail tests that run pytest, and add
`[chromium]` to every test with an argument named `page` or `context`. This keeps it to the tests that use it.

PYTEST_DONT_REWRITE
"""

from collections.abc import Generator, Iterator
from importlib import util
from types import ModuleType
from typing import Any

import pytest

from pytest_agentproof.plugin.yielding import TAKEN, ParserProxy, YieldingOptions

NAME = "playwright"
MODULE = "pytest_playwright.pytest_playwright"


def option(config: pytest.Config, name: str, default: Any = None) -> Any:
    """The value of one of its options, unless the project has an option of that name."""
    return default if name in config.stash.get(TAKEN, ()) else config.getoption(name, default)


def load(config: pytest.Config) -> None:
    """For a run that loads no plugins by itself, as `agentproof check` does: a conftest may extend its fixtures."""
    manager = config.pluginmanager
    if not any(map(_is_it, manager.get_plugins())) and not manager.is_blocked(NAME):
        manager.import_plugin(MODULE)
        if util.find_spec("pytest_base_url") and not manager.has_plugin("base_url"):  # older versions need it
            manager.import_plugin("pytest_base_url.plugin")


def _is_it(plugin: object) -> bool:
    return isinstance(plugin, ModuleType) and plugin.__name__ == MODULE


class Confinement(YieldingOptions):
    group, module_name = NAME, MODULE
    _is_calling = False
    """For all pytest sessions of this process."""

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
        self.module.pytest_addoption(parser, self.manager)

    def conftests_loaded(self, config: pytest.Config, parser: ParserProxy) -> None:
        list(getattr(self.module, "pytest_load_initial_conftests", _do_nothing)(config, parser))

    def _parametrize(self, metafunc: pytest.Metafunc) -> None:
        browsers = option(metafunc.config, "--browser")
        if browsers or (browsers is not None and "browser_name" in metafunc.fixturenames):
            self.module.pytest_generate_tests(metafunc)

    def _call(self, item: pytest.Item) -> Generator[None, object, object]:
        """Its hook collects soft assertions, and fails if it is entered again, as when a test runs pytest."""
        if Confinement._is_calling:
            return (yield)
        Confinement._is_calling = True
        try:
            return (yield from self.module.pytest_runtest_call(item))
        finally:
            Confinement._is_calling = False


def _do_nothing(*_: object) -> Iterator[None]:
    yield


@pytest.fixture(scope="session")
def delete_output_dir(request: pytest.FixtureRequest) -> None:
    """pytest-playwright empties its output folder only in a session with a test that can write there."""
    writes = any({NAME, "output_path"} <= set(getattr(item, "fixturenames", ())) for item in request.session.items)
    if writes and option(request.config, "--output"):
        request.getfixturevalue("delete_output_dir")
