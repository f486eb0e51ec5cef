"""The encoding of the network: for each sender, receiver and message, how many are in flight.

The encoding follows from the network's two traits. If it keeps copies, the count becomes a flag
that an arrival leaves set. If it keeps order, each message is also keyed by the time of its send,
on a clock that all channels share, and only the earliest of a channel can arrive.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from checker.language.network import Network
from checker.prover.logic import build, terms
from checker.prover.logic.build import and_, exists, forall, implies, ite, not_, or_
from checker.prover.logic.terms import BOOL, FALSE, INT, ONE, TRUE, ZERO, Term, const, fresh
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.symbolic.shapes import IdOf, NodeOf, family, sorts
from checker.prover.translate.symbolic.state import Route, SymbolicState, Vocabulary
from checker.prover.translate.symbolic.values import Value, is_well_formed, unknown

CLOCK = terms.var("the time of the next send", INT)


class SymbolicEnvelope(NamedTuple):
    """A message with the indexes of its sender and its receiver."""

    route: Route
    sender: Term
    to: Term
    message: Value
    time: Term | None  # of its send; None unless the network keeps the order

    @property
    def content(self) -> tuple[Term, ...]:
        """The terms that tell it from the other messages between the same two nodes."""
        return (*self.message.leaves, self.time) if self.time else self.message.leaves

    @property
    def keys(self) -> tuple[Term, ...]:
        return self.sender, self.to, *self.content


class SymbolicSend(NamedTuple):
    """A send of a step: `weight` envelopes for each value of `over` that satisfies `guard`."""

    over: tuple[Term, ...]
    guard: Term
    weight: Term
    sender: Value
    to: Value
    message: Value
    is_in_order: bool  # nothing else in its channel is sent in another iteration of a loop

    def replace(self, changes: Mapping[Term, Term]) -> "SymbolicSend":
        guard, weight = build.replace(self.guard, changes), build.replace(self.weight, changes)
        sender, to, message = (x.replace(changes) for x in (self.sender, self.to, self.message))
        return self._replace(guard=guard, weight=weight, sender=sender, to=to, message=message)


def expect_encodable(network: Network) -> None:
    """Refuses a network whose combination of traits has no encoding here."""
    if network.keeps_order and network.keeps_copies:
        raise OutsideSubset(
            f"A proof has no encoding for the network {network.name}, which both keeps the order "
            "of messages and duplicates them. Use check, or another network."
        )


def traffic_of(vocabulary: Vocabulary, route: Route, prefix: str = "") -> Term:
    """The variable of a route: a map from the keys of an envelope to its `amount`."""
    cls, sender, to = route
    namesakes = [each.cls for each in vocabulary.routes if each.cls.__name__ == cls.__name__]
    primes = "'" * list(dict.fromkeys(namesakes)).index(cls)
    name = f"{prefix}{cls.__name__}{primes} from {sender.info.name} to {to.info.name}"
    keys = [INT, INT, *sorts(vocabulary.shape(route))]
    if vocabulary.keeps_order:
        keys.append(INT)
    return terms.var(name, terms.map_sort(keys, BOOL if vocabulary.keeps_copies else INT))


def any_envelope(vocabulary: Vocabulary, route: Route) -> SymbolicEnvelope:
    """An envelope whose keys are fresh variables."""
    time = fresh(INT) if vocabulary.keeps_order else None
    return SymbolicEnvelope(route, fresh(INT), fresh(INT), unknown(vocabulary.shape(route)), time)


def amount(vocabulary: Vocabulary, envelope: SymbolicEnvelope, prefix: str = "") -> Term:
    """How many such envelopes are in flight or, if the network keeps copies, whether one is."""
    return build.select(traffic_of(vocabulary, envelope.route, prefix), *envelope.keys)


def total(vocabulary: Vocabulary, conditions: Sequence[Term]) -> Term:
    """The amount that one envelope for each true condition makes."""
    if vocabulary.keeps_copies:
        return or_(*conditions)
    return build.add(*(ite(each, ONE, ZERO) for each in conditions))


def is_there(amount: Term) -> Term:
    return amount if amount.sort == BOOL else build.lt(ZERO, amount)


def _beside(vocabulary: Vocabulary, envelope: SymbolicEnvelope) -> Iterator[SymbolicEnvelope]:
    """Yields an arbitrary envelope of each class of message between the same two nodes."""
    for route in vocabulary.routes:
        if route.ends == envelope.route.ends:
            yield any_envelope(vocabulary, route)._replace(sender=envelope.sender, to=envelope.to)


def well_formed(vocabulary: Vocabulary) -> Iterator[Term]:
    """Yields the type invariant of the network's variables."""
    for route in vocabulary.routes:
        envelope = any_envelope(vocabulary, route)
        copies = amount(vocabulary, envelope)
        ends = (route.sender.has(envelope.sender), route.to.has(envelope.to))
        is_past = build.lt(envelope.time, CLOCK) if envelope.time else TRUE
        valid = and_(*ends, is_well_formed(envelope.message), is_past)
        yield forall(envelope.keys, implies(is_there(copies), valid))
        if not vocabulary.keeps_copies:
            is_single = build.le(copies, ONE) if envelope.time else TRUE
            yield forall(envelope.keys, and_(build.nonneg(copies), is_single))
        if not envelope.time:
            continue
        for other in _beside(vocabulary, envelope):  # No two in a channel have the same time.
            other = other._replace(time=envelope.time)
            same = build.all_equal(envelope.keys, other.keys) if other.route == route else FALSE
            both = and_(is_there(copies), is_there(amount(vocabulary, other)))
            yield forall((*envelope.keys, *other.message.leaves), implies(both, same))


def empty(state: SymbolicState) -> None:
    vocabulary = state.vocabulary
    for route in vocabulary.routes:
        traffic = traffic_of(vocabulary, route)
        state.traffic[traffic] = build.blank(traffic.sort)
    state.traffic[CLOCK] = ZERO


def is_next(vocabulary: Vocabulary, envelope: SymbolicEnvelope) -> Term:
    """Whether no earlier message of its channel keeps this one from arriving."""
    earlier = [
        exists(x.content, and_(is_there(amount(vocabulary, x)), build.lt(x.time, envelope.time)))
        for x in _beside(vocabulary, envelope)
        if x.time and envelope.time
    ]
    return not_(or_(*earlier))


def remove(state: SymbolicState, envelope: SymbolicEnvelope) -> None:
    vocabulary = state.vocabulary
    other = any_envelope(vocabulary, envelope.route)
    old, is_it = amount(vocabulary, other), build.all_equal(other.keys, envelope.keys)
    new = (
        and_(old, not_(is_it)) if vocabulary.keeps_copies else build.sub(old, ite(is_it, ONE, ZERO))
    )
    state.traffic[traffic_of(vocabulary, envelope.route)] = build.lam(other.keys, new)


def after_sends(state: SymbolicState, sends: Sequence[SymbolicSend]) -> dict[Term, Term]:
    """The new value of each variable of the network, once a step's sends are added."""
    vocabulary, after = state.vocabulary, dict(state.traffic)
    clock, system = after.pop(CLOCK, CLOCK), vocabulary.system
    for number, sent in enumerate(sends):
        assert isinstance(sent.sender.shape, NodeOf) and isinstance(sent.to.shape, IdOf)
        route = Route(family(sent.message.shape), sent.sender.shape.role, sent.to.shape.role)
        if system.drops_on_send and system.network.keeps_order:
            _empty_queue(state, sent, route, after)
        if (leaves := vocabulary.admit(route, sent.message)) is None:
            continue
        time = build.add(clock, const(number)) if vocabulary.keeps_order else None
        message = Value(vocabulary.shape(route), leaves)
        envelope = SymbolicEnvelope(route, sent.sender.term, sent.to.term, message, time)
        keys, traffic = any_envelope(vocabulary, route).keys, traffic_of(vocabulary, route)
        is_it = and_(sent.guard, build.all_equal(keys, envelope.keys))
        if system.drops_on_send:
            is_it = and_(is_it, not_(state.flag(route.to, "crashed", sent.to.term)))
        old = build.select(after.get(traffic, traffic), *keys)
        if vocabulary.keeps_copies:
            after[traffic] = build.lam(keys, or_(old, exists(sent.over, is_it)))
        else:
            added = build.sum_(sent.over, is_it, sent.weight)
            after[traffic] = build.lam(keys, build.add(old, added))
    if vocabulary.keeps_order:
        after[CLOCK] = build.add(clock, const(len(sends)))
        vocabulary.has_unordered_sends |= not all(sent.is_in_order for sent in sends)
    return after


def _empty_queue(
    state: SymbolicState, sent: SymbolicSend, route: Route, after: dict[Term, Term]
) -> None:
    """Empties the channel of a send if the receiver is down for good, as the explorer does."""
    vocabulary = state.vocabulary
    for other in (each for each in vocabulary.routes if each.ends == route.ends):
        envelope, traffic = any_envelope(vocabulary, other), traffic_of(vocabulary, other)
        is_same = build.all_equal((envelope.sender, envelope.to), (sent.sender.term, sent.to.term))
        is_down = state.flag(other.to, "crashed", envelope.to)
        is_emptied = and_(is_down, exists(sent.over, and_(sent.guard, is_same)))
        old = build.select(after.get(traffic, traffic), *envelope.keys)
        after[traffic] = build.lam(envelope.keys, ite(is_emptied, ZERO, old))
