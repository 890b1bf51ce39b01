import subprocess
import sys

import pytest

INTERRUPTED_IN_A_FINALIZER = """
import signal, time
from pytest_agentproof.interpreter import term_as_interrupt

class Lock:
    def __del__(self):
        signal.raise_signal(signal.{name})

signal.signal(signal.SIGINT, signal.default_int_handler)
with term_as_interrupt():
    try:
        Lock()
        for _ in range(3000):
            time.sleep(0.01)
    except KeyboardInterrupt:
        print("stopped")
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_that_arrives_during_a_finalizer_is_not_lost(name):
    script = INTERRUPTED_IN_A_FINALIZER.format(name=name)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("stopped\n", "")
