"""Logs that begin in another state than the spec's initial one."""

import pytest

from checker import LogMap, verify
from checker.language.system import System
from checker.language.values import thaw
from checker.loader import load_spec
from checker.runs.run import describe_run
from checker.verifier.conform.mid_run import real_names
from checker.verifier.conform.values import written
from checker.verifier.formats.native import writer
from tests.verifier.logs import random_path, save
from tests.verifier.mapping.lamps import line, mapped, mistake, outcome, write

RESUMING = "log = LogMap(Lamps, is_complete=True)\nlog.resume(last=None)  # here"


def state(node, lit=False, level=3, event="state", **keys):
    return line(node, event, fields={"lit": lit, "level": level}, **keys)


def gossip(node, event, id, level=3, **keys):
    peer = {"to" if event == "send" else "from": f"lamp {1 - node}"}
    return line(node, event, id=id, message={"type": "Gossip", "level": level}, **peer, **keys)


def test_start_changes_the_initial_state(tmp_path):
    log = [line(0, "switch_off", fields={"level": 3}), line(1, "state", fields={"lit": False})]
    mapping = "log = LogMap(Lamps, unlogged=[])\nlog.start(level=3, lit=lambda x: x == 'lamp 0')"
    assert mapped(tmp_path, mapping, log)
    assert not mapped(tmp_path, mapping.replace("3", "2"), log)


@pytest.mark.parametrize(("level", "found"), [(3, ("holds", None)), (4, ("violated", 2))])
def test_a_log_resumes_after_the_step_of_its_first_whole_state(tmp_path, level, found):
    log = [state(0, event="switch_off"), state(0, True, level, "switch_on")]
    assert outcome(mapped(tmp_path, RESUMING.replace("True", "True, unlogged=[]"), log)) == found


def test_a_state_from_before_a_step_has_that_step_checked(tmp_path):
    mapping = (
        "log = LogMap(Lamps, before='fields', unlogged=[], is_complete=True)\nlog.resume(last=None)"
    )
    assert mapped(tmp_path, mapping, [state(0, True, event="switch_off")])
    assert outcome(mapped(tmp_path, mapping, [state(0, event="switch_off")])) == ("violated", 1)


def test_the_properties_are_judged_on_the_first_states(tmp_path):
    result = mapped(tmp_path, RESUMING, [state(0, True), state(1, True)])
    assert (result.verdict, result.findings[0].rule) == ("violated", "one_lit")


def test_lines_before_the_start_are_listed(tmp_path):
    log = [line(0, "switch_off"), state(0, level=9), state(0, mark=1), line(0, "switch_on")]
    result = mapped(tmp_path, RESUMING.replace("(last", "({'mark': 1}, last"), log)
    assert (result.verdict, result.events, result.ignored) == ("holds", 2, {"before the start": 2})


def test_a_message_that_was_sent_before_the_log_is_in_flight(tmp_path):
    log = [state(0), state(1), gossip(1, "receive", 1), gossip(1, "send", 2, level=4)]
    assert mapped(tmp_path, RESUMING, log)
    assert outcome(mapped(tmp_path, RESUMING, [*log, log[2]])) == ("violated", 5)
    log[2]["message"] = "Gossip"
    cause = mistake(
        tmp_path, RESUMING.replace("  # here", "").replace("True)", "True)  # here"), log, 3
    )
    assert "Gossip lacks level" in cause


def test_a_message_with_no_id_may_be_older_than_the_log(tmp_path):
    log = [state(0), state(1), gossip(1, "receive", None), gossip(0, "send", None)]
    assert mapped(tmp_path, RESUMING, log).verdict == "inconclusive"
    assert mapped(tmp_path, RESUMING.replace("True", "True, ordering='lines'"), log)


def test_the_start_moves_on_to_a_consistent_cut(tmp_path):
    log = [
        *(state(0, True), line(0, "switch_off"), gossip(0, "send", 1), state(0)),
        *(gossip(1, "receive", 1), state(1, True)),
    ]
    assert mapped(tmp_path, RESUMING, log).ignored == {"before the start": 4}
    assert "whose message has arrived" in mistake(tmp_path, RESUMING, log[:3] + log[4:], 3)


def test_a_node_with_no_line_has_no_known_state(tmp_path):
    assert "No line gives lit of lamp 1" in mistake(tmp_path, RESUMING, [state(0)], lamps=2)


def test_a_property_that_reads_a_ghost_of_the_past_is_inconclusive(tmp_path):
    mapping = """
        class Strict(Lamps):
            @invariant
            def was_switched(self):
                return all(lamp.ever_lit or not lamp.lit for lamp in self.lamps)

        log = LogMap(Strict)
        log.resume(last=None)
    """
    for is_lit in True, False:
        assert mapped(tmp_path, mapping, [state(0, is_lit)]).verdict == "inconclusive"
    assert mapped(tmp_path, mapping.replace("None", "None, ever_lit=True"), [state(0, True)])


def test_a_proof_from_the_initial_states_does_not_cover_another_start(tmp_path, monkeypatch):
    monkeypatch.setattr("checker.verifier.conform.safety._STEPS_BEFORE_PROOF", 0)
    monkeypatch.setattr("checker.verifier.conform.safety._CUTS_BEFORE_PROOF", -9)
    monkeypatch.setattr("checker.api._is_proved", lambda *_: True)
    log = LogMap("token-ring", unlogged=[])
    log.start(has_token=True)
    lines = [line(f"station {x}", step) for x in (0, 1) for step in ("ask", "enter")]
    result = verify(write(tmp_path, lines), map=log, properties="mutual_exclusion")
    assert result.verdict == "violated"


SPECS = ["paxos", "raft", "ricart-agrawala", "lamport-mutex", "two-phase-commit"]


@pytest.mark.parametrize("name", [*SPECS, "dynamo-cart", "swim", "chord-ring", "causal-multicast"])
def test_a_random_run_of_the_library_conforms_from_its_middle(tmp_path, name):
    system = System(load_spec(name), {})
    for seed in range(3):
        start, path = random_path(system, seed, 24)
        half = len(path) // 2
        earlier = len(list(writer.lines(system, describe_run(system, start, path[:half]))))
        lines = list(writer.lines(system, describe_run(system, start, path)))
        middle = path[half - 1].target
        snapshots = []
        for id in [*system.ids, *[None] * bool(real_names(system, None))]:
            components = (
                [id._component] if id else range(len(system.ids), system.partition_component)
            )
            values = {
                field.name: written(thaw(value))
                for at in components
                for field, value in zip(system.fields(at), middle.local_states[at], strict=True)
                if field.name in ("crashed", *real_names(system, id))
            }
            snapshots.append(
                {"node": id and str(id), "event": "state", "fields": values, "mark": 1}
            )
        log = LogMap(name, ordering="lines", seq=None, order=None, unlogged=[], is_complete=True)
        log.resume({"mark": 1})
        path = save(tmp_path, [*lines[:earlier], *snapshots, *lines[earlier:]])
        result = verify(path, map=log)
        assert result.properties[0].verdict == "holds", result.findings
        assert result.verdict != "violated", result.findings


def test_a_field_of_a_generic_node_has_the_type_that_its_subclass_gives(tmp_path):
    log = LogMap("vector-clock")
    log.start(clock=(5, 0, 0))
    lines = [line("process 0", "state", fields={"clock": [5, 0, 0]})]
    result = verify(write(tmp_path, lines), map=log, nodes=3)
    assert result.properties[0].verdict == "holds"


@pytest.mark.parametrize(("last", "verdict"), [(51, "holds"), (52, "inconclusive")])
def test_the_numbers_of_a_resumed_log_begin_anywhere(tmp_path, last, verdict):
    log = [state(0, seq=50), state(1, seq=9), line(0, "switch_on", seq=last)]
    assert mapped(tmp_path, RESUMING, log).verdict == verdict


@pytest.mark.parametrize(
    ("log", "verdict"),
    [
        ([state(0, event="crash"), line(0, "recover")], "holds"),
        ([state(0, event="crash"), line(0, "switch_on")], "violated"),
        ([line(0, "crash"), state(0), line(0, "recover")], "holds"),
        ([line(0, "crash"), state(0, event="recover"), line(0, "switch_on")], "holds"),
        ([line(0, "recover", b={"lit": False, "level": 0}), line(0, "switch_on")], "holds"),
        ([state(0), {"event": "heal"}], "inconclusive"),
    ],
)
def test_a_log_can_begin_during_a_fault(tmp_path, log, verdict):
    mapping = RESUMING.replace("True", "True, unlogged=[], before=lambda x: x.get('b')")
    assert mapped(tmp_path, mapping, [*log, state(1)]).verdict == verdict


@pytest.mark.parametrize("ordering", ["lines", "clocks", "messages"])
@pytest.mark.parametrize(("is_on_again", "verdict"), [(False, "inconclusive"), (True, "violated")])
def test_first_states_from_different_times_violate_nothing(
    tmp_path, ordering, is_on_again, verdict
):
    log = [
        state(0, True, time=1, clock={"lamp 0": 7}),
        line(0, "switch_off", time=2, clock={"lamp 0": 8}),
        *[line(0, "switch_on", time=3, clock={"lamp 0": 9})] * is_on_again,
        state(1, True, event="switch_on", time=4, clock={"lamp 0": 8 + is_on_again, "lamp 1": 5}),
    ]
    clock = "'clock'" if ordering == "clocks" else None
    mapping = RESUMING.replace("True", f"True, ordering={ordering!r}, clock={clock}")
    if is_on_again:
        mapping = mapping.replace("(last", "(lambda x: x['time'] > 2, last")
        log[2]["fields"] = log[0]["fields"]
    options = {"max_skew": "1ms"} if ordering == "messages" else {}
    assert mapped(tmp_path, mapping, log, **options).verdict == verdict


@pytest.mark.parametrize("event", ["send", "receive"])
def test_the_first_state_can_be_on_a_line_with_a_message(tmp_path, event):
    log = [gossip(0, event, 1, fields={"lit": False, "level": 3}), state(1)]
    result = mapped(tmp_path, RESUMING, log)
    assert (result.verdict, result.unread) == ("holds", ())


@pytest.mark.parametrize("first", [state(0), state(0, event="tell")])
def test_a_note_between_a_step_and_its_sends_is_no_start(tmp_path, first):
    log = [first, state(0), gossip(0, "send", 1), state(0), state(1), gossip(1, "receive", 1)]
    result = mapped(tmp_path, RESUMING.replace("True", "True, unlogged=[]"), log)
    assert (result.verdict, result.ignored) == ("holds", {"before the start": 3})
