"""The layer of the interpreter that runs `while` loops.

The body is run once, as iteration number k, with unknowns for the variables that it changes.
`recurrences` then says what those hold, and so how many iterations are complete. The last test,
and an iteration that leaves the loop part way, are run after that like any other code.
"""

import ast
import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from checker.prover.logic import build
from checker.prover.logic.build import (
    and_,
    eq,
    exists,
    forall,
    implies,
    in_range,
    not_,
    or_,
    replace,
)
from checker.prover.logic.counting import bounds
from checker.prover.logic.terms import (
    BOOL,
    FALSE,
    INT,
    ONE,
    TRUE,
    ZERO,
    Sort,
    Term,
    fresh,
    map_sort,
)
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python import lvalues, recurrences
from checker.prover.translate.python.checkpoints import Checkpoint
from checker.prover.translate.python.dependence import INDEPENDENT, LoopAccesses, SymbolicLoop
from checker.prover.translate.python.execution import HOLDS_NAMED, NAMED
from checker.prover.translate.python.frames import (
    LEFT_OVER,
    UNBOUND,
    Jumps,
    Local,
    LValue,
    Refused,
    Variables,
    assigned_names,
)
from checker.prover.translate.python.recovery import Recovery
from checker.prover.translate.symbolic import shapes
from checker.prover.translate.symbolic.state import StateField
from checker.prover.translate.symbolic.streams import StreamPart
from checker.prover.translate.symbolic.values import NONE, Value, is_well_formed

_MOST_TRIALS = 8


class _Place(NamedTuple):
    """A local variable, a shared field, or a field of one node."""

    root: StateField | Local
    node: Term | None


@dataclass
class _WhileLoop(SymbolicLoop):
    """A loop whose iterations may depend on each other, so that it only notes what they write."""

    places: dict[_Place, None] = dataclasses.field(default_factory=dict)

    def outlives(self, root: StateField | Local | None) -> bool:
        return False  # Nothing is accumulated: each iteration changes its variables at once.

    def note_write(self, lvalue: LValue) -> None:
        if lvalue.root and super().outlives(lvalue.root):
            self.places[_Place(lvalue.root, lvalue.node)] = None


class _Iteration(NamedTuple):
    """Iteration number k of a loop, in terms of unknowns."""

    k: Term
    runs: Term  # an unknown: whether it is one of the complete iterations
    assumption: Term  # an unknown: what the step requires of its choices for the loop
    test: Term
    is_complete: Term  # the test is true, and the body gets to its end or to a `continue`
    old: dict[_Place, Value]
    new: dict[_Place, Value]


@dataclass
class WhileLoops(Recovery):
    """Adds `while`."""

    def _do_While(self, node: ast.While) -> None:
        variables = self.frame.variables
        names = [name for name in assigned_names([node]) if not _is_data(variables[name])]
        temporaries: Variables = dict.fromkeys(names, LEFT_OVER)
        earlier = len(self.exceptions), len(self.sends), len(self.refusals)
        starts, iteration = self._settle(node, temporaries)
        if self.refusals[earlier[2] :]:
            raise self.refusals[earlier[2]]
        changes = self._advance(starts, iteration)
        self._fill_in(changes, *earlier[:2])
        self.frame.variables.update(temporaries)
        self._leave(node, is_by_test=iteration.is_complete is iteration.test)

    def _settle(
        self, node: ast.While, temporaries: Variables
    ) -> tuple[dict[_Place, Value], _Iteration]:
        """Runs an iteration on trial until it finds no more variables, and no wider shapes."""
        checkpoint, earlier = Checkpoint(self, self.frame), len(self.refusals)
        carried: dict[_Place, shapes.ValueShape] = {}
        for _ in range(_MOST_TRIALS):
            checkpoint.restore()
            starts = {place: self._start(place, shape) for place, shape in carried.items()}
            iteration = self._iterate(node, starts, temporaries)
            wider = {
                place: shapes.join(value.shape, *([starts[place].shape] if place in starts else []))
                for place, value in iteration.new.items()
            }
            if len({place.root for place in wider}) < len(wider):
                raise OutsideSubset(
                    "A while loop changes a field of several nodes. Use a for loop."
                )
            if wider == {p: x.shape for p, x in starts.items()} or self.refusals[earlier:]:
                return starts, iteration
            carried = wider
        raise OutsideSubset("The types in this loop keep growing. Give each variable one type.")

    def _start(self, place: _Place, shape: shapes.ValueShape) -> Value:
        root = place.root
        lvalue = (
            self.locate(ast.Name(root.name))
            if isinstance(root, Local)
            else lvalues.lvalue_of(self, root, place.node)
        )
        lvalues.take(self, lvalue)
        value = self._held(place)
        return value.widen(shapes.join(value.shape, shape))

    def _held(self, place: _Place) -> Value:
        if isinstance(place.root, StateField):
            return self.state.read(place.root, place.node)
        if isinstance(operand := self.frame.variables[place.root.name], Refused):
            raise operand.cause or OutsideSubset(operand.reason)
        return operand.as_value()

    def _put(self, place: _Place, value: Value, path: Term) -> None:
        """Sets a variable, without the checks that the body's own writes have been through."""
        if isinstance(place.root, Local):
            self.frame.variables[place.root.name] = value
        else:
            self.state.write(place.root, place.node, value._replace(origins=frozenset()), path)

    def _unknown(self, sort: Sort, *more: Term) -> Term:
        """A term that stands for one which is not known yet, and depends on the loops around it."""
        keys = (*self.over, *more)
        return build.select(fresh(map_sort((key.sort for key in keys), sort)), *keys)

    def _iterate(
        self, node: ast.While, starts: dict[_Place, Value], temporaries: Variables
    ) -> _Iteration:
        """Runs iteration k. It keeps the sends, the choices and the exceptions, but no write."""
        frame, k, assumption = self.frame, fresh(INT), self._unknown(BOOL)
        runs = self._unknown(BOOL, k)
        loop = _WhileLoop(StreamPart((k,), runs, NONE), True, LoopAccesses(), frame)
        loop.temporaries, loop.places = frozenset(temporaries), dict.fromkeys(starts)
        old = {
            place: x._replace(leaves=tuple(self._unknown(leaf.sort, k) for leaf in x.leaves))
            for place, x in starts.items()
        }
        saved = dict(self.state.written), dict(self.state.unset), frame.returns, len(self.facts)
        variables = frame.variables
        frame.variables, frame.returns = variables | temporaries, []
        for place, value in old.items():
            self._put(place, value, TRUE)
        self.enabled = and_(self.enabled, assumption)
        self.loops.append(loop)
        frame.jumps.append(Jumps())
        with self.within(loop.part):
            inside, self.reached = self.path, self.test(node.test)
            test = self.reached
            self.block(node.body)
            self.rejoin(frame.jumps[-1].continues)
            is_complete, path = and_(test, build.assuming(test, self.reached)), self.path
            new = {place: self._held(place) for place in loop.places}
        frame.jumps.pop()
        self.loops.pop()
        self._expect_no_alias(loop, new)
        self.state.written, self.state.unset, frame.returns, facts = saved
        frame.variables, self.facts = variables, self.facts[:facts]
        simple = partial(_simplified, (path, inside, runs, test, is_complete))
        new = {place: x._replace(leaves=tuple(map(simple, x.leaves))) for place, x in new.items()}
        test, is_complete = (_simplified((inside, runs), each) for each in (test, is_complete))
        return _Iteration(k, runs, assumption, test, is_complete, old, new)

    def _expect_no_alias(self, loop: SymbolicLoop, new: dict[_Place, Value]) -> None:
        """Refuses a second name that would outlast the one iteration which is analysed."""
        is_shared = any(not x.origins.isdisjoint((NAMED, HOLDS_NAMED)) for x in new.values())
        if is_shared or not self.stale.isdisjoint(loop.accesses.aliases):
            raise OutsideSubset(
                "This loop changes a collection that may have a second name. Take a copy."
            )

    def _advance(self, starts: dict[_Place, Value], iteration: _Iteration) -> dict[Term, Term]:
        """Gives the variables their values after the complete iterations. Returns the unknowns'."""
        k, old = iteration.k, iteration.old
        system = [
            each
            for place, start in starts.items()
            for each in recurrences.recurrences(
                k, start, old[place], iteration.new[place].widen(start.shape)
            )
        ]
        solution = recurrences.solve(k, system, lambda x: build.select(self._guess(x, k), k))
        during, after = recurrences.fillings(solution.during), recurrences.fillings(solution.after)
        count, assumption = self._count(k, replace(iteration.is_complete, during))
        unset = dict(self.state.unset)
        for place, start in starts.items():
            final = old[place].replace(after).replace({k: count})
            # After an exception a closed form may be ill-formed, and to require otherwise would
            # hide that exception. A guess can always be the value at the start.
            pairs = zip(old[place].leaves, start.leaves, strict=True)
            changed = {x for x, first in pairs if solution.during[x] is not first}
            if changed and changed <= solution.guessed:
                is_valid = is_well_formed(old[place].replace(during))
                each_is_valid = forall([k], implies(in_range(k, build.add(count, ONE)), is_valid))
                assumption = and_(assumption, implies(self.path, each_is_valid))
            origins = self._origins(start, iteration.new[place])
            self._put(place, final._replace(origins=origins), self.path)
        self.state.unset = unset  # The loop may have had no iteration.
        known = {iteration.runs: in_range(k, count), iteration.assumption: assumption}
        return during | recurrences.fillings(known)

    def _origins(self, start: Value, end: Value) -> frozenset[object]:
        """The objects that a variable may hold after any number of iterations, or none."""
        if not shapes.is_mutable(start.shape):
            return frozenset()
        origins = start.origins | end.origins | {self.token()}
        # What has no second name can only have been changed through this variable.
        return origins - self.stale if origins.isdisjoint((NAMED, HOLDS_NAMED)) else origins

    def _guess(self, like: Term, *keys: Term) -> Term:
        """A choice of the step, for what has no closed form."""
        if not self.is_step or self.is_lazy:
            raise OutsideSubset(
                "In a property or a comprehension, a while loop must count up or down to a bound. "
                + INDEPENDENT
            )
        return self.pick(map_sort((key.sort for key in keys), like.sort))

    def _count(self, k: Term, is_complete: Term) -> tuple[Term, Term]:
        """The number of complete iterations, and what must be required to make it that."""
        if is_complete is FALSE:
            return ZERO, TRUE
        for high in bounds(k, is_complete)[1][:1]:
            most = build.maximum(high, ZERO)
            stops = and_(in_range(k, high), not_(is_complete))
            (first,) = build.best([k], stops, [k], False)
            return build.ite(exists([k], stops), first, most), TRUE
        count = self._guess(k)
        # No term suggests the last iteration, so a solver would not try it by itself.
        last = or_(eq(count, ZERO), replace(is_complete, {k: build.sub(count, ONE)}))
        so_far = and_(
            build.nonneg(count), last, forall([k], implies(in_range(k, count), is_complete))
        )
        return count, build.ite(self.path, so_far, eq(count, ZERO))

    def _fill_in(self, changes: dict[Term, Term], exceptions: int, sends: int) -> None:
        """Replaces the unknowns in the step's guard, and in its exceptions and sends from these."""
        self.enabled = replace(self.enabled, changes)
        self.exceptions[exceptions:] = [
            each._replace(condition=replace(each.condition, changes))
            for each in self.exceptions[exceptions:]
        ]
        self.sends[sends:] = [each.replace(changes) for each in self.sends[sends:]]

    def _leave(self, node: ast.While, is_by_test: bool) -> None:
        """Runs the iteration that is not complete. A loop that has none leads to no state."""
        jumps = Jumps()

        def body() -> Value:
            self.frame.jumps.append(jumps)
            self.block(node.body)
            self.rejoin(self.frame.jumps.pop().continues)
            self._rule_out(TRUE)
            self.reached = FALSE
            return NONE

        test = self.test(node.test)
        if is_by_test:
            self._rule_out(test)
            self.block(node.orelse)
        else:
            self.branch(test, body, partial(self.block, node.orelse))
            self.rejoin(jumps.breaks)

    def _rule_out(self, condition: Term) -> None:
        if self.is_step and not self.is_lazy:  # Elsewhere the count is exact, which rules it out.
            self.require(not_(condition))


def _is_data(variable: object) -> bool:
    return isinstance(variable, Value) and all(
        x not in (UNBOUND, LEFT_OVER) for _, x in variable.cases()
    )


def _simplified(facts: tuple[Term, ...], term: Term) -> Term:
    for fact in facts:
        term = build.assuming(fact, term)
    return term
