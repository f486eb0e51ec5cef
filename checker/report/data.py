"""Results and errors as the objects that `--json` prints."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from checker.explorer.result import Result
from checker.language.errors import SpecError
from checker.language.show import LONGEST_INT
from checker.prover.result import Inference, Obligation, Proof
from checker.report.steps import headline
from checker.runs.json_values import json_value
from checker.runs.results import Counterexample, PropertyResult, Verdict
from checker.runs.run import Run, Step
from checker.runs.snapshots import Snapshot
from checker.simulator.result import Simulation
from checker.verifier.result import Verification

FORMAT = 1


def of_check(result: Result) -> dict[str, Any]:
    """Return the JSON object for a result of `check`."""
    return _explored(result) | {
        "model": _fields(result.model),
        "reductions": _fields(result.reductions),
        "safety": result.safety and dataclasses.asdict(result.safety),
        "checkpoint": result.checkpoint and _fields(result.checkpoint),
        "cluster": result.cluster and _fields(result.cluster),
        "hunt": result.hunt and _fields(result.hunt),
        "start": result.start and _fields(result.start),
        "blocked": [_fields(x) | {"reads": _each(x.reads)} for x in result.blocked],
        "counterexamples": list(map(_counterexample, result.counterexamples)),
        "points": [
            {
                "settings": plain(x.settings),
                "result": None if x.result is None else of_check(x.result),
            }
            for x in result.points
        ],
        "advice": list(result.advice),
        "costs": _each(result.costs),
        "uncalled": list(result.uncalled),
        "seconds": round(result.seconds, 3),
    }


def of_simulation(result: Simulation) -> dict[str, Any]:
    """Return the JSON object for a result of `simulate`."""
    points = [
        {
            "settings": plain(point.settings),
            "model": _fields(point.model),
            "max_depth": point.max_depth,
            "runs": len(point.samples),
            "endings": {ending.value: count for ending, count in point.endings.items()},
            "measures": _each(point.measures.values()),
        }
        for point in result.points
    ]
    return _explored(result) | {"points": points}


def _explored(result: Result | Simulation) -> dict[str, Any]:
    """Return the keys that a check and a simulation share."""
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    found = fields.pop("counterexample")
    data = {
        "format": FORMAT,
        **fields,
        "verdict": result.verdict.value,
        "properties": [_property(each) for each in result.properties],
        "steps": _each(result.steps),
    }
    if found:
        data["counterexample"] = _counterexample(found)
    return data


def _counterexample(found: Counterexample) -> dict[str, Any]:
    lists = {"undelivered": _each(found.undelivered), "reads": _each(found.reads)}
    return _fields(found, "steps", "states", "lifetimes") | _run(found) | lists


def of_proof(proof: Proof) -> dict[str, Any]:
    """Return the JSON object for a result of `prove`."""
    fields = {field.name: getattr(proof, field.name) for field in dataclasses.fields(proof)}
    found = fields.pop("violation")
    check = {} if found is None else of_check(found)
    return {
        "format": FORMAT,
        **fields,
        "verdict": proof.verdict.value,
        "properties": [_property(each) for each in proof.properties],
        "lemmas": [_property(each) for each in proof.lemmas],
        "not_covered": list(proof.not_covered),
        "obligations": [_obligation(each) for each in proof.obligations],
        "coverage": _fields(proof.coverage),
        "searched": list(proof.searched),
        "inference": proof.inference and _inference(proof.inference),
        "blocking": None if proof.blocking is None else list(proof.blocking),
        "refusals": list(proof.refusals),
        "seconds": round(proof.seconds, 3),
        **{key: check[key] for key in ("counterexample", "model") if check},
    }


def of_verification(result: Verification) -> dict[str, Any]:
    """Return the JSON object for a result of `verify`."""
    findings = [
        _fields(each) | {"verdict": each.verdict.value, "chain": [x._asdict() for x in each.chain]}
        for each in result.findings
    ]
    return {
        "format": FORMAT,
        **_fields(result, "findings", "properties", "excerpts"),
        "verdict": result.verdict.value,
        "properties": [_property(each) for each in result.properties],
        "findings": findings,
        "parts": [each._asdict() | {"verdict": each.verdict.value} for each in result.parts],
        "unread": [each._asdict() for each in result.unread],
        "skews": [each._asdict() for each in result.skews],
        "seconds": round(result.seconds, 3),
    }


def _inference(inference: Inference) -> dict[str, Any]:
    return _fields(inference) | {
        "ending": inference.ending.value,
        "counterexample": inference.counterexample and _obligation(inference.counterexample),
        "seconds": round(inference.seconds, 3),
    }


def _obligation(obligation: Obligation) -> dict[str, Any]:
    data = _fields(obligation, "failure") | {"failure": None}
    data |= {"status": obligation.status.value, "seconds": round(obligation.seconds, 3)}
    if failure := obligation.failure:
        data["failure"] = {
            **_fields(failure, "before", "step", "after", "run"),
            "reads": _each(failure.reads),
            "excluded_by": list(failure.excluded_by),
            "before": failure.before and _snapshot(failure.before),
            "step": failure.step and _step(failure.step),
            "after": failure.after and _snapshot(failure.after),
        }
    return data


def _snapshot(state: Snapshot) -> dict[str, Any]:
    return {
        "nodes": {str(id): plain(fields) for id, fields in state.nodes.items()},
        "shared": plain(state.shared),
        "in_flight": _each(state.in_flight),
    }


def error_json(error: SpecError) -> dict[str, Any]:
    """Return the JSON object for an error, with the run that reaches it if there is one."""
    file, line = error.location or (None, None)
    details = {"message": error.message, "file": file, "line": line}
    run = _run(error.run) if error.run else {}
    return {"format": FORMAT, "verdict": Verdict.ERROR.value, "error": details | run}


def plain(value: Any) -> Any:
    """Convert a spec's value to JSON's own types."""
    if type(value) is int and value.bit_length() > LONGEST_INT:
        return hex(value)
    return json_value(value, plain, lambda x: {"type": type(x).__name__, "fields": _fields(x)})


def _fields(record: Any, *without: str) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(record) if field.name not in without)
    return {name: plain(getattr(record, name)) for name in names}


def _each(records: Iterable[Any]) -> list[dict[str, Any]]:
    return [_fields(record) for record in records]


def _property(result: PropertyResult) -> dict[str, Any]:
    about = {"name": result.name, "kind": result.kind, "description": result.description}
    run = {"run": _run(result.run)} if result.run else {}
    return {**about, "verdict": result.verdict.value, "note": result.note, **run}


def _run(run: Run) -> dict[str, Any]:
    return {
        "initial": _each(run.initial),
        "in_flight": _each(run.in_flight),
        "steps": [_step(step) for step in run.steps],
    }


def _step(step: Step) -> dict[str, Any]:
    return {
        "text": headline(step),
        **_fields(step, "code", "consults"),
        "taken": _fields(step.taken) if step.taken else None,
        "changes": _each(step.changes),
        "sends": _each(step.sends),
        "marks": [plain(mark._asdict()) for mark in step.marks],
    }
