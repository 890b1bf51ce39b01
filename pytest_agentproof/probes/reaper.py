"""Outlives a run that is killed, and ends what it started. Usage: reaper.py MARK FOLDER.

Each line of its input is JSON, and tells of a child that was started or ended, or of files with secrets to remove.
At the end of it, the run is gone.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from typing import Any

GRACE_SECONDS = 3
STOP_SECONDS = 60


def living() -> dict[int, tuple[int, int]]:
    """Each process's parent and session, where there is a /proc."""
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc/self") else ()):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as stat:
            state, parent, _, session = stat.read().rpartition(b")")[2].split()[:4]
            if state != b"Z":
                found[int(name)] = int(parent), int(session)
    return found


def is_marked(pid: int, mark: bytes) -> bool:
    """Whether a process has the run's mark in its environment or works in the run's folder, as its daemons do."""
    try:
        with open(f"/proc/{pid}/environ", "rb") as environ:
            return mark in environ.read() or (mark in os.readlink(b"/proc/%d/cwd" % pid) and not has_terminal(pid))
    except OSError:
        return False


def has_terminal(pid: int) -> bool:
    """Whether a process has a terminal, which makes it somebody's shell."""
    with open(f"/proc/{pid}/stat", "rb") as stat:
        return stat.read().rpartition(b")")[2].split()[4] != b"0"


def survivors(sessions: set[int], mark: bytes, known: set[int]) -> set[int]:
    """Return what is left of the run as targets for `kill`: processes, or else whole groups."""
    if not (processes := living()):
        return {-group for group in sessions if send(0, -group)}
    found = {pid for pid, (_, session) in processes.items() if pid in known or session in sessions}
    found |= {pid for pid in processes if is_marked(pid, mark)}
    while children := {pid for pid, (parent, _) in processes.items() if parent in found} - found:
        found |= children
    return found


def send(how: int, target: int) -> bool:
    try:
        os.kill(target, how)
    except OSError:
        return False
    return True


def end(sessions: set[int], mark: bytes) -> None:
    if sys.platform == "win32":
        for pid in sessions:
            os.system(f"taskkill /F /T /PID {pid} >NUL 2>&1")
        return
    left = survivors(sessions, mark, set())
    for target in left:
        send(signal.SIGTERM, target)
    grace = time.monotonic() + GRACE_SECONDS
    while left and time.monotonic() < 2 * GRACE_SECONDS + grace:
        time.sleep(0.05)
        left = survivors(sessions, mark, left)
        for target in left if time.monotonic() > grace else ():
            send(signal.SIGKILL, target)


def remove_files(news: list[dict[str, Any]]) -> None:
    for file in next((item["remove"] for item in reversed(news) if "remove" in item), ()):
        with contextlib.suppress(OSError):
            if os.path.realpath(folder := os.path.dirname(file)) == folder:
                os.remove(file)


def run_stop_commands(news: list[dict[str, Any]]) -> set[int]:
    """Run the stop commands of the children that had not been ended, and return those children."""
    running = {}
    for item in news:
        if "started" in item:
            running[item["started"]] = item["stop"]
        elif "ended" in item:
            running.pop(item["ended"], None)
    for command in filter(None, reversed(running.values())):
        with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            subprocess.run(**command, timeout=STOP_SECONDS, check=False)
    return set(running)


if __name__ == "__main__":
    told = [json.loads(line) for line in sys.stdin if line.endswith("\n")]
    remove_files(told)  # first, since the next run may soon want the same copy
    end(run_stop_commands(told), sys.argv[1].encode())
    shutil.rmtree(sys.argv[2], ignore_errors=True)
