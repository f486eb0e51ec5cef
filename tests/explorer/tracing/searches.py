"""Runs searches that trace from their first state, and compares them with the reference."""

import contextlib
from typing import NamedTuple
from unittest import mock

from checker import SpecError, check
from checker.explorer import reference, stage
from checker.explorer.compiled import records
from checker.explorer.engine import OneMachine
from checker.explorer.tracing import plan as plans
from checker.language.declare import LIVENESS
from checker.language.system import System
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from checker.loader import load_spec
from checker.semantics.runner import Runner
from tests.support import stored_states
from tests.support.containers import generate


class Traced(NamedTuple):
    """A search that has ended."""

    stage: stage.Stage
    outcome: stage.Outcome
    statistics: object

    @property
    def refused(self):
        return {method.name: why for method, why in self.stage.plan.refused.items()}

    @property
    def evaluations(self):
        return self.outcome.search.cache.evaluations

    @property
    def states(self):
        return self.outcome.search.count()

    @property
    def merges(self):
        return sum(x.diagram.merges for x in self.outcome.search.cache._diagrams.values())


def search(system, properties, splits_nodes=True, reduce=False, **options):
    options = Options(reduce=reduce, **{"threads": 1, **options})
    watchdog = Watchdog(options)
    ours = stage.Stage(system, properties, options, watchdog, OneMachine(), None)
    first = 0 if splits_nodes else len(system.ids)
    split = set(range(first, system.partition_component))
    ours.plan = plans.TracingPlan(True, split, traced_nodes=set(system.ids))
    with (
        contextlib.closing(ours.reductions.assumptions),
        mock.patch.multiple(plans, TRACE_FROM=1, HAS_TRIALS=False),
    ):
        return Traced(ours, ours.run(None, None), watchdog.statistics)


def compare(path, settings=None, is_compared=True, **options):
    """Asserts that a traced search finds the states and the steps that the reference does.

    A search stores the value of each liveness property in each state, so those are compared too.
    """
    system = System(load_spec(path), settings)
    properties = [prop for prop in system.properties if prop.method.kind in LIVENESS]
    traced = search(system, properties, **options)
    if is_compared and not (traced.outcome.failure or traced.outcome.reason):
        _compare_states(system, traced, properties)
    return traced


def _compare_states(system, traced, properties):
    with mock.patch.object(system, "select", lambda _: []):
        graph = reference.explore(system)
    states, coverage = stored_states(traced.outcome.search), traced.statistics
    assert len(states) == len(graph.depths) and set(states) == set(graph.depths)
    labels = traced.stage.steps.labels
    assert [*map(bool, coverage.fired)] == [label in graph.fired for label in labels]
    if not system.network.keeps_copies:  # where two steps that send differently can end alike
        assert coverage.fired == tuple(graph.fired[label] for label in labels)
    assert (coverage.constrained, coverage.ends) == (graph.constrained, graph.ends)
    if properties:
        runner, marks = Runner(system), traced.outcome.search.graph().marks.tolist()
        for state, row in zip(states, marks, strict=True):
            found = [(bool(x & records.TRIGGER), bool(x & records.GOAL)) for x in row]
            assert found == [runner.evaluate(prop, state) for prop in properties], state


def verdict(path, is_traced, **options):
    """What a check says, in a form that tracing must not change."""
    with mock.patch.multiple(plans, TRACE_FROM=1 if is_traced else 10**9, HAS_TRIALS=False):
        try:
            result = check(path, threads=1, **options)
        except SpecError:
            return "error"
    shown = result.counterexample
    is_shortest = shown and not options.get("reduce", True) and options["properties"] != "first"
    reductions = result.complete and (result.reductions.symmetric, result.states)
    return result.verdict.value, is_shortest and len(shown.steps), reductions


def compare_generated(seed, folder, most=600):
    """Compares a generated spec. Returns its traced search, or None if that did not finish."""
    source, settings, is_doubtful = generate(seed)
    path = folder / f"generated{seed}.py"
    path.write_text(source)
    options = {"splits_nodes": seed % 2 == 0, "search": "dfs" if seed % 5 == 0 else "bfs"}
    for tank in (1,) if settings else (2, 1):
        settings = {**settings, "tank": tank}
        try:
            traced = compare(path, settings, max_states=most, **options)
        except SpecError:
            traced = None
        if not (traced and traced.outcome.reason):
            break
    else:
        return None
    if not traced or traced.outcome.failure:
        assert _fails_untraced(path, settings)
        return None
    if is_doubtful:
        assert not _fails_untraced(path, settings)
    name = ["safe", "goal", "moves", "first", "asked", "asked"][seed // 3 % 6]
    options = {"properties": name, "reduce": seed % 7 < 5, **settings}
    assert verdict(path, True, **options) == verdict(path, False, **options)
    return traced


def _fails_untraced(path, settings):
    options = Options(reduce=False, threads=1)
    system = System(load_spec(path), settings)
    properties = [prop for prop in system.properties if prop.method.kind in LIVENESS]
    ours = stage.Stage(system, properties, options, Watchdog(options), OneMachine(), None)
    ours.plan = None
    with contextlib.closing(ours.reductions.assumptions):
        try:
            return bool(ours.run(None, None).failure)
        except SpecError:
            return True
