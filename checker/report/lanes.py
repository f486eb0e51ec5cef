"""A timeline as a space-time diagram in text, with a narrow column for each node."""

from collections.abc import Iterator

from checker.report.formatting import WIDTH, clip, paragraph
from checker.report.timeline import Arrow, Timeline, TimelineRow, downtime, last_rows

_MOST_ROWS, _MOST_LANES, _SHORTEST_NAME = 40, 16, 12
_MARKS = {"crash": "X", "recover": "^", "loss": "x", "drop": "x"}


def lane_lines(whole: Timeline) -> Iterator[str]:
    """Yield the lines of the diagram. A message is drawn in the row where it arrives."""
    timeline = last_rows(whole, _MOST_ROWS)
    arrivals = {arrow.taken: arrow for arrow in timeline.arrows}
    shown = [(at, row) for at, row in enumerate(timeline.rows) if row.kind not in ("start", "end")]
    used = {x for at, row in shown for x in (*row.lanes, at in arrivals and arrivals[at].sender)}
    lanes = [lane for lane in timeline.lanes if lane in used]
    if not 1 < len(lanes) <= _MOST_LANES:
        return
    heads, key = _short_names(lanes)
    step, margin = max(3, *map(len, heads)) + 1, max(2, len(shown[-1][1].label))
    yield " " * (margin + 2) + "".join(head.ljust(step) for head in heads).rstrip() + key
    down = list(downtime(timeline))
    for at, row in shown:
        picture = _picture(lanes, step, row, arrivals.get(at), down[at])
        start = f"{row.label:>{margin}}  {picture}"
        yield start + _caption(row, arrivals.get(at), at == timeline.loop, WIDTH - len(start))
    if not all(row.is_cause for _, row in shown):
        yield from paragraph("The steps in brackets are not causes of the failure.")


def _short_names(lanes: list[str]) -> tuple[list[str], str]:
    """Return a short heading for each lane, such as a0 for acceptor 0, and a key to them."""
    parts = [lane.rpartition(" ") for lane in lanes]
    roles = list(dict.fromkeys(role for role, _, _ in parts))
    sizes = range(1, max(map(len, roles)) + 1)
    size = next(n for n in sizes if len({role[:n] for role in roles}) == len(roles))
    key = ", ".join(f"{role[:size]} = {role}" for role in roles if role[size:])
    return [role[:size] + index for role, _, index in parts], f"   {key}" if key else ""


def _picture(
    lanes: list[str], step: int, row: TimelineRow, arrow: Arrow | None, down: set[str]
) -> str:
    cells = list("".join((":" if lane in down else "|").ljust(step) for lane in lanes))
    columns = [lanes.index(lane) * step for lane in row.lanes]
    if arrow and arrow.sender != arrow.to:
        start, end = lanes.index(arrow.sender) * step, columns[0]
        low, high = sorted((start, end))
        cells[low:high] = "-" * (high - low)
        cells[start], beside = "+", end + (1 if start > end else -1)
        if arrow.fate == "lost":
            cells[beside], cells[end] = "x", ":" if arrow.to in down else "|"
            return "".join(cells)
        cells[beside] = "<" if start > end else ">"
    elif len(columns) > 1:
        cells[min(columns) : max(columns)] = "=" * (max(columns) - min(columns))
    for column in columns:
        cells[column] = _MARKS.get(row.kind, "o")
    return "".join(cells)


def _caption(row: TimelineRow, arrow: Arrow | None, starts_loop: bool, width: int) -> str:
    """Return the text beside a row. Only its name is clipped, which the steps above give whole."""
    form = "{}, lost" if arrow and arrow.fate == "lost" else "{}"
    form = form if row.is_cause else f"[{form}]"
    form += "   <- the loop starts here" if starts_loop else ""
    return form.format(clip(row.name, max(width - len(form.format("")), _SHORTEST_NAME)))
