"""Holds each trace against the audited run of the code as it was written."""

from collections.abc import Hashable

from checker.audit.order.observation import LoopAudit
from checker.audit.runner import AuditedRunner
from checker.explorer.tables.packed_view import PackedView
from checker.explorer.tracing.call import TracedBranch, Tracer
from checker.explorer.tracing.deferring import StepCall
from checker.explorer.tracing.trace import Trace, Untraceable
from checker.semantics.runner import Effect


class Outdated(Exception):
    """The audits have found something that the traces so far did not allow for."""


def expect_confirmed(tracer: Tracer, runner: AuditedRunner, trace: Trace, is_same: bool) -> None:
    """Raises unless a trace has read all that the audits of its call did, with the same result."""
    context, findings = runner.program.context, tracer.findings
    seen, known = context.hidden_orders, findings.loops
    merged = {site: what | trace.audit_at(site) for site, what in seen.items() if site}
    is_new = any(known.get(site) != what for site, what in merged.items())
    is_new |= not context.hidden_kinds <= findings.hidden_kinds
    known |= merged
    findings.hidden_kinds |= context.hidden_kinds
    if tracer.take_in_functions() or is_new:
        raise Outdated
    turned = {site for site, what in seen.items() if LoopAudit.TURNS_PAIRS in what}
    if None in seen or not turned <= trace.turned:
        raise Untraceable("may see an order, so its audit has to try several")
    if not is_same:
        raise Untraceable("gave another result when it was traced", voids_results=True)


class AuditedStep:
    """One step in one state. It is audited along a single branch where that is enough."""

    def __init__(self, runner: AuditedRunner, view: PackedView, call: StepCall) -> None:
        self._runner, self._view, self._call = runner, view, call
        self._by_choices: dict[tuple[Hashable, ...], list[Effect] | None] = {}
        self._all: list[Effect] | None = None

    def has(self, branch: TracedBranch) -> bool:
        """Whether the code as written does what a traced branch did."""
        choices, effect = branch.choices, branch.effect
        if choices not in self._by_choices:
            found = self._runner.effects_of_choices(self._view, *self._call, choices)
            self._by_choices[choices] = found
        effects = self._by_choices[choices]
        if effects is not None and not effect:
            return not effects
        if effects and effect and effect.result in [each.result for each in effects]:
            return True
        if self._all is None:  # not from the runner's cache, as the audit must say what it saw
            self._all = AuditedRunner.effects(self._runner, self._view, *self._call)
        return not effect or effect.result in [each.result for each in self._all]
