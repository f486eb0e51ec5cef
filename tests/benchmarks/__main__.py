"""The benchmark: python -m tests.benchmarks [PART...]"""

import click
from tabulate import tabulate

from tests.benchmarks import beside_itself, beside_peers, formats, large, probes, proofs, traces
from tests.benchmarks import beside_reduced_peers, beside_release, cluster, simulation, soundness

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
    "traces": traces.table,
    "formats": formats.table,
    "simulation": simulation.table,
    "steps": simulation.steps_table,
    "cluster": cluster.table,
    "checkpoints": cluster.checkpoint_table,
}
ON_REQUEST = {"soundness": soundness.table}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, *ON_REQUEST]))
@click.option("--repeat", type=click.IntRange(1), default=3, help="Runs to take the median of.")
def main(parts, repeat):
    """Time whole processes. Runs every part but `soundness`, unless some are named."""
    beside_itself.timed("token-ring", [])  # the kernel compiles once, for all models
    for part in parts or PARTS:
        headers, rows = (PARTS | ON_REQUEST)[part](repeat)
        click.echo(tabulate(rows, headers, "github", disable_numparse=True) + "\n")


if __name__ == "__main__":
    main()
