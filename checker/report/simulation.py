"""The text report of `simulate`, and its CSV.

Neither has timings, so a seed always gives the same output.
"""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from checker.language.settings import as_typed
from checker.language.show import printable, show
from checker.report import check
from checker.report.counterexample import counterexample_lines
from checker.report.formatting import Table, plural, table, with_bug
from checker.runs.results import Verdict
from checker.simulator.result import Ending, Simulation, Summary

_PERCENTILES = ("min", "p5", "p50", "p95", "p99", "max")
_ENDINGS = {
    Ending.QUIET: "in a terminal state",
    Ending.DECLARED: "at an @end_of_run",
    Ending.BOUND: "blocked by a bound",
    Ending.TOO_LONG: "at --max-depth",
}


def simulation_text(result: Simulation) -> str:
    """Return all that `simulate` prints."""
    sections = [table(*part(result)) for part in (check.properties, check.steps, coverage)]
    if result.counterexample:
        sections.append("\n".join(counterexample_lines(result, result.counterexample)))
    else:
        sections.append(table(*measures(result, result.measures)))
    return "\n\n".join(filter(None, [*sections, conclusion(result)]))


def coverage(result: Simulation) -> Table:
    """Tabulate the model and its runs. The values of a sweep are separated by bars."""
    points = result.points[-1:] if result.counterexample else result.points
    models = [point.model for point in points]
    endings = sum((Counter(point.endings) for point in result.points), Counter[Ending]())
    rows = {
        "Nodes": _each_value(model.roles for model in models),
        "Parameters": _each_value(model.parameters for model in models),
        "Network": _either(model.network for model in models),
        "Faults": _either(", ".join(check.faults(model)) or "none" for model in models),
        "Bounds": _either(", ".join((*check.bounds(x), *x.constraints)) for x in models),
        "Runs": f"{result.runs:,} from seed {result.seed}, "
        f"of up to {_either(f'{point.max_depth:,}' for point in points)} steps, "
        f"with {result.weights} weights",
        "Runs ended": ", ".join(f"{count:,} {_ENDINGS[how]}" for how, count in endings.items()),
    }
    return Table([row for row in rows.items() if row[1]])


def _either(texts: Iterable[str]) -> str:
    return " | ".join(dict.fromkeys(texts))


def _each_value(mappings: Iterable[Mapping[str, Any]]) -> str:
    every = list(mappings)
    return ", ".join(f"{name} {_either(show(x[name]) for x in every)}" for name in every[0])


def measures(result: Simulation, names: Iterable[str]) -> Table:
    """Tabulate the statistics of the named measures, with a row for each point of the sweep."""
    swept = list(result.points[0].settings)
    rows = [
        (name, *map(as_typed, point.settings.values()), *_figures(point.measures[name]))
        for name in names
        for point in result.points
    ]
    numbers = ("Runs", "Mean", "95% interval", *_PERCENTILES)
    return Table(rows, ("Measure", *swept, *numbers), len(numbers))


def _figures(summary: Summary) -> list[str]:
    interval = " to ".join(map(figure, summary.interval)) if summary.interval else "-"
    spread = (figure(summary.percentiles.get(name)) for name in _PERCENTILES)
    return [f"{summary.count:,}", figure(summary.mean), interval, *spread]


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e12 else f"{value:.4g}"


def conclusion(result: Simulation) -> str:
    """Return the last line of the report, which starts with the verdict."""
    subject, runs = printable(with_bug(result.spec, result.bug)), plural(result.runs, "run")
    if result.verdict is Verdict.VIOLATED:
        return check.breaks(subject, result.properties)
    return f"inconclusive: {subject}, no violation in {runs}, but {printable(str(result.reason))}"


def to_csv(result: Simulation) -> str:
    """Return a CSV row for each run without a violation: swept settings, length and measures."""
    text = io.StringIO()
    writer, names = csv.writer(text), list(result.measures)
    writer.writerow([*result.points[0].settings, "run number", "run steps", "run end", *names])
    for point in result.points:
        swept = list(map(as_typed, point.settings.values()))
        for number, run in enumerate(point.samples, 1):
            writer.writerow([*swept, number, run.steps, run.ending, *map(run.values.get, names)])
    return text.getvalue()
