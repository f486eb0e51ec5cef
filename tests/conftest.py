import math
import os
import shlex
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

ROOT = Path(__file__).parent.parent

# A read out of bounds in the kernel is silent unless it is compiled with checks.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["PYTHONPATH"] = str(ROOT)

# A shell's background job ignores Ctrl-C, and so would the commands that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    settings.register_profile(
        "seeded",
        derandomize=config.getoption("hypothesis_seed") is None,
        deadline=None,
        database=None,
        phases=[Phase.explicit, Phase.generate],  # shrinking a spec takes minutes
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


def pytest_sessionstart():
    from checker.explorer.compiled.loading import kernel

    assert kernel().wait(), kernel().failure  # so that no test runs it as Python by chance


def pytest_terminal_summary(terminalreporter, config):
    seed, failures = config.getoption("hypothesis_seed"), terminalreporter.getreports("failed")
    if seed is not None and failures:
        terminalreporter.section("to repeat a failure")
        for report in failures:
            command = ["pytest", "-n0", "-m", "", f"--hypothesis-seed={seed}", report.nodeid]
            terminalreporter.line(shlex.join(command))


@pytest.fixture(autouse=True)
def never_slow(monkeypatch):
    """Keeps the speed of the machine out of the results and hints that tests compare."""
    from checker.explorer import costs

    monkeypatch.setattr(costs, "SLOW", math.inf)


@pytest.fixture
def always_reduce(monkeypatch):
    """Gives a small spec the reductions and the separate searches that only a large one gets."""
    from checker.explorer import engine, stage
    from checker.explorer.reductions import rules

    monkeypatch.setattr(stage, "SMALL", stage.Effort(0, 0))
    monkeypatch.setattr(engine, "QUICK", stage.Effort(1, 1))
    monkeypatch.setattr(rules, "FIRST_REVIEW", 1)


@pytest.fixture
def always_trace(monkeypatch):
    """Gives a small spec the storage by parts and the traces that only a costly one gets."""
    from checker.explorer import macro_cache
    from checker.explorer.tracing import plan

    monkeypatch.setattr(plan, "TRACE_FROM", 1)
    monkeypatch.setattr(plan, "HAS_TRIALS", False)
    monkeypatch.setattr(macro_cache, "_SHORT_TRIAL", 1)


@pytest.fixture
def fourth_network(monkeypatch):
    """Settings for a network that no engine has heard of: it keeps the order, and duplicates."""
    from checker.language.network import NETWORKS, Network

    fourth = Network("fifo", "arrives again, but in order", keeps_order=True, keeps_copies=True)
    monkeypatch.setitem(NETWORKS, "fifo", fourth)
    return {"network": "fifo"}
