import codecs
import gzip
import json

import pytest

from checker import SpecError, to_text, verify
from checker.verifier.log.building import MAX_DEPTH, MAX_LINE
from checker.verifier.log.events import MAX_NODES
from tests.support import cli
from tests.verifier.logs import event, numbered, save, send

LINES = [event("é", "enter"), send("é", "b", 1), event("b", "receive", id=1), event("b", "enter")]
CLEAN = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in LINES).encode()


def read(folder, data, name="trace.jsonl"):
    (folder / name).write_bytes(data)
    return verify(folder / name)


def summary(result):
    return result.verdict, result.events, [each.message for each in result.findings]


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\n \r\n\n  "),
        CLEAN.replace(b"\n", b"\n" + codecs.BOM_UTF8),
        CLEAN.replace(b"{", b'{"level": {"line": "[[", "file": null}, "time": "noon", '),
        CLEAN.replace(b"{", b'{"clock": null, "fields": null, "seq": null, '),
        CLEAN.rstrip(),
        CLEAN.replace(b": 1", b": 1.0", 1),
        json.dumps(LINES).encode(),
        codecs.BOM_UTF8 + json.dumps([{"format": 1}, *LINES], indent=2).encode(),
        "[\r\n{}\r\n]".format(",\r\n".join(map(json.dumps, LINES))).encode(),
        "\n".join(json.dumps(line, indent="\t") for line in LINES).encode(),
        CLEAN.replace(b", ", b",\n "),
        CLEAN.replace(b": 1", b': "1"', 1),
        CLEAN.replace(b"enter", b"Enter", 1).replace(b"send", b"SEND"),
        b'{"format": 1}\n'.join(CLEAN.splitlines(keepends=True)),
    ],
)
def test_ways_of_saving_change_nothing(tmp_path, data):
    assert summary(read(tmp_path, data)) == summary(read(tmp_path, CLEAN))
    assert summary(read(tmp_path, gzip.compress(data), "t.GZ")) == summary(read(tmp_path, CLEAN))


def test_a_last_line_that_is_cut_off_anywhere_is_named(tmp_path):
    last = json.dumps(
        event("é", "note", text="é\n", n=-1.5e3, ok=True), ensure_ascii=False
    ).encode()
    for end in range(1, len(last)):
        cut = read(tmp_path, CLEAN + last[:end])
        # The lost line may be the exit, so the overlap is only a doubt, listed after its cause.
        assert [(x.rule, x.line, x.verdict) for x in cut.findings] == [
            ("complete_log", 5, "inconclusive"),
            ("mutual_exclusion", 4, "inconclusive"),
        ]
    result = read(tmp_path, CLEAN[:-8])
    assert (
        result.verdict == "inconclusive"
        and "trace.jsonl:4: The last line is truncated" in result.reason
    )


def test_a_compressed_file_that_is_cut_off(tmp_path):
    result = read(tmp_path, gzip.compress(CLEAN * 1)[:-6], "t.gz")
    assert result.events == 4 and "truncated" in result.findings[0].message


@pytest.mark.parametrize(
    ("data", "line", "words"),
    [
        (CLEAN.decode().encode("utf-16"), 1, "Save it as UTF-8"),
        (CLEAN.decode().encode("latin-1"), 1, "Save it as UTF-8"),
        (gzip.compress(CLEAN, mtime=0), 1, "The file is compressed"),
        (b'[{"node": "a", "event": "x"},\n 7]', 1, "Expecting objects"),
        (b'{\n "node": "a",\n "event": "x"\n}\n{\n "node": "a"\n}', 5, 'no "event"'),
        (b'{"host": "a", "event": "send", "seq": 1}\n' * 2, 1, 'mean that by "host"'),
        (b'{"event": "enter", "seq": 1}\n' * 2, 2, 'lines with no "node"'),
        (CLEAN.replace(b"\n", b"\r"), 1, "not one JSON object"),
        (CLEAN + b'{"node": "a", "eve\n' + CLEAN, 5, "not one JSON object"),
        (CLEAN + b"INFO started\n", 5, "not one JSON object"),
        (b'{"node": "a", "type": "send"}\n', 1, 'no "event"'),
        (b'{"node": "a", "event": "x", "seq": "first"}\n', 1, "seq"),
        (b'{"node": "a", "event": "x", "clock": [1]}\n', 1, "A clock is an object"),
        (b'{"format": 2}\n', 1, "reads format 1, not 2"),
        (b'{"format": 1, "bug": "a"}\n{"format": 1, "bug": "b"}\n', 2, "one run at a time"),
        (b'{"event": "x", "seq": 1}\n' * 2, 2, "seq 1 twice"),
        (CLEAN + b'{"a": "' + b"x" * MAX_LINE + b'"}\n', 5, "limit of 1 MB"),
        (b'{"a": ' + b"[" * MAX_DEPTH + b"]" * MAX_DEPTH + b"}\n", 1, "limit of 64 levels"),
        (b"[" * 500_000, 1, "nests deeper than the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_an_error_with_its_line(tmp_path, data, line, words):
    with pytest.raises(SpecError) as caught:
        read(tmp_path, data)
    assert words in caught.value.message and caught.value.location.line == line


def test_too_many_nodes(tmp_path):
    with pytest.raises(SpecError, match="up to 10,000 nodes"):
        verify(save(tmp_path, [event(at, "x") for at in range(MAX_NODES + 1)]))


def test_a_nodes_lines_in_two_files_need_numbers(tmp_path):
    def halves(lines):
        return [save(tmp_path, lines[1:], "new.jsonl"), save(tmp_path, lines[:1], "old.jsonl")]

    assert verify(halves(list(numbered(LINES)))).verdict == "violated"
    with pytest.raises(SpecError, match="nothing says which came first"):
        verify(halves(LINES))
    with pytest.raises(SpecError, match="named twice"):
        verify([tmp_path / "old.jsonl"] * 2)


def test_a_folder_is_all_the_files_under_it(tmp_path):
    (tmp_path / "logs [1]" / "b").mkdir(parents=True)
    with pytest.raises(SpecError, match="no file in it"):
        verify(folder := tmp_path / "logs [1]")
    save(folder, LINES[:2], "a.jsonl")
    save(folder / "b", LINES[2:], "events.log")
    (folder / ".DS_Store").write_bytes(b"\0\0")
    assert summary(verify(folder)) == summary(read(tmp_path, CLEAN))
    done = cli("verify", folder, "--html", folder / "a.jsonl")
    assert done.returncode == 2 and "it is an input" in done.stderr


def test_an_array_that_is_cut_off_is_checked_so_far(tmp_path):
    result = read(tmp_path, json.dumps(LINES, indent=1).encode()[:-12])
    assert (result.verdict, result.events) == ("inconclusive", 3) and "truncated" in result.reason


def test_text_from_a_trace_stays_text(tmp_path):
    lines = [event("\x1b[2J\n", "enter", lock="\x07"), event("b", "enter", lock="\x07")]
    text = to_text(verify(save(tmp_path, lines)))
    assert "violated" in text and not {"\x1b", "\x07"} & set(text)


def test_the_command_reads_standard_input_and_prints_json():
    done = cli("verify", "-", "--json", input=CLEAN.decode())
    data = json.loads(done.stdout)
    assert (done.returncode, data["verdict"], data["events"]) == (1, "violated", 4)
    assert (
        data["properties"][0].items() >= {"name": "mutual_exclusion", "verdict": "violated"}.items()
    )
    assert data["findings"][0].items() >= {"file": "standard input", "line": 4}.items()


def test_the_command_takes_a_specs_flags_anywhere(tmp_path):
    path = save(tmp_path, [event("acceptor 0", "crash")])
    done = cli(
        "verify", "--distinguished", path, "--acceptors", 5, "--spec=paxos", "--network=fifo"
    )
    assert done.returncode == 0 and "acceptors 5" in done.stdout and "network fifo" in done.stdout
    assert "Did you mean --check?" in cli("verify", path, "--checks", "fifo").stderr
    for words, error in (
        (["--acceptors", 5], "needs --spec"),
        (["--check", "fifi"], "Did you mean fifo"),
    ):
        done = cli("verify", path, *words)
        assert done.returncode == 2 and error in done.stderr


def test_an_unwritable_trace_is_reported_before_the_search(tmp_path):
    done = cli("check", "paxos", "--acceptors", 9, "--trace", tmp_path / "no" / "run.jsonl")
    assert done.returncode == 2 and "Cannot write it" in done.stderr
