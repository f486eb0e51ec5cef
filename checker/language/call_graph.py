"""Finds the user's functions that a spec can call, and the outside names that they use."""

import builtins
import contextlib
import dis
import functools
import importlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from checker.language.declare import Declaration
from checker.language.errors import Location, is_user_file
from checker.language.schema import own_classes
from checker.language.source import CODE_LOCK, codes, source_of

# Members of a class that no step runs or reads. From Python 3.14, annotations are a function.
UNREAD = frozenset({"_abc_impl", "_bugs", "_is_bug", "__annotate__", "__annotate_func__"})
_MISSING = object()
_AUGMENTED = "COPY", "LOAD_ATTR"  # how `name.attribute += ...` begins


class Use(NamedTuple):
    """A use of a name from outside a function, with the attributes after it, as in `time.time`."""

    function: FunctionType
    location: Location
    name: str
    value: Any
    is_store: bool
    owner: Any = None  # the class or module that the last attribute was taken from


class CallGraph:
    """The user's classes and functions that some roots can reach, and the outside names they use.

    The graph is read from bytecode, so it includes code that no run has called yet.
    """

    def __init__(self, classes: Iterable[type], functions: Iterable[Any] = ()) -> None:
        self.functions: list[FunctionType] = []
        self.classes: list[type] = []
        self.uses: list[Use] = []
        self.caches: list[Any] = []  # the wrappers that functools.cache made
        self._seen: set[int] = set()
        roots = list(classes)
        self._packages = {cls.__module__.partition(".")[0] for cls in roots}
        self._packages -= {"checker", "builtins"}
        self._roots = {base for cls in roots for base in own_classes(cls)}
        self.add([*roots, *dict.fromkeys(functions)])

    def add(self, values: Iterable[Any]) -> None:
        """Visits more code, which was found in a constant or as it ran."""
        with CODE_LOCK:
            for value in values:
                self._visit(value)

    def is_users(self, value: Any) -> bool:
        """Whether the user wrote this class or function, or it is in the spec's own package."""
        if inspect.isfunction(value):  # a wrapper borrows the __module__ of what it wraps
            module, file = value.__globals__.get("__name__", ""), value.__code__.co_filename
            if file.startswith("<") and not is_generated(value):  # it was compiled from text
                file = value.__globals__.get("__file__", "<text>")
        else:
            module = getattr(value, "__module__", None) or ""
            file = getattr(sys.modules.get(module), "__file__", None) or "<frozen>"
            if module == "builtins" and value in self._roots:  # made by exec
                return True
        return is_user_file(file) or module.partition(".")[0] in self._packages

    def _first_visit(self, value: object) -> bool:
        known = id(value) in self._seen
        self._seen.add(id(value))
        return not known

    def _visit(self, value: Any) -> None:
        if isinstance(value, type):
            self._visit_class(value)
        elif isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, property):
            self.add([value.fget, value.fset])
        elif isinstance(value, Declaration):
            self._visit(value.default)
        elif isinstance(value, functools.partial | functools.cached_property):
            self._visit(value.func)
        elif isinstance(value, dict | list | tuple):  # a table of functions
            for item in value.values() if isinstance(value, dict) else value:
                is_table = isinstance(item, dict | list | tuple)
                if callable(item) or (is_table and self._first_visit(item)):
                    self._visit(item)
        elif inspect.ismethod(value):
            self._visit(value.__func__)
        else:
            self._visit_class(type(value))
        if callable(value) or isinstance(value, classmethod):
            inner = getattr(value, "__wrapped__", None)
            if is_cache(value) and self._first_visit(value):
                self.caches.append(value)
            if inspect.isfunction(inner) or is_cache(inner):
                self._visit(inner)

    def _visit_class(self, cls: type) -> None:
        for base in cls.__mro__:
            if self._first_visit(base) and self.is_users(base):
                self.classes.append(base)
                for name, member in list(vars(base).items()):
                    if name not in UNREAD:
                        self._visit(member)

    def _visit_function(self, function: FunctionType) -> None:
        if not (self._first_visit(function) and self.is_users(function)):
            return
        self.functions.append(function)
        found = uses(function)
        where = Location(function.__code__.co_filename, function.__code__.co_firstlineno)
        for default in (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()):
            found.append(Use(function, where, "a default argument", default, False))
        self.uses += found
        for use in found:
            self._visit(use.value)


def is_bookkeeping(name: str) -> bool:
    """Whether data of this name is Python's, a library's or ours, and so none of the spec's."""
    return name in UNREAD or (name.startswith("_") and name.endswith("_"))


def is_cache(value: Any) -> bool:
    """Whether this is a wrapper that `functools.cache` or `lru_cache` made."""
    return hasattr(type(value), "cache_clear")


def is_generated(function: FunctionType) -> bool:
    """Whether this is one of the special methods that `dataclass` and the like write."""
    return (
        function.__code__.co_filename.startswith("<")
        and function.__name__.startswith("__")
        and not source_of(function.__code__.co_filename)
    )


def uses(function: FunctionType) -> list[Use]:
    """The outside names that a function uses, in order: a name comes just before its attribute."""
    outer = closure(function)
    return [use for code in codes(function.__code__) for use in _uses(function, code, outer)]


def with_wholeness(found: Iterable[Use]) -> Iterator[tuple[Use, bool]]:
    """Each use, and whether it takes the whole value: `config` does, but not in `config.SIZE`."""
    for use, following in pairwise([*found, None]):
        if use:
            yield use, not (following and following.owner is use.value)


def closure(function: FunctionType) -> dict[str, Any]:
    """The variables of enclosing functions that a function uses, with their values."""
    outer = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # an empty cell
            outer[name] = cell.cell_contents
    return outer


@functools.lru_cache(maxsize=2_000)
def _instructions(code: CodeType, _: int) -> list[dis.Instruction]:
    """The id is part of the key, since equal code may be on other lines."""
    return list(dis.get_instructions(code))


def _uses(function: FunctionType, code: CodeType, outer: dict[str, Any]) -> Iterator[Use]:
    scope = {**vars(builtins), **function.__globals__}
    name, value = "", _MISSING
    module: Any = None
    imported: dict[str, Any] = {}  # the locals that an import in the function binds
    previous = ""
    for op in _instructions(code, id(code)):
        kind, word = op.opname, op.argval
        if kind == "EXTENDED_ARG":
            continue
        where = Location(code.co_filename, op.positions.lineno if op.positions else None)
        if kind.startswith("STORE_") and previous.startswith("IMPORT_"):
            imported[word[0] if isinstance(word, tuple) else word] = value
        elif kind == "STORE_GLOBAL" or (kind == "STORE_DEREF" and word in outer):
            yield Use(function, where, word, None, True)
        elif value is not _MISSING and (kind == "STORE_ATTR" or (previous, kind) == _AUGMENTED):
            yield Use(function, where, f"{name}.{word}", None, True)
        previous = kind
        if kind == "COPY" and word == 1:
            continue
        if isinstance(word, tuple) and "LOAD_FAST" in kind:  # two instructions in one
            kind, word = "LOAD_FAST", word[1]
        owner = None
        if kind == "LOAD_GLOBAL":
            name, value = word, scope.get(word, _MISSING)
        elif kind == "LOAD_DEREF" or kind.startswith("LOAD_FAST"):
            known = {**outer, **imported} if word in code.co_freevars else imported
            name, value = word, known.get(word, _MISSING)
        elif kind == "IMPORT_NAME":
            name, value = word, _imported(word)
            module = value
        elif kind == "IMPORT_FROM":
            name, value = word, getattr(module, word, _MISSING)
        elif kind in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType | type):
            name, owner, value = f"{name}.{word}", value, getattr(value, word, _MISSING)
        else:
            value = _MISSING
        if value is not _MISSING:
            yield Use(function, where, name, value, False, owner)


def _imported(name: str) -> Any:
    """The module of this name. A failure is ignored, as the step that imports it will say why."""
    with contextlib.suppress(Exception):
        return importlib.import_module(name)
    return _MISSING
