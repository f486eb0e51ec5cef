"""Saves inferred lemmas, with the lemmas that they were added to."""

import ast
import builtins
import contextlib
import os
import re
import sys
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from checker.files import AnyPath, expect_writable, write_whole
from checker.language.errors import Location, SpecError
from checker.language.source import parse, source_of
from checker.loader import lemma_path, spec_modules
from checker.prover.inference.atoms import literal
from checker.prover.inference.fragments import is_name
from checker.prover.inference.source import LemmaSource
from checker.prover.subject import Subject

_HEADER = '"""Lemmas that `checker prove` inferred."""\n\n'


class LemmaFile:
    """A file for `--write-lemmas`. It is refused at once if writing it would lose any code."""

    def __init__(self, path: AnyPath, subject: Subject) -> None:
        self._path, target, homes = path, Path(path).resolve(), spec_modules(subject.spec)
        files = [each for each in subject.lemmas.modules if each not in homes]
        read = [Path(str(each.__file__)).resolve() for each in files]
        beside = [lemma_path(each).resolve() for each in homes]
        # A file beside the spec is read along with those of its base classes, and any other in
        # place of them.
        kept = [x for x in read if x == target or x not in beside or target not in beside]
        self._given = "\n\n".join(source_of(str(each)) for each in kept) or _HEADER
        expect_writable(path, is_extended=target in kept)

        self._homes = homes
        self._scopes = [vars(x) for x in files if Path(str(x.__file__)).resolve() in kept]

    def write(self, source: LemmaSource) -> None:
        """Writes the file, unless it would not load or would not mean what was proved."""
        wanted = source.globals()
        for scope in self._scopes:
            for name in (x for x, value in wanted.items() if scope.get(x, value) is not value):
                raise self._refusal(
                    f"they use the name {name}, which means something else. Rename it"
                )
        lines = _in_utf8(self._given).split("\n")
        at = _end_of_imports(self._given)
        lines[at:at] = [line for line in self._imports(wanted) if line not in lines]
        text = "\n".join(lines).rstrip() + f"\n\n\n{source.body}\n"
        write_whole(self._path, text.encode())

    def _imports(self, wanted: Mapping[str, Any]) -> list[str]:
        """The lines that bind these names in a lemma file."""
        modules = {"checker": [name for name in ("goal", "lemma") if name in wanted]}
        assignments = []
        for name, cls in wanted.items():
            if name in modules["checker"] or vars(builtins).get(name) is cls:
                continue
            module, path = self._find(cls)
            outer, _, inner = path.partition(".")
            if not _is_path(module):  # as that of two-phase.py
                modules["importlib"] = ["import_module"]
                assignments.append(f"{name} = import_module({literal(module)}).{path}")
            else:
                alias = outer if inner or outer == name else f"{outer} as {name}"
                modules.setdefault(module, []).append(alias)
                assignments += [f"{name} = {path}"] * bool(inner)
        lines = (f"from {x} import {', '.join(dict.fromkeys(y))}" for x, y in modules.items() if y)
        return [*lines, *assignments]

    def _find(self, cls: type) -> tuple[str, str]:
        """A module that has the class, and its path there, which need not be the class's name."""
        for module in filter(None, (sys.modules.get(cls.__module__), *self._homes)):
            for path in filter(_is_path, (cls.__qualname__, *vars(module))):
                with contextlib.suppress(AttributeError):
                    if attrgetter(path)(module) is cls:
                        return _importable(module), path
        raise self._refusal(
            f"a file cannot import {cls.__name__}. Define it at the top of its module"
        )

    def _refusal(self, why: str) -> SpecError:
        message = f"The inferred lemmas were not written, because {why}."
        return SpecError(message, Location(os.fspath(self._path)))


def _is_path(text: str) -> bool:
    return all(map(is_name, text.split(".")))


def _importable(module: ModuleType) -> str:
    """The name by which a lemma file imports a module."""
    file = getattr(module, "__file__", None)
    return Path(file).stem if file and not module.__package__ else module.__name__


def _in_utf8(text: str) -> str:
    """The source with UTF-8 in place of any other encoding that it declares."""
    return re.sub(r"\A((?:.*\n)?[ \t]*#.*?coding[:=][ \t]*)[-\w.]+", r"\1utf-8", text)


def _end_of_imports(text: str) -> int:
    """The number of lines up to the last import, and any statement that starts on its line."""
    at = 0
    for each in parse(text).body:
        if isinstance(each, ast.Import | ast.ImportFrom) or each.lineno <= at:
            at = each.end_lineno or 0
    return at or text.count("\n")
