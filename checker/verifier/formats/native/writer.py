"""Writes a run of a spec in the trace format."""

import gzip
import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count, islice
from typing import Any

from checker.files import AnyPath, write_whole
from checker.language.declare import FieldKind
from checker.language.ids import Id
from checker.language.schema import UNSET
from checker.language.show import SelfDescribing
from checker.language.spec import Envelope
from checker.language.system import System
from checker.language.values import ids_in, snapshot, thaw, without_order
from checker.recorder import FORMAT
from checker.runs.lifetimes import Lifetime
from checker.runs.results import BaseResult, Counterexample
from checker.runs.run import Change, Run, Step, describe_run
from checker.semantics.permutation import Permutation
from checker.semantics.runner import Runner
from checker.semantics.states import initial_states
from checker.semantics.steps import Steps
from checker.verifier.conform.real_run import RecordedRun
from checker.verifier.conform.values import written

JsonLine = dict[str, Any]


def header(system: System, name: str | None) -> JsonLine:
    bug = {"bug": system.bug.name} if system.bug else {}
    settings = {key: _setting(system, key) for key in system.settings}
    return {"format": FORMAT, "spec": name, **bug, "settings": settings, "unlogged": []}


def _setting(system: System, name: str) -> Any:
    """Return a setting's value for a header. A choice goes by the name that its flag takes."""
    names = {choice: word for word, choice in (system.settings[name].choices or {}).items()}
    value = system.values[name]
    if isinstance(value, tuple):
        return [names.get(each, each) for each in value]
    return names.get(value, value)


def lines(
    system: System, run: Run, loop: int | None = None, ends: bool = False
) -> Iterator[JsonLine]:
    """Yield the lines of a run. It repeats from the step `loop`, or with `ends` it is over."""
    counts: Counter[Any] = Counter()
    for order, line in enumerate(_RunWriter(system).run(run, loop, ends), 1):
        counts[line.get("node")] += 1
        yield line | {"seq": counts[line.get("node")], "order": order}


class _RunWriter:
    """Turns the steps of a run into lines."""

    def __init__(self, system: System) -> None:
        self._system = system

    def run(self, run: Run, loop: int | None, ends: bool) -> Iterator[JsonLine]:
        # A simulated run has the ids of another system.
        nodes = self._system.ids
        changes = [replace(x, node=x.node and nodes[x.node._component]) for x in run.initial]
        initial = [*self._defaults(), *changes]
        for node in dict.fromkeys(change.node for change in initial):
            if fields := self._fields(initial, node):
                yield _line(node, "state", fields=fields)
        logged = [each for each in run.lifetimes if each.sent]  # not in flight from the start
        ids = {step: f"m{at}" for at, each in enumerate(logged, 1) for step in each.taken}
        numbers = count(1)
        for at, step in enumerate(run.steps):
            if at == loop:
                yield _line(None, "loop")
            yield self._step(step, ids.get(at + 1))
            for send in step.sends:
                keys = {"to": str(send.to), "id": f"m{next(numbers)}", "message": written(send.msg)}
                yield _line(send.sender, "send", **keys)
        if ends or loop == len(run.steps):
            yield _line(None, "end" if ends else "loop")

    def _defaults(self) -> Iterator[Change]:
        """Yield each field's default, if it may be needed to tell several initial states apart."""
        system = self._system
        if len(list(islice(initial_states(Steps(Runner(system))), 2))) > 1:
            for node in [*system.ids, None]:
                for field in system.fields(node._component)[1:] if node else system.shared:
                    if field.default is not UNSET:
                        yield Change(node, field.name, None, thaw(field.default))

    def _step(self, step: Step, id: str | None) -> JsonLine:
        """Return the line of a step. `id` names the message that the step takes."""
        keys: JsonLine = {}
        if step.taken:
            keys = {"from": str(step.taken.sender), "message": written(step.taken.msg)}
        if id:
            keys["id"] = id
        if step.sides:
            keys["sides"] = written(step.sides)
        if step.choices:
            keys["choices"] = written(step.choices)
        if fields := self._fields(step.changes, step.node):
            keys["fields"] = fields
        name = {"receive": "receive", "loss": "lose", "drop": "lose"}.get(step.kind, step.name)
        return _line(step.node, name, **keys)

    def _fields(self, changes: Any, node: Id | None) -> Mapping[str, Any]:
        fields = self._system.fields(node._component) if node else self._system.shared
        real = {each.name for each in fields if each.kind is not FieldKind.GHOST}
        # The place of a process is left out, so that a trace still fits when lines have moved.
        own = (x for x in changes if x.node is node and not isinstance(x.after, SelfDescribing))
        return {x.field: written(x.after) for x in own if x.field in real}


def _line(node: Id | None, event: str, **keys: Any) -> JsonLine:
    return {**({"node": str(node)} if node else {}), "event": event, **keys}


def write_counterexample(
    path: AnyPath,
    system: System,
    result: BaseResult,
    found: Counterexample,
    before: RecordedRun | None = None,
) -> None:
    """Write a counterexample. If it begins at the end of the run `before`, that is written too."""
    kind = next(each.kind for each in result.properties if each.name == found.property)
    if kind == "witness":  # which has no run
        return
    run: Run = found
    loop = found.loop
    if before:
        system = before.system
        run = _joined(system, describe_run(system, before.first, before.path), found)
        loop = None if loop is None else len(before.path) + loop
    events = list(lines(system, run, loop, found.is_deadlock))
    about = {"property": found.property, "events": len(events)}
    write(path, [header(system, result.spec) | about, *events])


def _joined(system: System, first: Run, second: Run) -> Run:
    """Return one run with the steps of both. The second begins with the first's messages."""

    def key(mail: Envelope[Any]) -> Any:
        message = snapshot(mail.msg)
        own = Permutation(system, {id: system.ids[id._component] for id in ids_in(message)})
        return mail.sender._component, mail.to._component, without_order(own.value(message))

    steps, lifetimes = len(first.steps), [replace(each) for each in first.lifetimes]
    in_flight = defaultdict[Any, deque[Lifetime[Envelope[Any]]]](deque)
    for each in (each for each in lifetimes if each.gone is None):
        in_flight[key(each.envelope)].append(each)
    for each in second.lifetimes:
        taken = tuple(steps + step for step in each.taken)
        if each.sent:
            lifetimes.append(Lifetime(each.envelope, steps + each.sent, taken))
        else:
            in_flight[key(each.envelope)].popleft().taken += taken
    return replace(first, steps=first.steps + second.steps, lifetimes=tuple(lifetimes))


def write(path: AnyPath, all_lines: list[JsonLine]) -> None:
    data = "".join(json.dumps(line) + "\n" for line in all_lines).encode()
    write_whole(path, gzip.compress(data) if str(path).lower().endswith(".gz") else data)
