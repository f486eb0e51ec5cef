"""The rules by which instrumented code calls a function: what it can see of an order, or change.

The rules list what is known to be harmless. Any other function of a library is taken to change
something, and to use the order of what it is given.

To accept another function, add it to `_RULES`, at the end of this file, with one of these:

- None, if it neither iterates over its arguments nor changes anything, like `len`.
- `_pure`, if it changes nothing, but its result may depend on an order, like `zip`.
- A rule of its own, if its result can be the same in every order, like `sum`. The rule takes the
  members with `unpack`, and must `expose` their sources whenever the order could matter.

A wrong rule can cause a false `holds`, so test both a use that is accepted and one that is not.
"""

import bisect
import builtins
import copy
import dataclasses
import functools
import inspect
import itertools
import operator
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from enum import Enum
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType
from typing import Any, TypeAlias

from checker.audit.mistakes.slips import truth
from checker.audit.order.dicts import TrackedDict, as_dict, dict_of, track_dict
from checker.audit.order.observation import note_birth, note_change, now, refuse
from checker.audit.order.sequences import TrackedGenerator, UnorderedList
from checker.audit.order.sets import TrackedSet, as_set, members_of, note_whole, track_set
from checker.audit.order.traversal import (
    ATOMS,
    expect_comparable,
    for_text,
    lazy_turns,
    track,
    unpack,
)
from checker.audit.purity.caches import call_cached
from checker.audit.purity.impure import impurity
from checker.audit.runtime import reducers
from checker.language import graphs
from checker.language.call_graph import is_cache, is_generated
from checker.language.source import LAZY_FLAGS
from checker.language.spec import Node, Role, Spec

CallRule: TypeAlias = Callable[..., Any] | None  # takes the function, then its arguments


def use(function: Any) -> Any:
    """The callable that instrumented code calls in place of a function: itself, or its rule."""
    context, kind = now.context, type(function)
    inner = function
    if kind is MethodType:
        kind = type(inner := function.__func__)
    key: Any = inner
    if kind is FunctionType:
        code = inner.__code__
        if (key := id(code)) in context.instrumented:
            return partial(_start, function) if code.co_flags & LAZY_FLAGS else function
    elif kind is BuiltinFunctionType:
        if not isinstance(owner := inner.__self__, _NAMESPACES):
            key = type(owner), inner.__name__
    elif type(function) is partial:
        return partial(use(function.func), *function.args, **function.keywords)
    elif not isinstance(inner, type):
        key = kind, getattr(inner, "__qualname__", None)
    if not now.is_on:
        return function
    if key not in context.rules:  # with the callee, which keeps the id of its code its own
        context.rules[key] = _rule_for(inner), getattr(inner, "__code__", None)
    rule, _ = context.rules[key]
    return function if rule is None else partial(rule, function)


def _rule_for(function: Any) -> CallRule:
    if id(function) in _RULES:
        return _RULES[id(function)]
    if impurity(function):
        return _impure
    if isinstance(function, type):
        return _class_rule(function)
    is_setter = getattr(function, "__name__", None) == "__setattr__"
    if is_setter and not isinstance(function, FunctionType):
        return _raw_setter
    if isinstance(function, MethodDescriptorType):
        return _unbound
    if is_cache(function):
        return call_cached
    if isinstance(function, FunctionType):
        return _function_rule(function)
    if isinstance(function, BuiltinFunctionType):
        return _builtin_rule(function)
    if now.context.is_users(type(function)):
        return _instance
    return None if _is_alias(function) else _library


def _class_rule(cls: type) -> CallRule:
    """The rule for a class. One of the user's needs none, as its methods are instrumented."""
    is_record = issubclass(cls, Enum | BaseException) or hasattr(cls, "_make")
    bases = cls.__mro__[:-1]
    if is_record or all(now.context.is_users(x) or x.__module__ in _BASES for x in bases):
        return None
    return _pure if cls.__module__ in _PURE_MODULES else _library


def _function_rule(function: FunctionType) -> CallRule:
    module = function.__globals__.get("__name__", "")
    if is_generated(function) or (module.startswith(_OURS) and module not in _PURE_MODULES):
        return None
    if now.context.is_users(function):
        return _uninstrumented
    if module == "logging" and function.__name__ in _LOGGING:
        return _skip
    if function.__name__ in ("_replace", "_asdict"):  # of a named tuple
        return None
    return _pure if module in _PURE_MODULES else _library


def _builtin_rule(function: Any) -> CallRule:
    owner, name = function.__self__, function.__name__
    if isinstance(owner, _NAMESPACES):
        if name == "fromkeys" and owner in (dict, TrackedDict):
            return _from_keys
        if name == "from_iterable":
            return _flatten
        return _pure if getattr(owner, "__name__", "") in _PURE_MODULES else _library
    if isinstance(owner, set | frozenset):
        return _of_plain_set
    if isinstance(owner, str) and name == "format":
        return _text
    if isinstance(owner, str | bytes | int | float | tuple | range):
        return _pure
    if isinstance(owner, dict) and name in ("get", "keys", "values", "items", "copy"):
        return _of_plain_dict
    if isinstance(owner, list | deque | dict):
        if name in ("index", "count", "copy"):
            return None
        return _library if name in ("extend", "extendleft", "update") else _mutator
    return _library


def _is_alias(function: Any) -> bool:
    """Whether this is a class with type arguments, or a NewType."""
    return type(function).__module__ == "typing"


# Rules for any function


def _start(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Calls a generator function of the user's, and refuses an `async` one."""
    made = function(*arguments, **keywords)
    note_birth(made)
    if inspect.iscoroutine(made) and now.is_on:
        made.close()
        refuse(
            f"{made.__qualname__} is async, so calling it does nothing. "
            "A step runs in one go: remove `async`."
        )
    return made


def _argument(value: Any) -> Any:
    if type(value) in ATOMS:
        return value
    if type(value) is UnorderedList:
        return value.ordered()
    if callable(value) and not isinstance(value, type):
        return use(value)
    return track(value)


def _pure(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Calls a function that changes nothing. Iterating over an argument exposes its order."""
    if keywords:
        keywords = {name: _argument(value) for name, value in keywords.items()}
    result = function(*map(_argument, arguments), **keywords)
    is_iterator = now.traversals and hasattr(type(result), "__next__")
    if is_iterator and not any(result is each for each in arguments):
        note_birth(result)
    return result


def _text(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    keywords = {name: for_text(value) for name, value in keywords.items()}
    return function(*map(for_text, arguments), **keywords)


def _library(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Calls an unknown function, which may change any argument and see any order."""
    given = function, getattr(function, "__self__", None), *arguments, *keywords.values()
    for each in given:
        note_change(None if isinstance(each, type) else each)
    now.context.on_library_call(given)
    return _pure(function, *arguments, **keywords)


def _mutator(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Calls a method that changes its object, and keeps its arguments without looking at them."""
    note_change(function.__self__)
    return function(*arguments, **keywords)


def _setter(function: Any, target: Any, /, *arguments: Any) -> Any:
    note_change(target)
    return function(target, *arguments)


def _raw_setter(function: Any, /, *arguments: Any) -> Any:
    target = getattr(function, "__self__", arguments[0])
    if isinstance(target, Node | Spec):
        refuse(
            "This write goes round the node, so it would be lost. Assign the field, or use setattr."
        )
    note_change(target)
    return function(*arguments)


def _skip(*_: Any, **__: Any) -> None:
    """Skips output, which the plain run has written already and which is no part of the state."""


def _impure(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if not now.context.allows_chance:
        refuse(f"This line {impurity(function, getattr(function, '__qualname__', 'a function'))}")
    return _library(function, *arguments, **keywords)


def _uninstrumented(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    now.context.new_functions.append(function)
    return _library(function, *arguments, **keywords)


def _instance(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    return use(function.__call__)(*arguments, **keywords)


def _unbound(method: Any, owner: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Calls a method through its class, as in `set.union(a, b)`."""
    if type(owner) is method.__objclass__ or isinstance(owner, _STAND_INS):
        return use(getattr(owner, method.__name__))(*arguments, **keywords)
    return _library(method, owner, *arguments, **keywords)


# Rules for containers


def _of_plain_set(method: Any, /, *arguments: Any) -> Any:
    """Calls a method of an untracked set, such as a constant or a dataclass's default."""
    owner, name = method.__self__, method.__name__
    tracked = track(set(owner) if type(owner) not in (set, frozenset) else owner)
    if hasattr(frozenset, name):
        return getattr(tracked, name)(*arguments)
    note_change(owner)
    if name == "pop":
        owner.remove(member := tracked.pop())
        return member
    return method(*(map(as_set, arguments) if name.endswith("update") else arguments))


def _of_plain_dict(method: Any, /, *arguments: Any) -> Any:
    owner = method.__self__
    if method.__name__ == "get" and arguments and arguments[0] not in owner:
        expect_comparable(arguments[0], owner)
    tracked = track(owner, deeply=False)
    return (method if tracked is owner else getattr(tracked, method.__name__))(*arguments)


def _set(kind: Any, collection: Any = ()) -> Any:
    return track_set(kind(as_set(collection)))


def _sequence(kind: Any, collection: Any = ()) -> Any:
    members, sources = unpack(collection)
    return UnorderedList(members, sources, kind) if sources and len(members) > 1 else kind(members)


def _dict(_: Any, entries: Any = (), /, **keywords: Any) -> Any:
    made = as_dict(entries)
    made.update(keywords)
    return made


def _default_dict(_: Any, factory: Any = None, /, *entries: Any, **keywords: Any) -> Any:
    made = _dict(dict, *entries, **keywords)
    return track_dict(defaultdict(factory, dict.items(made)), made.sources)


def _from_keys(_: Any, keys: Any, value: Any = None) -> Any:
    members, sources = unpack(keys)
    return dict_of([(key, value) for key in members], sources)


def _counter(_: Any, collection: Any = None, /, **keywords: Any) -> Any:
    if collection is None or isinstance(collection, dict) or keywords:
        made = _dict(dict, collection or (), **keywords)
        return track_dict(Counter(dict(dict.items(made))), made.sources)
    members, sources = unpack(collection)
    as_set(UnorderedList(members, sources, is_own=True))  # to find equal members that differ
    return track_dict(Counter(members), sources)


def _type(function: Any, *arguments: Any) -> Any:
    kind = function(*arguments)
    if kind.__module__.startswith("checker.audit."):
        return getattr(kind, "base", None) or arguments[0].__class__
    return kind


def _map(_: Any, function: Any, *collections: Any, **keywords: Any) -> Any:
    if len(collections) > 1:
        return _pure(map, lambda *x: use(function)(*x), *collections, **keywords)
    return TrackedGenerator(use(function)(each) for each in lazy_turns(*collections))


def _filter(_: Any, test: Any, collection: Any) -> Any:
    members = lazy_turns(collection)
    return TrackedGenerator(x for x in members if truth(x if test is None else use(test)(x)))


def _chain(_: Any, *collections: Any) -> Any:
    return _flatten(None, collections)


def _flatten(_: Any, collections: Any) -> Any:
    return TrackedGenerator(x for each in lazy_turns(collections) for x in lazy_turns(each))


def _bool(_: Any, value: Any = False) -> bool:
    return bool(truth(value))


def _rank(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if len(arguments) > 1 and not keywords:
        return function(*arguments)
    if keywords.get("key") is not None:
        keywords["key"] = use(keywords["key"])
    return reducers.rank(function, *arguments, **keywords)


def _sort(method: Any, /, **keywords: Any) -> None:
    owner = method.__self__
    note_change()
    owner.members, owner.sources = _rank(sorted, owner, **keywords), set()


def _of_any_order(function: Any, collection: Any, /, *others: Any, **keywords: Any) -> Any:
    return function(unpack(collection)[0], *others, **keywords)


def _choose(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """The rule for `choose`, which sees no order as it tries every option."""
    options, *others = arguments or [keywords.pop("options")]
    is_set = isinstance(options, set | frozenset)
    if type(options) is not range:
        options = set(members_of(note_whole(options))) if is_set else unpack(options)[0]
    return function(options, *others, **keywords)


def _broadcast(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """The rule for `broadcast`. Only an `@on_send` hook can see the order of the receivers."""
    to, *others = arguments or [keywords.pop("to")]
    if isinstance(to, Iterable) and not isinstance(to, type):
        node: Any = function.__self__ if isinstance(function, MethodType) else to
        has_hooks = node._call.system.role_of[node.id._component].send_hooks
        if not isinstance(to, Role | Node):
            to = track(to) if has_hooks else unpack(to)[0]
    return function(to, *others, **keywords)


def _waits_for(function: Any, waits: Any) -> Any:
    pairs = unpack(use(waits.items)())[0]
    return function({waiter: unpack(others)[0] for waiter, others in pairs})


def _ring(function: Any, successors: Any) -> Any:
    """The rule for `Ring`, which sees no order as it sorts its members."""
    return function(dict(unpack(use(successors.items)())[0]))


def _by_id(*groups: tuple[CallRule, Iterable[Any]]) -> dict[int, CallRule]:
    return {id(function): rule for rule, functions in groups for function in functions}


_NAMESPACES = (type, type(builtins), type(None))  # what a built-in function can belong to
_BASES = ("typing", "abc", "checker.language.spec")
_OURS = ("checker.language.", "checker.semantics.", "checker.audit.")
_PURE_MODULES = frozenset(
    {"math", "itertools", "zlib", "fractions", "decimal", "statistics", "json"}
    | {"checker.language.graphs", "int", "str", "bytes", "float"}
)
_STAND_INS = (TrackedSet, TrackedDict, UnorderedList)
_OPERATORS = operator.attrgetter(
    "add", "sub", "mul", "or_", "and_", "xor", "not_", "eq", "ne", "lt", "le", "gt", "ge",
    "getitem", "contains",
)(operator)  # fmt: skip
_LOGGING = ("debug", "info", "warning", "error", "exception", "critical", "log")
_RULES = _by_id(
    (None, [len, isinstance, issubclass, abs, int, float, range, divmod, round, pow, ord, chr]),
    (None, [bin, hex, hash, getattr, hasattr, callable, slice, object, dataclasses.replace]),
    (None, [super, locals, vars, globals, dir, eval, exec]),  # which see their caller's frame
    (None, [dataclasses.fields, operator.itemgetter, operator.attrgetter, partial]),
    (_pure, [zip, enumerate, reversed, iter, bytes, deque, OrderedDict]),
    (_text, [str, repr, format, ascii]),
    (_pure, [functools.reduce, copy.copy, copy.deepcopy, dataclasses.asdict, dataclasses.astuple]),
    (_pure, [bisect.bisect_left, bisect.bisect_right, *_OPERATORS]),
    (_setter, [setattr, delattr]),
    (_skip, [print]),
    (_set, [set, frozenset]),
    (_sequence, [list, tuple]),
    (_dict, [dict]),
    (_default_dict, [defaultdict]),
    (_counter, [Counter]),
    (_type, [type]),
    (_map, [map]),
    (_filter, [filter]),
    (_chain, [itertools.chain]),
    (_bool, [bool]),
    (_of_any_order, [Role.is_majority]),
    (_choose, [Spec.choose]),
    (_broadcast, [Node.broadcast]),
    (_waits_for, [graphs.nobody_waits_in_a_cycle]),
    (_ring, [graphs.Ring]),
    (reducers.decide, [any, all]),
    (reducers.add_up, [sum]),
    (_sort, [UnorderedList.sort]),
    (_mutator, [UnorderedList.append]),
    (_rank, [min, max, sorted]),
    (reducers.first, [next]),
    (reducers.arrange, [itertools.permutations, itertools.product]),
    (reducers.combine, [itertools.combinations]),
)
