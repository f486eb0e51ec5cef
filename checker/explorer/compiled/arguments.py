"""Teaches Numba to read the arguments that `jit.py` has written to memory.

Compiled code passes an `Arguments` as the address of its words, and loads a member at each use.
Passing every array to every function instead would take several times as long to compile.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import numba
from llvmlite import ir
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model
from numba.np.arrayobj import populate_array

from checker.explorer.compiled.jit import Arguments

WORD = ir.IntType(64)


class ArgumentsType(numba.types.Type):
    """The type of one subclass of `Arguments`."""

    def __init__(self, sample: Arguments) -> None:
        super().__init__(type(sample).__name__)
        self.members = {name: numba_type(each) for name, each in sample.members().items()}


def numba_type(sample: Any) -> Any:
    return ArgumentsType(sample) if isinstance(sample, Arguments) else numba.typeof(sample)


def emit_values(context: Any, builder: Any, kinds: Iterable[Any], first: Any) -> Iterator[Any]:
    """Yields the values of these types whose words begin at an address, one after another."""
    places = count()

    def next_word() -> Any:
        word = builder.load(builder.gep(first, [WORD(next(places))]))
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        return word

    for kind in kinds:
        if isinstance(kind, ArgumentsType):
            yield builder.inttoptr(next_word(), first.type)
        elif isinstance(kind, numba.types.Array):
            yield _emit_array(context, builder, kind, [next_word() for _ in range(1 + kind.ndim)])
        else:
            yield context.cast(builder, next_word(), numba.int64, kind)


def _emit_array(context: Any, builder: Any, kind: Any, words: list[Any]) -> Any:
    made, (address, *shape) = context.make_array(kind)(context, builder), words
    strides = [size := WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.inttoptr(address, made.data.type)
    populate_array(made, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return made._getvalue()


def _emit_member(context: Any, builder: Any, kind: ArgumentsType, first: Any, name: str) -> Any:
    earlier = list(kind.members.values())[: list(kind.members).index(name)]
    start = builder.gep(first, [WORD(sum(1 + getattr(each, "ndim", 0) for each in earlier))])
    return next(emit_values(context, builder, [kind.members[name]], start))


class _Members(AttributeTemplate):
    """Gives the type of each member."""

    key = ArgumentsType

    def generic_resolve(self, kind: ArgumentsType, name: str) -> Any:
        return kind.members.get(name)


class _Address(models.PrimitiveModel):
    """How an `Arguments` is held."""

    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, WORD.as_pointer())


infer_getattr(_Members)
register_model(ArgumentsType)(_Address)
lower_getattr_generic(ArgumentsType)(_emit_member)
