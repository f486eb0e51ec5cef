"""The initial states and the steps of an abstract spec, from the states that a mapping gives."""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from checker.audit.assumptions import Assumptions
from checker.audit.order.observation import now
from checker.audit.runner import AuditedRunner
from checker.language.declare import FieldKind
from checker.language.errors import SpecError
from checker.language.methods import refined_spec
from checker.language.schema import BUILT_IN, UNSET, Method
from checker.language.settings import read_settings
from checker.language.system import CRASHED, System
from checker.language.values import DictOrder
from checker.semantics.call import Write
from checker.semantics.ghosts import erase, ghost_defaults
from checker.semantics.permutation import Permutation
from checker.semantics.proxies import Proxies
from checker.semantics.states import (
    State,
    Transition,
    blank_state,
    initial_states,
    transitions,
    with_writes,
)
from checker.semantics.steps import Steps

T = TypeVar("T")
_MOST_KNOWN = 100_000  # states whose successors are kept


class Abstraction:
    """An abstract system, with no bounds and no crashes. Its steps are audited like any others.

    Its states are compared without their ghosts, their spending and the order of their dicts.
    """

    def __init__(self, concrete: System, mapping: Method) -> None:
        spec, self._mapping = refined_spec(mapping), mapping
        given = concrete.values | {role.name: len(role.ids) for role in concrete.roles}
        own = read_settings(spec)
        names = (
            x
            for x in own.keys() & given.keys() - {*BUILT_IN}
            if own[x].kind is not FieldKind.BUDGET
        )
        settings = {name: given[name] for name in names} | {"crashes": 0, "partitions": 0}
        try:
            self.system = system = System(spec, settings, refined_by=concrete)
        except SpecError as error:
            raise SpecError(
                f"In {spec.__name__}: {error.message}", error.location or mapping.location
            ) from None
        for method in system.all_methods():
            if method.origin and method.origin.startswith("the process"):
                message = f"A mapping cannot set the place of {method.origin}. Use a field for it."
                raise SpecError(message, method.location)
        system.lift_bounds()
        system.set_dict_order(DictOrder(is_kept_by_default=False))
        self.proxies = Proxies(system)
        self._ghosts = ghosts = ghost_defaults(system)
        unset = (
            Write(at, index, UNSET)
            for at in range(system.partition_component)
            for index in range(len(system.fields(at)))
            if (at, index) not in ghosts and (index != CRASHED or at >= len(system.ids))
        )
        blank = blank_state(system)
        self.unset = blank._replace(local_states=with_writes(blank.local_states, unset))
        self._shared_roles = system.roles[: len(concrete.roles)]
        self._known: dict[Hashable, dict[State, Any] | SpecError] = {}

    def plain(self, state: State) -> State:
        """The state without what does not count."""
        defaults = (Write(*variable, default) for variable, default in self._ghosts.items())
        fields = tuple(tuple(map(erase, x)) for x in with_writes(state.local_states, defaults))
        contents = self.system.network.contents
        channels = tuple((at, contents(map(erase, messages))) for at, messages in state.channels)
        return State(fields, channels, self.unset.spent)

    def initial_states(self) -> dict[State, None]:
        return self._answer(None, self._starts)

    def _starts(self) -> dict[State, None]:
        starts, assumptions = (
            dict.fromkeys(map(self.plain, initial_states(self._steps))),
            self._runner.assumptions,
        )
        # The nodes start in their order, which a shared field can record with no use of their ids.
        for ids in [role.ids for role in assumptions.roles]:
            for image in (ids[1], ids[0], *ids[2:]), (*ids[1:], ids[0]):  # These generate all.
                permutation = Permutation(self.system, dict(zip(ids, image, strict=True)))
                if not all(permutation.state(each) in starts for each in starts):
                    assumptions.drop_symmetry(ids[0], "the nodes do not start alike")
        return starts

    def successors(self, state: State) -> dict[State, str]:
        """The states that one step can lead to, each with a description of such a step."""
        return self._answer(
            state, lambda: dict(map(self._outcome, transitions(self._steps, state)))
        )

    def _outcome(self, step: Transition) -> tuple[State, str]:
        if step.effect.error:
            error = step.effect.error
            hint = " Its ghosts have their defaults, unless the mapping sets them."
            has_ghosts = any(not self.system.fields(at)[i].is_hidden for at, i in self._ghosts)
            raise SpecError(error.message + hint * has_ghosts, error.location)
        assert step.target, "an abstract system has no bounds"
        where = f" on {step.node}" if step.node else ""
        return self.plain(step.target), step.label.name + where

    def _answer(self, key: Hashable, find: Callable[[], dict[State, T]]) -> dict[State, T]:
        """What the abstract spec gives. One audit cannot run inside another, so it is kept.

        An audit of the mapping follows a plain call. If it asks for another state than that call
        did, the mapping depends on some order, and the empty answer lets the audit see that.
        """
        if not now.is_on and key not in self._known:
            if len(self._known) >= _MOST_KNOWN:
                self._known.clear()
            try:
                self._known[key] = self._audited(find)
            except SpecError as error:
                self._known[key] = error
        if isinstance(found := self._known.get(key, {}), SpecError):
            raise found
        for role in self._shared_roles if self._known else ():
            if reason := self._runner.assumptions.reasons.get(role.name):
                role.ids[0]._reveal(f"refines a spec in which {reason}")
        return found

    def _audited(self, find: Callable[[], T]) -> T:
        with self._own_watch():
            assumptions = self._runner.assumptions
            assumptions.watch()
            found = find()
            while assumptions.is_revised and not assumptions.dict_order.kept:
                self._runner.start_over()
                found = find()
        name = self.system.spec.__name__
        for field in sorted(assumptions.dict_order.kept):
            raise SpecError(
                f"{name} uses the order of a dict in {field}, but a refinement compares dicts "
                "without their order. Use sorted(...), or an OrderedDict.",
                self._mapping.location,
            )
        for doubt in assumptions.doubts:
            raise SpecError(f"{name} cannot be audited: {doubt}.", self._mapping.location)
        return found

    @contextlib.contextmanager
    def _own_watch(self) -> Iterator[None]:
        """Takes the ids from the audit of the concrete system for a while."""
        watches = {id: id._watch for id in self.system.ids}
        try:
            for id in watches:
                id._watch = None
            yield
        finally:
            for id, watch in watches.items():
                id._watch = watch

    @cached_property
    def _runner(self) -> AuditedRunner:
        roles = [role for role in self._shared_roles if len(role.ids) > 1]
        return AuditedRunner(self.system, Assumptions(roles, is_check=True))

    @cached_property
    def _steps(self) -> Steps:
        return Steps(self._runner)
