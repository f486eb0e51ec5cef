"""The operations that a run makes on linearizable objects, and their picture in text."""

from collections.abc import Iterator
from dataclasses import dataclass

from checker.language.show import show
from checker.report.formatting import hanging
from checker.runs.results import Counterexample
from checker.runs.run import Run
from checker.semantics.call import Mark

_MOST_DRAWN, _EVENT_WIDTH = 12, 3


@dataclass
class Interval:
    """One operation, from the step that calls it to the step that ends it."""

    call: Mark
    first: int  # the number of a step
    begins: int  # the place of its call among all the marks of the run
    end: Mark | None = None
    last: int | None = None  # None if it may take effect at any later time
    ends: int | None = None
    is_at_fault: bool = False


def intervals(run: Run) -> list[Interval]:
    """Return the operations in the order of their calls."""
    found: list[Interval] = []
    running: dict[tuple[str, str], Interval] = {}
    marks = ((number, x) for number, step in enumerate(run.steps, 1) for x in step.marks)
    for place, (number, mark) in enumerate(marks):
        client = mark.history, show(mark.process)
        if mark.event == "call":
            running[client] = Interval(mark, number, place)
            found.append(running[client])
        elif each := running.pop(client, None):
            each.end, each.is_at_fault = mark, mark.is_at_fault
            if mark.event != "abandon":
                each.last, each.ends = number, place
    return found


def mark_text(mark: Mark) -> str:
    """Return what a step did to an operation."""
    if mark.event == "call":
        return f"{show(mark.process)} calls {mark.operation} on {mark.history}"
    return f"{show(mark.process)}'s {mark.operation} {_ending(mark)}"


def _ending(mark: Mark | None) -> str:
    if mark is None:
        return "is still open"
    result = f" {mark.result}" if mark.result else ""
    return "is abandoned" if mark.event == "abandon" else mark.event + result


def operation_lines(found: Counterexample) -> Iterator[str]:
    """Yield a bar for each operation on the object whose property fails, with time to the right."""
    every = [each for each in intervals(found) if each.call.history == found.property]
    if not (drawn := every[-_MOST_DRAWN:]):
        return
    places = sorted(x for each in drawn for x in (each.begins, each.ends) if x is not None)
    columns = {place: _EVENT_WIDTH * at for at, place in enumerate(places)}
    width, names = _EVENT_WIDTH * len(places), [show(each.call.process) for each in drawn]
    some = f"last {len(drawn)} of the {len(every):,} " if every != drawn else ""
    yield f"The {some}operations on {found.property}, with time from left to right:"
    for name, each in zip(names, drawn, strict=True):
        start = columns[each.begins]
        stop, tip = (width, ">") if each.ends is None else (columns[each.ends], "|")
        bar = " " * start + "|" + ("=" if each.is_at_fault else "-") * (stop - start - 1) + tip
        steps = f"steps {each.first} to {each.last}" if each.last else f"from step {each.first}"
        text = f"{each.call.operation} {_ending(each.end)}, {steps}"
        yield from hanging(f"  {name:<{max(map(len, names))}}  {bar:<{width + 1}}  ", text, 2)
