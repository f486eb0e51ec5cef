"""What the commands print: progress while they work, and then the result."""

import contextlib
import errno
from collections.abc import Callable
from typing import Any

import click

from checker.files import prints_to_stderr
from checker.limits.interrupts import Interrupted
from checker.report.progress import ProgressLine

_COLOURS = {"holds": "green", "violated": "red", "inconclusive": "yellow"}


def with_progress(engine: Callable[..., Any], spec: type, options: dict[str, Any]) -> Any:
    """Call an engine with a progress line. After Ctrl-C, return the result so far."""
    with prints_to_stderr(), contextlib.closing(ProgressLine()) as progress:
        try:
            return engine(spec, progress=progress, **options)
        except Interrupted as interruption:
            return interruption.result


def say(text: str, err: bool = False) -> None:
    """Print text. A closed pipe, as after `head`, is ignored and leaves the exit status alone."""
    try:
        click.echo(text, err=err)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows gives the second
            raise


def coloured(text: str, verdict: str) -> str:
    """Colour the last line of a report, which has the verdict."""
    body, _, conclusion = text.rpartition("\n")
    return f"{body}\n{click.style(conclusion, fg=_COLOURS[verdict], bold=True)}"
