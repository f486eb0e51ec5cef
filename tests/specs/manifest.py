"""The verdicts and counts that manifest.toml pins, as parameters for tests."""

import tomllib
from pathlib import Path

import pytest

MANIFEST = tomllib.loads(Path(__file__).with_name("manifest.toml").read_text())


# The specs and bugs whose rows are slow tests, for each section.
HEAVY = {
    "bugs": {"accept-keeps-promise", "duel", "raft-refinement"},
    "catches": {"chord-ring", "swim", "paxos-progress", "cassandra-gossip"},
}


def entries(section):
    return [
        pytest.param(
            name,
            key,
            row,
            id=f"{name} {key}",
            marks=[pytest.mark.slow] * bool(HEAVY[section] & {name, key}),
        )
        for name, spec in MANIFEST.items()
        for key, row in spec.get(section, {}).items()
    ]


def holding():
    for name, spec in MANIFEST.items():
        for at, row in enumerate(spec["holds"]):
            settings = {key: value for key, value in row.items() if key != "states"}
            marks = [pytest.mark.slow] if at > 0 and row["states"] > 15_000 else []
            yield pytest.param(name, settings, row["states"], id=f"{name} {settings}", marks=marks)
