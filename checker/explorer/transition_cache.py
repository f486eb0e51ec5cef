"""The transition cache: on a miss of the kernel, it runs the Python once and stores the result.

Each step and each property has a decision tree that branches on the slots that its code read. A
branch of the code that reads something new gets a subtree of its own, so no entry is ever revised.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from checker.explorer.compiled import records
from checker.explorer.compiled.jit import Array
from checker.explorer.reductions.select import Reductions
from checker.explorer.reductions.signatures import Signatures
from checker.explorer.tables.arrays import Memo, Rows
from checker.explorer.tables.groups import TransitionGroups
from checker.explorer.tables.interning import CONSTANT, InterningTables
from checker.explorer.tables.layout import Layout
from checker.explorer.tables.packed_view import CHANNELS_IN_USE, PackedView, SlotRead
from checker.language.declare import LIVENESS, MethodKind
from checker.language.errors import SpecError
from checker.language.ids import Id
from checker.language.network import Channel, FrozenEnvelope
from checker.language.system import FAULT_BUDGETS, Property
from checker.language.values import Frozen
from checker.semantics.faults import is_dropped
from checker.semantics.reads import View
from checker.semantics.runner import Effect
from checker.semantics.steps import FairAction, LabelledEffect, Steps, fair_action_of

_ON_STATES = (MethodKind.INVARIANT, MethodKind.WITNESS, *LIVENESS)
_NOTHING: SlotRead = (CONSTANT, 0, 0)


class _Tree(NamedTuple):
    """The decision tree of one property, or of some steps."""

    slot: int  # its root reads all of this slot
    evaluate: Callable[[PackedView, PackedView], int]  # from the state, and the one before


class _Branch(NamedTuple):
    """An inner node of a tree."""

    tree: _Tree
    read: SlotRead
    parent: int


class TransitionCache:
    """The Python side of the kernel's tables. `records.py` draws what they hold."""

    def __init__(
        self,
        steps: Steps,
        codes: InterningTables,
        properties: Sequence[Property],
        reductions: Reductions,
    ) -> None:
        self.evaluations = 0
        self._steps, self._system, self._codes = steps, steps.system, codes
        self._reductions = reductions.all
        self._signatures = Signatures(steps.system, codes, reductions.symmetry.roles)
        self._labels = {label: index for index, label in enumerate(steps.labels)}
        self.memo = Memo()
        self._branches: dict[int, _Branch] = {}
        self._branch_rows = Rows(records.BRANCH)
        self._repointed: dict[int, SlotRead] = {}
        self._moved: set[int] = set()  # roots that a miss may have reported with another read
        self.groups = TransitionGroups()
        self._touched: dict[Channel, set[int]] = {}
        self._offers = Rows(records.OFFER)
        self._moves = Rows(records.MOVE)
        self._operations = Rows(records.OPERATION)
        self._arrival_roots: dict[FrozenEnvelope, int] = {}
        self._send_roots: dict[FrozenEnvelope, int] = {}
        self._lists: dict[int, Callable[[int, int], int]] = {}  # roots about one channel alone
        self.fair_actions: dict[FairAction | None, int] = {None: 0}
        self._loss_root = self._step_root(CONSTANT, steps.loss, None, None, set())
        self._add_step_groups()
        self.liveness = [prop for prop in properties if prop.method.kind in LIVENESS]
        self.state_properties = [prop for prop in properties if prop.method.kind in _ON_STATES]
        self.property_rows = np.array(list(map(self._row, self.state_properties)), records.PROPERTY)
        self._edge_roots = self._roots(properties, MethodKind.STEP_PROPERTY)
        self._end_roots = self._roots(properties, MethodKind.PROPER_END)
        self._constraint_roots = self._roots(self._system.constraints, MethodKind.CONSTRAINT)

    def tables(self, layout: Layout) -> records.Tables:
        """The arrays for the kernel. Only this changes them, so it can run during `fill`."""
        self._add_channels()
        branches = self._branch_rows.array()
        while self._repointed:
            root, read = self._repointed.popitem()
            branches[root] = read
        return records.Tables(
            layout.slots,
            branches,
            self._codes.views,
            self.memo.array(),
            *self.groups.arrays(layout),
            self._offers.array(),
            self._moves.array(),
            self._operations.array(),
            self.property_rows,
            self._edge_roots,
            self._constraint_roots,
            self._end_roots,
            self._signatures.mentions.array(),
            self._signatures.role_ends,
        )

    def fill(self, branch: int, value: int, row: list[int], row_before: list[int]) -> None:
        """Adds the entry that the kernel missed, unless an earlier miss has just added it."""
        answer = self._signatures.answer if branch >= records.SWAPS else self._lists.get(branch)
        known = self.memo.fresh(branch, value)
        if answer is None and (known is None or known >= 0 or branch in self._moved):
            self._extend(branch, row, row_before)
        elif answer and known is None:
            self.evaluations += 1
            self.memo.add(branch, value, records.leaf(answer(branch, value)))

    def _extend(self, branch: int, row: list[int], row_before: list[int]) -> None:
        """Extends a tree from a miss down to a leaf, by the reads that its code makes."""
        tree = self._branches[branch].tree
        reads: dict[SlotRead, None] = {}
        state = PackedView(self._codes, row, reads, 0, tree.slot)
        views = state, PackedView(self._codes, row_before, reads, 1, tree.slot)
        while True:  # an earlier miss of this round may have led some or all of the way
            slot, view, before = self._branches[branch].read
            value = views[before].value(slot, view)
            child = self.memo.fresh(branch, value)
            if child is None:
                break
            if child < 0:
                return
            branch = child
        channels = len(self._codes.channels)  # as the code sees it, before its own sends add any
        answer = tree.evaluate(*views)
        self.evaluations += 1
        if CHANNELS_IN_USE in reads:
            for reduction in self._reductions:
                reduction.note_network_read()
        for read in self._unsettled(branch, reads):
            if self._branches[branch].read == _NOTHING:
                self._repoint(branch, read)
            else:
                child = self._branch(tree, read, branch)
                self.memo.add(branch, value, child)
                branch = child
            slot, view, before = read
            value = channels if read == CHANNELS_IN_USE else views[before].value(slot, view)
        self.memo.add(branch, value, records.leaf(answer))

    def _unsettled(self, branch: int, reads: dict[SlotRead, None]) -> list[SlotRead]:
        """The reads whose values do not follow from the way down to this branch."""
        made = set()
        while branch and reads:
            made.add(self._branches[branch].read)
            branch = self._branches[branch].parent
        made.discard(_NOTHING)  # unlike any other slot's, its view changes over time
        return [
            (slot, view, before)
            for slot, view, before in reads
            if (slot, view, before) not in made and (slot, 0, before) not in made
        ]

    def _repoint(self, root: int, read: SlotRead) -> None:
        """Lets a root that reads nothing take over its code's first read, which saves a lookup."""
        self._branches[root] = self._branches[root]._replace(read=read)
        self._repointed[root] = read
        self._moved.add(root)

    def _branch(self, tree: _Tree, read: SlotRead, parent: int) -> int:
        index = self._branch_rows.add(*read)
        self._branches[index] = _Branch(tree, read, parent)
        return index

    def _root(self, slot: int, evaluate: Callable[[PackedView, PackedView], int]) -> int:
        return self._branch(_Tree(slot, evaluate), (slot, 0, 0), 0)

    def _list_root(self, slot: int, answer: Callable[[int, int], int]) -> int:
        self._lists[root := self._branch_rows.add(slot, 0, 0)] = answer
        return root

    def _row(self, prop: Property) -> tuple[int, bool, int, int]:
        column = self.liveness.index(prop) if prop.method.kind in LIVENESS else -1
        return self._property_root(prop), prop.method.kind is MethodKind.WITNESS, column, -1

    def _roots(self, properties: Sequence[Property], kind: MethodKind) -> Array:
        roots = [self._property_root(prop) for prop in properties if prop.method.kind is kind]
        return np.array(roots, np.int64)

    def _property_root(self, prop: Property) -> int:
        def evaluate(state: PackedView, before: PackedView) -> int:
            value = self._steps.runner.evaluate(prop, state, before)
            if prop.method.kind in _ON_STATES:
                self.groups.read_by_properties.update(state.slots())
            if isinstance(value, SpecError):
                return records.BROKEN
            if isinstance(value, tuple):
                trigger, goal = value
                return (records.TRIGGER if trigger else 0) | (records.GOAL if goal else 0)
            if not value:
                return records.NO
            return records.GOAL if prop.method.kind in LIVENESS else records.YES

        return self._root(CONSTANT, evaluate)

    def _step_root(
        self,
        slot: int,
        enabled: Callable[[View], list[LabelledEffect]],
        node: Id | None,
        taken: FrozenEnvelope | None,
        touched: set[int],
    ) -> int:
        """The tree of some steps. `touched` gets every slot that they are seen to read or write."""

        def evaluate(state: PackedView, _: PackedView) -> int:
            effects, rows, numbers = enabled(state), [], self.fair_actions
            for reduction in self._reductions:
                effects = reduction.effects(effects)
            for label, effect in effects:
                number = numbers.setdefault(fair_action_of(label, node, taken), len(numbers))
                rows.append((self._labels[label], number, *self._compile(effect, state, touched)))
            touched.update(state.slots())
            return self._moves.link(rows)

        return self._root(slot, evaluate)

    def _add_step_groups(self) -> None:
        """Adds the steps that need no message, which are on offer in every state."""
        for number, group in enumerate(self._steps.groups, len(self._system.ids)):
            slot = CONSTANT
            if group.node and group.is_local:
                number = group.node._component
                slot = self._codes.component_slot(number)
            touched = {slot}
            root = self._step_root(slot, group.enabled, group.node, None, touched)
            self.groups.add(number, -1, (CONSTANT, 0, self._offers.link([(root, 0)])), touched)

    def _add_channels(self) -> None:
        """Adds each channel that has come into use to the transition group of its receiver."""
        codes, loss = self._codes, self._codes.budget_slot(FAULT_BUDGETS.index("loss"))
        for (sender, to), slot in list(codes.channels.items())[len(self._touched) :]:
            touched = self._touched[sender, to] = {slot, codes.component_slot(to), loss}
            row = slot, self._list_root(slot, partial(self._offer, (sender, to))), 0
            self.groups.add(to, sender, row, touched)

    def _offer(self, channel: Channel, _: int, number: int) -> int:
        slot, rows = self._codes.channel_slot(channel), []
        contents = self._codes.slots[slot].values[number]
        offers = self._system.network.offers(contents, self._system.values["loss"] > 0)
        for reduction in self._reductions:
            offers = reduction.offers(contents, offers)
        for message, rest, is_lost in offers:
            envelope = FrozenEnvelope(*channel, message)
            root = self._loss_root if is_lost else self._arrival_root(envelope)
            rows.append((root, self._codes.number(slot, rest)))
        return self._offers.link(rows)

    def _arrival_root(self, envelope: FrozenEnvelope) -> int:
        if envelope not in self._arrival_roots:
            enabled = partial(self._steps.arrival, envelope)
            slot, node = self._codes.component_slot(envelope.to), self._system.ids[envelope.to]
            touched = self._touched[envelope.channel]
            self._arrival_roots[envelope] = self._step_root(slot, enabled, node, envelope, touched)
        return self._arrival_roots[envelope]

    def _send_root(self, send: FrozenEnvelope, slot: int) -> int:
        codes, system = self._codes, self._system

        def evaluate(_: int, number: int) -> int:
            contents = codes.slots[slot].values[number]
            after = system.network.put(contents, send.message, system.capacity)
            return records.FULL if after is None else codes.number(slot, after)

        if send not in self._send_roots:
            self._send_roots[send] = self._list_root(slot, evaluate)
        return self._send_roots[send]

    def _compile(
        self, effect: Effect, state: PackedView, touched: set[int]
    ) -> tuple[int, int, int]:
        """An effect as a move of the kernel: a slot, its new value, and the other operations.

        Spending comes first: a step that no budget allows cannot fail either.
        """
        codes, totals = self._codes, self._system.budgets
        rows = [(records.SPEND, codes.budget_slot(each), totals[each]) for each in effect.spends]
        if effect.error:
            rows.append((records.FAIL, CONSTANT, 0))
        changed: dict[int, list[Frozen]] = {}  # local states, by their slots
        for component, index, value in effect.writes:
            if (slot := codes.component_slot(component)) not in changed:
                changed[slot] = list(state.local_state(component))
            changed[slot][index] = value
        sets = [(slot, codes.number(slot, tuple(fields))) for slot, fields in changed.items()]
        rows += [(records.SET, *each) for each in sets[1:]]
        for send in effect.sends:
            if not is_dropped(self._system, state, send):
                slot = codes.channel_slot(send.channel)
                rows.append((records.SEND, slot, self._send_root(send, slot)))
            elif self._system.network.keeps_order:  # the messages ahead of it are dropped too
                slot = codes.channel_slot(send.channel)
                rows.append((records.SET, slot, codes.number(slot, ())))
        touched.update(slot for _, slot, _ in rows)
        return (*(sets[0] if sets else (CONSTANT, 0)), self._operations.link(rows))
