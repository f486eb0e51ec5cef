"""Reuses audited results: within a process, and those that a forked worker has worked out."""

import contextlib
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar, cast

from checker.audit.order.traversal import ATOMS
from checker.audit.runner import AuditedRunner
from checker.language.declare import MethodKind
from checker.language.errors import SpecError
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import Method
from checker.language.system import Property
from checker.language.values import admitted_classes
from checker.semantics.reads import ReadCache, Recording, View
from checker.semantics.runner import Effect, PropertyValue

T = TypeVar("T")
_MOST_EFFECTS = 200_000  # lists of them, so that reads which never repeat do not fill the memory


class CachingRunner(AuditedRunner):
    """An audited runner that reuses a step's effects wherever the values it read are the same."""

    # It keeps the values of so many evaluations of properties too, for a search that starts again.
    spare_values = 0

    seconds = 0.0  # that the calls have taken which a worker could have made
    _journal: list[Any] | None = None
    _given: ReadCache[Any] | None = None

    def start_over(self) -> None:
        super().start_over()
        self._known = ReadCache[list[Effect]](_MOST_EFFECTS)
        self._values = ReadCache[PropertyValue]()

    def evaluate(self, prop: Property, view: View, before: View | None = None) -> PropertyValue:
        if prop.method.kind is MethodKind.STEP_PROPERTY:
            return super().evaluate(prop, view, before)
        key = id(prop.method), prop.node
        run = partial(self._run, key, partial(super().evaluate, prop))
        if self.spare_values <= 0:
            return run(view)
        return self._values.result(key, view, partial(self._spend_value, run))

    def _spend_value(self, run: Callable[[View], PropertyValue], view: View) -> PropertyValue:
        self.spare_values -= 1
        return run(view)

    def effects(
        self, view: View, method: Method, actor: Id | None, envelope: FrozenEnvelope | None = None
    ) -> list[Effect]:
        key = method.name, actor, envelope
        run = partial(super().effects, method=method, actor=actor, envelope=envelope)
        return self._known.result(key, view, partial(self._run, key, run))

    @contextlib.contextmanager
    def journal(self) -> Iterator[list[Any]]:
        """Collects new results for another process, and drops them if an audit finds anything."""
        self._journal = results = list[Any]()
        before = self._findings()
        yield results
        self.program.outside.compare()
        if self._findings() != before or self.proxies.cached:
            results.clear()

    @contextlib.contextmanager
    def knowing(self, results: Iterable[Any]) -> Iterator[None]:
        """Uses the results of a journal for a while."""
        self._given = ReadCache[Any]()
        for each in results:
            self._given.add(*each)
        try:
            yield
        finally:
            self._given = None

    def _run(self, key: Hashable, run: Callable[[View], T], view: View) -> T:
        if self._given is not None:
            return cast(T, self._given.result(key, view, run))
        if self._journal is not None:
            result = run(recording := Recording(view))
            if _is_plain_data(result):
                self._journal.append((key, recording.values, result))
            return result
        started = time.perf_counter()
        result = run(view)
        self.seconds += time.perf_counter() - started
        return result

    def _findings(self) -> Any:
        assumptions, program = self.assumptions, self.program
        code = (
            len(program.call_graph.functions),
            len(program.call_graph.classes),
            admitted_classes(),
        )
        watched = len(program.outside.ids), len(program.context.pure_results)
        return assumptions.saved(), len(assumptions.roles), assumptions.is_revised, code, watched


def _is_plain_data(result: Any) -> bool:
    """Whether the result of a step or a property has no error, and no choice of an object."""
    if type(result) is not list:
        return not isinstance(result, SpecError)
    return not any(x.error or not ATOMS.issuperset(map(type, x.choices)) for x in result)
