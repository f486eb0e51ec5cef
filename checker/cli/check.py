"""The command `checker check`, and its flags."""

from typing import Any

import click

from checker.api import check, state_graph
from checker.cli.exports import Exports, export_options
from checker.cli.flags import (
    BUG,
    CLUSTER,
    JSON,
    LEMMA_FILE,
    MAX_MEMORY,
    PROPERTY,
    THREADS,
    TIMEOUT,
    TRACE,
    spec_command,
)
from checker.cli.output import with_progress
from checker.files import prints_to_stderr, write_whole
from checker.language.errors import SpecError
from checker.language.spec import Spec
from checker.report.dot import to_dot
from checker.simulator.options import parse_sweeps

_HELP = "Explore every run of SPEC: a library name, file.py or file.py:Class."
CHECK_OPTIONS = [
    BUG,
    PROPERTY,
    click.Option(["--lemmas"], is_flag=True, help="Check the lemmas of its proof too."),
    LEMMA_FILE,
    click.Option(
        ["--search"], metavar="bfs|dfs|hunt", default="bfs",
        help="bfs, the default, finds a short counterexample. hunt looks for deep bugs.",
    ),
    click.Option(["--seed"], type=int, metavar="S", help="Another seed gives another hunt."),
    click.Option(
        ["--keep-going"], is_flag=True, help="Go on after a violation, to judge every property."
    ),
    click.Option(
        ["--sweep"], metavar="NAME=A,B,C", multiple=True,
        help="Check each value of a setting; A..B is a range. May be repeated.",
    ),
    click.Option(
        ["--from", "from_trace"], metavar="TRACE[:LINE]", multiple=True,
        help="Search on from the end of a saved run or a log, or from a line. May be repeated.",
    ),
    click.Option(["--map"], metavar="FILE", help="Read the log of --from with this mapping."),
    click.Option(["--max-states"], type=int, metavar="N", help="Give up after N states."),
    click.Option(["--max-depth"], type=int, metavar="N", help="Give up on runs beyond N steps."),
    MAX_MEMORY,
    TIMEOUT,
    THREADS,
    click.Option(["--no-reduce"], is_flag=True, help="Store every state, with no reduction."),
    click.Option(
        ["--checkpoint"], metavar="DIR", help="Save the search there, and resume what is there."
    ),
    click.Option(
        ["--checkpoint-interval"], type=float, metavar="SECONDS",
        help="The time between two saves. Default: 60, or more if saving is slow.",
    ),
    CLUSTER,
    TRACE,
    *export_options(),
    click.Option(["--dot"], metavar="FILE|-", help="Write a small model's state graph there."),
    JSON,
]  # fmt: skip


def _check(spec: type[Spec], options: dict[str, Any]) -> int:
    options["reduce"] = not options.pop("no_reduce")
    options["sweep"] = parse_sweeps(options["sweep"])
    logs = [name for each in options["from_trace"] for name in (each, each.rpartition(":")[0])]
    exports = Exports(options, logs, as_json=options.pop("json"))
    if dot := options.pop("dot", None):
        if options["sweep"] or logs:
            raise SpecError("--dot draws one model from its start. Leave out --sweep and --from.")
        with prints_to_stderr():
            _write_graph(spec, options, dot)
    return exports.present(with_progress(check, spec, options))


def _write_graph(spec: type[Spec], options: dict[str, Any], path: str) -> None:
    model = {name: options[name] for name in ("bug", "properties", "settings") if name in options}
    write_whole(path, to_dot(state_graph(spec, **model)).encode())


check_command = spec_command("check", _HELP, CHECK_OPTIONS, _check)
