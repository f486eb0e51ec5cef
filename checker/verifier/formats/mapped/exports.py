"""Turns what other tools export into records for a mapping: ShiViz logs, ITF and OTLP."""

import graphlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from checker.language.errors import Location, SpecError
from checker.runs.json_values import json_value
from checker.verifier.builder import truncated
from checker.verifier.formats.documents import Documents
from checker.verifier.formats.itf.reader import ItfFile
from checker.verifier.formats.itf.values import ItfRecord, Unknowable
from checker.verifier.formats.mapped.text_lines import Data, Record
from checker.verifier.formats.otlp.reader import Span, SpanSet
from checker.verifier.formats.shiviz import reader as shiviz
from checker.verifier.formats.shiviz.clocks import unescaped
from checker.verifier.log.building import NumberedLines
from checker.verifier.log.events import Trace
from checker.verifier.log.sources import InputFile

_ACTION_KEYS = ("mbt::actionTaken", "action_taken")  # as Quint writes them, now and formerly
_CHOICE_KEYS = ("mbt::nondetPicks", "nondet_picks")


def shiviz_lines(source: InputFile, trace: Trace, pattern: str | None) -> Iterator[Record]:
    """Yield each event with its text, its node and its clock, and each other line with no keys."""
    log = shiviz.read(source, pattern, None)
    for section in log.sections[1:]:
        message = "Another execution begins here, but a mapping reads one run. Split the file."
        raise SpecError(message, Location(log.file, section.entries[0].line))
    if not log.is_layout_sure:
        message = "It is not clear whether a text goes with the clock before it or after it."
        raise SpecError(f"{message} Give a regex.", Location(log.file))
    if log.truncated_at:
        trace.omissions.append(truncated(log.file, log.truncated_at))
    for host, clock, text, line in log.sections[0].entries if log.sections else ():
        try:
            data = {"node": host, "clock": json.loads(unescaped(clock))}
        except (ValueError, RecursionError):
            data = {"node": host, "clock": clock}  # which is then refused as any bad clock is
        yield line, text, (data | {"event": text} if text.isidentifier() else data)
    yield from ((line, text, {}) for line, text in log.unmatched if line != log.truncated_at)


def itf_lines(source: InputFile, _: NumberedLines, trace: Trace) -> Iterator[Record]:
    """Yield each state, with its variables as `fields`, and the action that led to it if known."""
    traces = ItfFile(source).traces
    if len(traces) > 1:
        message = "The file has several traces, but a mapping reads one run. Split the file."
        raise SpecError(message, Location(source.name))
    for at, state in enumerate(traces[0].states if traces else ()):
        try:
            values = {name: _plain(value) for name, value in dict.items(state.variables)}
        except Unknowable as value:
            raise SpecError(f"The state has an unknown value: {value}.", state.where) from None
        actions = [values.pop(key) for key in _ACTION_KEYS if key in values]
        picks = [("picks", values.pop(key)) for key in _CHOICE_KEYS if key in values]
        short = {name.rpartition("::")[2]: value for name, value in values.items()}
        data = {"event": actions[0] if actions and at else "state", **dict(picks)}
        data["fields"] = short if len(short) == len(values) else values
        yield state.where.line or 1, json.dumps(data), data


def _plain(value: Any) -> Any:
    if isinstance(value, ItfRecord):
        return value._bare_tag() or {name: _plain(item) for name, item in dict.items(value)}
    return json_value(value, _plain, str)


class _Moment(NamedTuple):
    """The start or the end of a span."""

    span: Span
    is_end: bool

    @property
    def time(self) -> int:
        return max(self.span.start, self.span.end) if self.is_end else self.span.start


def span_lines(files: Iterable[InputFile], trace: Trace) -> Iterator[tuple[str, Record]]:
    """Yield the start and the end of each span, with its file and a vector clock.

    A service's own clock orders its events, and a span starts after its parent does. The clocks of
    two services are not compared.
    """
    documents = list(map(Documents, files))
    trace.files += (each.file for each in documents)
    spans = SpanSet(documents)
    trace.omissions += spans.omissions
    for where in spans.misplaced:
        raise SpecError("This span is under a key that OTLP does not have.", where)
    moments = [_Moment(span, is_end) for span in spans.spans for is_end in (False, True)]
    earlier: dict[_Moment, list[_Moment]] = {each: [] for each in moments}
    for span in spans.spans:
        if span.parent:
            earlier[_Moment(span, False)].append(_Moment(span.parent, False))
    rank = {each: at for at, each in enumerate(_sorted(earlier))}
    moments.sort(
        key=lambda x: (x.span.service, x.time, x.is_end and x.time == x.span.start, rank[x])
    )
    for before, moment in pairwise(moments):
        if before.span.service == moment.span.service:
            earlier[moment].append(before)
    clocks: dict[_Moment, Counter[str]] = {}
    for moment in _sorted(earlier):
        clock, span = Counter[str](), moment.span
        for each in earlier[moment]:
            clock |= clocks[each]
        clock[span.service] += 1
        clocks[moment] = clock
        yield span.file, (span.line, str(span), _span_keys(moment) | {"clock": dict(clock)})


def _sorted(earlier: dict[_Moment, list[_Moment]]) -> list[_Moment]:
    try:
        return list(graphlib.TopologicalSorter(earlier).static_order())
    except graphlib.CycleError as error:
        span = error.args[1][0].span
        message = "By the times and the parents of the spans, this one would come before itself."
        raise SpecError(message, Location(span.file, span.line)) from None


def _span_keys(moment: _Moment) -> Data:
    span = moment.span
    return {
        "event": f"{span.name}:end" if moment.is_end else span.name,
        "node": span.service,
        "time": moment.time / 1e9,
        "span": {"id": span.id, "parent": span.parent_id or None, "trace": span.trace},
        "status": span.details.get("status", {}),
        "attributes": _attribute({"kvlistValue": {"values": span.details.get("attributes")}}),
    }


def _attribute(value: Any) -> Any:
    """Return the plain value of one of OTLP's `AnyValue` objects."""
    match value:
        case {"intValue": str(digits)} if digits.removeprefix("-").isdecimal():
            return int(digits[:100])
        case {"arrayValue": {"values": list(items)}}:
            return list(map(_attribute, items))
        case {"kvlistValue": {"values": list(pairs)}}:
            keyed = (each for each in pairs if type(each) is dict)
            return {str(each.get("key")): _attribute(each.get("value")) for each in keyed}
        case {"arrayValue": _} | {"kvlistValue": _}:
            return [] if "arrayValue" in value else {}
        case dict():
            return next(iter(value.values()), None)
    return value
