"""Judges deadlock and liveness, for a trace whose `end` or `loop` line says how it goes on."""

from collections.abc import Iterator, Sequence
from functools import partial

from checker.language.declare import LIVENESS, MethodKind
from checker.language.system import Property
from checker.runs import lasso
from checker.semantics.states import State, Transition, is_terminal, transitions
from checker.semantics.steps import Steps
from checker.verifier.conform.fit import Fit, unspent
from checker.verifier.conform.moves import Advance
from checker.verifier.conform.typed_log import TypedLog
from checker.verifier.log.events import Event, doubt, finding
from checker.verifier.result import Finding


def decidable(log: TypedLog, properties: Sequence[Property]) -> list[Property]:
    """Return the properties that the trace's `end` or `loop` line makes it possible to judge."""
    if "end" in log.logged:
        return [prop for prop in properties if prop.method.kind is MethodKind.PROPER_END]
    return [prop for prop in properties if prop.method.kind in LIVENESS and "loop" in log.logged]


def judge(fit: Fit, properties: Sequence[Property], is_enough: bool) -> Iterator[Finding]:
    """Yield findings for these properties, on the order of steps that the search found.

    `is_enough` says whether that one order suffices for them to hold.
    """
    (search,) = fit.searches
    steps, advances = search.moves.steps, list(search.advances())
    marker = next(at for at, each in enumerate(advances) if each.move.kind in ("loop", "end"))
    states, entry = [search.start, *(each.point.state for each in advances)], advances[marker].first
    assert entry
    event, loop = entry.event, states[marker + 1 :]
    leaving = [[_unspent(way) for way in transitions(steps, state)] for state in loop]
    taken = [x for at, each in enumerate(advances[marker + 1 :]) for x in _as(each, leaving[at])]
    names = dict.fromkeys(prop.name for prop in properties)
    if fit.has_guess:
        problem = "several runs fit the log. Log more fields or choices"
    elif loop[0] != loop[-1]:
        problem = "the lines after it do not come back to the same state"
    elif entry.kind == "end" and not is_terminal(loop[0], leaving[0]):
        problem = "the spec can still take a step"
    elif entry.kind == "loop" and not lasso.is_fair(leaving, taken):
        problem = "the loop is not fair"
    else:
        for found in _verdicts(steps, properties, lasso.Lasso(states, [], marker + 1), event):
            del names[found.rule]
            yield found
        if is_enough:
            return
        problem = "it holds on one order of the lines, but there are others. Log order"
    for name in names:
        yield doubt(name, event, f"This {entry.kind} cannot be judged: {problem}.")


def _unspent(way: Transition) -> Transition:
    return way._replace(target=way.target and unspent(way.target))


def _as(advance: Advance, ways: list[Transition]) -> list[Transition]:
    """Return the transition, if there is one, that takes the same step as the advance."""
    move = advance.move
    name = move.method.name if move.method else None
    return [x for x in ways if (x.label.name, x.node, x.taken) == (name, move.node, move.taken)][:1]


def _verdicts(
    steps: Steps, properties: Sequence[Property], run: lasso.Lasso, event: Event
) -> Iterator[Finding]:
    def answer(prop: Property, state: State) -> bool | tuple[bool, bool]:
        found = steps.runner.evaluate(prop, state)
        if isinstance(found, Exception):
            raise found
        return found

    breaks = partial(lasso.breaks, steps.system, answer)
    broken: dict[str, list[Property]] = {}
    for prop in properties:
        is_end = prop.method.kind is MethodKind.PROPER_END
        if not answer(prop, run.states[-1]) if is_end else breaks(prop, run):
            broken.setdefault(prop.name, []).append(prop)
    for name, each in broken.items():
        who = ", ".join(str(prop.node or "the system") for prop in each)
        message = f"From here on, for ever, it fails for {who}."
        yield finding(name, event, message, details=[each[0].description])
