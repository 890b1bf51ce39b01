"""How this process runs a proof: its encoding, its threads, its signals and its garbage."""

import _thread
import atexit
import contextlib
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from importlib import import_module
from typing import TypeVar

T = TypeVar("T")


def restart_in_utf8_mode() -> None:
    """Under a locale such as C, Python cannot name a file or pass an argument that is not ASCII.

    The option, unlike PYTHONUTF8, is not inherited, so the project's own processes keep the user's locale.
    """
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run work on a daemon thread. Unlike an executor's thread, it does not hold up Ctrl-C."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@contextlib.contextmanager
def importing_meanwhile(module: str) -> Iterator[None]:
    """Import a module if the block lasts a second. By then it only waits for other processes, so that is free."""
    timer = threading.Timer(1, import_module, [module])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextlib.contextmanager
def term_as_interrupt() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that it also ends the apps in good order."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    usual_hook = sys.unraisablehook

    def interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops an interrupt that arrives during a finalizer. Repeat it once that has ended."""
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, _thread.interrupt_main, [signal.SIGTERM]).start()
        else:
            usual_hook(lost)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = interrupt_again
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def collect_garbage_rarely() -> None:
    """Make the garbage collector run rarely. A proof makes few cycles, and the search takes a tenth of its time."""
    gc.set_threshold(max(300_000, gc.get_threshold()[0]))
    atexit.register(gc.freeze)  # or the interpreter would search everything once more on its way out
