"""All that can still matter of a history: the ways in which its open operations may be ordered.

A *configuration* is a state of the model, with the open operations that have taken effect in it. An
operation that has returned has taken effect in every configuration, so it is forgotten.
The history is linearizable for as long as some configuration is left.
"""

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from checker.language.show import show
from checker.language.values import Frozen, thaw
from checker.verifier.formats.jepsen.models import (
    KeyValue,
    ModelCall,
    MultiRegister,
    SequentialModel,
    UnsupportedOperation,
)
from checker.verifier.formats.jepsen.user_model import UserModel, is_same_result
from checker.verifier.formats.jepsen.values import Operation

# The state; each process whose operation has taken effect, with what its result will depend on;
# and each abandoned call that may still take effect, with how many of it there are.
Configuration: TypeAlias = tuple[Hashable, frozenset[Any], frozenset[Any]]
Configurations: TypeAlias = frozenset[Configuration]


class Open(NamedTuple):
    """An operation that has been called and has not ended. Its values are frozen."""

    process: Frozen
    f: str
    value: Frozen
    key: Frozen


class Linearizer:
    """Takes the configurations of one object through the events of a history."""

    def __init__(self, model: SequentialModel) -> None:
        self._model = model

    def called(self, old: Configurations, operations: list[Open]) -> Configurations:
        """Adds each configuration in which more of these open operations have taken effect."""
        calls = [(op.process, self._call(op), self.has_result(op)) for op in operations]
        found, pending = set(old), list(old)
        if isinstance(self._model, MultiRegister) and old:
            used = {x[1] for op in operations for x in self._call(op, (op.value,)) or ()}
            for key in used - dict(pending[0][0]).keys():  # type: ignore[call-overload]
                raise UnsupportedOperation(f"The key {show(thaw(key))} is not in its initial dict.")
        while pending:
            new = set(self._next(pending.pop(), calls)) - found
            found |= new
            pending += new
        return frozenset(found)

    def returned(self, old: Configurations, op: Open, result: Frozen) -> Configurations:
        return frozenset(
            (state, done - {(process, evidence)}, abandoned)
            for state, done, abandoned in old
            for process, evidence in done
            if process == op.process and self._fits(op, evidence, result)
        )

    def failed(self, old: Configurations, op: Open) -> Configurations:
        return frozenset(each for each in old if op.process not in dict(each[1]))

    def abandoned(self, old: Configurations, op: Open) -> Configurations:
        call, new = self._call(op), set()
        for state, done, abandoned in old:
            rest = frozenset(each for each in done if each[0] != op.process)
            is_to_come = call is not None and rest == done
            new.add((state, rest, _counted(abandoned, call, 1) if is_to_come else abandoned))
        return frozenset(new)

    def has_result(self, op: Open) -> bool:
        """Whether the model needs to know what the operation returned."""
        if isinstance(self._model, UserModel):
            return True
        return self._call(op) != self._call(op, (op.value,))

    def states_seen(self, old: Configurations, op: Open) -> set[Hashable]:
        """The states in which an operation may have taken effect, if they are kept."""
        if isinstance(self._model, UserModel):
            return set()
        return {x[0] for _, done, _ in old for process, x in done if process == op.process and x}

    def results(self, old: Configurations, op: Open) -> set[Frozen]:
        """The results that an operation could have, if they are kept."""
        if not isinstance(self._model, UserModel):
            return set()
        return {x for _, done, _ in old for process, x in done if process == op.process}

    def _next(self, old: Configuration, calls: list[Any]) -> Iterator[Configuration]:
        state, done, abandoned = old
        for process, call, has_result in calls:
            if process not in dict(done):
                for after, evidence in self._outcomes(state, call):
                    yield after, done | {(process, evidence if has_result else None)}, abandoned
        for call, _ in abandoned:
            yield from (
                (x, done, _counted(abandoned, call, -1)) for x in self._model.step(state, call)
            )

    def _outcomes(self, state: Hashable, call: ModelCall | None) -> Iterable[tuple[Hashable, Any]]:
        """Each next state, with what decides the result. A built-in model can only test one."""
        if call is not None and isinstance(self._model, UserModel):
            return self._model.outcomes(state, call)
        return [
            (x, (state, x)) for x in ((state,) if call is None else self._model.step(state, call))
        ]

    def _fits(self, op: Open, evidence: Any, result: Frozen) -> bool:
        if isinstance(self._model, UserModel):
            return is_same_result(evidence, result)
        if evidence is None:
            return True
        (before, after), call = evidence, self._call(op, (result,))
        assert call is not None, "an operation that has returned always matters"
        if isinstance(self._model, MultiRegister):
            asked = self._call(op, (op.value,)) or ()
            if [x[: 2 + x[0]] for x in call] != [x[: 2 + x[0]] for x in asked]:
                raise UnsupportedOperation("It returns its own list, with the values that it read.")
        return after in self._model.step(before, call)

    def _call(self, op: Open, result: tuple[Frozen, ...] = ()) -> ModelCall | None:
        """The operation as the model takes it, with its result if one is given."""
        if isinstance(self._model, UserModel):
            return self._model.open_call(op.f, op.process, op.value)
        values = [as_in_a_log(self._model, thaw(each)) for each in (op.value, *result)]
        if op.f == "cas" and type(values[0]) is tuple:
            values = [list(each) for each in values]
        completed = 1 if result else None
        known = Operation(
            op.process, op.f, values[0], values[-1], None, 0, 0, values[-1], completed
        )
        return self._model.call(known)


def _counted(calls: frozenset[Any], call: ModelCall | None, change: int) -> frozenset[Any]:
    counts = Counter(dict(calls))
    counts[call] += change
    return frozenset((+counts).items())


def as_in_a_log(model: SequentialModel, value: Any) -> Any:
    """A value in the types that a built-in model knows from EDN."""
    if isinstance(model, KeyValue) and type(value) not in (str, int, type(None)):
        raise UnsupportedOperation("It holds text. For other values, use cas-register with key=.")
    if isinstance(value, set | frozenset):
        return frozenset(value)
    if isinstance(value, dict):
        return {key: as_in_a_log(model, item) for key, item in value.items()}
    if type(value) in (list, deque, tuple):
        items = [as_in_a_log(model, item) for item in value]
        return tuple(items) if type(value) is tuple else items
    return value
