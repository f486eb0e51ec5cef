"""How the kernel and the cycle search are compiled."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])

# Nothing here allocates, so reference counts would only cost time.
_njit: Any = partial(cast(Any, numba.njit), _nrt=False, no_cfunc_wrapper=True, error_model="numpy")
_samples: dict[Any, tuple[Any, ...]] = {}
# Numba's cache notices edits only to the file of the function that it holds, and not to the files
# of those that it calls. So the name under which a function is cached has a checksum of them all.
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def inlined(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return cast(Function, _njit(forceinline=True, no_cpython_wrapper=True)(function))


def outlined(function: Function) -> Function:
    """Compile a large function that only compiled code calls, and keep it out of its callers."""
    return cast(Function, _njit(no_cpython_wrapper=True)(function))


def entry(*samples: Any, now: bool = True) -> Callable[[Function], Function]:
    """Compile a function that Python calls, for arguments like these: now, or else in `ready`."""

    def build(function: Function) -> Function:
        function.__qualname__ += f"_{_SOURCES:08x}"
        try:
            compiled = _njit(nogil=True, cache=True)(function)
        except RuntimeError:  # there is no folder that the cache can be written to
            compiled = _njit(nogil=True)(function)
        _samples[compiled] = samples
        return ready(compiled) if now else cast(Function, compiled)

    return build


def ready(compiled: Any) -> Any:
    if not compiled.signatures:
        compiled.compile(tuple(map(numba.typeof, _samples[compiled])))
        compiled.disable_compile()
    return compiled


def like(*kinds: Any) -> list[Array]:
    """Empty arrays of these types, as samples for `entry`."""
    return [np.zeros(0, kind) for kind in kinds]
