"""Checks the figures and tables of docs/library against the manifest and the specs."""

import inspect
import re
from pathlib import Path

import pytest

from checker.catalog import catalog
from checker.loader import load_spec
from tests.specs.manifest import MANIFEST
from tests.support import ROOT

FOLDER = ROOT / "docs" / "library"
PAGES = sorted(FOLDER.glob("*.md"))
SIZES = "| Spec | Flags | States |"
BUGS = "| Spec | Bug | Kind | What goes wrong | Violates |"


def table(page, heading):
    """Return the cells of the table whose first line starts like this, without backticks."""
    found = re.search(rf"^{re.escape(heading)}.*\n.*\n((?:\|.*\n)+)", page.read_text(), re.M)
    lines = found[1].replace("`", "").splitlines() if found else []
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def as_flag(name, value):
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    if isinstance(value, list):
        value = ",".join(value)
    return f"--{'property' if name == 'properties' else flag} {value}"


def as_flags(row):
    return " ".join(as_flag(*each) for each in row.items() if each[0] != "states") or "none"


def test_the_state_counts_are_those_of_the_manifest():
    shown = [row for page in PAGES for row in table(page, SIZES)]
    pinned = [
        [name, as_flags(row), f"{row['states']:,}"]
        for name, spec in MANIFEST.items()
        for row in spec["holds"]
    ]
    assert sorted(shown) == sorted(pinned)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_state_count_stands_outside_the_checked_table(page):
    rest = re.sub(rf"{re.escape(SIZES)}\n(\|.*\n)+", "", page.read_text())
    prose = re.sub(r"```.*?```|`.*?`", "", rest, flags=re.S)
    assert re.findall(r"\d,\d{3}\b(?! members)|\d\s+(?:million\s+)?states|\| States", prose) == []


def test_the_pages_give_each_bug_with_its_kind_and_the_property_that_it_violates():
    rows = [row for page in PAGES for row in table(page, BUGS)]
    shown = [(spec, bug, kind, violates) for spec, bug, kind, _, violates in rows]
    real = [
        (entry.name, bug.name, bug.kind, MANIFEST[entry.name]["bugs"][bug.name]["breaks"])
        for entry in catalog()
        for bug in entry.bugs
    ]
    assert sorted(shown) == sorted(real)


def test_the_index_says_which_specs_are_proved_and_which_suit_real_logs():
    rows = table(FOLDER / "README.md", "| Spec | Source |")
    for entry, (link, _, _, proved, suits_logs) in zip(catalog(), rows, strict=True):
        assert link.startswith(f"[{entry.name}]")
        assert (proved in ("yes", "partly")) == has_lemmas(entry.name), entry.name
        assert (suits_logs == "yes") == (not entry.joint_steps), entry.name


def has_lemmas(name):
    source = Path(inspect.getfile(load_spec(name)))
    return source.with_name(f"{source.stem}_lemmas.py").exists()
