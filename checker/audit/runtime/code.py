"""Gives a spec's functions other code, from rewritten source, for as long as an audit runs."""

import ast
import os
from collections.abc import Callable, Iterable
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import TypeAlias, TypeVar, cast

from checker.audit.rewrite.transformer import HOOKS
from checker.audit.runtime import hooks
from checker.language import source
from checker.language.call_graph import is_generated
from checker.language.source import CODE_LOCK, FUNCTION_NODES, CodeTable, codes
from checker.process import no_warnings

T = TypeVar("T")
Rewrite: TypeAlias = Callable[[ast.AST, ast.Module], ast.NodeTransformer]  # a function, its module


if hasattr(os, "register_at_fork"):  # a child must not start in the middle of another's audit
    os.register_at_fork(
        before=CODE_LOCK.acquire,
        after_in_parent=CODE_LOCK.release,
        after_in_child=CODE_LOCK.release,
    )


class InstrumentedCode:
    """The rewritten code of some functions, which takes the place of their own during `run`."""

    def __init__(self, rewrite: Rewrite, name: str = HOOKS, module: ModuleType = hooks) -> None:
        """The rewritten code calls the functions of `module`, as the global of this name."""
        self._hooks = {name: module}
        self.code_ids: set[int] = set()
        self.without_source: list[FunctionType] = []
        self.members: dict[
            tuple[type, str], tuple[object, object]
        ] = {}  # by class and name: old, new
        self._rewrite = rewrite
        self._swaps: dict[FunctionType, tuple[CodeType, CodeType]] = {}

    def add(self, functions: Iterable[FunctionType]) -> None:
        with CODE_LOCK:
            for function in functions:
                if function in self._swaps or function in self.without_source:
                    continue
                if new := _rewritten(function, self._rewrite):
                    function.__globals__.update(self._hooks)
                    self._swaps[function] = function.__code__, new
                    self.code_ids.update(map(id, codes(new)))
                elif not is_generated(function):
                    self.without_source.append(function)

    def run(self, call: Callable[[], T]) -> T:
        """Makes a call with the rewritten code in place, and then puts the original back.

        Another thread may run the rewritten code meanwhile. Its hooks then do nothing.
        """
        with CODE_LOCK:
            try:
                for function, (_, new) in self._swaps.items():
                    function.__code__ = new
                for (cls, name), (_, member) in self.members.items():
                    type.__setattr__(cls, name, member)
                return call()
            finally:
                for function, (old, _) in self._swaps.items():
                    function.__code__ = old
                for (cls, name), (member, _) in self.members.items():
                    type.__setattr__(cls, name, member)


def _rewritten(function: FunctionType, rewrite: Rewrite) -> CodeType | None:
    code = function.__code__
    if recompile := getattr(function, "_checker_recompile", None):  # it is not as its source is
        return cast(CodeType, recompile(rewrite))
    text = source.source_of(code.co_filename)
    if (position := source.position_of(function, text)) is None:
        return None
    known = _codes_in(text, code.co_filename, source.future_flags(code), rewrite)
    alike = known.get((code.co_name, code.co_firstlineno), [])[position:]
    return alike[0] if alike and alike[0].co_freevars == code.co_freevars else None


@lru_cache(maxsize=64)
def _codes_in(text: str, file: str, flags: int, rewrite: Rewrite) -> CodeTable:
    with no_warnings():
        tree = source.new_tree(text)  # not the shared tree, since the rewrite changes it
    _rewrite_functions(tree, source.parse(text), rewrite)
    return source.code_table(source.compiled(ast.fix_missing_locations(tree).body, file, flags))


def _rewrite_functions(node: ast.AST, module: ast.Module, rewrite: Rewrite) -> None:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, FUNCTION_NODES):
            rewrite(child, module).visit(child)
        else:
            _rewrite_functions(child, module, rewrite)
