"""Output files: refused before the work starts, and written whole or not at all."""

import contextlib
import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import TextIO

from checker.language.errors import Location, SpecError

AnyPath = str | os.PathLike[str]
STDOUT = "-"  # as the name of an output file
_stdout: ContextVar[TextIO] = ContextVar("stdout")


@contextlib.contextmanager
def prints_to_stderr() -> Iterator[None]:
    """Keeps what a spec prints out of standard output, where the file `-` still goes."""
    token = _stdout.set(sys.stdout)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        _stdout.reset(token)


def expect_writable(path: AnyPath, is_extended: bool = False) -> None:
    """Refuses an output file. Python source is refused unless it `is_extended`, and so kept."""
    if path == STDOUT:
        return
    with _explained(path):
        target = Path(os.path.realpath(path))
        with contextlib.suppress(FileNotFoundError):
            target.stat()  # raises for a name that is too long, which exists() hides from 3.14 on
        if target.is_dir() or os.fspath(path).endswith(os.sep):
            raise OSError(errno.EISDIR, "It is a folder")
        if Path(path).exists() and not Path(path).is_file():
            raise OSError(errno.EINVAL, "It is not an ordinary file")
        if target.suffix.lower() == ".py" and target.exists() and not is_extended:
            raise OSError(errno.EEXIST, "It is Python source, which is never replaced")
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "It is read-only")
        tempfile.TemporaryFile(dir=target.parent).close()


def write_whole(path: AnyPath, data: bytes) -> None:
    """Writes an output file. A link is followed, and a replaced file keeps its permissions."""
    if path == STDOUT:
        _write_stdout(data)
        return
    target = Path(os.path.realpath(path))
    with _explained(path), tempfile.TemporaryDirectory(dir=target.parent) as folder:
        replace_atomically(target, Path(folder, "draft"), [data])


def replace_atomically(target: Path, draft: Path, pieces: Iterable[bytes | memoryview]) -> None:
    """Writes the pieces to `draft`, which replaces `target` once it is whole and on the disk."""
    try:
        with open(draft, "wb") as stream:
            stream.writelines(pieces)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    # The new name survives a power cut only once its folder is written. Windows cannot do that.
    with contextlib.suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _write_stdout(data: bytes) -> None:
    """A reader that has gone away, such as `head`, is no reason to fail."""
    stream = _stdout.get(sys.stdout)
    with _explained("standard output"), contextlib.suppress(BrokenPipeError):
        if stream is None:
            raise OSError(errno.EBADF, "It is closed")
        stream.flush()
        if hasattr(stream, "buffer"):  # so the bytes are those of a file, whatever the locale
            stream.buffer.write(data)
        else:
            stream.write(data.decode())
        stream.flush()


@contextlib.contextmanager
def _explained(path: AnyPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SpecError(f"Cannot write it: {error.strerror}.", Location(os.fspath(path))) from None
