"""Translates every step of a system, faults included, into a guard and an update."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from checker.language.declare import FieldKind, MethodKind
from checker.language.errors import Location, class_location
from checker.language.schema import STEP_KINDS, UNSET, Method
from checker.language.values import thaw
from checker.prover.logic import build
from checker.prover.logic.build import and_, eq, exists, forall, implies, not_, or_
from checker.prover.logic.terms import BOOL, FALSE, INT, ONE, TRUE, ZERO, MapSort, Term, fresh, var
from checker.prover.result import START
from checker.prover.translate.errors import OutsideSubset, located_at, noted_in, raise_all
from checker.prover.translate.python import protocol
from checker.prover.translate.python.attributes import constant
from checker.prover.translate.python.comparisons import identical
from checker.prover.translate.python.dependence import LoopAccesses, SymbolicLoop
from checker.prover.translate.python.execution import Assumption, PossibleException
from checker.prover.translate.python.loops import repeating
from checker.prover.translate.python.protocol import role_of
from checker.prover.translate.python.statements import Interpreter
from checker.prover.translate.symbolic import network, state
from checker.prover.translate.symbolic.constants import lift
from checker.prover.translate.symbolic.network import SymbolicEnvelope
from checker.prover.translate.symbolic.shapes import TRUTH, IdOf, NodeOf, SymbolicRole, Token, sorts
from checker.prover.translate.symbolic.state import Route, StateField, SymbolicState, Vocabulary
from checker.prover.translate.symbolic.streams import Operand, everyone
from checker.prover.translate.symbolic.values import NO_VALUE, NONE, Value, blanks, boolean, fixed

NODE, SENDER = var("the node", INT), var("the sender", INT)  # of any step


@dataclass(frozen=True, eq=False)
class SymbolicStep:
    """One kind of step, for any node and any message: when it is enabled and what it changes."""

    name: str
    enabled: Term
    after: Mapping[Term, Term]  # for each variable of the state that it changes
    exceptions: tuple[PossibleException, ...]
    assumed: tuple[Assumption, ...] = ()


Body = Callable[[Interpreter], None]


def interpreter(vocabulary: Vocabulary, is_step: bool = False) -> Interpreter:
    where = class_location(vocabulary.system.spec) or Location(vocabulary.system.spec.__name__)
    facts = [(TRUE, build.nonneg(role.size)) for role in vocabulary.roles]
    return Interpreter(SymbolicState(vocabulary), where, is_step=is_step, facts=facts)


def run(ex: Interpreter, method: Method, *args: Operand) -> Operand:
    """Calls a step or a property of the spec. It adds what it refuses to `ex.refusals`."""
    ex.where = method.location
    control = ex.frames[:], ex.binders[:], ex.loops[:]
    with noted_in(ex.refusals), located_at(method.location):
        if method.origin:
            raise OutsideSubset(f"A proof cannot take {method.origin}. Use check.")
        try:
            subject = args[0]
            chosen = [protocol.choose(ex, _options(ex, each, subject)) for each in method.domains]
            return ex.call(fixed(method.function), *args[: method.arity], *chosen)
        except RecursionError:
            message = f"{method.title} is too deeply nested for a proof. Split it up."
            raise OutsideSubset(message) from None
    ex.frames, ex.binders, ex.loops = control
    return NO_VALUE


def _options(ex: Interpreter, domain: Any, subject: Operand) -> Operand:
    """The values of one parameter of an action."""
    if callable(domain):
        return ex.call(fixed(domain), subject)
    if type(domain) is range and domain.step == 1:
        return ex.call(constant(ex, range), lift(domain.start), lift(domain.stop))
    return constant(ex, tuple(domain) if type(domain) is range else domain)


def translate(vocabulary: Vocabulary, name: str, body: Body) -> SymbolicStep:
    """Runs the body of a step in a new interpreter, and collects its effects."""
    ex = interpreter(vocabulary, is_step=True)
    with noted_in(ex.refusals):
        body(ex)
        for field in vocabulary.usable:
            ex.expect_current(ex.state.read(field, fresh(INT)))
    with noted_in(ex.refusals):  # The sends of a refused step still lead to their handlers.
        after = _fields(ex) | network.after_sends(ex.state, ex.sends)
    for problem in ex.refusals:
        problem.location = problem.location or ex.where
    raise_all(ex.refusals)
    changes = {old: new for old, new in after.items() if old is not new}
    return SymbolicStep(name, ex.enabled, changes, tuple(ex.exceptions), tuple(ex.assumed))


def _fields(ex: Interpreter) -> dict[Term, Term]:
    written, variables = ex.state.written.items(), ex.state.vocabulary.variables
    return {
        old: new
        for field, leaves in written
        for old, new in zip(variables(field), leaves, strict=True)
    }


def bodies(vocabulary: Vocabulary) -> Iterator[tuple[str, Body]]:
    """Yields the start and every step by name. It mirrors `semantics.steps`, for all sizes."""
    system = vocabulary.system
    yield START, _start
    for role in vocabulary.roles:
        label = role.info.label
        for method in role.info.methods:
            if method.kind is MethodKind.HANDLER:
                yield from _handlers(vocabulary, role, method)
            elif method.kind in STEP_KINDS:
                yield f"{label}.{method.name}", partial(_act, role, method)
        if vocabulary.field(role, "crashed"):
            yield f"{label} crashes", partial(_crash, role)
            if system.recovery:
                yield f"{label} recovers", partial(_recover, role)
    for method in system.methods:
        if method.kind in STEP_KINDS:
            yield method.name, partial(_act, None, method)
    for route in vocabulary.routes:
        drops = system.values["partitions"] or vocabulary.field(route.to, "crashed")
        if system.values["loss"] or (drops and not vocabulary.keeps_copies):
            yield (f"{route.cls.__name__} to {route.to.info.label} is lost", partial(_lose, route))
    if system.values["partitions"]:
        yield from (("partition", _split), ("heal", _heal))


def _handlers(
    vocabulary: Vocabulary, role: SymbolicRole, method: Method
) -> Iterator[tuple[str, Body]]:
    for route in vocabulary.routes:
        if route.to is role and role.info.handler(route.cls) is method:
            yield f"{role.info.label}.{method.name}", partial(_receive, route, method)


def _some_node(ex: Interpreter, role: SymbolicRole, variable: Term) -> Value:
    index = variable if role.size is not ONE else ZERO
    ex.require(role.has(index))
    return Value(NodeOf(role), (index,))


def _flag(ex: Interpreter, name: str, node: Value) -> Term:
    return ex.state.flag(role_of(node), name, node.term)


def _step(ex: Interpreter, method: Method, *args: Operand) -> None:
    returned = run(ex, method, *args)
    if returned != NO_VALUE:
        ex.fail_if(not_(identical(ex, returned, NONE)), "returns a value")


def _act(role: SymbolicRole | None, method: Method, ex: Interpreter) -> None:
    subject = _some_node(ex, role, NODE) if role else fixed(Token.SPEC)
    if role:
        ex.require(not_(_flag(ex, "crashed", subject)))
    ex.actor = subject if role and method.kind is not MethodKind.JOINT else None
    _step(ex, method, subject)
    if not ex.actor:
        _spare_the_crashed(ex)


def _spare_the_crashed(ex: Interpreter) -> None:
    """Disables a joint step where it would change a crashed node, or send for one."""
    for sent in ex.sends:
        ex.require(not_(exists(sent.over, and_(sent.guard, _flag(ex, "crashed", sent.sender)))))
    for field, leaves in ex.state.written.items():
        if field.role and field.kind is not FieldKind.GHOST:
            at = fresh(INT)
            is_down = and_(field.role.has(at), ex.state.flag(field.role, "crashed", at))
            pairs = zip(ex.state.vocabulary.variables(field), leaves, strict=True)
            same = [build.same_entries(build.select(a, at), build.select(b, at)) for a, b in pairs]
            ex.require(forall([at], implies(is_down, and_(*same))))


def _take(ex: Interpreter, route: Route, is_lost: bool) -> tuple[Value, Value, SymbolicEnvelope]:
    """Takes an arbitrary message of a route. Returns its sender, its receiver and its envelope."""
    vocabulary, shape = ex.state.vocabulary, ex.state.vocabulary.shape(route)
    sender = _some_node(ex, route.sender, SENDER)
    node = _some_node(ex, route.to, NODE)
    leaves = tuple(var(f"the message.{at}", sort) for at, sort in enumerate(sorts(shape)))
    message = Value(shape, leaves, frozenset([ex.token()]))
    time = var("the time of its send", INT) if vocabulary.keeps_order else None
    envelope = SymbolicEnvelope(route, sender.term, node.term, message, time)
    ex.require(network.is_there(network.amount(vocabulary, envelope)))
    if is_lost or not vocabulary.keeps_copies:
        network.remove(ex.state, envelope)
    return sender, node, envelope


def _arrives(ex: Interpreter, sender: Value, node: Value) -> Term:
    is_connected = eq(_flag(ex, state.SIDE, sender), _flag(ex, state.SIDE, node))
    return and_(not_(_flag(ex, "crashed", node)), is_connected)


def _receive(route: Route, method: Method, ex: Interpreter) -> None:
    sender, ex.actor, envelope = _take(ex, route, is_lost=False)
    ex.require(and_(_arrives(ex, sender, ex.actor), network.is_next(ex.state.vocabulary, envelope)))
    _step(ex, method, ex.actor, envelope.message, Value(IdOf(route.sender), sender.leaves))


def _lose(route: Route, ex: Interpreter) -> None:
    sender, node, envelope = _take(ex, route, is_lost=True)
    if not ex.state.vocabulary.system.values["loss"]:
        is_next = network.is_next(ex.state.vocabulary, envelope)
        ex.require(and_(not_(_arrives(ex, sender, node)), is_next))


def _crash(role: SymbolicRole, ex: Interpreter) -> None:
    node, vocabulary = _some_node(ex, role, NODE), ex.state.vocabulary
    ex.require(not_(_flag(ex, "crashed", node)))
    for field, default in vocabulary.defaults.items():
        is_volatile = field.role is role and field.kind is FieldKind.VOLATILE
        if is_volatile and field not in vocabulary.unusable:
            ex.state.write(field, node.term, lift(thaw(default)), TRUE)
    _set_crashed(ex, node, TRUE)


def _set_crashed(ex: Interpreter, node: Value, flag: Term) -> None:
    field = ex.state.vocabulary.field(role_of(node), "crashed")
    assert field
    ex.state.write(field, node.term, boolean(flag), TRUE)


def _recover(role: SymbolicRole, ex: Interpreter) -> None:
    ex.actor = _some_node(ex, role, NODE)
    ex.require(_flag(ex, "crashed", ex.actor))
    _set_crashed(ex, ex.actor, FALSE)
    for method in role.info.methods_of(MethodKind.RECOVER):
        _step(ex, method, ex.actor)


def _sides(ex: Interpreter) -> list[StateField]:
    return [field for field in ex.state.vocabulary.defaults if field.name == state.SIDE]


def _is_split(ex: Interpreter) -> Term:
    at, roles = fresh(INT), ex.state.vocabulary.roles
    return or_(*(exists([at], and_(x.has(at), ex.state.flag(x, state.SIDE, at))) for x in roles))


def _split(ex: Interpreter) -> None:
    ex.require(not_(_is_split(ex)))
    for field in _sides(ex):
        ex.state.written[field] = (ex.pick(MapSort((INT,), BOOL)),)
    ex.require(_is_split(ex))


def _heal(ex: Interpreter) -> None:
    ex.require(_is_split(ex))
    for field in _sides(ex):
        ex.state.written[field] = (build.blank(MapSort((INT,), BOOL)),)


def _start(ex: Interpreter) -> None:
    vocabulary, ex.is_initial = ex.state.vocabulary, True
    _set_defaults(ex)
    for method in vocabulary.system.methods:
        if method.kind is MethodKind.INITIAL and not method.origin:  # that one sets only a ghost
            _step(ex, method, fixed(Token.SPEC))
    for role in vocabulary.roles:
        part = everyone(role, NodeOf(role))
        with repeating(ex, SymbolicLoop(part, is_alone=True, accesses=LoopAccesses())):
            ex.actor = part.item.as_value()
            for method in role.info.methods_of(MethodKind.INITIAL):
                _step(ex, method, ex.actor)
            ex.actor = None
    for field, is_unset in ex.state.unset.items():
        assert field.role
        at = fresh(INT)
        anywhere = exists([at], and_(field.role.has(at), build.select(is_unset, at)))
        ex.fail_if(anywhere, f"leaves {field.name} without a value")
    for method in vocabulary.system.methods:
        if method.kind is MethodKind.INITIAL_CONDITION:
            _keep_starts_with(ex, method)


def _keep_starts_with(ex: Interpreter, condition: Method) -> None:
    ex.is_step = False  # It may only read.
    answer = run(ex, condition, fixed(Token.SPEC))
    ex.is_step, ex.where = True, condition.location
    if answer != NO_VALUE:
        is_bool = ex.condition(lambda x: TRUE if x.shape == TRUTH else FALSE, answer)
        ex.fail_if(not_(is_bool), "returns something other than a bool")
        protocol.require(ex, answer)


def _set_defaults(ex: Interpreter) -> None:
    vocabulary = ex.state.vocabulary
    network.empty(ex.state)
    for field, default in vocabulary.defaults.items():
        nodes = [fresh(INT)] if field.role else []
        leaves = blanks(vocabulary.shape(field))
        if default is UNSET:
            ex.state.unset[field] = build.lam(nodes, TRUE)
        elif field not in vocabulary.unusable:
            leaves = vocabulary.admit(field, lift(thaw(default))) or leaves
        ex.state.written[field] = tuple(build.lam(nodes, leaf) for leaf in leaves)
