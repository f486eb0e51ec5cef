"""Saved runs and logs, read as runs of their spec so that a search can go on from them."""

import itertools
import random
from functools import partial

import pytest

from checker import (
    Id,
    LogMap,
    Message,
    Node,
    Role,
    Spec,
    SpecError,
    action,
    check,
    ghost,
    on,
    role,
    verify,
)
from checker.explorer import reference
from checker.explorer.engine import explore
from checker.language.declare import SAFETY
from checker.language.network import NETWORKS
from checker.language.system import System
from checker.limits.interrupts import Stopped
from checker.limits.options import Options
from checker.loader import load_spec
from checker.runs.run import describe_run, states_along
from checker.runs.start import start_after
from checker.runs.walk import enabled_steps, random_walk
from checker.semantics.permutation import Permutation
from checker.semantics.runner import Runner
from checker.semantics.states import initial_states, is_initial, transitions
from checker.semantics.steps import Steps
from checker.verifier.formats.native import writer
from checker.verifier.options import VerifyOptions
from checker.verifier.recorded import parse_place, recorded_run
from tests.support import ROOT, safety_verdict, write_spec
from tests.verifier.logs import event, save, send

EXAMPLES = ROOT / "docs/examples"
WALKED = ["paxos", "raft", "two-phase-commit", "causal-multicast", "anti-entropy", "central-mutex"]
WALKED += [EXAMPLES / f"{name}.py" for name in ("conditional_write", "renewed_lease", "peterson")]
PINGS = """
@action
def tell(self):
    self.spec.tells.spend()
    self.x += 1
    self.broadcast(Peer, Ping(self.x))

@on
def told(self, msg: Ping):
    self.x = msg.n
"""
TELLS = "tells: Budget = budget(2)"
LOGS_ALL = {"format": 1, "unlogged": []}


def walk(system, rng, length):
    steps = Steps(Runner(system))
    first = rng.choice(list(itertools.islice(initial_states(steps), 10)))
    path = random_walk(first, partial(enabled_steps, steps), rng)
    return first, list(itertools.islice(path, length))


def saved(folder, system, first, path):
    """The file of a run as `--trace` writes it, and its lines after the header."""
    lines = list(writer.lines(system, describe_run(system, first, path)))
    return save(folder, [writer.header(system, None) | {"events": len(lines)}, *lines]), lines


def last_state(run):
    return states_along(run.first, run.path)[-1]


def as_in(system, run):
    ids = dict(zip(run.system.ids, system.ids, strict=True))
    return Permutation(run.system, ids).state(last_state(run))


def is_real(run):
    """Whether each step is one that the run's system offers."""

    def key(step):
        return step._replace(effect=step.effect._replace(choices=step.effect.picked))

    steps, states = Steps(Runner(run.system)), states_along(run.first, run.path)
    pairs = zip(states, run.path, strict=False)
    return all(x.target and key(x) in map(key, transitions(steps, state)) for state, x in pairs)


@pytest.fixture
def read(tmp_path):
    """Reads lines as a run of a spec of two peers. The header is line 1."""

    def read(lines, line=None, header=LOGS_ALL, node=PINGS, spec=TELLS, **settings):
        options = VerifyOptions(write_spec(tmp_path, node=node, spec=spec), settings=settings)
        run = recorded_run([save(tmp_path, [header, *lines])], line, options)
        assert is_real(run)
        return run

    return read


def tell(n, id=None, node=0):
    ping = send(f"peer {node}", f"peer {1 - node}", id or f"m{n}", {"type": "Ping", "n": n})
    return [event(f"peer {node}", "tell"), ping]


def take(n, name="receive"):
    return event("peer 1", name, id=f"m{n}")


def kinds(run):
    return [step.label.kind for step in run.path]


def in_flight(run):
    return [each.message[1] for each in last_state(run).messages(object, None, None)]


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("name", WALKED, ids=lambda name: getattr(name, "stem", name))
def test_a_saved_walk_reads_back_at_any_line(tmp_path, name, network):
    rng, spec = random.Random(f"{WALKED.index(name)} {network}"), load_spec(str(name))
    faults = {"loss": rng.choice([0, 2]), "crashes": rng.choice([1, 2])}
    faults |= {"partitions": rng.choice([0, 1]), "recovery": rng.choice([True, False])}
    system = System(spec, {"network": network, **faults})
    first, path = walk(system, rng, 20)
    file, lines = saved(tmp_path, system, first, path)
    for line in None, rng.randint(1, len(lines) + 1):
        run = recorded_run([file], line, VerifyOptions(spec))
        count = sum(x["event"] not in ("send", "state") for x in lines[: line and line - 1])
        got, wanted = as_in(system, run), states_along(first, path)[count]
        # A trace does not tell the loss of a message that cannot arrive from its drop.
        assert got.spent[0] <= wanted.spent[0]
        assert got._replace(spent=got.spent[1:]) == wanted._replace(spent=wanted.spent[1:])
        assert (run.doubt, run.liveness_doubt(), len(run.path)) == (None, None, count)
        assert run.system.budgets == system.budgets
        assert is_initial(Steps(Runner(run.system)), run.first)
        assert is_real(run)


@pytest.mark.parametrize(
    ("name", "bug", "settings"),
    [
        ("paxos", "small-quorum", {"acceptors": 2, "loss": 1, "network": "fifo"}),
        ("two-phase-commit", None, {"crashes": 1}),
        (EXAMPLES / "conditional_write.py", None, {}),
        (EXAMPLES / "renewed_lease.py", None, {}),
    ],
)
def test_a_search_goes_on_as_the_reference_does(tmp_path, name, bug, settings):
    spec = load_spec(str(name))
    system = System(spec, settings, bug)
    first, path = walk(system, random.Random(1), 8)
    run = recorded_run([saved(tmp_path, system, first, path)[0]], None, VerifyOptions(spec))
    system.start = states_along(first, path)[-1]
    names = [prop.name for prop in system.properties if prop.method.kind in SAFETY]
    graph, searched = reference.explore(system, names), run.new_system()
    start_after(searched, run.system, states_along(run.first, run.path))
    result = explore(searched, "demo", names, Options(threads=1, reduce=False), None)
    if graph.violations:
        found = result.counterexample
        assert len(found.steps) == graph.violations[found.property]
    else:
        assert (result.verdict, result.states) == (safety_verdict(graph, ""), len(graph.depths))


@pytest.mark.parametrize(
    ("name", "bug"),
    [("paxos", "count-duplicates"), ("anti-entropy", "no-timeout"), ("lamport-mutex", None)],
)
def test_a_counterexample_is_written_after_the_run_that_it_continues(tmp_path, name, bug):
    file, joined = tmp_path / "first.jsonl.gz", tmp_path / "joined.jsonl"
    settings = {} if bug else {"loss": 1, "nodes": 2}
    found = check(name, bug=bug, trace=file, threads=1, **settings).counterexample
    whole = recorded_run([file], None, VerifyOptions())
    assert (whole.doubt, len(whole.path)) == (None, len(found.steps))
    run = recorded_run([file], 5, VerifyOptions())
    system = run.new_system()
    start_after(system, run.system, states_along(run.first, run.path))
    result = explore(system, name, [found.property], Options(threads=1), None)
    writer.write_counterexample(joined, system, result, result.counterexample, run)
    verdicts = {each.name: each.verdict for each in verify(joined).properties}
    assert (verdicts[found.property], verdicts["conformance"]) == ("violated", "holds")
    steps = len(recorded_run([joined], None, VerifyOptions()).path)
    assert steps == len(run.path) + len(result.counterexample.steps)


@pytest.mark.parametrize(
    ("folder", "spec"),
    [("paxos", "paxos"), ("lock", "ricart-agrawala"), ("causal", "causal-multicast")],
)
def test_the_logs_of_real_programs_determine_their_last_state(folder, spec):
    run = recorded_run([ROOT / f"traces/samples/{folder}-good"], None, VerifyOptions(spec))
    assert run.doubt is None
    assert is_real(run)
    with pytest.raises(SpecError, match=rf"{folder}-bad.*jsonl:\d+: The log does not fit"):
        recorded_run([ROOT / f"traces/samples/{folder}-bad"], None, VerifyOptions(spec))


def test_a_place_is_a_file_and_maybe_a_line(tmp_path):
    (tmp_path / "at 12:30").touch()
    for file in "run.jsonl", r"C:\logs\run.jsonl", "a:b", str(tmp_path / "at 12:30"):
        assert (parse_place(file), parse_place(f"{file}:7")) == ((file, None), (file, 7))


def test_a_line_brings_what_it_needs_and_nothing_later(read):
    lines = [take(1), *tell(1), *tell(2), take(2)]
    assert [len(read(lines, line).path) for line in range(1, 8)] == [0, 2, 2, 2, 3, 3, 4]
    assert in_flight(read(lines, 5)) == [2]
    for line in 0, 8:
        with pytest.raises(SpecError, match=f"no line {line}: the file has 7"):
            read(lines, line)


@pytest.mark.parametrize(
    "bad",
    [
        "no object",
        take(1),
        event("peer 0", "tell", fields={"x": 9}),
        event("peer 0", "tell", fields={"y": 9}),
        send("peer 1", "peer 0", "m9", "Ping"),
    ],
)
def test_a_bad_line_matters_only_if_the_run_has_it(read, bad):
    lines = [*tell(1), take(1), bad]
    assert (read(lines, 4).doubt, kinds(read(lines, 4))) == (None, ["action", "receive"])
    with pytest.raises(SpecError, match=r"trace\.jsonl:5"):
        read(lines, 5)


def test_what_is_no_run_of_a_spec_is_refused(tmp_path):
    (history := tmp_path / "history.edn").write_text("{:process 0, :type :invoke, :f :read}")
    log = save(tmp_path, tell(1))
    for files, line, cause in [
        ([history], None, "have no spec"),
        ([log], None, "does not name its spec"),
        ([tmp_path], 1, "only for one file"),
    ]:
        with pytest.raises(SpecError, match=cause):
            recorded_run(files, line, VerifyOptions())


def test_the_time_limit_stops_it(tmp_path):
    spec = write_spec(tmp_path, step="self.x += sum(range(10**5))")
    log = save(tmp_path, [event("peer 0", "go")] * 2_000)
    with pytest.raises(Stopped, match="time limit"):
        recorded_run([log], None, VerifyOptions(spec, timeout=0.05))


@pytest.mark.parametrize(
    ("header", "flag", "fresh"), [(None, None, 2), (5, None, 2), (1, None, 0), (5, 4, 4), (5, 0, 0)]
)
def test_a_budget_is_the_flag_or_the_rest_of_the_header_or_the_default(read, header, flag, fresh):
    settings = {"settings": {} if header is None else {"tells": header}}
    flags = {} if flag is None else {"tells": flag}
    run = read([*tell(1), *tell(2), *tell(3)], header=LOGS_ALL | settings, **flags)
    assert (run.fresh["tells"], run.new_system().values["tells"]) == (fresh, fresh + 3)


def test_an_overtaken_message_is_lost_and_the_capacity_makes_room(read):
    lines, spec = [*tell(1), *tell(2), *tell(3), take(2)], f"{TELLS}\ncapacity = 2"
    run = read(lines, spec=spec, network="fifo")
    assert (kinds(run)[3:], in_flight(run), run.doubt) == (["loss", "receive"], [3], None)
    assert (run.system.capacity, run.system.values["loss"], run.fresh["loss"]) == (3, 1, 0)
    assert in_flight(read(lines, spec=spec)) == [1, 3]
    with pytest.raises(SpecError, match="3 messages in one channel"):
        read(lines, capacity=2)


def test_the_loss_of_one_copy_leaves_the_message(read):
    run = read([*tell(1), take(1, "lose"), take(1)], network="duplicating")
    assert (kinds(run), in_flight(run)) == (["action", "receive"], [1])


def test_a_message_that_may_precede_a_final_crash_is_in_flight(read):
    run = read([event("peer 0", "crash"), *tell(1, node=1)])
    assert (in_flight(run), run.doubt, run.system.values["crashes"]) == ([1], None, 1)


def test_a_message_that_may_have_met_a_crash_leaves_a_doubt(read):
    outage = [event("peer 1", "crash"), event("peer 1", "recover")]
    assert "was dropped" in read([*outage, *tell(1)]).doubt
    in_order = [line | {"order": at} for at, line in enumerate([*outage, *tell(1)])]
    assert read(in_order).doubt is None
    run = read([*tell(1), outage[0], take(1, "lose"), outage[1]])
    assert (kinds(run)[2], run.doubt, run.system.recovery) == ("drop", None, True)
    with pytest.raises(SpecError, match="recovery is switched off"):
        read(outage, recovery=False)


def test_a_line_that_may_mean_two_messages_leaves_a_doubt(read):
    vague = event("peer 1", "receive", message="Ping", **{"from": "peer 0"})
    assert "several messages" in read([*tell(1), *tell(2), vague]).doubt
    assert read([*tell(1), vague]).doubt is None
    assert read([*tell(1), *tell(2), vague, vague], network="fifo").doubt is None


PICKS = """
@action
def pick(self):
    self.x = self.choose([1, 2])

@action
def reset(self):
    self.x = 0
"""


def test_an_open_choice_leaves_a_doubt_until_it_is_settled_or_undone(read):
    pick = event("peer 0", "pick")
    assert "a choice at" in read([pick], node=PICKS).doubt
    for later in event("peer 0", "reset"), event("peer 0", "state", fields={"x": 2}):
        assert read([pick, later], node=PICKS).doubt is None
    assert read([pick, later], 2, node=PICKS).doubt is None


def test_an_open_initial_state_leaves_a_doubt(read):
    node = "@initial\ndef begin(self):\n    self.x = self.choose([1, 2])"
    states = [event(f"peer {at}", "state", fields={"x": 2}) for at in (0, 1)]
    assert "the initial state" in read(states[:1], node=node, peers=2).doubt
    assert read(states, 1, node=node).doubt is None


@pytest.mark.parametrize(("guard", "is_open"), [("self.x == 0", True), ("self.x == 1", False)])
def test_an_unlogged_step_leaves_a_doubt_unless_it_can_still_happen(read, guard, is_open):
    node = "y: int = 0\n@action\ndef go(self):\n    self.x = 1\n"
    node += f"@action\ndef mark(self):\n    self.require({guard})\n    self.y = 1"
    run = read([event("peer 0", "go")] * 2, header={"format": 1}, node=node)
    assert ("unlogged steps happen (mark)" in (run.doubt or "")) == is_open


@pytest.mark.parametrize("kind", ["shared", "ghost"])
@pytest.mark.parametrize(("update", "is_open"), [("= self.id.index + 1", True), ("+= 1", False)])
def test_concurrent_steps_leave_a_doubt_unless_they_commute(read, kind, update, is_open):
    parts = {"node": f"@action\ndef go(self):\n    self.spec.y {update}"}
    parts["spec"] = f"y: int = {kind}(0)"
    lines = [event("peer 0", "go"), event("peer 1", "go")]
    assert ("order of concurrent steps" in (read(lines, **parts).doubt or "")) == is_open
    assert read([x | {"order": at} for at, x in enumerate(lines)], **parts).doubt is None


def test_a_goal_that_only_some_orders_reach_leaves_a_doubt_for_liveness(read):
    parts = {"node": "@action\ndef go(self):\n    self.x += 1"}
    parts["node"] += "\n@eventually\ndef moves(self):\n    return self.x == 1"
    parts["spec"] = "@eventually\ndef leads(self):\n    return [p.x for p in self.peers] == [2, 0]"
    lines = [event(f"peer {at}", "go") for at in (0, 0, 1, 1)]
    run = read(lines, **parts)
    assert (run.doubt, run.liveness_doubt(["moves"])) == (None, None)
    assert "whether leads still waits" in run.liveness_doubt()
    assert not read([x | {"order": at} for at, x in enumerate(lines)], **parts).liveness_doubt()


def test_missing_lines_and_an_unclear_numbering_leave_a_doubt(read):
    lines = [event("peer 0", "reset", seq=seq) for seq in (1, 3)]
    assert "line 2 is missing" in read(lines, node=PICKS).doubt
    assert read(lines, 2, node=PICKS).doubt is None
    assert "count from 1" in read([event("peer 1", "reset")], node=PICKS).doubt
    assert "about the spec" in read([event("peer 0", "boot")], node=PICKS).doubt


def test_a_log_can_resume_with_a_node_that_is_down(tmp_path):
    def resumed(node, line=None):
        spec = write_spec(tmp_path, node=node, spec=f"{TELLS}\nrecovery = True")
        mapping = LogMap(spec, unlogged=[], names={"a": "peer 0", "b": "peer 1"})
        mapping.resume()
        lines = [event("a", "state", fields={"x": 7}), event("b", "crash", fields={"x": 8})]
        return recorded_run([save(tmp_path, lines)], line, VerifyOptions(spec, mapping=mapping))

    run = resumed(PINGS)
    leaving = transitions(Steps(Runner(run.system)), last_state(run))
    assert (run.first.field(0, 1), "recover" in [x.label.kind for x in leaving]) == (7, True)
    assert "still be in flight" in run.doubt
    assert "a is peer 0" in run.notes[0]
    assert "ghosts are not known: seen" in resumed("seen: int = ghost(0)").doubt
    with pytest.raises(SpecError, match="known only from line 2"):
        resumed(PINGS, 1)


def test_messages_that_differ_only_in_a_ghost_are_unclear_without_an_id(tmp_path):
    class Tagged(Message):
        tag: int = ghost(0)

    class Peer(Node):
        @action
        def tell(self):
            for tag in 1, 2:
                self.broadcast(Peer, Tagged(tag))

        @on
        def told(self, msg: Tagged):
            pass

    class Tags(Spec):
        peers: Role[Peer] = role(2)

    def doubt(**keys):
        sends = [send("peer 0", "peer 1", id, "Tagged") for id in "ab"]
        taking = event("peer 1", "receive", message="Tagged", **{"from": "peer 0"}, **keys)
        file = save(tmp_path, [LOGS_ALL, event("peer 0", "tell"), *sends, taking])
        return recorded_run([file], None, VerifyOptions(Tags)).doubt

    assert "several messages" in doubt()
    assert doubt(id="a") is None


def test_a_type_of_message_that_no_line_receives_may_have_arrived(tmp_path):
    class Ask(Message):
        pass

    class Ack(Message):
        pass

    class Peer(Node):
        is_acked: bool = False
        is_closed: bool = False

        @action
        def ask(self):
            self.broadcast(Peer, Ask())

        @action
        def close(self):
            self.is_closed = True

        @on
        def asked(self, msg: Ask, sender: Id):
            self.send(sender, Ack())

        @on
        def acked(self, msg: Ack):
            self.is_acked |= not self.is_closed

    class Acks(Spec):
        peers: Role[Peer] = role(2)

    def doubt(line=None, **header):
        lines = [event("peer 0", "ask"), send("peer 0", "peer 1", "m1", "Ask"), take(1)]
        lines += [send("peer 1", "peer 0", "m2", "Ack"), event("peer 0", "close")]
        file = save(tmp_path, [{"format": 1, **header}, *lines])
        return recorded_run([file], line, VerifyOptions(Acks)).doubt

    assert "no line receives any Ack" in doubt()
    assert (doubt(5), doubt(unlogged=[])) == (None, None)
    assert "unlogged steps happen (receiving Ack)" in doubt(unlogged=["Ack"])


def test_a_role_has_its_default_size_unless_the_log_rules_that_out(read):
    run = read([event("peer 0", "reset")], node=PICKS)
    assert (len(run.system.ids), run.doubt) == (2, None)
    node = "@action\ndef go(self):\n    self.x = len(self.spec.peers)"
    alone = [event("peer 0", "go", fields={"x": 1})]
    assert "the number of peers" in read(alone, node=node).doubt
    assert read(alone, node=node, peers=1).doubt is None
    assert read([event("peer 0", "go", fields={"x": 2})], node=node).doubt is None


def test_a_send_with_no_line_leaves_a_doubt(read):
    step, ping = tell(1)
    outage = [event("peer 0", "crash"), event("peer 0", "recover")]
    for lines, line in ([step], None), ([step, outage[0]], None), ([step, *outage, *tell(2)], 2):
        assert "has sent its Ping to peer 1" in read(lines, line).doubt
    # With unlogged steps, the run is cut before the send line.
    assert read([step, ping], 2, header={"format": 1}).doubt is None


def test_an_end_that_the_spec_can_go_past_leaves_a_doubt(read):
    lines = [*tell(1), {"event": "end"}]
    assert "nothing new happens" in read(lines).doubt
    assert read(lines, 3).doubt is None
    node = "@action\ndef go(self):\n    self.x = 1"
    lines = [event("peer 0", "go"), event("peer 1", "go"), {"event": "end"}]
    assert read(lines, node=node).doubt is None
    assert "nothing new happens" in read(lines[::2], node=node).doubt


def test_a_choice_that_may_reach_a_shared_field_is_open(read, tmp_path):
    parts = {"node": "@action\ndef pick(self):\n    self.x = self.choose([0, 1])"}
    parts["node"] += "\n@action\ndef publish(self):\n    self.spec.y = self.x"
    parts["spec"] = "y: int = shared(0)"
    lines = [event("peer 0", "pick"), event("peer 0", "publish"), event("peer 1", "pick")]
    assert "a choice at" in read(lines, **parts).doubt
    assert verify(tmp_path / "trace.jsonl", spec=write_spec(tmp_path, **parts)).verdict == "holds"


def test_a_wrong_count_of_events_leaves_a_doubt_unless_the_line_comes_first(read):
    lines = [event("peer 0", "reset", order=order) for order in (1, 3)]
    parts = {"node": PICKS, "header": LOGS_ALL | {"events": 3}}
    for line in None, 3:
        assert "counts 3 events, and the log has 2" in read(lines, line, **parts).doubt
    assert read(lines, 2, **parts).doubt is None


def test_an_empty_log_and_a_line_with_several_events_are_refused(tmp_path):
    options = VerifyOptions(write_spec(tmp_path, node=PICKS))
    with pytest.raises(SpecError, match="has no event"):
        recorded_run([save(tmp_path, [])], None, options)
    array = save(tmp_path, [[LOGS_ALL, event("peer 0", "reset")]])
    assert len(recorded_run([array], None, options).path) == 1
    with pytest.raises(SpecError, match="several events on one line"):
        recorded_run([array], 1, options)


def test_the_advice_for_a_near_miss_needs_no_flag_of_verify(read):
    lines = [event("peer 0", "reset"), event("peer 0", "resets")]
    with pytest.raises(SpecError, match='list it under "ignore" in the header'):
        read(lines, node=PICKS)
    assert read(lines, node=PICKS, header=LOGS_ALL | {"ignore": ["resets"]}).doubt is None
