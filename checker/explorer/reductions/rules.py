"""The reductions for message passing: where each is sound, and what it has assumed of the spec.

`docs/internals/reductions.md` gives the argument for each rule. `macro_cache.py` applies them.
"""

import copy
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeAlias

from checker.audit.assumptions import Assumptions
from checker.explorer.reductions.base import Reduction
from checker.explorer.reductions.dead_fields import DeadFields
from checker.explorer.result import ReductionsUsed
from checker.language.declare import MethodKind
from checker.language.errors import class_location
from checker.language.schema import STEP_KINDS
from checker.language.spec import Spec
from checker.language.system import System
from checker.language.values import Frozen

Field: TypeAlias = tuple[str, int]  # the name of a role, and the index of a field of its nodes
# The first review comes after so many states. Until then no message is dropped and no field is
# cleared, since in a model as small as that neither repays the work of finding them.
FIRST_REVIEW = 1_000
_REVIEW_GROWTH = 4  # so the searches that reviews cut short add a third to the work, at most
_INNER_STATES, _STORED_FOR_INNER = 4_096, 8  # of one node in one state: at first, and later
_RETRY = 128  # stored states for each inner one, after which a step may be silent again


class Rule(Enum):
    """One reduction. The kernel has a bit for each but the last, in this order."""

    IGNORED_DELIVERIES = "ignored deliveries"
    SILENT_STEPS = "postponed silent steps"
    LEAST_MAIL = "least mail"
    DEAD_MESSAGES = "dead messages"
    PURE_SENDS = "pure sends"
    DEAD_FIELDS = "dead fields"


@dataclass
class Findings:
    """What searches have learned of the spec. Where a value is text, it says which line did it."""

    withdrawn: dict[str, str | None] = field(default_factory=dict)  # the rules that are off
    obstacles: dict[str, str] = field(default_factory=dict)  # what kept a rule from some step
    visible: dict[Field, str] = field(default_factory=dict)
    compared: dict[Field, None] = field(default_factory=dict)  # by properties, among nodes
    watched: dict[type, str] = field(default_factory=dict)  # classes of message that code lists
    jointly_written: dict[str, str] = field(default_factory=dict)  # roles, by their names
    # The rest know a step by its label's full name. These ones lead to too many inner states.
    never_silent: dict[str, str] = field(default_factory=dict)
    retried_at: dict[str, int] = field(default_factory=dict)  # states, from which one may be again
    postponing: dict[str, None] = field(default_factory=dict)  # the roles that have silent steps
    postponed: dict[Field, None] = field(default_factory=dict)  # the fields that those change
    fired: dict[str, None] = field(default_factory=dict)
    # A step that only dropped messages could fire would seem never to. So these keep their mail.
    awaited: dict[str, None] = field(default_factory=dict)
    applied: dict[str, None] = field(default_factory=dict)  # the rules that have saved anything


class MessageRules(Reduction):
    """Rests on what code has been seen to read and write, and starts again when that grows."""

    def __init__(self, system: System, kinds: Set[MethodKind], assumptions: Assumptions) -> None:
        self._system = system
        self.found = Findings()
        self.dead_fields = DeadFields(system)
        self.next_review = 0  # the number of states; it is 0 until the first review
        self.revisions = self._seen = 0
        self.on = set(Rule)
        for rule, reason in _ruled_out(system):
            self.withdraw(reason, rule)
        own = set(STEP_KINDS) - {MethodKind.JOINT}
        if not any(each.kind in own for role in system.roles for each in role.methods):
            self.withdraw(None)  # they are all about the steps that a node takes by itself
        self._seen = self.revisions

    def withdraw(self, reason: str | None, *rules: Rule) -> None:
        """Turns these rules off, or all of them. With None, the result gives no reasons at all."""
        for rule in rules or Rule:
            if rule in self.on:
                self.revisions += 1
                self.on.remove(rule)
            self.found.withdrawn[rule.value] = reason
        if Rule.DEAD_FIELDS not in self.on:
            self.dead_fields.conditions.clear()

    def withdrawn(self, reason: str | None) -> "MessageRules":
        """A copy in which every rule is off."""
        other = copy.copy(self)
        other.found, other.on = Findings(), set(self.on)
        other.dead_fields = DeadFields(self._system)
        other.withdraw(reason)
        other.revise()
        return other

    def note_read(self, component: int, index: int, where: str, is_compared: bool) -> None:
        """Makes a field visible, since a property, a constraint or another node's step reads it."""
        key, found = (self._system.role_of[component].name, index), self.found
        if key in found.postponed or key in self.dead_fields.conditions:
            self.revisions += 1
            found.postponed.pop(key, None)
            self.dead_fields.conditions.pop(key, None)
        if is_compared and key not in found.compared:
            self.revisions += 1
            found.compared[key] = None
        found.visible.setdefault(key, where)

    def note_listing(self, kind: type, where: str) -> None:
        """Keeps the rules from the messages of a class, since code has listed those in flight."""
        self.revisions += 1
        self.found.watched[kind] = reason = f"{where} reads {kind.__name__} with in_flight"
        for rule in set(Rule) - {Rule.DEAD_FIELDS}:
            self.found.obstacles.setdefault(rule.value, reason)

    def is_watched(self, kind: type) -> bool:
        return issubclass(kind, tuple(self.found.watched))

    def note_joint_write(self, role: str, reason: str) -> None:
        """Lets no step of a role be silent, since a joint step could change what it does."""
        if role not in self.found.jointly_written:
            if role in self.found.postponing:
                self.revisions += 1
            self.found.jointly_written[role] = reason

    def never_postpone(self, step: str, reason: str) -> None:
        self.revisions += 1
        self.found.never_silent[step] = reason

    def allows_closure(self, step: str, size: int) -> bool:
        """Whether a step may lead to so many inner states. If not, it is not silent for a while.

        The limit grows with the search, so that no one state keeps it from a bug that is near.
        """
        is_allowed = size <= max(_INNER_STATES, self.next_review // _STORED_FOR_INNER)
        if not is_allowed:
            self.never_postpone(
                step, f"{step.partition(' ')[2]} leads to over {size:,} inner states"
            )
            self.found.retried_at[step] = _RETRY * size
        return is_allowed

    def note_coverage(self, fired: Iterable[str], dropped: Iterable[str], is_last: bool) -> None:
        """Takes the steps that have fired, and those that dropped messages could have fired."""
        found = self.found
        found.fired.update(dict.fromkeys(fired))
        if unseen := set(dropped) - found.fired.keys() - found.awaited.keys():
            self.revisions += 1
            found.awaited.update(dict.fromkeys(sorted(unseen)))
            self.next_review = FIRST_REVIEW  # so that it soon drops those messages again
        elif not is_last and not found.fired.keys().isdisjoint(found.awaited):
            self.revisions += 1
            found.awaited = {step: None for step in found.awaited if step not in found.fired}

    def is_due(self, states: int) -> bool:
        """Whether a search that has stored so many states should test what it has assumed."""
        return bool(self.on) and states >= (self.next_review or FIRST_REVIEW)

    def schedule_review(self, states: int) -> None:
        """Begins a review. After the first, the search starts again with all the rules."""
        due = [step for step, count in self.found.retried_at.items() if states >= count]
        if due or not self.next_review:
            self.revisions += 1
        for step in due:
            del self.found.never_silent[step], self.found.retried_at[step]
        self.next_review = _REVIEW_GROWTH * states

    def revise(self) -> bool:
        seen, self._seen = self._seen, self.revisions
        return seen != self.revisions

    def describe(self) -> dict[str, Any]:
        found, cleared = self.found, tuple(self.dead_fields.describe())
        applied = {*found.applied, *[Rule.DEAD_FIELDS.value] * bool(cleared)}
        used = tuple(rule.value for rule in Rule if rule in self.on and rule.value in applied)
        reasons = found.obstacles | found.withdrawn
        unused = {
            x.value: reasons[x.value] for x in Rule if x.value not in used and reasons.get(x.value)
        }
        return {"rules": used, "unused": unused, "cleared": cleared}

    def resume(self, used: ReductionsUsed) -> bool:
        return True  # `restore` has done it

    def saved(self) -> Frozen:
        """All that a checkpoint must store for a search to go on under the same rules."""
        found = tuple((name, tuple(each.items())) for name, each in vars(self.found).items())
        return found, tuple(self.dead_fields.conditions.items()), self.next_review

    def restore(self, saved: Frozen) -> None:
        """Takes up what `saved` gave, or None for a checkpoint from before these rules."""
        if saved is None:
            self.withdraw("the checkpoint was made without it")
        else:
            found, conditions, self.next_review = saved
            self.found = Findings(**{name: dict(items) for name, items in found})
            self.dead_fields.conditions = dict(conditions)
            self.on = {rule for rule in Rule if rule.value not in self.found.withdrawn}
        self._seen = self.revisions


def _ruled_out(system: System) -> Iterator[tuple[Rule, str]]:
    """The rules that the network makes unsound or idle, each with the reason."""
    network, unfit = system.network, {Rule.PURE_SENDS}
    if network.keeps_order and network.keeps_copies:
        unfit = set(Rule)
    elif network.keeps_order:
        unfit |= {Rule.IGNORED_DELIVERIES, Rule.LEAST_MAIL}
    elif network.keeps_copies:
        unfit = {Rule.IGNORED_DELIVERIES, Rule.LEAST_MAIL}
    reason = _setting(system, "network", f"the network is {network.name}")
    yield from ((rule, reason) for rule in unfit)
    if system.capacity is not None:
        # With a capacity more mail can block a sender, and only a delivery or a loss makes room.
        fit = {Rule.DEAD_FIELDS} | (set() if network.keeps_copies else {Rule.DEAD_MESSAGES})
        reason = _setting(system, "capacity", "channels have a capacity")
        yield from ((rule, reason) for rule in set(Rule) - fit)


def _setting(system: System, name: str, fact: str) -> str:
    """A fact about a setting, with the line of the spec that chose it, if one did."""
    is_default = system.settings[name].default == system.values[name]
    owner = next(base for base in system.spec.__mro__ if name in vars(base))
    if is_default and owner is not Spec and (where := class_location(owner, name)):
        return f"{fact} ({where.short})"
    return fact
