"""The threads that run the kernel beside the search's own."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from checker.limits.resources import cores


class ThreadPool:
    """Runs a few jobs at once, one of them on the calling thread."""

    def __init__(self, threads: int | None) -> None:
        self.size = min(threads or cores(), cores())
        self._pool = ThreadPoolExecutor(max(self.size - 1, 1), "kernel")

    def run(
        self, jobs: Sequence[Callable[[], object]], meanwhile: Callable[[], None] | None = None
    ) -> None:
        """Runs the jobs. This thread does the first, after `meanwhile`, which may be slow."""
        if len(jobs) == 1 and not meanwhile:
            jobs[0]()
            return
        started = threading.Semaphore(0)

        def start(job: Callable[[], object]) -> None:
            started.release()
            job()

        futures = [self._pool.submit(start, job) for job in jobs[1:]]
        try:
            if meanwhile:
                for _ in futures:
                    started.acquire()
                meanwhile()
            jobs[0]()
        finally:
            wait(futures)
        for future in futures:
            future.result()

    def close(self) -> None:
        self._pool.shutdown(wait=False)
