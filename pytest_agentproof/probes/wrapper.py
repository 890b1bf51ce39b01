"""Stands in for a program on PATH, such as `go`, so that its tests are seen whichever script starts them.

A call that runs no tests goes straight to the real program. For any other, this process does what the test runner
tells it to (see runners/wrapping.py), in the folder and with the variables that the script gave it.
"""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
import uuid
from typing import Any

_MOST_BYTES = 2**28
_CALL = uuid.uuid4().hex


def main(folder: str, program: str, watched: str, arguments: list[str]) -> int:
    own = os.path.join(folder, "bin")
    path = os.pathsep.join(entry for entry in os.environ["PATH"].split(os.pathsep) if entry != own)
    real = shutil.which(program, path=path) or program
    if not re.match(watched, "".join(f"{word}\n" for word in arguments)):
        if sys.platform != "win32":
            os.execv(real, [real, *arguments])
        return subprocess.call([real, *arguments])
    os.environ["PATH"] = path  # what a test itself starts is not part of the suite
    tell(folder, arguments=arguments, cwd=os.getcwd(), env=dict(os.environ))
    for number in itertools.count():
        order = wait_for(os.path.join(folder, f"{_CALL}-{number}.json"))
        if "exit" in order:
            break
        tell(folder, exited=run(folder, [real, *order["run"]], order["env"]))
    sys.stdout.buffer.write(order["stdout"].encode(errors="replace"))
    sys.stdout.flush()
    sys.stderr.buffer.write(order["stderr"].encode(errors="replace"))
    return int(order["exit"])


def tell(folder: str, **event: object) -> None:
    with open(os.path.join(folder, "journal"), "ab", buffering=0) as journal:
        journal.write(f"{json.dumps({'call': _CALL, **event})}\n".encode())


def wait_for(file: str) -> Any:
    while not os.path.exists(file):
        time.sleep(0.005)
    with open(file, "rb") as order:
        return json.load(order)


def run(folder: str, command: list[str], changes: dict[str, Any]) -> int:
    env = {name: value for name, value in (dict(os.environ) | changes).items() if value is not None}
    child = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0)
    forwarding = threading.Thread(target=forward, args=(folder, child), daemon=True)
    forwarding.start()
    code = child.wait()
    forwarding.join(2)  # a process that a test left behind may hold the pipe open
    return code


def forward(folder: str, child: "subprocess.Popen[bytes]") -> None:
    """Pass on the child's output as Latin-1, since a read may end in the middle of a character."""
    size = 0
    while child.stdout and (chunk := child.stdout.read(2**16)):
        tell(folder, printed=chunk.decode("latin-1"))
        if (size := size + len(chunk)) > _MOST_BYTES:
            tell(folder, printed=f"\nIt printed more than {_MOST_BYTES >> 20} MB, and was stopped.\n")
            child.kill()
            return


if __name__ == "__main__":
    with open(os.path.join(sys.argv[1], "wrapper.json"), "rb") as request:
        sys.exit(main(sys.argv[1], arguments=sys.argv[2:], **json.load(request)))
