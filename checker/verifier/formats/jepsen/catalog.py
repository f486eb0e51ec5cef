"""The built-in models: their names, their search spaces, and which one a history is of."""

from typing import Any

from checker.language.errors import Location, SpecError
from checker.verifier.formats.jepsen.commuting import CounterSpace, SetSpace
from checker.verifier.formats.jepsen.data_types import Counter, Queue, Set, UnorderedQueue
from checker.verifier.formats.jepsen.models import (
    KeyValue,
    MultiRegister,
    Mutex,
    Register,
    SequentialModel,
)
from checker.verifier.formats.jepsen.queue_space import QueueSpace, UnorderedQueueSpace
from checker.verifier.formats.jepsen.space import SearchSpace
from checker.verifier.formats.jepsen.values import Operation, is_pair

_DETECTED = (Register(), MultiRegister(), KeyValue(), Mutex(), Set(), Queue(), Counter())
MODELS = {each.name: each for each in (*_DETECTED, UnorderedQueue())}
# For a model that is detected, one with the same operations that allows more.
WEAKER = {"queue": MODELS["unordered-queue"]}
GIVE_MODEL = "Give --model NAME, or your own: --model file.py:step"
_REDUCED: dict[type, type[SearchSpace]] = {
    Set: SetSpace,
    Queue: QueueSpace,
    UnorderedQueue: UnorderedQueueSpace,
    Counter: CounterSpace,
}
_READS, _COLLECTIONS = ("read", "get"), {list, dict, frozenset}


def search_space(model: SequentialModel, initial: Any, operations: list[Operation]) -> SearchSpace:
    """Return the space in which to search the operations on one object."""
    return _REDUCED.get(type(model), SearchSpace)(model, initial, operations)


def detect(operations: list[Operation], file: str) -> SequentialModel | None:
    """Return the model that has every operation, or None if another object is as likely.

    A bank and a log have a read too, so reads alone do not show a register, and nor do reads of
    collections that nobody writes.
    """
    models, names = list(_DETECTED), list[str]()
    for op in operations:
        if op.f not in names:
            if not (models := [each for each in models if op.f in each.fs]):
                beside = f" beside {' and '.join(names)}" if names else ""
                message = f"No model has the operation {op.f[:40]}{beside}. {GIVE_MODEL}."
                raise SpecError(message, Location(file, op.line))
            names.append(op.f)
    reads = {type(op.value) for op in operations if op.f in _READS}
    writes = {type(op.value) for op in operations if op.f not in _READS}
    if not writes:
        return None
    if len(models) > 1:
        return _set_or_counter(operations)
    return None if reads & _COLLECTIONS and not writes & _COLLECTIONS else models[0]


def _set_or_counter(operations: list[Operation]) -> SequentialModel | None:
    """Return the model of a history of adds and reads, if what the reads return shows it."""
    reads = (op for op in operations if op.f == "read" and op.completed is not None)
    # A read has no argument, so a pair there is [key nil].
    results = (x.value[1] if is_pair(x.argument) and is_pair(x.value) else x.value for x in reads)
    kinds = {type(each) for each in results if each is not None}
    if kinds == {int}:
        return MODELS["counter"]
    return MODELS["set"] if kinds and kinds <= {list, frozenset} else None
