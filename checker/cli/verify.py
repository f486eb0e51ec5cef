"""`checker verify`."""

import contextlib
import inspect
import os
from collections.abc import Iterator, Sequence
from typing import Any

import click

from checker.api import load_map, spec_of, verify
from checker.cli.exports import Exports, export_options
from checker.cli.flags import CLUSTER, STATUSES, TIMEOUT
from checker.cli.settings import SET, UNSET, SettingFlags
from checker.files import prints_to_stderr
from checker.language.bugs import settings_of
from checker.language.errors import SpecError
from checker.language.settings import flag
from checker.limits.interrupts import Interrupted
from checker.loader import load_spec
from checker.report.progress import ProgressLine
from checker.verifier.formats.registry import BY_NAME, FORMATS, FormatFlag
from checker.verifier.log.sources import files_in


def _format_option(title: str, own: FormatFlag) -> click.Option:
    name, help = flag(own.name), f"{title}: {own.help}"
    if own.metavar is None:
        return click.Option([f"{name}/--no-{name[2:]}"], default=None, help=help)
    return click.Option([name], metavar=own.metavar, multiple=own.is_repeated, help=help)


class _CheckOption(click.Option):
    """The flag `--check`. It lists the rules only when help is shown, as they are slow to load."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        from checker.verifier.rules.registry import RULES

        self.help = f"Add a check that needs no spec: {', '.join(RULES)}."
        return super().get_help_record(ctx)


_FORMAT = click.Option(
    ["--format"], metavar="NAME", help=f"The format, if it is not detected: {', '.join(BY_NAME)}."
)
_TITLES = {own: format.title for format in FORMATS for own in format.flags}
_FORMAT_FLAGS = [_format_option(title, own) for own, title in _TITLES.items()]
_NAMES = ", ".join(dict.fromkeys(format.title for format in FORMATS))
_HELP = f"""Check logs in these formats: {_NAMES}.

For any other log, give --map, or --format with --rename and --skip.

A FILE can be a folder or end in .gz, and - is standard input.
"""


@click.command(
    "verify",
    help=_HELP,
    context_settings={"ignore_unknown_options": True, "help_option_names": ["-h", "--help"]},
    epilog=f"With a spec, its flags apply too, such as --acceptors 5 or --network fifo. {STATUSES}",
)
@click.argument("words", nargs=-1, metavar="FILE...", type=click.UNPROCESSED)
@click.option("--spec", metavar="SPEC", help="A library name, file.py or file.py:Class.")
@click.option("--map", "map_file", metavar="FILE.py", help="How to read another program's log.")
@click.option(
    "--rename", metavar="KEY=NAME", multiple=True, help="Read the log's KEY as NAME, as host=node."
)
@click.option("--skip", metavar="REGEX", multiple=True, help="Pass over the lines that match.")
@click.option("--bug", metavar="NAME", help="Check the trace against a known mistake instead.")
@click.option(
    "--property", "properties", metavar="NAME", multiple=True, help="Only this one of the spec's."
)
@click.option("--check", "checks", metavar="NAME", multiple=True, cls=_CheckOption)
@click.option(
    "--orders", metavar="every|one", help="Judge properties on every order, the default, or on one."
)
@click.option(
    "--max-skew", metavar="DURATION", help="Times order lines further apart than this, as 50ms."
)
@click.option(
    "--ignore", metavar="NAME", multiple=True, help="This event or key does not concern the check."
)
@click.option(
    "--max-states",
    type=int,
    metavar="N",
    help="The budget for the orders of one property, or for one key of a history.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.pass_context
def verify_command(
    context: click.Context,
    /,
    words: tuple[str, ...],
    spec: str | None,
    map_file: str | None,
    rename: tuple[str, ...],
    bug: str | None,
    properties: tuple[str, ...],
    checks: tuple[str, ...],
    as_json: bool,
    **others: Any,
) -> int:
    """Run `verify` with the flags and the spec's settings, and return the exit status."""
    with prints_to_stderr():
        mapping = load_map(map_file) if map_file else None
        cls = load_spec(spec) if spec else spec_of(mapping)
    # The flags of other formats have no meaning beside a spec, so they may set its settings.
    own = [each for each in context.command.params if each not in _FORMAT_FLAGS]
    flags = SettingFlags(settings_of(cls, bug).values() if cls else (), own)
    files: list[str] = []
    short = dict(_settings(words, files, flags))
    for name, meant in ("checks", "--check"), ("properties", "--property"):
        if name in short and not flags.meaning(f"--{name}"):
            raise SpecError(f"verify has no option --{name}. Did you mean {meant}?")
    if not files:
        raise SpecError("Name the files of a trace, or - for standard input.")
    del others["set"], others["unset"]
    exports = Exports(others, files_in(files), as_json)
    taken = inspect.signature(verify).parameters
    settings = {x: value for x, value in flags.chosen(context, short).items() if value is not ...}
    # As a keyword, a mistyped flag is refused in the terms of the files' format.
    keywords = {name: settings.pop(name) for name in short if name not in (*taken, *others)}
    keywords |= {name: value for name, value in others.items() if value not in (None, ())}
    keywords["settings"] = dict.fromkeys(taken, ...) | settings
    keywords |= {"bug": bug, "properties": properties, "checks": checks}
    keywords |= {"map": mapping, "rename": _pairs(rename)}
    with prints_to_stderr(), contextlib.closing(ProgressLine()) as progress:
        try:
            result = verify(files, spec=cls, progress=progress, **keywords)
        except Interrupted as interruption:
            result = interruption.result
    return exports.present(result)


verify_command.params[-1:-1] = [
    TIMEOUT,
    SET,
    UNSET,
    _FORMAT,
    *_FORMAT_FLAGS,
    CLUSTER,
    *export_options("itf"),
]  # a log has no whole states


def _settings(
    words: Sequence[str], files: list[str], flags: SettingFlags
) -> Iterator[tuple[str, Any]]:
    """Yield the settings among the words that click left, and add the other words to `files`.

    The spec may not be known until a header names it, so a setting is told by its form alone.
    """
    rest = list(words)
    while rest:
        word = rest.pop(0)
        if not word.startswith("--"):
            files.append(word)
            continue
        given, has_value, value = word.partition("=")
        name, alone = given[2:].replace("-", "_"), flags.meaning(given)
        if has_value:
            yield name, value
        elif rest and not rest[0].startswith("--") and not _is_file(rest[0]):
            yield name, rest.pop(0)
        else:
            yield alone or (name.removeprefix("no_"), not name.startswith("no_"))


def _pairs(renames: Sequence[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for each in renames:
        key, _, name = each.rpartition("=")
        if not (key and name) or pairs.setdefault(key, name) != name:
            raise SpecError(f"--rename takes KEY=NAME, such as host=node, once for a key: {each}")
    return pairs


def _is_file(word: str) -> bool:
    return word == "-" or word.lower().endswith((".jsonl", ".json", ".gz")) or os.path.exists(word)
