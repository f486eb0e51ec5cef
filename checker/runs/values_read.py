"""What a false property read, what it said of its failure, and which part of it failed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from checker.language.system import Property, System
from checker.runs.results import Reading
from checker.runs.snapshots import CUT_OFF, Snapshotter, envelope
from checker.semantics.conjuncts import Conjunct, diagnose
from checker.semantics.monitor import observe
from checker.semantics.reads import FieldRead, NetworkRead, Read
from checker.semantics.runner import Runner
from checker.semantics.states import State

IN_FLIGHT = "in flight"  # stands for a field, where the network was read


class ValuesRead(NamedTuple):
    """Why a property is false in a state."""

    reads: set[Read]
    values: tuple[Reading, ...]
    notes: tuple[str, ...]
    conjuncts: tuple[Conjunct, ...]


def values_read(
    runner: Runner, properties: Sequence[Property], state: State, before: State | None
) -> ValuesRead:
    """Evaluates the instances of a false property again, to see what they read and say.

    The conjuncts are those of the first instance, and the values that they use come first.
    """
    explanations = [observe(runner, prop, state, before) for prop in properties]
    now = {read for each in explanations for read in each.reads}
    earlier = {read for each in explanations for read in each.reads_before}
    notes = [note for each in explanations for note in each.notes]
    values = [
        *_readings(runner.system, before or state, earlier, True),
        *_readings(runner.system, state, now, False),
    ]
    values.sort(key=lambda each: each.node._component if each.node else len(runner.system.ids))
    conjuncts, used = diagnose(runner, properties[0], state, before)
    values.sort(key=lambda each: (each.node, each.field) not in used)
    return ValuesRead(now | earlier, tuple(values), tuple(dict.fromkeys(notes)), conjuncts)


def _readings(system: System, state: State, reads: set[Read], is_before: bool) -> Iterator[Reading]:
    """The values of some reads. That a node is up, or the network whole, is left out."""
    whole = Snapshotter(system)(state)
    for component, index in sorted(read for read in reads if isinstance(read, FieldRead)):
        node = system.ids[component] if component < len(system.ids) else None
        is_partition = component == system.partition_component
        name = CUT_OFF if is_partition else system.fields(component)[index].name
        if name in (fields := whole.nodes[node] if node else whole.shared):
            yield Reading(node, name, fields[name], is_before)
    if network := [read for read in reads if isinstance(read, NetworkRead)]:
        seen = (x for x in state.messages(object, None, None) if any(y.covers(x) for y in network))
        yield Reading(None, IN_FLIGHT, [envelope(system, each) for each in seen], is_before)
