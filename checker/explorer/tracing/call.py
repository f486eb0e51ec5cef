"""Runs the rewritten code of a step or a property along one branch, and records its trace."""

import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar

from checker.audit.runner import AuditedRunner, choice_key
from checker.audit.runtime.code import InstrumentedCode
from checker.audit.scalar import has_special_methods
from checker.explorer.tables.packed_view import PackedView
from checker.explorer.tracing import hooks
from checker.explorer.tracing.filters import Filters
from checker.explorer.tracing.rewrite import HOOKS, Tracing
from checker.explorer.tracing.trace import Findings, Trace, Untraceable
from checker.explorer.tracing.values import LazyValue, Operation, WholeValue, real
from checker.language.declare import FieldKind, MethodKind
from checker.language.errors import Location, SpecError
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import Method
from checker.language.spec import Message
from checker.language.system import Property
from checker.language.values import Frozen, snapshot, thaw
from checker.semantics.call import Call, Write
from checker.semantics.reads import Variable
from checker.semantics.runner import Effect, PropertyValue, Runner, call_reader, checked

T = TypeVar("T")


class _Field:
    """One field of the state in one call, and its value."""

    def __init__(self, call: "TracedCall", variable: Variable, name: str) -> None:
        self._call, self._variable, self._name = call, variable, name
        self.view, self.trace, self.filters = call.view, call.trace, call.tracer.filters
        component, index = variable
        # Elsewhere a write is an error, or disables the step, only if it changes the value.
        is_shared = component >= len(call.system.ids) and not call.is_private
        is_own = call.actor is not None and component == call.actor._component
        self.allows_blind_writes = call.is_step and (is_shared or is_own)
        parts = self.view.codes.split.get(component)
        self._part = parts[index] if parts else None
        self.value = self._new_value()

    def read_whole(self) -> Frozen:
        return self._call.tracer.canonical(self.view.field(*self._variable))

    def freeze(self, value: Any) -> Frozen:
        return self._call.store(value, self._name)

    def assign(self, value: Any) -> None:
        if type(value) is LazyValue and value.is_of(self):
            self.value = value
            self.trace.effects += 1
        else:
            if not self.allows_blind_writes:
                self.read_whole()
            self.value = self._new_value().holding(real(value))

    def write(self, operations: list[Operation]) -> Write | None:
        """The change to the field, if any. That of one stored by parts is added to `operations`."""
        if isinstance(self.value, LazyValue):
            if not (own := list(self.value.operations())):
                return None
            operations += own
            old = self.view.unrecorded()
            new = old.after(own).field(*self._variable)
            return None if new == old.field(*self._variable) else Write(*self._variable, new)
        if self.value.is_unchanged():
            return None
        new = self.freeze(self.value.made)
        return None if new == self.read_whole() else Write(*self._variable, new)

    def _new_value(self) -> WholeValue:
        return LazyValue(self, self._part) if self._part else WholeValue(self)


class TracedCall(Call):
    """A call whose proxies keep no values, so that it sees every use of a field."""

    view: PackedView

    def __init__(self, tracer: "Tracer", trace: Trace, *arguments: Any) -> None:
        super().__init__(tracer.proxies, *arguments)
        self.tracer, self.trace = tracer, trace
        self.operations: list[Operation] = []  # on the fields that are stored by parts
        self.choice_keys: list[Any] = []
        self._fields: dict[Variable, _Field] = {}
        if self.method.origin:  # whose code is the checker's, and has no hooks
            raise Untraceable(f"stands for {self.method.origin}")
        # The search for fair loops needs the edges of one fair action to be next to each other.
        if self.method.domains and self.method.fairness:
            raise Untraceable("is fair for each of its arguments")

    def value_of(self, owner: Any, name: str) -> WholeValue:
        lazy = vars(type(owner))[name]
        component = owner.id._component if lazy.component is None else lazy.component
        return self._field(name, component, lazy.index).value

    def read(self, owner: Any, name: str, component: int, index: int) -> Any:
        return self._field(name, component, index).value.real()

    def assign(self, owner: Any, name: str, component: int, index: int, value: Any) -> None:
        self._field(name, component, index).assign(value)

    def load(self, frozen: Frozen, name: str) -> Any:
        return thaw(self.tracer.canonical(frozen))

    def freeze(self, envelopes: Any) -> Frozen:
        return snapshot(envelopes)

    def choose(self, options: Iterable[T], weights: Sequence[float] | None = None) -> T:
        choice = super().choose(options, weights)
        self.choice_keys.append(key := choice_key(choice))
        if self.widths[-1] > 1:
            self.trace.name_option(key)
        return choice

    def require(self, condition: object) -> None:
        try:
            super().require(condition)
        finally:
            self.trace.effects += self.disabled

    def fail(self, message: str, location: Location | None = None) -> NoReturn:
        self.trace.effects += 1
        super().fail(message, location)

    def crashed(self, id: Id) -> bool:
        """Whether a joint step asks about its own node may depend on a value that it never read."""
        is_running = id is self.actor and self.method.kind is MethodKind.JOINT
        return not is_running and super().crashed(id)

    def pick(self, depth: int, weights: Sequence[float] | None) -> int:
        return self.trace.fork(self.widths[depth])

    def spend(self, budget: int) -> None:
        self.trace.effects += 1
        super().spend(budget)

    def send(self, sender: Id, receivers: Iterable[Id], message: Message) -> None:
        self.trace.effects += 1
        super().send(sender, receivers, message)

    def cached(self, owner: Any, function: Any, *arguments: Any, **keywords: Any) -> Any:
        return function(owner, *arguments, **keywords)

    def writes(self) -> list[Write]:
        """A property that changes a field is refused when its own code runs."""
        fields = [self._fields[each] for each in sorted(self._fields)] if self.is_step else []
        return [write for each in fields if (write := each.write(self.operations))]

    def _field(self, name: str, component: int, index: int) -> _Field:
        if self.tracer.caches and self.tracer.is_in_cached_function():
            self.trace.refuse("reads the state in a cached function")
        field = self._fields.get((component, index))
        if field is None:
            if self.is_private and component < len(self.system.ids):
                self._expect_own(self.system.ids[component], "reads")
            if self.is_step and self.system.fields(component)[index].kind is FieldKind.GHOST:
                self.trace.refuse("uses a ghost field")  # whose audit reads what no trace does
            field = self._fields[component, index] = _Field(self, (component, index), name)
        return field


class TracedBranch(NamedTuple):
    """One branch of a step."""

    effect: Effect | None  # None if it is disabled
    operations: list[Operation]  # which stand for its writes to fields that are stored by parts
    choices: tuple[Any, ...]  # the key of each


class Tracer(Runner):
    """Has the rewritten code of a spec, and runs it."""

    def __init__(self, audited: AuditedRunner, filters: Filters) -> None:
        self.system, self.proxies, self.filters = audited.system, audited.proxies, filters
        self._call_graph = call_graph = audited.program.call_graph
        self.caches, self._functions = call_graph.caches, 0
        fields = (each.name for _, fields in self.system.fields_by_class() for each in fields)
        names = Tracing(frozenset(fields), frozenset(x.__name__ for x in call_graph.functions))
        self._code = InstrumentedCode(names, HOOKS, hooks)
        self.findings = Findings(audited.program.context.outside)
        self.take_in_functions()
        self._canonical: dict[Frozen, Frozen] = {}

    def take_in_functions(self) -> bool:
        """Rewrites the functions that the audits have met meanwhile. True if there were any."""
        known, self._functions = self._functions, len(self._call_graph.functions)
        if self._functions > known:
            self._code.add(self._call_graph.functions)
            self.findings.functions = {id(x): (x, (id, id(x))) for x in self._call_graph.functions}
            self.filters.are_off = has_special_methods(self._call_graph)
        return self._functions > known

    def canonical(self, frozen: Frozen) -> Frozen:
        """One object for equal values, so that the sets in them are walked in one order."""
        return self._canonical.setdefault(frozen, frozen) if type(frozen) is tuple else frozen

    def is_in_cached_function(self) -> bool:
        """Whether a cached function is running, whose next call would not show its reads."""
        cached = {id(getattr(each.__wrapped__, "__code__", None)) for each in self.caches}
        return any(
            id(frame.f_code) in cached and frame.f_back.f_code is not TracedCall.cached.__code__  # type: ignore[union-attr]
            for frame, _ in traceback.walk_stack(sys._getframe())
        )

    def step(
        self,
        trace: Trace,
        view: PackedView,
        method: Method,
        actor: Id | None,
        envelope: FrozenEnvelope | None,
    ) -> TracedBranch:
        """Raises Untraceable."""
        call = TracedCall(self, trace, view, method, actor)
        effect = self._run(trace, lambda: self._step(call, envelope))
        self._expect_finished(trace, effect and effect.error)
        return TracedBranch(effect, call.operations, tuple(call.choice_keys))

    def value(self, trace: Trace, prop: Property, *views: PackedView) -> PropertyValue:
        """The value of a property, given the state and the one before. Raises Untraceable."""
        method = prop.method
        views = views[: 1 + (method.kind is MethodKind.STEP_PROPERTY)]
        calls = [TracedCall(self, trace, each, method, prop.node) for each in views]
        value = checked(method, self._run(trace, lambda: call_reader(method, calls)))
        self._expect_finished(trace, value)
        return value

    def _run(self, trace: Trace, call: Callable[[], T]) -> T:
        if self._code.without_source:  # whose loops would not go on as those of the audits do
            raise Untraceable("may use a function that could not be rewritten")
        hooks.running.trace = trace
        try:
            result = self._code.run(call)
        except SpecError:  # the hooks take room on the stack
            raise trace.problem or Untraceable("goes too deep") from None
        finally:
            hooks.running.trace = None
        if trace.problem:
            raise trace.problem
        return result

    def _expect_finished(self, trace: Trace, result: object) -> None:
        if trace.unfinished and not isinstance(result, SpecError):
            raise Untraceable("leaves a loop over a set before its end", voids_results=True)
