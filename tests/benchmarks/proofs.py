"""A proof for every size, on five seeds, beside a check of the default size."""

import json
import statistics
import sys
from pathlib import Path

from tests.benchmarks.beside_itself import timed
from tests.benchmarks.contenders import clock

SPECS = ["paxos", "causal-multicast", "ricart-agrawala", "central-mutex", "token-ring"]
SPECS += ["chord-lookup"]
_FILES = {
    path.stem: (str(path), ()) for path in sorted(Path(__file__).with_name("provable").glob("*.py"))
}
INFERRED = {  # the spec, and the properties if not all
    **_FILES,
    **{name: (name, ()) for name in ("token-ring", "central-mutex", "two-phase-commit")},
    "ricart-agrawala": ("ricart-agrawala", ("mutual_exclusion",)),
}


def proved(spec, seed, *flags):
    command = [sys.executable, "-m", "checker", "prove", spec, f"--seed={seed}", "--json", *flags]
    return clock(f"prove {spec} --seed {seed}", lambda shop: json.loads(shop.run(*command)))


def table(repeat, specs=SPECS, seeds=range(1, 6)):
    rows = []
    for spec in specs:
        runs = [proved(spec, seed) for seed in seeds]
        times, proof = [seconds for seconds, _, _ in runs], runs[0][2]
        asked = sum(each["attempts"] > 0 for each in proof["obligations"])
        check = statistics.median(timed(spec, [])[0] for _ in range(repeat))
        counts = str(len(proof["lemmas"])), f"{len(proof['obligations'])} ({asked})"
        ratio = statistics.median(times) / check
        cells = f"{statistics.median(times):.1f} s", f"{max(times):.1f} s", f"{ratio:.1f}"
        rows.append([f"`{spec}`", *counts, *cells])
    return ["Spec", "Lemmas", "Obligations (asked)", "Median", "Slowest", "Proof / check"], rows


def inference_table(repeat, seeds=range(1, 6)):
    """Without lemmas. Each seed is a run, so `repeat` only applies to the check beside them."""
    rows = []
    for name, (spec, properties) in INFERRED.items():
        flags = "--no-lemmas", *(f"--property={each}" for each in properties)
        runs = [proved(spec, seed, *flags) for seed in seeds]
        times, counts = [run[0] for run in runs], [len(run[2]["lemmas"]) for run in runs]
        check = statistics.median(timed(spec, [])[0] for _ in range(repeat))
        middle = statistics.median(times)
        cells = f"{middle:.1f} s", f"{max(times):.1f} s", f"{middle / check:.1f}"
        rows.append([f"`{name}`", f"{min(counts)} to {max(counts)}", *cells])
    return ["Spec", "Lemmas", "Median", "Slowest", "Proof / check"], rows
