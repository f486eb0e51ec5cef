"""Reads a trace as a run of a model, and writes a run as a trace."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from checker.api import system_of
from checker.language.errors import Location, SpecError
from checker.language.system import System
from checker.limits.interrupts import Stopped
from checker.live.model import Branch, Model
from checker.runs.run import describe_run
from checker.verifier.formats.native import writer
from checker.verifier.options import VerifyOptions
from checker.verifier.recorded import recorded_run

_PATIENCE = 60  # seconds to read a trace that the page has sent


class OpenedTrace(NamedTuple):
    """The run that a trace records, in a model with the trace's settings and bug."""

    model: Model
    branch: Branch
    doubt: str  # why the trace does not determine the last state, if it does not


def write_trace(model: Model, branch: Branch) -> str:
    run = describe_run(model.system, branch.start, branch.path)
    ends = branch.loop is None and model.is_terminal(branch.states[-1])
    lines = list(writer.lines(model.system, run, branch.loop, ends))
    header = writer.header(model.system, model.name) | {"events": len(lines)}
    return "".join(json.dumps(line) + "\n" for line in (header, *lines))


def read_trace(
    model: Model, files: Sequence[str], line: int | None, options: VerifyOptions
) -> OpenedTrace:
    """Read a trace of the model's spec. The flags in `options` override the trace's header."""
    try:
        run = recorded_run(files, line, replace(options, spec=model.spec))
    except Stopped as stop:
        raise SpecError(f"The trace was not read to its end, as {stop}.") from None
    system, branch = run.system, Branch(run.first, run.path)
    given = {name: x for name, x in (options.settings or {}).items() if x is not ...}
    # The user can go back, so a flag gives the budget of the whole run and not of what follows it.
    spent = branch.states[-1].spent
    for at, name in enumerate(system.budget_names):
        if name in given:
            system.values[name] = system.budgets[at] = max(run.fresh[name], spent[at])
    bug = system.bug.name if system.bug else None
    settings = given | _differences(system, system_of(model.spec, bug, given, {}))
    opened = Model(model.spec, settings, bug, model.properties, system)
    return OpenedTrace(opened, branch, run.doubt or "")


def _differences(system: System, usual: System) -> dict[str, Any]:
    """Return only the settings that the trace has changed, so that a reload may change the rest."""
    return {name: value for name, value in system.values.items() if value != usual.values[name]}


def read_uploads(model: Model, uploads: Mapping[str, bytes], options: VerifyOptions) -> OpenedTrace:
    """Read a trace from the contents of files. Their names are only used in messages."""
    names: dict[str, str] = {}

    def renamed(text: str) -> str:
        for file, name in names.items():
            text = text.replace(str(Location(file)), name)
        return text

    with tempfile.TemporaryDirectory() as folder:
        for number, (name, data) in enumerate(uploads.items()):
            path = Path(folder, f"{number}.jsonl{'.gz' if name.lower().endswith('.gz') else ''}")
            path.write_bytes(data)
            names[str(path)] = name
        try:
            opened = read_trace(model, list(names), None, replace(options, timeout=_PATIENCE))
        except SpecError as error:
            raise SpecError(renamed(str(error))) from None
    return opened._replace(doubt=renamed(opened.doubt))
