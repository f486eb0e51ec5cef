"""The commands, as Python calls that return data."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from checker.check_plan import CheckPlan
from checker.cluster.entry import cluster_backend
from checker.explorer.checkpoint.manager import checkpoint_manager
from checker.explorer.result import Result
from checker.explorer.state_graph import MAX_STATES, build
from checker.explorer.sweep import sweep as check_each
from checker.files import AnyPath, expect_writable
from checker.language.bugs import settings_of
from checker.language.declare import FieldKind
from checker.language.errors import SpecError
from checker.language.keywords import merge_settings, takes_settings
from checker.language.spec import Spec
from checker.language.system import System
from checker.limits.options import Options, SearchName, parse_size
from checker.limits.resources import cores
from checker.limits.watchdog import Progress
from checker.loader import load_lemmas, load_only, spec_class, spec_name
from checker.prover.options import ProofOptions
from checker.prover.result import NO_EXCEPTION, Proof
from checker.prover.subject import Subject
from checker.simulator.options import RUNS, Weights, expect_runs, points
from checker.simulator.result import Simulation
from checker.specs import LIBRARY
from checker.verifier.log.log_map import LogMap
from checker.verifier.options import VerifyOptions
from checker.verifier.result import Verification

if TYPE_CHECKING:
    from networkx import MultiDiGraph

AnySpec: TypeAlias = type[Spec] | AnyPath


@takes_settings
def check(
    spec: AnySpec,
    /,
    *,
    bug: str | None = None,
    properties: Collection[str] | str = (),
    search: SearchName = "bfs",
    seed: int = 0,
    keep_going: bool = False,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    from_trace: Sequence[AnyPath] | AnyPath | None = None,
    map: LogMap | AnyPath | None = None,
    max_states: int | None = None,
    max_depth: int | None = None,
    max_memory: int | str | None = None,
    timeout: float | None = None,
    threads: int | None = None,
    reduce: bool = True,
    progress: Callable[[Progress], None] | None = None,
    lemmas: bool = False,
    lemma_file: AnyPath | None = None,
    trace: AnyPath | None = None,
    checkpoint: AnyPath | None = None,
    checkpoint_interval: float | None = None,
    cluster: str | None = None,
    settings: Mapping[str, Any] | None = None,
    **short: Any,
) -> Result:
    """Explore every run of a spec: a class, a library name, `file.py` or `file.py:Class`.

    `settings` are the spec's, such as `{"acceptors": 5}`. Other keywords are short for them.
    `sweep` gives several values for some of them, and each combination is checked.
    With `keep_going`, a violation does not end the check, and each property gets its own verdict.
    `from_trace` begins the search at the end of a saved run or a log, or with `FILE:LINE` at a line
    of it. `map` is the mapping of another program's log. `seed` is for `search="hunt"`.
    With `lemmas` or a `lemma_file`, the lemmas of its proof are checked as invariants too.
    A counterexample is written to the file `trace`, in the form that `verify` reads.
    The search is saved in the folder `checkpoint`, and goes on from what that holds.
    `cluster` is the address of a Dask scheduler, or `local`.
    Raises SpecError for a bad spec or setting, and Interrupted on Ctrl-C.
    """
    limits = max_states, max_depth, parse_size(max_memory), timeout, threads
    options = Options(search, *limits, reduce, keep_going, seed)
    cls = spec_class(spec, "check")
    found = load_lemmas(cls, lemma_file) if lemmas or lemma_file else None
    given, swept = _settings_and_points(cls, bug, sweep, settings, short)
    unsaved = {"--keep-going": keep_going, "--sweep": sweep, "--from": from_trace}
    for flag in filter(unsaved.get, unsaved) if checkpoint is not None else ():
        raise SpecError(f"A checkpoint is of one plain search. Leave out {flag}, or --checkpoint.")
    if map is not None and not from_trace:
        raise SpecError("--map says how to read the log of --from. Give that too.")
    plan = CheckPlan(
        cls,
        bug,
        given,
        found,
        _names(properties),
        from_trace,
        _mapping(map),
        progress,
        trace is not None,
    )
    for point in swept if sweep else ():  # a bad setting is refused before the work
        plan.system(point)
    if trace is not None:
        expect_writable(trace)
    with (
        checkpoint_manager(checkpoint, checkpoint_interval) as checkpoints,
        cluster_backend(cluster, options) as workers,
    ):

        def check_one(point: Mapping[str, Any], seconds: float | None) -> Result:
            return plan.check(point, replace(options, timeout=seconds), checkpoints, workers)

        result = check_each(swept, check_one, timeout) if sweep else check_one({}, timeout)
    if trace is not None:
        plan.write_trace(trace, result)
    return result


@takes_settings
def simulate(
    spec: AnySpec,
    /,
    *,
    runs: int = RUNS,
    seed: int = 0,
    weights: Weights | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    bug: str | None = None,
    properties: Collection[str] | str = (),
    max_depth: int | None = None,
    max_memory: int | str | None = None,
    timeout: float | None = None,
    threads: int | None = None,
    progress: Callable[[Progress], None] | None = None,
    trace: AnyPath | None = None,
    cluster: str | None = None,
    settings: Mapping[str, Any] | None = None,
    **short: Any,
) -> Simulation:
    """Make seeded random runs of a spec, check its properties on them, and take its measures.

    `sweep` gives several values for some settings, and each combination gets `runs` runs.
    The `weights` of steps are `varied` from run to run, but `equal` if the spec has a measure.
    Raises SpecError for a bad spec or setting, and Interrupted on Ctrl-C.
    """
    # Late, as in verify.
    from checker.cluster.runs import simulators
    from checker.simulator.engine import Simulator
    from checker.simulator.plan import SimulationPlan
    from checker.simulator.pool import WorkerSampler, forked

    expect_runs(runs, weights)
    limits = Options("bfs", None, max_depth, parse_size(max_memory), timeout, threads, seed=seed)
    cls = spec_class(spec, "simulate")
    given, swept = _settings_and_points(cls, bug, sweep, settings, short)
    if trace is not None:
        expect_writable(trace)
    plan = SimulationPlan(cls, given, bug, _names(properties), runs, seed, max_depth, weights)
    if cluster is None:
        helpers = forked(WorkerSampler(plan.sampler), min(threads or runs, cores(), runs - 1))
    else:
        helpers = simulators(cluster, threads, plan, swept[0])
    with helpers as start_pool:
        result = Simulator(plan, limits).run(spec_name(cls), swept, start_pool, progress)
    if trace is not None and result.counterexample:
        from checker.verifier.formats.native import writer  # late, as in verify

        system = plan.system(result.points[-1].settings)
        writer.write_counterexample(trace, system, result, result.counterexample)
    return result


@takes_settings
def prove(
    spec: AnySpec,
    /,
    *,
    bug: str | None = None,
    properties: Collection[str] | str = (),
    lemmas: bool = True,
    lemma_file: AnyPath | None = None,
    infer: bool = True,
    write_lemmas: AnyPath | None = None,
    seed: int = ProofOptions.seed,
    attempts: int = ProofOptions.attempts,
    solver_timeout: float = ProofOptions.solver_timeout,
    timeout: float | None = None,
    max_memory: int | str | None = None,
    threads: int | None = None,
    progress: Callable[[Progress], None] | None = None,
    smtlib: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    **short: Any,
) -> Proof:
    """Prove a spec's invariants and step properties for every size, with Z3.

    A role's size or a parameter that is given is fixed; the others can be anything.
    Without `lemmas`, the file NAME_lemmas.py beside the spec is ignored.
    Lemmas that are lacking are inferred, unless `infer` is false, and saved in `write_lemmas`.
    Raises SpecError for a bad spec, lemma or setting, and KeyboardInterrupt on Ctrl-C.
    """
    from checker.prover import engine  # which loads Z3

    options = ProofOptions(
        seed, attempts, solver_timeout, timeout, smtlib, infer, write_lemmas, threads,
        parse_size(max_memory), progress,
    )  # fmt: skip
    if lemma_file and not lemmas:
        raise SpecError("Give --lemma-file or --no-lemmas, not both.")
    cls = spec_class(spec, "prove")
    given = merge_settings(settings_of(cls, bug), settings, short)
    subject = Subject(spec_name(cls), cls, bug, given, load_lemmas(cls, lemma_file, lemmas))
    return engine.prove(subject, _names(properties), options)


@takes_settings
def verify(
    files: Sequence[AnyPath] | AnyPath,
    /,
    *,
    spec: AnySpec | None = None,
    map: LogMap | AnyPath | None = None,
    rename: Mapping[str, str] | None = None,
    skip: Collection[str] | str = (),
    bug: str | None = None,
    properties: Collection[str] | str = (),
    checks: Collection[str] | str = (),
    orders: Literal["every", "one"] = "every",
    max_skew: str | float | timedelta | None = None,
    ignore: Collection[str] | str = (),
    max_states: int | None = None,
    timeout: float | None = None,
    progress: Callable[[Progress], None] | None = None,
    format: str | None = None,
    cluster: str | None = None,
    settings: Mapping[str, Any] | None = None,
    **short: Any,
) -> Verification:
    """Check the logs of one run against a spec, and against the checks that need none.

    A property is judged on every order that the log allows, unless `orders` is `one`.
    With `max_skew`, times order the lines that are further apart than that.
    `ignore` names events and keys that are not to be read, nor taken for misspellings.
    `map` is a `LogMap` or its file, for another program's log. For simple cases, `rename` gives the
    keys of the trace format under the log's names, and `skip` has patterns of lines to pass over.
    The files may also be what another system exports, and the other keywords that format's flags.
    Raises SpecError for a bad file, spec or setting, and Interrupted on Ctrl-C.
    """
    from checker.verifier import engine  # late, so that the other commands start without it

    mapping = _mapping(map)
    options = VerifyOptions(
        spec=spec or spec_of(mapping),
        mapping=mapping,
        rename=dict(rename or {}),
        skip=tuple(_names(skip)),
        bug=bug or None,
        properties=tuple(_names(properties or ())),
        checks=tuple(_names(checks)),
        orders=orders,
        max_skew=max_skew,
        ignore=tuple(_names(ignore)),
        max_states=max_states,
        timeout=timeout,
        settings=settings,
        keywords=short,
        progress=progress,
        prover=_is_proved,
    )
    paths = [files] if isinstance(files, str | os.PathLike) else files
    if cluster is None:
        return engine.verify(paths, format, options, engine.judge_files)
    from checker.cluster.files import judge_files

    return engine.verify(paths, format, options, partial(judge_files, cluster))


def draft_map(
    files: Sequence[AnyPath] | AnyPath,
    /,
    *,
    spec: AnyPath | None = None,
    format: str | None = None,
    regex: str | None = None,
    folder: AnyPath = ".",
) -> str:
    """Return the source of a first `LogMap` for a log, matched by name to a spec where it can be.

    `folder` is where the draft will be saved, since it names the spec's file relative to itself.
    """
    from checker.verifier.formats.detect import open_files
    from checker.verifier.formats.mapped.draft import draft

    system = System(spec_class(spec, "draft_map")) if spec else None
    name = os.fspath(spec) if spec else None
    if name and name not in LIBRARY and not os.path.isabs(name):
        name = os.path.relpath(name, folder)
    paths = [files] if isinstance(files, str | os.PathLike) else files
    if not paths:
        raise SpecError("No file is given to draft a mapping from.")
    found, opened = open_files(paths, format, ["map"], regex)
    return draft(opened, found.name, regex, system, name)


def load_map(file: AnyPath) -> LogMap:
    return load_only(file, LogMap, "mapping")


def spec_of(mapping: LogMap | None) -> type[Spec] | None:
    """Load the spec that a mapping names, if any."""
    try:
        return spec_class(mapping.spec, "LogMap") if mapping and mapping.spec else None
    except SpecError as error:
        if mapping and not (error.location and error.location.line):
            raise SpecError(str(error), mapping.where) from None
        raise


def _is_proved(
    spec: type[Spec],
    bug: str | None,
    given: Mapping[str, Any],
    name: str,
    faults: Mapping[str, Any],
    seconds: float,
) -> bool:
    """Return whether `prove` shows a property in time, for `verify` to use in place of a search.

    Only a spec that has lemmas is tried, since few proofs succeed without any.
    """
    known = settings_of(spec, bug)
    fixed = {x: value for x, value in given.items() if known[x].kind is not FieldKind.ROLE}
    settings = dict.fromkeys(known, ...) | fixed | dict(faults)
    names = name, NO_EXCEPTION
    try:
        proved = System(spec, fixed, bug, load_lemmas(spec)).properties
        has_lemmas = len(proved) > len(System(spec, fixed, bug).properties)
        return has_lemmas and bool(
            prove(spec, bug=bug, properties=names, infer=False, timeout=seconds, settings=settings)
        )
    except SpecError:  # `prove` reports it, and the search of orders can do without
        return False


@takes_settings
def state_graph(
    spec: AnySpec,
    /,
    *,
    bug: str | None = None,
    properties: Collection[str] | str = (),
    max_states: int = MAX_STATES,
    settings: Mapping[str, Any] | None = None,
    **short: Any,
) -> "MultiDiGraph[int]":
    """Every state and step of a small model. Raises SpecError if there are too many states.

    A node has `state`, `initial` and `broken`, the invariants that are false. An edge has `step`.
    """
    system = system_of(spec_class(spec, "state_graph"), bug, settings, short)
    return build(system, _names(properties), max_states)


def system_of(
    spec: type[Spec], bug: str | None, full: Mapping[str, Any] | None, short: Mapping[str, Any]
) -> System:
    """The system for the arguments of a call that `takes_settings`."""
    return System(spec, merge_settings(settings_of(spec, bug), full, short), bug)


def _mapping(map: LogMap | AnyPath | None) -> LogMap | None:
    mapping = load_map(map) if isinstance(map, str | os.PathLike) else map
    if not isinstance(mapping, LogMap | None):
        raise SpecError(f"map takes a LogMap or the path of its file, not {mapping!r}.")
    return mapping


def _settings_and_points(
    spec: type[Spec],
    bug: str | None,
    sweep: Mapping[str, Sequence[Any]] | None,
    full: Mapping[str, Any] | None,
    short: Mapping[str, Any],
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The settings that a call gives, and each combination of those that it sweeps."""
    known = settings_of(spec, bug)
    given = merge_settings(known.keys() - (sweep or {}).keys(), full, short)
    return given, points(sweep or {}, known, given)


def _names(properties: Collection[str] | str) -> Collection[str]:
    return (properties,) if isinstance(properties, str) else properties
