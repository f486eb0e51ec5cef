"""Linearizable objects: a hidden ghost field that calls and returns update, and an invariant."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial, wraps
from typing import Any, NamedTuple, TypeVar, cast

from checker.audit.order.observation import note_change
from checker.derived.linearizations import Configurations, Linearizer, Open, as_in_a_log
from checker.language.declare import Declaration, Fairness, FieldKind, MethodKind
from checker.language.errors import SpecError, caller, class_location, suggest_or_list
from checker.language.schema import Method, read_fields
from checker.language.show import show
from checker.language.spec import Spec, because
from checker.language.system import FieldInfo, System
from checker.language.values import (
    Frozen,
    Sealed,
    UnsupportedValue,
    freeze,
    snapshot,
    thaw,
    unordered_snapshot,
    without_order,
)
from checker.semantics.call import Call, Mark
from checker.verifier.formats.jepsen.catalog import MODELS
from checker.verifier.formats.jepsen.data_types import Set
from checker.verifier.formats.jepsen.models import (
    MultiRegister,
    Register,
    SequentialModel,
    UnsupportedOperation,
)
from checker.verifier.formats.jepsen.user_model import UserModel

Event = TypeVar("Event", bound=Callable[..., None])


def linearizable(model: str | Callable[..., Any], initial: Any = None) -> "History":
    """A spec's field for an object, and the property that the operations on it are linearizable.

    The model is one of those that `verify` has for histories, or a function like theirs.
    """
    if not (callable(model) or model in MODELS):
        hint = suggest_or_list(str(model), MODELS)
        raise SpecError(f"There is no model {model}.{hint}", caller())
    return cast(History, Declaration(FieldKind.HISTORY, (model, initial), expansion=_expand))


class _Record(NamedTuple):
    """What a state keeps of a history."""

    open: frozenset[Open] = frozenset()
    objects: frozenset[tuple[Frozen, Configurations]] = frozenset()  # by key, unless as at first
    has_returned: bool = False
    failure: Any = None  # the operation, its event and its result, and the configurations before

    def sealed(self) -> Sealed:
        return Sealed(_tagged(self))

    @classmethod
    def of(cls, sealed: Sealed) -> "_Record":
        operations, *rest = thaw(sealed.frozen)
        return cls(frozenset(map(Open._make, operations)), *rest)


def _tagged(value: Any) -> Frozen:
    """Freezes tuples and frozensets. Unlike `freeze`, it takes the classes in frozen values."""
    if isinstance(value, tuple):
        return tuple, *map(_tagged, value)
    if type(value) is frozenset:
        return frozenset, frozenset(map(_tagged, value))
    return freeze(value) if type(value) is bool else value


class _Object:
    """One declared object: its model, and the code of its properties."""

    def __init__(self, name: str, model: str | Callable[..., Any], initial: Any) -> None:
        self.name, self.field = name, f"({name})"
        self.model: SequentialModel = UserModel(model) if callable(model) else MODELS[model]
        self.linearizer = Linearizer(self.model)
        self.start: Configurations = frozenset({(self._first(initial), frozenset(), frozenset())})

    def _first(self, initial: Any) -> Hashable:
        model = self.model
        if isinstance(model, UserModel):
            return model.start(initial, ())  # type: ignore[no-any-return]
        initial = as_in_a_log(model, model.initial if initial is None else initial)
        if not isinstance(model, MultiRegister):
            return model.start(initial, ())  # type: ignore[no-any-return]
        if not isinstance(initial, dict):
            raise SpecError("Give a multi-register a dict with the first value of each key.")
        return frozenset(tuple(map(unordered_snapshot, each)) for each in initial.items())

    def record(self, spec: Spec) -> _Record:
        sealed = getattr(spec, self.field)
        return _Record.of(sealed) if sealed else _Record()

    def state_text(self, state: Hashable) -> str:
        if isinstance(self.model, UserModel | Register):
            return show(thaw(state))
        if isinstance(self.model, Set):
            return f"{{{', '.join(sorted(show(thaw(each)) for each in state))}}}"  # type: ignore[attr-defined]
        return self.model.show(state)

    def is_linearizable(self, spec: Spec) -> bool:
        """Each operation seems to take effect at one moment between its call and its return."""
        if (failure := self.record(spec).failure) is None:
            return True
        fields, event, result, before = failure
        op, linearizer = Open._make(fields), self.linearizer
        ending = "fails" if event == "fails" else "returns"
        ending += (
            f" {show(thaw(result))}" if event == "returns" and linearizer.has_result(op) else ""
        )
        because(
            f"No order of the operations explains that {_text(op)} by "
            f"{show(thaw(op.process))} {ending}."
        )
        if event == "fails":
            return because("Another operation has seen its effect.")
        if results := sorted(show(thaw(each)) for each in linearizer.results(before, op)):
            return because(f"It could only return {' or '.join(results)}.")
        states = linearizer.states_seen(before, op) or {state for state, _, _ in before}
        texts = sorted(map(self.state_text, states))
        return because(f"Meanwhile the state of the model could only be {' or '.join(texts)}.")

    def has_returned(self, spec: Spec) -> bool:
        """Some operation returns."""
        return self.record(spec).has_returned


def _event(method: Event) -> Event:
    """Makes a method of `History` do nothing where the history is erased, or None for unknown."""

    @wraps(method)
    def guarded(self: "History", *arguments: Any, **keywords: Any) -> None:
        self._call._expect_step(f"{self._object.name}.{method.__name__}")
        note_change()  # The order of two events matters.
        if self._call.has_ghosts and getattr(self._call.spec(), self._object.field) is not None:
            method(self, *arguments, **keywords)

    return cast(Event, guarded)


class History:
    """The operations on a linearizable object. Steps mark when each is called, and how it ends.

    A process is any value that names a client, such as its id. It has one open operation at most.
    """

    def __init__(self, call: Call, declared: _Object) -> None:
        self._call, self._object = call, declared

    @_event
    def call(self, process: Hashable, f: str, value: Any = None, *, key: Hashable = None) -> None:
        """Marks the call of an operation. Each key names a separate object."""
        record, model = self._record(), self._object.model
        if type(f) is not str or (model.fs and f not in model.fs):
            hint = suggest_or_list(str(f), model.fs) if model.fs else ""
            self._call.fail(f"The model {model.name} has no operation {show(f)}.{hint}")
        keeps_order = isinstance(model, UserModel)  # whose code may go through a dict
        op = Open(self._frozen(process), f, self._frozen(value, keeps_order), self._frozen(key))
        if earlier := self._open(record, op.process):
            self._call.fail(
                f"{show(process)} calls {f}, but its {_text(earlier)} has not ended. "
                "Mark that with returns or fails, or after a timeout or a crash with "
                f"{self._object.name}.abandon."
            )
        record = record._replace(open=record.open | {op})
        operations = [each for each in record.open if each.key == op.key]
        self._update(
            record, op, "call", partial(self._object.linearizer.called, operations=operations)
        )

    @_event
    def returns(self, process: Hashable, result: Any = ...) -> None:
        """Marks that the open operation of a process has taken effect, and returns."""
        record, op = self._ending(process, "returns")
        linearizer = self._object.linearizer
        frozen = None if result is ... else self._frozen(result)
        if not linearizer.has_result(op):
            if frozen not in (None, op.value):
                self._call.fail(
                    f"{op.f} has no result, but returns is given {show(result)}. Leave that out, "
                    "or call fails if the operation had no effect."
                )
        elif result is ... and not isinstance(self._object.model, UserModel):
            self._call.fail(f"Give returns the result of this {op.f}.")
        change = partial(linearizer.returned, op=op, result=frozen)
        self._update(record._replace(has_returned=True), op, "returns", change, frozen)

    @_event
    def fails(self, process: Hashable) -> None:
        """Marks that the open operation of a process has ended, and never takes effect."""
        record, op = self._ending(process, "fails")
        self._update(record, op, "fails", partial(self._object.linearizer.failed, op=op))

    @_event
    def abandon(self, process: Hashable) -> None:
        """Gives up the open operation of a process, if any. It may take effect later, or never."""
        record = self._record()
        if op := self._open(record, self._frozen(process)):
            record = record._replace(open=record.open - {op})
            self._update(record, op, "abandon", partial(self._object.linearizer.abandoned, op=op))

    def _record(self) -> _Record:
        return self._object.record(self._call.spec())

    def _open(self, record: _Record, process: Frozen) -> Open | None:
        return next((each for each in record.open if each.process == process), None)

    def _ending(self, process: Hashable, event: str) -> tuple[_Record, Open]:
        record = self._record()
        if not (op := self._open(record, self._frozen(process))):
            self._call.fail(f"{show(process)} has no open operation, so {event} cannot end one.")
        return record._replace(open=record.open - {op}), op

    def _update(
        self,
        record: _Record,
        op: Open,
        event: str,
        change: Callable[[Configurations], Configurations],
        result: Frozen = None,
    ) -> None:
        declared, objects = self._object, dict(record.objects)
        before = objects.pop(op.key, declared.start)
        try:
            after = change(before)
        except UnsupportedOperation as problem:
            self._call.fail(f"The model {declared.model.name} cannot take this {op.f}. {problem}")
        if is_at_fault := not (after or record.failure):
            record = record._replace(failure=(op, event, result, before))
        objects |= {} if after == declared.start else {op.key: after}
        record = record._replace(objects=frozenset(objects.items()))
        setattr(self._call.spec(), declared.field, record.sealed())
        if self._call.marks is not None:
            has_result = event == "returns" and declared.linearizer.has_result(op)
            about = _text(op), show(thaw(result)) if has_result else None, is_at_fault
            self._call.marks.append(Mark(declared.name, event, thaw(op.process), *about))

    def _frozen(self, value: Any, keeps_order: bool = False) -> Frozen:
        try:
            if keeps_order:
                return snapshot(value)
            return without_order(self._call.store(value, self._object.field))
        except UnsupportedValue as problem:
            self._call.fail(f"An operation on {self._object.name} holds {problem}")


def _text(op: Open) -> str:
    on_key = "" if op.key is None else f" on {show(thaw(op.key))}"
    return f"{op.f}({'' if op.value is None else show(thaw(op.value))}){on_key}"


def _expand(system: System) -> None:
    for name, each in read_fields(system.spec).items():
        if each.kind is FieldKind.HISTORY:
            where = class_location(system.spec, name)
            try:
                declared = _Object(name, *each.default)
            except (SpecError, UnsupportedValue, UnsupportedOperation) as error:
                text = f"It holds {error}" if isinstance(error, UnsupportedValue) else str(error)
                text = getattr(error, "message", text).replace("--initial", "initial")
                raise SpecError(f"{system.spec.__name__}.{name}: {text}", where) from None
            # A refinement compares no ghosts, so an abstract spec keeps no history.
            first = None if system.refined_by else freeze(_Record().sealed())
            system.helpers[name] = History, declared
            system.shared.append(FieldInfo(declared.field, FieldKind.GHOST, first))
            origin = f"the linearizable object {name}"
            for title, kind, code in (
                (name, MethodKind.INVARIANT, declared.is_linearizable),
                (f"{name}_returns", MethodKind.WITNESS, declared.has_returned),
            ):
                method = Method(system.spec, title, kind, code, 1, Fairness.NONE, code)
                system.methods.append(replace(method, origin=origin, source=where))
