"""Finds a spec by its library name, or in the user's file."""

import contextlib
import importlib
import inspect
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from checker.language.bugs import is_bug
from checker.language.call_graph import CallGraph
from checker.language.declare import MethodKind
from checker.language.errors import (
    Location,
    SpecError,
    explain,
    is_user_file,
    suggest,
    suggest_or_list,
)
from checker.language.lemmas import Lemmas
from checker.language.methods import read_methods, refined_spec
from checker.language.schema import own_classes
from checker.language.spec import Spec
from checker.language.unused import refuse_unused_in
from checker.specs import LIBRARY

T = TypeVar("T")
_LOADING = threading.RLock()  # a file that loads has sys.path and sys.modules to itself
_neighbour_modules: list[str] = []  # that the last spec file imported from its own folder


class Origin(NamedTuple):
    """What `load_spec` was given, and the user's modules that it ran for that."""

    name: str
    files: dict[str, str]  # by the name of the module


ORIGINS: WeakKeyDictionary[type[Spec], Origin] = WeakKeyDictionary()


def load_spec(name: str | os.PathLike[str]) -> type[Spec]:
    """Load the spec that `paxos`, `file.py` or `file.py:Class` names."""
    with _LOADING:
        before = dict(sys.modules)
        spec = _find_spec(os.fspath(name))
        ORIGINS[spec] = Origin(os.fspath(name), user_files_since(before))
    return spec


def user_files_since(before: dict[str, ModuleType]) -> dict[str, str]:
    """The file of each user's module that has been loaded since `sys.modules` was `before`."""
    new = {name: each for name, each in dict(sys.modules).items() if before.get(name) is not each}
    files = {name: getattr(each, "__file__", None) for name, each in new.items()}
    return {name: file for name, file in files.items() if file and is_user_file(file)}


def _find_spec(text: str) -> type[Spec]:
    if text in LIBRARY:
        module, _, cls = LIBRARY[text].partition(":")
        spec: type[Spec] = getattr(importlib.import_module(f"checker.specs.{module}"), cls)
        return spec
    file, _, cls = text.rpartition(":")
    if not file.lower().endswith(".py"):
        file, cls = text, ""
    if not file.lower().endswith(".py"):
        hint = "Give a name from `checker list`, or a file that ends in .py."
        nearby = suggest(text, LIBRARY) or suggest(f"{text}.py", _neighbours(Path(text)), hint)
        raise SpecError(f"There is no spec named {text}.{nearby}")
    return _pick(_run_file(Path(file)), cls, Location(file))


def load_function(name: str, default: str) -> FunctionType:
    """Load the function that `file.py:name` names. For a bare `file.py`, load `default`."""
    file, _, function = name.rpartition(":")
    if not file.lower().endswith(".py"):
        file, function = name, default
    members = vars(_run_file(Path(file)))
    functions = {key: value for key, value in members.items() if isinstance(value, FunctionType)}
    if function not in functions:
        hint = suggest_or_list(function, functions)
        raise SpecError(f"It has no function {function}.{hint}", Location(file))
    return functions[function]


def load_only(file: str | os.PathLike[str], cls: type[T], what: str) -> T:
    """Run a file, and return the one object of this class among its globals."""
    members = vars(_run_file(Path(file), what=what)).values()
    found = list({id(each): each for each in members if isinstance(each, cls)}.values())
    if len(found) != 1:
        example = f"as in log = checker.{cls.__name__}(...)"
        message = f"A {what} has one {cls.__name__}, {example}, but this file has {len(found)}."
        raise SpecError(message, Location(os.fspath(file)))
    return found[0]


def load_member(file: Path, name: str) -> Any:
    """Run a file and return one of its globals."""
    return getattr(_run_file(file), name)


def load_lemmas(
    spec: type[Spec], file: str | os.PathLike[str] | None = None, beside: bool = True
) -> Lemmas:
    """Load the lemmas in the spec's own file, and in `file` or else NAME_lemmas.py `beside` it."""
    homes = spec_modules(spec)
    with _LOADING, _importable(homes):
        found = [_run_file(Path(file), "lemmas")] if file else map(_lemmas_beside, homes * beside)
        return Lemmas(
            [*homes, *filter(None, found)], required=Location(str(file)) if file else None
        )


def spec_modules(spec: type[Spec]) -> list[ModuleType]:
    """The modules that define a spec and its base classes."""
    names = dict.fromkeys(cls.__module__ for cls in own_classes(spec))
    return [sys.modules[name] for name in names if name in sys.modules]


def lemma_path(home: ModuleType) -> Path:
    """Where the lemmas of a module's specs are looked for."""
    path = Path(getattr(home, "__file__", None) or "")
    return path.parent / f"{path.stem}_lemmas.py"


def _lemmas_beside(home: ModuleType) -> ModuleType | None:
    beside = lemma_path(home)
    if not beside.is_file():
        return None
    if home.__package__:
        return importlib.import_module(f"{home.__package__}.{beside.stem}")
    return _run_file(beside, "lemmas")


@contextlib.contextmanager
def _importable(homes: list[ModuleType]) -> Iterator[None]:
    """Let a lemma file import the spec's loaded modules by name, and not a second copy of them."""
    files = [home for home in homes if not home.__package__ and getattr(home, "__file__", None)]
    aliases = {Path(str(home.__file__)).stem: home for home in files}
    displaced = {name: sys.modules.get(name) for name in aliases}
    sys.modules.update(aliases)
    try:
        yield
    finally:
        for name, module in displaced.items():
            sys.modules.pop(name, None)
            sys.modules.update({name: module} if module else {})


def _neighbours(path: Path) -> list[str]:
    return [str(each) for each in path.parent.glob("*.py")]


def _run_file(path: Path, what: str = "spec") -> ModuleType:
    with _LOADING:
        return _run_alone(path, what)


def _run_alone(path: Path, what: str) -> ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        hint = suggest(str(path), _neighbours(path)) if isinstance(error, FileNotFoundError) else ""
        raise SpecError(f"Cannot read it: {error.strerror}.{hint}", Location(str(path))) from None
    file = os.path.abspath(path)
    try:
        # Not through the import system: its bytecode cache misses a quick edit of the same length.
        code = compile(source, file, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise _syntax_error(error, file) from None
    except ValueError as error:
        raise SpecError(f"It is not Python source in UTF-8: {error}.", Location(file)) from None
    module = ModuleType(f"_{'map' if what == 'mapping' else 'spec'}_{path.stem.replace('.', '_')}")
    module.__file__ = file
    sys.modules[module.__name__] = module
    try:
        with _own_neighbours(os.path.dirname(file), what != "lemmas"):
            exec(code, vars(module))
            _import_ahead(module)
    except SyntaxError as error:
        raise _syntax_error(error, file) from None
    except (Exception, SystemExit) as error:
        raise explain(error, f"Loading the {what}", Location(file)) from None
    if any(isinstance(each, type) and issubclass(each, Spec) for each in vars(module).values()):
        refuse_unused_in(module)
    return module


def _import_ahead(module: ModuleType) -> None:
    """Import now what the module's functions import when called, while its folder is on the path.

    Building the call graph does that, since it follows their import statements.
    """
    members = vars(module).values()
    CallGraph(
        [each for each in members if isinstance(each, type)], filter(inspect.isfunction, members)
    )


@contextlib.contextmanager
def _own_neighbours(folder: str, is_new_spec: bool) -> Iterator[None]:
    """Let a spec import the files beside it as they are now, never an earlier spec's."""
    while _neighbour_modules and is_new_spec:
        sys.modules.pop(_neighbour_modules.pop(), None)
    before, no_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, folder)
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = no_bytecode
        sys.path.remove(folder)
        for name in sys.modules.keys() - before:
            file = getattr(sys.modules[name], "__file__", None) or ""
            is_ours = name.partition(".")[0] == "checker"
            if file.startswith(folder + os.sep) and is_user_file(file) and not is_ours:
                _neighbour_modules.append(name)


def _syntax_error(error: SyntaxError, file: str) -> SpecError:
    message = f"{type(error).__name__}: {error.msg.rstrip('.')}"
    message += "" if message.endswith("?") else "."
    if "unicode error" in message or "null bytes" in message or "utf-8" in message.lower():
        message += " Save the file as UTF-8."
    elif error.text and error.text.strip():
        message += f" Check this line: {error.text.strip()}"
    return SpecError(message, Location(error.filename or file, error.lineno))


def _pick(module: ModuleType, name: str, where: Location) -> type[Spec]:
    specs = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Spec) and value is not Spec
    }
    if name:
        if name not in specs:
            raise SpecError(f"It has no spec named {name}.{suggest_or_list(name, specs)}", where)
        return specs[name]
    sound = [spec for spec in dict.fromkeys(specs.values()) if not is_bug(spec)]
    candidates = [spec for spec in sound if spec.__module__ == module.__name__] or sound
    if len(candidates) > 1:
        methods = (each for spec in candidates for each in read_methods(spec))
        abstract = {refined_spec(each) for each in methods if each.kind is MethodKind.REFINES}
        candidates = [spec for spec in candidates if spec not in abstract] or candidates
    if not candidates:
        raise SpecError("It has no spec. Define a subclass of checker.Spec.", where)
    if len(candidates) > 1:
        options = " or ".join(f"{where.file}:{spec.__name__}" for spec in candidates)
        raise SpecError(f"It has several specs. Name one: {options}.", where)
    return candidates[0]


def spec_class(spec: object, verb: str) -> type[Spec]:
    cls = load_spec(spec) if isinstance(spec, str | os.PathLike) else spec
    if not (isinstance(cls, type) and issubclass(cls, Spec)):
        raise SpecError(f"{verb} takes a subclass of Spec, a library name or a path, not {cls!r}.")
    return cls


def spec_name(spec: type[Spec]) -> str:
    """Its name in the library, or else the name of its class."""
    for name, target in LIBRARY.items():
        module, _, cls = target.partition(":")
        if spec.__name__ == cls and spec.__module__.startswith(f"checker.specs.{module}"):
            return name
    return spec.__name__
