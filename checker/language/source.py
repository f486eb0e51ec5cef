"""Reads and parses the user's source, and makes sure that it is the source of the code that runs.

Every module that needs a syntax tree of the user's code gets it here. `parse` gives a cached tree
that all readers share. Only code that rewrites a tree asks for its own, with `new_tree`.
"""

import __future__

import ast
import inspect
import linecache
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType

from checker.process import no_warnings

# An audit gives the user's functions other code for a moment. It holds this lock meanwhile, and
# so must whoever reads a function's code.
CODE_LOCK = threading.RLock()
FUNCTION_NODES = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
# The flags of a function whose body does not run when it is called.
LAZY_FLAGS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
CodeTable = dict[tuple[str, int], list[CodeType]]  # by name and first line, which lambdas may share
_FUNCTION_FLAGS = 0xFFF  # the other flags of a code object say how its file was compiled


def codes(code: CodeType) -> Iterator[CodeType]:
    """A code object and all that are nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes(constant)


def source_of(file: str) -> str:
    """A file or a notebook's cell as it is now. Empty if Python has no source for it."""
    linecache.checkcache(file)
    return "".join(linecache.getlines(file))


def new_tree(source: str) -> ast.Module:
    """A tree that the caller may change. Python 3.11 fails if two threads build one at once."""
    with CODE_LOCK:
        return ast.parse(source)


@lru_cache(maxsize=64)
def parse(source: str) -> ast.Module:
    """The tree of some source, which callers share and must not change. Empty if it has none."""
    try:
        with no_warnings():  # loading the spec has given them
            return new_tree(source)
    except (SyntaxError, ValueError):  # the file has been edited since it was loaded
        return ast.Module([], [])


def future_flags(code: CodeType) -> int:
    """The `__future__` flags of this code, which a notebook's cell inherits from earlier cells."""
    return code.co_flags & __future__.annotations.compiler_flag


def compiled(body: list[ast.stmt], file: str, flags: int) -> list[CodeType]:
    """The code of every function and class in these statements."""
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with no_warnings():
            whole = compile(ast.Module(body, []), file, "exec", flags, dont_inherit=True)
    except SyntaxError:
        return []
    return list(codes(whole))[1:]


def position_in(source: str, code: CodeType) -> int | None:
    """The index of this code among the source's functions of the same name and line.

    It is None if the source compiles to no such code, as when the file was edited after loading.
    """
    for by_statement in False, True:
        known = _essences(source, code.co_filename, future_flags(code), by_statement)
        alike = known.get((code.co_name, code.co_firstlineno), [])
        if (essence := _essence(code)) in alike:
            return alike.index(essence)
    return None


def position_of(function: FunctionType, source: str) -> int | None:
    """The same for a function, whose asserts pytest may have rewritten."""
    position = position_in(source, function.__code__) if source else None
    return 0 if position is None and source and "@pytest_ar" in function.__globals__ else position


@lru_cache(maxsize=64)
def _essences(source: str, file: str, flags: int, by_statement: bool) -> CodeTable:
    """The code of each function in a source, in the form that `_essence` gives.

    A notebook compiles each statement alone, which changes the bytecode for calling a function of
    an imported module. `by_statement` does the same.
    """
    body = parse(source).body
    parts = [[each] for each in body] if by_statement else [body]
    return code_table(_essence(code) for part in parts for code in compiled(part, file, flags))


def code_table(found: Iterable[CodeType]) -> CodeTable:
    """Groups code objects by their name and first line, in the order given."""
    table: CodeTable = {}
    for code in found:
        table.setdefault((code.co_name, code.co_firstlineno), []).append(code)
    return table


def _essence(code: CodeType) -> CodeType:
    """A code object without the flags that say only how its file was compiled."""
    inner = tuple(_essence(each) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_flags=code.co_flags & _FUNCTION_FLAGS, co_consts=inner)


def first_line(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> int:
    """The line at which a function's code begins: that of its first decorator, if it has any."""
    return min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])


def definitions_of(code: CodeType, source: str) -> list[ast.FunctionDef | ast.Lambda]:
    """The plain functions of a source that have the name and the first line of this code."""
    nodes = (x for x in ast.walk(parse(source)) if isinstance(x, ast.FunctionDef | ast.Lambda))
    place = code.co_name, code.co_firstlineno
    return [x for x in nodes if (getattr(x, "name", "<lambda>"), first_line(x)) == place]
