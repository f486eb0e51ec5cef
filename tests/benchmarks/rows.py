"""The benchmark's models, with the state counts on which SPIN, Rumur and Stateright agree."""

import csv
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
SETTINGS = {  # from the peers' constants to our settings
    "twophase": {"N": "managers"},
    "paxos": {"A": "acceptors", "P": "proposers", "L": "loss"},
    "ricart": {"N": "nodes", "K": "requests"},
}


class Row(NamedTuple):
    model: str
    constants: dict[str, int]
    states: int
    depth: int | None = None
    size: str | None = None

    @property
    def spec(self):
        return HERE / f"{self.model}.py"

    @property
    def settings(self):
        return {SETTINGS[self.model][name]: value for name, value in self.constants.items()}

    @property
    def flags(self):
        return [f"--{name}={value}" for name, value in self.settings.items()]

    def __str__(self):
        return " ".join([self.model, *(f"{name}={n}" for name, n in self.constants.items())])


class Selection(NamedTuple):
    """The rows to run, by parts of their names, and the contenders to leave out."""

    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()

    def has_row(self, name):
        return not self.only or any(part in name for part in self.only)

    def contenders(self, *names):
        return [name for name in names if name not in self.skip]


EVERYTHING = Selection()


def read_rows():
    with open(HERE / "counts.tsv") as file:
        return [_row(line) for line in csv.DictReader(file, delimiter="\t")]


def _row(line):
    pairs = (pair.split("=") for pair in line["parameters"].split())
    constants = {name: int(value) for name, value in pairs}
    states, depth = int(line["distinct_states"]), int(line["depth"])
    return Row(line["model"], constants, states, depth, line["size"])
