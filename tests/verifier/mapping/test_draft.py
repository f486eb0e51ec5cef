"""`checker map`, which writes the first draft of a mapping."""

import ast

import pytest

from checker import SpecError, draft_map, verify
from tests.support import cli
from tests.verifier.mapping.lamps import outcome, write
from tests.verifier.mapping.test_formats import PROSE, SHAPES, ring


def entry(host, name, **keys):
    return {"level": "info", "msg": "trace", "event": {"name": name, "nid": host, **keys}}


def gossip(level):
    return {"type": "MsgGossip", "from": "db-1", "to": "db-2", "level": level}


def run(level):
    return [
        entry("db-1", "SwitchOn", state={"lit": True}),
        entry("db-1", "SwitchOff", state={"lit": False}),
        entry("db-1", "SendGossip", msg=gossip(level)),
        entry("db-2", "RecvGossip", msg=gossip(level)),
        entry("db-2", "SwitchOn", state={"lit": True}),
    ]


def test_a_draft_counts_what_it_saw_and_matches_it_to_the_spec(tmp_path):
    (tmp_path / "maps").mkdir()
    write(tmp_path, run(0))
    arguments = "map", "app.log", "--spec", "lamps_spec.py", "-o", "maps/draft.py"
    assert cli(*arguments, cwd=tmp_path).returncode == 0
    words = " ".join((draft := tmp_path / "maps" / "draft.py").read_text().split())
    assert 'log.action("SwitchOn", "switch_on") # 2 lines' in words
    assert '"db-1" 3 lines' in words and '"event.state.lit" 3 such as true' in words
    assert verify(tmp_path / "app.log", map=draft)
    assert outcome(verify(write(tmp_path, run(7)), map=draft))[1] == 3
    assert "The file exists" in cli(*arguments, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    "shape", ["timestamp", "docker", "renamed", "nested", "logfmt", "csv", "regex"]
)
def test_a_draft_of_a_simple_log_works_as_it_is(tmp_path, shape):
    log = write(tmp_path, SHAPES[shape][0](ring(False)))
    source = draft_map(log, spec="token-ring", regex=PROSE if shape == "regex" else None)
    (tmp_path / "map.py").write_text(source)
    assert verify(log, map=tmp_path / "map.py").events == 4


def test_what_a_draft_cannot_match_is_left_for_the_user(tmp_path):
    log = write(tmp_path, [*run(0), entry("db-1", "Compact")])
    (tmp_path / "map.py").write_text(source := draft_map(log, spec=tmp_path / "lamps_spec.py"))
    assert '# log.skip("Compact")  # 1 line\n' in source
    with pytest.raises(SpecError, match=r"app\.log:6: No rule covers the event Compact"):
        verify(log, map=tmp_path / "map.py")


@pytest.mark.parametrize("text", ['"); boom() #', "x\nboom()", "x\rboom()", "\\", "\x1b[2J\u2028"])
def test_a_logs_text_stays_text_in_a_draft(tmp_path, text):
    log = write(tmp_path, [{"host": text, "event": f"send{text}", text: text}, {text: 1}])
    source = draft_map(log, spec=tmp_path / "lamps_spec.py")
    names = {each.id for each in ast.walk(ast.parse(source)) if isinstance(each, ast.Name)}
    assert names == {"log", "LogMap"} and source.replace("\n", "").isprintable()
