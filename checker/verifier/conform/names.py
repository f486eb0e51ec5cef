"""Maps the names in a trace to the nodes of a spec, and infers how many nodes there are."""

import re
from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatchcase
from itertools import count
from typing import Any

from checker.language.errors import SpecError, explain, suggest_or_list
from checker.language.ids import Id
from checker.language.system import RoleInfo, System
from checker.verifier.log.events import SYSTEM, Event, Trace, message_of
from checker.verifier.log.sequence import natural

_NAME = re.compile(r"(.*?)[\s_\-.:#\[]*(\d{1,9})\]?", re.S)
_MOST_SILENT = 1_024  # nodes that no line names, if their number is only inferred
Build = Callable[[Mapping[str, Any]], System]


def _role(system: System, word: str) -> RoleInfo | None:
    """Return the role that a word names. No word at all names a spec's only role."""
    for role in system.roles:
        if word.lower() in (role.label, role.name.lower()) or (not word and len(system.roles) == 1):
            return role
    return None


def _split(system: System, name: str) -> tuple[RoleInfo, int] | None:
    """Return the role and the number in a name such as `acceptor-2`, if it has them."""
    match = _NAME.fullmatch(name)
    role = _role(system, match[1]) if match else None
    return (role, int(match[2])) if match and role else None


class NodeNames(dict[str, Id | None]):
    """A mapping from each name in a trace to the spec's node, or to None if there is none."""

    def __init__(
        self, system: System, from_one: Collection[str] = (), aliases: Mapping[str, str] = {}
    ) -> None:
        """Make the mapping. `from_one` are the roles whose nodes the trace counts from 1.

        `aliases` has a name such as `acceptor 0` for each of the trace's, if a `LogMap` gives any.
        """
        self.system, self.from_one, self.aliases = system, from_one, aliases
        for id in system.ids if from_one else ():  # findings call a node what the trace calls it
            id._name = f"{id._role} {self.number(id)}"
        for name in reversed(list(aliases)):
            if found := self[name]:
                found._name = f"{found._role} {name}" if name.isdecimal() else name
        self.update({id._name: id for id in system.ids if aliases and id._name not in aliases})
        self.own_names: dict[Id | None, str] = {}  # of the nodes that have lines

    def __missing__(self, name: str) -> Id | None:
        found = None
        if parsed := _split(self.system, self.aliases.get(name, "") if self.aliases else name):
            role, number = parsed
            index = number - 1 if role.name in self.from_one else number
            found = role.ids[index] if 0 <= index < len(role.ids) else None
        self[name] = found
        return found

    @staticmethod
    def is_of_spec(system: System, name: str) -> bool:
        """Return whether a name says what a node's role and number are."""
        return _split(system, name) is not None

    def in_log(self, id: Id) -> str:
        """Return what the trace calls a node."""
        aliased = (name for name in self.aliases if self[name] is id)
        return self.own_names.get(id) or next(aliased, id._name)

    def resized(self, system: System) -> "NodeNames":
        """Return the same names for a system that has at least these nodes."""
        names = NodeNames(system, self.from_one, self.aliases)
        names.own_names = {names[node]: node for node in self.own_names.values()}
        return names

    def number(self, id: Id) -> int:
        return id.index + (self.system.role_of[id._component].name in self.from_one)

    def expect(self, name: str, event: Event) -> Id:
        if (id := self[name]) is None:
            sizes = ", ".join(f"{role.name} {len(role.ids)}" for role in self.system.roles)
            message = f'There is no "{name}" with {sizes}. Give the size with --set.'
            raise SpecError(message, event.location)
        return id


def numberings(build: Build, given: Collection[str], trace: Trace) -> list[NodeNames]:
    """Return the ways in which the trace may count nodes, from 0 or 1, the likelier first.

    A role whose size was not given has as many nodes as the trace names. The trace is changed so
    that each node has one spelling.
    """
    system, mentions = build({}), _mentions(trace)
    aliases, numbers = _aliases(system, trace, mentions), dict[str, set[int]]()
    for name in aliases or mentions:
        if not (parsed := _split(system, aliases.get(name, name))):
            examples = " or ".join(f'"{role.label} 0"' for role in system.roles)
            hint = f"Name one like {examples}." if examples else 'It has no role: leave "node" out.'
            if examples and trace.is_mapped:
                hint += " In a mapping, `names` gives the role of each."
            raise SpecError(f'The spec has no node "{name}". {hint}', mentions[name].location)
        owner, number = parsed
        numbers.setdefault(owner.name, set()).add(number)
    free = [role for role in numbers if role in system.settings and role not in given]
    without_zero = [role for role in numbers if 0 not in numbers[role]]
    ways = [[], without_zero] if without_zero else [[]]
    if free and len(without_zero) == len(numbers):
        ways.reverse()
    found, errors = [], []
    for from_one in ways:
        sizes = {role: max(numbers[role]) + (role not in from_one) for role in free}
        try:
            names = NodeNames(_sized(build, system, sizes, mentions), from_one, aliases)
            names.own_names = {names[node]: node for node in trace.processes if node != SYSTEM}
            for name, event in mentions.items():
                names.expect(name, event)
            found.append(names)
        except SpecError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    _unify(trace, found[0], mentions)
    return found[:1] if "events" in trace.header else found  # a counterexample counts from 0


def _aliases(system: System, trace: Trace, mentions: Mapping[str, Event]) -> dict[str, str]:
    """Return the spec's name for each of the trace's, or nothing if a mapping does not say.

    The names that are given only a role are numbered in their natural order.
    """
    naming, where = trace.naming, trace.mapping.where if trace.mapping else None
    if naming is None:
        return {}
    patterns = {"*": naming} if isinstance(naming, str) else {} if callable(naming) else naming
    patterns = {str(name): target for name, target in patterns.items()}
    listed = [name for name in patterns if name in mentions or not re.search(r"[*?[]", name)]
    targets = {}
    for name in sorted({*mentions, *listed}, key=natural):
        try:
            like = (target for each, target in patterns.items() if fnmatchcase(name, each))
            target = naming(name) if callable(naming) else patterns.get(name, next(like, None))
        except (Exception, SystemExit) as error:
            failure = explain(error, "names", where)
            failure.message = f"At {mentions[name].location}: {failure.message}"
            raise failure from None
        targets[name] = name if target is None else str(target)
        is_known = _split(system, targets[name]) or _role(system, targets[name])
        if not is_known and target == "":
            targets[name] = name  # The spec has several roles, so the format's default is no use.
        elif not is_known and target is not None:
            hint = suggest_or_list(targets[name], [role.name for role in system.roles])
            raise SpecError(f"For {name}, the spec has no role or node {target}.{hint}", where)
    taken = {_split(system, target) for target in targets.values()}
    numbers = {role: count() for role in system.roles}
    for name, target in targets.items():
        if role := _role(system, target):
            number = next(each for each in numbers[role] if (role, each) not in taken)
            targets[name] = f"{role.label} {number}"
    return targets


def _sized(
    build: Build, usual: System, sizes: dict[str, int], mentions: dict[str, Event]
) -> System:
    if sum(sizes.values()) > _MOST_SILENT + len(mentions):
        role = max(sizes, key=sizes.__getitem__)
        raise SpecError(
            f"By their numbers there are {sizes[role]:,} {role}, but the trace names few of them. "
            f"Number nodes from 0 or 1, or give --set {role}=N.",
            next(iter(mentions.values())).location,
        )
    system = build({x: max(size, int(usual.settings[x].min or 0)) for x, size in sizes.items()})
    system.lift_bounds()
    return system


def _mentions(trace: Trace) -> dict[str, Event]:
    """Return each name of a node in the trace, with the first event that has it."""
    firsts = {node: process[0] for node, process in trace.processes.items() if node != SYSTEM}
    for event in trace.events("send", "receive", "lose"):
        if trace.ignored and str(message_of(event).get("type")) in trace.ignored:
            continue
        for name in event.to or filter(None, [event.sender]):
            firsts.setdefault(name, event)
    return firsts


def _unify(trace: Trace, ids: NodeNames, mentions: Collection[str]) -> None:
    """Spell each sender and receiver as that node's own lines do."""
    own = ids.own_names
    if any(own.get(ids[name], name) != name for name in mentions):
        for event in trace.events("send", "receive", "deliver", "lose"):
            event.to = tuple(own.get(ids[name], name) for name in event.to)
            event.sender = event.sender and own.get(ids[event.sender], event.sender)
