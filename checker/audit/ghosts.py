"""Refuses a step whose effect on the protocol depends on a ghost field.

A step is run again with every ghost at its default. That run is a function of the real fields
alone. So if it does the same to them in every state, no ghost can steer the protocol.
"""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from checker.audit.order.observation import now
from checker.audit.rewrite.loops import can_be_deferred
from checker.audit.rewrite.transformer import HOOKS, FunctionBodies, hook, statements
from checker.audit.runtime.code import InstrumentedCode
from checker.language.call_graph import CallGraph
from checker.language.errors import SpecError
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import Method
from checker.language.system import System
from checker.language.values import Frozen
from checker.semantics.call import Call
from checker.semantics.ghosts import erase, erase_envelope, ghost_defaults, has_ghosts, real_part
from checker.semantics.reads import ReadCache, Recording, Variable, View
from checker.semantics.runner import Effect

RunBranches: TypeAlias = Callable[
    [View, Method, Id | None, FrozenEnvelope | None, type[Call]], list[Effect]
]
_MOST_SKIPS = 10_000  # a loop whose last statement is skipped may never end


class _Erased:
    """A view with every ghost at its default, in fields and in messages."""

    def __init__(self, view: View, ghosts: dict[Variable, Frozen], in_messages: bool) -> None:
        self._view, self._ghosts, self._in_messages = view, ghosts, in_messages

    def field(self, component: int, index: int) -> Frozen:
        if (component, index) in self._ghosts:
            return self._ghosts[component, index]
        value = self._view.field(component, index)
        return erase(value) if self._in_messages else value

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        return list(map(erase_envelope, self._view.messages(kind, sender, to)))


class GhostAudit:
    """Runs a step again without its ghosts, and compares what the two runs do to the protocol."""

    def __init__(self, system: System, call_graph: CallGraph, has_every_branch: bool) -> None:
        self._call_graph, self._ghosts = call_graph, ghost_defaults(system)
        self._in_messages = any(map(has_ghosts, call_graph.classes))
        self._known = ReadCache[list[Effect]]() if has_every_branch else None
        self._lenient = InstrumentedCode(_SkipErrors)

    def check(
        self,
        run: RunBranches,
        view: View,
        method: Method,
        actor: Id | None,
        envelope: FrozenEnvelope | None,
        effects: list[Effect],
    ) -> None:
        """Raises if the effects, which `run` gave on this view, depend on a ghost field."""
        if not (self._ghosts or self._in_messages):
            return
        erased = _Erased(view, self._ghosts, self._in_messages)
        erased_envelope = envelope and erase_envelope(envelope)
        is_same_message = erased_envelope == envelope
        if isinstance(view, Recording) and is_same_message and _reads_the_same(view, erased):
            return
        again = partial(self._without_ghosts, run, method, actor, erased_envelope)
        if self._known is None:
            others = again(erased)
        else:
            others = self._known.result((method.name, actor, erased_envelope), erased, again)
        if [*map(self._plain_part, effects)] == [*map(self._plain_part, others)]:
            return  # as is usual; only otherwise are ghosts looked for inside messages
        real, without = (
            {real_part(view, effect, self._ghosts) for effect in each if not effect.error}
            for each in (effects, others)
        )
        # A branch that raises is reported as such, and may well have raised over a ghost.
        if not (real <= without if any(each.error for each in effects) else real == without):
            raise SpecError(
                f"What {method.title} does depends on a ghost field. A ghost is history for "
                "properties; if the protocol needs it, make it a plain field.",
                method.location,
            )

    def _without_ghosts(
        self,
        run: RunBranches,
        method: Method,
        actor: Id | None,
        envelope: FrozenEnvelope | None,
        view: View,
    ) -> list[Effect]:
        """The effects of a step on a view whose ghosts are erased.

        Code that keeps history may raise once its history is gone, as `self.log[-1]` would. The
        step is then run again with those parts skipped.
        """
        again = partial(run, view, method, actor, envelope, _ErasedCall)
        effects = again()
        if not any(effect.error for effect in effects):
            return effects
        self._lenient.add(self._call_graph.functions)
        now.skips = _MOST_SKIPS
        try:
            return self._lenient.run(again)
        finally:
            now.skips = 0

    def _plain_part(self, effect: Effect) -> Any:
        writes = [write for write in effect.writes if write.variable not in self._ghosts]
        return writes, effect.sends, effect.spends, effect.error is None


def _reads_the_same(recorded: Recording, erased: _Erased) -> bool:
    return all(read.value_in(erased) == value for read, value in list(recorded.values.items()))


class _ErasedCall(Call):
    """A call on an erased view. Its cached methods are not compared with those of real states."""

    has_ghosts = False

    def cached(self, owner: Any, function: Any, *arguments: Any, **keywords: Any) -> Any:
        return function(owner, *arguments, **keywords)


class _SkipErrors(FunctionBodies):
    """A rewrite in which a statement that raises is skipped, and an argument that raises is None.

    The argument of `require` is not replaced. None would disable the step, which could hide that a
    ghost had disabled it too.
    """

    def __init__(self, *_: ast.AST) -> None:
        """Ignores the function and its module, which a `Rewrite` is given."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Try):  # whose own handlers come first
            return self._guarded(node)
        self.generic_visit(node)
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) != "require":
            node.args = list(map(_attempted, node.args))
            for keyword in (each for each in node.keywords if each.arg):
                keyword.value = _attempted(keyword.value)
        is_guarded = isinstance(node, ast.stmt) and not isinstance(node, ast.Global | ast.Nonlocal)
        return self._guarded(node) if is_guarded else node

    def _guarded(self, node: Any) -> Any:
        text = f"try: pass\nexcept Exception:\n    if not {HOOKS}.skips_error(): raise"
        guard: Any = statements(text, node)[0]
        guard.body = [node]
        return guard


def _attempted(argument: ast.expr) -> ast.expr:
    """Wraps an argument in `hooks.attempt`, unless it would mean something else in a lambda."""
    if not can_be_deferred(argument):
        return argument
    later: Any = statements("lambda: None", argument)[0]
    later.value.body = argument
    return hook("attempt", later.value)
