"""The transition cache: on a miss of the kernel, it runs the Python once and stores the result.

Each step and each property has a decision tree that branches on the slots that its code read. A
branch of the code that reads something new gets a subtree of its own, so no entry is ever revised.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from checker.explorer.compiled import records
from checker.explorer.compiled.jit import Array
from checker.explorer.compiled.kernel import NO_TABLES
from checker.explorer.reductions.select import Reductions
from checker.explorer.reductions.signatures import Signatures
from checker.explorer.tables.arrays import Memo, Rows
from checker.explorer.tables.groups import TransitionGroups
from checker.explorer.tables.interning import InterningTables
from checker.explorer.tables.layout import Layout
from checker.explorer.tables.packed_view import ALL_BITS, NOTHING, Note, PackedView, SlotRead
from checker.explorer.tables.slots import CONSTANT
from checker.language.declare import LIVENESS, MethodKind
from checker.language.errors import SpecError
from checker.language.ids import Id
from checker.language.network import Channel, Contents, FrozenEnvelope, Offer
from checker.language.system import FAULT_BUDGETS, LocalState, Property
from checker.language.values import Frozen
from checker.limits.watchdog import SearchStatistics
from checker.semantics.faults import is_dropped
from checker.semantics.reads import View
from checker.semantics.runner import Effect, PropertyValue
from checker.semantics.steps import FairAction, Label, LabelledEffect, Steps, fair_action_of

_ON_STATES = (MethodKind.INVARIANT, MethodKind.WITNESS, *LIVENESS)
Evaluate: TypeAlias = Callable[[PackedView, PackedView], int]  # from a state, and the one before


@dataclass(eq=False)
class _Tree:
    """The decision tree of one property, or of some steps."""

    slot: int  # its root reads all of this slot
    evaluate: Evaluate
    is_retired: bool = False  # its root no longer leads to it


class StepTree(NamedTuple):
    """The steps that one decision tree is about."""

    slot: int  # that of the node whose own steps they are, if they are
    node: Id | None
    taken: FrozenEnvelope | None
    group: int  # its place in `Steps.groups`, if it has one
    touched: set[int]  # gets every slot that the expansions of these steps depend on


class _Branch(NamedTuple):
    """An inner node of a tree."""

    tree: _Tree
    read: SlotRead
    parent: int


class TransitionCache:
    """The Python side of the kernel's tables. `records.py` draws what they hold."""

    rules = 0  # the kernel's bits for the reductions that these tables are for

    def __init__(
        self, steps: Steps, properties: Sequence[Property], reductions: Reductions
    ) -> None:
        self.evaluations = 0
        self.blocked: dict[str, tuple[Property, list[int]]] = {}  # a state for each constraint
        self.is_outdated = False  # the search that has used it so far must start again
        self._steps, self._system = steps, steps.system
        self.codes = self._new_codes()
        self._reductions, self._reductions_are_sound = reductions.all, reductions.expect_sound
        compared = reductions.rules.found.compared if reductions.rules.on else ()
        self._signatures = Signatures(steps.system, self.codes, reductions.symmetry.roles, compared)
        self._labels = {label: index for index, label in enumerate(steps.labels)}
        self.memo = Memo()
        self._tables = NO_TABLES
        self._arrays = tuple(NO_TABLES.members().values())
        self._branches: dict[int, _Branch] = {}
        self._branch_rows = Rows(records.BRANCH)
        self._repointed: dict[int, SlotRead] = {}
        self._moved: set[int] = set()  # roots that a miss may have reported with another read
        self._reads: dict[SlotRead, int] = {}  # of the evaluation that is running
        self.groups = TransitionGroups()
        self._touched: dict[Channel, set[int]] = {}
        self._channels = 0  # that are in the groups
        self._offers = Rows(records.OFFER)
        self.moves = Rows(records.MOVE)
        self._operations = Rows(records.OPERATION)
        self._arrival_roots: dict[FrozenEnvelope, int] = {}
        self._sends: dict[FrozenEnvelope, tuple[int, ...]] = {}
        self._operation_lists: dict[tuple[tuple[int, ...], ...], int] = {}
        self._lists: dict[int, Callable[[int, int], int]] = {}  # roots about one channel alone
        self.fair_actions: dict[FairAction | None, int] = {None: 0}
        self._loss_root = self._step_root(StepTree(CONSTANT, None, None, -1, set()), steps.loss)
        self._add_step_groups()
        self.liveness = [prop for prop in properties if prop.method.kind in LIVENESS]
        self.state_properties = [prop for prop in properties if prop.method.kind in _ON_STATES]
        self.property_rows = np.array(list(map(self._row, self.state_properties)), records.PROPERTY)
        self._edge_roots = self._roots(properties, MethodKind.STEP_PROPERTY)
        self._end_roots = self._roots(properties, MethodKind.PROPER_END)
        self._constraint_roots = self._roots(self._system.constraints, MethodKind.CONSTRAINT)

    def tables(self, layout: Layout) -> records.Tables:
        """The arrays for the kernel. Only this changes them, so it can run during `fill`."""
        if self._channels < len(self.codes.channels):
            self._add_channels()
        branches = self._branch_rows.array()
        while self._repointed:
            root, read = self._repointed.popitem()
            branches[root] = read
        arrays = (
            layout.slots,
            branches,
            self.codes.views,
            self.memo.array(),
            *self.groups.arrays(layout, self.codes.expiries),
            self._offers.array(),
            self.moves.array(),
            self._operations.array(),
            self.property_rows,
            self._edge_roots,
            self._constraint_roots,
            self._end_roots,
            self._signatures.mentions.array(),
            self._signatures.permuted(),
            self._signatures.role_ends,
        )
        if not all(map(operator.is_, arrays, self._arrays)):  # a new one has to be marshalled
            self._arrays, self._tables = arrays, records.Tables(*arrays)
        return self._tables

    def trimmed(self, tables: records.Tables) -> records.Tables:
        """The tables without their spare rows."""
        rows = {"branches": self._branch_rows, "offers": self._offers, "moves": self.moves}
        rows |= {"operations": self._operations, "mentions": self._signatures.mentions}
        return replace(tables, **{x: getattr(tables, x)[: each.count] for x, each in rows.items()})

    def fill(self, branch: int, value: int, row: list[int], row_before: list[int]) -> None:
        """Adds the entry that the kernel missed, unless an earlier miss has just added it."""
        answer, known = self._answerer(branch), self.memo.fresh(branch, value)
        if answer is None and (known is None or known >= 0 or branch in self._moved):
            self._extend(branch, row, row_before)
        elif answer and known is None:
            self.evaluations += 1
            self.memo.add(branch, value, records.leaf(answer(branch, value)))

    def reuse(self) -> None:
        """Prepares for another search."""
        self.is_outdated, self.memo.journal = False, None
        self.property_rows["found"] = -1

    def review(self, states: int, statistics: SearchStatistics, is_last: bool) -> None:
        """Tests what the tables assume, from time to time and at the end. May raise Unsound."""

    def reconsider(self, states: int, statistics: SearchStatistics) -> None:
        """Raises Unsound if the search had better start again with other tables."""

    def expect_sound(self) -> None:
        """Raises Unsound if some entry has turned out to be wrong, once it has been put right."""

    def saved(self) -> Frozen:
        """What `review` must know of the search so far, for a checkpoint."""
        return None

    def restore(self, saved: Frozen) -> None:
        """Takes up what `saved` gave."""

    def _answerer(self, branch: int) -> Callable[[int, int], int] | None:
        """What works out the entries of a branch that needs no state, if this is one."""
        return self._signatures.answer if branch >= records.SWAPS else self._lists.get(branch)

    def _new_codes(self) -> InterningTables:
        return InterningTables(self._system)

    def _view(self, row: list[int], note: Note, before: int, slot: int) -> PackedView:
        return PackedView(self.codes, row, note, before, slot)

    def _slots_read(self) -> list[int]:
        """The slots that the running evaluation has read, but for the one at its tree's root."""
        return [read[0] for read in self._reads]

    def _note_listing(self, *views: PackedView) -> None:
        for reduction in self._reductions if any(each.has_listed for each in views) else ():
            reduction.note_network_read()

    def _extend(self, branch: int, row: list[int], row_before: list[int]) -> None:
        """Extends a tree from a miss down to a leaf, by the reads that its code makes."""
        tree = self._branches[branch].tree
        if tree.is_retired:
            return
        reads = self._reads = {}
        note = reads.setdefault  # a counter's first value is the one that the code saw
        views = self._view(row, note, 0, tree.slot), self._view(row_before, note, 1, tree.slot)
        while True:  # an earlier miss of this round may have led some or all of the way
            read = self._branches[branch].read
            value = views[read[2]].value(read)
            child = self.memo.fresh(branch, value)
            if child is None:
                break
            if child < 0:
                return
            branch = child
        answer = tree.evaluate(*views)
        self.evaluations += 1
        self._note_listing(*views)
        for read in self._unsettled(branch, reads):
            if self._branches[branch].read == NOTHING:
                self._repoint(branch, read)
            else:
                child = self._branch(tree, read, branch)
                self.memo.add(branch, value, child)
                branch = child
            value = reads[read]
        self.memo.add(branch, value, records.leaf(answer))

    def _unsettled(self, branch: int, reads: dict[SlotRead, int]) -> list[SlotRead]:
        """The reads whose values do not follow from the way down to this branch."""
        made = set()
        while branch and reads:
            made.add(self._branches[branch].read)
            branch = self._branches[branch].parent
        made.discard(NOTHING)  # unlike any other slot's, its views change over time
        return [x for x in reads if x not in made and (x[0], 0, x[2], ALL_BITS) not in made]

    def _redirect(self, root: int, target: int) -> None:
        """Lets a root lead straight to another, in place of whatever it led to."""
        if root in self._branches:
            self._branches[root].tree.is_retired = True
        self._repointed[root] = NOTHING
        self.memo.add(root, 0, target)

    def _repoint(self, root: int, read: SlotRead) -> None:
        """Lets a root that reads nothing take over its code's first read, which saves a lookup."""
        self._branches[root] = self._branches[root]._replace(read=read)
        self._repointed[root] = read
        self._moved.add(root)

    def _branch(self, tree: _Tree, read: SlotRead, parent: int) -> int:
        index = self._branch_rows.add(*read)
        self._branches[index] = _Branch(tree, read, parent)
        return index

    def _root(self, slot: int, evaluate: Evaluate) -> int:
        return self._branch(_Tree(slot, evaluate), (slot, 0, 0, ALL_BITS), 0)

    def _list_root(self, slot: int, answer: Callable[[int, int], int]) -> int:
        self._lists[root := self._branch_rows.add(slot, 0, 0, ALL_BITS)] = answer
        return root

    def _row(self, prop: Property) -> tuple[int, int, int, int]:
        column = self.liveness.index(prop) if prop.method.kind in LIVENESS else -1
        sought = records.YES if prop.method.kind is MethodKind.WITNESS else -1
        return self._property_root(prop), sought, column, -1

    def _roots(self, properties: Sequence[Property], kind: MethodKind) -> Array:
        roots = [self._property_root(prop) for prop in properties if prop.method.kind is kind]
        return np.array(roots, np.int64)

    def _property_root(self, prop: Property) -> int:
        return self._root(CONSTANT, partial(self._evaluate, prop))

    def _evaluate(self, prop: Property, state: PackedView, before: PackedView) -> int:
        value = self._steps.runner.evaluate(prop, state, before)
        self._slots_of(prop).update(self._slots_read())
        self._note_value(prop, value, state.row)
        return self._answer(prop, value)

    def _note_value(self, prop: Property, value: PropertyValue, row: list[int]) -> None:
        if value is False and prop.method.kind is MethodKind.CONSTRAINT:
            self.blocked.setdefault(prop.name, (prop, row))

    def _slots_of(self, prop: Property) -> set[int]:
        """The set that gets the slots which a property reads."""
        return self.groups.read_by_properties if prop.method.kind in _ON_STATES else set()

    def _answer(self, prop: Property, value: PropertyValue) -> int:
        if isinstance(value, SpecError):
            return records.BROKEN
        if isinstance(value, tuple):
            trigger, goal = value
            return (records.TRIGGER if trigger else 0) | (records.GOAL if goal else 0)
        if not value:
            return records.NO
        return records.GOAL if prop.method.kind in LIVENESS else records.YES

    def _step_root(self, tree: StepTree, enabled: Callable[[View], list[LabelledEffect]]) -> int:
        return self._root(tree.slot, partial(self._take_steps, tree, enabled))

    def _take_steps(
        self,
        tree: StepTree,
        enabled: Callable[[View], list[LabelledEffect]],
        state: PackedView,
        _: PackedView,
    ) -> int:
        effects = enabled(state)
        for reduction in self._reductions:
            effects = reduction.effects(effects)
        return self._moves_of(tree, effects, state)

    def _add_step_groups(self) -> None:
        """Adds the steps that need no message, which are on offer in every state."""
        for index, group in enumerate(self._steps.groups):
            number, slot = len(self._system.ids) + index, CONSTANT
            if group.node and group.is_local:
                number = group.node._component
                slot = self.codes.component_slot(number)
            tree = StepTree(slot, group.node, None, index, set())
            offers = self._offers.link([(self._step_root(tree, group.enabled), 0, 0, 0, 0)])
            self.groups.add(number, -1, (CONSTANT, 0, offers, slot, 0), tree.touched, {slot})

    def _add_channels(self) -> None:
        """Adds each channel that has come into use to the transition group of its receiver."""
        codes, loss = self.codes, self.codes.budget_slot(FAULT_BUDGETS.index("loss"))
        new = islice(reversed(codes.channels.items()), len(codes.channels) - self._channels)
        for (sender, to), slot in list(new)[::-1]:
            node, touched = codes.component_slot(to), self._touched.setdefault((sender, to), set())
            number = 0 if sender == to else self._signatures.number(self._system.ids[sender]) + 1
            row = slot, self._list_root(slot, partial(self._offer, (sender, to))), 0, node, number
            self.groups.add(to, sender, row, touched, {slot, node, loss})
            self._channels += 1

    def _offer(self, channel: Channel, _: int, number: int) -> int:
        slot, rows = self.codes.channel_slot(channel), []
        for message, rest, is_lost in self._offers_of(self.codes.slots[slot].values[number]):
            envelope = FrozenEnvelope(*channel, message)
            root = self._loss_root if is_lost else self._arrival_root(envelope)
            rows.append((root, self.codes.number(slot, rest), 0, 0, 0))
        return self._offers.link(rows)

    def _offers_of(self, contents: Contents) -> list[Offer]:
        offers = self._system.network.offers(contents, self._system.values["loss"] > 0)
        for reduction in self._reductions:
            offers = reduction.offers(contents, offers)
        return offers

    def _arrival_root(self, envelope: FrozenEnvelope) -> int:
        if envelope not in self._arrival_roots:
            slot, node = self.codes.component_slot(envelope.to), self._system.ids[envelope.to]
            tree = StepTree(
                slot, node, envelope, -1, self._touched.setdefault(envelope.channel, set())
            )
            self._arrival_roots[envelope] = self._step_root(
                tree, partial(self._steps.arrival, envelope)
            )
        return self._arrival_roots[envelope]

    def _moves_of(self, tree: StepTree, effects: list[LabelledEffect], state: PackedView) -> int:
        return self.moves.link(self._move_rows(tree, effects, state))

    def _move_rows(
        self, tree: StepTree, effects: list[LabelledEffect], state: PackedView
    ) -> list[tuple[int, ...]]:
        rows = [self._move_row(tree, label, effect, state, ()) for label, effect in effects]
        tree.touched.update(self._slots_read())
        return rows

    def _move_row(
        self,
        tree: StepTree,
        label: Label,
        effect: Effect,
        state: PackedView,
        others: Iterable[tuple[int, int, int]],
    ) -> tuple[int, ...]:
        """The move for an effect and some other operations: a slot, its value, and the rest."""
        codes, numbers = self.codes, self.fair_actions
        fair_action = fair_action_of(label, tree.node, tree.taken, effect)
        number = numbers.setdefault(fair_action, len(numbers))
        sets = [
            (slot := codes.component_slot(component), codes.number(slot, local_state))
            for component, local_state in self._local_states_after(effect, state).items()
        ]
        for component, index, value in effect.writes if codes.split else ():
            if component in codes.split:
                sets += codes.split[component][index].overwrite(value, state).items()
        first = sets[0] if sets else (CONSTANT, 0)
        operations = self._operations_of(effect, sets[1:], state) + [(*x, 0, 0) for x in others]
        tree.touched.update([first[0], *(each[1] for each in operations)])
        return self._labels[label], number, *first, self._operation_list(operations), 0

    def _local_states_after(self, effect: Effect, state: PackedView) -> dict[int, LocalState]:
        """The local states that an effect writes to, but for those stored by parts."""
        changed: dict[int, list[Frozen]] = {}
        for component, index, value in effect.writes:
            if component in self.codes.split:
                continue
            if component not in changed:
                changed[component] = list(state.local_state(component))
            changed[component][index] = value
        return {component: tuple(fields) for component, fields in changed.items()}

    def _operations_of(
        self, effect: Effect, sets: Iterable[tuple[int, int]], state: PackedView
    ) -> list[tuple[int, ...]]:
        """Spending comes first: a step that no budget allows cannot fail either."""
        codes, totals = self.codes, self._system.budgets
        rows: list[tuple[int, ...]] = [
            (records.SPEND, codes.budget_slot(each), totals[each], 0, 0) for each in effect.spends
        ]
        if effect.error:
            rows.append((records.FAIL, CONSTANT, 0, 0, 0))
        rows += [(records.SET, slot, value, 0, 0) for slot, value in sets]
        for send in effect.sends:
            if not is_dropped(self._system, state, send):
                if (row := self._sends.get(send)) is None:
                    row = self._sends[send] = self._send_operation(send)
                rows.append(row)
            elif self._system.network.keeps_order:  # the messages ahead of it are dropped too
                rows.append((records.SET, codes.channel_slot(send.channel), 0, 0, 0))
        return rows

    def _operation_list(self, rows: list[tuple[int, ...]]) -> int:
        """The head of a list of these operations. Equal lists have the same head."""
        if (key := tuple(rows)) not in self._operation_lists:
            self._operation_lists[key] = self._operations.link(rows)
        return self._operation_lists[key]

    def _send_operation(self, send: FrozenEnvelope) -> tuple[int, ...]:
        slot = self.codes.channel_slot(send.channel)
        return (
            records.SEND,
            slot,
            self._list_root(slot, partial(self._after_send, send, slot)),
            0,
            0,
        )

    def _after_send(self, send: FrozenEnvelope, slot: int, _: int, number: int) -> int:
        contents = self.codes.slots[slot].values[number]
        after = self._system.network.put(contents, send.message, self._system.capacity)
        return records.FULL if after is None else self.codes.number(slot, after)
