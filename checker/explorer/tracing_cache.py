"""A transition cache that traces the steps and properties which cost many evaluations.

Each of them has a root that only leads on: to a decision tree, or to a diagram of its traces. So it
can change from one to the other in the middle of a search. `tracing/__init__.py` has the idea.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from time import perf_counter
from typing import cast

from checker.audit.caching import CachingRunner
from checker.audit.runner import AuditedRunner
from checker.explorer.compiled import records
from checker.explorer.reductions.base import Unsound
from checker.explorer.reductions.select import Reductions
from checker.explorer.tables.interning import InterningTables, nodes_to_split
from checker.explorer.tables.layout import Layout
from checker.explorer.tables.packed_view import PackedView, SlotRead, ignore
from checker.explorer.tables.slots import CONSTANT
from checker.explorer.tracing import plan as plans
from checker.explorer.tracing.call import TracedBranch, Tracer
from checker.explorer.tracing.confirmation import AuditedStep, Outdated, expect_confirmed
from checker.explorer.tracing.deferring import DeferringSteps, StepCall
from checker.explorer.tracing.diagram import Diagram
from checker.explorer.tracing.filters import Filters
from checker.explorer.tracing.trace import Trace, Untraceable
from checker.explorer.tracing.trial import Allowance, Trial
from checker.explorer.transition_cache import Evaluate, StepTree, TransitionCache
from checker.language.declare import FieldKind, MethodKind
from checker.language.ids import Id
from checker.language.schema import Method
from checker.language.system import Property
from checker.limits.watchdog import SearchStatistics
from checker.semantics.ghosts import has_ghosts
from checker.semantics.reads import View
from checker.semantics.runner import MAX_BRANCHES, Runner, too_many_branches
from checker.semantics.steps import LabelledEffect, Steps

_HEAD_START = 0.6  # seconds
_WORTH_A_RESTART = 0.1  # seconds of evaluations


@dataclass(eq=False)
class _Subject:
    """A property, or one step of one node."""

    method: Method
    root: int
    touched: set[int]  # gets every slot that it depends on
    evaluate: Evaluate  # without a trace
    trace: Callable[[Diagram, list[int], list[int]], None]  # adds what a state needs
    trial: Trial | None = None  # until its root leads to its diagram


class _SubjectTables:
    """The tables, as the diagram of one subject adds to them."""

    def __init__(self, cache: "TracingCache", subject: _Subject) -> None:
        self._cache, self.subject = cache, subject
        self.add_edge = cache.memo.add
        self.diagram = Diagram(self)

    def add_node(self, read: SlotRead) -> int:
        self.subject.touched.add(read[0])
        return self._cache.add_traced_node(read, self)

    def add_fork(self, roots: Sequence[int]) -> int:
        return self._cache.moves.link(list(map(_fork, roots)))


class TracingCache(TransitionCache):
    """Properties are traced as they turn out to be costly. Steps are, after a restart for it."""

    def __init__(
        self,
        steps: Steps,
        properties: Sequence[Property],
        reductions: Reductions,
        plan: plans.TracingPlan | None,
        runner: Runner | None = None,
    ) -> None:
        """Without a plan it traces nothing. With one, the runner must be an audited one."""
        self._plan, self._is_on = plan or plans.TracingPlan(is_final=True), plan is not None
        self._runner, self._plain_steps = cast(CachingRunner, runner or steps.runner), steps
        self._traces_steps = self._plan.traces_steps and not reductions.rules.on
        self._symmetric = [id for role in reductions.symmetry.roles for id in role.ids]
        self._owners: dict[int, _SubjectTables] = {}  # of the nodes of diagrams
        self._diagrams: dict[_Subject, _SubjectTables] = {}
        self._properties: dict[Property, _Subject] = {}
        self._methods: dict[StepCall, _Subject] = {}
        self._counts: Counter[Property | Id | None] = Counter()  # None for all joint steps
        # A search that has started again to trace its steps is known to be slow without.
        self._head_start = Allowance(_HEAD_START if self._traces_steps else 0.0)
        self._due: list[_Subject] = []
        self._next_look = 0  # in evaluations
        self._on_trial: _Subject | None = None  # whose tree has just had a miss
        self._answers: dict[tuple[int, ...], int] = {}
        self._deferring = DeferringSteps(steps, self._is_deferred) if self._traces_steps else None
        super().__init__(self._deferring or steps, properties, reductions)
        self._filters = Filters(self.codes)

    def _new_codes(self) -> InterningTables:
        split = self._plan.split if self._traces_steps else ()
        return InterningTables(self._system, split, self._symmetric)

    @cached_property
    def _tracer(self) -> Tracer:
        return Tracer(self._runner, self._filters)

    def tables(self, layout: Layout) -> records.Tables:
        self._expect_fit()
        self._filters.refresh()
        return super().tables(layout)

    def fill(self, branch: int, value: int, row: list[int], row_before: list[int]) -> None:
        owner = self._owners.get(branch)
        if owner is None:
            started, self._on_trial = perf_counter(), None
            super().fill(branch, value, row, row_before)
            if self._on_trial:
                self._try(self._on_trial, perf_counter() - started, row, row_before)
        elif self._diagrams.get(owner.subject) is owner and self.memo.fresh(branch, value) is None:
            self._fill_diagram(owner, row, row_before)
        while self._due:
            self._renew(self._due.pop())
        self._expect_fit()

    def reconsider(self, states: int, statistics: SearchStatistics) -> None:
        plan, system = self._plan, self._system
        if plan.is_final or self.evaluations * plans.STATES_AN_EVALUATION < states:
            return
        if plans.HAS_TRIALS and self._runner.seconds < _WORTH_A_RESTART:
            return
        nodes = nodes_to_split(system, self.codes, states) if self._is_due() else set()
        nodes -= {id._component for id in self._symmetric} | plan.unfit
        wide = {x: count for x, count in self._counts.items() if not isinstance(x, Property)}
        is_wanted = not self._traces_steps and sum(wide.values()) >= plans.TRACE_FROM
        if (nodes or is_wanted) and self._may_trace_steps(statistics):
            plan.split |= nodes | self._shared
            plan.split -= plan.unfit
            roles = {system.role_of[x] for x in nodes.union(x._component for x in wide if x)}
            plan.traced_nodes.update(id for role in roles for id in role.ids)
            plan.traces_steps = True
            self._start_again()

    def _is_due(self) -> bool:
        """Whether to look for nodes to split, as it does each time that the evaluations double."""
        if self.evaluations < self._next_look:
            return False
        self._next_look = 2 * self.evaluations
        return True

    def _may_trace_steps(self, statistics: SearchStatistics) -> bool:
        """The audits of ghosts and of shared objects need the whole values that a step reads."""
        has_ghosts_in_mail = any(map(has_ghosts, self._runner.program.call_graph.classes))
        return not (has_ghosts_in_mail or self._runner.assumptions.aliases.shared)

    def _expect_fit(self) -> None:
        if self.codes.parts.unfit:
            self._plan.unfit |= self.codes.parts.unfit
            self._plan.split -= self._plan.unfit
            self._start_again()
        if self._traces_steps and self._runner.assumptions.aliases.shared:
            self._plan.traces_steps, self._plan.split = False, set()
            self._start_again()

    def _start_again(self) -> None:
        self.is_outdated = True
        raise Unsound

    # Subjects

    def add_traced_node(self, read: SlotRead, owner: _SubjectTables) -> int:
        self._owners[node := self._branch_rows.add(*read)] = owner
        return node

    def _renew(self, subject: _Subject) -> None:
        """Gives a subject an empty diagram, or an empty tree if it cannot be traced."""
        self._diagrams.pop(subject, None)
        if subject.method not in self._plan.refused:
            self._diagrams[subject] = new = _SubjectTables(self, subject)
            if not subject.trial:
                self._redirect(subject.root, new.diagram.root)
        elif not subject.trial:
            self._redirect(subject.root, self._root(CONSTANT, subject.evaluate))

    def _new_trial(self) -> Trial | None:
        return Trial(self._head_start) if plans.HAS_TRIALS else None

    def _try(self, subject: _Subject, seconds: float, *rows: list[int]) -> None:
        """Sees how a diagram would have done on a miss that took the tree so long."""
        owner, trial = self._diagrams.get(subject), subject.trial
        if owner and trial:
            is_new = owner.diagram.lacks(self._plain_views(rows))
            trial.note_evaluation(seconds, is_new)
            if is_new and trial.may_trace:
                started = perf_counter()
                self._fill_diagram(owner, *rows)
                trial.note_trace(perf_counter() - started)
            if trial.is_won and subject not in self._due:
                subject.trial = None
                self._redirect(subject.root, owner.diagram.root)

    def _plain_views(self, rows: Sequence[list[int]]) -> list[PackedView]:
        return [self._view(row, ignore, at, CONSTANT) for at, row in enumerate(rows)]

    def _fill_diagram(self, owner: _SubjectTables, row: list[int], before: list[int]) -> None:
        subject = owner.subject
        try:
            subject.trace(owner.diagram, row, before)
        except Outdated:
            self._due += self._diagrams
        except Untraceable as problem:
            self._reductions_are_sound()  # or the trace was of a search that is void anyway
            self._expect_fit()
            self._plan.refused[subject.method] = str(problem)
            if problem.voids_results:
                self._start_again()
            self._due += [each for each in self._diagrams if each.method is subject.method]

    # Properties

    def _property_root(self, prop: Property) -> int:
        root, evaluate = super()._property_root(prop), partial(self._evaluate, prop)
        trace = partial(self._trace_property, prop)
        slots, trial = self._slots_of(prop), self._new_trial()
        self._properties[prop] = _Subject(prop.method, root, slots, evaluate, trace, trial)
        if self.codes.split and prop.method not in self._plan.refused:
            self._counts[prop] = plans.TRACE_FROM
            self._renew(self._properties[prop])
        return root

    def _evaluate(self, prop: Property, state: PackedView, before: PackedView) -> int:
        self._counts[prop] += self._is_on
        if self._counts[prop] == plans.TRACE_FROM and prop.method not in self._plan.refused:
            self._due.append(self._properties[prop])
        elif self._counts[prop] > plans.TRACE_FROM:
            self._on_trial = self._properties[prop]
        return super()._evaluate(prop, state, before)

    def _trace_property(self, prop: Property, diagram: Diagram, *rows: list[int]) -> None:
        if not diagram.lacks(plain := self._plain_views(rows)):
            return
        self.evaluations += 1
        self._runner.program.context.forget_orders()
        # The runner's own cache is passed over, since the audit must say what it has seen.
        expected = AuditedRunner.evaluate(self._runner, prop, *plain)
        self._note_value(prop, expected, rows[0])
        trace = Trace((), self._tracer.findings)
        views = [self._view(row, trace.note, at, CONSTANT) for at, row in enumerate(rows)]
        answer = self._answer(prop, self._tracer.value(trace, prop, *views))
        self._note_listing(*plain, *views)
        expect_confirmed(self._tracer, self._runner, trace, answer == self._answer(prop, expected))
        diagram.add(trace.events, answer)

    # Steps

    def _is_deferred(self, method: Method, id: Id | None) -> bool:
        return id is None or method.kind is MethodKind.JOINT or id in self._plan.traced_nodes

    def _move_rows(
        self, tree: StepTree, effects: list[LabelledEffect], state: PackedView
    ) -> list[tuple[int, ...]]:
        rows = super()._move_rows(tree, effects, state)
        if self._deferring:
            deferred, self._deferring.deferred = self._deferring.deferred, []
            rows += [_fork(self._method_root(tree, each)) for each in deferred]
        return rows

    def _take_steps(
        self,
        tree: StepTree,
        enabled: Callable[[View], list[LabelledEffect]],
        state: PackedView,
        before: PackedView,
    ) -> int:
        moves = super()._take_steps(tree, enabled, state, before)
        if tree.slot == CONSTANT:
            self._counts[None] += 1
        elif self._shared and not self._shared_slots.isdisjoint(self._slots_read()):
            self._counts[tree.node] += 1
        return moves

    @cached_property
    def _shared(self) -> frozenset[int]:
        """The components of the shared fields. A step that uses a ghost is not traced."""
        fields = enumerate(self._system.shared, len(self._system.ids))
        return frozenset(at for at, each in fields if each.kind is FieldKind.SHARED)

    @cached_property
    def _shared_slots(self) -> frozenset[int]:
        return frozenset(map(self.codes.component_slot, self._shared))

    def _method_root(self, tree: StepTree, call: StepCall) -> int:
        """The root for a method, with its node and the message that it takes."""
        if call not in self._methods:
            evaluate = partial(self._take_method, tree, call)
            root, trace = self._root(CONSTANT, evaluate), partial(self._trace_step, tree, call)
            trial = None if self.codes.split else self._new_trial()
            self._methods[call] = _Subject(call[0], root, tree.touched, evaluate, trace, trial)
            self._renew(self._methods[call])
        return self._methods[call].root

    def _take_method(self, tree: StepTree, call: StepCall, state: PackedView, _: PackedView) -> int:
        self._on_trial = self._methods[call]
        return self._moves_of(tree, self._plain_steps.run(state, *call), state)

    def _trace_step(
        self, tree: StepTree, call: StepCall, diagram: Diagram, row: list[int], _: list[int]
    ) -> None:
        plain = self._view(row, ignore, 0, CONSTANT)
        audited = AuditedStep(self._runner, plain, call)
        for count, script in enumerate(diagram.missing(plain.value)):
            if count == MAX_BRANCHES:
                raise too_many_branches(call[0])
            self.evaluations += 1
            trace = Trace(script, self._tracer.findings)
            view = PackedView(self.codes, row, trace.note, 0, CONSTANT)
            branch = self._tracer.step(trace, view, *call)
            self._runner.program.context.forget_orders()
            is_same = audited.has(branch)
            self._note_listing(plain, view)
            expect_confirmed(self._tracer, self._runner, trace, is_same)
            answer = self._branch_answer(tree, call, branch, view)
            diagram.add(trace.events, answer)

    def _branch_answer(
        self, tree: StepTree, call: StepCall, branch: TracedBranch, view: PackedView
    ) -> int:
        """The list of a branch's moves, which is empty or has one. Equal lists have one head."""
        if branch.effect is None:
            return 0
        writes = tuple(x for x in branch.effect.writes if x.component not in self.codes.split)
        operations = [] if branch.effect.error else branch.operations
        label = self._plain_steps.label(call[0], call[1])
        row = self._move_row(tree, label, branch.effect._replace(writes=writes), view, operations)
        if row not in self._answers:
            self._answers[row] = self.moves.link([row])
        return self._answers[row]


def _fork(root: int) -> tuple[int, ...]:
    return 0, 0, CONSTANT, root, 0, records.IS_FORK
