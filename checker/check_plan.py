"""What one call of `check` is about. It joins the explorer with the verifier, for `--from`."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from checker.explorer.backend import Backend
from checker.explorer.checkpoint.manager import CheckpointManager
from checker.explorer.engine import explore, not_begun
from checker.explorer.result import Result, Start
from checker.explorer.verdict import NO_STEP
from checker.files import AnyPath
from checker.language.declare import LIVENESS, MethodKind
from checker.language.errors import SpecError
from checker.language.lemmas import Lemmas
from checker.language.spec import Spec
from checker.language.system import FAULT_BUDGETS, System
from checker.limits.interrupts import Deadline, Interrupted, Stopped
from checker.limits.options import Options
from checker.limits.watchdog import Progress
from checker.loader import spec_name
from checker.runs.results import Verdict
from checker.runs.run import states_along
from checker.runs.start import start_after
from checker.semantics.runner import Runner
from checker.semantics.states import is_initial
from checker.semantics.steps import Steps
from checker.verifier.log.log_map import LogMap
from checker.verifier.options import VerifyOptions

if TYPE_CHECKING:
    from checker.verifier.recorded import RecordedRun


@dataclass
class CheckPlan:
    """A spec with what was asked of it. A sweep adds the settings of each point."""

    spec: type[Spec]
    bug: str | None
    settings: Mapping[str, Any]
    lemmas: Lemmas | None
    properties: Collection[str]
    from_trace: Sequence[AnyPath] | AnyPath | None
    mapping: LogMap | None
    progress: Callable[[Progress], None] | None
    writes_trace: bool = False
    # The system of the first violation, and the run that its counterexample goes on from.
    _violated: "tuple[System, RecordedRun | None] | None" = field(default=None, init=False)

    def system(self, swept: Mapping[str, Any]) -> System:
        return System(self.spec, {**self.settings, **swept}, self.bug, self.lemmas)

    def check(
        self,
        swept: Mapping[str, Any],
        options: Options,
        checkpoints: CheckpointManager | None,
        backend: Backend | None,
    ) -> Result:
        if self.from_trace:
            return self._check_from_trace(swept, options, backend)
        system, name = self.system(swept), spec_name(self.spec)
        result = explore(
            system, name, self.properties, options, self.progress, checkpoints, backend
        )
        if result.counterexample:
            self._violated = self._violated or (system, None)
        return result

    def write_trace(self, path: AnyPath, result: Result) -> None:
        if self._violated and result.counterexample:
            from checker.verifier.formats.native import writer  # late, as it loads the verifier

            system, before = self._violated
            writer.write_counterexample(path, system, result, result.counterexample, before)

    def _check_from_trace(
        self, swept: Mapping[str, Any], options: Options, backend: Backend | None
    ) -> Result:
        deadline = Deadline(options.timeout)
        try:
            start, run = self._read(swept, options.timeout)
        except Stopped as stop:
            reason = f"{stop} while the run of --from was being read"
            return not_begun(
                self.system(swept), spec_name(self.spec), self.properties, options, reason
            )
        if self.writes_trace and not is_initial(Steps(Runner(run.system)), run.first):
            raise SpecError(
                "The log does not begin in an initial state of the spec, so no trace can record "
                "the run. Leave out --trace."
            )
        system = run.new_system(self.lemmas)
        start_after(system, run.system, states_along(run.first, run.path))
        # That a witness is out of reach from here says nothing against the spec.
        chosen = (x for x in system.select(()) if x.method.kind is not MethodKind.WITNESS)
        names = self.properties or dict.fromkeys(prop.name for prop in chosen)
        if not names:
            raise SpecError("The spec has only witnesses. Name one with --property to look for it.")
        options = replace(options, timeout=options.timeout and max(round(deadline.left, 1), 0.01))
        try:
            result = explore(
                system, spec_name(self.spec), names, options, self.progress, None, backend
            )
        except Interrupted as interruption:
            raise Interrupted(_from_there(interruption.result, start, run)) from None
        result = _from_there(result, start, run)
        if result.counterexample:
            self._violated = self._violated or (system, run)
        return result

    def _read(self, swept: Mapping[str, Any], timeout: float | None) -> "tuple[Start, RecordedRun]":
        from checker.verifier.recorded import parse_place, recorded_run

        given = self.from_trace or ()
        paths = [given] if isinstance(given, str | os.PathLike) else given
        files, lines = zip(*(parse_place(os.fspath(each)) for each in paths), strict=True)
        for file in filter(_is_stream, files) if swept else ():
            name = "standard input" if file == "-" else file
            raise SpecError(
                f"--sweep reads the log once for each row, but {name} can be read only once. "
                "Save the log in a file."
            )
        line = next((each for each in lines if each is not None), None)
        options = VerifyOptions(
            self.spec,
            self.bug,
            mapping=self.mapping,
            timeout=timeout,
            settings={**self.settings, **swept},
            progress=self.progress,
        )
        run = recorded_run(files, line, options)
        return Start(files, line, len(run.path), run.notes), run


def _is_stream(file: str) -> bool:
    return file == "-" or (
        os.path.exists(file) and not (os.path.isfile(file) or os.path.isdir(file))
    )


def _from_there(result: Result, start: Start, run: "RecordedRun") -> Result:
    """The result with the bounds that count from the start, and no `holds` if that is in doubt."""
    budgets = {name: run.fresh[name] for name in result.model.budgets}
    faults: dict[str, Any] = {name: run.fresh[name] for name in FAULT_BUDGETS}
    result = replace(result, start=start, model=replace(result.model, budgets=budgets, **faults))
    if any(each.note == NO_STEP for each in result.properties):
        cause = "a constraint blocks every step" if result.constrained else "no step is possible"
        reason = f"{cause} there. Name an earlier line, or raise a bound"
        result = replace(result, reason=result.reason and reason)
    properties, doubt = [], run.doubt
    for each in result.properties:
        is_live = MethodKind(each.kind) in LIVENESS
        own = run.doubt or (run.liveness_doubt([each.name]) if is_live else None)
        # Whether a witness can be reached depends on the start too, either way.
        if own and (each.verdict is Verdict.HOLDS or each.kind == MethodKind.WITNESS.value):
            each, doubt = replace(each, verdict=Verdict.INCONCLUSIVE, note=None, run=None), own
        elif is_live and each.verdict is Verdict.VIOLATED:
            doubt = doubt or run.liveness_doubt([each.name], waits=True)
        properties.append(each)
    if not doubt:
        return result
    runs = tuple(each for each in result.counterexamples if each.states or not run.doubt)
    result = replace(result, properties=tuple(properties), counterexamples=runs)
    if runs:
        note = f"The search went on from one run that the log allows, but {doubt}."
        return replace(result, advice=(*result.advice, note))
    reason = result.reason or doubt
    return replace(result, verdict=Verdict.INCONCLUSIVE, reason=reason, counterexample=None)
