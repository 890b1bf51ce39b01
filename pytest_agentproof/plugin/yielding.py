"""Lets a project's own options win over those of a plugin that was installed along with this one.

pytest refuses to start where two options share a name, such as `--browser` or `--snapshot-update`.

PYTEST_DONT_REWRITE
"""

from collections.abc import Callable, Generator
from types import ModuleType
from typing import Any, NamedTuple, Self

import pytest

TAKEN = pytest.StashKey[set[str]]()
"""The option names that the project defines itself."""
_UNSET = object()


def option(config: pytest.Config, name: str, default: Any = None) -> Any:
    """Return the value of the other plugin's option, unless the project has an option of that name."""
    return default if name in config.stash.get(TAKEN, ()) else config.getoption(name, default)


class ParserProxy(NamedTuple):
    """Handed to the other plugin as the parser and as its group."""

    addoption: Callable[..., None]
    addini: Callable[..., None]

    def getgroup(self, *_: str) -> Self:
        return self


class YieldingOptions:
    """Re-adds another plugin's options after the project's. That plugin may load before or after this one."""

    group: str
    module_name: str

    def __init__(self, parser: pytest.Parser, manager: pytest.PytestPluginManager) -> None:
        self._parser, self.manager = parser, manager
        self.module: Any = None
        self._config: pytest.Config | None = None
        self._withdrawn: dict[str, str] = {}

    def found(self) -> None:
        """Called when the other plugin has been registered."""

    def add_options(self, parser: ParserProxy) -> None:
        self.module.pytest_addoption(parser)

    def conftests_loaded(self, config: pytest.Config, parser: ParserProxy) -> None:
        """Called when the project has added its options, and the other plugin has added the rest."""

    def pytest_plugin_registered(self, plugin: Any) -> None:
        is_the_other = isinstance(plugin, ModuleType) and plugin.__name__ == self.module_name
        if is_the_other and not self._config:  # later than that, a conftest has asked for it
            self.module = plugin
            self.found()
            self._withdraw()
            self.add_options(ParserProxy(self._add_leniently, self._parser.addini))
        elif self._config and self._withdrawn and hasattr(plugin, "pytest_addoption"):
            defaults = self._defaults()
            for dest in self._withdrawn.keys() & defaults.keys():
                setattr(self._config.option, dest, defaults[dest])
                self._config.stash[TAKEN].add(self._withdrawn.pop(dest))

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        """The project adds its options first, and the other plugin gets the names that are left."""
        self._config = early_config
        if self.module is None:
            return (yield)
        early_config.stash.setdefault(TAKEN, set())
        for dest in self._withdraw():
            vars(early_config.option).pop(dest, None)  # or its default would stand in for the project's
        try:
            return (yield)
        finally:
            for dest, default in self._defaults().items():
                if default is None or isinstance(default, bool):  # pytest 8 does not yet show such an option
                    vars(early_config.option).setdefault(dest, None)
            parser = ParserProxy(self._add_if_free, self._add_ini_if_free)
            self.add_options(parser)
            self.conftests_loaded(early_config, parser)

    def pytest_sessionstart(self) -> None:
        """Withdraw the options again. The command line is parsed, but a conftest found later may still add one."""
        self._withdrawn = self._withdraw() if self.module else {}

    def _add_leniently(self, name: str, **attributes: Any) -> None:
        """Add an option that takes any value, since the first parse comes before the project can claim the name."""
        takes: dict[str, Any] = {"action": "store_true"} if attributes.get("action") == "store_true" else {"nargs": "?"}
        self._parser.getgroup(self.group).addoption(name, **takes)

    def _add_if_free(self, name: str, **attributes: Any) -> None:
        assert self._config
        dest = name.removeprefix("--").replace("-", "_")
        if self._config.getoption(name, _UNSET) is _UNSET and not hasattr(self._config.option, dest):
            self._parser.getgroup(self.group).addoption(name, **attributes)
        else:
            self._config.stash[TAKEN].add(name)

    def _add_ini_if_free(self, name: str, **attributes: Any) -> None:
        assert self._config
        try:
            self._config.getini(name)
        except ValueError:
            self._parser.addini(name, **attributes)

    def _defaults(self) -> dict[str, Any]:
        try:
            return vars(self._parser.parse_known_args([]))
        except pytest.UsageError:  # the project has a required option
            return {}

    def _withdraw(self) -> dict[str, str]:
        """Remove the other plugin's options, and return their names by `dest`. pytest has no public way to do this."""
        options = self._parser.getgroup(self.group).options
        withdrawn = {each.dest: each.names()[0] for each in options}
        options.clear()
        # pytest 8 builds argparse's parser anew from the groups, and pytest 9 keeps one.
        actions = getattr(getattr(self._parser, "optparser", None), "_option_string_actions", {})
        for name in withdrawn.values():
            if action := actions.pop(name, None):
                action.container._remove_action(action)
        return withdrawn
