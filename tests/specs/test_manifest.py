"""Checks every spec of the library against what the manifest pins for it."""

import inspect
from pathlib import Path

import pytest

from checker import check, constraint
from checker.catalog import catalog
from checker.explorer import reference
from checker.language.bugs import bugs_of
from checker.language.declare import LIVENESS, MethodKind
from checker.language.system import System
from checker.loader import load_spec
from tests.specs.manifest import MANIFEST, entries, holding
from tests.support import reference_liveness


@pytest.mark.soundness
@pytest.mark.parametrize(("name", "settings", "states"), list(holding()))
def test_it_holds(name, settings, states):
    result = check(name, reduce=False, **settings)
    assert (result.verdict, result.states, result.spec) == ("holds", states, name)


@pytest.mark.soundness
@pytest.mark.slow
@pytest.mark.parametrize("name", MANIFEST)
def test_it_holds_with_reductions(name):
    """Liveness is left out, since it would turn them off."""
    properties = System(load_spec(name)).properties
    assert check(name, properties={x.name for x in properties if x.method.kind not in LIVENESS})


@pytest.mark.parametrize(("name", "bug", "row"), entries("bugs"))
def test_a_bug_fails_for_its_reason(name, bug, row):
    found = check(name, bug=bug).counterexample
    assert (found.property, len(found.steps)) == (row["breaks"], row["steps"])


@pytest.mark.slow
@pytest.mark.parametrize("reduce", [True, False])
@pytest.mark.parametrize(("name", "bug", "row"), entries("bugs"))
def test_a_counterexample_that_is_called_shortest_is_so(name, bug, row, reduce):
    found = check(name, bug=bug, properties=row["breaks"], reduce=reduce).counterexample
    may_be_longer = reduce and not found.is_shortest and found.loop is None
    assert len(found.steps) == row["steps"] or (may_be_longer and len(found.steps) > row["steps"])


@pytest.mark.parametrize(("name", "broken", "row"), entries("catches"))
def test_a_property_catches_a_broken_variant(name, broken, row, tmp_path):
    spec, settings = load_spec(name), dict(row)
    why = settings.pop("why", None)
    assert bool(why) == bool(settings.keys() - {"bug", "edit"}), "only other settings need a reason"
    if "bug" in row:
        defaults = System(spec).settings
        settings = {x: defaults[x].default for x in bugs_of(spec)[row["bug"]].settings} | settings
    if edit := settings.pop("edit", None):
        source = Path(inspect.getfile(spec)).read_text()
        assert source.count(edit[0]) == 1
        (tmp_path / "broken.py").write_text(source.replace(*edit))
        spec = f"{tmp_path / 'broken.py'}:{spec.__name__}"
    assert check(spec, properties=broken, **settings).counterexample.property == broken


@pytest.mark.parametrize("name", MANIFEST)
def test_its_witnesses_fail_if_nothing_happens(name):
    class Frozen(load_spec(name)):
        @constraint
        def still(self):
            return False

    witnesses = [
        each.name for each in System(Frozen).properties if each.method.kind is MethodKind.WITNESS
    ]
    result = check(Frozen, properties=witnesses)
    assert witnesses and {each.verdict for each in result.properties} == {"violated"}


def test_the_manifest_leaves_nothing_out():
    assert [entry.name for entry in catalog()] == list(MANIFEST)
    for entry in catalog():
        pinned = MANIFEST[entry.name]
        assert [bug.name for bug in entry.bugs] == list(pinned["bugs"])
        at_defaults = [pinned["bugs"][bug.name] for bug in entry.bugs if not bug.settings]
        caught = {*pinned.get("catches", ()), *(row["breaks"] for row in at_defaults)}
        if entry.name.endswith("-refinement"):  # The spec that it extends answers for the rest.
            caught |= {
                x.name for x in catalog([entry.name.removesuffix("-refinement")])[0].properties
            }
        assert caught >= {
            c.name for c in entry.properties if c.method.kind is not MethodKind.WITNESS
        }


def within(most, guarding):
    """The rows with few enough states for the reference explorer. CI takes the smaller ones."""
    for each in holding():
        if (states := each.values[2]) < most:
            marks = [pytest.mark.soundness] * (states < guarding)
            yield pytest.param(*each.values, id=each.id, marks=marks)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "settings", "states"), list(within(30_000, 10_000)))
def test_the_reference_explorer_agrees(name, settings, states):
    system = System(load_spec(name), settings)
    graph = reference.explore(system)
    assert (len(graph.depths), graph.violations) == (states, {})
    assert set(reference_liveness.verdicts(system, graph).values()) <= {"holds"}
