"""A spec with its settings fixed: its nodes, the components of its state, its steps and properties.

Each component has a local state, which is a tuple of frozen values. The nodes are the first
components, and a node's local state is its crash flag and then its fields. Each shared field is a
component of its own, and the partition is the last. For two nodes and one shared field:

    0: (crashed, field, ...)   1: (crashed, field, ...)   2: (shared,)   3: (partition,)
"""

import re
import sys
import typing
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from checker.language.bugs import Bug, find_bug, summary, variant_spec
from checker.language.call_graph import CallGraph
from checker.language.declare import LIVENESS, SAFETY, Declaration, Expansion, FieldKind, MethodKind
from checker.language.errors import SpecError, class_location, suggest_or_list
from checker.language.ids import Id
from checker.language.lemmas import Lemmas
from checker.language.methods import handled_messages, read_methods
from checker.language.network import NETWORKS, FrozenEnvelope
from checker.language.schema import STEP_KINDS, Method, node_class, read_fields
from checker.language.settings import MAX_BUDGET, choose_values, derived_size, read_settings
from checker.language.spec import Node, Spec
from checker.language.unused import refuse_unused_in
from checker.language.values import (
    FALSE,
    DictOrder,
    Frozen,
    UnsupportedValue,
    snapshot,
    without_order,
)

CRASHED = 0  # the index of the crash flag in a node's local state
FAULT_BUDGETS = ("loss", "crashes", "partitions")
MAX_PARTITIONED_NODES = 16
NO_DEADLOCK = "no_deadlock"
_PROPERTIES = (*SAFETY, MethodKind.WITNESS, MethodKind.PROPER_END, *LIVENESS)

LocalState = tuple[Frozen, ...]


class FieldInfo(NamedTuple):
    """One field of a component, with its default frozen."""

    name: str
    kind: FieldKind
    default: Frozen

    @property
    def is_hidden(self) -> bool:
        """Whether it is an expansion's own record, which no report shows."""
        return not self.name.isidentifier()


@dataclass(eq=False)
class RoleInfo:
    """One role of a system: its nodes, and the fields and methods of their class."""

    name: str
    label: str  # what one of its nodes is called
    cls: type[Node[Any]]
    ids: tuple[Id, ...]
    can_crash: bool
    fields: list[FieldInfo]
    methods: list[Method]
    handlers: dict[type, Method] = field(default_factory=dict)

    def methods_of(self, kind: MethodKind) -> list[Method]:
        return [method for method in self.methods if method.kind is kind]

    @cached_property
    def send_hooks(self) -> list[Method]:
        return self.methods_of(MethodKind.SEND)

    def handler(self, kind: type) -> Method | None:
        if exact := self.handlers.get(kind):
            return exact
        return next((self.handlers[base] for base in kind.__mro__ if base in self.handlers), None)

    def register(self, method: Method, kind: type) -> None:
        """Makes a method the handler for a class of message."""
        if other := self.handlers.get(kind):
            first, second = (each.origin or each.title for each in (method, other))
            raise SpecError(
                f"{first[0].upper() + first[1:]} and {second} both take {kind.__name__}. "
                "Keep one handler for each message, and branch inside it.",
                method.location,
            )
        self.handlers[kind] = method


class Property(NamedTuple):
    """A property or a constraint, for the whole system or for one node."""

    name: str
    method: Method
    node: Id | None

    @property
    def description(self) -> str:
        if self.method.kind is MethodKind.PROPER_END:
            return "Every terminal state is a valid end state."
        return summary(self.method.definition)


class System:
    """A spec with its settings, bug and lemmas applied. Every engine works from one of these."""

    def __init__(
        self,
        spec: type[Spec],
        settings: Mapping[str, Any] | None = None,
        bug: str | None = None,
        lemmas: Lemmas | None = None,
        refined_by: "System | None" = None,
    ) -> None:
        """If `lemmas` is given, those count as invariants, as do the ones in the spec's classes.

        A system that another refines has all the ids of that one, so that a mapping can store them.
        """
        self.lemmas, self.refined_by = lemmas, refined_by
        self.arguments = spec, dict(settings or {}), bug, lemmas  # which make another like it
        self.bug = find_bug(spec, bug) if bug is not None else None
        self.description = summary(spec)
        self.spec = variant_spec(spec, self.bug)
        self.settings = read_settings(self.spec)
        given = {**(self.bug.settings if self.bug else {}), **(settings or {})}
        self.values = choose_values(self.settings, given)
        self.network = NETWORKS[self.values["network"]]
        self.capacity: int | None = self.values["capacity"]
        self.methods = read_methods(self.spec)

        declared = read_fields(self.spec)
        self.dict_order = DictOrder()
        self.roles = list(self._roles(declared))
        self.ids = [id for role in self.roles for id in role.ids]
        self.role_of = [role for role in self.roles for _ in role.ids]
        self.shared = _fields(self.spec, declared, (FieldKind.SHARED, FieldKind.GHOST))
        # What expansions add: members of the spec that are made from a call, and more user code.
        self.helpers: dict[str, tuple[Callable[[Any, Any], Any], Any]] = {}
        self.code: list[Any] = []
        self.abstractions: list[System] = []  # the systems that this one refines
        for expand in self._expansions():
            expand(self)
        self.partition_component = len(self.ids) + len(self.shared)
        own = [name for name, each in declared.items() if each.kind is FieldKind.BUDGET]
        self.budget_names = [*FAULT_BUDGETS, *own]
        self.budgets: list[int] = [self.values[name] for name in self.budget_names]
        if self.values["recovery"] is None:
            self.values["recovery"] = any(map(_expects_recovery, self.roles))
        self.recovery: bool = self.values["recovery"]
        # A network that keeps copies drops nothing: a spec may read it as a history of sends.
        self.drops_on_send: bool = (
            self.values["crashes"] > 0 and not self.recovery and not self.network.keeps_copies
        )

        if lemmas:
            owners = [(role.cls, role.methods) for role in self.roles]
            lemmas.add_to([(self.spec, self.methods), *owners])
        properties = list(self._properties())
        self.properties = [prop for prop in properties if prop.method.kind in _PROPERTIES]
        self.constraints = [x for x in properties if x.method.kind is MethodKind.CONSTRAINT]
        self._refuse_unusable()
        # A search may begin at the end of a run. `runs/start.py` then sets that state, and says
        # which liveness properties still wait there for their goals.
        self.start: Any = None
        self.waiting: dict[tuple[str, int | None], bool] = {}  # by name and node

    def waits_at_start(self, prop: Property) -> bool:
        """Whether the first state of a search counts as a trigger of a liveness property."""
        key = prop.name, prop.node._component if prop.node else None
        return self.waiting.get(key, prop.method.kind is not MethodKind.LEADS_TO)

    def fields(self, component: int) -> list[FieldInfo]:
        """The fields of a component, in the order of its local state."""
        if component < len(self.ids):
            return self.role_of[component].fields
        if component < self.partition_component:
            return [self.shared[component - len(self.ids)]]
        return [FieldInfo("partition", FieldKind.SHARED, 0)]

    def field_title(self, component: int, index: int) -> str:
        """The name of a field after that of its role, as in `acceptor.promised` or `shared.log`."""
        owner = self.role_of[component].label if component < len(self.ids) else "shared"
        return f"{owner}.{self.fields(component)[index].name}"

    def default_local_states(self) -> tuple[LocalState, ...]:
        components = range(self.partition_component + 1)
        return tuple(tuple(each.default for each in self.fields(at)) for at in components)

    def fields_by_class(self) -> list[tuple[type, list[FieldInfo]]]:
        """The spec's class with its shared fields, then each role's class with its fields."""
        return [(self.spec, self.shared), *((role.cls, role.fields) for role in self.roles)]

    def set_dict_order(self, order: DictOrder) -> None:
        """Stores dicts in this way from now on. Older states cannot be compared with newer ones."""
        self.dict_order = order
        for cls, fields in self.fields_by_class():
            declared = read_fields(cls)
            for at, each in enumerate(fields):
                is_declared = each.name in declared
                default = snapshot(declared[each.name].default) if is_declared else each.default
                stored = default if order.is_stored(each.name) else without_order(default)
                fields[at] = each._replace(default=stored)

    def call_graph(self) -> CallGraph:
        """The user's code that a step or a property can run."""
        messages = [kind for role in self.roles for kind in role.handlers]
        lemmas = [prop.method.function for prop in self.properties]
        systems = (self, *self.abstractions)
        classes = [cls for each in systems for cls, _ in each.fields_by_class()]
        rules = [x for each in systems for method in each.all_methods() for x in method.domains]
        return CallGraph([*classes, *messages], [*lemmas, *self.code, *filter(callable, rules)])

    def all_methods(self) -> list[Method]:
        """The steps and properties of the spec, and then those of each role."""
        return [*self.methods, *(method for role in self.roles for method in role.methods)]

    def lift_bounds(self) -> None:
        """Removes the budgets and the capacity, to judge a run that no search made.

        A kind of fault whose budget is 0 stays off.
        """
        faults, own = self.budgets[: len(FAULT_BUDGETS)], self.budgets[len(FAULT_BUDGETS) :]
        self.budgets = [MAX_BUDGET if each else 0 for each in faults] + [MAX_BUDGET] * len(own)
        self.capacity = None

    def handler(self, envelope: FrozenEnvelope) -> Method:
        """The method that receives a message."""
        method = self.role_of[envelope.to].handler(envelope.kind)
        assert method, "a send checks that there is a handler"
        return method

    def others(self, id: Id) -> tuple[Id, ...]:
        ids = self.role_of[id._component].ids
        return ids[: id._index] + ids[id._index + 1 :]

    def joint_steps(self) -> list[str]:
        """The names of the steps that can see several nodes, the spec's own among them."""
        steps = [each for each in self.methods if each.kind in STEP_KINDS]
        steps += [each for role in self.roles for each in role.methods_of(MethodKind.JOINT)]
        return sorted({each.name for each in steps})

    def select(self, names: typing.Collection[str]) -> list[Property]:
        """The properties with these names, or by default the bug's, or else all."""
        names = names or (self.bug.properties if self.bug else ())
        known = dict.fromkeys(prop.name for prop in self.properties)
        for name in names:
            if name not in known:
                raise SpecError(f"There is no property {name}.{suggest_or_list(name, known)}")
        return [prop for prop in self.properties if not names or prop.name in names]

    def _expansions(self) -> list[Expansion]:
        fields = (x for cls, _ in self.fields_by_class() for x in read_fields(cls).values())
        found = [each.expansion for each in fields] + [x.expansion for x in self.all_methods()]
        return list(filter(None, dict.fromkeys(found)))

    def _roles(self, declared: dict[str, Declaration]) -> Iterator[RoleInfo]:
        roles = [name for name, each in declared.items() if each.kind is FieldKind.ROLE]
        labels = {name: _label(self.spec, name) for name in roles}
        uses = Counter(labels.values())
        labels = {name: label if uses[label] == 1 else name for name, label in labels.items()}
        if len(set(labels.values())) < len(labels):  # one role's name is another's class
            labels = {name: name for name in labels}
        classes = _with_bug({name: node_class(self.spec, name) for name in roles}, self.bug)
        component = 0
        for role in self.refined_by.roles if self.refined_by else ():
            component += len(role.ids)
            if cls := classes.pop(role.name, None):
                yield _role(role.name, role.label, cls, role.ids, declared[role.name].can_crash)
            else:
                yield _role(f"({role.name})", role.label, Node, role.ids, can_crash=False)
        for name, cls in classes.items():
            label = labels[name]
            size = self.values.get(name)
            if size is None:
                size = derived_size(self.spec, name, declared[name], self.values)
            ids = tuple(Id(label, index, component + index) for index in range(size))
            component += len(ids)
            yield _role(name, label, cls, ids, declared[name].can_crash)

    def _properties(self) -> Iterator[Property]:
        """Every property and constraint, once for each node if it is a node's.

        A node's property keeps its bare name, unless a different method has that name too.
        """
        kinds = (*_PROPERTIES, MethodKind.CONSTRAINT)
        own = [method for method in self.methods if method.kind in kinds]
        nodes = [(role, x) for role in self.roles for x in role.methods if x.kind in kinds]
        uses = Counter(method.name for method in {*own, *(method for _, method in nodes)})
        for method in own:
            yield Property(_property_name(method, method.name), method, None)
        for role, method in nodes:
            name = method.name if uses[method.name] == 1 else f"{role.label}.{method.name}"
            yield from (Property(_property_name(method, name), method, id) for id in role.ids)

    def _refuse_unusable(self) -> None:
        home = sys.modules.get(self.spec.__module__)
        if home and getattr(home, self.spec.__name__, None) is self.spec:
            refuse_unused_in(home)
        if self.values["partitions"] and len(self.ids) > MAX_PARTITIONED_NODES:
            raise SpecError(
                f"--partitions tries every split, and takes at most {MAX_PARTITIONED_NODES} "
                f"nodes; there are {len(self.ids)}."
            )
        for role in self.roles:
            for extra in role.methods_of(MethodKind.RECOVER)[1:]:
                raise SpecError(f"{extra.title} is a second @on_recover step.", extra.location)


def _property_name(method: Method, name: str) -> str:
    """The name that results use. All `@proper_end` methods make up one property, `no_deadlock`."""
    if method.kind is MethodKind.PROPER_END:
        return NO_DEADLOCK
    if name == NO_DEADLOCK:
        message = f"{name} is the name of what @proper_end checks. Rename it."
        raise SpecError(message, method.location)
    return name


def _fields(
    cls: type, declared: dict[str, Declaration], kinds: tuple[FieldKind, ...] = tuple(FieldKind)
) -> list[FieldInfo]:
    fields = []
    for name, each in declared.items():
        try:
            if each.kind in kinds:
                fields.append(FieldInfo(name, each.kind, snapshot(each.default)))
        except UnsupportedValue as problem:
            message = f"{cls.__name__}.{name} holds {problem}"
            raise SpecError(message, class_location(cls, name)) from None
    return fields


def _label(spec: type, name: str) -> str:
    """What one node of a role is called: the class that the role first had, in snake case."""
    first = next(base for base in reversed(spec.__mro__) if name in vars(base))
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", node_class(first, name).__name__).lower()


def _with_bug(classes: dict[str, type[Node[Any]]], bug: Bug | None) -> dict[str, type[Node[Any]]]:
    if bug is None or issubclass(bug.variant, Spec):
        return classes
    replaced = next((base for base in bug.variant.__mro__ if base in classes.values()), None)
    if replaced is None:
        raise SpecError(
            f"{bug.variant.__name__} does not subclass the node class of any role.",
            class_location(bug.variant),
        )
    return {name: bug.variant if cls is replaced else cls for name, cls in classes.items()}


def _role(
    name: str, label: str, cls: type[Node[Any]], ids: tuple[Id, ...], can_crash: bool
) -> RoleInfo:
    fields = [FieldInfo("crashed", FieldKind.PLAIN, FALSE), *_fields(cls, read_fields(cls))]
    role = RoleInfo(name, label, cls, ids, can_crash, fields, read_methods(cls))
    for method in role.methods_of(MethodKind.HANDLER):
        for kind in handled_messages(method):
            role.register(method, kind)
    return role


def _expects_recovery(role: RoleInfo) -> bool:
    volatile = any(each.kind is FieldKind.VOLATILE for each in role.fields)
    return volatile or bool(role.methods_of(MethodKind.RECOVER))
