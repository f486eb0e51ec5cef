"""The text report of `check`, and the tables that the HTML report shares with it."""

from collections.abc import Iterable, Iterator, Sequence

from checker.explorer.result import (
    Blocked,
    Checkpoint,
    ClusterUse,
    HuntEffort,
    ReductionsUsed,
    Result,
    SafetySearch,
    Start,
    SweepPoint,
)
from checker.explorer.sweep import describe
from checker.language.network import NETWORKS
from checker.language.settings import as_typed
from checker.language.show import printable, show
from checker.limits.options import show_size
from checker.report.counterexample import counterexample_lines, read_rows
from checker.report.formatting import Table, paragraph, plural, table, with_bug
from checker.runs.results import Model, PropertyResult, Verdict, violated
from checker.semantics.conjuncts import statements
from checker.simulator.result import Simulation

_MANY = 4  # rules that one reason keeps out, from which on they are not named


def check_text(result: Result) -> str:
    """Return all that `check` prints."""
    sections = [table(*part(result)) for part in (properties, steps, coverage)]
    sections += ["\n".join(counterexample_lines(result, each)) for each in result.counterexamples]
    sections += ["\n".join(paragraph(f"Slow: {cost}")) for cost in result.costs]
    sections.append("\n".join(line for text in result.advice for line in paragraph(text)))
    return "\n\n".join(filter(None, [*sections, table(*sweep(result)), conclusion(result)]))


def properties(result: Result | Simulation) -> Table:
    """Tabulate each property with its verdict."""
    rows = [
        (each.name, each.kind.replace("_", " "), ": ".join(filter(None, (each.verdict, each.note))))
        for each in result.properties
    ]
    return Table(rows, ("Property", "Kind", "Verdict"))


def steps(result: Result | Simulation) -> Table:
    """Tabulate how often each step fired, and how often a bound blocked it if that happened."""
    columns = 3 if any(step.cut_off for step in result.steps) else 2
    rows = [(step.name, f"{step.fired:,}", f"{step.cut_off:,}") for step in result.steps]
    headers = ("Step", "Fired", "Blocked")[:columns]
    return Table([row[:columns] for row in rows], headers, numbers=columns - 1)


def coverage(result: Result) -> Table:
    """Tabulate what the verdict covers: the model, and how much of it was explored."""
    model = result.model
    extent = "all that are reachable" if result.complete else "the search did not finish"
    if result.complete and _reductions(result.reductions):
        extent = "which stand for all that are reachable"
    order = "depth first" if result.search == "dfs" else "breadth first"
    never = [step.name for step in result.steps if not step.fired] if result.complete else []
    blocked = f"{plural(result.stalls, 'state')} where only a bound stops the run"
    rows: dict[str, str | Sequence[str]] = {
        "From": _about_start(result.start) if result.start else "",
        "Nodes": ", ".join(f"{name} {size}" for name, size in model.roles.items()),
        "Parameters": ", ".join(f"{name} {show(v)}" for name, v in model.parameters.items()),
        "Network": model.network,
        "Faults": ", ".join(faults(model, result.reductions.skips_loss)) or "none",
        "Bounds": ", ".join(bounds(model)),
        "Constraints": [line for each in result.blocked for line in _blocked(each)],
        "Fairness": "; ".join(_fairness(result)),
        "Terminal": _terminal_states(result) if result.complete and result.ends else "",
        "Blocked": blocked if result.complete and result.stalls else "",
        "Never fired": ", ".join(never),
        "Never called": ", ".join(map(printable, result.uncalled)),
        "Safety": _safety(result.safety) if result.safety else "",
        "Reductions": _reductions(result.reductions),
        "No symmetry": "; ".join(f"{x}: {why}" for x, why in result.reductions.asymmetric.items()),
        "Cleared": result.reductions.cleared,
        "Not used": list(_unused(result.reductions)),
        "States": f"{result.states:,} ({extent})",
        "Search": f"{order}, {plural(result.transitions, 'step')}, depth {result.depth:,}, "
        f"{result.seconds:.1f} s, {show_size(result.memory)}, {plural(result.threads, 'thread')}",
        "Hunt": _hunt(result.hunt) if result.hunt else "",
        "Cluster": _cluster(result.cluster) if result.cluster else "",
        "Checkpoint": "; ".join(_checkpoint(result.checkpoint)) if result.checkpoint else "",
    }
    lines = {name: [cell] if isinstance(cell, str) else cell for name, cell in rows.items() if cell}
    return Table([("" if at else name, x) for name in lines for at, x in enumerate(lines[name])])


def _cluster(use: ClusterUse) -> str:
    sizes = f"{show_size(use.memory)} in all, {show_size(use.traffic)} exchanged"
    return f"{plural(use.workers, 'worker')}, {sizes} in {plural(use.rounds, 'round')}"


def _checkpoint(kept: Checkpoint) -> Iterator[str]:
    if kept.resumed is not None:
        yield f"resumed from {plural(kept.resumed, 'state')}"
    if kept.saved is not None:
        yield f"saved {plural(kept.saved, 'state')} in {kept.folder}"
    if kept.problem:
        yield f"the latest was not written: {kept.problem}"


def _reductions(used: ReductionsUsed) -> list[str]:
    """Return a line for symmetry and loss, and one for the other rules, if there are any."""
    phrases = [f"symmetry of {', '.join(used.symmetric)}"] if used.symmetric else []
    phrases += ["loss is skipped, as no property can see it"] if used.skips_loss else []
    return [line for line in ("; ".join(phrases), ", ".join(used.rules)) if line]


def _unused(used: ReductionsUsed) -> Iterator[str]:
    """Yield each reason for which some rule was not used, after the rules that it kept out."""
    for reason in dict.fromkeys(used.unused.values()):
        rules = [rule for rule, why in used.unused.items() if why == reason]
        yield f"{', '.join(rules) if len(rules) < _MANY else 'rules for messages'}: {reason}"


def _safety(search: SafetySearch) -> list[str]:
    used = search.reductions
    lines = [f"{plural(search.states, 'state')}, in a search of its own", *_reductions(used)]
    return lines + [f"not used: {line}" for line in _unused(used)]


def faults(model: Model, skips_loss: bool = False) -> Iterator[str]:
    """Yield a phrase for each kind of fault that the model allows."""
    if skips_loss:
        yield "any number of lost messages"
    elif model.loss:
        yield f"up to {plural(model.loss, 'lost message')}"
    if model.crashes:
        recovery = "with" if model.recovery else "without"
        yield f"up to {plural(model.crashes, 'crash', 'es')} {recovery} recovery"
    if model.partitions:
        yield f"up to {plural(model.partitions, 'partition')}"


def _fairness(result: Result) -> Iterator[str]:
    fairness = result.model.fairness
    handlers = {step.name for step in result.steps if step.kind == "receive"}
    for level in "weak", "strong", "none":
        names = [name for name, given in fairness.items() if given == level]
        if level == "weak" and handlers.intersection(names):
            names = ["messages", *(name for name in names if name not in handlers)]
        if names:
            yield f"{level} for {', '.join(names)}"


def _terminal_states(result: Result) -> str:
    if any(each.kind == "proper_end" for each in result.properties):
        return plural(result.ends, "valid end state")
    return f"{plural(result.ends, 'state')} (not checked for deadlock)"


def bounds(model: Model) -> Iterator[str]:
    """Yield a phrase for each budget, and for the capacity of a channel."""
    yield from (f"{name} {total}" for name, total in model.budgets.items())
    if model.capacity:
        is_ordered = model.capacity == 1 and not NETWORKS[model.network].keeps_order
        effect = " (so no channel ever reorders messages)" if is_ordered else ""
        yield f"{plural(model.capacity, 'message')} in a channel{effect}"


def _blocked(each: Blocked) -> Iterator[str]:
    """Yield how many states a constraint blocked, and what is so in one of them."""
    lead = ", such as where" if each.reads else ""
    yield f"{each.name}: {plural(each.states, 'state')} blocked{lead}"
    if parts := list(statements(each.conjuncts)):
        values = (f"{name} = {value}" for name, value in parts[-1].values.items())
        example = [parts[-1].headline, *values]
    else:
        example = [f"{owner}: {name} = {value}" for owner, name, value in read_rows(each, _MANY)]
    yield from example if each.reads else ()


def _hunt(effort: HuntEffort) -> str:
    searches = plural(effort.searches, "partial search", "es")
    processes = plural(effort.processes, "process", "es")
    return f"{searches} of {plural(effort.states, 'state')} in all, {processes}, seed {effort.seed}"


def _start(start: Start) -> str:
    files = ", ".join(start.files)
    return f"the end of {files}" if start.line is None else f"{files}:{start.line}"


def _about_start(start: Start) -> list[str]:
    where = f"{_start(start)}, after {plural(start.steps, 'step')}"
    return [f"{where}; faults and budgets count from there", *start.notes]


def sweep(result: Result) -> Table:
    """Tabulate the verdict for each combination of the swept settings."""
    rows = []
    for settings, each in ((x.settings, x.result) for x in result.points):
        outcome = ["inconclusive", "not checked", "", ""]
        if each is not None:
            about = ", ".join(violated(each.properties)) or (each.reason or "").partition(". ")[0]
            outcome = [each.verdict, about, f"{each.states:,}", f"{each.seconds:.1f}"]
        rows.append([*map(as_typed, settings.values()), *outcome])
    names = result.points[0].settings if rows else ()
    return Table(rows, (*names, "Verdict", "Why", "States", "Seconds"), numbers=2)


def deciding(result: Result) -> SweepPoint:
    """Return the point of a sweep that the rest of its report is about."""
    return next(x for x in result.points if x.result is not None and x.result.model is result.model)


def breaks(subject: str, properties: Iterable[PropertyResult]) -> str:
    """Return the last line of a report whose verdict is `violated`."""
    return f"violated: {subject} breaks {', '.join(violated(properties))}"


def conclusion(result: Result) -> str:
    """Return the last line of the report, which starts with the verdict."""
    subject = printable(with_bug(result.spec, result.bug))
    subject += printable(f" from {_start(result.start)}") if result.start else ""
    if result.points and not result:
        subject += printable(f" at {describe(deciding(result).settings)}")
    if result.verdict is Verdict.HOLDS:
        count = plural(len(result.properties), "propert", "ies", "y")
        limits = "".join(dict.fromkeys(f"; {each.note}" for each in result.properties if each.note))
        limits += "; only the runs from there are covered" if result.start else ""
        extent = (
            plural(len(result.points), "model") if result.points else plural(result.states, "state")
        )
        return f"holds: {subject}, {count} in {extent}{limits}"
    if result.verdict is Verdict.VIOLATED:
        own = deciding(result).result if result.points else result
        return breaks(subject, own.properties if own is not None else ())
    states = plural(result.states, "state")
    found = f"no violation in {states}"
    open_kinds = {each.kind for each in result.properties if each.verdict is not Verdict.HOLDS}
    if result.safety and open_kinds.isdisjoint(("invariant", "step_property", "witness")):
        found = f"the safety properties hold; for the rest, {found}"
    return f"inconclusive: {subject}, {found}, but {printable(str(result.reason))}"
