"""Each format that a mapping reads gives the verdict of the same events in the trace format."""

import csv
import gzip
import io
import json

import pytest

from checker import SpecError, verify
from tests.support import cli
from tests.verifier.mapping.lamps import line, mapped, outcome, write


def ring(is_bad):
    """A token goes round two stations. In the bad run, station 1 passes it on twice."""
    lines = [
        line("station 0", "send", seq=1, to="station 1", id=1, message="Token"),
        line("station 1", "receive", seq=1, id=1, fields={"has_token": True}),
        line("station 1", "send", seq=2, to="station 0", id=2, message="Token"),
        line("station 0", "receive", seq=2, id=2),
    ]
    return [*lines[:3], lines[2] | {"seq": 3, "id": 3}] if is_bad else lines


def flat(keys):
    inner = {f"fields.{name}": value for name, value in keys.get("fields", {}).items()}
    return {key: value for key, value in keys.items() if key != "fields"} | inner


def logfmt(keys):
    return " ".join(f"{key}={json.dumps(value)}" for key, value in flat(keys).items())


def table(lines, delimiter=","):
    writer = csv.DictWriter(
        text := io.StringIO(),
        ["node", "seq", "event", "to", "id", "message", "fields.has_token"],
        delimiter=delimiter,
    )
    writer.writeheader()
    writer.writerows(map(flat, lines))
    return text.getvalue()


def spreadsheet(lines):
    return "sep=;\nRun 7;;\n" + table(lines, ";").replace("node;seq", "Node;SEQ")


def docker(text):
    return {"log": text, "stream": "stdout", "time": "2026-01-01T10:00:00Z"}


def each(function):
    return lambda lines: [function(keys) for keys in lines]


def renamed(keys):
    return {{"node": "host", "event": "msg"}.get(key, key): value for key, value in keys.items()}


def nested(keys):
    return keys | {"event": {"name": keys["event"]}}


def prose(keys):
    peer = f" to {keys['to']}" if "to" in keys else ""
    return f"[{keys['node']} #{keys['seq']}] {keys['event']} Token {keys['id']}{peer}"


PROSE = (
    r"\[(?P<node>.*) #(?P<seq>\d+)\] (?P<event>\w+) (?P<message>\w+) (?P<id>\d+)( to (?P<to>.*))?"
)
JSON = {"format": "json"}
SHAPES = {  # how the log is written, its flags, and how many lines it has before the events
    "timestamp": (each(lambda x: f"2026-01-01T10:00:00Z INFO {json.dumps(x)}"), JSON, 0),
    "brackets": (each(lambda x: f"[INFO] {{main}} {json.dumps(x)} (3 ms)"), JSON, 0),
    "compose": (each(lambda x: f"\x1b[36mstation-0  |\x1b[0m {json.dumps(x)}"), JSON, 0),
    "docker": (each(lambda x: docker(json.dumps(x) + "\n")), JSON, 0),
    "docker and logfmt": (each(lambda x: docker(logfmt(x) + "\n")), {"skip": "^$"}, 0),
    "other text": (lambda x: ["warning: slow disk", *x], {"skip": "^warning"}, 1),
    "other JSON": (lambda x: [{"msg": "listening"}, *x], {"skip": "listening"}, 1),
    "header": (lambda x: ['up {"format": 1, "spec": "token-ring"}', *x], JSON, 1),
    "renamed": (each(renamed), {"rename": {"host": "node", "msg": "event"}}, 0),
    "nested": (each(nested), {"rename": {"event.name": "event"}}, 0),
    "own fields": (each(lambda x: x | {"fields": {"a": 1}}), JSON | {"ignore": "fields"}, 0),
    "array": (lambda x: "[\n" + ",\n".join(map(json.dumps, x)) + "\n]", JSON, 1),
    "logfmt": (each(logfmt), {"format": "logfmt"}, 0),
    "csv": (table, {"format": "csv"}, 1),
    "semicolons": (lambda x: table(x, ";"), {"skip": "^$"}, 1),
    "spreadsheet": (spreadsheet, {"format": "csv", "skip": "^Run"}, 3),
    "colors": (each(lambda x: "\x1b[36m" + logfmt(x).replace("=", "\x1b[0m=")), {"skip": "^$"}, 0),
    "tabs": (lambda x: table(x, "\t"), {"format": "csv"}, 1),
    "regex": (each(prose), {"regex": PROSE}, 0),
}  # fmt: skip


@pytest.mark.parametrize("shape", SHAPES)
def test_a_log_of_any_shape_has_the_verdict_and_the_line_of_its_events(tmp_path, shape):
    make, flags, offset = SHAPES[shape]
    good = verify(write(tmp_path, make(ring(False))), spec="token-ring", **flags)
    assert (good.verdict, good.events) == ("holds", 4)
    bad = verify(path := write(tmp_path, make(ring(True))), spec="token-ring", **flags)
    assert outcome(bad) == ("violated", 4 + offset) and bad.findings[0].file == str(path)


@pytest.mark.parametrize("shape", [x for x in SHAPES if x not in ("array", "tabs")])
def test_without_flags_its_error_says_how_to_begin(tmp_path, shape):
    with pytest.raises(SpecError, match="`checker map LOG --spec SPEC` drafts a mapping"):
        verify(write(tmp_path, SHAPES[shape][0](ring(False))), spec="token-ring")


@pytest.mark.parametrize("shape", ["timestamp", "docker", "logfmt", "csv", "regex"])
def test_a_file_as_people_save_it_reads_the_same(tmp_path, shape):
    make, flags, _ = SHAPES[shape]
    text = write(tmp_path, make(ring(False))).read_text()
    (path := tmp_path / "app.gz").write_bytes(
        gzip.compress(("\ufeff" + text.replace("\n", "\r\n\r\n")).encode())
    )
    assert verify(path, spec="token-ring", **flags).events == 4
    path.write_bytes(gzip.compress(text.encode("utf-16")))
    with pytest.raises(SpecError, match="not UTF-8"):
        verify(path, spec="token-ring", **flags)


@pytest.mark.parametrize(
    ("shape", "cut"), [("timestamp", 5), ("docker", 9), ("logfmt", 19), ("csv", 9)]
)
def test_a_truncated_last_line_is_inconclusive_even_if_a_rule_would_skip_it(tmp_path, shape, cut):
    make, flags, offset = SHAPES[shape]
    text = write(tmp_path, make(ring(False))).read_text()[:-cut]
    result = verify(write(tmp_path, text), spec="token-ring", skip="^(?!.*id)x", **flags)
    assert outcome(result) == ("inconclusive", 4 + offset)


def test_a_line_that_docker_split_is_joined(tmp_path):
    texts = [json.dumps(keys) + "\n" for keys in ring(False)]
    log = [docker(piece) for text in texts for piece in (text[:20], text[20:])]
    assert verify(write(tmp_path, log), spec="token-ring", format="json").events == 4


@pytest.mark.parametrize(
    ("log", "format", "line_", "cause"),
    [
        ('x {"event": "ask"} {"event": "enter"}\n', "json", 1, "No key was found"),
        ('x {"a": {"node": "station 0", "event": "ask"}, "b\n', "json", 1, "No key was found"),
        ('node="station 0 event=ask\n', "logfmt", 1, "No key was found"),
        ("node=0 event=enter node=1 event=ask\n", "logfmt", 1, "repeated keys"),
        ("node,event\nstation 0,ask,3\n", "csv", 2, "has 3 cells, but the header has 2"),
        ("node=0 event=ask\rnode=1 event=ask\r", "logfmt", 1, "carriage return alone"),
        ("node,event,node\n", "csv", 1, "the column node twice"),
        ('node,event\n"station 0,ask\n', "csv", 2, "not CSV"),
        ("node=0 event=ask seq=first\n", "logfmt", 1, "at seq"),
    ],
)
def test_a_damaged_line_is_an_error(tmp_path, log, format, line_, cause):
    with pytest.raises(SpecError, match=cause) as caught:
        verify(write(tmp_path, log), spec="token-ring", format=format)
    assert caught.value.location.line == line_


@pytest.mark.parametrize(
    ("logged", "value", "verdict"),
    [
        ("7", "'7'", "holds"),
        ("1.10", "'1.10'", "holds"),
        ("1.10", "'1.1'", "violated"),
        ("1.50", "1.5", "holds"),
        ("007", "7", "holds"),
        ("True", "True", "holds"),
        ("False", "True", "violated"),
        ("1", "True", "violated"),
        ("<nil>", "None", "holds"),
        ('"[1, 2]"', "{2, 1}", "holds"),
    ],
)
def test_a_format_with_no_types_matches_a_value_by_its_text(tmp_path, logged, value, verdict):
    mapping = f"log = LogMap(Lamps, fields={{'v': 'v'}})\nlog.derive(Lamp, v=lambda _: {value})"
    assert (
        mapped(tmp_path, mapping, f"node=0 seq=1 event=switch_on v={logged}\n").verdict == verdict
    )


def wire(src, dest, kind, **body):
    return json.dumps({"src": src, "dest": dest, "body": {"type": kind, **body}})


@pytest.mark.parametrize(("level", "found"), [(1, ("holds", None)), (0, ("violated", 4))])
def test_maelstroms_messages_are_sends_and_receives(tmp_path, level, found):
    log = [
        "Received " + wire("c0", "n1", "init", msg_id=1),
        "Sent " + wire("n1", "n2", "gossip", msg_id=1, level=0),
        "Received " + wire("n1", "n2", "gossip", msg_id=1, level=0),
        "Sent " + wire("n2", "n1", "gossip", msg_id=1, level=level),
    ]
    mapping = "log = LogMap(Lamps, is_complete=True, unlogged=['tell'])\nlog.skip('* init')"
    assert outcome(mapped(tmp_path, mapping, log)) == found


def test_maelstroms_wire_alone_needs_only_a_flag(tmp_path):
    path = write(tmp_path, [wire("n0", "n1", "gossip", msg_id=1)])
    done = cli("verify", path, "--spec", tmp_path / "lamps_spec.py", "--format", "maelstrom")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("seen", "found"), [(3, "holds"), (1, "violated"), (4, "inconclusive")])
def test_the_clocks_of_a_shiviz_log_order_its_events(tmp_path, seen, found):
    log = (
        'a {"a":1}\nlamp is on\na {"a":2}\nlamp is off\na {"a":3}\nchatter\n'
        f'b {{"a":{seen},"b":1}}\nchatter\nb {{"a":{seen},"b":2}}\nlamp is on\n'
    )
    mapping = """
        log = LogMap(Lamps, names="lamps")
        log.action("* on", "switch_on")
        log.action(re.compile("off$"), "switch_off")
        log.skip("chatter")
    """
    result = mapped(tmp_path, mapping, log)
    assert (result.verdict, result.input, result.ignored) == (found, "shiviz", {"chatter": 2})


COUNTER = """\
from checker import *

class Counting(Spec):
    count: int = shared(0)
    seen: set[int] = shared(set())

    @action
    def increase(self):
        self.count += 1
        self.seen.add(self.count)

log = LogMap(Counting)
"""


@pytest.mark.parametrize("names_actions", [True, False])
@pytest.mark.parametrize(("last", "found"), [([2, 1], "holds"), ([2], "violated")])
def test_an_itf_trace_is_a_run_of_shared_fields(tmp_path, names_actions, last, found):
    states = [
        {"m::count": {"#bigint": str(count)}, "m::seen": {"#set": seen}}
        | ({"mbt::actionTaken": "increase" if count else "init"} if names_actions else {})
        for count, seen in enumerate([[], [1], last])
    ]
    path = write(tmp_path, json.dumps({"vars": list(states[0]), "states": states}, indent=1))
    (tmp_path / "map.py").write_text(COUNTER.replace("+= 1", "+= 1; self.require(self.count < 5)"))
    assert verify(path, map=tmp_path / "map.py").verdict == found


def batch(service, *spans):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
    return {"resource": resource, "scopeSpans": [{"spans": spans}]}


def span(name, id, parent, start, end, level=0):
    times = {"startTimeUnixNano": str(start), "endTimeUnixNano": str(end)}
    attributes = [{"key": "lamp.level", "value": {"intValue": str(level)}}]
    keys = {"traceId": "ab", "spanId": id, "parentSpanId": parent, "name": name}
    return keys | times | {"attributes": attributes}


@pytest.mark.parametrize(
    ("parent", "level", "broken"),
    [("02", 0, []), ("01", 0, ["one_lit"]), ("02", 1, ["conformance"])],
)
def test_spans_are_ordered_by_their_service_and_their_parents(tmp_path, parent, level, broken):
    first = batch("front", span("shine", "01", "", 10, 20), span("call", "02", "", 30, 40))
    log = [{"resourceSpans": [batch("back", span("shine", "03", parent, 1, 2, level)), first]}]
    mapping = """
        log = LogMap(Lamps, names="lamps", unlogged=[], fields={"level": "attributes.lamp.level"})
        log.action("shine", "switch_on")
        log.action("shine:end", "switch_off")
        log.skip("call*")
    """
    result = mapped(tmp_path, mapping, log)
    assert [each.rule for each in result.findings] == broken
    assert result.verdict == ("violated" if broken else "holds")


def test_the_flags_of_the_command(tmp_path):
    lines = [renamed(flat(keys)) for keys in ring(False)]
    lines[1]["fields.has_token"] = False
    flags = ["--rename", "host=node", "--rename", "msg=event", "--skip", "^up", "--json"]
    path = write(tmp_path, ["up", *lines])
    done = cli(
        "verify", path, "--spec=token-ring", *flags, "--rename=fields.has_token=fields.has_token"
    )
    found = json.loads(done.stdout)
    assert (found["verdict"], found["findings"][0]["line"]) == ("violated", 3)
    assert found["ignored"] == {"/^up/": 1}
    for wrong, cause in ("host", "takes KEY=NAME"), ("host=nod", "Did you mean node"):
        assert cause in cli("verify", path, "--rename", wrong).stderr


def test_flat_fields_add_to_an_object_of_fields(tmp_path):
    log = "node=lamp0 seq=1 event=switch_on fields.lit=false fields={}\n"
    assert outcome(mapped(tmp_path, "log = LogMap(Lamps)", log)) == ("violated", 1)


def test_a_csv_file_with_only_a_header_is_noted(tmp_path):
    result = mapped(tmp_path, "log = LogMap(Lamps)", "lamp0,switch_on\n", format="csv")
    assert any(note.endswith("only a header: lamp0,switch_on") for note in result.notes)
