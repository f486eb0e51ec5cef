"""Watches the files of a spec, and loads it again when one of them changes."""

import contextlib
import linecache
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from checker.language.errors import SpecError
from checker.language.spec import Spec
from checker.live.model import within_limits
from checker.loader import ORIGINS, load_spec, user_files_since


class Source:
    """The file of a loaded spec, and the user's modules that it imports."""

    def __init__(self, spec: type[Spec]) -> None:
        self._name, self._files = ORIGINS[spec]
        self._seen = _contents(self._files.values())
        _pin(self._files.values())

    def has_changed(self) -> bool:
        return _contents(self._seen) != self._seen

    @contextlib.contextmanager
    def reloading(self) -> Iterator[type[Spec]]:
        """Yield the spec as it is now. After an error, the old modules and their lines are back."""
        self._seen = _contents(self._seen)
        modules = {name: sys.modules.pop(name) for name in self._files if name in sys.modules}
        lines = {x: linecache.cache.pop(x) for x in self._seen if x in linecache.cache}
        before = dict(sys.modules)
        try:
            with _no_bytecode():
                spec = within_limits(lambda: load_spec(self._name))
            yield spec
        except BaseException as error:
            # The fix may be in a file that only this attempt imported, or in one that is missing.
            tried = user_files_since(before)
            others = [*tried.values(), *map(os.path.dirname, self._files.values())]
            if isinstance(error, SpecError) and error.location:
                others.append(error.location.file)
            self._seen = _contents(others) | self._seen
            for name in tried:
                del sys.modules[name]
            sys.modules.update(modules)
            linecache.cache.update(lines)
            raise
        self._files = ORIGINS[spec].files
        self._seen = {x: self._seen.get(x) or _read(x) for x in self._files.values()}
        _pin(self._files.values())


def _contents(paths: Iterable[str]) -> dict[str, object]:
    return {path: _read(path) for path in paths}


def _read(name: str) -> object:
    """Return a file's bytes or a folder's modules. A file's time would miss a quick edit."""
    path = Path(name)
    try:
        return set(path.glob("*.py")) if path.is_dir() else path.read_bytes()
    except OSError:
        return None


def _pin(files: Iterable[str]) -> None:
    """Keep the lines of the code that runs, for listings and audits, whatever the files become."""
    for file in files:
        linecache.cache.pop(file, None)
        lines = linecache.getlines(file)
        linecache.cache[file] = 0, None, lines, file  # an entry with no time is never refreshed


@contextlib.contextmanager
def _no_bytecode() -> Iterator[None]:
    """Ignore cached bytecode, which misses an edit of the same length within one second."""
    usual = sys.pycache_prefix, sys.dont_write_bytecode
    sys.pycache_prefix, sys.dont_write_bytecode = os.devnull, True
    try:
        yield
    finally:
        sys.pycache_prefix, sys.dont_write_bytecode = usual
