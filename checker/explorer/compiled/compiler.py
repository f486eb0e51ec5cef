"""Compiles the kernel with Numba, into one file of machine code. `loading.py` runs it as a program.

Each function of the kernel gets a compiled twin, whose globals name the twins of its callees. The
functions themselves stay plain Python.
"""

import os
import shutil
import sys
import threading
from functools import partial
from pathlib import Path
from types import BuiltinFunctionType, FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.extending import intrinsic

from checker.explorer.compiled import jit, kernel, loading, scc
from checker.explorer.compiled.arguments import WORD, emit_values, numba_type
from checker.explorer.compiled.intrinsics import INTRINSICS, YIELD
from checker.files import replace_atomically

# Nothing in the kernel allocates, so reference counts would only cost time.
_njit: Any = partial(
    numba.njit, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy"
)
_MODULES = kernel, scc  # whose entries are compiled


def twins() -> dict[Any, Any]:
    """What compiled code calls in place of each function that the kernel calls."""
    made: dict[Any, Any] = {jit.u64: np.uint64, jit.i64: np.int64, **INTRINSICS}
    scopes = {id(each.__globals__): dict(each.__globals__) for each in jit.FUNCTIONS}
    for function in jit.FUNCTIONS:
        twin = FunctionType(function.__code__, scopes[id(function.__globals__)])
        made[function] = _njit(twin)
    for scope in scopes.values():
        for name, value in scope.items():
            if isinstance(value, FunctionType | BuiltinFunctionType):
                scope[name] = made.get(value, value)
    return made


def machine_code() -> bytes:
    """An object file with every entry of the kernel."""
    made, whole = twins(), llvm.parse_assembly("")
    for entry in jit.ENTRIES:
        whole.link_in(_module(entry, made[entry.function]))
    outlined = (made[function] for function, is_inlined in jit.FUNCTIONS.items() if not is_inlined)
    machine = loading.target_machine()
    _optimise(
        whole, machine, {x.fndesc.mangled_name for y in outlined for x in y.overloads.values()}
    )
    outside = {each.name for each in whole.functions if each.is_declaration} - {YIELD}
    assert all(name.startswith("llvm.") for name in outside), f"the kernel calls {outside}"
    code: bytes = machine.emit_object(whole)
    return code


def _optimise(module: Any, machine: Any, outlined: set[str]) -> None:
    """Inlines all the other functions into these, and then optimises what is left."""
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    entries = {each.name for each in jit.ENTRIES}
    for each in module.functions:
        if not each.is_declaration and each.name not in entries:
            each.linkage = "internal"
            each.add_function_attribute("noinline" if each.name in outlined else "alwaysinline")
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)


def _module(entry: jit.Entry, function: Any) -> Any:
    """An LLVM module with a function that runs the entry on the arguments at an address."""
    kinds = numba.types.Tuple(list(map(numba_type, entry.samples)))

    @intrinsic
    def arguments_at(_: Any, address: Any) -> Any:
        return kinds(address), partial(_emit_arguments, kinds)

    compiled = _njit((numba.int64,))(lambda address: function(*arguments_at(address)))
    signature = compiled.signatures[0]
    module = llvm.parse_assembly(compiled.inspect_llvm(signature))
    module.get_function(compiled.overloads[signature].fndesc.mangled_name).name = entry.name
    return module


def _emit_arguments(kinds: Any, context: Any, builder: Any, _: Any, arguments: Any) -> Any:
    first = builder.inttoptr(arguments[0], WORD.as_pointer())
    return context.make_tuple(builder, kinds, list(emit_values(context, builder, kinds, first)))


def main(path: Path) -> None:
    """Writes the kernel's file, unless another process does so first."""
    with loading.compile_lock(path):
        if not loading.stored_code(path):
            assert path.name == loading.file_name(), "the checker's files have changed meanwhile"
            replace_atomically(path, path.with_suffix(".part"), [loading.sealed(machine_code())])


def _end_with_parent(folder: Path) -> None:
    """Gives up once the only process that could use the code has ended, and so closed the pipe."""
    os.read(0, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    if "--private" in sys.argv:
        threading.Thread(target=_end_with_parent, args=[Path.cwd()], daemon=True).start()
    main(Path(sys.argv[1]))
