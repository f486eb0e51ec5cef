"""One version of a spec with its settings, and the runs that can be made of it."""

from collections.abc import Callable, Collection, Iterator, KeysView, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from checker.api import system_of
from checker.language.errors import SpecError
from checker.language.show import show
from checker.language.spec import Spec
from checker.language.system import System
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from checker.loader import spec_name
from checker.report.sections import state_cells
from checker.report.steps import details, headline
from checker.runs.run import Step, states_along, step_of
from checker.runs.snapshots import Snapshotter
from checker.semantics.monitor import PropertyMonitor
from checker.semantics.runner import Runner
from checker.semantics.states import (
    State,
    Transition,
    initial_states,
    is_terminal,
    is_within_constraints,
    transitions,
)
from checker.semantics.steps import Steps

T = TypeVar("T")
MOST_INITIAL = 2_000
_PATIENCE = 20  # seconds that the spec's code may take for one request


def within_limits(work: Callable[[], T]) -> T:
    """Return what the work returns. Raises SpecError, with the line, if the spec's code hangs."""
    results: list[T] = []
    watchdog = Watchdog(Options(timeout=_PATIENCE))
    if reason := watchdog.run_within_limits(lambda: results.append(work()), None):
        raise SpecError(f"The spec was stopped, as {reason}.")
    return results[0]


class StepText(NamedTuple):
    """A step in the words of a report. They identify it in another system, or after a reload."""

    headline: str
    choices: str
    details: tuple[str, ...]

    @classmethod
    def of(cls, step: Step) -> "StepText":
        return cls(headline(step), show(step.choices), tuple(details(step)))


class Option(NamedTuple):
    """One enabled transition, with what it would do."""

    transition: Transition
    text: StepText
    bound: str | None  # what blocks it


class Enabled(NamedTuple):
    """The steps from a state, or the error that kept them from being listed."""

    options: list[Option]
    error: SpecError | None = None


@dataclass
class Branch:
    """One run that the user has made."""

    start: State
    path: list[Transition] = field(default_factory=list)
    loop: int | None = None  # the steps from this index on repeat for ever
    unfit: Sequence[StepText] = ()  # later steps that a reload could not take, but the next may

    @property
    def states(self) -> list[State]:
        return states_along(self.start, self.path)

    def error(self, at: int) -> SpecError | None:
        """Return what the step with this number raised. A run ends with such a step."""
        return self.path[at - 1].effect.error if at else None

    def shares(self, other: "Branch") -> int:
        """Return how many states the two runs have in common before they part."""
        if self.start != other.start:
            return 0
        pairs = zip(self.path, other.path, strict=False)
        different = (at for at, (a, b) in enumerate(pairs) if not is_same_step(a, b))
        return 1 + next(different, min(len(self.path), len(other.path)))


def is_same_step(first: Transition, second: Transition) -> bool:
    """Compare two steps from one state. Their choices and errors are new objects each time."""
    a, b = (
        (x.label, x.node, x.taken, x.effect.result, x.effect.arguments, x.target)
        for x in (first, second)
    )
    return a == b


class Model:
    """A system whose steps are run on demand, in plain Python."""

    def __init__(
        self,
        spec: type[Spec],
        settings: Mapping[str, Any],
        bug: str | None,
        properties: Collection[str],
        system: System | None = None,
    ) -> None:
        """`system` is one that has these settings, and of which there is a run already."""
        self.spec, self.settings, self.bug, self.name = spec, settings, bug, spec_name(spec)
        self.system, self.properties = system or self.new_system(), properties
        self.steps = Steps(Runner(self.system))
        watched = [*self.system.select(properties), *self.system.constraints]
        self.monitors = [PropertyMonitor(self.steps.runner, prop) for prop in watched]
        found = within_limits(lambda: list(islice(initial_states(self.steps), MOST_INITIAL + 1)))
        self.initial = list(dict.fromkeys(found[:MOST_INITIAL]))
        self.has_more_initial = len(found) > MOST_INITIAL
        self.enabled = lru_cache(maxsize=64)(self._enabled)

    def new_system(self) -> System:
        return system_of(self.spec, self.bug, self.settings, {})

    def fields(self, state: State) -> KeysView[str]:
        """Return the fields of a state and its messages in flight, each as a line of text."""
        cells = state_cells(Snapshotter(self.system)(state))
        return {f"{owner}: {name} = {value}": None for (owner, name), value in cells}.keys()

    def texts(self, branch: Branch) -> list[StepText]:
        pairs = zip(branch.states, branch.path, strict=False)
        return [StepText.of(step_of(self.system, *each)) for each in pairs]

    def follow(self, branch: Branch, wanted: Sequence[StepText]) -> Branch:
        """Return a run with as many of these steps added as fit. The rest are its `unfit`."""
        longer, state = Branch(branch.start, list(branch.path)), branch.states[-1]
        for done, text in enumerate(wanted):
            option = None if longer.error(len(longer.path)) else self._match(state, text)
            if option is None:
                longer.unfit = wanted[done:]
                break
            longer.path.append(option.transition)
            state = option.transition.target or state
        return longer

    def adopt(self, branch: Branch, old: "Model") -> Branch:
        """Return as much of a run of another model as fits this one."""
        fields = old.fields(branch.start)
        start = max(self.initial, key=lambda each: len(self.fields(each) & fields))
        new = self.follow(Branch(start), [*old.texts(branch), *branch.unfit])
        if not (branch.loop is None or new.unfit) and new.states[-1] == new.states[branch.loop]:
            new.loop = branch.loop
        return new

    def is_terminal(self, state: State) -> bool:
        options, error = self.enabled(state)
        leaving = [each.transition for each in options]
        if error or any(each.effect.error for each in leaving):
            return False
        return is_terminal(state, leaving) and is_within_constraints(self.steps, state)

    def _match(self, state: State, text: StepText) -> Option | None:
        """Return the step that has this text, or else one that only has another effect now."""
        alike = [x for x in self.enabled(state).options if x.text[:2] == text[:2] and not x.bound]
        return next((each for each in alike if each.text == text), alike[0] if alike else None)

    def _enabled(self, state: State) -> Enabled:
        try:
            return Enabled(within_limits(lambda: list(self._options(state))))
        except SpecError as error:
            return Enabled([], error)

    def _options(self, state: State) -> Iterator[Option]:
        evaluate = self.steps.runner.evaluate
        false = (x.name for x in self.system.constraints if evaluate(x, state) is not True)
        constraint = next((f"the constraint {name} is not true" for name in false), None)
        for each in transitions(self.steps, state):
            text = StepText.of(step_of(self.system, state, each))
            yield Option(each, text, constraint or self._bound(state, each))

    def _bound(self, state: State, transition: Transition) -> str | None:
        if transition.target:
            return None
        system, spends = self.system, transition.effect.spends
        for at in spends:
            if state.spent[at] + spends.count(at) > system.budgets[at]:
                return f"it would exceed the budget {system.budget_names[at]} {system.budgets[at]}"
        return f"it would exceed a channel's capacity of {system.capacity}"
