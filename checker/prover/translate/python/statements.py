"""The top layer of the interpreter, which runs blocks, branches, loops and `match`."""

import ast
from dataclasses import dataclass
from functools import partial

from checker.language.errors import SpecError
from checker.prover.logic.build import and_, exists, not_, or_, precedes, replace
from checker.prover.logic.terms import FALSE, ONE, TRUE, Term, fresh
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python import comparisons, frames, library, ranking
from checker.prover.translate.python.attributes import constant
from checker.prover.translate.python.checkpoints import Checkpoint
from checker.prover.translate.python.dependence import INDEPENDENT, LoopAccesses, SymbolicLoop
from checker.prover.translate.python.execution import Assumption, first_of
from checker.prover.translate.python.frames import UNBOUND, Jumps, Refused, Variables
from checker.prover.translate.python.loops import loops_over, repeating
from checker.prover.translate.python.running_extremes import recognize
from checker.prover.translate.python.while_loops import WhileLoops
from checker.prover.translate.symbolic.state import StateField
from checker.prover.translate.symbolic.streams import Operand, StreamPart, is_ordered
from checker.prover.translate.symbolic.values import NO_VALUE, NONE, Value, boolean

_INSTEAD = {
    ast.Try: "Test for the case with if.",
    ast.With: "Write out what it does.",
    ast.Import: "Import at the top of the file.",
    ast.ImportFrom: "Import at the top of the file.",
}


@dataclass
class Interpreter(WhileLoops):
    """The symbolic interpreter of the provable subset of Python.

    It is one object, because expressions, calls and statements are mutually recursive and share one
    path condition. Inheritance only divides its methods among files. Each layer uses those below
    it:

        Executor            the path condition, effects and possible exceptions
        Expressions         frames, names, attributes and operators
        CollectionLiterals  literals and comprehensions
        Calls               calls and closures
        Assignments         assignment and `del`
        Recovery            going on after a statement that is refused
        WhileLoops          `while`
        Interpreter         the rest of control flow

    A lower layer reaches a higher one only through the four methods that it leaves abstract:
    `call`, `closure`, `bind` and `block`. A statement such as `ast.If` is run by `_do_If`.
    """

    def block(self, body: list[ast.stmt]) -> Value:
        for node in body:
            if self.path is FALSE:
                self.reached = FALSE
                break
            self.attempt(node, self._statement)
        return NONE

    def _statement(self, node: ast.stmt) -> None:
        with self.at(node):
            if not (handler := getattr(self, f"_do_{type(node).__name__}", None)):
                word = ast.unparse(node).split()[0].rstrip(":")
                hint = _INSTEAD.get(type(node), "Write it another way.")
                raise OutsideSubset(f"A proof cannot use `{word}`. {hint}")
            handler(node)

    def _do_Pass(self, node: ast.Pass) -> None:
        """It does nothing."""

    def _do_Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self.evaluate(node.value)

    def _do_FunctionDef(self, node: ast.FunctionDef) -> None:
        self.bind(ast.Name(node.name), self.closure(node))

    def _do_Return(self, node: ast.Return) -> None:
        operand = self.evaluate(node.value) if node.value else NONE
        self.frame.returns.append((self.reached, operand))
        self.reached = FALSE

    def _do_If(self, node: ast.If) -> None:
        ways = (partial(self.block, way) for way in (node.body, node.orelse))
        self.branch(self.test(node.test), *ways)

    def _do_Assert(self, node: ast.Assert) -> None:
        holds = self.test(node.test)
        self.fail_if(not_(holds), "fails an assert")
        self.reached = and_(self.reached, holds)

    def _do_Raise(self, node: ast.Raise) -> None:
        name = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
        may_refuse = self.is_initial and not self.is_lazy
        if may_refuse and isinstance(name, ast.Name) and self.evaluate(name).known is SpecError:
            self.assumed.append(Assumption(self.where, is_require=False))
            self.require(FALSE)
        else:
            self.fail(f"raises {ast.unparse(name) if name else 'an exception'}")
        self.reached = FALSE

    # Loops

    def _do_For(self, node: ast.For) -> None:
        if node.orelse:
            raise OutsideSubset("A proof cannot use else after a loop. Use any() or all().")
        source = self.evaluate(node.iter)
        parts, start = self.iterate(source), len(self.writes)
        self.frame.jumps.append(Jumps())
        for loop in loops_over(self, parts):
            if is_ordered(parts) and not loop.part.over and loop.part.weight is ONE:
                self.branch(
                    loop.part.guard, partial(self._iteration, node, loop.part), lambda: NONE
                )
            elif self.path is not FALSE:
                self._repeat(node, loop)
        self.rejoin(self.frame.jumps.pop().breaks)
        self.expect_current(source)
        self.expect_settled(source, self.writes[start:])

    def _iteration(self, node: ast.For, part: StreamPart) -> Value:
        self.bind(node.target, part.item)
        self.block(node.body)
        self.rejoin(self.frame.jumps[-1].continues)
        return NONE

    def _do_Break(self, node: ast.Break) -> None:
        self._jump(self.frame.jumps[-1].breaks)

    def _do_Continue(self, node: ast.Continue) -> None:
        self._jump(self.frame.jumps[-1].continues)

    def _jump(self, jumps: list[tuple[Term, Variables]]) -> None:
        jumps.append((self.reached, dict(self.frame.variables)))
        self.reached = FALSE

    def _repeat(self, node: ast.For, loop: SymbolicLoop) -> None:
        """Runs a loop over unknown items, whose iterations must be independent."""
        frame, checkpoint, choices = self.frame, Checkpoint(self, self.frame), len(self.choices)
        returns, breaks, is_quiet = self._every_iteration(node, loop)
        if breaks is not FALSE or (returns and not (is_quiet and loop.is_alone)):
            leaves = or_(breaks, *(reached for reached, _ in returns))
            if not leaves.free.isdisjoint(self.choices[choices:]):
                raise OutsideSubset("A choice decides where this loop ends. Choose before it.")
            checkpoint.restore()
            loop = _up_to(loop, leaves)
            returns, breaks, _ = self._every_iteration(node, loop)
        part = loop.part
        if returns:
            guard = and_(part.guard, or_(*(reached for reached, _ in returns)))
            found, item = ranking.first(self, [part._replace(guard=guard, item=first_of(returns))])
            frame.returns.append((and_(self.reached, found), item))
            self.reached = and_(self.reached, not_(found))
        if breaks is not FALSE:
            found = exists(part.over, and_(part.guard, breaks))
            frame.jumps[-1].breaks.append((and_(self.reached, found), dict(frame.variables)))
            self.reached = and_(self.reached, not_(found))

    def _every_iteration(
        self, node: ast.For, loop: SymbolicLoop
    ) -> tuple[list[tuple[Term, Operand]], Term, bool]:
        """Returns an iteration's returns, when it breaks, and whether the loop changes nothing."""
        frame = self.frame
        names = _temporaries(node, frame.variables)
        carried = {
            n: Refused(f"{n} comes from an iteration of a loop. {INDEPENDENT}") for n in names
        }
        frame.variables = frame.variables | carried
        loop.frame, loop.temporaries, earlier = frame, frozenset(names), frame.returns
        frame.returns, effects = [], self._effects()
        frame.jumps.append(Jumps())
        with repeating(self, loop):
            self._iteration(node, loop.part)
            is_quiet = effects == self._effects() and not loop.accumulations
            frame.variables = frame.variables | carried
        returns, frame.returns = frame.returns, earlier
        return returns, or_(*(reached for reached, _ in frame.jumps.pop().breaks)), is_quiet

    def _effects(self) -> tuple[object, ...]:
        field_writes = sum(isinstance(x, StateField) for x in self.writes)
        return field_writes, len(self.sends), len(self.choices), self.enabled

    # Patterns

    def _do_Match(self, node: ast.Match) -> None:
        self._match(self.evaluate(node.subject), node.cases)

    def _match(self, subject: Operand, clauses: list[ast.match_case]) -> Value:
        if clauses:
            clause = clauses[0]
            fits = self._fits(subject, clause.pattern)
            if guard := clause.guard:
                more = self.branch(fits, lambda: boolean(self.test(guard)), lambda: NO_VALUE)
                fits = and_(fits, *more.as_value().leaves)
            otherwise = partial(self._match, subject, clauses[1:])
            self.branch(fits, partial(self.block, clause.body), otherwise)
        return NONE

    def _fits(self, subject: Operand, pattern: ast.pattern) -> Term:
        match pattern:
            case ast.MatchValue(value):
                return comparisons.equal(self, subject, self.evaluate(value))
            case ast.MatchSingleton(value):
                return comparisons.identical(self, subject, constant(self, value))
            case ast.MatchOr(patterns):
                return or_(*(self._fits(subject, each) for each in patterns))
            case ast.MatchAs(None, None):
                return TRUE
            case ast.MatchClass(cls, [], []):
                is_instance = library.FUNCTIONS[isinstance](self, subject, self.evaluate(cls))
                return is_instance.as_value().term
        raise OutsideSubset("A proof matches values and bare classes. Read the fields in the body.")


def _up_to(loop: SymbolicLoop, leaves: Term) -> SymbolicLoop:
    """The same loop without the iterations after the first that leaves it."""
    part = loop.part
    if not (loop.is_alone and part.position and part.weight is ONE):
        raise OutsideSubset(
            "This loop breaks, or changes something and returns, at a point that depends on an "
            f"order that a proof does not know. {INDEPENDENT}"
        )
    other = {each: fresh(each.sort) for each in part.over}
    is_earlier = precedes([replace(each, other) for each in part.position], part.position)
    has_left = exists([*other.values()], and_(replace(and_(part.guard, leaves), other), is_earlier))
    shorter = part._replace(guard=and_(part.guard, not_(has_left)), span=None)
    return SymbolicLoop(shorter, is_alone=True, accesses=LoopAccesses())


def _temporaries(loop: ast.For, variables: Variables) -> set[str]:
    """The names that each iteration sets for itself, as opposed to flags and totals."""
    accumulating: list[ast.expr] = []
    for node in ast.walk(loop):
        if isinstance(node, ast.AugAssign):
            accumulating.append(node.target)
        elif isinstance(node, ast.Assign) and (
            isinstance(node.value, ast.Constant) or recognize(node)
        ):
            accumulating += node.targets
    names = [x for x in ast.walk(loop) if isinstance(x, ast.Name) and type(x.ctx) is ast.Store]
    plain = {node.id for node in names if node not in accumulating}
    return {
        name
        for name in frames.assigned_names([loop])
        if name in plain or variables[name] is UNBOUND or isinstance(variables[name], Refused)
    }
