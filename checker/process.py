"""Settings of the whole Python process, changed so that threads do not undo each other's change."""

import contextlib
import functools
import gc
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

RARE_COLLECTIONS = 20_000, 1_000, 1_000


def process_wide(
    change: Callable[[], Iterator[None]],
) -> Callable[[], AbstractContextManager[None]]:
    """Makes a context manager that the first of overlapping users enters and the last leaves.

    If each user saved and restored the setting, the first to end would undo the change for the
    others, and the last would put the change back for good.
    """
    lock, undo, users = threading.Lock(), contextlib.ExitStack(), set[object]()

    @contextlib.contextmanager
    @functools.wraps(change)
    def use() -> Iterator[None]:
        user = object()
        try:
            with lock:
                if not users:
                    undo.enter_context(contextlib.contextmanager(change)())
                users.add(user)
            yield
        finally:
            with lock:
                users.discard(user)
                if not users:
                    undo.close()

    return use


@process_wide
def rare_collections() -> Iterator[None]:
    """Makes garbage collection rare, as it would scan ever larger tables and free nothing."""
    thresholds = gc.get_threshold()
    gc.set_threshold(*RARE_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@process_wide
def no_collections() -> Iterator[None]:
    """Stops garbage collection, for a look at the stack of another thread.

    Python 3.11 crashes if a collection lets that thread return while its frames are being listed.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@process_wide
def no_warnings() -> Iterator[None]:
    """Hides warnings, for compiling again a source whose warnings the user has seen."""
    with warnings.catch_warnings(action="ignore"):
        yield
