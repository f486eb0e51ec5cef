"""A cluster on this machine, which admits only the processes that it starts.

Whoever can connect to a Dask process can run code in it, and any user can connect on loopback.
So every connection is TLS, and both ends must hold a key that is made for this one cluster.
"""

import atexit
import contextlib
import logging
import os
import signal
import tempfile
from collections.abc import Iterator
from multiprocessing import resource_tracker
from typing import Any

import dask
from distributed import LocalCluster

from checker.cluster.tls import IsolatedSecurity
from checker.process import process_wide

_LOOPBACK = "127.0.0.1"
# Dask serves HTTP even with no dashboard, and a user's own settings may preload anything.
_SETTINGS: dict[str, Any] = {
    **{f"distributed.{part}.http.routes": [] for part in ("scheduler", "worker")},
    **{f"distributed.{part}.preload": [] for part in ("scheduler", "worker", "nanny", "client")},
    "distributed.scheduler.contact-address": None,
    "distributed.scheduler.idle-timeout": None,
    "distributed.worker.daemon": True,
    "distributed.worker.lifetime.duration": None,
    "distributed.worker.multiprocessing-method": "spawn",
    "distributed.worker.profile.enabled": False,
}


@contextlib.contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """Starts a cluster with so many workers. It must be called on a thread of its own."""
    if os.name == "posix":
        # A terminal's Ctrl-C reaches the workers too, which must live on while the search is saved.
        # They inherit this thread's mask, which starting the tracker would clear.
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    with contextlib.ExitStack() as stack:
        stack.enter_context(_configured())
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            protocol="tls://",
            security=IsolatedSecurity.temporary(),
            host=_LOOPBACK,  # or Dask would look for its address by a route to a public host
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            memory_limit=0,  # the checker keeps its own, and stops where Dask would kill
            silence_logs=logging.CRITICAL,
        )
        yield stack.enter_context(cluster)


@process_wide
def _configured() -> Iterator[None]:
    # Dask passes these variables to its workers by setting them in this process, for good.
    names = [*dask.config.get("distributed.nanny.pre-spawn-environ"), "PYTHONHASHSEED"]
    added = [name for name in names if name not in os.environ]
    with (
        tempfile.TemporaryDirectory() as folder,
        dask.config.set(_SETTINGS | {"temporary-directory": folder}),
    ):
        try:
            yield
        finally:
            for name in added:
                os.environ.pop(name, None)


def stop_http_servers(client: Any) -> None:
    client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.http_server.stop())
    client.run(_prepare_worker)


def _prepare_worker(dask_worker: Any) -> None:
    dask_worker.http_server.stop()
    atexit.register(os._exit, 0)  # since freeing the tables takes a while
