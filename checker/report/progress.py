"""Progress on standard error: a live line on a terminal, and otherwise only the compile notice."""

import sys
from typing import TYPE_CHECKING

from checker.language.show import printable
from checker.limits.options import show_size
from checker.limits.watchdog import Progress

if TYPE_CHECKING:
    from rich.status import Status

COMPILING = "The search is slow until its kernel is compiled, which happens once on a machine."
_SOON = 3  # seconds; a run that ends sooner has not waited for the compiler


class ProgressLine:
    """The `progress` callback of the commands. It prints each note once."""

    def __init__(self) -> None:
        self._status: Status | None = None
        self._notes: set[str] = set()

    def __call__(self, progress: Progress) -> None:
        notes = [f"note: {each}" for each in (progress.hint, progress.warning) if each]
        for note in (
            [COMPILING, *notes] if progress.compiling and progress.seconds > _SOON else notes
        ):
            if note not in self._notes:
                self._notes.add(note)
                print(printable(note), file=sys.stderr, flush=True)
        if sys.stderr.isatty() or self._status:
            self._draw(_describe(progress))

    def _draw(self, text: str) -> None:
        from rich.text import Text

        if self._status is None:
            from rich.console import Console

            self._status = Console(stderr=True).status("")
            self._status.start()
        self._status.update(Text(text))  # a file's name is not markup

    def close(self) -> None:
        if self._status:
            self._status.stop()


def _describe(progress: Progress) -> str:
    if progress.task is not None:
        return f"{printable(progress.task)}, {progress.seconds:.0f} s"
    if progress.runs:
        return f"{progress.runs:,} runs, {progress.seconds:.0f} s"
    if not progress.states:
        return f"starting, {progress.seconds:.0f} s"
    return (
        f"{progress.states:,} states, {progress.waiting:,} waiting, depth {progress.depth:,}, "
        f"{progress.seconds:.0f} s, {show_size(progress.memory)}"
    )
