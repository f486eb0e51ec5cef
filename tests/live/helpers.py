"""Helpers for the tests of `checker explore`."""

import contextlib
import html
import re
import threading

from checker.live import view
from checker.live.server import Server
from checker.live.session import Session
from checker.loader import load_spec

COUNT = "self.require(self.x < 3)\nself.x += 1"


def explore(spec, bug=None, properties=(), **settings):
    return Session(load_spec(spec), settings, bug, properties)


def take(session, *headlines):
    """Takes, for each text, the first enabled step whose headline starts with it."""
    for text in headlines:
        options = session.model.enabled(session.so_far.states[-1]).options
        session.take(next(at for at, x in enumerate(options) if x.text.headline.startswith(text)))


def headlines(session):
    return [each.headline for each in session.model.texts(session.branch)]


def shown(session, part, filter=""):
    """The text of one part of the page."""
    markup = view.parts(session, filter, part not in ("steps", "properties"))["parts"][part]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@contextlib.contextmanager
def serving(session):
    with Server(session) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
