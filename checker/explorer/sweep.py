"""Checks a spec for each combination of some settings, and joins the verdicts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from checker.explorer.result import Result, SweepPoint
from checker.language.errors import SpecError
from checker.language.settings import as_typed
from checker.limits.interrupts import Deadline, Interrupted
from checker.runs.results import PropertyResult, Verdict

Settings = Mapping[str, Any]
_WORST_FIRST = Verdict.VIOLATED, Verdict.INCONCLUSIVE, Verdict.HOLDS


def sweep(
    points: Sequence[Settings],
    check: Callable[[Settings, float | None], Result],
    timeout: float | None,
) -> Result:
    """Checks every point, smallest first. `check` is also told how many seconds are left."""
    deadline, is_interrupted, done = Deadline(timeout), False, list[SweepPoint]()
    for settings in _smallest_first(points):
        result = None
        if not (done and (is_interrupted or deadline.reason)):
            try:
                result = check(settings, timeout and max(deadline.left, 0.001))
            except Interrupted as interruption:
                result, is_interrupted = interruption.result, True
            except SpecError as error:
                error.message += f" The sweep was at {describe(settings)}."
                raise
        done.append(SweepPoint(settings, result))
    joined = _joined(done, "it was interrupted" if is_interrupted else deadline.reason)
    if is_interrupted:
        raise Interrupted(joined)
    return joined


def describe(settings: Settings) -> str:
    return " ".join(f"{name}={as_typed(value)}" for name, value in settings.items())


def _smallest_first(points: Sequence[Settings]) -> list[Settings]:
    """Sorts by the sum of each value's rank. Values that are not numbers rank as they are given."""
    ranks: dict[str, list[Any]] = {}
    for name in points[0]:
        values = list(dict.fromkeys(each[name] for each in points))
        ranks[name] = sorted(values) if all(type(x) in (int, float) for x in values) else values
    return sorted(points, key=lambda each: sum(ranks[x].index(each[x]) for x in each))


def _joined(points: Sequence[SweepPoint], stop: str | None) -> Result:
    """The result of the smallest point that does not hold, or else of the largest."""
    results = [each.result for each in points if each.result is not None]
    deciding = min(results, key=lambda each: _WORST_FIRST.index(each.verdict))
    deciding = results[-1] if deciding else deciding
    is_whole = len(results) == len(points)
    every = list(deciding.properties)
    for point in points:  # the report is of another model, so these say where they are from
        for prop in () if point.result is None else point.result.properties:
            note = ", ".join(filter(None, [f"at {describe(point.settings)}", prop.note]))
            every.append(replace(prop, note=note, run=None))
    names = dict.fromkeys(prop.name for prop in every)
    properties = tuple(_worst((x for x in every if x.name == name), is_whole) for name in names)
    if deciding and not is_whole:
        deciding = replace(deciding, verdict=Verdict.INCONCLUSIVE, reason=stop)
    elif deciding.verdict is Verdict.INCONCLUSIVE and stop and not deciding.complete:
        deciding = replace(deciding, reason=stop)  # its own would name only the time that was left
    return replace(deciding, properties=properties, points=tuple(points))


def _worst(results: Iterable[PropertyResult], is_whole: bool) -> PropertyResult:
    worst = min(results, key=lambda each: _WORST_FIRST.index(each.verdict))
    is_open = worst.verdict is Verdict.HOLDS and not is_whole
    return replace(worst, verdict=Verdict.INCONCLUSIVE, note=None) if is_open else worst
