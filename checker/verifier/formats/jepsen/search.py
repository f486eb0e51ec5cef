"""Looks for a linearization: an order of operations that a model allows and that keeps real time.

The search goes through the completions in turn, with every *configuration*: the model's state,
which of the open operations have taken effect, and which of those with an unknown outcome. An
operation takes effect only when a completion needs it, as in Lowe's just-in-time linearization. A
configuration that has used fewer unknown operations can do all that one with more can, so only the
former is kept. An operation with several outcomes gives a configuration for each.

A narrow search keeps only a few configurations. An order that it finds is real, but its failure
shows nothing, so it is tried again wider until nothing was left out.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from checker.verifier.formats.jepsen.space import SearchSpace, Step, replay
from checker.verifier.formats.jepsen.values import Operation

# The last operation to take effect, the number of the state that it left, and the trail before it.
Trail = tuple[Operation, int, Any] | None
# The number of a model state, a bit for each open operation that has taken effect, a bit for each
# operation of unknown outcome that has, and the trail. It is a plain tuple, for speed.
Configuration = tuple[int, int, int, Trail]
Move = tuple[int, int, Operation]  # an open operation, after its bit and the number of its call
_WIDENING = 8


class Exhausted(Exception):
    """Raised when the budget is spent, with the operation whose completion was being searched."""

    def __init__(self, op: Operation) -> None:
        self.op = op


class DeadEnd(NamedTuple):
    """The longest valid order that a search found, and the operation that ends it."""

    impossible: Operation  # the first whose completion no order allows
    order: list[Operation]  # a valid one, of all that completed before that
    states: list[Hashable]  # that the model could be in there
    start: Hashable
    steps: list[Step]  # by which the model follows the order


class LinearizationSearch:
    """The search for a linearization of the operations on one object."""

    def __init__(self, space: SearchSpace, spend: Callable[[int], bool]) -> None:
        """Prepare a search. `spend` is told of the work done, and returns whether to go on."""
        self._space, self._spend, calls = space, spend, space.calls
        self._calls = list(dict.fromkeys(calls.values()))
        self._call_numbers = {call: number for number, call in enumerate(self._calls)}
        self._call_of = {op: self._call_numbers[call] for op, call in calls.items()}
        self._only_reads = list(map(space.model.only_reads, self._calls))
        self._states: list[Hashable] = []
        self._numbers: dict[Hashable, int] = {}
        self._tables: list[dict[int, tuple[int, ...]]] = []  # the next states, by state and call
        self._number(space.start)
        moments = [(op.invoked, False, op) for op in calls]
        moments += [(op.completed, True, op) for op in calls if op.completed is not None]
        self._moments = sorted(moments, key=lambda moment: moment[:2])
        self._is_narrowed = False

    def dead_end(self) -> DeadEnd | None:
        """Return the longest valid order and what ends it, or None if all operations have one."""
        space, width = self._space, 2
        impossible, configs = self._sweep(width)
        while impossible and self._is_narrowed and not space.rules_out(impossible):
            width *= _WIDENING
            impossible, configs = self._sweep(width)
        if impossible:
            return self._describe(impossible, configs)
        if space.is_reduced:  # A pass rests on the model itself, and not on the reduction.
            for op, _ in replay(space.model, space.model_start, self._steps(configs)):
                self._pay(0, op)
        return None

    def _sweep(self, width: int) -> tuple[Operation | None, list[Configuration]]:
        """Return the first completion that fails, if any, and the configurations before it."""
        configs: list[Configuration] = [(0, 0, 0, None)]
        open_: dict[Operation, int] = {}  # with its bit
        masks: dict[int, int] = {}  # of each call's unknown operations
        by_bit: dict[int, Operation] = {}
        self._is_narrowed = False
        for _, is_completion, op in self._moments:
            if is_completion:
                later = list(self._complete(op, configs, open_, masks, by_bit, width))
                if not later:
                    return op, configs
                configs = later
                del open_[op]
            elif op.completed is None:
                by_bit[bit := 1 << len(by_bit)] = op
                masks[self._call_of[op]] = masks.get(self._call_of[op], 0) | bit
            else:
                taken = sum(open_.values())
                open_[op] = ~taken & taken + 1
        return None, configs

    def _complete(
        self,
        op: Operation,
        configs: list[Configuration],
        open_: dict[Operation, int],
        masks: dict[int, int],
        by_bit: dict[int, Operation],
        width: int,
    ) -> Iterator[Configuration]:
        """Yield the configurations in which this operation has taken effect, with its bit freed."""
        goal, tables, is_reduced = open_[op], self._tables, self._space.is_reduced
        moves = [(open_[x], self._call_of[x], x) for x in sorted(open_, key=_urgency)]
        reads = [(bit, call, x) for bit, call, x in moves if self._only_reads[call]]
        writes = [(bit, call, x) for bit, call, x in moves if not self._only_reads[call]]
        seen: dict[tuple[int, int], list[int]] = {}
        known, unknown, found, work = writes, masks, 0, 0
        tiers: dict[int, deque[Configuration]] = {}  # by the number of unknown operations used
        for state, done, used, trail in configs:
            tiers.setdefault(used.bit_count(), deque()).append((state, done, used, trail))
        while tiers:
            queue, above = tiers.pop(count := min(tiers)), tiers.setdefault(count + 1, deque())
            while queue:
                state, done, used, trail = queue.popleft()
                table = tables[state]
                for bit, call, read in reads:  # a read that can happen now loses nothing by it
                    if not done & bit and (
                        table[call] if call in table else self._step(state, call)
                    ):
                        done, trail = done | bit, (read, state, trail)
                rivals = seen.setdefault((state, done), [])
                work += 1 + len(rivals) // 8
                if rivals and any(each & used == each for each in rivals):
                    continue
                rivals.append(used)
                if done & goal:
                    if found == width:
                        self._is_narrowed, tiers = True, {}
                        break
                    found += 1
                    yield state, done ^ goal, used, trail
                    continue
                if is_reduced:
                    known, unknown = self._choices(state, done, op, moves, masks)
                for bit, call, write in known:
                    if not done & bit:
                        for after in table[call] if call in table else self._step(state, call):
                            if is_reduced and self._is_midway(after, call):
                                queue.append((after, done, used, (write, after, trail)))
                            else:
                                queue.append((after, done | bit, used, (write, after, trail)))
                for call, mask in unknown.items():
                    if free := mask & ~used:  # of equal ones, always the first
                        for after in table[call] if call in table else self._step(state, call):
                            if after == state:
                                continue
                            longer = by_bit[bit := free & -free], after, trail
                            if is_reduced and self._is_midway(after, call):
                                queue.append((after, done, used, longer))
                            else:
                                above.append((after, done, used | bit, longer))
                work += (len(writes) + len(unknown)) // 4
                if work > 10_000:
                    work = self._pay(work, op)
            if not above:
                tiers.pop(count + 1, None)
        self._pay(work, op)

    def _choices(
        self, state: int, done: int, goal: Operation, moves: list[Move], masks: dict[int, int]
    ) -> tuple[list[Move], dict[int, int]]:
        """Return the open and the unknown operations to try next in a reduced space.

        Of those with equal calls it is the one that completes first, as the others can wait longer.
        """
        pending = [self._calls[call] for bit, call, _ in moves if not done & bit]
        first = {move[1]: move for move in reversed(moves) if not done & move[0]}
        known, unknown = {}, {}
        for choice in self._space.choices(self._states[state], goal, pending):
            call = self._call_numbers.get(choice, -1)
            if call in first and not self._only_reads[call]:
                known[call] = first[call]
            elif call in masks:
                unknown[call] = masks[call]
        return list(known.values()), unknown

    def _is_midway(self, state: int, call: int) -> bool:
        return self._space.is_midway(self._states[state], self._calls[call])

    def _pay(self, work: int, op: Operation) -> int:
        if not self._spend(work):
            raise Exhausted(op)
        return 0

    def _step(self, state: int, call: int) -> tuple[int, ...]:
        states = self._space.step(self._states[state], self._calls[call])
        self._tables[state][call] = numbers = tuple(map(self._number, states))
        return numbers

    def _number(self, state: Hashable) -> int:
        if state not in self._numbers:
            self._numbers[state] = len(self._states)
            self._states.append(state)
            self._tables.append({})
            if self._space.is_reduced and (weight := self._space.weight(state)):
                self._spend(weight)  # The next payment stops the search, if this was too much.
        return self._numbers[state]

    def _steps(self, configs: list[Configuration]) -> list[Step]:
        """Return the model's steps to the configuration in which the most has taken effect."""
        path = []
        _, trail = max(((x.bit_count(), trail) for _, x, _, trail in configs), key=itemgetter(0))
        while trail:
            op, state, trail = trail
            path.append(Step(op, None, self._states[state]))
        return self._space.model_steps(path[::-1])

    def _describe(self, impossible: Operation, configs: list[Configuration]) -> DeadEnd:
        space, steps = self._space, self._steps(configs)
        # An operation of several steps has the place of its last.
        order = dict.fromkeys(step.op for step in reversed(steps) if step.op is not impossible)
        states = dict.fromkeys(space.model_state(self._states[x]) for x, *_ in configs)
        return DeadEnd(impossible, [*order][::-1], [*states], space.model_start, steps)


def _urgency(op: Operation) -> int:
    return op.completed or 0
