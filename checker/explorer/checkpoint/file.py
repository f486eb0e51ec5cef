"""The envelope of a checkpoint: its version, its checksum, and a write that is all or nothing.

protocol-checker checkpoint 3 \\n | the contents | the SHA-256 of all that came before
"""

import hashlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from checker.files import replace_atomically

VERSION = 4  # each has only added to the headers of the one before
_TITLE = b"protocol-checker checkpoint "
_DIGEST, _CHUNK = 32, 1 << 22


class UnusableCheckpoint(Exception):
    """A checkpoint cannot be read or written. The text says why."""


def write(path: Path, pieces: Iterable[bytes | memoryview]) -> None:
    """Writes a checkpoint. The old file stays until the new one is whole, and on the disk."""
    digest = hashlib.sha256()

    def with_checksum() -> Iterator[bytes | memoryview]:
        for piece in itertools.chain([_TITLE + b"%d\n" % VERSION], pieces):
            digest.update(piece)
            yield piece
        yield digest.digest()

    # The draft has a fixed name, so one that a killed process left behind is overwritten.
    replace_atomically(path, path.with_suffix(".partial"), with_checksum())


def verify(stream: BinaryIO, poll: Callable[[], None]) -> None:
    """Checks the version and the checksum, and leaves the stream at the start of the contents."""
    title = stream.readline(64)
    if not (version := re.fullmatch(re.escape(_TITLE) + rb"(\d+)\n", title)):
        raise UnusableCheckpoint("It is damaged, or is not a checkpoint.")
    if not 1 <= int(version[1]) <= VERSION:
        raise UnusableCheckpoint(
            f"It has format {int(version[1])}, and this release reads 1 to {VERSION}."
        )
    digest, left = hashlib.sha256(title), os.fstat(stream.fileno()).st_size - len(title) - _DIGEST
    while left > 0 and (piece := stream.read(min(left, _CHUNK))):
        poll()
        digest.update(piece)
        left -= len(piece)
    if stream.read() != digest.digest():
        raise UnusableCheckpoint("It is damaged: its checksum is wrong.")
    stream.seek(len(title))
