"""Works out, once for each shape of line, which rule reads it and where its keys are."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from checker.language.errors import Location, SpecError, suggest
from checker.verifier.formats.mapped.getters import (
    Getter,
    Paths,
    blamed,
    paths_in,
    picks,
)
from checker.verifier.formats.program_logs import JSON_START, LOGFMT_PAIR, repeats_keys
from checker.verifier.formats.reading import LINE_KEYS, PLACING_KEYS
from checker.verifier.log.events import EventSource, LineShape, brief
from checker.verifier.log.line import ABSENT, Line
from checker.verifier.log.log_map import HOW_TO_BEGIN, Declared, MapRule, globs_of
from checker.verifier.log.unread import MESSAGE_KEYS

_OF_MESSAGES = {key for keys in MESSAGE_KEYS.values() for key in keys}
_STATES = ("fields", "before")
_DEFAULTS = {key: Declared(key) for key in LINE_KEYS}
_LONGEST_QUOTE = 60


@dataclass(slots=True)
class Plan:
    """How to read the lines that have one rule, one event's name and the same keys at the top."""

    rule: MapRule | None  # None if the line is read as in the trace format
    event: str | None  # None for a header, a skipped line, or one that goes to a generator
    source: EventSource
    first: Line
    direct: list[tuple[str, str]] = field(default_factory=list)  # each key, and the line's name
    # Each other key, with the steps of its path if the first line has that path, and its getter.
    computed: list[tuple[str, list[str], Getter]] = field(default_factory=list)
    paths: set[str] = field(default_factory=set)  # all that these read, also by functions
    shapes: dict[tuple[Any, ...], LineShape] = field(default_factory=dict)  # of its events
    skips: int = 0  # the lines that gave no event
    first_skip: Location | None = None

    def keys(self, line: Line) -> dict[str, Any]:
        """Return the keys of the trace format that a line has."""
        data, keys = line.data, {}
        for key, name in self.direct:
            keys[key] = data[name]
        for key, steps, get in self.computed:
            value: Any = data
            try:  # This is only quicker than `get`.
                for step in steps:
                    value = value[step]
            except (KeyError, TypeError):
                value = data
            if value is not data or (value := get(line)) is not ABSENT:
                keys[key] = value
        return keys


@dataclass(slots=True)
class _Candidates:
    """The rules that may read the lines of one shape."""

    tested: list[MapRule]  # those that look at more than the name, and so at every line
    otherwise: MapRule | None
    plan: Plan | None = None  # that of `otherwise`


class Planner:
    """Finds the plan of each line."""

    def __init__(
        self,
        keys: Mapping[str, Declared],
        rules: Sequence[MapRule],
        ignored: Collection[str],
        known: Callable[[], Collection[str]] | None,
        where: Location | None,
    ) -> None:
        """Make a planner. If `known` is given, it returns the only events that need no rule."""
        self._keys, self._rules, self._ignored, self._where = keys, rules, ignored, where
        self._known = known and cache(known)
        self._candidates: dict[tuple[str | None, ...], _Candidates] = {}
        self._plans: dict[tuple[Any, ...], Plan] = {}
        self._paths = Paths()
        self._event = self._sources(None, None).get("event")
        self._name: Getter | None = None
        self._picking = {id(rule): set[str]() for rule in rules}  # the paths that selectors read
        self._naming: set[str] = set()  # and those that give an event's name

    @property
    def plans(self) -> Iterator[Plan]:
        return iter(self._plans.values())

    def idle_rules(self) -> list[MapRule]:
        """Return the mapping's rules that have read no line. Those that skip lines do no harm."""
        used = {id(plan.rule) for plan in self.plans}
        return [x for x in self._rules if x.where and x.kind != "skip" and id(x) not in used]

    def expect_paths_found(self) -> None:
        self._paths.expect_found(lambda source: source is _DEFAULTS.get(source.value))

    def name_of(self, line: Line) -> str | None:
        """Return the log's name for the event of a line."""
        if self._name is None:
            source = self._event
            self._name = self._paths.getter(source, line) if source else lambda _: None
        name = self._name(line) if line.data else None
        if type(name) is str:
            return name
        if isinstance(name, dict | list):
            problem = (
                f"The line's event is {brief(name)}, and not a name. Give the path to its name"
            )
            error = SpecError(f"{problem}, as in event='event.name' or --rename event.name=event.")
            raise blamed(error, line.location, self._where)
        return None if name is ABSENT or name is None else str(name)

    def plan(self, line: Line) -> Plan:
        """Return a line's plan, to which the paths that functions read from now on are added."""
        shared = line._shared
        if self._name is None:  # The functions of settings have read the first line.
            self._naming |= shared.paths_read
        shared.paths_read = self._naming
        name = self.name_of(line)
        if (found := self._candidates.get(shape := (name, *line.data))) is None:
            found = self._candidates[shape] = self._find_candidates(name, line)
        for rule in found.tested:
            shared.paths_read = self._picking[id(rule)]
            if picks(rule.selector, name, line, rule.where):
                # The groups of the rule's regex may have given the line its event.
                plan = self._plan(rule, self.name_of(line) if name is None else name, line)
                break
        else:
            plan = found.plan = found.plan or self._plan(found.otherwise, name, line)
        shared.paths_read = plan.paths
        return plan

    def paths_read(self, plan: Plan) -> set[str]:
        """Return the paths that were read to pick the lines of a plan, and to make their events."""
        return plan.paths | self._naming | self._picking.get(id(plan.rule), set())

    def _find_candidates(self, name: str | None, line: Line) -> _Candidates:
        tested = []
        for rule in self._rules:
            if name is None or globs_of(rule.selector) is None:
                tested.append(rule)
            elif picks(rule.selector, name, line, rule.where):
                return _Candidates(tested, rule)
        return _Candidates(tested, None)

    def _plan(self, rule: MapRule | None, name: str | None, line: Line) -> Plan:
        name = None if rule and rule.kind == "skip" else name  # Such names may be free text.
        if (plan := self._plans.get(key := (id(rule), name, *line.data))) is None:
            plan = self._plans[key] = self._new_plan(rule, name, line)
        return plan

    def _new_plan(self, rule: MapRule | None, name: str | None, line: Line) -> Plan:
        event = self._event_of(rule, name, line)
        plan = Plan(rule, event, EventSource(name, (rule and rule.where) or self._where), line)
        is_skipped = bool(rule and rule.kind == "skip")
        if is_skipped and not line.data:
            return plan
        paths = Paths() if is_skipped else self._paths  # A skipped line need have no key.
        for key, source in self._sources(rule, event).items():
            plan.paths.update(paths_in(source))
            if key == "event":
                continue
            if not isinstance(path := source.value, str):
                plan.computed.append((key, [], paths.getter(source, line)))
            elif paths.is_possible(source, line) and path in line.data:
                plan.direct.append((key, path))
            elif paths.is_possible(source, line):
                get = paths.getter(source, line)
                plan.computed.append((key, [] if get(line) is ABSENT else path.split("."), get))
        return plan

    def _event_of(self, rule: MapRule | None, name: str | None, line: Line) -> str | None:
        """Return the event that a line is in the trace, and refuse a line that nothing covers."""
        if rule is None:
            if name is None and "format" in line.data:
                return None
            if name is None or not self._needs_no_rule(name):
                raise blamed(SpecError(self._why_uncovered(name, line)), line.location, self._where)
            return name
        if rule.kind == "action" and not (rule.name or name):
            error = SpecError("The line names no event, so the rule must name its action.")
            raise blamed(error, line.location, rule.where)
        events = {"action": rule.name or name, "note": "state", "skip": None, "events": None}
        return events.get(rule.kind, rule.kind)

    def _needs_no_rule(self, name: str) -> bool:
        if self._known is None or name in self._ignored:
            return True
        return name.lower() in (each.lower() for each in self._known())

    def _why_uncovered(self, name: str | None, line: Line) -> str:
        if name is not None and self._known:
            hint = suggest(name, self._known())
            remedy = f"Add a rule for it, such as log.action({name!r}, ...) or log.skip({name!r})."
            return f"No rule covers the event {name}.{hint} {remedy}"
        text = f"`{line.text[:_LONGEST_QUOTE]}{'...' * (len(line.text) > _LONGEST_QUOTE)}`."
        problem = "The line names no event" if line.data else "No key was found in the line"
        if not line.data and JSON_START.search(line.text):
            problem += ", as its JSON is not one whole and valid object"
        elif not line.data and repeats_keys(LOGFMT_PAIR.findall(line.text)):
            problem += ", as its repeated keys suggest two lines that ran together"
        if self._known:
            return f"{problem}, and no rule covers it: {text} To pass over it, use log.skip."
        remedy = "Give --rename KEY=event, or pass over it with --skip REGEX."
        return f"{problem}: {text} {remedy} {HOW_TO_BEGIN}"

    def _sources(self, rule: MapRule | None, event: str | None) -> dict[str, Declared]:
        """Return where each key is. A rule overrides the mapping, and that overrides a default."""
        own, general = dict(rule.keys) if rule else {}, dict(self._keys)
        if not own.keys().isdisjoint(_STATES):
            general |= dict.fromkeys(_STATES, Declared(None))
        given = general | own
        claimed = {path for source in given.values() for path in paths_in(source)}
        sources = {key: x for key, x in _DEFAULTS.items() if key not in claimed} | given
        if rule and rule.kind in ("skip", "events"):
            return {x: sources[x] for x in ("event", *PLACING_KEYS) if _is_read(sources.get(x))}
        foreign = _OF_MESSAGES - {*MESSAGE_KEYS.get((event or "").lower(), ()), *own}
        return {
            key: source
            for key, source in sources.items()
            if _is_read(source)
            # `ignore` has the log's names, so it does not undo what the mapping says to read.
            and (key in ("node", "event", *given) or key not in self._ignored)
            and (key not in foreign or (rule is None and isinstance(source.value, str)))
        }


def _is_read(source: Declared | None) -> bool:
    return source is not None and source.value is not None
