"""Starting processes under the kernel's limits, and answering their watched system calls. Linux only."""

import os
import re
import stat
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, Future
from pathlib import Path
from subprocess import Popen

from pytest_agentproof.interpreter import in_background
from pytest_agentproof.runtime import network
from pytest_agentproof.runtime.confinement import kernel
from pytest_agentproof.runtime.confinement.guard import DEVICES, SHARED_MEMORY, Guard
from pytest_agentproof.runtime.confinement.ports import Ports
from pytest_agentproof.runtime.confinement.refusal import CONNECTS, Refused

_CACHED = re.compile(r"/(__pycache__|node_modules/\.(cache|vite))")
_TOOL_CACHES = ("GOCACHE", "UV_CACHE_DIR", "npm_config_cache")
"""These tools fail where they cannot write to their cache, so each copy has its own."""


class Confinement:
    """The limits on a group of processes that may work together, and a list of what they were refused."""

    def __init__(self, folders: Sequence[Path], own_folder: Path, caches: Path) -> None:
        """`own_folder` is new. Like `caches`, it lies in one of the writable `folders`."""
        self.ports = Ports()
        self.refused: list[Refused] = []
        self.log = own_folder / "refused"
        """Gains a line before each refused call fails, so that a confined process can tell why it did."""
        self.log.touch()
        temporary = own_folder / "t"  # short, since tests put Unix sockets there
        temporary.mkdir()
        temporary.chmod(0o1777)  # a database may run as another user
        self.env = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))
        self.env["AGENTPROOF_REFUSALS"] = str(self.log)
        self.env |= {name: str(caches / name) for name in _TOOL_CACHES}
        self._folders = [str(folder.resolve()) for folder in folders]
        self._guard = Guard(self._folders, self.ports, self.note)

    def note(self, refused: Refused) -> None:
        self.refused.append(refused.with_traceback(None))
        with self.log.open("a", encoding="utf-8") as log:
            log.write(f"{refused.what}\n")

    def left_changed(self, folder: Path) -> list[str]:
        """Return the paths below the folder that were written to, except tools' caches and what was removed again."""
        top, written = f"{folder.resolve()}/", dict(self._guard.written)
        inside = (path for path in written if path.startswith(top) and not _CACHED.search(path))
        return [path.removeprefix(top) for path in inside if written[path] or os.path.lexists(path)]

    def may_reach(self, url: str) -> bool:
        """Whether this process may connect to the URL on behalf of confined code. A refusal is noted."""
        port = network.local_port(url)
        is_own = self.ports.is_own("tcp", port) if port else False
        if is_own is False:
            self.note(Refused(CONNECTS, network.origin_of(url).partition("://")[2]))
        return bool(is_own)

    def writable(self, outputs: Iterable[int]) -> list[str]:
        """Return the writable paths.

        They include `outputs`, which a process may open again, for example as /dev/stderr.
        """
        files = [f"/proc/self/fd/{each}" for each in outputs if stat.S_ISREG(os.fstat(each).st_mode)]
        return [*self._folders, *files, *filter(os.path.exists, (*DEVICES, SHARED_MEMORY))]

    def adopt(self, session: int, listener: int) -> None:
        """Answer the watched calls of a forked process, which has restricted itself."""
        self._guard.sessions.add(session)
        threading.Thread(target=self._answer, args=[lambda: listener], daemon=True).start()

    def start(self, launch: Callable[[], "Popen[bytes]"], outputs: Iterable[int]) -> "Popen[bytes]":
        """Call `launch` in a new, restricted thread, whose restrictions the process inherits."""
        writable = self.writable(outputs)
        listener: Future[int] = Future()

        def restrict_and_launch() -> "Popen[bytes]":
            listener.set_result(kernel.restrict_thread(writable))
            return launch()

        # Started here, since a thread that the restricted one starts would wait for its own answers.
        threading.Thread(target=self._answer, args=[listener.result], daemon=True).start()
        try:
            process = in_background(restrict_and_launch).result()
        finally:
            listener.cancel()
        self._guard.sessions.add(process.pid)
        return process

    def _answer(self, wait_for_listener: Callable[[], int]) -> None:
        """Answer watched calls. If this thread or process ends first, the kernel fails every such call."""
        try:
            listener = wait_for_listener()
        except CancelledError:
            return
        try:
            for request in kernel.requests(listener):
                kernel.answer(listener, request, self._guard.error_for(request))
        finally:
            os.close(listener)
