"""Finds the kernel's machine code in the cache, or has another process compile it.

That process outlives this one, so its work is never lost. The code does not depend on Python or on
Numba, so every environment on a machine shares one file, and loading it is quick.
"""

import ctypes
import hashlib
import math
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import platformdirs

CACHE_VARIABLE = "CHECKER_CACHE_DIR"
_PAUSE = 0.1  # seconds between two looks at the cache
# Numba would optimise each function again in each of its callers. The compiler does so once.
_FOR_NUMBA = {"NUMBA_OPT": "0", "NUMBA_DISABLE_JIT": "0"}
_DIGEST = hashlib.sha256().digest_size
# Numba's calling convention: where to put the result and an exception, and then the argument.
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
_RESULTS = ctypes.c_int64 * 2


def target_machine() -> Any:
    """LLVM's description of this processor."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(*_processor(), opt=3, jit=True)


def _processor() -> tuple[str, str]:
    import llvmlite.binding as llvm

    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


@cache
def file_name() -> str:
    """The name of the kernel's file, which differs wherever the machine code would."""
    sources = map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))
    build = sys.platform, _processor(), os.environ.get("NUMBA_BOUNDSCHECK")
    return f"kernel-{hashlib.sha256(b''.join(sources) + repr(build).encode()).hexdigest()[:24]}.bin"


def sealed(code: bytes) -> bytes:
    """The contents of the kernel's file. A checksum guards it, since damaged code would crash."""
    return hashlib.sha256(code).digest() + code


def stored_code(path: Path) -> bytes | None:
    """The machine code in this file, if the file exists and is whole."""
    try:
        contents = path.read_bytes()
    except OSError:
        return None
    return contents[_DIGEST:] if sealed(contents[_DIGEST:]) == contents else None


def compile_lock(path: Path) -> Any:
    """The lock that a process holds while it compiles this file."""
    from filelock import FileLock

    return FileLock(path.with_suffix(".lock"))


class Kernel:
    """The machine code, once this process has it."""

    def __init__(self) -> None:
        folder = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_path("protocol-checker")
        self.path = Path(folder, file_name()).absolute()
        self.failure: str | None = None  # why there will be no machine code
        self._engine: Any = None
        self._compiler: subprocess.Popen[bytes] | None = None
        self._next_look = 0.0
        self._is_private = False  # the file is in a temporary folder of this process
        self._lock = threading.Lock()

    def is_ready(self) -> bool:
        """Loads the code if it is there by now. Otherwise it makes sure that it is on its way."""
        with self._lock:
            if not (self._engine or self.failure) and time.monotonic() >= self._next_look:
                self._look()
                self._next_look = time.monotonic() + _PAUSE
        return self._engine is not None

    def wait(self, seconds: float = math.inf) -> bool:
        """Waits for the machine code. False if it is not ready in time, or cannot be made."""
        deadline = time.monotonic() + seconds
        while not self.is_ready() and not self.failure and time.monotonic() < deadline:
            time.sleep(_PAUSE)
        return self.is_ready()

    def function(self, name: str) -> Callable[[int], int]:
        """An entry of the kernel. It takes the address of its arguments, and releases the GIL."""
        return partial(_call, _SIGNATURE(self._engine.get_function_address(name)))

    def _look(self) -> None:
        has_ended = self._compiler is not None and self._compiler.poll() is not None
        if code := stored_code(self.path):
            self._load(code)
            if self._is_private:
                shutil.rmtree(self.path.parent, ignore_errors=True)
        elif has_ended:
            self.failure = f"the search kernel did not compile; see {self.path.with_suffix('.log')}"
        elif self._compiler is None:
            try:
                self._start_compiler()
            except OSError as error:
                self.failure = f"the search kernel cannot be compiled: {error}"

    def _load(self, code: bytes) -> None:
        import llvmlite.binding as llvm

        machine = target_machine()
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        self._engine = engine

    def _start_compiler(self) -> None:
        """Starts the process that compiles the kernel, unless another one is at work."""
        from filelock import Timeout

        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with compile_lock(self.path).acquire(blocking=False):
                self.path.with_suffix(".log").touch()
        except Timeout:
            return
        except OSError:  # there is no cache to write to, so the code serves this process alone
            self.path = Path(tempfile.mkdtemp(), self.path.name)
            self._is_private = True
        command = [sys.executable, "-P", "-m", f"{__package__}.compiler", str(self.path)]
        with self.path.with_suffix(".log").open("wb") as log:
            self._compiler = subprocess.Popen(
                command + ["--private"] * self._is_private,
                env={**os.environ, "PYTHONPATH": _import_path(), **_FOR_NUMBA},
                cwd=self.path.parent,
                stdin=subprocess.PIPE if self._is_private else subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # so that Ctrl-C does not reach it
            )


def _import_path() -> str:
    """A search path on which another process finds this very copy of the checker."""
    given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return os.pathsep.join([str(Path(__file__).parents[3]), *map(os.path.abspath, given)])


def _call(function: Any, arguments: int) -> int:
    results = _RESULTS()
    if function(results, ctypes.addressof(results) + 8, arguments):
        raise IndexError("the kernel went out of bounds")  # only a build with checks raises
    return int(results[0])


@cache
def kernel() -> Kernel:
    """The kernel of this process."""
    return Kernel()


def machine_code(name: str) -> Callable[[int], int] | None:
    """The entry of this name, if the kernel has been compiled by now."""
    return kernel().function(name) if kernel().is_ready() else None
