"""What every pytest run loads. It imports nothing heavy, and adds nothing unless a contract or a proof is asked for."""

import gc
import os
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import cast

import pytest

from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.plugin import hookspecs, importing, options, playwright, snapshots


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    options.add_to(parser)
    pluginmanager.register(playwright.PlaywrightOptions(parser, pluginmanager), "agentproof-playwright")
    pluginmanager.register(snapshots.SyrupyOptions(parser, pluginmanager), "agentproof-syrupy")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    early_config.stash[options.ENVIRON] = dict(os.environ)
    known = early_config.known_args_namespace
    if getattr(known, "cov_source", None) and _is_for_contracts(early_config):
        known.cov_source = []  # contracts run in other processes, so pytest-cov would see nothing and fail the run
    browser = cast(playwright.PlaywrightOptions, early_config.pluginmanager.get_plugin("agentproof-playwright"))
    if known.agent_proof and _include_the_contracts_conftest(early_config):
        browser.load()  # the conftest may use any of its fixtures
    if known.agent_proof or _named_contracts(early_config, known.file_or_dir):
        browser.stand_in()
    return (yield)


def _is_for_contracts(config: pytest.Config) -> bool:
    known = config.known_args_namespace
    # This early, the value of an option that a conftest adds is taken for a path.
    paths = [path for path in known.file_or_dir if (config.invocation_params.dir / path.partition("::")[0]).exists()]
    return bool(known.agent_proof) or 0 < len(_named_contracts(config, paths)) == len(paths)


def _include_the_contracts_conftest(config: pytest.Config) -> bool:
    """Have pytest load the contracts' conftest early, since it may add actions. Return whether there is one."""
    known, start = config.known_args_namespace, config.invocation_params.dir
    folders = (place / config.getini("agentproof_dir") for place in (start, *start.parents))
    folder = next((folder for folder in folders if folder.is_dir()), None)
    if not (folder and (folder / "conftest.py").is_file()):
        return False
    known.file_or_dir[:] = [*(known.file_or_dir or [".", *config.getini("testpaths")]), str(folder)]
    return True


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main() -> Generator[None, int, int]:
    try:
        return (yield)
    except pytest.UsageError as error:
        if not isinstance(error.__cause__, Refusal) or isinstance(error.__cause__, WrongUsage):
            raise
        print(f"{error}\n\nNothing ran.", file=sys.stderr)
        return pytest.ExitCode.INTERRUPTED  # as for a file that cannot be collected


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("help"):
        return
    if config.getoption("agent_proof"):
        importing.skip_rewriting()
        from pytest_agentproof.interpreter import collect_garbage_rarely

        collect_garbage_rarely()
        from pytest_agentproof.plugin.concluding import register

        gc.freeze()  # pytest ends with a full collection, which need not search all that is imported
        register(config)
    elif config.args_source is pytest.Config.ArgsSource.ARGS and (named := _named_contracts(config, config.args)):
        importing.skip_rewriting()
        from pytest_agentproof.plugin.authoring import Authoring

        config.pluginmanager.register(Authoring(config, named), "agentproof-authoring")
    elif stray := next(
        (name for name in ("proof_base", "proof_require", "proof_approve") if config.getoption(name)), None
    ):
        raise pytest.UsageError(f"--{stray.replace('_', '-')} is an option of a proof. Add --agent-proof.")


def _named_contracts(config: pytest.Config, arguments: list[str]) -> list[Path]:
    folder = f"/{Path(config.getini('agentproof_dir')).as_posix()}/"
    start = config.invocation_params.dir
    named = []
    for path in ((start / argument.partition("::")[0]).resolve() for argument in arguments):
        within = folder in f"{path.as_posix()}/"
        if path.name.lower().endswith((".contract.yaml", ".contract.yml")) or (within and _holds_yaml(path)):
            named.append(path)
    return named


def _holds_yaml(path: Path) -> bool:
    return any(file.suffix.lower() in (".yaml", ".yml") for file in (path.rglob("*") if path.is_dir() else [path]))


@pytest.fixture(scope="session")
def app_url(pytestconfig: pytest.Config) -> Iterator[str]:
    """The address of the app in the settings, built and started from a copy of the working tree."""
    from pytest_agentproof.plugin.app import running_app

    with running_app(pytestconfig) as url:
        yield url
