"""What a proof and the authoring loop both take from pytest."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from pytest_agentproof.contract.model import Contract
from pytest_agentproof.contract.project import Role
from pytest_agentproof.contract.shapes import Vocabulary
from pytest_agentproof.drivers.deferred import BuiltInActions
from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.excerpt import printable
from pytest_agentproof.git.location import locate
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.git.repository import Repository
from pytest_agentproof.installation import install_command
from pytest_agentproof.plugin import playwright
from pytest_agentproof.plugin.yielding import option

if TYPE_CHECKING:
    from pytest_agentproof.drivers.browser.launch import BrowserOptions

_FIXTURE = type(playwright.delete_output_dir)


def actions_of(config: pytest.Config) -> Vocabulary:
    if not (added := [action for actions in config.hook.pytest_agentproof_actions() for action in actions]):
        return BuiltInActions()
    from pytest_agentproof.drivers.vocabulary import vocabulary

    return vocabulary(added)


def patch_for(config: pytest.Config, start: Path, *, base: str | None = None, base_optional: bool = False) -> Patch:
    repository = Repository.around(start)
    # The patch can write addopts, so only the user's own words may name another folder than the trees do.
    words = [*map(str, config.invocation_params.args), os.environ.get("PYTEST_ADDOPTS", "")]
    is_typed = base_optional or any(
        "agentproof_dir" in word or word.startswith(("-c", "--config-file")) for word in words
    )
    folder = Path(config.getini("agentproof_dir")).as_posix() if is_typed else None
    location = locate(
        repository, start, base=base, folder=folder, fallback=config.rootpath, base_optional=base_optional
    )
    patch = Patch(repository, location, actions_of(config))
    if sys.getfilesystemencoding() != "utf-8":
        _require_ascii(patch)
    return patch


def _require_ascii(patch: Patch) -> None:
    """Refuse names and contracts that are not ASCII, which Python cannot pass to a program in this locale.

    Our own command restarts itself in UTF-8 mode, but pytest cannot be restarted.
    """
    names = [str(patch.root), str(patch.repository.cache), *patch.after.tree.files()]
    expectations = patch.after.expectations
    written = [path for role in (Role.CONTRACT, Role.SETTINGS) for path in expectations.paths(role)]
    others = [name for name in names if not name.isascii()]
    if others := others + [path for path in written if not expectations.files[path].isascii()]:
        raise WrongUsage(
            f"{printable(others[0])} is not all ASCII, and this locale is not UTF-8. "
            "Set PYTHONUTF8=1, or run `agentproof check`, which needs no setting."
        )


def stop(refusal: Refusal) -> NoReturn:
    raise pytest.UsageError(str(refusal)) from refusal


def register_marks(config: pytest.Config, contracts: Iterable[Contract]) -> None:
    for tag in sorted({tag for contract in contracts for tag in contract.tags}):
        config.addinivalue_line("markers", f"{tag}: a tag of contracts")


def browser_options(request: pytest.FixtureRequest) -> "BrowserOptions":
    from pytest_agentproof.drivers.browser.launch import BrowserOptions

    config = request.config
    # pytest-playwright's own fixture adds nothing, and would start a second Playwright on this thread.
    context = _arguments(request, "browser_context_args") if _is_overridden(request, "browser_context_args") else {}
    return BrowserOptions(
        name=(option(config, "--browser") or ["chromium"])[0],
        launch=_arguments(request, "browser_type_launch_args"),
        context={name: value for name, value in context.items() if name != "record_video_dir"},
        device=option(config, "--device"),
        tracing=option(config, "--tracing", "off"),
        video=option(config, "--video", "off"),
        screenshot=option(config, "--screenshot", "off"),
    )


def _arguments(request: pytest.FixtureRequest, fixture: str) -> dict[str, Any]:
    try:
        return dict(request.getfixturevalue(fixture))
    except pytest.FixtureLookupError as error:
        pytest.fail(
            f"The fixture '{fixture}' needs the fixture '{error.argname}', which this run lacks. Define that in the "
            "contracts folder's conftest.py. "
            "If it comes from pytest-playwright, leave out -p no:playwright, or add that "
            f"plugin with: {install_command('playwright')}",
            pytrace=False,
        )


def _is_overridden(request: pytest.FixtureRequest, fixture: str) -> bool:
    """Whether a conftest that applies here, or a plugin other than pytest-playwright, defines the fixture."""
    for name, plugin in request.config.pluginmanager.list_name_plugin():
        elsewhere = name.endswith("conftest.py") and not request.path.is_relative_to(Path(name).parent)
        if elsewhere or getattr(plugin, "__name__", None) in (playwright.MODULE, playwright.STAND_IN):
            continue
        defined = (value for value in getattr(plugin, "__dict__", {}).values() if type(value) is _FIXTURE)
        if hasattr(plugin, fixture) or any(value.name == fixture for value in defined):
            return True
    return False


def fixture_values(
    request: pytest.FixtureRequest, names: Iterable[str], *, optional: Iterable[str] = ()
) -> dict[str, Any]:
    values = {}
    for name in dict.fromkeys([*names, *optional]):
        try:
            values[name] = json.loads(json.dumps(request.getfixturevalue(name), allow_nan=False, default=_path_as_text))
        except pytest.FixtureLookupError:
            if name in names:
                pytest.fail(
                    f"There is no fixture '{name}'. Define it in the contracts folder's conftest.py.", pytrace=False
                )
        except (TypeError, ValueError) as error:
            pytest.fail(f"The fixture '{name}' must supply JSON data: {error}", pytrace=False)
    return values


def _path_as_text(value: object) -> str:
    if isinstance(value, Path):
        return str(value)
    raise TypeError(f"it holds a {type(value).__name__}")
