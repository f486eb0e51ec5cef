"""`checker map`."""

import os

import click

from checker.api import draft_map
from checker.cli.output import say
from checker.files import STDOUT, prints_to_stderr, write_whole
from checker.language.errors import Location, SpecError
from checker.language.show import printable


@click.command("map")
@click.argument("files", nargs=-1, required=True, metavar="LOG...")
@click.option("--spec", metavar="SPEC", help="A library name, file.py or file.py:Class.")
@click.option("--format", metavar="NAME", help="The log's format, if it is not detected.")
@click.option("--regex", metavar="PATTERN", help="For plain text: named groups that are its keys.")
@click.option("--output", "-o", metavar="FILE", default=STDOUT, help="A new file for the draft.")
def map_command(
    files: tuple[str, ...], spec: str | None, format: str | None, regex: str | None, output: str
) -> int:
    """Draft a mapping with which `verify --map` can read another program's log."""
    if output != STDOUT and os.path.lexists(output):
        raise SpecError("The file exists, and may be a mapping. Name a new one.", Location(output))
    folder = os.path.dirname(output) or "."
    with prints_to_stderr():
        source = draft_map(files, spec=spec, format=format, regex=regex, folder=folder)
    write_whole(output, source.encode())
    if output != STDOUT:
        say(printable(f"Wrote {output}. Edit it, and give it to verify with --map."))
    return 0
