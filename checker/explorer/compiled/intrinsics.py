"""The machine code of `instructions.py`, in LLVM's language."""

import inspect
import sys
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from checker.explorer.compiled import instructions
from checker.explorer.compiled.records import LANES

YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
_I32 = ir.IntType(32)


def _instruction(function: Any, result: Any, emit: Any) -> Any:
    """Compiles a function of an array, an index and some items. `emit` gets the item's address."""

    def typed(context: Any, array: Any, index: Any, *items: Any) -> Any:
        def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            data = target.make_array(array)(target, builder, arguments[0]).data
            return emit(builder, builder.gep(data, [arguments[1]]), *arguments[2:])

        return result(array, numba.int64, *[array.dtype] * len(items)), generate

    context = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = [context, *inspect.signature(function).parameters.values()]
    typed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return intrinsic(typed)


def _emit_prefetch(builder: Any, address: Any) -> Any:
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    call = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], shape)
    builder.call(call, [builder.bitcast(address, cgutils.voidptr_t), _I32(0), _I32(0), _I32(1)])
    return _I32(0)


def _emit_scan(builder: Any, address: Any, tag: Any, index_mask: Any) -> Any:
    vector = ir.VectorType(_I32, LANES)

    def spread(value: Any) -> Any:
        first = builder.insert_element(vector(None), value, _I32(0))
        return builder.shuffle_vector(first, first, vector(None))

    group = builder.load(builder.bitcast(address, vector.as_pointer()), align=4)
    has_tag = builder.icmp_unsigned("<=", builder.xor(group, spread(tag)), spread(index_mask))
    hits = builder.or_(has_tag, builder.icmp_unsigned("==", group, vector(None)))
    bits = builder.zext(builder.bitcast(hits, ir.IntType(LANES)), _I32)
    return builder.cttz(builder.or_(bits, _I32(1 << LANES)), cgutils.true_bit)


def _emit_store(order: str, builder: Any, address: Any, value: Any) -> Any:
    builder.store_atomic(value, address, order, value.type.width // 8)
    return _I32(0)


def _emit_yield(builder: Any, *_: Any) -> Any:
    declare: Any = cgutils.get_or_insert_function
    return builder.call(declare(builder.module, ir.FunctionType(_I32, []), YIELD), [])


def _emit_acquire(builder: Any, address: Any) -> Any:
    kind = address.type.pointee
    value = builder.load_atomic(address, "acquire", kind.width // 8, typ=kind)
    return builder.zext(value, ir.IntType(64))


def _emit_add(builder: Any, address: Any, amount: Any) -> Any:
    return builder.atomic_rmw("add", address, amount, "monotonic")


def _clear(array: Any, at: int) -> None:
    array[at:] = 0


def _emit_replace(builder: Any, address: Any, old: Any, new: Any) -> Any:
    return builder.extract_value(builder.cmpxchg(address, old, new, "acquire", "monotonic"), 1)


INTRINSICS = {
    function: _instruction(function, result, emit)
    for function, result, emit in [
        (instructions.prefetch, numba.uint32, _emit_prefetch),
        (instructions.scan_lanes, numba.uint32, _emit_scan),
        (instructions.publish, numba.uint32, partial(_emit_store, "release")),
        (instructions.store_word, numba.uint32, partial(_emit_store, "unordered")),
        (instructions.acquire, numba.int64, _emit_acquire),
        (instructions.compare_and_swap, numba.boolean, _emit_replace),
        (instructions.fetch_add, numba.int64, _emit_add),
        (instructions.give_way, numba.uint32, _emit_yield),
    ]
}
INTRINSICS[instructions.clear] = numba.extending.register_jitable(_nrt=False)(_clear)
