"""The states and calls that the search for a linearization works on, and the way back to a model.

As a rule they are the model's own. But the search tries every subset and order of the operations
that overlap, which is hopeless for an object that remembers them all. Such a model has a *reduced*
space, with a partial-order reduction and perhaps another form of state. An order that is found
there is replayed through the model itself.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from checker.verifier.formats.jepsen.models import ModelCall, SequentialModel, States
from checker.verifier.formats.jepsen.values import Operation

BITS_PER_STATE = 1024  # A state that is a bit set counts once more for each so many bits.


class Step(NamedTuple):
    """An operation taking effect, or one part of it."""

    op: Operation
    part: ModelCall | None  # the model's call, if that is not the whole operation's
    after: Any  # the next state, which tells several outcomes apart


class SearchSpace:
    """The operations on one object as calls, with the state that they start from."""

    is_reduced = False

    def __init__(self, model: SequentialModel, initial: Any, operations: list[Operation]) -> None:
        self.model = model
        self.calls = {op: call for op in operations if (call := self._call(op)) is not None}
        distinct = list(dict.fromkeys(self.calls.values()))
        self._merged = model.merger(distinct)
        self.model_start = model.start(initial, distinct)
        self.start = self._merged(self.model_start)

    def _call(self, op: Operation) -> ModelCall | None:
        return self.model.call(op)

    def step(self, state: Any, call: ModelCall) -> States:
        """Return each state that a call can lead to."""
        return tuple(map(self._merged, self.model.step(state, call)))

    def choices(self, state: Any, goal: Operation, pending: list[ModelCall]) -> Iterable[ModelCall]:
        """Return the calls that are worth trying next, in a reduced space.

        `goal` is the operation that is completing, and `pending` are the calls of the open
        operations that have yet to take effect, the goal's among them. A call may be left out only
        if every order that starts with it can be rearranged to start with one that is returned.
        The search takes reads as soon as it can. It skips a call that no operation is left for,
        so such a call cannot stand in for those that are left out.
        """
        raise NotImplementedError

    def is_midway(self, state: Any, call: ModelCall) -> bool:
        """Return whether a call that has just led to this state has further steps to take."""
        return False

    def rules_out(self, op: Operation) -> bool:
        """Return whether it is plain, with no search, that no order allows this completion."""
        return False

    def weight(self, state: Any) -> int:
        """Return how many further states a large one counts for, so that the limit saves memory."""
        return 0

    def model_state(self, state: Any) -> Any:
        """Return a state of the model that a state of this space stands for."""
        return state

    def model_steps(self, path: list[Step]) -> list[Step]:
        """Return the steps of the model that a path through this space stands for."""
        return path


def replay(
    model: SequentialModel, state: Hashable, steps: Sequence[Step]
) -> Iterator[tuple[Operation, Hashable]]:
    """Take the steps in the model, and yield the operation of each with the state that it left."""
    for op, part, after in steps:
        states = model.step(state, part or model.call(op) or ())
        if not states:
            raise AssertionError(f"The model does not allow line {op.line} where it was placed.")
        state = after if len(states) > 1 else states[0]
        yield op, state


def set_bits(bits: int) -> list[int]:
    """Return the positions of the ones in a bit set, from the lowest."""
    return [at for at, digit in enumerate(reversed(f"{bits:b}")) if digit == "1"]


def lowest_bit(bits: int) -> int:
    """Return the position of the lowest one in a bit set."""
    return (bits & -bits).bit_length() - 1
