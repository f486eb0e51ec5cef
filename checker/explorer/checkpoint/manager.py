"""Looks after one checkpoint folder: what may be resumed, and when to save."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from checker.explorer.checkpoint import file
from checker.explorer.checkpoint.codec import ValueCodec
from checker.explorer.checkpoint.contents import CheckpointContents, SavedSearch
from checker.explorer.checkpoint.identity import mismatches
from checker.explorer.result import Checkpoint
from checker.files import AnyPath
from checker.language.errors import Location, SpecError
from checker.language.values import Frozen
from checker.limits.interrupts import Stopped, stopping_gently
from checker.limits.options import expect_seconds
from checker.limits.watchdog import Watchdog

INTERVAL = 60.0  # seconds
_RARITY = 20  # by default, the search runs so many times as long as the last save took


class CheckpointManager:
    """Opens the checkpoint in a folder, and replaces it from time to time."""

    def __init__(
        self, folder: AnyPath, interval: float | None, files: contextlib.ExitStack
    ) -> None:
        self.status = Checkpoint(os.fspath(folder))
        self.stage: Frozen = None  # which of a check's searches is running, and what came before
        self._path, self._interval, self._files = Path(folder, "checkpoint"), interval, files
        self._due = time.monotonic() + (interval or INTERVAL)

    def open(
        self,
        identity: Mapping[str, Any],
        codec: ValueCodec,
        watchdog: Watchdog,
        audit: Callable[[], None],
    ) -> SavedSearch | None:
        """The checkpoint to go on from, if there is one. `audit` raises if nothing may be saved."""
        self._identity, self._codec, self._watchdog, self._audit = identity, codec, watchdog, audit
        try:
            file.verify(stream := self._files.enter_context(self._path.open("rb")), watchdog.poll)
            saved = SavedSearch(stream, codec)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self.refusal(f"Cannot read it: {error.strerror}.") from None
        except file.UnusableCheckpoint as problem:
            raise self.refusal(str(problem)) from None
        for mismatch in mismatches(saved.identity, identity):
            raise self.refusal(mismatch)
        self.status = replace(self.status, resumed=saved.states)
        return saved

    def refusal(self, reason: str) -> SpecError:
        advice = "It is left as it is. To start again, delete it or name another folder."
        return SpecError(f"{reason} {advice}", Location(str(self._path)))

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, contents: CheckpointContents | None) -> None:
        """Writes a checkpoint. If that fails, it says so and lets the search go on."""
        if contents is None:
            return
        self._audit()
        started, problem = time.monotonic(), None
        try:
            file.write(self._path, contents.pieces(self._identity, self._codec, self.stage))
            self.status = replace(self.status, saved=contents.states)
        except OSError as error:
            problem = error.strerror or str(error)
        except KeyboardInterrupt:
            problem = "the saving was interrupted too"
        except MemoryError:
            problem = "the system refused more memory"
        except (file.UnusableCheckpoint, Stopped) as error:
            problem = str(error).rstrip(".")
        self.status = replace(self.status, problem=problem)
        self._watchdog.warning = problem and f"no checkpoint was written: {problem}"
        now = time.monotonic()
        self._due = now + (self._interval or max(INTERVAL, _RARITY * (now - started)))


@contextlib.contextmanager
def checkpoint_manager(
    folder: AnyPath | None, interval: float | None
) -> Iterator[CheckpointManager | None]:
    """Locks a folder for one check. Refuses one that cannot be written, or that is in use."""
    if interval is not None:
        expect_seconds("checkpoint_interval", interval)
    if folder is None:
        if interval is not None:
            raise SpecError("--checkpoint-interval needs --checkpoint DIR.")
        yield None
        return
    with contextlib.ExitStack() as files:
        _lock(folder, files)
        files.enter_context(stopping_gently())
        yield CheckpointManager(folder, interval, files)


def _lock(folder: AnyPath, files: contextlib.ExitStack) -> None:
    import filelock  # late, since it loads asyncio

    where = Location(os.fspath(folder))
    if not where.file:
        raise SpecError("--checkpoint needs the name of a folder.")
    try:
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        files.enter_context(filelock.FileLock(Path(folder, "checkpoint.lock"), timeout=0))
    except filelock.Timeout:
        raise SpecError("Another check is using this folder.", where) from None
    except FileExistsError:
        raise SpecError("--checkpoint takes a folder, and this is a file.", where) from None
    except OSError as error:
        raise SpecError(f"Cannot write there: {error.strerror}.", where) from None
