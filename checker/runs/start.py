"""Lets a search begin at the end of a run, in place of the initial states."""

from collections.abc import Sequence

from checker.language.declare import MethodKind
from checker.language.errors import SpecError
from checker.language.system import Property, System
from checker.semantics.monitor import PropertyMonitor, reads_only_own_node, still_waits
from checker.semantics.permutation import Permutation
from checker.semantics.runner import Runner
from checker.semantics.states import State

_WAITING = MethodKind.EVENTUALLY, MethodKind.LEADS_TO  # Their past decides what they still need.


def start_after(system: System, source: System, states: Sequence[State]) -> None:
    """Makes the last of a run's states the only initial state of a system.

    The run is of `source`, which has the same spec and the same nodes, and stores the order of
    every dict. It must be another system, since a search changes the one that it is given.
    """
    ids = dict(zip(source.ids, system.ids, strict=True))
    system.start = Permutation(source, ids).state(states[-1])
    runner = Runner(source)
    for prop in source.properties:  # the system may have lemmas too
        if prop.method.kind in _WAITING:
            waits = _waits_after(PropertyMonitor(runner, prop), states)
            system.waiting[prop.name, prop.node._component if prop.node else None] = waits


def may_differ_after_other_run(
    system: System, prop: Property, states: Sequence[State], waits: bool, is_reordered: bool
) -> bool:
    """Whether a property is as `waits` says after a run, but may not be after another to its end.

    With `is_reordered`, each node goes through the same local states in both runs.
    """
    monitor = PropertyMonitor(Runner(system), prop)
    if prop.method.kind not in _WAITING or _waits_after(monitor, states) != waits:
        return False
    if is_reordered and reads_only_own_node(prop, monitor.reads):
        return False
    return _waits_after(monitor, states[-1:], waited=not waits) != waits


def _waits_after(
    monitor: PropertyMonitor, states: Sequence[State], waited: bool | None = None
) -> bool:
    """`waited` says whether it waited before these states, if they are not the first of the run."""
    waits = bool(waited)
    for index, state in enumerate(states):
        if isinstance(value := monitor.value(state, state), SpecError):
            raise value
        waits = still_waits(waits, value, is_first=index == 0 and waited is None)
    return waits
