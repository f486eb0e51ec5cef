"""The forked workers of a simulation."""

import subprocess
import sys

import pytest

# The pool reads the length of a result, and the worker is told to stop before it has sent the rest.
HALF_SENT = """
import time
from multiprocessing import Event, parent_process
from multiprocessing.connection import Connection
from checker.simulator.pool import forked

send, is_half_sent = Connection._send, Event()

def slowly(self, data):
    send(self, data)
    if parent_process() and len(data) == 4:
        is_half_sent.set()
        time.sleep(0.5)

Connection._send = slowly
with forked(lambda swept, numbers: bytes(100_000), 2) as start:
    start(None).submit({}, range(1))
    assert is_half_sent.wait(30)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only there")
def test_stopping_while_a_worker_sends_its_runs_does_not_hang():
    assert subprocess.run([sys.executable, "-c", HALF_SENT], timeout=60).returncode == 0
