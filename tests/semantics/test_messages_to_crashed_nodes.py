"""A message that is sent to a node that is down for good is dropped at once, in every engine."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from checker import (
    Message,
    Node,
    Role,
    Spec,
    action,
    check,
    fair,
    ghost,
    invariant,
    joint,
    on,
    on_send,
    proper_end,
    prove,
    role,
    simulate,
    step_property,
    to_text,
    verify,
)
from checker.explorer import engine, reference
from checker.language.network import NETWORKS
from checker.language.system import System
from tests.support import both_orders, kernel_search, reachable
from tests.support.generated import blueprints, build
from tests.support.mirror import Mirror

draining = pytest.mark.parametrize("network", ["unordered", "fifo"])


class Note(Message): ...


class Mourner(Node["Wake"]):
    """It writes only once the reader is down."""

    has_written: bool = False
    sent: int = ghost(0)

    @fair
    @action
    def write(self):
        self.require(not self.has_written and self.spec.reader[0].crashed)
        self.has_written = True
        self.broadcast(Reader, Note())
        self.broadcast(Reader, Note())

    @on_send
    def count(self, msg, to):
        self.sent += 1


class Reader(Node):
    @on
    def read(self, msg: Note): ...


class Wake(Spec):
    reader: Role[Reader] = role(1)
    writer: Role[Mourner] = role(1, can_crash=False)
    crashes = 1

    @invariant
    def is_quiet(self):
        return not self.in_flight()

    @step_property
    def writing_shows(self, before):
        has_written = self.writer[0].has_written and not before.writer[0].has_written
        return not has_written or bool(self.in_flight())


class Beater(Node):
    @fair
    @action
    def beat(self):
        self.require(self.spec.reader[0].crashed)
        self.broadcast(Reader, Note())


class Heartbeats(Spec):
    reader: Role[Reader] = role(1)
    writer: Role[Beater] = role(1, can_crash=False)
    crashes = 1

    @proper_end
    def is_up(self):
        return not self.reader[0].crashed


class Card(Message): ...


class Greeter(Node):
    """It writes twice, whoever is down."""

    turn: int = 0

    @action
    def greet(self):
        self.require(self.turn == 0)
        self.turn = 1
        self.broadcast(Collector, Card())

    @action
    def remind(self):
        self.require(self.turn == 1)
        self.turn = 2
        self.broadcast(Collector, Note())


class Collector(Reader):
    has_card: bool = False

    @on
    def collect(self, msg: Card):
        self.has_card = True


class Greetings(Spec):
    reader: Role[Collector] = role(1)
    writer: Role[Greeter] = role(1, can_crash=False)
    crashes = 1

    @step_property
    def cards_outlast_reminders(self, before):
        is_reminder = self.writer[0].turn == 2 and before.writer[0].turn == 1
        return not is_reminder or len(self.in_flight(Card)) == len(before.in_flight(Card))

    @invariant
    def the_reminder_follows(self):
        has_reminded = self.writer[0].turn == 2
        return not (has_reminded and self.in_flight(Card)) or bool(self.in_flight(Note))


class Waiter(Mourner):
    gave_up: bool = False

    @fair
    @joint
    def time_out(self):
        self.require(self.has_written and not self.gave_up and not self.spec.in_flight())
        self.gave_up = True


class Vigil(Spec):
    reader: Role[Reader] = role(1)
    writer: Role[Waiter] = role(1, can_crash=False)
    crashes = 1

    @invariant
    def is_patient(self):
        return not self.writer[0].gave_up


@draining
@pytest.mark.parametrize("capacity", [None, 1])
def test_it_takes_no_room_and_hooks_still_run(network, capacity):
    settings = {"network": network, "capacity": capacity}
    assert reachable(Wake, "sent", **settings) == {0, 2}
    for reduce in True, False:
        result = check(Wake, properties="is_quiet", reduce=reduce, **settings)
        assert (result.verdict, result.states, result.stalls) == ("holds", 3, 0)
    found = simulate(Wake, properties="writing_shows", runs=5, **settings).counterexample
    assert [step.name for step in found.steps] == ["crash", "write"]
    assert not simulate(Wake, properties="is_quiet", runs=5, **settings).counterexample


@pytest.mark.parametrize("settings", [{"recovery": True}, {"network": "duplicating"}], ids=str)
def test_it_stays_if_the_node_may_recover_or_the_network_drops_nothing(settings):
    for run in check, simulate:
        found = run(Wake, properties="is_quiet", **settings).counterexample
        assert found.steps[-1].sends and not found.steps[-1].dropped
    assert check(Wake, properties="writing_shows", **settings)


def test_an_unordered_network_keeps_the_messages_from_before_the_crash():
    assert check(Greetings, properties="cards_outlast_reminders")


@pytest.mark.parametrize("run", [check, simulate])
def test_a_queue_never_has_a_gap_since_the_messages_ahead_go_too(run):
    assert not run(Greetings, properties="the_reminder_follows", network="fifo").counterexample
    found = run(Greetings, properties="cards_outlast_reminders", network="fifo").counterexample
    assert [step.name for step in found.steps] == ["greet", "crash", "remind"]
    assert found.causes == (0, 1, 2) and not found.states[-1].in_flight
    assert [(x.sent, x.gone, x.is_dropped) for x in found.lifetimes] == [(1, 3, True), (3, 3, True)]


@settings(max_examples=15)
@given(blueprints, st.sampled_from(["unordered", "fifo"]))
def test_drop_steps_alone_reach_every_state_too(plan, network):
    options = {"network": network, "crashes": 1, "recovery": False, "turns": 2}
    spec = build(plan._replace(bound=None))
    system, keeping = System(spec, options), System(spec, options)
    keeping.drops_on_send = False
    by_steps, _, is_whole = kernel_search(keeping, max_states=1_500)
    assume(is_whole)
    states = set(kernel_search(system)[0])
    assert states == set(reference.explore(system).depths)
    assert set(map(repr, states)) <= set(map(repr, by_steps))


@draining
def test_endless_sends_make_no_states_and_hide_no_deadlock(network):
    system = System(Heartbeats, {"network": network})
    graph = reference.explore(system)
    assert len(graph.depths) == 2 and set(kernel_search(system)[0]) == set(graph.depths)
    assert graph.violations == {"no_deadlock": 1}
    for run in check, simulate:
        assert run(Heartbeats, properties="no_deadlock", network=network).counterexample.is_deadlock


@both_orders
def test_a_counterexample_shows_the_send_and_blames_the_crash(search):
    class Blind(Mourner):
        @action
        def write(self):
            self.require(not self.has_written)
            self.has_written = True
            self.broadcast(Reader, Note())

    class Unaware(Wake):
        writer: Role[Blind] = role(1, can_crash=False)

    result = check(Unaware, properties="writing_shows", search=search)
    found = result.counterexample
    assert [step.name for step in found.steps] == ["crash", "write"] and found.causes == (0, 1)
    assert len(found.steps[1].sends) == 1 and found.steps[1].dropped == found.steps[1].sends
    assert [(x.sent, x.taken, x.gone) for x in found.lifetimes] == [(2, (), 2)]
    assert "sends Note() to reader 0" in to_text(result)


@pytest.mark.parametrize(("spec", "name"), [(Vigil, "is_patient"), (Wake, "writing_shows")])
def test_a_counterexample_that_depends_on_the_drop_replays(spec, name, tmp_path):
    assert check(spec, properties=name, trace=tmp_path / "run.jsonl").counterexample
    verdicts = {x.name: x.verdict for x in verify(tmp_path / "run.jsonl", spec=spec).properties}
    assert (verdicts[name], verdicts["conformance"]) == ("violated", "holds")


def test_a_proof_drops_the_same_messages():
    sizes = {"reader": 1, "writer": 1}
    assert prove(Wake, properties="is_quiet", **sizes).verdict == "holds"
    assert prove(Wake, properties="writing_shows", **sizes).verdict == "violated"
    assert prove(Wake, properties="is_quiet", recovery=True, **sizes).verdict == "violated"


@pytest.mark.parametrize("network", list(NETWORKS))
def test_the_formulas_agree_with_the_explorer(network):
    states = reference.explore(System(Greetings, {"network": network, "reader": 2})).depths
    mirror = Mirror(Greetings, network=network, reader=2)
    ways = [way for state in states for way in mirror.compare(state)]
    assert any(way.label.name == "remind" for way in ways)


@pytest.mark.parametrize("has_kept", [False, True])
def test_a_checkpoint_that_kept_such_messages_goes_on_keeping_them(has_kept, tmp_path, monkeypatch):
    options = {"crashes": 1, "recovery": False, "proposers": 1, "network": "fifo"}

    def keeping_messages(system, *arguments):
        system.drops_on_send = False
        return binding(system, *arguments)

    with monkeypatch.context() as patch:
        if has_kept:
            binding = engine.identity
            patch.setattr(engine, "identity", keeping_messages)
        assert check("paxos", checkpoint=tmp_path / "a", max_states=100, **options).checkpoint.saved
        whole = check("paxos", checkpoint=tmp_path / "b", **options)
    assert check("paxos", checkpoint=tmp_path / "a", max_states=200, **options).checkpoint.resumed
    resumed = check("paxos", checkpoint=tmp_path / "a", **options)
    assert resumed.checkpoint.resumed > 100
    assert (resumed.verdict, resumed.states, resumed.steps) == ("holds", whole.states, whole.steps)
