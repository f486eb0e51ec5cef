"""The flags of a command that takes a spec. They depend on the spec, so it is found first."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from checker.cli.settings import SET, UNSET, SettingFlags
from checker.files import prints_to_stderr
from checker.language.bugs import bugs_of, paragraphs, settings_of
from checker.language.errors import SpecError
from checker.language.spec import Spec
from checker.loader import load_spec
from checker.simulator.options import parse_sweeps
from checker.specs import LIBRARY

STATUSES = "Exit status: 0 holds, 1 violated, 2 error, 3 inconclusive."
TIMEOUT = click.Option(
    ["--timeout"], type=float, metavar="SECONDS", help="Give up after this long."
)
JSON = click.Option(["--json"], is_flag=True, help="Print one JSON object.")
LEMMA_FILE = click.Option(
    ["--lemma-file"], metavar="FILE", help="Take lemmas from this file, not from NAME_lemmas.py."
)
BUG = click.Option(["--bug"], metavar="NAME", help="Check a known mistake instead.")
PROPERTY = click.Option(
    ["--property", "properties"], metavar="NAME", multiple=True,
    help="Check only this property. May be repeated.",
)  # fmt: skip
THREADS = click.Option(["--threads"], type=int, metavar="N", help="Use at most N. Default: all.")
MAX_MEMORY = click.Option(
    ["--max-memory"], metavar="SIZE",
    help="Give up at this size, such as 2GB. Default: 80% of what is free.",
)  # fmt: skip
TRACE = click.Option(
    ["--trace"], metavar="FILE|-", help="Write a counterexample there, for verify."
)
CLUSTER = click.Option(
    ["--cluster"], metavar="ADDRESS",
    help="Spread the work over a Dask scheduler's workers, or over local or local:N.",
)  # fmt: skip
CommandBody = Callable[[type[Spec], dict[str, Any]], int]


def spec_command(
    name: str, help: str, options: Sequence[click.Option], body: CommandBody, epilog: str = STATUSES
) -> click.Command:
    """Build a command that takes a spec, these options, and a flag for each setting of the spec.

    `body` gets the spec and the options that were given, with `settings` among them. It returns the
    exit status.
    """
    common, own = [SET, UNSET, *options], [each.name for each in options]

    @click.command(
        name,
        help=help,
        epilog=epilog,
        add_help_option=False,
        context_settings={"ignore_unknown_options": True},
    )
    @click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
    @click.pass_context
    def outer(context: click.Context, arguments: tuple[str, ...]) -> int:
        word, bug = _find_spec(arguments, common)
        # Whatever a spec prints must stay out of the result.
        with prints_to_stderr():
            spec = load_spec(word) if word else None
        flags = SettingFlags(settings_of(spec or Spec, bug if spec else None).values(), common)
        inner = _command(outer, spec, [*flags.click_options(), *common])
        parsed = inner.make_context(context.command_path, list(arguments))
        if spec is None:
            raise SpecError(
                "Name a spec first: one from `checker list`, or a file that ends in .py."
            )
        given = {key: value for key, value in parsed.params.items() if value is not None}
        swept = parse_sweeps(given.get("sweep", ()))
        given["settings"] = flags.chosen(parsed, flags.take_short(parsed.params), swept)
        return body(spec, {key: given[key] for key in given if key in (*own, "settings")})

    return outer


def _find_spec(
    arguments: tuple[str, ...], options: Sequence[click.Option]
) -> tuple[str | None, str | None]:
    """Find the spec and the bug among the arguments, without knowing which flags take a value."""
    lenient = {"ignore_unknown_options": True, "allow_extra_args": True}
    common = click.Command(None, lenient, params=[*options], add_help_option=False)
    context = common.make_context(None, list(arguments))
    words = [word for word in context.args if word not in ("-h", "--help", "--")]
    bare = [at for at, word in enumerate(words) if not word.startswith("-")]
    free = [
        at for at in bare if not at or not words[at - 1].startswith("-") or "=" in words[at - 1]
    ]
    likely = [at for at in bare if words[at] in LIBRARY or ".py" in words[at].lower()]
    found = free[:1] or likely[:1] or [at for at in bare if words[at][:1].isalpha()][-1:]
    return (words[found[0]] if found else None), context.params["bug"]


def _command(
    outer: click.Command, spec: type[Spec] | None, options: Sequence[click.Option]
) -> click.Command:
    names = "".join(f"\n  {name}" for name in bugs_of(spec or Spec))
    bugs = f"\n\n\b\nBugs:{names}" if names else ""  # \b keeps Click from rewrapping the list
    general = f"{outer.help} Name it before --help to see its flags."
    about = "\n\n".join(paragraphs(spec)) if spec else general
    return click.Command(
        outer.name,
        {"help_option_names": ["-h", "--help"]},
        params=[click.Argument(["_spec"], False, metavar="SPEC"), *options],
        help=about + bugs,
        epilog=outer.epilog,
    )
