"""What a mapping can say of keys, nodes, lines and fields, and how its mistakes are reported."""

import pytest

from checker import LogMap, SpecError, to_html, to_text, verify
from tests.verifier.mapping.lamps import line, mapped, mistake, outcome, write

HOLDS = ("holds", None)
APP = """
    log = LogMap(Lamps, node="at.host", event="at.what", names="lamps", is_complete=True,
                 unlogged=["tell"])
    log.action("On", "switch_on", fields={"level": "n"})
    log.action(["Off", "Out"], "switch_off")
    log.send("Tx*", Gossip, to="peer", message={"level": lambda line: line["n"] // 10})
    log.receive({"at.what": "Rx"}, "Gossip", sender="peer", fields={"last": "peer"})
    log.skip("Tick")
"""


def app(host, what, **keys):
    return {"at": {"host": host, "what": what}, **keys}


RUN = [
    app("db-10", "On", n=0),
    app("db-10", "Tick"),
    app("db-10", "Out"),
    app("db-10", "TxGossip", peer="db-9", n=0, took=3),
    app("db-9", "Rx", peer="db-10"),
    app("db-9", "On", n=1),
]


def test_rules_make_a_trace_of_a_programs_own_lines(tmp_path):
    result = mapped(tmp_path, APP, RUN)
    assert (result.verdict, result.events) == ("holds", 5)
    unread = [(each.kind, each.name, each.lines, each.line) for each in result.unread]
    assert unread == [("skipped", "Tick", 1, 2), ("key", "took", 1, 4)]


def test_a_finding_keeps_the_logs_file_lines_and_names(tmp_path):
    result = mapped(tmp_path, APP, [*RUN[:2], *RUN[3:]])
    [found] = result.findings
    assert (found.rule, found.file, found.line) == ("one_lit", str(tmp_path / "app.log"), 5)
    assert found.chain[-1].text == "db-9: switch_on (logged as On)"
    assert "logged as" in to_html(result) and "lamp 0" not in to_text(result)
    wrong = mapped(tmp_path, APP, [*RUN[:5], app("db-9", "On", n=2)])
    assert "Before this step, db-9 has lit=False, level=1, last=db-10." in wrong.findings[0].details


def test_an_action_with_a_rule_is_never_inferred(tmp_path):
    log = [line(0, "switch_on"), line(0, "switch_on")]
    assert mapped(tmp_path, "log = LogMap(Lamps, is_complete=True)", log)
    for rule in "'Off', 'switch_off'", "'switch_off'", "'Off', 'Switch_Off'", "'switch_*'":
        mapping = f"log = LogMap(Lamps, is_complete=True)\nlog.action({rule})"
        assert outcome(mapped(tmp_path, mapping, log)) == ("violated", 2)


def test_only_a_complete_log_blames_the_program_for_a_missing_line(tmp_path):
    log = [RUN[0], RUN[0], RUN[2]]
    assert outcome(mapped(tmp_path, APP, log)) == ("violated", 2)
    assert mapped(tmp_path, APP.replace("=True", "=False"), log).verdict == "inconclusive"
    orphan = [*RUN[:5], RUN[4]]
    assert outcome(mapped(tmp_path, APP, orphan)) == ("violated", 6)
    assert mapped(tmp_path, APP.replace("=True", "=False"), orphan).verdict == "inconclusive"


@pytest.mark.parametrize(
    "names",
    [
        "'lamps'",
        "{'n*': 'lamp', '10.*': 'lamps'}",
        "{'n1': 'lamp 1', '10.0.0.2:7000': 'lamp 0'}",
        "lambda name: 'lamp 0' if name == 'n1' else 'lamp 1'",
    ],
)
def test_names_give_each_node_its_role(tmp_path, names):
    log = [line("n1", "switch_on"), line("10.0.0.2:7000", "switch_on")]
    result = mapped(tmp_path, f"log = LogMap(Lamps, names={names})", log)
    assert [each.rule for each in result.findings] == ["one_lit"]
    assert result.settings["lamps"] == 2


@pytest.mark.parametrize(("last", "verdict"), [(7, "holds"), ("7", "holds"), (0, "violated")])
def test_a_number_in_a_field_is_the_logs_name_for_a_node(tmp_path, last, verdict):
    log = [
        line("7", "send", to="8", message="Gossip"),
        line("8", "receive", message="Gossip", fields={"last": last}) | {"from": "7"},
    ]
    mapping = "log = LogMap(Lamps, names='lamps', is_complete=True, unlogged=['tell'])"
    assert mapped(tmp_path, mapping, log).verdict == verdict


@pytest.mark.parametrize(("second", "found"), [(True, HOLDS), (False, ("violated", 2))])
def test_fields_can_be_from_before_the_step(tmp_path, second, found):
    log = [
        line(0, "switch_on", seq=1, fields={"lit": False}),
        line(0, "switch_off", seq=2, fields={"lit": second}),
    ]
    result = mapped(tmp_path, "log = LogMap(Lamps, before='fields')", log)
    assert outcome(result) == found
    assert second or result.findings[0].message.startswith("Before switch_off, lit is false")
    unmapped = verify(tmp_path / "app.log", spec=tmp_path / "lamps_spec.py")
    assert "A mapping can say so" in unmapped.findings[0].details[-1]


DERIVING = """
    log = LogMap(Lamps, is_complete=True, unlogged=[])
    log.derive(Lamp, level=lambda lamp: 10 * lamp.level, dark=lambda lamp: not lamp.lit)
    log.derive(Batch, items=lambda batch: len(batch.items))
"""


@pytest.mark.parametrize(
    ("items", "fields", "found", "why"),
    [
        (2, {"level": 10, "dark": True}, HOLDS, ""),
        (3, {}, ("violated", 2), "items is 3 in the log, but 2 in the spec"),
        (2, {"level": 1}, ("violated", 3), "level is 1 in the log, but 10 in the spec"),
        (2, {"dark": False}, ("violated", 3), "dark is false in the log, but True in the spec"),
    ],
)
def test_a_derived_value_is_checked_like_a_field(tmp_path, items, fields, found, why):
    log = [
        line(0, "tell_all"),
        line(0, "send", to="lamp 1", id=1, message={"type": "Batch", "items": items}),
        line(1, "receive", id=1, fields=fields),
    ]
    result = mapped(tmp_path, DERIVING, log)
    assert outcome(result) == found and (not why or why in result.findings[0].message)


BLINKING = """
    log = LogMap(Lamps)
    log.skip("tick")

    @log.events("blink")
    def blink(line):
        line.memory["blinks"] = line.memory.get("blinks", 0) + 1
        assert line.memory["blinks"] <= 2
        for _ in range(line["times"]):
            yield {"event": "switch_on", "fields": {"lit": True}}
            yield {"event": "switch_off"}
"""


def test_skipped_and_generated_lines_keep_the_numbering(tmp_path):
    log = [
        line(0, "blink", seq=3, times=2),
        line(0, "tick", seq=1),
        line(0, "blink", seq=2, times=0),
    ]
    result = mapped(tmp_path, BLINKING, log)
    assert (result.verdict, result.events, result.ignored) == ("holds", 4, {"tick": 1, "blink": 1})
    assert outcome(mapped(tmp_path, BLINKING, log[:2])) == ("inconclusive", 1)
    last_is_skipped = [line(0, "blink", seq=1, times=1), line(0, "tick", seq=3)]
    assert outcome(mapped(tmp_path, BLINKING, last_is_skipped)) == ("inconclusive", 2)


def test_the_events_of_one_line_share_its_order(tmp_path):
    log = [line(0, "blink", order=2, times=1), line(1, "blink", order=1, times=2)]
    assert mapped(tmp_path, BLINKING, log)
    assert not mapped(tmp_path, BLINKING.replace("(Lamps)", "(Lamps, order=None)"), log)
    by_lines = BLINKING.replace("(Lamps)", "(Lamps, order=None, ordering='lines')")
    assert mapped(tmp_path, by_lines, log)
    with pytest.raises(SpecError, match="says nothing across files"):
        verify([tmp_path / "app.log", write(tmp_path, [], "b.log")], map=tmp_path / "map.py")


def test_a_mapping_can_be_built_in_python_and_used_twice(tmp_path):
    log = LogMap(node="host", checks=["mutex"], time=lambda x: x["ms"] / 1000)
    log.action("lock", "enter", others={"lock": "key"})
    log.action("unlock", "exit", others={"lock": "key"})
    steps = [("a", "lock", 0), ("a", "unlock", 100), ("b", "lock", 200)]
    path = write(tmp_path, [{"host": x, "event": y, "ms": z, "key": "k"} for x, y, z in steps])
    assert verify(path, map=log, max_skew="50ms")
    assert verify(path, map=log, max_skew="150ms").verdict == "violated"


def test_flags_override_a_mappings_settings(tmp_path):
    mapping = "log = LogMap('lamps_spec.py', settings={'lamps': lambda first: first['n']})"
    log = [line(0, "switch_on", n=4)]
    assert mapped(tmp_path, mapping, log).settings["lamps"] == 4
    assert mapped(tmp_path, mapping, log, lamps=3).settings["lamps"] == 3


LOG = [line(0, "switch_on", n=0), line(0, "Off", n=0, state={"lit": False})]
PLAIN = "log = LogMap(Lamps)\n"
OFF = PLAIN + "log.action('Off', 'switch_off', %s)  # here"
GENERATOR = PLAIN + "@log.events('Off')  # here\ndef off(line):\n    yield %s"
DERIVED = (
    PLAIN + "log.action('Off', 'switch_off', fields={'v': 'n'})\nlog.derive(Lamp, v=%s)  # here"
)


@pytest.mark.parametrize(
    ("mapping", "at_line", "cause"),
    [
        ("log = LogMap(Lamps)  # here", 2, "No rule covers the event Off"),
        ("log = LogMap(Lamps, node='nod')  # here\nlog.skip('Off')", 1, "Did you mean node?"),
        (OFF % "fields={'lit': 'state.lt'}", 2, "Did you mean state.lit?"),
        (OFF % "fields={'lt': 'state.lit'}", 2, "no field lt. Did you mean lit?"),
        (OFF % "fields=lambda x: x['stat']", 2, "The line has no key stat."),
        (OFF % "fields=lambda x: 1 / x['n']", 2, "raised ZeroDivisionError"),
        (OFF % "fields='n'", 2, "fields must be an object"),
        (OFF % "seq='state'", 2, "at seq"),
        (OFF % "node=lambda x: 'bulb'", 2, 'no node "bulb"'),
        (OFF % "feilds='state'", None, "Did you mean fields?"),
        (OFF % "id=3", None, "takes a path"),
        (PLAIN + "log.action('Off', 'swich_off')  # here", 2, "Did you mean switch_off?"),
        (PLAIN + "log.skip('Off')\nlog.action('X', 'swich')  # here", None, "no action swich"),
        (
            PLAIN + "log.send('Off', 'Gosip', to='n', before='state')  # here",
            2,
            "Did you mean Gossip?",
        ),
        (PLAIN + "log.skip('Off')\nlog.send('X', 'Gosip')  # here", None, "Did you mean Gossip?"),
        (PLAIN + "log.skip('Off')\nlog.action('swich_on')  # here", None, "mean switch_on?"),
        (PLAIN + "log.action('Off', 'told')  # here", 2, "There is no action told"),
        (PLAIN + "@log.events  # here\ndef off(line):\n    yield {}", None, "cannot pick lines"),
        (PLAIN + "log.skip({1: 2})  # here", None, "needs paths"),
        (PLAIN + "log.skip(re.compile(b'x'))  # here", None, "not of bytes"),
        (OFF % "fields=lambda x: {(1, 2): 3}", 2, "must be an object"),
        ("log = LogMap(Lamps, regex=re.compile('x'))  # here", None, "not a compiled one"),
        ("log = LogMap(Lamps, checks=['mutx'])  # here", None, "Did you mean mutex?"),
        (PLAIN + "log.skip(3)  # here", None, "Lines are picked by"),
        (PLAIN + "log.skip(lambda x: x['state'])  # here", 1, "no key state"),
        (GENERATOR % "'switch_off'", 2, "must yield dicts"),
        (GENERATOR % "{'event': 'switch_off', 'field': {}}", 2, "Did you mean fields?"),
        (GENERATOR % "{'event': 'switch_off', 'others': 3}", 2, "not a mapping"),
        (GENERATOR % "{'event': 'of'}", 2, "There is no action of"),
        (DERIVED % "lambda lamp: lamp.levl", 2, "levl"),
        (DERIVED % "lambda lamp: lamp.ever_lit", 2, "is a ghost"),
        (DERIVED % "lambda lamp: lamp.spec.in_flight()", 2, "cannot read the network"),
        ("log = LogMap(Lamps, names='lams')  # here\nlog.skip('Off')", None, "Did you mean lamps?"),
        ("log = LogMap(Lamps, ordering='line')  # here", None, "Did you mean lines?"),
        ("log = LogMap(Lamps, ordering='clocks')  # here\nlog.skip('Off')", 1, "needs a clock"),
        ("log = LogMap(Lamps, format='jsn')  # here", None, "Did you mean json?"),
        ("log = LogMap('lamp_spec.py')  # here", None, "Did you mean"),
        ("log = LogMap(Lamps, regex='(')  # here", None, "not a regular expression"),
        ("log = LogMap(Lamps, unlogged=['tel'])  # here\nlog.skip('Off')", None, "mean tell?"),
        ("log = LogMap(Lamps, settings={'lams': 2})  # here\nlog.skip('Off')", None, "mean lamps?"),
        (PLAIN + "log.skip('Off')\nlog.start(lt=True)  # here", None, "Did you mean lit?"),
        (PLAIN + "log.skip('Off')\nlog.start(lit=3)  # here", None, "3 is not a whole bool"),
        (PLAIN + "log.skip('Off')\nlog.resume()  # here", 1, "lacks lit, level, last"),
    ],
)
def test_a_mistake_names_its_line_and_the_logs(tmp_path, mapping, at_line, cause):
    assert cause in mistake(tmp_path, mapping, LOG, at_line)


def test_a_file_must_have_one_mapping(tmp_path):
    with pytest.raises(SpecError, match=r"map\.py: A mapping has one LogMap.* has 2"):
        mapped(tmp_path, "a, b = LogMap(), LogMap()", LOG)


@pytest.mark.parametrize(
    "mapping",
    [
        "log = LogMap(Lamps, ignore=['state'])\nlog.note('Up', fields={'level': 'n'})",
        "log = LogMap(Lamps, ignore=['state', 'fields'], fields={'level': 'n'})\nlog.note('Up')",
    ],
)
def test_ignoring_a_key_of_the_log_leaves_the_fields_checked(tmp_path, mapping):
    log = [line(0, "switch_on", state="fine", seq=1), line(0, "Up", n=-1, seq=2)]
    assert outcome(mapped(tmp_path, mapping.replace("ignore", "unlogged=[], ignore"), log)) == (
        "violated",
        2,
    )


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        ("log.action('switch_on', fields=lambda x: x['box'])", {"lit": True}),
        ("log.skip(lambda x: x.get('box.lit') == 7)", {"lit": True}),
        ("log.action('*', fields={'lit': 'box.lit'})", "lit"),
    ],
)
def test_a_key_that_is_read_only_in_other_lines_is_listed(tmp_path, rule, value):
    log = [line(0, "switch_on", box={"lit": True}), line(0, "switch_off", box=value, n=0)]
    assert "box" in [each.name for each in mapped(tmp_path, PLAIN + rule, log).unread]


def test_a_key_with_the_name_of_a_derived_value_must_be_read(tmp_path):
    mapping = "log = LogMap(Lamps)  # here\nlog.derive(Lamp, dark=lambda lamp: not lamp.lit)"
    assert "dark is not read" in mistake(tmp_path, mapping, [line(0, "switch_on", dark=True)], 1)


def test_a_group_of_a_rules_regex_can_be_the_event(tmp_path):
    mapping = PLAIN + r"log.action(re.compile(r'(?P<node>\S+) (?P<event>\w+)'))"
    assert mapped(tmp_path, mapping, "lamp0 switch_on\n", format="text")


def test_a_rule_that_reads_no_line_is_noted(tmp_path):
    mapping = PLAIN + "log.action({'evnt': 'switch_on'}, fields={'lit': 'on'})\nlog.skip('Tick')"
    result = mapped(tmp_path, mapping, [line(0, "switch_on", on=False)])
    assert "These rules of the mapping read no line: map.py:5." in to_text(result)


@pytest.mark.parametrize(("lit", "found"), [(1, HOLDS), (0, ("violated", 2))])
def test_a_line_with_no_node_can_have_only_values_from_before(tmp_path, lit, found):
    mapping = """
        log = LogMap(Lamps, before="was", ordering="lines", is_complete=True, unlogged=[])
        log.derive(Lamps, count=lambda spec: sum(lamp.lit for lamp in spec.lamps))
    """
    log = [line(0, "switch_on"), {"event": "state", "was": {"count": lit}}]
    assert outcome(mapped(tmp_path, mapping, log)) == found


def test_a_generators_event_counts_as_it_was_yielded(tmp_path):
    mapping = """
        log = LogMap(Lamps, is_complete=True, unlogged=[])

        @log.events("On")
        def on(line):
            fields = {"lit": False}
            yield {"event": "switch_on", "fields": fields}
            fields["lit"] = True
    """
    assert outcome(mapped(tmp_path, mapping, [line(0, "On")])) == ("violated", 1)
