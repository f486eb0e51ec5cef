"""Follows one property over many states or steps, and runs it only when what it reads is new."""

from typing import Any, NamedTuple

from checker.language.declare import MethodKind
from checker.language.network import FrozenEnvelope
from checker.language.spec import listening
from checker.language.system import Property
from checker.language.values import Frozen
from checker.semantics.conjuncts import diagnose, statements
from checker.semantics.reads import FieldRead, NetworkRead, Read, ReadCache, Recording, View
from checker.semantics.runner import PropertyValue, Runner

_MOST_VALUES = 50_000  # so that reads whose values never repeat do not fill the memory


class Explanation(NamedTuple):
    """What one evaluation of a property read, and what it said with `because`."""

    reads: set[Read]
    reads_before: set[Read]  # of the state before the step, for a step property
    notes: list[str]


class PropertyMonitor:
    """Evaluates one property on views, once for each combination of the values that it reads."""

    def __init__(
        self, runner: Runner, prop: Property, cache: ReadCache[PropertyValue] | None = None
    ) -> None:
        """Several monitors may share a cache."""
        self._runner, self.prop = runner, prop
        self._cache = cache or ReadCache(_MOST_VALUES)
        self.is_on_steps = prop.method.kind is MethodKind.STEP_PROPERTY
        self.reads: set[Read] = set()  # of either state, in all the evaluations that were cached
        self.evaluations = 0

    def value(self, after: View, before: View) -> PropertyValue:
        """The property's value in `after`. Only a step property looks at `before`."""
        view = _Edge(after, before) if self.is_on_steps else after
        return self._cache.result(self, view, self._evaluate)

    def _evaluate(self, view: Any) -> PropertyValue:
        self.evaluations += 1
        if type(view) is not Recording:
            return self._runner.evaluate(self.prop, view, view.before if self.is_on_steps else None)
        value = self._runner.evaluate(self.prop, view, _RecordingBefore(view))
        self.reads.update(x.read if type(x) is _Before else x for x in view.values)
        return value

    @property
    def is_local(self) -> bool:
        """Whether the property has only ever read its own node."""
        return reads_only_own_node(self.prop, self.reads)


def reads_only_own_node(prop: Property, reads: set[Read]) -> bool:
    own = prop.node._component if prop.node else None
    return all(isinstance(read, FieldRead) and read.component == own for read in reads)


def observe(runner: Runner, prop: Property, after: View, before: View | None) -> Explanation:
    """Evaluates a property afresh, to see what it reads and says."""
    now, earlier = Recording(after), Recording(before or after)
    with listening() as notes:
        runner.evaluate(prop, now, earlier if before else None)
    return Explanation(set(now.values), set(earlier.values), notes)


def explain(runner: Runner, prop: Property, after: View, before: View | None) -> Explanation:
    """The same as `observe`, with a further note for each conjunct that made the property false."""
    found = observe(runner, prop, after, before)
    found.notes.extend(map(str, statements(diagnose(runner, prop, after, before).conjuncts)))
    return found


def still_waits(waited: bool, value: bool | tuple[bool, bool], is_first: bool) -> bool:
    """Whether a liveness property waits for its goal after a state in which it has this value.

    The value of `@leads_to` is its trigger and its goal. For the others it is only the goal, and
    `is_first` says whether the state counts as a trigger.
    """
    trigger, goal = value if isinstance(value, tuple) else (is_first, value)
    return (waited or trigger) and not goal


class _Edge:
    """The view of the state after a step, which also leads to the state before it."""

    __slots__ = ("before", "field", "messages")

    def __init__(self, after: View, before: View) -> None:
        self.field, self.messages, self.before = after.field, after.messages, before


class _Before(NamedTuple):
    """A read of the state before a step."""

    read: Read

    def value_in(self, edge: _Edge) -> Any:
        return self.read.value_in(edge.before)


class _RecordingBefore(NamedTuple):
    """The view of the state before a step. Its reads go into the recording of that `_Edge`."""

    recording: Recording

    def field(self, component: int, index: int) -> Frozen:
        return self.recording.note(_Before(FieldRead(component, index)))

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        return list(self.recording.note(_Before(NetworkRead(kind, sender, to))))
