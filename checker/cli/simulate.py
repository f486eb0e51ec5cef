"""The command `checker simulate`, and its flags."""

from typing import Any

import click

from checker.api import simulate
from checker.cli.exports import Exports, export_options
from checker.cli.flags import BUG, CLUSTER, JSON, MAX_MEMORY, PROPERTY, TIMEOUT, TRACE, spec_command
from checker.cli.output import with_progress
from checker.language.spec import Spec
from checker.simulator.options import RUNS, parse_sweeps

_HELP = "Make random runs of SPEC, check its properties on them, and take its measures."
SIMULATE_OPTIONS = [
    click.Option(["--runs"], type=int, metavar="N", help=f"Make N runs. Default: {RUNS}."),
    click.Option(["--seed"], type=int, metavar="S", help="A seed gives the same runs. Default: 0."),
    click.Option(
        ["--sweep"], metavar="NAME=A,B,C", multiple=True,
        help="Make the runs for each value of a setting; A..B is a range. May be repeated.",
    ),
    click.Option(
        ["--weights"], metavar="varied|equal",
        help="Of the steps, from run to run. Default: varied, or equal if the spec has a measure.",
    ),
    BUG,
    PROPERTY,
    click.Option(
        ["--max-depth"], type=int, metavar="N",
        help="End a run after N steps. Default: 1,000, and 100 more for each node.",
    ),
    MAX_MEMORY,
    TIMEOUT,
    click.Option(["--threads"], type=int, metavar="N", help="At most N cores. Default: all."),
    CLUSTER,
    TRACE,
    *export_options(csv=True),
    JSON,
]  # fmt: skip


def _simulate(spec: type[Spec], options: dict[str, Any]) -> int:
    options["sweep"] = parse_sweeps(options["sweep"])
    exports = Exports(options, as_json=options.pop("json"))
    return exports.present(with_progress(simulate, spec, options))


simulate_command = spec_command("simulate", _HELP, SIMULATE_OPTIONS, _simulate)
