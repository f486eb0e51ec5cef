"""Formatting that the reports share: tables, plurals, wrapping and clipping."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from checker.language.show import printable

WIDTH = 100


class Table(NamedTuple):
    """A table as data, which `table` formats as text and the HTML report draws."""

    rows: Sequence[Sequence[Any]]
    headers: Sequence[str] = ()
    numbers: int = 0


def table(rows: Iterable[Sequence[Any]], headers: Sequence[str] = (), numbers: int = 0) -> str:
    """Format rows as text, with the last `numbers` columns aligned to the right."""
    from tabulate import tabulate

    cells = [[printable(str(cell)) for cell in row] for row in rows]
    if not cells:
        return ""
    align = ["left"] * (len(cells[0]) - numbers) + ["right"] * numbers
    style = "simple" if headers else "plain"
    text = tabulate(cells, headers, style, disable_numparse=True, colalign=align)
    return "\n".join(line.rstrip() for line in text.splitlines())


def plural(count: int, stem: str, many: str = "s", one: str = "") -> str:
    return f"{count:,} {stem}{one if count == 1 else many}"


def paragraph(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )


def hanging(start: str, text: str, indent: int) -> list[str]:
    """Wrap a text that follows `start`. Its later lines begin `indent` columns further right."""
    later = " " * (len(start) + indent)
    width = max(WIDTH, len(later) + WIDTH // 2)
    return textwrap.wrap(
        text, width, initial_indent=start, subsequent_indent=later, break_on_hyphens=False
    )


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def natural_order(name: str) -> list[tuple[int, str]]:
    """Return a sort key by which node 2 comes before node 10."""
    return [(len(part) if part.isdigit() else 0, part) for part in re.split(r"(\d+)", name)]


def with_bug(spec: str, bug: str | None) -> str:
    return f"{spec} --bug {bug}" if bug else spec
