"""Fills the templates: a page that needs no other file, or one diagram as SVG."""

import base64
import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib import resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from checker.language.show import printable
from checker.report import plots
from checker.report.diagram import Diagram
from checker.report.formatting import Table
from checker.report.renderers import RENDERERS
from checker.report.timeline import Timeline, last_rows
from checker.runs.observe import Listing
from checker.runs.results import BaseResult

MOST_ROWS = 1_000


def page(result: BaseResult) -> str:
    """Return the HTML report of a result."""
    renderer = RENDERERS[type(result)]
    return render(
        "page.html",
        verdict=result.verdict.value,
        conclusion=renderer.conclusion(result).partition(": ")[2],
        sections=renderer.sections(result),
        **with_script("page.js"),
    )


def with_script(*files: str) -> dict[str, str]:
    """Return a page's `script`, and the `policy` by which a browser loads and runs nothing else."""
    script = Markup("\n").join(map(_file, files))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    return {"script": script, "policy": f"{policy}; script-src 'sha256-{digest}'"}


def svg(timeline: Timeline) -> str:
    """Return the diagram of a timeline as an SVG file."""
    return render("alone.svg", diagram=_diagram(timeline))


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values) + "\n"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("checker.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"file": _file, "lay_out": _diagram, "data": _data, "cells": _cells}
    environment.globals["frame"] = plots
    return environment


def _file(name: str) -> Markup:
    return Markup(resources.files(__package__).joinpath("templates", name).read_text("utf-8"))


def _diagram(timeline: Timeline) -> Diagram:
    return Diagram(last_rows(timeline, MOST_ROWS))


def _cells(table: Table) -> Iterator[list[tuple[str, str]]]:
    """Yield each row as the text and the CSS class of its cells."""
    headers = table.headers or ("Key", "")
    for row in table.rows:
        cells = dict(zip(headers, map(str, row), strict=True))
        yield [(text, _style(table, cells, header)) for header, text in cells.items()]


def _style(table: Table, cells: dict[str, str], header: str) -> str:
    text = cells[header]
    if header in table.headers[len(table.headers) - table.numbers :]:
        return "number never" if (header, text) == ("Fired", "0") else "number"
    if header in ("Verdict", "Result"):
        is_good = text.startswith(("holds", "proved", "a run reaches"))
        return "holds" if is_good else "violated" if text == "violated" else "inconclusive"
    if header in ("Value", "Before", "After"):
        return "value changed" if cells.get("Before", text) != cells.get("After", text) else "value"
    return "key" if header in ("Key", "Node") else ""


def _data(timeline: Timeline) -> dict[str, Any]:
    """Return the data from which the page's script shows the state and source at any row."""
    listings: dict[Listing, int] = {}
    rows = [
        {
            "label": row.label,
            "kind": row.kind,
            "lanes": row.lanes,
            "headline": row.headline,
            "details": row.details,
            "isCause": row.is_cause,
            "edits": row.edits,
            "code": [
                (listings.setdefault(replace(x, ran=()), len(listings)), x.ran) for x in row.code
            ],
        }
        for row in timeline.rows
    ]
    messages = [
        (f"{x.message} from {x.sender}", x.to, x.sent, x.until)
        for x in timeline.arrows
        if not x.is_repeat
    ]
    return {
        "rows": rows,
        "lanes": timeline.lanes,
        "listings": list(map(_listing, listings)),
        "messages": messages,
        "read": sorted(timeline.read),
        "focus": timeline.focus,
        "loop": timeline.loop,
        "noun": "Event" if timeline.is_log else "Step",
    }


def _listing(listing: Listing) -> dict[str, Any]:
    prefix = "The bug: " if listing.is_bug else "It replaces " if listing.is_replaced else ""
    return {
        "name": prefix + printable(listing.name),
        "location": printable(f"{os.path.basename(listing.file)}:{listing.line}"),
        "first": listing.line if listing.is_code else None,
        "lines": [printable(line.expandtabs(4)) for line in listing.lines],
        "isBug": listing.is_bug,
    }
