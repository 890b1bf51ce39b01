"""What one proof leaves ready for the next: the browser, and the built copy of the base."""

from typing import TYPE_CHECKING

from pytest_agentproof.proof.session import Session
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.copy import Copy

if TYPE_CHECKING:
    from pytest_agentproof.drivers.browser.shared_browser import SharedBrowser


class Warm:
    def __init__(self) -> None:
        self._browser: SharedBrowser | None = None
        self._base: Copy | None = None
        self._base_key: object = None

    def lend_to(self, session: Session) -> None:
        if any(case.contract.uses_page for case in session.cases.values()):
            from pytest_agentproof.drivers.browser.shared_browser import SharedBrowser

            self._browser = self._browser or SharedBrowser(session.contract_runner.browser_options)
            session.contract_runner.borrow(self._browser)
        side = session.patch.before
        tree = session.patch.with_data(side, session.patch.after.expectations)
        key = (session.environment_key, tree, side.commit, side.settings.config, side.settings.reset)
        if key != self._base_key:
            self.drop_base()
        # `prepare` runs in each proof, and would meet what it wrote into the copy in the last.
        if not any(process.prepare for process in side.settings.processes.values()):
            self._base, self._base_key = self._base or session.pool.new_copy(side, tree, side.name), key
            session.pool.borrow(self._base)

    def tidy(self) -> None:
        """Reset the base's copy after a proof, or drop it if it was never built or its build failed."""
        try:
            is_ready = self._base and self._base.is_built and self._base.switch_to(self._base.spec.tree)
        except SideError:
            is_ready = False
        if not is_ready:
            self.drop_base()

    def drop_base(self) -> None:
        base, self._base, self._base_key = self._base, None, None
        if base:
            base.close()

    def close(self) -> None:
        self.drop_base()
        if self._browser:
            self._browser.close()
