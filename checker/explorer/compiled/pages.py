"""Large arrays that grow without being copied, and take memory only where they are written."""

import contextlib
import mmap
import sys
from typing import Any

import numpy as np

from checker.explorer.compiled.jit import Array

_HUGE = 1 << 21
_WIPE_ON_FORK = 18  # Linux's MADV_WIPEONFORK, which gives a forked process zeros


def zeros(size: int, kind: np.dtype[Any]) -> Array:
    """A new array of zeros. Unless it is small it is on huge pages, which speed up random reads."""
    if size * kind.itemsize < _HUGE // 8:
        return np.zeros(size, kind)
    pages = -(-size * kind.itemsize // _HUGE)
    return resized(np.zeros(0, np.uint8), pages * _HUGE)[: size * kind.itemsize].view(kind)


def resized(array: Array, size: int) -> Array:
    """The array with zeros added at its end. The old one and its views must not be used again."""
    if sys.platform != "linux":  # only Linux can move pages; elsewhere, the allocator may
        array.resize(size, refcheck=False)
        return array
    if size == len(array):
        return array
    pages: Any = array.base
    try:
        if pages is None:
            pages = mmap.mmap(-1, size * array.itemsize, mmap.MAP_PRIVATE)
            with contextlib.suppress(OSError):  # a system without huge pages
                pages.madvise(mmap.MADV_HUGEPAGE)
            with contextlib.suppress(OSError):  # or each write would copy a page after a fork
                pages.madvise(_WIPE_ON_FORK)
        else:
            pages.resize(size * array.itemsize)
    except OSError:
        raise MemoryError from None
    return np.ndarray(size, array.dtype, pages)
