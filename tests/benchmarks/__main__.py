"""The benchmark: python -m tests.benchmarks [PART...]"""

import click
from tabulate import tabulate

from tests.benchmarks import (
    beside_itself,
    beside_peers,
    formats,
    hunts,
    large,
    mappings,
    probes,
    proofs,
    traces,
)
from tests.benchmarks import beside_reduced_peers, beside_release, cluster, simulation, soundness
from tests.benchmarks import start_up, styles
from tests.benchmarks.rows import Selection

SELECTIVE = {  # the parts that heed --only and --skip
    "styles": styles.table,
    "untuned": styles.untuned_table,
    "first-run": start_up.first_run_table,
    "sizes": start_up.sizes_table,
    "hunts": hunts.table,
}
PARTS = {
    "peers": beside_peers.table,
    "reduced-peers": beside_reduced_peers.table,
    "reductions": beside_release.reductions_table,
    "library": beside_release.library_table,
    "probes": probes.table,
    "large": large.table,
    "liveness": beside_itself.liveness_table,
    "reference": beside_itself.reference_table,
    "proofs": proofs.table,
    "inference": proofs.inference_table,
    "traces": traces.table,
    "formats": formats.table,
    "mappings": mappings.table,
    "figure8": hunts.figure8_table,
    "simulation": simulation.table,
    "steps": simulation.steps_table,
    "cluster": cluster.table,
    "checkpoints": cluster.checkpoint_table,
    **SELECTIVE,
}
ON_REQUEST = {"soundness": soundness.table}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, *ON_REQUEST]))
@click.option("--repeat", type=click.IntRange(1), default=3, help="Runs to take the median of.")
@click.option("--only", multiple=True, metavar="TEXT", help="Run the rows with this in their name.")
@click.option(
    "--skip",
    multiple=True,
    type=click.Choice(["checker", "release", "tlc"]),
    help="Leave this contender out.",
)
def main(parts, repeat, only, skip):
    """Time whole processes. Runs every part but `soundness`, unless some are named.

    Only `styles`, `untuned`, `first-run`, `sizes` and `hunts` take --only and --skip. The first
    two have a column for TLC if the environment variable TLA2TOOLS names its jar.
    """
    parts = parts or PARTS
    if (only or skip) and (others := [part for part in parts if part not in SELECTIVE]):
        raise click.UsageError(f"--only and --skip do not apply to {', '.join(others)}.")
    beside_release.version("checker")  # the kernel compiles once, for all parts
    for part in parts:
        selection = [Selection(only, skip)] if part in SELECTIVE else []
        headers, rows = (PARTS | ON_REQUEST)[part](repeat, *selection)
        click.echo(tabulate(rows, headers, "github", disable_numparse=True) + "\n")


if __name__ == "__main__":
    main()
