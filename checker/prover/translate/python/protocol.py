"""Models of the checker's API: what nodes, roles and the spec offer to a step or a property."""

from functools import partial

from checker.language.declare import MethodKind
from checker.language.spec import Envelope, Message
from checker.prover.logic import build
from checker.prover.logic.axioms import SET_OF_NUMBERS
from checker.prover.logic.build import and_, eq, exists, not_, or_
from checker.prover.logic.terms import BOOL, FALSE, INT, ONE, TRUE, Term, fresh
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python.execution import Assumption, Executor, cannot, first_of
from checker.prover.translate.python.loops import loops_over, repeating
from checker.prover.translate.symbolic import shapes, streams
from checker.prover.translate.symbolic.network import SymbolicSend, amount, any_envelope
from checker.prover.translate.symbolic.state import BEFORE, SIDE, Route
from checker.prover.translate.symbolic.streams import ItemStream, Operand, StreamPart, everyone
from checker.prover.translate.symbolic.values import NONE, Value, boolean, fixed, record, unknown


def require(ex: Executor, condition: Operand) -> Value:
    ex.expect_effects("calls require")
    if ex.is_initial:
        ex.assumed.append(Assumption(ex.where, is_require=True))
    ex.require(ex.truth(condition))
    return NONE


def choose(ex: Executor, options: Operand, weights: Operand | None = None) -> Operand:
    if not ex.is_step:
        ex.expect_effects("calls choose")
    parts, ways, no_earlier = ex.iterate(options), [], TRUE
    first = len(ex.choices)
    for part in parts:
        picks = [ex.pick(each.sort) for each in part.over]
        chosen = part.replace(dict(zip(part.over, picks, strict=True)))
        is_this = and_(no_earlier, TRUE if part is parts[-1] else ex.pick(BOOL))
        ex.require(or_(is_this, _are_blank(picks)))
        ways.append((is_this, chosen))
        no_earlier = and_(no_earlier, not_(is_this))
    is_option = or_(*(and_(is_this, chosen.present) for is_this, chosen in ways))
    if ex.is_lazy:  # Python might not get this far, so the step cannot count as disabled
        is_empty = not_(streams.is_nonempty(parts))
        ex.fail_if(is_empty, "chooses from nothing inside a comprehension", is_real=False)
    ex.require(is_option)
    # A choice that is not made has one value, so that a state has few successors to list.
    if not ex.over:
        ex.enabled = and_(ex.enabled, or_(ex.path, _are_blank(ex.choices[first:])))
    return first_of([(is_this, chosen.item) for is_this, chosen in ways])


def _are_blank(terms: list[Term]) -> Term:
    return and_(*(eq(each, build.blank(each.sort)) for each in terms))


def spend(ex: Executor) -> Value:
    if not ex.is_step:
        ex.expect_effects("spends a budget")
    return NONE


def role_of(value: Value) -> shapes.SymbolicRole:
    assert isinstance(value.shape, shapes.IdOf | shapes.NodeOf)
    return value.shape.role


def id_of(node: Value) -> Value:
    return Value(shapes.IdOf(role_of(node)), node.leaves)


def index_of(ex: Executor, id: Value) -> Term:
    ex.facts.append((ex.path, build.nonneg(id.term)))
    return id.term


def others(node: Value) -> ItemStream:
    part = everyone(role_of(node), shapes.IdOf(role_of(node)))
    guard = and_(part.guard, not_(eq(part.over[0], node.term)))
    size = build.sub(role_of(node).size, ONE)
    return ItemStream(tuple, (part._replace(guard=guard, span=None),), size=size)


def send(node: Value, ex: Executor, to: Operand, msg: Operand) -> Value:
    _expect_sender(ex, node)
    ex.spread(partial(_send, ex, node), ex.present(to), ex.present(msg))
    return NONE


def _expect_sender(ex: Executor, node: Value) -> None:
    ex.expect_effects("sends")
    if ex.actor:
        is_own = eq(node.term, ex.actor.term) if node.shape == ex.actor.shape else FALSE
        ex.fail_if(not_(is_own), "sends as another node")


def _send(ex: Executor, node: Value, to: Operand, msg: Operand) -> Value:
    message, receiver = msg.as_value(), to.as_value()
    if not (isinstance(message.shape, shapes.RecordOf) and issubclass(message.shape.cls, Message)):
        return ex.fail("sends something that is not a message")
    if not isinstance(receiver.shape, shapes.IdOf):
        return ex.fail("sends to something that is not an Id")
    if role_of(receiver).info.handler(message.shape.cls) is None:
        return ex.fail(f"sends {message.shape.cls.__name__} to a node with no handler for it")
    iterations = [each for each in ex.over if not ex.actor or each is not ex.actor.term]
    is_once = ex.weight is ONE and iterations in ([], [receiver.term])
    is_in_order = is_once and all(loop.is_alone for loop in ex.loops)
    ex.sends.append(SymbolicSend(ex.over, ex.path, ex.weight, node, receiver, message, is_in_order))
    for hook in role_of(node).info.methods_of(MethodKind.SEND):
        ex.call(fixed(hook.function), node, message._replace(origins=frozenset([ex.token()])), to)
    return NONE


def broadcast(node: Value, ex: Executor, to: Operand, msg: Operand) -> Value:
    _expect_sender(ex, node)
    for _, case in ex.present(msg).as_value().cases():
        if not issubclass(getattr(case.shape, "cls", type), Message):
            raise cannot("broadcast", case, hint="Give it a Message.")
    for loop in loops_over(ex, _audience(ex, node, to)):
        with repeating(ex, loop):
            send(node, ex, loop.part.item, msg)
    ex.expect_current(msg)
    return NONE


def _audience(ex: Executor, node: Value, to: Operand) -> list[StreamPart]:
    if isinstance(ref := to.known, shapes.RoleRef):
        return [everyone(ref.role, shapes.IdOf(ref.role))]
    if not isinstance(cls := to.known, type):
        return ex.iterate(to)
    roles = [role for role in ex.state.vocabulary.roles if issubclass(role.info.cls, cls)]
    if not roles:
        ex.fail(f"broadcasts to {cls.__name__}, but no role has any")
    own = others(node).parts[0]
    return [own if role is role_of(node) else everyone(role, shapes.IdOf(role)) for role in roles]


def ids(ref: shapes.RoleRef) -> ItemStream:
    return ItemStream(tuple, (everyone(ref.role, shapes.IdOf(ref.role)),))


def is_majority(ref: shapes.RoleRef, ex: Executor, ids: Operand) -> Value:
    index, found = fresh(INT), []
    for part in ex.iterate(ids):
        with ex.within(part):
            is_it = ex.condition(partial(_is_node, ex, ref.role, index), part.item)
        found.append(exists(part.over, and_(part.present, is_it)))
    return boolean(build.majority(ref.role.size, build.lam([index], or_(*found))))


def _is_node(ex: Executor, role: shapes.SymbolicRole, index: Term, id: Operand) -> Term:
    if not isinstance(id.shape, shapes.IdOf):
        ex.fail("uses something else where an Id is needed")
    return eq(id.as_value().term, index) if id.shape == shapes.IdOf(role) else FALSE


def majorities(ref: shapes.RoleRef, ex: Executor) -> ItemStream:
    quorum = fresh(SET_OF_NUMBERS)
    member = everyone(ref.role, shapes.NodeOf(ref.role, ref.is_before))
    inside = and_(member.guard, build.select(quorum, *member.over))
    nodes = ItemStream(tuple, (member._replace(guard=inside, span=None),))
    is_quorum = build.majority(ref.role.size, quorum)
    return ItemStream(list, (StreamPart((quorum,), is_quorum, nodes, weight=None, position=None),))


def in_flight(
    is_before: bool,
    ex: Executor,
    kind: Operand = NONE,
    *,
    sender: Operand = NONE,
    to: Operand = NONE,
) -> Operand:
    cls = kind.known or Message
    if not (isinstance(cls, type) and issubclass(cls, Message)):
        raise cannot("find in flight", kind, hint="Name a subclass of Message.")
    if ex.actor:
        ex.fail("reads the network, which only a joint step can do")
    if ex.is_initial:
        raise OutsideSubset("An @initial step reads the network. Keep what it needs in a field.")
    for end in sender, to:
        for guard, case in end.as_value().cases():
            if case != NONE and not isinstance(case.shape, shapes.IdOf):
                ex.fail_if(guard, "uses something else where an Id is needed")
    routes = [each for each in ex.state.vocabulary.routes if issubclass(each.cls, cls)]
    parts = [_envelopes(ex, route, is_before, sender, to) for route in routes]
    return ItemStream(list, tuple(part for part in parts if part.guard is not FALSE))


def _envelopes(
    ex: Executor, route: Route, is_before: bool, sender: Operand, to: Operand
) -> StreamPart:
    vocabulary = ex.state.vocabulary
    envelope, ends, over, guards = any_envelope(vocabulary, route), [], [], []
    for role, wanted in (route.sender, sender), (route.to, to):
        if wanted.shape == shapes.IdOf(role):
            ends.append(wanted.as_value())
        else:
            ends.append(unknown(shapes.IdOf(role)))
            over.append(ends[-1].term)
            guards += [role.has(over[-1]), ex.condition(partial(_fits, ex, ends[-1]), wanted)]
    envelope = envelope._replace(sender=ends[0].term, to=ends[1].term)
    copies = amount(vocabulary, envelope, BEFORE if is_before else "")
    is_one_channel = all(isinstance(end.shape, shapes.IdOf) for end in (sender, to))
    time = envelope.time if is_one_channel else None
    item = record(Envelope, [*ends, envelope.message])
    part = StreamPart((*over, *envelope.content), and_(*guards), item, ONE, None, None, time)
    if not vocabulary.keeps_copies:
        return part._replace(weight=copies)
    # The network would keep apart two messages that differ only in the order of a dict.
    has_dict = any(isinstance(each, shapes.DictOf) for each in shapes.walk(envelope.message.shape))
    return part._replace(guard=and_(part.guard, copies), weight=None if has_dict else ONE)


def _fits(ex: Executor, end: Value, wanted: Operand) -> Term:
    return TRUE if wanted == NONE else _is_node(ex, role_of(end), end.term, wanted)


def connected(is_before: bool, ex: Executor, a: Operand, b: Operand) -> Value:
    def side(id: Operand) -> Term:
        if not isinstance(id.shape, shapes.IdOf):
            ex.fail("uses something else where an Id is needed")
            return FALSE
        return ex.state.flag(role_of(id.as_value()), SIDE, id.as_value().term, is_before)

    return boolean(eq(ex.condition(side, a), ex.condition(side, b)))
