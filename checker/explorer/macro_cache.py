"""The transition cache of a search that takes macro steps.

It tells the kernel which moves are idle, silent or pure, and which messages are dead. All of that
follows from what the spec's code reads and writes, so it watches every evaluation.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple, TypeVar

from checker.explorer.compiled import records
from checker.explorer.reductions.base import Unsound
from checker.explorer.reductions.dead_fields import Enabled
from checker.explorer.reductions.dead_messages import DeadMessages
from checker.explorer.reductions.orbits import Orbits, SymmetricRunner
from checker.explorer.reductions.rules import Rule
from checker.explorer.reductions.select import Reductions
from checker.explorer.tables.packed_view import Note, PackedView
from checker.explorer.tables.slots import CONSTANT
from checker.explorer.tracing.diagram import Diagram
from checker.explorer.tracing.plan import TracingPlan
from checker.explorer.tracing_cache import TracingCache
from checker.explorer.transition_cache import StepTree
from checker.language.declare import MethodKind
from checker.language.errors import SpecError, caller
from checker.language.ids import Id
from checker.language.network import Channel, Contents, FrozenEnvelope, Offer
from checker.language.schema import UNSET
from checker.language.system import LocalState, Property
from checker.language.values import Frozen, ids_in
from checker.limits.watchdog import SearchStatistics
from checker.semantics.reads import View
from checker.semantics.runner import Effect
from checker.semantics.steps import DROP, LOSS, Label, LabelledEffect, Steps, label_of

T = TypeVar("T")
_LONGEST_CHANNEL = 250  # on a network that keeps copies, where pure sends might never end
# A macro step costs a few times a plain one. So from this many states on, some rule must have
# applied in this share of them, unless the states are too few for each evaluation to matter.
_TRIAL, _LEAST_USE, _KERNEL_BOUND = 100_000, 0.02, 2
_SHORT_TRIAL = 5_000  # states, where the evaluations of steps take most of the time
_NO_USE = "the rules saved too little on this spec to repay their cost"
FEWEST_TWINS = 4  # pairs; with fewer, trying every order of their messages costs less
_LOST = 1  # stands for the message in the offer of a loss
_MUCH_MAIL = "too many messages are in flight to one node"


class Planned(NamedTuple):
    """One real step of a macro step."""

    label: Label
    node: Id | None
    taken: FrozenEnvelope | None
    effect: Effect
    is_optional: bool  # it only sends, so a run needs it only if it needs those messages
    rest: Contents | None = None  # of a loss from a queue, which may hold its message twice


class _WatchedView(PackedView):
    """A view that tells the cache what is read beyond the node whose step it is."""

    cache: "MacroCache"

    def field(self, component: int, index: int) -> Frozen:
        if self.codes.component_slot(component) != self._known:
            self.cache.note_read(component, index)
        return super().field(component, index)

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        self.cache.note_listing(kind)
        return super().messages(kind, sender, to)


class MacroCache(TracingCache):
    """Holds for one revision of the rules. Only which messages are dead can change meanwhile."""

    def __init__(
        self,
        steps: Steps,
        properties: Sequence[Property],
        reductions: Reductions,
        plan: TracingPlan | None,
        poll: Callable[[], None],
    ) -> None:
        self._rules = rules = reductions.rules
        self._drops = Rule.DEAD_MESSAGES in rules.on and rules.next_review > 0
        orbits = Orbits(steps.system, reductions.symmetry.roles)
        self._dead = DeadMessages(steps, orbits, poll)
        runner = steps.runner
        if reductions.symmetry.roles:
            steps = Steps(SymmetricRunner(runner, orbits))
        self._dead_roots: dict[FrozenEnvelope, int] = {}
        self._dropped: dict[tuple[FrozenEnvelope, int], None] = {}  # with the receiver's value
        self._local_steps: dict[tuple[int, int, int], None] = {}  # component, value, next value
        self._arrivals: dict[FrozenEnvelope, tuple[int, ...]] = {}  # rows of offers
        self._messages: dict[Frozen, int] = {}
        self._lines = {
            label_of(method, role): method.location.short
            for role in [None, *steps.system.roles]
            for method in (role or steps.system).methods
        }
        self._noted: set[tuple[int, int, bool]] = set()
        self._reader: Property | None = None
        self._step_properties = [x for x in properties if x.method.kind is MethodKind.STEP_PROPERTY]
        self._view_type = type("View", (_WatchedView,), {"cache": self})
        rules.dead_fields.forget_samples()
        super().__init__(steps, properties, reductions, plan, runner)
        self.rules = records.MACRO_STEPS | sum(
            1 << bit for bit, rule in enumerate(list(Rule)[: records.RULES]) if rule in rules.on
        )
        self.rules |= FEWEST_TWINS << records.TWINS_SHIFT
        if self._system.capacity is not None:
            self.rules |= records.HAS_CAPACITY
            self.rules |= records.ONLY_AT_HEAD if self._system.network.keeps_order else 0

    def fill(self, branch: int, value: int, row: list[int], row_before: list[int]) -> None:
        if branch in records.SIGNALS:
            return self._take_signal(branch, value)
        try:
            return super().fill(branch, value, row, row_before)
        except SpecError as error:
            self._suspect_probes(error)
            raise

    def review(self, states: int, statistics: SearchStatistics, is_last: bool) -> None:
        rules, is_first = self._rules, not self._rules.next_review
        if not is_last:
            rules.schedule_review(states)
        self.expect_sound()
        fired = (label.full_name for label in compress(self._steps.labels, statistics.fired))
        rules.note_coverage(fired, self._takers(each for each, _ in self._dropped), is_last)
        if not is_last and is_first and Rule.DEAD_FIELDS in rules.on:
            rules.dead_fields.guess(rules.found.visible)
        is_on_trial = statistics.states >= max(_TRIAL, _KERNEL_BOUND * self.evaluations)
        if not is_last and is_on_trial and not self._pays(statistics):
            rules.withdraw(_NO_USE)

    def _may_trace_steps(self, statistics: SearchStatistics) -> bool:
        """Steps are not traced under the rules, so those must go first."""
        if statistics.states < _SHORT_TRIAL or self._pays(statistics):
            return False
        if may_trace := super()._may_trace_steps(statistics):
            self._rules.withdraw(_NO_USE)
            self._rules.revise()
        return may_trace

    def _pays(self, statistics: SearchStatistics) -> bool:
        is_often = max(statistics.applied) >= _LEAST_USE * statistics.states
        return is_often or bool(self._rules.dead_fields.conditions)

    def saved(self) -> Frozen:
        dropped = tuple((tuple(envelope), value) for envelope, value in self._dropped)
        return tuple(self._local_steps), dropped

    def restore(self, saved: Frozen) -> None:
        steps, dropped = saved
        for step in steps:
            self._note_step(*step)
        self._dropped = {
            (FrozenEnvelope._make(envelope), value): None for envelope, value in dropped
        }

    def planned(self, offer: int, move: int) -> Planned:
        """The step that a move stands for. Only a loss needs to know its offer."""
        (tree, effects), position = self.moves.origin(move)
        label, effect = effects[position]
        if label is not LOSS:
            is_optional = Rule.PURE_SENDS in self._rules.on and self._only_sends(tree, effect)
            return Planned(label, tree.node, tree.taken, effect, is_optional)
        ((sender, to), contents), position = self._offers.origin(offer)
        message, rest, _ = self._losses(contents)[position - len(contents)]
        taken = FrozenEnvelope(sender, to, message)
        left = rest if self._system.network.keeps_order else None
        return Planned(label, self._system.ids[taken.to], taken, effect, False, left)

    # What the code reads

    def note_read(self, component: int, index: int) -> None:
        prop, ids = self._reader, self._system.ids
        if component < len(ids):
            is_compared = prop is not None and prop.node is not ids[component]
            if (component, index, is_compared) not in self._noted:
                self._noted.add((component, index, is_compared))
                is_compared &= self._signatures.number(ids[component]) >= 0
                self._rules.note_read(component, index, self._where(), is_compared)

    def note_listing(self, kind: type) -> None:
        if not self._rules.is_watched(kind):
            self._rules.note_listing(kind, self._where())

    def _where(self) -> str:
        where = caller() or (self._reader and self._reader.method.location)
        return where.short if where else "a joint step"

    def _view(self, row: list[int], note: Note, before: int, slot: int) -> PackedView:
        view: PackedView = self._view_type(self.codes, row, note, before, slot)
        return view

    def _evaluate(self, prop: Property, state: PackedView, before: PackedView) -> int:
        return self._reading(prop, super()._evaluate, state, before)

    def _trace_property(self, prop: Property, diagram: Diagram, *rows: list[int]) -> None:
        self._reading(prop, super()._trace_property, diagram, *rows)

    def _reading(self, prop: Property, run: Callable[..., T], *arguments: object) -> T:
        """Runs a property, and counts what is read meanwhile as read by it."""
        self._reader = prop
        try:
            return run(prop, *arguments)
        finally:
            self._reader = None

    def _take_signal(self, kind: int, value: int) -> None:
        if kind == records.REPEATS:
            label = self._steps.labels[value]
            self._rules.never_postpone(label.full_name, f"{label} can be taken many times in a row")
        elif kind == records.FAILS_ON_STUTTER:
            prop = self._step_properties[value]
            reason = (
                f"{prop.name} fails on a step that changes nothing ({prop.method.location.short})"
            )
            self._rules.withdraw(reason)
        else:
            self._rules.withdraw(_MUCH_MAIL)

    # Moves

    def _take_steps(
        self,
        tree: StepTree,
        enabled: Callable[[View], list[LabelledEffect]],
        state: PackedView,
        before: PackedView,
    ) -> int:
        try:
            return super()._take_steps(tree, enabled, state, before)
        except SpecError:  # from an audit, whose run of the step may have read a cleared field
            if tree.node and self._suspect_cleared_fields(tree, state):
                raise Unsound from None
            raise

    def _moves_of(self, tree: StepTree, effects: list[LabelledEffect], state: PackedView) -> int:
        is_private, outside, rows = tree.slot != CONSTANT, self._slots_read(), []
        if is_private and not self._rules.next_review:
            assert tree.node
            self._rules.dead_fields.note(
                tree.node._component, self._rerun(tree), state.unrecorded()
            )
        for label, effect in effects:
            if effect.error and tree.node:
                self._suspect_cleared_fields(tree, state)
            sets = self._changes(tree, label, effect, state)
            own = sets.pop(tree.slot, None)
            operations = self._operations_of(effect, sets.items(), state)
            traits = 0 if own is not None or operations else records.IS_IDLE
            if is_private and not operations and self._is_silent(tree, label, state, own, outside):
                traits |= records.IS_SILENT
            if Rule.PURE_SENDS in self._rules.on and self._only_sends(tree, effect):
                traits |= records.IS_PURE
            change = (CONSTANT, 0) if own is None else (tree.slot, own)
            rows.append((self._labels[label], 0, *change, self._operation_list(operations), traits))
        tree.touched.update(self._slots_read())
        return self.moves.link(rows, (tree, effects))

    def _rerun(self, tree: StepTree) -> Enabled:
        """The steps of a tree, as another runner would take them."""
        if taken := tree.taken:
            return lambda steps, view: steps.arrival(taken, view)
        return lambda steps, view: steps.groups[tree.group].enabled(view)

    def _changes(
        self, tree: StepTree, label: Label, effect: Effect, state: PackedView
    ) -> dict[int, int]:
        """The new value of each slot whose local state changes, once dead fields are cleared."""
        codes, system, changes = self.codes, self._system, {}
        for component, local_state in self._local_states_after(effect, state).items():
            slot = codes.component_slot(component)
            value = codes.number(slot, self._rules.dead_fields.clear(component, local_state))
            if component < len(system.ids) and slot != tree.slot:
                role = system.role_of[component]
                reason = f"the joint step {label.name} writes to a {role.label}"
                self._rules.note_joint_write(role.name, f"{reason} ({self._lines[label]})")
            if value != (old := state.row[slot]):
                changes[slot] = value
                if self._drops and component < len(system.ids):
                    self._note_step(component, old, value)
        return changes

    def _is_silent(
        self, tree: StepTree, label: Label, state: PackedView, value: int | None, outside: list[int]
    ) -> bool:
        """Whether a step that sends and spends nothing can wait until its node's next other one."""
        assert tree.node
        found, role = self._rules.found, self._system.role_of[tree.node._component]
        if Rule.SILENT_STEPS not in self._rules.on:
            return False
        values = self.codes.slots[tree.slot].values
        old = values[state.row[tree.slot]]
        new = old if value is None else values[value]
        changed = [(role.name, at) for at, each in enumerate(new) if each != old[at]]
        obstacle = found.jointly_written.get(role.name) or found.never_silent.get(label.full_name)
        if not obstacle and outside:
            where = self._lines.get(label, "a fault")
            obstacle = f"{label} depends on more than its node ({where})"
        for key in () if obstacle else changed:
            if key in found.visible:
                name = f"{role.cls.__name__}.{role.fields[key[1]].name}"
                obstacle = obstacle or f"{found.visible[key]} reads {name}, which {label} changes"
        if obstacle and changed:
            found.obstacles.setdefault(Rule.SILENT_STEPS.value, obstacle)
        if not obstacle:
            found.postponing[role.name] = None
            found.postponed.update(dict.fromkeys(changed))
        return not obstacle

    def _only_sends(self, tree: StepTree, effect: Effect) -> bool:
        if tree.slot == CONSTANT or effect.writes or effect.spends or not effect.sends:
            return False
        return not any(self._rules.is_watched(send.kind) for send in effect.sends)

    def _suspect_cleared_fields(self, tree: StepTree, state: PackedView) -> bool:
        """Withdraws the conditions that may have made a step raise. False if there are none."""
        assert tree.node
        component, conditions = tree.node._component, self._rules.dead_fields.conditions
        role = self._system.role_of[component].name
        cleared = [(role, at) for at, x in enumerate(state.local_state(component)) if x is UNSET]
        if cleared:
            self._rules.revisions += 1
            wrong = self._rules.dead_fields.read_by(
                component, self._rerun(tree), state.unrecorded()
            )
            for key in [key for key in cleared if key[1] in wrong] or cleared:
                conditions.pop(key, None)
        return bool(cleared)

    # Messages

    def _offer(self, channel: Channel, _: int, number: int) -> int:
        """Offers every message, with what must arrive before it, and then the losses."""
        slot, network, rows = self.codes.channel_slot(channel), self._system.network, []
        contents = self.codes.slots[slot].values[number]
        self._expect_short(contents)
        for at, message in enumerate(contents):
            root, rest, traits, *more = self._arrival(FrozenEnvelope(*channel, message))
            waits = at > 0 and (network.keeps_order or message == contents[at - 1])
            if waits and not network.keeps_copies:
                traits |= records.FOLLOWS
            rows.append((root, rest, traits, *more))
        for _, left, _ in self._losses(contents):
            rows.append((self._loss_root, self.codes.number(slot, left), records.LOST, 0, _LOST))
        return self._offers.link(rows, (channel, contents))

    def _losses(self, contents: Contents) -> list[Offer]:
        if not self._system.values["loss"]:
            return []
        return list({x.rest: x for x in self._offers_of(contents) if x.is_lost}.values())

    def _arrival(self, envelope: FrozenEnvelope) -> tuple[int, ...]:
        row = self._arrivals.get(envelope)
        if row is None:
            traits = 0 if self._system.network.keeps_copies else records.CONSUMED
            traits |= records.WATCHED if self._rules.is_watched(envelope.kind) else 0
            number = self._messages.setdefault(envelope.message, _LOST + 1 + len(self._messages))
            if any(self._signatures.number(id) >= 0 for id in ids_in(envelope.message)):
                number = 0
            row = self._arrival_root(envelope), 0, traits, self._dead_root(envelope), number
            self._arrivals[envelope] = row
        return row

    def _send_operation(self, send: FrozenEnvelope) -> tuple[int, ...]:
        kind, slot, root, _, _ = super()._send_operation(send)
        arrival, _, _, dead, _ = self._arrival(send)
        return kind, slot, root, dead, arrival if Rule.PURE_SENDS in self._rules.on else 0

    def _after_send(self, send: FrozenEnvelope, slot: int, root: int, number: int) -> int:
        self._expect_short(self.codes.slots[slot].values[number])
        return super()._after_send(send, slot, root, number)

    def _expect_short(self, contents: Contents) -> None:
        keeps_copies = self._system.network.keeps_copies
        if len(contents) > (_LONGEST_CHANNEL if keeps_copies else records.MOST_REMOVED):
            self._rules.withdraw(_MUCH_MAIL)

    def _answerer(self, branch: int) -> Callable[[int, int], int] | None:
        if records.REMOVALS <= branch < records.SWAPS:
            return self._without
        if 0 <= records.MAY_GROW - branch < len(self._labels):
            return self._may_grow
        return super()._answerer(branch)

    def _may_grow(self, branch: int, size: int) -> int:
        step = self._steps.labels[records.MAY_GROW - branch].full_name
        return records.YES if self._rules.allows_closure(step, size) else records.NO

    def _without(self, branch: int, positions: int) -> int:
        (channel, contents), first = self._offers.origin(branch - records.REMOVALS)
        left = tuple(x for at, x in enumerate(contents) if not positions << first >> at & 1)
        return self.codes.number(self.codes.channel_slot(channel), left)

    # Dead messages

    def _dead_root(self, envelope: FrozenEnvelope) -> int:
        rules = self._rules
        # A node's own step may need the room that its dead messages to itself still take up.
        is_own = envelope.sender == envelope.to and self._system.capacity is not None
        if not self._drops or is_own or rules.is_watched(envelope.kind):
            return 0
        if not self._takers([envelope]).isdisjoint(rules.found.awaited):
            return 0
        slot = self.codes.component_slot(envelope.to)
        root = self._dead_roots[envelope] = self._list_root(slot, partial(self._is_dead, envelope))
        return root

    def _takers(self, dropped: Iterable[FrozenEnvelope]) -> set[str]:
        """The names of the steps that could have taken these messages."""
        system, envelopes = self._system, set(dropped)
        labels = {label_of(system.handler(each), system.role_of[each.to]) for each in envelopes}
        labels |= {fault for fault in (DROP, LOSS) if labels and fault in self._labels}
        return {label.full_name for label in labels}

    def _is_dead(self, envelope: FrozenEnvelope, _: int, value: int) -> int:
        if not self._dead.is_dead(envelope, self._local_state(envelope.to, value)):
            return records.NO
        self._dropped[envelope, value] = None
        return records.YES

    def _note_step(self, component: int, before: int, after: int) -> None:
        if (component, before, after) not in self._local_steps:
            self._local_steps[component, before, after] = None
            states = (self._local_state(component, value) for value in (before, after))
            self._dead.note_step(component, *states)

    def _local_state(self, component: int, value: int) -> LocalState:
        values = self.codes.slots[self.codes.component_slot(component)].values
        local_state: LocalState = values[value]
        return local_state

    def _suspect_probes(self, error: SpecError) -> None:
        """Raises Unsound if an audit's error may come from a situation that no run reaches."""
        if self._dead.probe.is_suspect:
            where = f" ({error.location.short})" if error.location else ""
            self._rules.withdraw(f"an audit fails on a late message{where}", Rule.DEAD_MESSAGES)
            raise Unsound(keeps_runner=False) from None

    def expect_sound(self) -> None:
        self._dead.forget_answers()
        try:
            live = [
                (envelope, value)
                for envelope, value in self._dropped
                if not self._dead.is_dead(envelope, self._local_state(envelope.to, value))
            ]
        except SpecError as error:
            self._suspect_probes(error)
            raise
        if live:
            self.is_outdated = True
            for envelope, value in live:
                del self._dropped[envelope, value]
                if envelope in self._dead_roots:
                    self.memo.add(self._dead_roots[envelope], value, records.leaf(records.NO))
            raise Unsound(keeps_tables=True)
