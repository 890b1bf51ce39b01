"""How an action says that it could not be done."""

from typing import NamedTuple


class ActionFailed(Exception):
    """The action did not complete. For a wrong result, return it instead, and let the checks judge."""


class Crash(NamedTuple):
    """An error that looks like a result, such as exit code 1 from a syntax error. It meets no expected failure."""

    text: str
    reached_code: bool = True
    """False where the project's code never began, so that the action did not run."""
    only_an_exit_code: bool = False
    """Only an exit code inside a pipe shows it, so it may have been meant."""


class TabClosed(ActionFailed):
    """A pop-up closed itself during an action."""

    def __init__(self, *, was_waiting: bool) -> None:
        super().__init__("The tab closed before this could be done.")
        self.was_waiting = was_waiting
        """The action had yet to reach the page."""
