"""Generated specs that tempt each reduction for messages to go wrong.

A seed decides a small program for each step. The programs collect quorums, ignore stale mail,
repeat themselves, read shared state, lose their memory in a crash and raise. The properties read
some fields only on a rare branch. The peers are symmetric, since no program orders their ids.
"""

import random
from typing import NamedTuple

from checker import Budget, Id, Message, Node, Role, Spec, action, budget, constraint, ghost
from checker import initial, invariant, joint, on, on_recover, role, shared, step_property, volatile

FIELDS = ("shown", "phase", "kept", "lost")


class Ask(Message):
    value: int


class Tell(Message):
    value: int
    about: Id


class Done(Message):
    value: int


KINDS = (Ask, Tell, Done)  # a handler sends only later ones, so that every exchange ends


class Plan(NamedTuple):
    programs: dict  # by the name of the step, for the hub and for a peer
    meeting: tuple | None
    reads: tuple  # what the invariant reads, each only if the one before has its value
    bad_step: tuple | None
    bound: tuple | None
    settings: dict


def plan_of(seed):
    rng = random.Random(seed)
    settings = _settings(rng)
    oddity = rng.choice([0.03, 0.1, 0.25])
    programs = {}
    for is_hub in True, False:
        sends = [_send(rng, KINDS[: 2 + (not is_hub)], oddity) for _ in range(rng.choice([1, 1, 2]))]
        opening = [("spend",), *_program(rng, (), oddity), *sends]
        programs["open", is_hub] = opening if is_hub or rng.random() < 0.3 else None
        repeats = KINDS if settings["network"] == "duplicating" or settings["capacity"] else ()
        programs["idle", is_hub] = _program(rng, repeats, oddity) if rng.random() < 0.35 else None
        programs["recover", is_hub] = _program(rng, KINDS[2:], oddity) if rng.random() < 0.3 else ()
        programs["start", is_hub] = [("set", "kept", "choice")] if rng.random() < 0.08 else ()
        for at, kind in enumerate(KINDS):
            programs[kind, is_hub] = _program(rng, KINDS[at + 1 :], oddity)
            if at < 2 and rng.random() < 0.5:
                programs[kind, is_hub].append(_send(rng, KINDS[at + 1 :], oddity))
    meeting = _term(rng, 0.4), _program(rng, KINDS[2:], 0)
    return Plan(
        programs,
        meeting if rng.random() < oddity else None,
        (("all", "shown", None), *(_term(rng, oddity) for _ in range(rng.randrange(3)))),
        tuple(_term(rng, oddity) for _ in range(3)) if rng.random() < 0.2 else None,
        tuple(_term(rng, oddity) for _ in range(2)) if rng.random() < 0.15 else None,
        settings,
    )


def _settings(rng):
    faults = [{}] * 3 + [{"loss": 1}, {"crashes": 1}, {"crashes": 1}, {"partitions": 1}]
    faults += [{"crashes": 1, "recovery": False}, {"loss": 1, "crashes": 1}]
    return {
        "network": rng.choice(["unordered", "fifo", "duplicating"]),
        "capacity": rng.choice([None] * 6 + [1, 2]),
        "peers": rng.choice([1, 1, 2, 2, 2, 3]),
        "turns": rng.choice([1, 1, 2]),
        **rng.choice(faults),
    }


def _operand(rng, oddity):
    if rng.random() < oddity:
        return rng.choice(["flag", "down", "choice"])
    return rng.choice([0, 1, 1, 2, "input", "input", "heard", rng.choice(FIELDS)])


def _send(rng, kinds, oddity):
    to = rng.choice(["sender", "sender", "hub", "peers", "peers", "self", "about"])
    return "send", rng.choice(kinds), to, _operand(rng, oddity)


def _program(rng, kinds, oddity):
    program = []
    for _ in range(rng.randrange(4)):
        field, operand = rng.choice(FIELDS), _operand(rng, oddity)
        verbs = ["set"] * 4 + ["stop_if", "stop_unless", "stop_unless", "require", "collect", "add"]
        verb = rng.choice(["note", "raise", "forget"] if rng.random() < oddity else verbs)
        is_send = kinds and rng.random() < 0.2
        program.append(_send(rng, kinds, oddity) if is_send else (verb, field, operand))
    return program


def _term(rng, oddity):
    if rng.random() < oddity:
        return rng.choice([("mail", rng.choice(KINDS), 1), ("peers", "crashed", 1)])
    return rng.choice(["hub", "peers"]), rng.choice(FIELDS), rng.randrange(3)


def run(node, program, given=0, sender=None, about=None):
    node.require(program is not None)
    sender = sender or node.id
    for verb, *arguments in program:
        if verb == "spend":
            node.spec.turns.spend()
        elif verb == "send":
            kind, to, operand = arguments
            message = kind(value_of(node, operand, given), *[sender] * (kind is Tell))
            node.broadcast(receivers(node, to, sender, about or sender), message)
        elif not goes_on(node, verb, arguments[0], value_of(node, arguments[1], given), sender):
            return


def goes_on(node, verb, field, value, sender):
    if verb == "set":
        setattr(node, field, value)
    elif verb == "add":
        setattr(node, field, min(getattr(node, field) + 1, 2))
    elif verb == "require":
        node.require(getattr(node, field) <= value)
    elif verb == "collect":
        node.heard.add(sender)
        return len(node.heard) >= value
    elif verb == "forget":
        node.heard = set()
    elif verb == "note":
        node.spec.notes.add(value)
    elif verb == "raise" and getattr(node, field) == value + 1:
        raise ValueError(field)
    elif verb.startswith("stop"):
        return (getattr(node, field) == value) != (verb == "stop_if")
    return True


def value_of(node, operand, given):
    if operand == "choice":
        return node.choose([0, 1])
    if operand == "flag":
        return node.spec.flag
    if operand == "down":
        return int(node.spec.hub[0].crashed)
    if operand == "heard":
        return min(len(node.heard), 2)
    if operand == "input":
        return given
    return operand if isinstance(operand, int) else getattr(node, operand)


def receivers(node, to, sender, about):
    if to in ("hub", "peers"):
        return getattr(node.spec, to).ids
    return [{"sender": sender, "about": about, "self": node.id}[to]]


def matches(spec, terms):
    """Later terms are read only on the rare branch where the earlier ones are true."""
    return all(value in (total(spec, owner, what), None) for owner, what, value in terms)


def total(spec, owner, what):
    if owner == "mail":
        return len(spec.in_flight(what))
    roles = (spec.hub, spec.peers) if owner == "all" else (getattr(spec, owner),)
    return sum(sum(getattr(node, what) for node in nodes) for nodes in roles)


def build(plan):
    class Member(Node):
        shown: int = 0
        phase: int = 0
        kept: int = 0
        lost: int = volatile(0)
        heard: set[Id] = volatile(set())

        def program(self, name):
            return plan.programs[name, isinstance(self, Hub)]

        @initial
        def start(self):
            run(self, self.program("start"))

        @action
        def open(self):
            run(self, self.program("open"))

        @action
        def idle(self):
            run(self, self.program("idle"))

        @on
        def on_ask(self, msg: Ask, sender):
            run(self, self.program(Ask), msg.value, sender)

        @on
        def on_tell(self, msg: Tell, sender):
            run(self, self.program(Tell), msg.value, sender, msg.about)

        @on
        def on_done(self, msg: Done, sender):
            run(self, self.program(Done), msg.value, sender)

        @on_recover
        def recover(self):
            run(self, self.program("recover"))

    class Hub(Member): ...

    class Peer(Member): ...

    class Tempting(Spec):
        hub: Role[Hub] = role(1)
        peers: Role[Peer] = role(2)
        turns: Budget = budget(1)
        flag: int = shared(0)
        notes: set[int] = ghost(set())

        @joint
        def meet(self):
            self.require(plan.meeting is not None and not self.flag)
            term, program = plan.meeting
            self.require(total(self, *term[:2]) <= term[2])
            self.flag = 1
            run(self.choose([*self.hub, *self.peers]), program)

        @invariant
        def reads(self):
            return matches(self, plan.reads) or True

        @step_property
        def no_bad_step(self, before):
            terms = plan.bad_step
            return not (terms and matches(before, terms[:1]) and matches(self, terms[1:]))

        @constraint
        def bounded(self):
            return not (plan.bound and total(self, "all", "shown") and matches(self, plan.bound))

    return Tempting
