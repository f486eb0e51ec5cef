"""Machine instructions that Numba has no name for, and a lock that is made of them."""

import sys
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from checker.explorer.compiled.jit import Array, inlined
from checker.explorer.compiled.records import LANES, LOCK

_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
i64: Any = np.int64
_I32 = ir.IntType(32)


def _instruction(result: Any, emit: Any) -> Any:
    """A function of an array, an index and two numbers. `emit` gets the element's address."""

    def typed(context: Any, array: Any, index: Any, a: Any, b: Any) -> Any:
        def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = target.make_array(array)(target, builder, arguments[0]).data
            return emit(builder, builder.gep(data, [arguments[1]]), *arguments[2:])

        return result(array, numba.int64, array.dtype, array.dtype), generate

    return intrinsic(typed)


def _emit_prefetch(builder: Any, address: Any, *_: Any) -> Any:
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    call = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], shape)
    builder.call(call, [builder.bitcast(address, cgutils.voidptr_t), _I32(0), _I32(3), _I32(1)])
    return _I32(0)


def _emit_scan(builder: Any, address: Any, tag: Any, index_mask: Any) -> Any:
    """The first place in a group that is free or has the tag, or else LANES."""
    vector = ir.VectorType(_I32, LANES)

    def spread(value: Any) -> Any:
        first = builder.insert_element(vector(None), value, _I32(0))
        return builder.shuffle_vector(first, first, vector(None))

    group = builder.load(builder.bitcast(address, vector.as_pointer()), align=4)
    has_tag = builder.icmp_unsigned("<=", builder.xor(group, spread(tag)), spread(index_mask))
    hits = builder.or_(has_tag, builder.icmp_unsigned("==", group, vector(None)))
    bits = builder.zext(builder.bitcast(hits, ir.IntType(LANES)), _I32)
    return builder.cttz(builder.or_(bits, _I32(1 << LANES)), cgutils.true_bit)


def _emit_store(order: str, builder: Any, address: Any, value: Any, _: Any) -> Any:
    builder.store_atomic(value, address, order, value.type.width // 8)
    return _I32(0)


def _emit_yield(builder: Any, *_: Any) -> Any:
    declare: Any = cgutils.get_or_insert_function
    return builder.call(declare(builder.module, ir.FunctionType(_I32, []), _YIELD), [])


def _emit_acquire(builder: Any, address: Any, like: Any, _: Any) -> Any:
    value = builder.load_atomic(address, "acquire", like.type.width // 8, typ=like.type)
    return builder.zext(value, ir.IntType(64))


def _emit_replace(builder: Any, address: Any, old: Any, new: Any) -> Any:
    return builder.extract_value(builder.cmpxchg(address, old, new, "acquire", "monotonic"), 1)


prefetch = _instruction(numba.uint32, _emit_prefetch)
scan_lanes = _instruction(numba.uint32, _emit_scan)
publish = _instruction(numba.uint32, partial(_emit_store, "release"))
store_word = _instruction(
    numba.uint32, partial(_emit_store, "unordered")
)  # keeps a short loop scalar
_yield = _instruction(numba.uint32, _emit_yield)
acquire = _instruction(numba.int64, _emit_acquire)
compare_and_swap = _instruction(numba.boolean, _emit_replace)
fetch_add = _instruction(numba.int64, lambda b, at, n, _: b.atomic_rmw("add", at, n, "monotonic"))


@inlined
def lock(shared: Array) -> None:
    spins = 0
    while acquire(shared, LOCK, 0, 0) or not compare_and_swap(shared, LOCK, 0, 1):
        spins += 1
        if spins > 20_000:  # its holder has lost its core
            _yield(shared, LOCK, 0, 0)
