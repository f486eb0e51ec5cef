"""What `--cluster` gives each command. With no address, nothing here loads Dask."""

import contextlib
import importlib.util
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from checker.explorer.backend import Backend, Search, SearchTask
from checker.explorer.result import ClusterUse
from checker.language.errors import SpecError
from checker.limits.interrupts import stopping_gently
from checker.limits.options import Options
from checker.limits.resources import cores
from checker.limits.watchdog import Watchdog

if TYPE_CHECKING:
    from checker.cluster.pool import WorkerPool
    from checker.cluster.search import ClusterSearch

MAX_LOCAL = 256
_LOCAL = re.compile(r"local(?::(\d{1,9}))?")
_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})")


@contextlib.contextmanager
def connected(address: str, threads: int | None, module: str) -> Iterator["WorkerPool"]:
    """A pool of workers. It connects in the background, and they begin to import the module."""
    where = _parse(address, threads)
    for package in ("distributed", "cryptography") if isinstance(where, int) else ("distributed",):
        if importlib.util.find_spec(package) is None:
            raise SpecError(
                f'--cluster needs the package {package}. Install the extra "cluster": '
                'pip install ".[cluster]"'
            )
    from checker.cluster.pool import WorkerPool

    with stopping_gently(), contextlib.closing(WorkerPool(where, module)) as pool:
        yield pool


def _parse(address: object, threads: int | None) -> str | int:
    """A scheduler's address, or the number of local workers."""
    if isinstance(address, str) and (local := _LOCAL.fullmatch(address)):
        count = int(local[1]) if local[1] else min(threads or cores(), cores())
        if not 1 <= count <= MAX_LOCAL:
            raise SpecError(f"--cluster local:N takes from 1 to {MAX_LOCAL} workers, not {count}.")
        return count
    if (
        isinstance(address, str)
        and (port := _ADDRESS.fullmatch(address))
        and int(port[1]) < 1 << 16
    ):
        return address
    raise SpecError(
        f"--cluster takes local, local:N or an address such as tls://host:8786, not {address!r}."
    )


class ClusterBackend:
    """The explorer's `Backend` on the workers of a pool."""

    checks_liveness = False

    def __init__(self, pool: "WorkerPool") -> None:
        self._pool = pool
        self._search: ClusterSearch | None = None

    @property
    def use(self) -> ClusterUse | None:
        return self._search.use if self._search else None

    def workers(self, watchdog: Watchdog) -> int:
        return len(self._pool.workers(watchdog.poll))

    def search(self, task: SearchTask) -> Search:
        from checker.cluster.search import ClusterSearch  # which loads the kernel

        self._search = ClusterSearch(self._pool, task)
        return self._search


@contextlib.contextmanager
def cluster_backend(address: str | None, options: Options) -> Iterator[Backend | None]:
    """The backend that `--cluster` asks for, or None without an address."""
    if address is None:
        yield None
    elif options.search != "bfs":
        cause = f"Leave out --search {options.search}, or --cluster."
        raise SpecError(f"A cluster searches breadth first. {cause}")
    else:
        with connected(address, options.threads, "checker.cluster.shard") as pool:
            yield ClusterBackend(pool)
