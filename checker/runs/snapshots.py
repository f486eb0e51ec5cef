"""Whole states in the spec's own names and values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.spec import Envelope
from checker.language.system import CRASHED, LocalState, System
from checker.language.values import TRUE, thaw
from checker.semantics.states import State

CUT_OFF = "cut off"  # among the shared fields during a partition: the nodes on its second side


@dataclass(frozen=True)
class Snapshot:
    """One state: the fields of each node, the shared fields, and the messages in flight."""

    nodes: Mapping[Id, Mapping[str, Any]]  # with `crashed` only while it is true
    shared: Mapping[str, Any]
    in_flight: tuple[Envelope[Any], ...]


class Snapshotter:
    """Makes snapshots that share their equal parts, so that a long run takes little memory."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._nodes: dict[tuple[Id, LocalState], dict[str, Any]] = {}
        self._envelopes: dict[FrozenEnvelope, Envelope[Any]] = {}

    def __call__(self, state: State) -> Snapshot:
        system = self._system
        nodes = {id: self._node(id, state.local_states[id._component]) for id in system.ids}
        components = enumerate(system.shared, len(system.ids))
        shared = {
            field.name: thaw(state.field(component, 0))
            for component, field in components
            if not field.is_hidden
        }
        if split := state.field(system.partition_component, 0):
            shared[CUT_OFF] = [id for id in system.ids if split >> id._component & 1]
        return Snapshot(nodes, shared, tuple(map(self._mail, state.messages(object, None, None))))

    def _node(self, id: Id, local_state: LocalState) -> dict[str, Any]:
        if (id, local_state) not in self._nodes:
            pairs = list(zip(self._system.fields(id._component), local_state, strict=True))
            shown = pairs if local_state[CRASHED] == TRUE else pairs[CRASHED + 1 :]
            self._nodes[id, local_state] = {field.name: thaw(value) for field, value in shown}
        return self._nodes[id, local_state]

    def _mail(self, send: FrozenEnvelope) -> Envelope[Any]:
        if send not in self._envelopes:
            self._envelopes[send] = envelope(self._system, send)
        return self._envelopes[send]


def envelope(system: System, send: FrozenEnvelope) -> Envelope[Any]:
    sender, to, message = send
    return Envelope(system.ids[sender], system.ids[to], thaw(message))
