"""Searches from the end of a run for a way to a witness or to a violation."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from checker.explorer.engine import explore
from checker.explorer.result import Result
from checker.language.declare import MethodKind
from checker.language.errors import SpecError
from checker.limits.interrupts import Interrupted
from checker.limits.options import Options
from checker.live.model import Branch, Model, StepText
from checker.report.formatting import plural
from checker.report.steps import ending
from checker.runs.replay import mismatch
from checker.runs.results import Verdict
from checker.runs.run import Run, describe_run
from checker.runs.start import start_after
from checker.semantics.steps import FAULTS


class Outcome(NamedTuple):
    """What a search found, in words and as a longer run."""

    text: str
    style: str
    branch: Branch | None = None


def search(
    model: Model, branch: Branch, name: str | None, seconds: float, is_stopped: Callable[[], bool]
) -> Outcome:
    """Search for the named witness, or for a violation of the named property or else of any."""
    known = {each.prop.name: each.prop.method.kind for each in model.monitors}
    unbreakable = MethodKind.WITNESS, MethodKind.CONSTRAINT
    names = [name] if name else [x for x, kind in known.items() if kind not in unbreakable]
    if not names:
        raise SpecError("There is no property that a run could break.")

    def poll(_: object) -> None:
        if is_stopped():
            raise KeyboardInterrupt  # to which a search answers with its result so far

    system = model.new_system()
    start_after(system, model.system, branch.states)
    try:
        result = explore(system, model.name, names, Options(timeout=seconds), poll, None)
    except Interrupted as interruption:
        result = interruption.result
    except SpecError as error:
        if error.run is None:
            raise
        found = _extended(model, branch, error.run)
        return Outcome(f"{_added(error.run)} It met an error: {error}", "violated", found)
    is_witness = result.properties[0].kind == MethodKind.WITNESS.value
    if run := result.properties[0].run:
        found = _extended(model, branch, run)
        return Outcome(
            f"{name} is reached at step {len(found.path)}. {_added(run)}", "holds", found
        )
    if (broken := result.counterexample) and not is_witness:
        found = _extended(model, branch, broken)
        when = f"at step {len(found.path)}"
        if broken.loop is not None:
            found.loop, when = len(branch.path) + broken.loop, "in a fair run"
        whole = describe_run(model.system, found.start, found.path)
        last = ending(replace(broken, steps=whole.steps, loop=found.loop))
        text = " ".join([f"{broken.property} fails {when}.", _added(broken), *last])
        return Outcome(text, "violated", found)
    return _no_way(result, f"{'reaches' if is_witness else 'breaks'} {name or 'a property'}")


def _extended(model: Model, branch: Branch, run: Run) -> Branch:
    found = model.follow(branch, list(map(StepText.of, run.steps)))
    if found.unfit:
        raise mismatch(f"'{found.unfit[0].headline}' is not possible")
    return found


def _added(run: Run) -> str:
    return f"The search added {plural(len(run.steps), 'step') if run.steps else 'no step'}."


def _no_way(result: Result, goal: str) -> Outcome:
    states = plural(result.states, "state")
    if not result.complete:
        text = f"The search gave up after {states}, as {result.reason}."
        return Outcome(f"{text} There may still be a run from here that {goal}.", "inconclusive")
    if not any(each.fired for each in result.steps if each.kind not in FAULTS):
        return Outcome(f"No run from here {goal}: the spec can take no more steps.", "")
    notes = list(dict.fromkeys(each.note for each in result.properties if each.note))
    if result.verdict is Verdict.INCONCLUSIVE:
        text = f"The search finished in {states}, and found no run from here that {goal}"
        return Outcome(f"{text}, but {'; '.join(notes) or result.reason}.", "inconclusive")
    text = f"No run from here {goal}, within the model's bounds. The search finished in {states}"
    return Outcome("; ".join([text, *notes]) + ".", "")
