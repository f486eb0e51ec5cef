"""The handler of logs that are read through a mapping, or through the flags that stand for one."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from checker.language.errors import Location, SpecError, suggest_or_list
from checker.verifier.conform.binding import bind_spec
from checker.verifier.formats.mapped.getters import blamed, call
from checker.verifier.formats.mapped.lines import LINE_FORMATS, read_lines
from checker.verifier.formats.mapped.plans import Planner
from checker.verifier.formats.mapped.reader import MappedReader
from checker.verifier.formats.reading import LINE_KEYS
from checker.verifier.formats.trace_handler import TraceHandler
from checker.verifier.log.events import Trace
from checker.verifier.log.line import Line
from checker.verifier.log.log_map import Declared, LogMap, MapRule, is_action_like
from checker.verifier.log.sources import InputFile
from checker.verifier.log.timestamps import Timestamps
from checker.verifier.log.unread import FORMAT_EVENTS
from checker.verifier.options import VerifyOptions
from checker.verifier.rules.registry import RULES

_OBJECTS = ("message", "fields", "before")


class MappedHandler(TraceHandler):
    """Reads all the files as one trace, and validates it as one in the checker's own format."""

    def __init__(self, options: VerifyOptions) -> None:
        keywords, mapping = dict(options.keywords), options.mapping
        self._mapping = mapping or LogMap()
        self._regex = Declared(self._mapping.regex, self._mapping.where)
        if "regex" in keywords:
            self._regex = Declared(keywords.pop("regex"))
        for name in (name for name in self._mapping.checks if name not in RULES):
            message = f"There is no check {name}.{suggest_or_list(name, RULES)}"
            raise SpecError(message, self._mapping.where)
        checks = (*options.checks, *self._mapping.checks)
        super().__init__(replace(options, keywords=keywords, checks=checks))
        self._keys = self._mapping.keys | _renamed(options.rename)
        self._skips = [MapRule("skip", _compiled(each), None) for each in options.skip]

    def read(self, files: Iterator[InputFile]) -> Iterator[Trace]:
        options, mapping = self.options, self._mapping
        first = next(files)
        name = first.format or "json"
        format, where = LINE_FORMATS[name], mapping.where if options.mapping else None
        trace = Trace(ignored={*options.ignore, *mapping.ignore}, mapping=options.mapping)
        trace.is_mapped = True
        trace.timestamps = None if options.max_skew is None else Timestamps(options.max_skew)
        trace.naming = format.names if mapping.names is None else mapping.names
        rules = [*self._skips, *mapping.rules, *format.rules]
        has_groups = (isinstance(x.selector, re.Pattern) and x.selector.groupindex for x in rules)
        trace.is_untyped = format.is_untyped or bool(self._regex.value) or any(has_groups)
        files = itertools.chain([first], files)
        lines = read_lines(name, files, self._regex, trace, self.watchdog.reading)
        head = list(itertools.islice(lines, 1))
        self._fill_header(trace, head[0] if head else None)
        known = partial(self._known_events, trace) if options.mapping else None
        planner = Planner(self._keys, rules, trace.ignored, known, where)
        ordering = format.ordering if mapping.ordering is None else mapping.ordering
        MappedReader(trace, planner, ordering).read(itertools.chain(head, lines))
        yield trace

    def _fill_header(self, trace: Trace, first: Line | None) -> None:
        """Give the trace what the mapping says in place of a header."""
        mapping = self._mapping
        settings = {x: value for x, value in mapping.settings.items() if not callable(value)}
        for name, function in mapping.settings.items():
            if callable(function) and first:
                settings[name] = call(function, first, mapping.where)
        if settings:
            trace.header["settings"] = settings
        if mapping.unlogged is not None:
            trace.header["unlogged"] = mapping.unlogged
        if trace.header and mapping.where:
            trace.header["where"] = mapping.where

    def _known_events(self, trace: Trace) -> list[str]:
        try:
            spec = bind_spec(trace.header, self.options)
        except SpecError as error:
            if not error.location and any(x in error.message for x in self._mapping.settings):
                error.location = self._mapping.where
            raise
        of_rules = [event for rule in RULES.values() for event in rule.keys]
        return [*sorted(spec.actions if spec else ()), *FORMAT_EVENTS, *of_rules]

    @contextlib.contextmanager
    def using(self, trace: Trace) -> Iterator[None]:
        try:
            self._expect_known_names(trace)
            yield
        except SpecError as error:
            at = (event for event in trace if event.location == error.location)
            if (event := next(at, None)) and event.source:
                raise blamed(error, event.location, event.source.rule) from None
            raise

    def _expect_known_names(self, trace: Trace) -> None:
        """Refuse an action that the spec lacks, even if its rule picks no line of this log."""
        if not (trace.mapping and (self.options.spec or trace.header.get("spec"))):
            return
        made = [(x.first.name, x.first) for x in trace.shapes.values() if not x.first.text]
        named = [(name, x.where) for x in trace.mapping.rules for name in x.actions]
        known = self._known_events(trace)
        for name, at in [*made, *named]:
            if not any(is_action_like(each, name) for each in known):
                where = at if at is None or isinstance(at, Location) else at.location
                raise SpecError(f"There is no action {name}.{suggest_or_list(name, known)}", where)


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise SpecError(f"--skip {pattern} is not a regular expression: {error}.") from None


def _renamed(pairs: Mapping[str, str]) -> dict[str, Declared]:
    """Return the keys that `--rename` gives, such as `node` or `fields.term`, with their paths."""
    keys: dict[str, Declared] = {}
    for path, target in pairs.items():
        key, dot, member = target.partition(".")
        if key not in (known := _OBJECTS if dot else (*LINE_KEYS, "before")):
            raise SpecError(f"--rename cannot make the key {target}.{suggest_or_list(key, known)}")
        old = keys[key].value if key in keys else {} if dot else None
        if old is not None and not (dot and isinstance(old, dict) and member not in old):
            raise SpecError(f"--rename gives {target} twice.")
        keys[key] = Declared({**(old or {}), member: path} if dot else path)
    return keys
