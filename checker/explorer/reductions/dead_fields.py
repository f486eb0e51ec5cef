"""Clears a field wherever its node will write it before it reads it again.

The conditions are guesses from the first steps of a search, such as "`votes` is dead while `state`
is FOLLOWER or LEADER". A cleared field is unset, so a step that reads it raises. A wrong guess
therefore cannot go unnoticed: it is withdrawn, and the search starts again.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from checker.language.schema import UNSET
from checker.language.show import show
from checker.language.system import CRASHED, LocalState, RoleInfo, System
from checker.language.values import FALSE, Frozen, ids_in, order, thaw
from checker.semantics.call import Call
from checker.semantics.faults import Overlay
from checker.semantics.reads import View
from checker.semantics.runner import Runner
from checker.semantics.steps import LabelledEffect, Steps

_MOST_SAMPLES = 6_000
_MOST_VALUES = 8  # of a field that serves as a condition, such as a phase

Enabled: TypeAlias = Callable[[Steps, View], list[LabelledEffect]]


class _Sample(NamedTuple):
    """Some steps of a node, with a state in which the search tried them."""

    component: int
    enabled: Enabled
    view: View


class _Use(NamedTuple):
    """What the steps of a sample do with the fields of their node."""

    before: LocalState
    read: set[int]
    # For each effect: the local state after it, and the same with only the written fields set.
    after: list[tuple[LocalState, LocalState]]


class DeadFields:
    """For some fields, the values of another field under which they are cleared."""

    def __init__(self, system: System) -> None:
        self._system = system
        self.conditions: dict[tuple[str, int], tuple[int, frozenset[Frozen]]] = {}
        self._samples: list[_Sample] = []

    def clear(self, component: int, local_state: LocalState) -> LocalState:
        if not self.conditions or component >= len(self._system.ids):
            return local_state
        role = self._system.role_of[component].name
        for (name, index), (guard, values) in self.conditions.items():
            if name == role and local_state[guard] in values:
                local_state = _cleared(local_state, index)
        return local_state

    def note(self, component: int, enabled: Enabled, view: View) -> None:
        if len(self._samples) < _MOST_SAMPLES:
            self._samples.append(_Sample(component, enabled, view))

    def forget_samples(self) -> None:
        self._samples = []

    def guess(self, visible: Container[tuple[str, int]]) -> None:
        """Makes the conditions that fit the samples, and that merge the most local states."""
        runner = _LoadRecorder(self._system)
        steps, uses = Steps(runner), dict[RoleInfo, list[_Use]]()
        hidden = {
            role: [at for at in range(1, len(role.fields)) if (role.name, at) not in visible]
            for role in self._system.roles
        }
        for sample in self._samples:
            role = self._system.role_of[sample.component]
            if hidden[role]:
                uses.setdefault(role, []).append(_use(steps, runner, sample))
        for role, each in uses.items():
            for index, condition in _best_conditions(each, hidden[role]).items():
                self.conditions[role.name, index] = condition

    def read_by(self, component: int, enabled: Enabled, view: View) -> set[int]:
        """The fields of a node that some of its steps read."""
        runner = _LoadRecorder(self._system)
        return _use(Steps(runner), runner, _Sample(component, enabled, view)).read

    def describe(self) -> Iterator[str]:
        roles = {role.name: role for role in self._system.roles}
        for (name, index), (guard, values) in sorted(self.conditions.items()):
            fields, cleared = roles[name].fields, f"{roles[name].cls.__name__}."
            shown = " or ".join(show(thaw(value)) for value in sorted(values, key=order))
            is_always = guard == CRASHED and FALSE in values
            condition = "" if is_always else f" while {fields[guard].name} is {shown}"
            yield cleared + fields[index].name + condition


class _LoadRecorder(Runner):
    """A plain runner that notes the fields which code reads, unlike those that it only assigns."""

    def __init__(self, system: System) -> None:
        super().__init__(system)
        self.loaded = loaded = set[tuple[int, int]]()

        class Recorded(Call):
            def read(self, owner: Any, name: str, component: int, index: int) -> Any:
                loaded.add((component, index))
                return super().read(owner, name, component, index)

        self.call_type = Recorded


def _use(steps: Steps, runner: _LoadRecorder, sample: _Sample) -> _Use:
    """Runs some steps, and then again with each field that they did not read unset."""
    component, enabled, view = sample
    size = len(steps.system.fields(component))
    before = tuple(view.field(component, index) for index in range(size))
    runner.loaded.clear()
    enabled(steps, view)
    read = {CRASHED} | {index for at, index in runner.loaded if at == component}
    unread = {(component, index): UNSET for index in range(size) if index not in read}
    after = []
    for _, effect in enabled(steps, Overlay(view, unread)):
        written = {x.position: x.value for x in effect.writes if x.component == component}
        whole = tuple(written.get(index, value) for index, value in enumerate(before))
        after.append((whole, tuple(written.get(index, UNSET) for index in range(size))))
    return _Use(before, read, after)


def _best_conditions(
    uses: Sequence[_Use], hidden: Sequence[int]
) -> dict[int, tuple[int, frozenset[Frozen]]]:
    """A condition for each field that has a useful one. No condition tests a cleared field."""
    states = {use.before for use in uses} | {after for use in uses for after, _ in use.after}
    columns = [set(column) for column in zip(*states, strict=True)]
    guards = [
        index
        for index, values in enumerate(columns)
        if len(values) <= _MOST_VALUES and not any(ids_in(tuple(values)))
    ]
    found = []
    for index in (each for each in hidden if len(columns[each]) > 1):
        for guard in (each for each in guards if each != index):
            if dead := _dead_values(uses, index, guard):
                left = {_cleared(each, index) if each[guard] in dead else each for each in states}
                found.append((len(left), len(columns[guard]), guard, index, dead))
    best: dict[int, tuple[int, frozenset[Frozen]]] = {}
    for count, _, guard, index, dead in sorted(found, key=lambda each: each[:4]):
        in_use = {used for used, _ in best.values()}
        # A guard that serves for one field marks a phase, so it may serve for more in later states.
        is_useful = count < len(states) or guard in in_use
        if is_useful and index not in in_use and not {index, guard} & best.keys():
            best[index] = guard, dead
    return best


def _dead_values(uses: Sequence[_Use], index: int, guard: int) -> frozenset[Frozen]:
    """Live-variable analysis of one field, on the graph whose vertices are the guard's values."""
    dead = {use.before[guard] for use in uses}
    dead -= {use.before[guard] for use in uses if index in use.read}
    carries = {
        (use.before[guard], after[guard])
        for use in (uses if dead else ())
        for after, written in use.after
        if written[index] is UNSET
    }
    while live := {source for source, target in carries if source in dead and target not in dead}:
        dead -= live
    return frozenset(dead)


def _cleared(local_state: LocalState, index: int) -> LocalState:
    return (*local_state[:index], UNSET, *local_state[index + 1 :])
