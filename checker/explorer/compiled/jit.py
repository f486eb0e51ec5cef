"""Marks the functions of the kernel, and calls them: as machine code if it is ready, or as Python.

The kernel is plain Python over arrays of integers, and it must mean the same in both forms. Machine
integers wrap round and Python's do not, so a product that can overflow is cut to 64 bits.
"""

import ctypes
import dataclasses
import operator
import threading
from array import array
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from checker.explorer.compiled import loading

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])

FUNCTIONS: dict[Callable[..., Any], bool] = {}  # each with whether it is inlined into its callers
ENTRIES: list["Entry"] = []
_FEW_RECORDS = 1_024
# As Python, the atomic instructions are not atomic. So only one thread runs the kernel that way,
# and no thread starts on the machine code meanwhile.
_interpreting = threading.Lock()


# These give a number its machine type, and as Python they leave it as it is. An unsigned index
# spares the test for a negative one.
u64: Any = operator.index
i64: Any = operator.pos


def inlined(function: Function) -> Function:
    """Marks a function that only the kernel calls."""
    FUNCTIONS[function] = True
    return function


def outlined(function: Function) -> Function:
    """Marks a large function that only the kernel calls, and keeps it out of its callers."""
    FUNCTIONS[function] = False
    return function


def entry(*samples: Any) -> Callable[[Function], Function]:
    """Marks a function that Python calls, with arguments of the same types as these."""

    def mark(function: Function) -> Function:
        return cast(Function, Entry(outlined(function), samples))

    return mark


def like(*kinds: Any) -> list[Array]:
    """Empty arrays of these types, as samples for `entry`."""
    return [np.zeros(0, kind) for kind in kinds]


@dataclasses.dataclass(frozen=True, eq=False)
class Arguments:
    """Some arrays and integers that the kernel is given together, in many calls."""

    def members(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _marshalled(self) -> tuple[Sequence[int], Any]:
        """One word, the address of the words of its members; and their types."""
        words, kinds = zip(*map(_marshal, self.members().values()), strict=True)
        # Two threads may be here at once, and the words that either is given must stay.
        kept = vars(self).setdefault("_words", array("q", chain.from_iterable(words)))
        return [kept.buffer_info()[0]], kinds

    @cached_property
    def _interpreted(self) -> Any:
        return dataclasses.replace(self, **{x: as_python(y) for x, y in self.members().items()})


class Entry:
    """A function of the kernel that Python calls."""

    def __init__(self, function: Callable[..., Any], samples: tuple[Any, ...]) -> None:
        self.function, self.samples, self.name = function, samples, f"kernel_{function.__name__}"
        self._kinds = [_marshal(each)[1] for each in samples]
        self._native: Callable[[int], int] | None = None
        ENTRIES.append(self)

    def __call__(self, *arguments: Any) -> Any:
        words, kinds = array("q"), []
        for each in arguments:
            own, kind = _marshal(each)
            words.extend(own)
            kinds.append(kind)
        if kinds != self._kinds:  # which machine code would misread
            raise TypeError(f"{self.name} was given an array of another type")
        if self._native is None:
            with _interpreting:
                self._native = loading.machine_code(self.name)
                if self._native is None:
                    return self.function(*map(as_python, arguments))
        return self._native(words.buffer_info()[0])


def _marshal(value: Any) -> tuple[Sequence[int], Any]:
    """The words for a value in a call, and its type. An array is its address and its shape."""
    if isinstance(value, Arguments):
        return value._marshalled
    if not isinstance(value, np.ndarray):
        return [value], None
    address = value.ctypes.data if value.size else 0
    return [address, *value.shape], (value.dtype, value.ndim, value.flags.c_contiguous)


def as_python(value: Any) -> Any:
    """A view of an array whose items are Python's integers. NumPy's own would overflow."""
    if isinstance(value, np.ndarray):
        items = _array_type(value.dtype, value.shape).from_address(value.ctypes.data)
        # A record is a view too, and takes longer to make than to use.
        return list(items) if value.dtype.names and len(value) <= _FEW_RECORDS else items
    return value._interpreted if isinstance(value, Arguments) else int(value)


@lru_cache(maxsize=1_000)
def _array_type(item: np.dtype[Any], shape: tuple[int, ...]) -> Any:
    if shape:
        return _array_type(item, shape[1:]) * shape[0]
    if item.names:
        fields = [(name, _array_type(item[name], ())) for name in item.names]
        return type("Record", (ctypes.Structure,), {"_fields_": fields})
    return np.ctypeslib.as_ctypes_type(item)
