"""One call of a step or a property: what it may do, and what it did."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar

from checker.language.contents import comparable
from checker.language.declare import MethodKind
from checker.language.errors import Location, SpecError, caller, function_location, suggest
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import STEP_KINDS, UNSET, Method
from checker.language.show import show
from checker.language.spec import Envelope, Message, Node, Role
from checker.language.system import CRASHED
from checker.language.values import (
    TRUE,
    Frozen,
    TooDeep,
    UnsupportedValue,
    changes_when_read,
    is_flat,
    order,
    snapshot,
    thaw,
    unordered_snapshot,
    without_order,
)
from checker.semantics.proxies import Proxies
from checker.semantics.reads import Variable, View

T = TypeVar("T")

MAX_CHOICES = 1_000
_OVERDRAFT = 8
_STEPS = frozenset({*STEP_KINDS, MethodKind.INITIAL, MethodKind.RECOVER})
_PRIVATE_STEPS = _STEPS - {MethodKind.JOINT}  # on a node, these see no other node's fields


class Write(NamedTuple):
    """A new value for one field."""

    component: int
    position: int  # the index of the field
    value: Frozen

    @property
    def variable(self) -> Variable:
        return self[:2]


class Mark(NamedTuple):
    """The call or the end of an operation on a linearizable object, for a report."""

    history: str  # the name of the spec's field
    event: str  # the name of the method of `History`
    process: Any
    operation: str  # as text, such as write(1)
    result: str | None = None  # as text, if it returns one
    is_at_fault: bool = False  # no order of the operations explains it


class Disabled(BaseException):
    """Ends a step that is not enabled. It is no `Exception`, so that a spec will not catch it."""


class Call:
    """One execution of a step or a property, on one view of a state and along one branch.

    The spec's code runs on proxies, which pass every read, assignment, send and choice to this
    object. The view is never changed: `writes` finds the differences afterwards. `script` has the
    option to take at each `choose`, and `widths` records how many options each one had.
    """

    # These are sticky, so that even a bare `except` in a spec cannot undo them.
    disabled = False
    is_fatal = False  # the error would not recur in a replay, so it cannot wait for one
    error: SpecError | None = None
    has_ghosts = True  # or else they have been erased, for an audit
    lines: dict[str, Location | None] | None = None  # where each field was last used, if asked
    marks: list[Mark] | None = None  # those that it makes, if asked
    indexable: tuple[type[Sequence[Any]], ...] = (range, list, tuple)
    before: "Call | None" = None  # of a step property: its call on the state before the step
    _spec: Any = None

    def __init__(
        self,
        proxies: Proxies,
        view: View,
        method: Method,
        actor: Id | None,
        script: Sequence[int] = (),
    ) -> None:
        self.proxies = proxies
        self.system = proxies.system
        self.view = view
        self.method = method
        self.actor = actor
        self.script = script
        kind = method.kind
        self.is_step = kind in _STEPS
        self.is_private = actor is not None and kind in _PRIVATE_STEPS
        self.nodes: dict[Id, Any] = {}
        self.exposed: dict[tuple[int, int], tuple[Any, str]] = {}  # fields that may have changed
        self.sends: list[FrozenEnvelope] = []
        self.spends: list[int] = []
        self.widths: list[int] = []
        self.choices: list[Any] = []

    def again(self) -> "Call":
        """A new call that takes the same branch."""
        return Call(self.proxies, self.view, self.method, self.actor, self.script)

    def load(self, frozen: Frozen, name: str) -> Any:
        """The value of a field or a message of this name."""
        return thaw(frozen)

    def store(self, value: Any, name: str) -> Frozen:
        """What a state holds of the value of a field or a message of this name."""
        if self.proxies.dict_order.is_stored(name):
            return snapshot(value)
        return unordered_snapshot(value)

    def load_message(self, frozen: Frozen) -> Any:
        return self.load(frozen, frozen[0].__name__)

    def subject(self) -> Any:
        """The `self` of the method."""
        return self.node(self.actor) if self.actor else self.spec()

    def node(self, id: Id) -> Any:
        node = self.nodes.get(id)
        if node is None:
            node = self.nodes[id] = object.__new__(self.proxies.node_classes[id._component])
            members: dict[str, Any] = node._checker_values
            members["_call"], members["id"] = self, id
        return node

    def spec(self) -> Any:
        if self._spec is None:
            self._spec = object.__new__(self.proxies.spec_class)
            self._spec._checker_values["_call"] = self
        return self._spec

    def close(self) -> None:
        """Breaks the call's reference cycles, which would otherwise wait for Python's collector."""
        self.nodes.clear()
        self.exposed.clear()
        self._spec = None

    def fail(self, message: str, location: Location | None = None) -> NoReturn:
        self.error = self.error or SpecError(message, location or caller() or self.method.location)
        raise self.error

    def assign(self, owner: Any, name: str, component: int, index: int, value: Any) -> None:
        owner._checker_values[name] = value
        self.exposed[component, index] = owner, name
        if self.lines is not None:
            self.lines[name] = caller()

    def read(self, owner: Any, name: str, component: int, index: int) -> Any:
        """Loads a field from the view into its proxy, on the first use of that field."""
        if self.is_private and component < len(self.system.ids):
            self._expect_own(self.system.ids[component], "reads")
        value = self.view.field(component, index)
        if value is UNSET:
            self.fail(f"{self.method.title} reads {name}, which has no value yet.")
        if type(value) is tuple:
            if is_flat(value):
                value = thaw(value)
            else:  # it might be changed in place
                self.assign(owner, name, component, index, self.load(value, name))
        return owner._checker_values.setdefault(name, value)

    def crashed(self, id: Id) -> bool:
        return bool(self.view.field(id._component, CRASHED) == TRUE)

    def connected(self, a: Id, b: Id) -> bool:
        self.expect_id(a)
        self.expect_id(b)
        partition = self.view.field(self.system.partition_component, 0)
        return not separated(partition, a._component, b._component)

    def in_flight(self, kind: type, sender: Id | None, to: Id | None) -> list[Envelope[Any]]:
        if self.is_private:
            self.fail(f"{self.method.title} reads the network, which only a @joint step can do.")
        if not (isinstance(kind, type) and issubclass(kind, Message)):
            self.fail(f"in_flight takes a subclass of Message, not {show(kind)}.")
        components = [None if id is None else self.expect_id(id)._component for id in (sender, to)]
        ids = self.system.ids
        envelopes = [
            Envelope(ids[source], ids[target], self.load_message(message))
            for source, target, message in self.view.messages(kind, *components)
        ]
        has_order = self.system.network.keeps_order and sender and to
        return envelopes if has_order or len(envelopes) < 2 else self.listed(envelopes)

    def listed(self, items: T) -> T:
        """Returns a list whose order comes from that of nodes. An audit hides that order."""
        return items

    def others(self, id: Id) -> tuple[Id, ...]:
        return self.listed(self.system.others(id))

    def require(self, condition: object) -> None:
        self._expect_step("require")
        if type(condition) is not bool and (problem := always_true(condition)):
            self.fail(f"require was given {problem}")
        if not condition:
            self.disabled = True
            raise Disabled

    def choose(self, options: Iterable[T], weights: Sequence[float] | None = None) -> T:
        self._expect_step("choose")
        if isinstance(options, set | frozenset):
            if weights is not None:
                self.fail("choose was given weights for a set, which has no order. Sort it first.")
            options = sorted(options, key=_option_order)
        if not isinstance(options, self.indexable):
            options = list(options)
        self.require(len(options) > 0)
        depth = len(self.widths)
        if depth == MAX_CHOICES:
            self.fail(f"{self.method.title} calls choose more than {MAX_CHOICES:,} times in a row.")
        self.widths.append(len(options))
        choice: T = options[self.pick(depth, weights)]
        self.choices.append(choice)
        return choice

    def argument(self, domain: Any) -> Any:
        """Chooses a value for one parameter of an action."""
        return self.choose(domain(self.subject()) if callable(domain) else domain)

    def pick(self, depth: int, weights: Sequence[float] | None) -> int:
        return self.script[depth] if depth < len(self.script) else 0

    def spend(self, budget: int) -> None:
        self._expect_step("spend")
        self.spends.append(budget)
        # An overdrawn step runs on, as it may yet be disabled, but a loop that spends must end.
        if self.spends.count(budget) > self.system.budgets[budget] + _OVERDRAFT:
            raise Overdrawn

    def audience(self, sender: Id, to: Any) -> Iterable[Id]:
        """The receivers of a broadcast to a role, to a node class or to some ids."""
        if isinstance(to, Role):
            return to._ids
        if isinstance(to, Id):
            self.fail("broadcast takes a node class or several ids. For one id, use send.")
        if not isinstance(to, type):
            return list(to)
        roles = [role for role in self.system.roles if issubclass(role.cls, to)]
        if not roles:
            self.fail(f"{self.method.title} broadcasts to {to.__name__}, but no role has any.")
        return [id for role in roles for id in role.ids if id is not sender]

    def send(self, sender: Id, receivers: Iterable[Id], message: Message) -> None:
        self._expect_step("send")
        self._expect_own(sender, "sends as")
        kind = type(message)
        if not isinstance(message, Message):
            is_class = isinstance(message, type) and issubclass(message, Message)
            hint = f"Write {show(message)}(...)." if is_class else "Subclass Message."
            self.fail(f"{self.method.title} sends {show(message)}, not a message. {hint}")
        try:
            frozen = self.store(message, kind.__name__)
        except UnsupportedValue as problem:
            self.is_fatal = isinstance(problem, TooDeep)
            self.fail(f"{self.method.title} sends a {kind.__name__} that holds {problem}")
        first = len(self.sends)
        for to in receivers:
            self._expect_handler(self.expect_id(to), kind)
            self.sends.append(FrozenEnvelope(sender._component, to._component, frozen))
            for hook in self.system.role_of[sender._component].send_hooks:
                if len(self.sends) > first + 1:
                    to._reveal("runs an @on_send hook for its nodes in their order")
                hook.function(self.node(sender), self.load_message(frozen), to)

    def cached(self, owner: Any, function: Any, *arguments: Any, **keywords: Any) -> Any:
        """The result of a cached method of a node or the spec, worked out anew for each call.

        Python would keep it from one step to the next, which is the same only if it never changes.
        """
        result = function(owner, *arguments, **keywords)
        if self.is_step:
            node = getattr(owner, "id", None)
            key = function, node, comparable((arguments, sorted(keywords.items())))
            if self.proxies.cached.setdefault(key, value := comparable(result)) != value:
                self.is_fatal = True  # a replay has not seen the other state
                self.fail(
                    f"{function.__qualname__} is cached, but its result depends on the state, so "
                    "it would go stale. Remove the cache.",
                    function_location(function),
                )
        return result

    def writes(self) -> list[Write]:
        """The fields that now differ from the state, whether assigned or changed in place."""
        writes: list[Write] = []
        for (component, index), (owner, name) in self.exposed.items():
            self._compare(writes, component, index, name, owner._checker_values[name])
        writes.sort()  # no two have the same component and index, so values are never compared
        return writes

    def _compare(
        self, writes: list[Write], component: int, index: int, name: str, value: Any
    ) -> None:
        try:
            frozen = self.store(value, name)
        except UnsupportedValue as problem:
            self.is_fatal = isinstance(problem, TooDeep)
            self._fail_at(name, f"After {self.method.title}, the field {name} holds {problem}")
        is_own = self.actor is not None and component == self.actor._component
        if self.is_private and not is_own and component < len(self.system.ids):
            self._fail_at(name, self._trespass("changes", self.system.ids[component]))
        old = self.view.field(component, index)
        if frozen == old or (
            name in self.proxies.dict_order.undefined and frozen == without_order(old)
        ):
            return
        if not self.is_step and changes_when_read(frozen):
            return  # it is only a copy
        if not self.is_step:
            self._fail_at(name, f"{self.method.title} changes {name}. A property only reads.")
        writes.append(Write(component, index, frozen))

    def _fail_at(self, name: str, message: str) -> NoReturn:
        self.error = SpecError(message, (self.lines or {}).get(name) or self.method.location)
        raise self.error

    def expect_id(self, id: object) -> Id:
        if not isinstance(id, Id):
            hint = "Use its .id." if isinstance(id, Node) else "Take one from a role's .ids."
            self.fail(f"{self.method.title} uses {show(id)} where an Id is needed. {hint}")
        return id

    def _expect_step(self, what: str) -> None:
        if not self.is_step:
            self.fail(f"{self.method.title} calls {what}, which only a step can do.")

    def _expect_own(self, id: Id, verb: str) -> None:
        if self.is_private and id is not self.actor:
            self.fail(self._trespass(verb, id))

    def _trespass(self, verb: str, what: object) -> str:
        return (
            f"{self.method.title}, on {self.actor}, {verb} {what}. "
            "Send a message, or make it a @joint step."
        )

    def _expect_handler(self, to: Id, kind: type) -> None:
        role = self.system.role_of[to._component]
        if role.handler(kind) is None:
            name, handled = kind.__name__, [each.__name__ for each in role.handlers]
            self.fail(
                f"{self.method.title} sends {name} to {to}, but {role.cls.__name__} has no "
                f"handler for it.{suggest(name, handled)} To take it, add a method: "
                f"@on def on_{name.lower()}(self, msg: {name})."
            )


class Overdrawn(BaseException):
    """Ends a step that has spent more than a whole budget."""


def always_true(value: object) -> str | None:
    """Describes a value that is true only because it has not been run, such as a generator.

    The text says how to mend the mistake. It is None for any other value.
    """
    if hasattr(value, "__await__") or hasattr(value, "__anext__"):
        return "a coroutine, which is always true. A step runs in one go: remove `async`."
    if hasattr(value, "__next__"):
        return "a generator, which is always true. Use all() or any()."
    if callable(value) and not isinstance(value, type | Node):
        return "a function, which is always true. Call it. For a variable, write `is not None`."
    return None


def separated(partition: int, a: int, b: int) -> bool:
    """Whether a partition separates two nodes. Its bit for each node is the side the node is on."""
    return (partition >> a ^ partition >> b) & 1 == 1


def _option_order(option: Any) -> tuple[Any, ...]:
    try:
        return order(snapshot(option.id if isinstance(option, Node) else option))
    except UnsupportedValue as problem:
        raise SpecError(f"choose was given a set that holds {problem}", caller()) from None
