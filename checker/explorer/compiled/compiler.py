"""Compiles the kernel with Numba, into one file of machine code. `loading.py` runs it as a program.

Each function of the kernel gets a compiled twin, whose globals name the twins of its callees. The
functions themselves stay plain Python.
"""

import collections
import sys
from collections.abc import Iterator
from functools import cache, partial
from itertools import count
from pathlib import Path
from types import BuiltinFunctionType, FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from checker.explorer.compiled import jit, kernel, loading, scc
from checker.explorer.compiled.intrinsics import INTRINSICS, YIELD
from checker.files import replace_atomically

# Nothing in the kernel allocates, so reference counts would only cost time.
_njit: Any = partial(
    numba.njit, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy"
)
_MODULES = kernel, scc  # whose entries are compiled
_WORD = ir.IntType(64)


def twins() -> dict[Any, Any]:
    """What compiled code calls in place of each function that the kernel calls."""
    made: dict[Any, Any] = {jit.u64: np.uint64, jit.i64: np.int64, **INTRINSICS}
    scopes = {id(each.__globals__): dict(each.__globals__) for each in jit.FUNCTIONS}
    for function, is_inlined in jit.FUNCTIONS.items():
        twin = FunctionType(function.__code__, scopes[id(function.__globals__)])
        made[function] = _njit(forceinline=is_inlined)(twin)
    for scope in scopes.values():
        for name, value in scope.items():
            if isinstance(value, FunctionType | BuiltinFunctionType):
                scope[name] = made.get(value, value)
    return made


def machine_code() -> bytes:
    """An object file with every entry of the kernel."""
    made, whole = twins(), llvm.parse_assembly("")
    for entry in jit.ENTRIES:
        whole.link_in(_module(entry, made[entry.function]))
    outside = {each.name for each in whole.functions if each.is_declaration} - {YIELD}
    assert all(name.startswith("llvm.") for name in outside), f"the kernel calls {outside}"
    code: bytes = loading.target_machine().emit_object(whole)
    return code


def _module(entry: jit.Entry, function: Any) -> Any:
    """An LLVM module with a function that reads the entry's arguments at an address, and runs it."""
    kinds = numba.types.Tuple(list(map(_numba_type, entry.samples)))

    @intrinsic  # type: ignore[untyped-decorator]
    def arguments_at(_: Any, address: Any) -> Any:
        return kinds(address), partial(_emit_arguments, kinds)

    compiled = _njit((numba.int64,))(lambda address: function(*arguments_at(address)))
    signature = compiled.signatures[0]
    module = llvm.parse_assembly(compiled.inspect_llvm(signature))
    module.get_function(compiled.overloads[signature].fndesc.mangled_name).name = entry.name
    return module


def _numba_type(sample: Any) -> Any:
    if not isinstance(sample, jit.Arguments):
        return numba.typeof(sample)
    members = sample.members()
    return numba.typeof(_named_tuple(type(sample).__name__, *members)(**members))


@cache
def _named_tuple(name: str, *fields: str) -> Any:
    return collections.namedtuple(name, fields)


def _emit_arguments(kinds: Any, context: Any, builder: Any, _: Any, arguments: Any) -> Any:
    """Builds the arguments from the words that `jit.py` has written for them."""
    first = builder.inttoptr(arguments[0], _WORD.as_pointer())
    words = (builder.load(builder.gep(first, [_WORD(at)])) for at in count())
    return _emit_value(context, builder, kinds, words)


def _emit_value(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, numba.types.BaseTuple):
        members = [_emit_value(context, builder, each, words) for each in kind]
        return context.make_tuple(builder, kind, members)
    if not isinstance(kind, numba.types.Array):
        return context.cast(builder, next(words), numba.int64, kind)
    made, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
    data, shape = builder.inttoptr(next(words), made.data.type), []
    strides = [size := _WORD(context.get_abi_sizeof(item))]
    shape += [next(words) for _ in range(kind.ndim)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(made, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return made._getvalue()


def main(path: Path) -> None:
    """Writes the kernel's file, unless another process does so first."""
    with loading.compile_lock(path):
        if not loading.stored_code(path):
            assert path.name == loading.file_name(), "the checker's files have changed meanwhile"
            replace_atomically(path, path.with_suffix(".part"), [loading.sealed(machine_code())])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
