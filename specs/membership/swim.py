"""SWIM with suspicion and round-robin probes, after Das, Gupta and Motivala (2002)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

from checker import Id, Node, Role, RunStats, Spec, because, bug, end_of_run
from checker import eventually_always, fair, ghost, invariant, joint, measure, milestone, on
from checker import param, role, step_property, volatile, witness
from checker.specs.membership.swim_messages import Ack, Packet, Ping, PingReq, Probe, Status, Update


class Member(Node["Swim"]):
    """A member of the group, which probes the others and keeps a belief about each."""

    view: dict[Id, Update] = {}  # a member with no entry is alive at incarnation 0
    sends_left: dict[Id, int] = volatile({})  # how often each update is still to be piggybacked
    periods_left: dict[Id, int] = volatile({})  # how long each suspect has until it is confirmed
    order: list[Id] = volatile([])  # the members that it has probed, with the latest last
    probe: Probe | None = volatile(None)
    helpers: list[Id] = volatile([])
    number: int = volatile(0)  # the sequence number of the current period
    unsettled: set[Probe] = volatile(set())  # ended probes to which a late answer may still come
    unaware_for: dict[Id, int] = ghost({})  # periods begun with a crashed member believed alive

    @fair
    @joint
    def start_period(self) -> None:
        """Begin a protocol period by pinging one member.

        All-to-all heartbeats cost each member more as the group grows. One probe in a period keeps
        the load constant, and some member still probes a crashed one soon.
        """
        self.require(self.probe is None and self.others_listed() > 0)
        self.age_suspicions()
        if self.others_listed() > 0:
            self.probe = Probe(self.id, self.pick_target(), self.number)
            self.expect_no_late_answer(self.probe)
            self.post(self.probe.target, Ping, self.probe)
        for member in self.spec.members:
            if member.crashed and self.belief(member.id).status is Status.ALIVE:
                self.unaware_for[member.id] = self.unaware_for.get(member.id, 0) + 1

    def expect_no_late_answer(self, probe: Probe) -> None:
        """The spec assumes that no message outlives the wrap of its sequence number."""
        if probe in self.unsettled:
            self.require(all(each.msg.probe != probe for each in self.spec.in_flight(Packet)))
            self.unsettled.remove(probe)

    def pick_target(self) -> Id:
        """Return the next member in a random round-robin order, which is drawn as it is needed."""
        self.order = [id for id in self.order if self.is_listed(id)]
        if len(self.order) < self.others_listed():
            target = self.draw(excluded=self.order)
        elif self.spec.reshuffle:
            self.order = []
            target = self.draw(excluded=[])
        else:
            target = self.order.pop(0)
        self.order.append(target)
        return target

    def draw(self, excluded: list[Id]) -> Id:
        """Return a random other member that is neither confirmed nor excluded."""
        id = self.choose(self.others)
        self.require(self.is_listed(id) and id not in excluded)
        return id

    @on
    def on_ping(self, msg: Ping, sender: Id) -> None:
        self.hear(msg.updates)
        self.post(sender, Ack, msg.probe)

    @on
    def on_ping_req(self, msg: PingReq) -> None:
        self.hear(msg.updates)
        self.post(msg.probe.target, Ping, msg.probe)

    @on
    def on_ack(self, msg: Ack) -> None:
        self.hear(msg.updates)
        if msg.probe.origin != self.id:
            self.post(msg.probe.origin, Ack, msg.probe)
        elif msg.probe == self.probe:
            self.end_probe()

    @fair
    @joint
    def time_out(self) -> None:
        """Ask other members to ping a silent target, and if that fails too, suspect it.

        The silence may be the fault of one link, which the helpers avoid. The target is only
        suspected, and not yet confirmed, so that it has time to refute the suspicion.
        """
        probe = self.choose([self.probe] if self.probe else [])
        self.require(not self.may_be_answered(probe))
        if not self.helpers and (helpers := self.pick_helpers(probe.target)):
            self.helpers = helpers
            for helper in helpers:
                self.post(helper, PingReq, probe)
        else:
            self.end_probe()
            self.suspect(probe.target)

    def may_be_answered(self, probe: Probe) -> bool:
        """Whether an answer is on its way. The spec assumes that a timeout waits for one."""
        return any(
            each.msg.probe == probe
            for kind, sender, to in self.hops(probe.target)
            if not self.has_crashed(to)
            for each in self.spec.in_flight(kind, sender=sender, to=to)
        )

    def hops(self, target: Id) -> Iterator[tuple[type[Packet], Id, Id]]:
        for helper in self.helpers:
            yield from ((PingReq, self.id, helper), (Ack, helper, self.id))
        for pinger in self.helpers or [self.id]:
            yield from ((Ping, pinger, target), (Ack, target, pinger))

    def pick_helpers(self, target: Id) -> list[Id]:
        """Return `--helpers` random members besides the target, or as many as there are."""
        available = self.others_listed() - int(self.is_listed(target))
        helpers: list[Id] = []
        for _ in range(min(self.spec.helpers, available)):
            helpers.append(self.draw(excluded=[target, *helpers]))
        return helpers

    def suspect(self, id: Id) -> None:
        self.learn(replace(self.belief(id), status=Status.SUSPECT))
        if self.has_crashed(id):
            self.spec.detected = True

    def end_probe(self) -> None:
        if self.probe and len(self.helpers) > 1:
            self.unsettled.add(self.probe)
        self.number = (self.number + 1) % self.spec.sequence_numbers
        self.probe, self.helpers = None, []

    def post(self, to: Id, kind: type[Packet], probe: Probe) -> None:
        self.send(to, kind(probe, self.piggyback()))

    def age_suspicions(self) -> None:
        for id, left in sorted(self.periods_left.items()):
            if left:
                self.periods_left[id] = left - 1
            else:
                self.learn(replace(self.belief(id), status=Status.CONFIRMED))

    def hear(self, updates: tuple[Update, ...]) -> None:
        """Take in piggybacked updates, and refute a suspicion of this member itself.

        Updates arrive in any order. Only the suspect raises its incarnation, so a higher one proves
        that it was alive after the suspicion began.
        """
        for update in updates:
            if update.member != self.id:
                self.learn(update)
            elif update.status is Status.SUSPECT and self.is_news(update):
                self.adopt(self.refutation())

    def refutation(self) -> Update:
        own = self.belief(self.id)
        return Update(self.id, Status.ALIVE, own.incarnation + 1, own.refutations + 1)

    def is_news(self, update: Update) -> bool:
        return update.overrides(self.belief(update.member))

    def learn(self, update: Update) -> None:
        if self.is_news(update):
            self.adopt(update)

    def adopt(self, update: Update) -> None:
        id = update.member
        self.view[id] = update
        self.sends_left[id] = self.spec.rounds()
        self.periods_left.pop(id, None)
        if update.status is Status.SUSPECT:
            self.periods_left[id] = self.spec.rounds()
        if update.status is not Status.ALIVE:
            self.unaware_for.pop(id, None)

    def piggyback(self) -> tuple[Update, ...]:
        """Return the updates that were sent least often, and count this send of them."""
        left = self.sends_left
        chosen = sorted(left, key=lambda id: (-left[id], id))[: self.spec.piggyback]
        for id in chosen:
            left[id] -= 1
            if not left[id]:
                del left[id]
        return tuple(self.view[id] for id in sorted(chosen))

    def belief(self, id: Id) -> Update:
        return self.view.get(id) or Update(id)

    def is_listed(self, id: Id) -> bool:
        return self.belief(id).status is not Status.CONFIRMED

    def others_listed(self) -> int:
        """Return how many other members it has not confirmed."""
        return len(self.others) - sum(not self.is_listed(id) for id in self.view)

    def has_crashed(self, id: Id) -> bool:
        return self.spec.members[id].crashed

    @invariant
    def own_incarnation(self) -> bool:
        """Only a member raises its own incarnation: nobody knows of a higher one than it does."""
        return all(
            update.incarnation <= self.spec.members[id].belief(id).incarnation
            for id, update in self.view.items()
            if update.incarnation
        )

    @step_property
    def newer_news_wins(self, before: Self) -> bool:
        """A denial beats the suspicion that it answers, and no later one. Confirm beats both."""
        return all(
            self.belief(id).true_order() >= old.true_order()
            or because(f"{self.id} gave up what it knew of {id} for older news.")
            for id, old in before.view.items()
        )

    @invariant
    def bounded_detection(self) -> bool:
        """With m others, a member suspects a crash in m periods, or 2m - 1 if it reshuffles."""
        others = len(self.spec.members) - 1
        bound = 2 * others - 1 if self.spec.reshuffle else others
        return all(periods <= bound for periods in self.unaware_for.values())

    @witness
    def a_denial_is_believed(self) -> bool:
        """A member hears that a suspect is alive after all."""
        return any(u.status is Status.ALIVE for id, u in self.view.items() if id != self.id)

    @witness
    def a_helper_gets_through(self) -> bool:
        """A helper passes on the answer of a member that seemed silent."""
        acks = (self.spec.in_flight(Ack, sender=helper, to=self.id) for helper in self.helpers)
        return any(each.msg.probe == self.probe for envelopes in acks for each in envelopes)


class Swim(Spec):
    """Each member probes one other in a period, and news of failures is piggybacked on the probes.

    Assumes a fixed group, and that a crash is for good. Members' periods are not in step, and a
    timeout fires only if a message was lost or a member has crashed.

    An exhaustive check is still practical with --crashes 0 --loss 2, also with --reshuffle. The
    safety properties alone also finish with --crashes 0 --loss 3.
    """

    members: Role[Member] = role(3, "Members of the group.", min=2)
    helpers: int = param(2, "Members that are asked to ping a silent one.", min=0)
    piggyback: int = param(6, "The most updates on one message.", min=1)
    spread: int = param(1, "Times log2(members): sends of an update, periods of suspicion.", min=1)
    reshuffle: bool = param(False, "A member takes a new order for each pass over the group.")
    sequence_numbers: int = param(2, "Sequence numbers, after which they wrap around.", min=2)
    periods: int = param(30, "Periods for each member in a simulated run.", min=1)
    detected: bool = ghost(False)
    crashes = 1
    loss = 1
    recovery = False

    def rounds(self) -> int:
        return self.spread * (len(self.members).bit_length() - 1)

    @eventually_always
    def completeness(self) -> bool:
        """In the end every live member has confirmed every crash."""
        gone = [each.id for each in self.members if each.crashed]
        return all(each.crashed or not each.is_listed(id) for id in gone for each in self.members)

    @measure
    def messages_per_member_and_period(self, run: RunStats) -> float | None:
        """The load on a member, which does not grow with the group."""
        periods = run.count("start_period")
        return run.sent() / periods if periods else None

    @milestone
    def time_to_detect(self, run: RunStats) -> float | None:
        """From the first crash until a probe finds a crashed member. A period takes about 3."""
        return since_crash(run) if self.detected else None

    @milestone
    def time_to_tell_all(self, run: RunStats) -> float | None:
        """From the first crash until every live member has confirmed it."""
        return since_crash(run) if self.detected and self.completeness() else None

    @end_of_run
    def enough_periods(self, run: RunStats) -> bool:
        return run.count("start_period") >= self.periods * len(self.members)


def since_crash(run: RunStats) -> float | None:
    crash = run.first("crash")
    return None if crash is None else run.time - crash


@bug(Swim, "no-incarnation", crashes=0, loss=2, spread=2)
class NoIncarnation(Member):
    """With no numbers to order them, an old suspicion undoes the denial that answered it."""

    def refutation(self) -> Update:
        return replace(super().refutation(), incarnation=0)

    def is_news(self, update: Update) -> bool:
        return self.is_listed(update.member) and update.status != self.belief(update.member).status


@bug(Swim, "random-probes", loss=0, reshuffle=True, properties=["bounded_detection"])
class RandomProbes(Member):
    """Each target is drawn afresh, so a crashed member can be passed over any number of times."""

    def pick_target(self) -> Id:
        return self.draw(excluded=[])


@bug(Swim, "accuracy", "false claim", crashes=0, loss=2, properties=["accuracy"])
class ClaimsAccuracy(Member):
    """The false claim that no live member is declared dead. Its denial can come too late."""

    @invariant
    def accuracy(self) -> bool:
        """Only a crashed member is confirmed."""
        return all(
            self.is_listed(id) or self.has_crashed(id) or because(f"{id} is up.")
            for id in self.view
        )
