"""Opens each input once, so that even a pipe can be looked at first and read afterwards."""

import codecs
import contextlib
import glob
import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from checker.files import AnyPath
from checker.language.errors import Location, SpecError

STDIN = "standard input"
MAX_FILE = 1 << 30  # for a format that is read whole
_HEAD, _CHUNK = 1 << 18, 1 << 20


class _Rewound(io.RawIOBase):
    """A stream that gives the bytes that were read ahead, and then the rest."""

    def __init__(self, head: bytes, read_on: Callable[[Any], int]) -> None:
        self._head, self._read_on = io.BytesIO(head), read_on

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._read_on(buffer)


class InputFile:
    """An open file or pipe, with its first bytes in `head` for detecting its format."""

    def __init__(self, name: str, stream: Any) -> None:
        self.name, self.head = name, b""
        self.format: str | None = None
        self.is_truncated = False  # it ends in the middle of a character, or of its compression
        try:
            while len(self.head) < _HEAD and (more := stream.read1(_HEAD)):
                self.head += more
        except EOFError:
            self.is_truncated = True
        self.is_short = len(self.head) < _HEAD  # so the head is all of it
        read_on = self._end if self.is_short else stream.readinto1
        self.stream = io.BufferedReader(_Rewound(self.head, read_on), 1 << 16)

    @property
    def start(self) -> str:
        """The head as text, for telling the format."""
        return self.head.decode("utf-8-sig", "replace").replace("\r", "\n").lstrip()

    def _end(self, _: object) -> int:
        if self.is_truncated:
            raise EOFError
        return 0

    def _chunks(self) -> Iterator[bytes]:
        size = 0
        try:
            with explained(self.name):
                while more := self.stream.read1(_CHUNK):
                    if (size := size + len(more)) > MAX_FILE:
                        raise SpecError("The file is over the limit of 1 GB.", Location(self.name))
                    yield more
        except EOFError:
            self.is_truncated = True

    def data(self) -> bytes:
        return b"".join(self._chunks())

    def text(self) -> str:
        """Return the whole file as text, with no byte-order mark and with plain newlines."""
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")(), True)
        parts: list[str] = []
        try:
            for more in self._chunks():
                parts.append(decoder.decode(more))
        except UnicodeDecodeError as error:
            line = sum(x.count("\n") for x in parts) + error.object.count(b"\n", 0, error.start) + 1
            where = Location(self.name, line)
            raise SpecError("The file is not UTF-8. Save it as UTF-8.", where) from None
        self.is_truncated |= bool(decoder.getstate()[0])
        # Files that were joined have a mark in the middle too.
        return "".join(parts).replace("\n\ufeff", "\n").removeprefix("\ufeff")


def sources(paths: Sequence[AnyPath]) -> Iterator[InputFile]:
    """Yield each file, which stays open until the next one is asked for."""
    seen = set()
    for path in files_in(paths):
        name = STDIN if path == "-" else path
        if (real := os.path.realpath(path)) in seen:
            raise SpecError(
                "The file is named twice, so its events would count twice.", Location(name)
            )
        seen.add(real)
        with contextlib.ExitStack() as files:
            with explained(name):
                source = InputFile(name, _open(path, files))
            yield source


def files_in(paths: Sequence[AnyPath]) -> list[str]:
    """Return the paths, with each folder replaced by all the files under it that are not hidden."""
    found = []
    for path in map(str, paths):
        if path == "-" or not os.path.isdir(path):
            found.append(path)
            continue
        under = glob.glob(os.path.join(glob.escape(path), "**"), recursive=True)
        if not (files := sorted(each for each in under if not os.path.isdir(each))):
            raise SpecError("The folder has no file in it.", Location(path))
        found += files
    return found


def _open(path: str, files: contextlib.ExitStack) -> Any:
    if path != "-":
        opener: Any = gzip.open if path.lower().endswith(".gz") else open
        return files.enter_context(opener(path, "rb"))
    if sys.stdin is None:
        raise OSError("It is closed")
    return sys.stdin.buffer


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn an error in reading a file into a SpecError that names it."""
    try:
        yield
    except (OSError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise SpecError(f"Cannot read it: {cause}.", Location(name)) from None


class LineCounter:
    """Finds the line of each of a rising series of offsets in a text."""

    def __init__(self, text: str) -> None:
        self._text, self._offset, self._line = text, 0, 1

    def at(self, offset: int) -> int:
        self._line += self._text.count("\n", self._offset, offset)
        self._offset = offset
        return self._line


def last_line(text: str) -> int:
    return text.count("\n", 0, len(text.rstrip())) + 1
