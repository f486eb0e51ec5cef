"""Finds the user's own modules that a spec imports, directly or through each other."""

import ast
import contextlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import ModuleType

from checker.language.errors import is_user_file
from checker.language.source import parse, source_of


def imported_modules(names: Iterable[str]) -> list[ModuleType]:
    """The named modules and all that they import, as far as these are the user's and are loaded."""
    found: dict[str, ModuleType] = {}
    pending = sorted(names)
    while pending:
        module = sys.modules.get(name := pending.pop())
        if module and name not in found and has_users_source(module):
            found[name] = module
            pending += _imports(module)
    return list(found.values())


def has_users_source(module: ModuleType) -> bool:
    """Whether a module is from a `.py` file of the user's that still exists."""
    file = getattr(module, "__dict__", {}).get("__file__")
    is_source = isinstance(file, str) and file.lower().endswith(".py") and os.path.isfile(file)
    return is_source and is_user_file(str(file))


@lru_cache(maxsize=64)
def _import_statements(source: str) -> list[ast.Import | ast.ImportFrom]:
    return [x for x in ast.walk(parse(source)) if isinstance(x, ast.Import | ast.ImportFrom)]


def _imports(module: ModuleType) -> Iterator[str]:
    """Every name in a module's import statements that may be a module."""
    with contextlib.suppress(ImportError):  # a relative import that never runs
        for node in _import_statements(source_of(str(module.__file__))):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            else:
                relative = "." * node.level + (node.module or "")
                base = importlib.util.resolve_name(relative, module.__package__)
                yield from (base, *(f"{base}.{each.name}" for each in node.names))
