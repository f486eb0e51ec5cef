"""Counts what the evaluations of each step and property do, so that a slow check can say why."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from time import perf_counter
from typing import TypeAlias

from checker.audit.assumptions import Assumptions
from checker.audit.call import AuditedCall
from checker.audit.runner import CachingRunner
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import Method
from checker.language.system import Property, System
from checker.semantics.call import Call
from checker.semantics.reads import NetworkRead, Recording, View
from checker.semantics.runner import Effect, PropertyValue

_GAP = 16  # evaluations between two whose reads are recorded. It widens as they go on.


@dataclass
class Tally:
    """The work on one method. An evaluation runs its code as written, and then for the audits."""

    evaluations: int = 0
    audits: int = 0  # runs of the instrumented code, each through all of its branches
    branches: int = 0  # in runs of any kind
    seconds: float = 0.0  # in those runs
    next_recorded: int = _GAP
    # The hashes of the values that were read, by the input's name and by which one of that name.
    inputs: dict[tuple[str, Hashable], set[int]] = field(default_factory=dict)

    def variety(self) -> Counter[str]:
        """The bits that it takes to tell apart the values of each input, over all its nodes."""
        bits: defaultdict[str, float] = defaultdict(float)
        for (name, _), values in list(self.inputs.items()):
            bits[name] += math.log2(len(values) or 1)
        return Counter({name: round(each) for name, each in bits.items()})

    def note(self, name: str, which: Hashable, value: Hashable) -> None:
        self.inputs.setdefault((name, which), set()).add(hash(value))


Tallies: TypeAlias = defaultdict[Method, Tally]


class MeteredRunner(CachingRunner):
    """A runner that keeps a tally for each method."""

    def __init__(self, system: System, assumptions: Assumptions, tallies: Tallies) -> None:
        self._tallies, self._running = tallies, Tally()
        self._by_id: dict[int, Tally] = {}  # since a method takes long to hash
        super().__init__(system, assumptions)

    def branch(self, call: Call, envelope: FrozenEnvelope | None) -> Effect | None:
        self._running.branches += 1
        return super().branch(call, envelope)

    def _effects(
        self,
        view: View,
        method: Method,
        actor: Id | None,
        envelope: FrozenEnvelope | None,
        call_type: type[Call],
    ) -> list[Effect]:
        recording = Recording(view) if self._begin(method, call_type) else None
        started = perf_counter()
        effects = super()._effects(recording or view, method, actor, envelope, call_type)
        self._running.seconds += perf_counter() - started
        if recording:
            self._note_reads(recording, actor)
            if envelope:
                self._running.note(f"the message {envelope.kind.__name__}", None, envelope.message)
        return effects

    def _evaluate(
        self, prop: Property, view: View, before: View | None, call_type: type[Call]
    ) -> PropertyValue:
        recording = Recording(view) if self._begin(prop.method, call_type) else None
        self._running.branches += 1
        started = perf_counter()
        value = super()._evaluate(prop, recording or view, before, call_type)
        self._running.seconds += perf_counter() - started
        if recording:
            self._note_reads(recording, prop.node)
        return value

    def _begin(self, method: Method, call_type: type[Call]) -> bool:
        """Counts a run, and says whether to record its reads."""
        tally = self._by_id.get(id(method))
        if tally is None:
            tally = self._by_id[id(method)] = self._tallies[method]
        self._running = tally
        if call_type is not Call and call_type is not self._pinned[0]:
            tally.audits += issubclass(call_type, AuditedCall)
            return False
        tally.evaluations += 1
        if tally.evaluations < tally.next_recorded:
            return False
        tally.next_recorded += _GAP + tally.evaluations // _GAP
        return True

    def _note_reads(self, recording: Recording, node: Id | None) -> None:
        """Each node has evaluations of its own, so its own field is one input for all of them."""
        for read, value in recording.values.items():
            if isinstance(read, NetworkRead):
                self._running.note(f"the {read.kind.__name__} messages in flight", read, value)
            else:
                is_own = node is not None and read.component == node._component
                self._running.note(self.system.field_title(*read), is_own or read, value)
