"""A session as HTML: the page, and the parts that its script puts in."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from checker.language.errors import SpecError
from checker.language.show import printable, show
from checker.live.model import Branch, Model, Option, is_same_step
from checker.live.session import Session
from checker.live.values import Value, Values
from checker.report.check import bounds, faults
from checker.report.formatting import natural_order, plural, with_bug
from checker.report.page import render, with_script
from checker.report.sections import PageSection, failure_tables
from checker.report.timeline import Timeline, of_run
from checker.runs.results import model_of
from checker.runs.run import describe_run_in_full
from checker.semantics.states import Transition
from checker.semantics.steps import FAULTS

_MOST_BUTTONS = 200  # in one group; the filter reaches the others
_INITIAL, _FAULTS, _BLOCKED = "Initial states", "Faults", "Blocked by a bound"


class Button(NamedTuple):
    """A step or an initial state, for the user to pick."""

    route: str | None  # None if it is blocked
    number: int
    headline: str
    details: Sequence[str]
    error: str = ""
    is_current: bool = False  # the run that is shown goes this way


def page(session: Session) -> str:
    """Return the page, which is empty until its script has asked for the parts."""
    script = _script() | {"policy": policy()}
    return render("live.html", verdict="exploring", conclusion=_title(session.model), **script)


def policy() -> str:
    """Return the report's content security policy, with leave to call the page's own server."""
    return _script()["policy"] + "; connect-src 'self'; base-uri 'none'; form-action 'none'"


@cache
def _script() -> dict[str, str]:
    return with_script("page.js", "live.js")


def parts(session: Session, filter: str, with_run: bool) -> dict[str, Any]:
    """Return the HTML of each part of the page, by its id. The run is the costly one."""
    model, at = session.model, session.at
    values = Values(model, session.branch)
    explained = [(each, _explanation(values, each, at)) for each in values.at(at)]
    groups, problem = _groups(session, _terms(model, filter))
    contents: dict[str, dict[str, Any]] = {
        "notices": {"notice": session.notice, "error": session.load_error},
        "steps": {"groups": groups, "problem": problem, "filter": filter, "most": _MOST_BUTTONS},
        "properties": {"values": explained, "problem": values.problem},
    }
    if with_run:
        contents["about"] = {"title": _title(model), "facts": list(_facts(model))}
        contents["branches"] = {"branches": list(_branches(session))}
        contents["run"] = {"timeline": _timeline(session, values)}
    html = {part: render("live_parts.html", part=part, **x) for part, x in contents.items()}
    return {"version": session.version, "at": at, "parts": html}


def _title(model: Model) -> str:
    return with_bug(model.name, model.bug)


def _facts(model: Model) -> Iterator[str]:
    facts = model_of(model.steps, [])
    yield from (f"{name} {size}" for name, size in facts.roles.items())
    yield from (f"{name} {show(value)}" for name, value in facts.parameters.items())
    yield from bounds(facts)
    yield f"{facts.network} network"
    yield from list(faults(facts)) or ["no faults (add --crashes, --loss or --partitions)"]


def _timeline(session: Session, values: Values) -> Timeline:
    branch = session.branch
    timeline = of_run(describe_run_in_full(session.model.system, branch.start, branch.path)[0])
    del timeline.rows[len(branch.path) + 1 :]  # the steps list what is still in flight
    for at, flag in values.flags():
        timeline.rows[at].flags += (printable(flag),)
    if branch.loop is not None and branch.loop < len(branch.path):
        timeline.loop = branch.loop + 1
    return timeline


def _branches(session: Session) -> Iterator[tuple[int, str]]:
    for index, other in enumerate(session.branches[1:], 1):
        shared, length = other.shares(session.branch), plural(len(other.path), "step")
        if 0 < shared <= len(other.path):
            fork = Branch(other.states[shared - 1], [other.path[shared - 1]])
            text = f"step {shared} is: {session.model.texts(fork)[0].headline}"
        else:
            text = "a part of this run" if shared else "from another initial state"
        yield index, f"{length}; {text}"


def _terms(model: Model, filter: str) -> list[str]:
    """Split a filter into words, but keep the name of a node, such as `acceptor 1`, together."""
    nodes = (rf"{re.escape(role.label.lower())} \d+" for role in model.system.roles)
    return re.findall("|".join([*nodes, r"\S+"]), filter.lower())


def _groups(session: Session, words: list[str]) -> tuple[dict[str, list[Button]], str]:
    """Return the buttons that have all the words, by group, and why there is no step if so."""
    model, branch, at = session.model, session.branch, session.at
    options, problem = (
        ([], branch.error(at)) if branch.error(at) else model.enabled(branch.states[at])
    )
    found = list(_initial_states(session))
    found += [_button(index, each, branch.path[at : at + 1]) for index, each in enumerate(options)]
    groups: dict[str, list[Button]] = {}
    for group, button in sorted(found, key=lambda each: _rank(each[0])):
        text = " ".join([group, button.headline, *button.details, button.error]).lower()
        if all(word in text for word in words):
            groups.setdefault(group, []).append(button)
    return groups, str(problem or "")


def _rank(group: str) -> tuple[Any, ...]:
    return group == _BLOCKED, group == _FAULTS, not group.startswith(_INITIAL), natural_order(group)


def _button(index: int, option: Option, following: Sequence[Transition]) -> tuple[str, Button]:
    step, text, bound = option
    if bound:
        choices = text.details[: bool(step.effect.choices)]
        return _BLOCKED, Button(None, index, text.headline, (*choices, bound))
    group = _FAULTS if step.label.kind in FAULTS else str(step.node or "the system")
    error = str(step.effect.error or "")
    is_next = any(is_same_step(step, each) for each in following)
    headline = text.headline.removeprefix(f"{group} ")
    return group, Button("take", index, headline, text.details, error, is_next)


def _initial_states(session: Session) -> Iterator[tuple[str, Button]]:
    """Yield a button for each initial state, which shows what not all of them have."""
    model = session.model
    if session.at or len(model.initial) < 2:
        return
    group = _INITIAL + (f": the first {len(model.initial):,}" if model.has_more_initial else "")
    every = list(map(model.fields, model.initial))
    common = set(every[0]).intersection(*every)
    for index, (state, fields) in enumerate(zip(model.initial, every, strict=True)):
        own, is_current = [x for x in fields if x not in common], state == session.branch.start
        yield group, Button("start", index, f"initial state {index + 1}", own, "", is_current)


def _explanation(values: Values, value: Value, at: int) -> PageSection | None:
    """Return what the report says of a property that fails here."""
    if value.style != "violated":
        return None
    try:
        if value.error:
            raise value.error
        found = values.counterexample(value, at)
    except SpecError as error:
        return PageSection("", reasons=[str(error)])
    tables = failure_tables(found.property, found)
    return PageSection("", "violated", value.prop.description, found.notes, tables=tables)
