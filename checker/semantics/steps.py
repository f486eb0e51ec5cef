"""Every step that a system can take, the faults included, as functions of a view."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from checker.language.declare import Fairness, MethodKind
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import STEP_KINDS, Method
from checker.language.system import RoleInfo, System
from checker.language.values import Frozen
from checker.semantics import faults
from checker.semantics.reads import View
from checker.semantics.runner import Effect, Runner


class Label(NamedTuple):
    """A kind of step, as coverage counts it."""

    kind: str  # action, joint, external, receive, or one of FAULTS
    name: str
    role: str | None = None
    fairness: Fairness = Fairness.NONE

    @property
    def is_external(self) -> bool:
        """Whether nobody can count on the step. A state with only such steps is terminal."""
        return self.kind in ("external", "loss", "crash", "partition")

    @property
    def full_name(self) -> str:
        """A name that no other label has, though a step of the spec may be named like a fault."""
        return f"{self.kind} {self}"

    def __str__(self) -> str:
        return f"{self.role}.{self.name}" if self.role else self.name


FAULTS = ("recover", "heal", "drop", "loss", "crash", "partition")
RECOVER, HEAL, DROP, LOSS, CRASH, PARTITION = (Label(name, name) for name in FAULTS)


class FairAction(NamedTuple):
    """What one fairness constraint is about, like the A of WF(A) in TLA+.

    It is one action of one node with one set of arguments, or the receipt of one message from its
    channel.
    """

    label: Label
    node: Id | None
    taken: FrozenEnvelope | None
    arguments: tuple[Frozen, ...] = ()


def fair_action_of(
    label: Label, node: Id | None, taken: FrozenEnvelope | None, effect: Effect
) -> FairAction | None:
    return FairAction(label, node, taken, effect.arguments) if label.fairness else None


LabelledEffect = tuple[Label, Effect]


class StepGroup(NamedTuple):
    """Steps that need no message, and that a search looks up together.

    A local group has the actions, crash and recovery of one node. It depends on that node's local
    state and on little else.
    """

    node: Id | None
    is_local: bool
    enabled: Callable[[View], list[LabelledEffect]]


class Steps:
    """The next-state relation of a system: its groups of steps, and the arrival of a message."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.system: System = runner.system
        self.groups = list(self._groups())
        self.labels = sorted(self._labels(), key=lambda label: label.is_external)

    def arrival(self, envelope: FrozenEnvelope, view: View) -> list[LabelledEffect]:
        """What can happen when a message reaches the end of its channel."""
        system = self.system
        if not faults.can_reach(system, view, envelope):
            return _labelled(DROP, faults.drop(system))
        return self.run(view, system.handler(envelope), system.ids[envelope.to], envelope)

    def loss(self, view: View) -> list[LabelledEffect]:
        return [(LOSS, faults.LOSE)]

    def _groups(self) -> Iterator[StepGroup]:
        system = self.system
        for role in system.roles:
            actions = [*role.methods_of(MethodKind.ACTION), *role.methods_of(MethodKind.EXTERNAL)]
            for id in role.ids:
                if actions or (role.can_crash and system.values["crashes"]):
                    yield StepGroup(id, True, partial(self._local, actions, id))
                for method in role.methods_of(MethodKind.JOINT):
                    yield StepGroup(id, False, partial(self._joint, method, id))
        for method in system.methods:
            if method.kind in STEP_KINDS:
                yield StepGroup(None, False, partial(self._joint, method, None))
        if system.values["partitions"]:
            yield StepGroup(None, False, self._partition)

    def _labels(self) -> Iterator[Label]:
        system = self.system
        for role in system.roles:
            yield from (label_of(each, role) for each in role.methods if each.kind in STEP_KINDS)
        yield from (label_of(each, None) for each in system.methods if each.kind in STEP_KINDS)
        crashes, partitions = system.values["crashes"], system.values["partitions"]
        is_possible = {
            RECOVER: crashes and system.recovery,
            HEAL: partitions,
            DROP: (crashes or partitions) and faults.drop(system),
            LOSS: system.values["loss"],
            CRASH: crashes,
            PARTITION: partitions,
        }
        yield from filter(is_possible.get, is_possible)

    def run(
        self, view: View, method: Method, id: Id | None, envelope: FrozenEnvelope | None = None
    ) -> list[LabelledEffect]:
        """The effects of one method of a node, or of the spec."""
        return _labelled(self.label(method, id), self.runner.effects(view, method, id, envelope))

    def label(self, method: Method, id: Id | None) -> Label:
        return label_of(method, self.system.role_of[id._component] if id else None)

    def _local(self, actions: list[Method], id: Id, view: View) -> list[LabelledEffect]:
        system = self.system
        if faults.is_down(view, id._component):
            if not system.recovery:
                return []
            return _labelled(RECOVER, faults.recover(system, view, id, self.runner.effects))
        found = [each for method in actions for each in self.run(view, method, id)]
        if system.values["crashes"]:
            found += _labelled(CRASH, faults.crash(system, view, id))
        return found

    def _joint(self, method: Method, id: Id | None, view: View) -> list[LabelledEffect]:
        if id and faults.is_down(view, id._component):
            return []
        return self.run(view, method, id)

    def _partition(self, view: View) -> list[LabelledEffect]:
        system = self.system
        return _labelled(HEAL, faults.heal(system, view)) or [
            (PARTITION, effect)
            for split in faults.splits(system)
            for effect in faults.partition(system, view, split)
        ]


def _labelled(label: Label, effects: Iterable[Effect]) -> list[LabelledEffect]:
    return [(label, effect) for effect in effects]


def label_of(method: Method, role: RoleInfo | None) -> Label:
    """The label of a step of a role's nodes, or with no role, of the spec."""
    if role is None:
        kind = "external" if method.kind is MethodKind.EXTERNAL else "joint"
        return Label(kind, method.name, None, method.fairness)
    kind = "receive" if method.kind is MethodKind.HANDLER else method.kind.value
    return Label(kind, method.name, role.label, method.fairness)
