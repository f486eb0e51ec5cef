"""A runner that audits every call, since reusing a result is sound only for pure code."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, ClassVar, TypeVar

from checker.audit.assumptions import Assumptions
from checker.audit.call import AuditedCall
from checker.audit.ghosts import GhostAudit
from checker.audit.order.observation import DictSource
from checker.audit.order.traversal import exactly
from checker.audit.program import Program
from checker.audit.purity.impure import BRANCH, PURE
from checker.audit.reordering import AuditTarget, Difference, OrderAudit
from checker.audit.scalar import ScalarMethods, is_scalar
from checker.language.declare import SAFETY, MethodKind
from checker.language.errors import SpecError
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import Method
from checker.language.spec import Node
from checker.language.system import Property, System
from checker.language.values import Frozen, without_order
from checker.semantics.call import Call
from checker.semantics.reads import Recording, View
from checker.semantics.runner import Effect, PropertyValue, Runner

T = TypeVar("T")
_MUST_HOLD = (*SAFETY, MethodKind.PROPER_END)


def choice_key(option: Any) -> Hashable:
    """What an option of a choice is known by in another run of the step."""
    return exactly(option.id if isinstance(option, Node) else option)


class _Pinned(Call):
    """A call that has only the options with certain keys, and is disabled at any further choice."""

    keys: ClassVar[Sequence[Hashable]] = ()

    def choose(self, options: Iterable[T], weights: Sequence[float] | None = None) -> T:
        options, wanted = list(options), self.keys[len(self.widths) :][:1]
        kept = [each for key in wanted for each in options if choice_key(each) == key]
        if wanted and not kept:
            self.fail("An option was not found again.")
        return super().choose(kept)


class AuditedRunner(Runner):
    """Runs each step or property as written and then instrumented, and compares the results."""

    def __init__(self, system: System, assumptions: Assumptions | None = None) -> None:
        super().__init__(system)
        self.assumptions = assumptions or Assumptions()
        self.program = program = Program(system, self.assumptions)
        members = {"assumptions": self.assumptions, "literals": program.literals}
        self._call: type[Call] = type("Call", (AuditedCall,), members)
        self._pinned: list[Any] = [type("Call", (_Pinned, x), {}) for x in (Call, self._call)]
        self._orders = OrderAudit(program.code, program.context, self.assumptions)
        self._scalar, self._not_scalar = ScalarMethods(system, program), set[Method]()
        self.start_over()

    def start_over(self) -> None:
        """Takes up the assumptions as they are now."""
        self.assumptions.is_revised = False
        self.proxies.dict_order = self.assumptions.dict_order
        if self.assumptions.is_check:
            self.system.set_dict_order(self.proxies.dict_order)
        self._ghosts = GhostAudit(self.system, self.program.call_graph, self.assumptions.is_check)

    def effects(
        self, view: View, method: Method, actor: Id | None, envelope: FrozenEnvelope | None = None
    ) -> list[Effect]:
        call = method, actor, envelope
        effects = self._unaudited(view, method, envelope, lambda x, y: self._effects(x, *call, y))
        if effects is None:
            run = partial(self._effects, view, *call)
            effects = self._audit(method, run, _results, partial(_differ_in_dicts, view))
        if not self.assumptions.is_revised:
            self._ghosts.check(self._effects, view, method, actor, envelope, effects)
        return effects

    def effects_of_choices(
        self,
        view: View,
        method: Method,
        actor: Id | None,
        envelope: FrozenEnvelope | None,
        choices: Sequence[Hashable],
    ) -> list[Effect] | None:
        """The effects of the branches that make just these choices, given by `choice_key`.

        It returns None at the least doubt, which only the audit of the whole step can settle. It
        does not audit ghosts.
        """
        plain, audited, program = *self._pinned, self.program
        plain.keys = audited.keys = choices
        run = partial(self._effects, view, method, actor, envelope)
        effects = run(plain)
        program.outside.after_call()
        if self.assumptions.is_revised or any(each.error for each in effects):
            return None
        target = AuditTarget(method, lambda: _results(run(audited)), _results(effects))
        is_clear = self._orders.is_clear(target)
        program.expect_no_change(method, partial(run, plain))
        return effects if not program.take_in_findings() and is_clear else None

    def evaluate(self, prop: Property, view: View, before: View | None = None) -> PropertyValue:
        value = self._unaudited(
            view, prop.method, None, lambda x, y: self._evaluate(prop, x, None, y)
        )
        if value is None:
            run = partial(self._evaluate, prop, view, before)
            value = self._audit(prop.method, run, _value_key, lambda *_: False)
        return value

    def _unaudited(
        self,
        view: View,
        method: Method,
        taken: FrozenEnvelope | None,
        run: Callable[[View, type[Call]], T],
    ) -> T | None:
        """The result of a call, if it turns out that no audit could fail on it."""
        if method in self._not_scalar or not self._scalar.has(method, bool(self.assumptions.roles)):
            return None
        result = self._run_once(method, partial(run, recording := Recording(view)))
        if all(
            map(is_scalar, chain(recording.values.values(), taken.message[1:] if taken else ()))
        ):
            return result
        self._not_scalar.add(method)  # so that it does not run three times again
        return None

    def _run_once(self, method: Method, run: Callable[[type[Call]], T]) -> T:
        return run(Call)

    def _audit(
        self,
        method: Method,
        run: Callable[[type[Call]], T],
        key: Callable[[T], Any],
        differ_in_dicts: Callable[[Any, Any], bool],
    ) -> T:
        """The result of the spec's own code, once its instrumented code has given the same."""
        assumptions, program = self.assumptions, self.program

        def instrumented() -> Any:
            return key(run(self._call))

        while True:
            first = run(Call)
            if assumptions.is_revised:  # the search is about to start again
                return first
            program.outside.after_call()
            expected = key(first)
            # A property that fails ends the search, and its run is replayed, so it may name nodes.
            hides_roles = expected is True or method.kind not in _MUST_HOLD
            target = AuditTarget(method, instrumented, expected, hides_roles, differ_in_dicts)
            difference = self._orders.compare(target)
            program.expect_no_change(method, partial(run, Call))
            if program.take_in_findings():
                continue
            if difference and not assumptions.is_revised:
                self._explain(method, target, difference, is_steady=key(run(Call)) == expected)
            if assumptions.is_check or not assumptions.is_revised:
                return first
            self.start_over()

    def _explain(
        self, method: Method, target: AuditTarget, difference: Difference, is_steady: bool
    ) -> None:
        """Raises the error that a second result stands for, unless only a dict's order differs."""
        self.program.outside.compare(method.title)
        if isinstance(difference.result, SpecError):
            raise difference.result
        if not (is_steady and difference.causes):
            message = f"{method.title} gave two different results from the same state."
            raise SpecError(f"{message} {PURE} {BRANCH}", method.location)
        if target.differ_in_dicts(difference.result, target.expected):
            stored = {*self._stored(target.expected)} ^ {*self._stored(difference.result)}
            if names := {name for name, value in stored if without_order(value) != value}:
                self.assumptions.forget_dict_order(names)
                return
        source, where = next(iter(difference.causes.items()))
        what = "a set"
        if isinstance(source, DictSource):
            what = f"a set, from which a dict in {source.name or 'a constant'} takes its own"
        raise SpecError(
            f"{method.title} depends on the order of {what}. Python does not define that order. "
            "Use sorted(...) for one order, or self.choose(...) to try each member.",
            where or method.location,
        )

    def _stored(self, results: Any) -> Iterator[tuple[str, Frozen]]:
        """Each value that some effects write or send, with the name of its field or message."""
        for writes, sends, *_ in results:
            yield from ((self.system.fields(at)[index].name, value) for at, index, value in writes)
            yield from ((envelope.kind.__name__, envelope.message) for envelope in sends)


def _results(effects: list[Effect]) -> Any:
    return [effects[0].result] if len(effects) == 1 else {effect.result for effect in effects}


def _value_key(value: PropertyValue) -> Any:
    return None if isinstance(value, SpecError) else value


def _differ_in_dicts(view: View, first: Any, second: Any) -> bool:
    """Whether two results of a step would be the same if dicts had no order."""

    def unordered(writes: Any, sends: Any, *rest: Any) -> Any:
        values = [write._replace(value=without_order(write.value)) for write in writes]
        changes = [x for x in values if x.value != without_order(view.field(*x.variable))]
        sent = Counter((sender, to, without_order(message)) for sender, to, message in sends)
        return tuple(changes), frozenset(sent.items()), rest

    if isinstance(first, SpecError):
        return False
    return {unordered(*each) for each in first} == {unordered(*each) for each in second}
