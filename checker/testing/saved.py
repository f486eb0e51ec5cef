"""A counterexample that `check --trace` saved, as a regression test."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from checker.api import AnySpec, check, verify
from checker.files import AnyPath
from checker.language.bugs import settings_of
from checker.language.declare import SAFETY, MethodKind
from checker.language.errors import Location, SpecError
from checker.language.keywords import merge_settings, takes_settings
from checker.language.settings import read_settings
from checker.language.system import System
from checker.loader import spec_class
from checker.report.counterexample import conjunct_lines, read_lines
from checker.report.steps import run_lines
from checker.runs.replay import Replay
from checker.runs.results import Verdict
from checker.specs import LIBRARY
from checker.testing.verdicts import assert_holds, failure, only_property

if TYPE_CHECKING:
    from checker.verifier.log.events import Trace

__tracebackhide__ = True
_NEARBY = 200_000  # states, in case the bug now only takes a step more


def assert_replays(file: AnyPath, spec: AnySpec | None = None, /, **options: Any) -> None:
    """Assert that the spec still allows the saved run, and that it violates the same property."""
    name = _read(file, spec).header["property"]
    result = verify(file, spec=spec, **only_property(name, options))
    verdicts = {each.name: each.verdict for each in result.properties}
    if (
        verdicts.get("conformance") is not Verdict.HOLDS
        or verdicts.get(name) is not Verdict.VIOLATED
    ):
        raise failure(f"the saved run to fit the spec and to break {name}", result)


@takes_settings
def assert_fixed(
    file: AnyPath,
    spec: AnySpec | None = None,
    /,
    *,
    bug: str | None = None,
    settings: Mapping[str, Any] | None = None,
    **short: Any,
) -> None:
    """Assert that the saved schedule no longer violates its property in the spec without the bug.

    Deadlock and liveness are about every way in which a run can go on, so for those the property
    is checked in full, with the saved settings.
    """
    from checker.testing.schedule import Schedule
    from checker.verifier.conform.binding import named_by

    trace = _read(file, spec)
    cls, name = spec_class(spec or named_by(trace.header), "assert_fixed"), trace.header["property"]
    known = settings_of(cls, bug)
    # The saved settings may include some that only the trace's bug has.
    saved, declared = trace.header.get("settings", {}), read_settings(cls)
    given = {key: value for key, value in saved.items() if key in declared}
    given |= merge_settings(known, settings, short)
    system, settings = System(cls, given, bug), dict.fromkeys(known, ...) | given
    properties = system.select([name])
    if properties[0].method.kind not in SAFETY:
        return assert_holds(cls, bug=bug, properties=name, settings=settings)
    system.lift_bounds()
    if states := Schedule(system, trace).breaking(properties):
        on_step = properties[0].method.kind is MethodKind.STEP_PROPERTY
        replay = Replay.through(system, states[:-1] if on_step else states)
        found = replay.violation(properties, on_step).counterexample
        lines = [*found.notes, *run_lines(found)]
        for block in conjunct_lines(found.conjuncts), read_lines(name, found):
            lines += ["", *shown] if (shown := list(block)) else []
        raise AssertionError("\n".join([f"The saved schedule still breaks {name}.", "", *lines]))
    nearby = check(cls, bug=bug, properties=name, max_states=_NEARBY, settings=settings)
    if nearby.verdict is Verdict.VIOLATED:
        raise failure(f"no other schedule to break {name}", nearby)
    return None


def _read(file: AnyPath, spec: AnySpec | None) -> "Trace":
    from checker.verifier.formats.native.reader import read
    from checker.verifier.log.sources import sources

    trace = read(sources([file]))
    if not {"spec", "property", "events"} <= trace.header.keys():
        message = "It is not a saved counterexample. Write one with check --trace."
        raise SpecError(message, Location(str(file)))
    if spec is None and trace.header["spec"] not in LIBRARY:
        message = f"{trace.header['spec']} is not in the library. Give its spec after the file."
        raise SpecError(message, Location(str(file)))
    for omission in trace.omissions:
        raise SpecError(omission.message, Location(omission.file, omission.line))
    if len(trace) != trace.header["events"]:
        message = f"It was saved with {trace.header['events']:,} events, but has {len(trace):,}."
        raise SpecError(message, Location(str(file)))
    return trace
