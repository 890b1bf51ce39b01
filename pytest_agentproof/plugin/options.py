"""The plugin's options, and which of them were typed on the command line."""

import argparse
from collections.abc import Sequence
from typing import Any

import pytest

from pytest_agentproof.options import OPTIONS as _SHARED
from pytest_agentproof.options import Option


def _for_argparse(option: Option) -> dict[str, Any]:
    if not option.value:
        return {"help": option.help, "action": "store_true"}
    takes = {"choices" if isinstance(option.value, tuple) else "metavar": option.value}
    return {"help": option.help, "action": "append" if option.repeatable else "store", **takes}


OPTIONS: dict[str, dict[str, Any]] = {
    "--agent-proof": {"action": "store_true", "help": "Run contracts and tests before and after the patch."},
    **{f"--proof-{name}": _for_argparse(option) for name, option in _SHARED.items()},
    "--proof-sealed": {"help": argparse.SUPPRESS},  # how `agentproof check` hands over
    "--proof-events": {"help": argparse.SUPPRESS},  # where the process that started pytest reads the events
}
# With any of these, a patch could help itself through addopts.
_COMMAND_LINE_ONLY = (
    *("proof_base", "proof_approve", "proof_tests", "proof_strength", "proof_differences", "proof_url"),
    *("proof_pages", "proof_quick", "proof_sealed", "proof_events", "collectonly"),
)
_FILTERS = ("-k", "-m", "--deselect", "--ignore", "--ignore-glob")
_RERUNS = ("--lf", "--last-failed", "--sw", "--stepwise", "--sw-skip", "--stepwise-skip")
ENVIRON = pytest.StashKey[dict[str, str]]()
"""The environment as the user gave it, before conftests and plugins set it up for ordinary tests."""


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("agentproof", "proving a patch (pytest-agentproof)")
    for name, settings in OPTIONS.items():
        group.addoption(name, **settings)
    parser.addini("agentproof_dir", "The folder that holds the contracts.", default="contracts")


class CommandLine:
    """What the user typed, as opposed to what addopts or a conftest added."""

    def __init__(self, arguments: Sequence[object]) -> None:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, fromfile_prefix_chars="@")
        for name, settings in OPTIONS.items():
            parser.add_argument(name, **settings)
        parser.add_argument("--collect-only", "--collectonly", "--co", dest="collectonly", action="store_true")
        self.values, self.others = parser.parse_known_args(list(map(str, arguments)))

    def refuse_the_rest(self, config: pytest.Config) -> None:
        for name in _COMMAND_LINE_ONLY:
            if (config.getoption(name) or None) != (getattr(self.values, name) or None):
                option = "--collect-only" if name == "collectonly" else f"--{name.replace('_', '-')}"
                raise pytest.UsageError(
                    f"In a proof, {option} counts only on the command line. "
                    "Remove it from addopts, PYTEST_ADDOPTS or the conftest that sets it."
                )

    def _has(self, names: Sequence[str], letters: str = "") -> bool:
        long = any(word.partition("=")[0] in names for word in self.others)
        # Short options can be joined, as in -xk or -kcart.
        flags = [word[1:].lstrip("qvsl") for word in self.others if word.startswith("-") and not word.startswith("--")]
        return long or any(flag.removeprefix("x" if "x" not in letters else "")[:1] in tuple(letters) for flag in flags)

    @property
    def filters(self) -> bool:
        return self._has((*_FILTERS, *_RERUNS), "km")

    @property
    def stops_early(self) -> bool:
        return self._has(("--exitfirst", "--maxfail"), "x")

    def paths(self, config: pytest.Config) -> list[str]:
        named = config.args_source is pytest.Config.ArgsSource.ARGS
        return [argument for argument in config.args if named and argument in self.others]
