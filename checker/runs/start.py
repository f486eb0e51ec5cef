"""Lets a search begin at the end of a run, in place of the initial states."""

from collections.abc import Sequence

from checker.language.declare import MethodKind
from checker.language.errors import SpecError
from checker.language.system import Property, System
from checker.semantics.monitor import PropertyMonitor, still_waits
from checker.semantics.permutation import Permutation
from checker.semantics.runner import Runner
from checker.semantics.states import State


def start_after(system: System, source: System, states: Sequence[State]) -> None:
    """Makes the last of a run's states the only initial state of a system.

    The run is of `source`, which has the same spec and the same nodes, and stores the order of
    every dict. It must be another system, since a search changes the one that it is given.
    """
    ids = dict(zip(source.ids, system.ids, strict=True))
    system.start = Permutation(source, ids).state(states[-1])
    runner = Runner(source)
    for own, prop in zip(system.properties, source.properties, strict=True):
        if prop.method.kind in (MethodKind.EVENTUALLY, MethodKind.LEADS_TO):
            system.waiting[own] = _waits_after(runner, prop, states)


def _waits_after(runner: Runner, prop: Property, states: Sequence[State]) -> bool:
    monitor, waits = PropertyMonitor(runner, prop), False
    for index, state in enumerate(states):
        if isinstance(value := monitor.value(state, state), SpecError):
            raise value
        waits = still_waits(waits, value, is_first=index == 0)
    return waits
