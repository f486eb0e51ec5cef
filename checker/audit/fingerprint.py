"""Tells whether two processes have the same spec: its source, its loaded code and its constants.

Source alone would miss a constant from the environment, or an edit after the import.
"""

import contextlib
import dataclasses
import hashlib
import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from checker.audit.imports import imported_modules
from checker.language.call_graph import (
    UNREAD,
    CallGraph,
    closure,
    is_bookkeeping,
    uses,
    with_wholeness,
)
from checker.language.contents import recipe
from checker.language.declare import Declaration, domains_of, fairness_of, kind_of
from checker.language.errors import SpecError, is_user_file
from checker.language.source import CODE_LOCK, codes
from checker.language.system import System
from checker.language.values import cached_properties

_NOUNS = {"source": "the file", "imports": "the file", "constants": "the value of"}


def fingerprint(system: System) -> dict[str, Any]:
    """Digests of a system's source, constants and bytecode, and its roles, for checkpoints."""
    roles = [
        [x.name, x.cls.__name__, len(x.ids), [[y.__name__, z.name] for y, z in x.handlers.items()]]
        for x in system.roles
    ]
    return fingerprint_of(system.call_graph()) | {"roles": roles}


def ordered_constants(system: System, unordered: Collection[int]) -> dict[str, str]:
    """Digests of the constants, in which a dict's order counts unless its id is in `unordered`.

    The environment is left out, so the caller must note the variables that are read.
    """
    return _by_name(_FullWalker(system.call_graph(), unordered).constants)


def fingerprint_of(call_graph: CallGraph) -> dict[str, Any]:
    """Digests of the source, constants and bytecode that a call graph reaches."""
    walker = ConstantWalker(call_graph)
    files = {file for file in walker.files if os.path.isfile(file)}
    imports = {str(module.__file__) for module in imported_modules(walker.modules)}
    return {
        "source": _sources(files),
        "imports": _sources(imports - files),
        "constants": _by_name(walker.constants),
        "python": sys.implementation.cache_tag,
        "bytecode": _by_name(walker.bytecode),
        "has_source": files == walker.files,
    }


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Names what differs between two fingerprints.

    Bytecode is compared only if both are from one version of Python.
    """
    is_same_python = old["python"] == new["python"]
    for kind, noun in (_NOUNS | {"bytecode": "the code of"} if is_same_python else _NOUNS).items():
        names = old[kind].keys() | new[kind].keys()
        if kind == "imports":  # a script may have run an import that the command did not
            names = old[kind].keys() & new[kind].keys()
        yield from (f"{noun} {x}" for x in sorted(names) if old[kind].get(x) != new[kind].get(x))
    if old.get("roles") != new.get("roles"):
        yield "a role"
    if not (is_same_python or (old["has_source"] and new["has_source"])):
        yield "the version of Python, for code that has no file,"


def _sources(files: Iterable[str]) -> dict[str, str]:
    """A digest of each file by its base name, in any encoding. Line endings do not count."""
    return _by_name((os.path.basename(x), Path(x).read_text("latin-1")) for x in files)


def _by_name(texts: Iterable[tuple[str, str]]) -> dict[str, str]:
    alike = defaultdict(set)
    for name, text in texts:
        alike[name].add(text)
    return {name: digest(sorted(each)) for name, each in alike.items()}


def digest(parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _is_written(function: Any) -> bool:
    """Whether a person wrote this function. Those that `dataclass` makes vary with the release."""
    return is_user_file(function.__code__.co_filename) or not function.__name__.startswith("__")


class ConstantWalker:
    """Follows every value that the user's code names down to its atoms, and gives each a text."""

    def __init__(
        self,
        call_graph: CallGraph,
        unordered: Collection[int] | None = None,
        roots: Iterable[Any] = (),
    ) -> None:
        """Walks from the roots, which by default are all the code in the call graph.

        If `unordered` is None, no dict's order counts. Otherwise it has the ids of the exceptions.
        """
        self._is_users, self._unordered = call_graph.is_users, unordered
        self.constants: list[tuple[str, str]] = []
        self.bytecode: list[tuple[str, str]] = []
        self.files: set[str] = set()
        self.modules: set[str] = set()
        self._texts: dict[int, tuple[Any, str]] = {}  # with the value, so that its id stays its own
        self._pending: list[FunctionType | type] = []
        try:
            with CODE_LOCK:
                written = filter(_is_written, call_graph.functions)
                self._visit(roots or [*call_graph.classes, *written])
        except RecursionError:
            raise SpecError("A constant of the spec is nested too deeply to be compared.") from None

    def _visit(self, roots: Iterable[Any]) -> None:
        for root in roots:
            self._text(root)
        while self._pending:
            code = self._pending.pop()
            members = self._of_class(code) if isinstance(code, type) else self._of_function(code)
            self.constants += [(name, self._text(value)) for name, value in members]

    def _of_function(self, function: FunctionType) -> Iterator[tuple[str, Any]]:
        self.files.add(function.__code__.co_filename)
        self.modules.add(function.__globals__.get("__name__", ""))
        title = function.__qualname__
        self.bytecode.append((title, self._text(list(codes(function.__code__)))))
        for use, is_whole in with_wholeness(uses(function)):
            if is_whole or not isinstance(use.value, ModuleType):
                yield f"{use.name} in {title}", use.value

    def _of_class(self, cls: type) -> Iterator[tuple[str, Any]]:
        self.modules.add(cls.__module__)
        self.files.add(getattr(sys.modules.get(cls.__module__), "__file__", None) or "")
        yield f"the bases of {cls.__name__}", [x for x in cls.__mro__[1:] if self._is_users(x)]
        members: dict[str, Any] = dict(cls.__members__) if issubclass(cls, Enum) else {}
        for name, value in vars(cls).items():
            is_method = isinstance(value, FunctionType) and self._is_users(value)
            if (
                (name not in UNREAD and _is_written(value))
                if is_method
                else not is_bookkeeping(name)
            ):
                members.setdefault(name, value)
        if dataclasses.is_dataclass(cls):
            for field in dataclasses.fields(cls):
                members[field.name] = field.default, field.default_factory, field.compare
        yield from ((f"{cls.__name__}.{name}", value) for name, value in members.items())

    def _text(self, value: Any) -> str:
        """A text for a value that is the same in every process."""
        if type(value) in (float, complex, str, bytes, bool, type(None)):
            return repr(value)
        if type(value) is int:
            return hex(value)
        if id(value) not in self._texts:
            self._texts[id(value)] = value, "itself"
            self._texts[id(value)] = value, digest(self._parts(value))
        return self._texts[id(value)][1]

    def _parts(self, value: Any) -> list[str]:
        kind, text = type(value), self._text
        if kind in (list, tuple):
            return [kind.__name__, *map(text, value)]
        if isinstance(value, set | frozenset):
            return [kind.__name__, *sorted(map(text, value))]
        has_order = self._unordered is not None and id(value) not in self._unordered
        if has_order and value is os.environ:
            return ["environ"]
        if kind is dict or (isinstance(value, dict) and id(value) in (self._unordered or ())):
            entries = [text(key) + text(item) for key, item in value.items()]
            return ["dict", *(entries if has_order else sorted(entries))]
        return list(map(text, self._insides(value)))

    def _insides(self, value: Any) -> Iterable[Any]:
        match value:
            case type() | FunctionType() if self._is_users(value):
                self._pending.append(value)
                return [value.__qualname__] if isinstance(value, type) else _made_with(value)
            case CodeType():
                constants = [x for x in value.co_consts if not isinstance(x, CodeType)]
                return value.co_code, value.co_names, constants
            case ModuleType() if is_user_file(file := getattr(value, "__file__", "") or "<frozen>"):
                self.files.add(file)
                return [{x: y for x, y in vars(value).items() if not x.startswith("__")}]
            case Declaration():
                return value.kind.value, value.default, value.can_crash
            case Enum():
                return type(value), value.name, value.value
            case property():
                return value.fget, value.fset
            case cached_property():
                return [value.func]
            case _ if hasattr(type(value), "__wrapped__") or isinstance(value, type | ModuleType):
                return [getattr(value, "__func__", None) or value.__name__]
            case _ if "__wrapped__" in getattr(value, "__dict__", ()):
                return [value.__wrapped__]
            case FunctionType():
                return value.__qualname__, closure(value)
        return recipe(value) or [type(value)]  # of what cannot be copied, only the class counts


class _FullWalker(ConstantWalker):
    """Also follows cached properties and `globals()`, which format 1 of checkpoints leaves out."""

    _is_in_property = False  # one may give a new object that has it too, and so on without end

    def _of_function(self, function: FunctionType) -> Iterator[tuple[str, Any]]:
        for title, value in super()._of_function(function):
            yield title, value
            if value is globals:
                members = list(function.__globals__.items())
                yield from ((name, x) for name, x in members if not name.startswith("__"))

    def _parts(self, value: Any) -> list[str]:
        parts, kind = super()._parts(value), type(value)
        if not self._is_in_property:
            self._is_in_property = True
            for name in sorted(cached_properties(kind)):
                if self._is_users(getattr(getattr(kind, name), "func", None)):
                    with contextlib.suppress(Exception):  # the step that asks for it will say why
                        parts.append(self._text(getattr(value, name)))
            self._is_in_property = False
        return parts


def _made_with(function: FunctionType) -> Iterable[Any]:
    """What tells a function from others of the same code: its defaults, closure and decorators."""
    yield function.__qualname__, function.__code__.co_firstlineno if _is_written(function) else 0
    yield function.__defaults__, function.__kwdefaults__, closure(function)
    yield (kind := kind_of(function)) and kind.value, int(fairness_of(function) or 0)
    yield from domains_of(function) or ()
