"""Generated specs that tempt each reduction for messages to go wrong.

A seed decides a small program for each step. The programs collect quorums, ignore stale mail,
repeat themselves, read shared state, lose their memory in a crash and raise. The properties read
some fields only on a rare branch. The peers are symmetric, since no program orders their ids.
"""

import random
from functools import partial
from typing import NamedTuple

from checker import Budget, Id, Message, Node, Role, Spec, action, budget, constraint, ghost
from checker import initial, invariant, joint, on, on_recover, role, shared, step_property, volatile

FIELDS = ("phase", "phase", "kept", "lost")  # what steps test and set, beside the visible `shown`
FEATURES = ("joint", "flag", "down", "choice", "heard", "note", "raise", "mail", "rare read")
FEATURES += ("step property", "constraint")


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
    """Each spec has a few features often and the others never, so that those few interact."""
    rng = random.Random(seed)
    features = {each for each in FEATURES if rng.random() < 0.25}
    settings, programs = _settings(rng), {}
    repeats = settings["network"] == "duplicating" or settings["capacity"]

    program = partial(_program, rng, features)
    for is_hub in True, False:
        opening = [_send(rng, KINDS, features) for _ in range(rng.choice([1, 2, 2, 3]))]
        is_opener = is_hub or rng.random() < 0.2
        programs["open", is_hub] = [("spend",), *opening] if is_opener else None
        programs["idle", is_hub] = program(repeats and KINDS, 0.4) if rng.random() < 0.3 else None
        programs["recover", is_hub] = program(KINDS[2:], 0.2) if rng.random() < 0.4 else ()
        starts = [(), [("set", "lost", 1)], [("set", "kept", "choice")]]
        programs["start", is_hub] = rng.choices(starts, [10, 5, 1])[0]
        for at, kind in enumerate(KINDS):
            programs[kind, is_hub] = program(KINDS[at + 1 :], 0.5)
    terms = [_term(rng, features) for _ in range(8)]
    return Plan(
        programs,
        (terms[0], program(KINDS[2:], 0.2)) if features & {"joint", "flag"} else None,
        (("all", "shown", None), *terms[1:3] * ("rare read" in features)),
        tuple(terms[3:6]) if "step property" in features else None,
        tuple(terms[6:]) if "constraint" in features else None,
        settings,
    )


def written(hub, peer, meeting=None, reads=(("all", "shown", None),), **settings):
    """A plan with these programs for the hub and for a peer. The other steps do nothing."""
    defaults = {"open": None, "idle": None, **dict.fromkeys(["recover", "start", *KINDS], ())}
    programs = {(name, True): each for name, each in (defaults | hub).items()}
    programs |= {(name, False): each for name, each in (defaults | peer).items()}
    meets = None if meeting is None else (("hub", "shown", 9), meeting)
    return Plan(programs, meets, reads, None, None, {"peers": 1, **settings})


def collecting(seed):
    """A plan in which the hub asks several peers, and so has the same mail from each."""
    rng = random.Random(seed)
    features = {"heard", *(each for each in FEATURES if rng.random() < 0.2)}
    program = partial(_program, rng, features)
    kinds = rng.choices([Done, Tell], [3, 1], k=rng.choice([1, 1, 2]))
    answers = [("send", kind, "hub", _operand(rng, features)) for kind in kinds]
    hub = {"open": [("spend",), ("send", Ask, "peers", 0)], Done: program()}
    hub |= {Tell: program([Done], 0.5), "idle": program() if rng.random() < 0.4 else None}
    settings = _settings(rng) | {"peers": rng.choice([2, 3, 3, 4]), "turns": 1}
    return written(hub, {Ask: program() + answers, Done: program()}, **settings)


def _program(rng, features, kinds=(), sends=0.0):
    guards = [_guard(rng, features)] if rng.random() < 0.6 else []
    commands = [_command(rng, features) for _ in range(rng.choice([0, 1, 1, 1, 2]))]
    sent = [_send(rng, kinds, features)] if kinds and rng.random() < sends else []
    return guards + commands + sent


def _settings(rng):
    faults = [{}] * 3 + [{"loss": 1}, {"crashes": 1}, {"crashes": 1}, {"partitions": 1}]
    faults += [{"crashes": 1, "recovery": False}, {"loss": 1, "crashes": 1}]
    return {
        "network": rng.choice(["unordered", "fifo", "duplicating"]),
        "capacity": rng.choice([None] * 5 + [1, 2, 2]),
        "peers": rng.choice([1, 1, 1, 2, 2, 3]),
        "turns": rng.choice([1, 1, 2]),
        **rng.choice(faults),
    }


def _operand(rng, features):
    odd = sorted(features & {"flag", "down", "choice", "heard"})
    return rng.choice([0, 1, 1, "input", rng.choice(FIELDS), *odd, *odd])


def _guard(rng, features):
    verb = rng.choice(["only_if", "only_if", "require"])
    if "heard" in features and rng.random() < 0.5:
        return rng.choice([("collect", None, 2), ("is_new", None, 0)])
    return verb, rng.choice([*FIELDS, *sorted(features & {"flag", "down"}) * 3]), rng.randrange(2)


def _command(rng, features):
    odd = sorted(features & {"note", "raise"}) + ["forget"] * ("heard" in features)
    verb = rng.choice(["set"] * 4 + ["show"] * 4 + ["flip", *odd])
    return verb, rng.choice(FIELDS), _operand(rng, features)


def _send(rng, kinds, features):
    to = rng.choice(["sender", "hub", "peers", "peers", "self", "about"])
    return "send", rng.choice(kinds), to, _operand(rng, features)


def _term(rng, features):
    if "mail" in features and rng.random() < 0.5:
        return "mail", rng.choice(KINDS), rng.randrange(2)
    field = rng.choice([*FIELDS, "shown", "shown", "shown", "crashed"])
    return rng.choice(["hub", "peers"]), field, rng.choice([0, 1, 1, 2])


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
    if verb == "only_if":
        return value_of(node, field, 0) == value
    if verb == "is_new":
        return sender not in node.heard and not node.heard.add(sender)
    if verb == "is_known":
        return sender in node.heard
    if verb == "collect":
        node.heard.add(sender)
        return len(node.heard) >= value
    if verb == "require":
        node.require(value_of(node, field, 0) == value)
    elif verb == "set":
        setattr(node, field, value)
    elif verb == "flip":
        setattr(node, field, 1 - getattr(node, field))
    elif verb == "show" and node.shown < 3:  # the first two values, in their order
        node.shown = 2 * node.shown + value + 1
    elif verb == "forget":
        node.heard = set()
    elif verb == "note":
        node.spec.notes.add(value)
    elif verb == "raise" and getattr(node, field):
        raise ValueError(field)
    return True


def value_of(node, operand, given):
    if operand == "choice":
        return node.choose([0, 1])
    if operand == "flag":
        return node.spec.flag
    if operand == "down":
        return int(node.spec.hub[0].crashed)
    if operand == "heard":
        return int(len(node.heard) > 1)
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
