"""Every kind of action that a contract can use. A new one is a file in this package that defines `ACTIONS`."""

import pkgutil
import traceback
from collections.abc import Iterable
from importlib import import_module

from pytest_agentproof import drivers
from pytest_agentproof.contract.steps import Options
from pytest_agentproof.drivers.action import Action, ActionFailed, Observed
from pytest_agentproof.drivers.observing import as_data
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.processes import Stopped

# Of the browser's modules only this one, since the others import Playwright.
_MODULES = [*(module.name for module in pkgutil.iter_modules(drivers.__path__)), "browser.actions"]
BUILT_IN: tuple[type[Action], ...] = tuple(
    action for name in _MODULES for action in getattr(import_module(f"{drivers.__name__}.{name}"), "ACTIONS", ())
)
# Projects could take these before they were built in, and their own action still wins.
_LATER_KEYS = ("advance", "download", "listen", "resize", "tab", "type")


def vocabulary(added: Iterable[type[Action]] = ()) -> dict[str, type[Action]]:
    actions = {action.key: action for action in BUILT_IN}
    for action in added:
        if not (isinstance(action, type) and issubclass(action, Action)):
            raise WrongUsage(f"pytest_agentproof_actions returned {action!r}. Return subclasses of Action.")
        name, key = f"{action.__module__}.{action.__qualname__}", getattr(action, "key", None)
        if key not in action.key_names() or not hasattr(action, "example"):
            raise WrongUsage(f"{name} needs an `example`, and a `key` that names one of its fields.")
        if action.key in _LATER_KEYS and actions.get(action.key) in BUILT_IN:
            del actions[action.key]
        if actions.setdefault(action.key, action) is not action or set(action.key_names()) & set(Options.key_names()):
            raise WrongUsage(f"{name} uses a key that is taken. Choose another name for it.")
    return actions


def observe(action: Action, scene: Scene) -> Observed:
    """Perform an action. An exception in an extension's action is an error of the side, not a fault of the code."""
    if type(action) in BUILT_IN:
        return action.perform(scene)
    try:
        observed: Observed = as_data(dict(action.perform(scene) or {}))
    except (ActionFailed, SideError, Stopped):
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[:2][-1]
        raise SideError(
            f"The added action '{action.key}' raised {type(error).__name__}: {error} "
            f"({place.filename}:{place.lineno}). Fix it, or raise ActionFailed if the app is at fault."
        ) from None
    return observed
