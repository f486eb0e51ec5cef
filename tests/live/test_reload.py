"""What `checker explore` does when the spec's files change."""

import os
import py_compile

from tests.live.helpers import COUNT, edit, explore, headlines, shown, take
from tests.support import write_spec

A = "peer 0 does go"


def test_the_run_is_taken_again_as_far_as_it_fits(tmp_path):
    session = explore(path := write_spec(tmp_path, step=COUNT))
    take(session, A, A, A)
    session.reload_if_changed()
    assert session.notice == ("", "")
    edit(path, "self.x += 1", "self.x += 2")
    session.reload_if_changed()
    assert f"stops after 2 of its 3 steps, as this one is no longer possible: {A}." in shown(
        session, "notices"
    )
    assert session.at == 2 and "x: 2 -> 4" in shown(session, "run")
    edit(path, "self.x < 3", "self.x < 9")
    session.reload_if_changed()
    assert headlines(session) == [A, A, A] and "whole run still fits" in session.notice[0]


def test_the_last_good_model_stays_with_its_source(tmp_path):
    spec = "@witness\ndef high(self): return self.peers[0].x == 3"
    session = explore(path := write_spec(tmp_path, step=COUNT, spec=spec))
    good = path.read_text()
    for broken, cause in ("def (:", "demo.py:1: SyntaxError"), ("\n\n1 / 0", "demo.py:3: Loading"):
        path.write_text(broken)
        session.reload_if_changed()
        assert cause in shown(session, "notices")
    session.find("high", 30)
    assert headlines(session) == [A, A, A] and "self.x += 1" in shown(session, "run")
    path.write_text(good)
    session.reload_if_changed()
    assert shown(session, "notices") == "The spec was reloaded. The whole run still fits."


def test_an_imported_module_is_reloaded_in_spite_of_its_bytecode(tmp_path, monkeypatch):
    (elsewhere := tmp_path / "lib").mkdir()
    monkeypatch.syspath_prepend(elsewhere)
    (helper := elsewhere / "live_stride.py").write_text("STRIDE = 1\n")
    py_compile.compile(helper)
    top = "from live_stride import STRIDE"
    session, stat = explore(write_spec(tmp_path, top=top, step="self.x += STRIDE")), helper.stat()
    take(session, A)
    edit(helper, "1", "7")
    os.utime(helper, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    session.reload_if_changed()
    assert "x: 0 -> 7" in shown(session, "run")


def test_a_missing_module_is_noticed_when_it_is_written_and_when_it_is_mended(tmp_path):
    session = explore(path := write_spec(tmp_path, step=COUNT))
    edit(path, "from checker import *", "from checker import *\nfrom live_limit import LIMIT")
    for source, cause in (None, "No module named"), ("", "cannot import name"), ("LIMIT = 1", ""):
        if source is not None:
            (tmp_path / "live_limit.py").write_text(source)
        session.reload_if_changed()
        assert cause in str(session.load_error) if cause else session.load_error is None


def test_the_chosen_initial_state_is_kept(tmp_path):
    node = "@initial\ndef pick(self): self.x = self.choose([0, 2])"
    session = explore(path := write_spec(tmp_path, node=node, step=COUNT), peers=1)
    session.start(1)
    take(session, A)
    edit(path, "[0, 2]", "[0, 1, 2]")
    session.reload_if_changed()
    assert "x: 2 -> 3" in shown(session, "run")
