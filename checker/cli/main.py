"""The entry points, and the one place where an outcome becomes an exit status."""

import contextlib
import gc
import itertools
import json
import os
import shlex
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

import click

from checker.catalog import Entry, catalog
from checker.cli.check import CHECK_OPTIONS, check_command
from checker.cli.draft import map_command
from checker.cli.explore import EXPLORE_OPTIONS, explore_command
from checker.cli.output import say
from checker.cli.prove import PROVE_OPTIONS, prove_command
from checker.cli.settings import SettingFlags
from checker.cli.simulate import SIMULATE_OPTIONS, simulate_command
from checker.cli.verify import verify_command
from checker.language.errors import SpecError
from checker.language.settings import Setting, read_settings
from checker.language.show import printable
from checker.language.spec import Spec
from checker.limits.resources import refuse_overcommit
from checker.process import RARE_COLLECTIONS
from checker.report.data import FORMAT, error_json
from checker.report.listing import listing_json, listing_text
from checker.report.steps import error_text
from checker.runs.results import Verdict
from checker.starter import write_starter


def _compile(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given:
        from checker.explorer.compiled.loading import kernel

        if not kernel().wait():
            raise SpecError(f"The search will be slow, as {kernel().failure}.")
        say(printable(f"The search kernel is compiled, in {kernel().path}"))
        context.exit()


@click.group("checker", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="protocol-checker")
@click.option(
    "--compile",
    is_flag=True,
    expose_value=False,
    callback=_compile,
    help="Wait until the search kernel is compiled, and exit.",
)
def commands() -> None:
    """Check, prove and simulate distributed protocols written as typed Python, and verify logs."""


@commands.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.argument("names", nargs=-1)
def list_command(as_json: bool, names: tuple[str, ...]) -> int:
    """Show the library, or the specs named: their parameters, properties and bugs."""
    entries = catalog(names)
    say(json.dumps(listing_json(entries)) if as_json else listing_text(entries, _spelling))
    return 0


def _spelling(entry: Entry, setting: Setting) -> str:
    """Return the flag that sets this setting in every command."""
    of_specs = CHECK_OPTIONS, EXPLORE_OPTIONS, PROVE_OPTIONS, SIMULATE_OPTIONS
    options = [*itertools.chain(*of_specs), *verify_command.params]
    return SettingFlags([*entry.settings, *read_settings(Spec).values()], options).spelling(setting)


@commands.command("new")
@click.argument("name")
def new_command(name: str) -> int:
    """Write NAME.py, a small commented spec to start from."""
    path = printable(shlex.quote(str(write_starter(name))))
    say(f"Wrote {path}. Try: check {path}")
    return 0


commands.add_command(check_command)
commands.add_command(explore_command)
commands.add_command(map_command)
commands.add_command(prove_command)
commands.add_command(simulate_command)
commands.add_command(verify_command)


def run(command: click.Command, arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status.

    Without `arguments`, Click reads the command line, and expands * in it on Windows.
    """
    as_json = "--json" in (sys.argv if arguments is None else arguments)
    try:
        return int(command.main(arguments, command.name, standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as help:
        help.show()
        return Verdict.ERROR.exit_status
    except click.ClickException as usage:
        return _report(SpecError(usage.format_message()), as_json)
    except SpecError as error:
        return _report(error, as_json)
    except (click.Abort, KeyboardInterrupt):  # before the search began
        stopped = {"format": FORMAT, "verdict": "inconclusive", "properties": [], "states": 0}
        say(json.dumps(stopped) if as_json else "inconclusive: it was interrupted")
        return Verdict.INCONCLUSIVE.exit_status
    except Exception as crash:  # Python's own status for this is 1, which would mean violated
        frame = traceback.extract_tb(crash.__traceback__)[-1]
        where = f"{os.path.basename(frame.filename)}:{frame.lineno}"
        return _report(SpecError(f"The checker itself failed, at {where}: {crash!r}."), as_json)


def _report(error: SpecError, as_json: bool) -> int:
    if as_json:
        say(json.dumps(error_json(error)))
    say(error_text(error), err=True)
    return Verdict.ERROR.exit_status


def _exit(command: click.Command) -> NoReturn:
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    refuse_overcommit()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or NumPy starts threads that only spin
    # This is never undone, since collecting a million events of a trace at the end is wasted time.
    gc.set_threshold(*RARE_COLLECTIONS)
    status = run(command)
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(OSError):
            stream.flush()
    # A normal exit would free every table first, or race a search that was abandoned.
    os._exit(status)


def checker() -> NoReturn:
    _exit(commands)


def check() -> NoReturn:
    _exit(check_command)


def verify() -> NoReturn:
    _exit(verify_command)
