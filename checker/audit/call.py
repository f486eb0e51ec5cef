"""A call of a step or a property in an instrumented run."""

from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

from checker.audit.assumptions import Assumptions
from checker.audit.mistakes.literals import Literals
from checker.audit.order.dicts import containers_of
from checker.audit.order.observation import (
    EntryAccess,
    OrderSource,
    expose,
    hide,
    note_write,
    now,
    paused,
)
from checker.audit.order.sequences import UnorderedList, leave
from checker.audit.purity.aliases import ELSEWHERE, objects_in
from checker.audit.purity.caches import expect_unchanged
from checker.audit.runtime.rules import use
from checker.language.errors import Location, SpecError
from checker.language.ids import Id
from checker.language.spec import Envelope, Message, Node
from checker.language.values import (
    Frozen,
    UnsupportedValue,
    ids_in,
    snapshot,
    thaw,
    unordered_snapshot,
)
from checker.semantics.call import Call, Write

T = TypeVar("T")


class AuditedCall(Call):
    """A call that gives the spec's code stand-ins, and checks what that code stores and sends.

    Each `AuditedRunner` makes a subclass, which sets `assumptions` and `literals`.
    """

    assumptions: ClassVar[Assumptions]
    literals: ClassVar[Literals]

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._loaded: dict[int, tuple[Any, str, Frozen]] = {}  # mutable objects, once any is shared
        if self.is_step:
            end_branch()
            now.begin_branch()

    def again(self) -> "AuditedCall":
        return type(self)(self.proxies, self.view, self.method, self.actor, self.script)

    def load(self, frozen: Frozen, name: str) -> Any:
        value = thaw(frozen, containers_of(name, name in self.proxies.dict_order.undefined))
        if self.is_step and self.assumptions.aliases.shared:
            objects = objects_in(value, only_mutable=True)
            self._loaded |= {id(x): (x, name, _contents(x)) for x in objects}
        now.loaded.append(value)
        return value

    def store(self, value: Any, name: str) -> Frozen:
        now.keeps_dict_order = self.is_step and self.proxies.dict_order.is_stored(name)
        try:
            return super().store(value, name)
        finally:
            now.keeps_dict_order = True

    def cached(self, owner: Any, function: Any, *arguments: Any, **keywords: Any) -> Any:
        return expect_unchanged(function, function(owner, *arguments, **keywords))

    def argument(self, domain: Any) -> Any:
        subject = self.subject()
        return use(subject.choose)(domain(subject) if callable(domain) else domain)

    def listed(self, items: T) -> T:
        """Hides the order of a list that has nodes of a symmetric role.

        The list is also reversed, so that a use of its order that goes unseen may change the
        result.
        """
        if not (now.hides_roles and self.assumptions.roles):
            return items
        members = list(items)  # type: ignore[call-overload]
        ids = (id for each in members for id in _ids_of(each) if id._watch)
        sources: set[OrderSource] = set(map(self.assumptions.source_of, ids))
        if not sources or len(members) < 2:
            return items if isinstance(items, list | tuple) else members
        hide(sources)
        return UnorderedList(members[::-1], sources, tuple if type(items) is tuple else list)  # type: ignore[return-value]

    def send(self, sender: Id, receivers: Iterable[Id], message: Message) -> None:
        first = len(self.sends)
        super().send(sender, receivers, message)
        has_order, kind = self.system.network.keeps_order, type(message)
        if now.traversals:
            for source, to, frozen in self.sends[first:]:
                note_write(self, (source, to), frozen if has_order else EntryAccess.ADD)
        problem = len(self.sends) > first and self.literals.problem(
            kind, None, self.sends[-1].message
        )
        if problem:
            self._slip(f"{self.method.title} sends a {kind.__name__} that holds {problem}")

    def writes(self) -> list[Write]:
        writes = super().writes()
        for component, index, frozen in writes:
            owner, name = self.exposed[component, index]
            if problem := self.literals.problem(type(owner), name, frozen):
                text = f"After {self.method.title}, the field {name} holds {problem}"
                self._slip(text, self._line_of(name), is_final=self.lines is not None)
        if self.is_step:
            self._follow_aliases()
        return writes

    def _line_of(self, name: str) -> Location:
        return (self.lines or {}).get(name) or self.method.location

    def _slip(self, message: str, where: Location | None = None, is_final: bool = True) -> None:
        """Fails the call, and if `is_final`, makes the audit raise that error too.

        A step that fails is run again to find the line that used a field. Only the error of that
        second run is final.
        """
        try:
            self.fail(message, where)
        except SpecError as error:
            now.slip = now.slip or (error if is_final else None)
            raise

    def _follow_aliases(self) -> None:
        """Notes each mutable object that the step leaves in two fields or takes from a constant."""
        aliases, title = self.assumptions.aliases, self.method.title
        homes: dict[int, tuple[Any, str]] = {}  # the owner and the field of each object
        was_following = bool(aliases.shared)
        try:
            for owner, name in self.exposed.values():
                for each in objects_in(owner._checker_values[name], only_mutable=True):
                    if id(each) in homes:
                        other, home = homes[id(each)]
                        names = list(dict.fromkeys([home, name]))
                        how = f"{title} leaves that object in {' and '.join(names)}"
                        if len(names) == 1:
                            how += " twice"
                        if other is not owner:
                            names.append(ELSEWHERE)
                        aliases.note_shared(names, _contents(each), how)
                    elif id(each) in now.context.outside:
                        how = f"{title} puts that object there from a constant"
                        aliases.note_shared([name], _contents(each), how)
                    homes[id(each)] = owner, name
            if self._loaded:
                self._follow_loaded(homes)
        except SpecError as error:
            now.slip = now.slip or error
        if aliases.shared and not was_following:  # the steps so far were not watched for changes
            self.assumptions.is_revised = True

    def _follow_loaded(self, homes: dict[int, tuple[Any, str]]) -> None:
        """Notes which of the objects that the step loaded it has changed, and which it moved."""
        aliases, method = self.assumptions.aliases, self.method
        has_one_owner = len({id(owner) for owner, _ in self.exposed.values()}) == 1
        replaced: frozenset[str] = frozenset()
        if has_one_owner:
            read = {name for _, name, _ in self._loaded.values()}
            replaced = frozenset(name for _, name in self.exposed.values()) - read
        for each, name, before in self._loaded.values():
            if _contents(each) != before:
                aliases.note_changed((name, before), method.title, method.location, replaced)
            elif id(each) in homes:
                _, home = homes[id(each)]
                if not has_one_owner:
                    aliases.note_moved((name, before), [home, ELSEWHERE])
                elif home != name:
                    aliases.note_moved((name, before), [home])


def end_branch() -> None:
    """Runs the checks that must wait until a branch has ended, in whatever way it did."""
    if now.traversals:  # which an exception broke off
        expose(now.traversals[0].sources)
        leave(0)
    for check in now.final_checks:
        check()
    now.final_checks = []


def _contents(value: Any) -> Frozen:
    with paused():
        try:
            return unordered_snapshot(value)
        except UnsupportedValue:  # it was changed, and then dropped from the state
            return None


def _ids_of(item: Any) -> Iterable[Id]:
    """The ids on which the position of this item in a list may depend."""
    if isinstance(item, Envelope):
        with paused():
            return item.sender, item.to, *ids_in(snapshot(item.msg))
    if type(item) is UnorderedList:
        return [each for each in item.sources if isinstance(each, Id)]
    if isinstance(item, tuple):
        return [id for each in item for id in _ids_of(each)]
    if isinstance(item, Node):
        return (item.id,)
    return (item,) if isinstance(item, Id) else ()
