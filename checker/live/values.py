"""The value of each property in each state of a run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from checker.language.declare import LIVENESS, SAFETY, MethodKind
from checker.language.errors import SpecError
from checker.language.system import Property
from checker.live.model import Branch, Model, within_limits
from checker.report.steps import some_names
from checker.runs.replay import Replay
from checker.runs.results import Counterexample
from checker.semantics.monitor import PropertyMonitor, still_waits
from checker.semantics.states import State

# For each kind of property: its text and CSS class when it is true, and when it is false.
_WORDS = {
    **dict.fromkeys(SAFETY, (("true", "holds"), ("false", "violated"))),
    **dict.fromkeys(LIVENESS, (("not waiting", "holds"), ("waiting", "inconclusive"))),
    MethodKind.WITNESS: (("reached", "holds"), ("not reached", "")),
    MethodKind.CONSTRAINT: (("true", "holds"), ("false", "inconclusive")),
    MethodKind.PROPER_END: (("a valid end", "holds"), ("deadlock", "violated")),
}
Truth = bool | SpecError | None  # None where the property does not apply


class Value(NamedTuple):
    """What one property is in one state. A node's property is there once, for all its nodes."""

    instances: list[Property]
    text: str
    style: str
    error: SpecError | None = None

    @property
    def prop(self) -> Property:
        return self.instances[0]


class Values:
    """The properties of a model, evaluated along one run."""

    def __init__(self, model: Model, branch: Branch) -> None:
        self._model, self._branch, self._states = model, branch, branch.states
        self._truths: dict[str, dict[Property, list[Truth]]] = {}
        self.problem = ""  # why there are no values
        try:
            found = within_limits(lambda: [list(_along(x, self._states)) for x in model.monitors])
        except SpecError as error:
            self.problem = str(error)
            return
        for monitor, truths in zip(model.monitors, found, strict=True):
            self._truths.setdefault(monitor.prop.name, {})[monitor.prop] = truths

    def at(self, at: int) -> list[Value]:
        """Return the values after this many steps, with those that fail first."""
        values = (self._value(name, at) for name in self._truths)
        return sorted(values, key=lambda each: each.style != "violated")

    def flags(self) -> Iterator[tuple[int, str]]:
        """Yield each step at which a safety property becomes false, or a witness true."""
        for name, instances in self._truths.items():
            kind, was = next(iter(instances)).method.kind, False
            if kind in SAFETY or kind is MethodKind.WITNESS:
                for at, truths in enumerate(zip(*instances.values(), strict=True)):
                    now = (kind not in SAFETY) in truths
                    if now and not was:
                        yield at, f"{name} {'fails' if kind in SAFETY else 'is reached'} here"
                    was = now and kind is not MethodKind.STEP_PROPERTY

    def counterexample(self, value: Value, at: int) -> Counterexample:
        """Return the run so far as a counterexample to a property that is violated at its end."""
        replay = Replay(self._model.steps, self._branch.start, self._branch.path[:at])
        if value.prop.method.kind is MethodKind.PROPER_END:
            return replay.violation(value.instances, on_step=True).counterexample
        return replay.last_step(value.instances).counterexample

    def _value(self, name: str, at: int) -> Value:
        truths = {prop: along[at] for prop, along in self._truths[name].items()}
        instances = list(truths)
        kind = instances[0].method.kind
        if kind is MethodKind.PROPER_END and not self._model.is_terminal(self._states[at]):
            return Value(instances, "the run can go on", "")
        if error := next((x for x in truths.values() if isinstance(x, SpecError)), None):
            return Value(instances, "error", "violated", error)
        if None in truths.values() or (kind in SAFETY and self._branch.error(at)):
            return Value(instances, "the step failed" if at else "no step yet", "")
        # One node is enough to reach a witness, and one is enough to break any other property.
        telling = kind is MethodKind.WITNESS
        found = [prop for prop, truth in truths.items() if truth is telling]
        text, style = _WORDS[kind][bool(found) != telling]
        nodes = list(dict.fromkeys(prop.node for prop in found if prop.node))
        return Value(instances, f"{text} at {some_names(nodes)}" if nodes else text, style)


def _along(monitor: PropertyMonitor, states: Sequence[State]) -> Iterator[Truth]:
    """Yield a property's truth in each state. A liveness property is false while it waits."""
    kind, waits = monitor.prop.method.kind, False
    for at, state in enumerate(states):
        if monitor.is_on_steps and not at:
            yield None
        elif isinstance(value := monitor.value(state, states[at - 1]), SpecError):
            yield value
        elif kind in LIVENESS:
            waits = still_waits(waits, value, not at or kind is MethodKind.EVENTUALLY_ALWAYS)
            yield not waits
        else:
            yield value is True
