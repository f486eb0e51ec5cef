"""The command `checker explore`, and its flags."""

import contextlib
import threading
from typing import Any

import click

from checker.api import load_map
from checker.cli.flags import BUG, PROPERTY, spec_command
from checker.cli.output import say
from checker.files import prints_to_stderr
from checker.language.errors import SpecError
from checker.language.spec import Spec
from checker.limits.interrupts import stopping_gently
from checker.loader import ORIGINS, load_spec

_HELP = "Step through SPEC by hand in a browser, and search from any state."
EXPLORE_OPTIONS = [
    BUG,
    PROPERTY,
    click.Option(
        ["--from"], metavar="TRACE[:LINE]", multiple=True,
        help="Open this run, up to that line. A folder or a repeated flag gives several files.",
    ),
    click.Option(["--map"], metavar="FILE", help="Read the run of --from through this mapping."),
    click.Option(
        ["--port"], type=click.IntRange(0, 65535), default=0, metavar="N",
        help="Serve on this port of 127.0.0.1. Default: any that is free.",
    ),
    click.Option(["--no-browser"], is_flag=True, help="Only print the address of the page."),
]  # fmt: skip


def _explore(spec: type[Spec], options: dict[str, Any]) -> int:
    # Late, so that the other commands start without them.
    import webbrowser

    from checker.live.server import Server
    from checker.live.session import Session
    from checker.verifier.recorded import parse_place

    places = [parse_place(each) for each in options["from"]]
    if "map" in options and not places:
        raise SpecError("--map needs --from, with the log that it is for.")
    with prints_to_stderr():
        if mapping := load_map(options["map"]) if "map" in options else None:
            spec = load_spec(ORIGINS[spec].name)  # as a mapping unloads the spec's own modules
        session = Session(spec, options["settings"], options.get("bug"), options["properties"])
        if places:
            line = next((line for _, line in places if line is not None), None)
            session.open([file for file, _ in places], line, mapping)
    server = Server(session, options["port"])
    with server, stopping_gently(), contextlib.suppress(KeyboardInterrupt):
        say(f"Exploring {session.model.name} at {server.url}\nPress Ctrl-C to stop.")
        if not options["no_browser"]:  # opening one may last until it is closed
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        with prints_to_stderr():
            server.serve_forever()
    return 0


explore_command = spec_command(
    "explore", _HELP, EXPLORE_OPTIONS, _explore, "Exit status: 0 after Ctrl-C, 2 error."
)
