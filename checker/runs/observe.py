"""Runs one step of a known run again, to see what it reads and which lines it runs."""

import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import CodeType, FrameType
from typing import Any, NamedTuple

from checker.language.declare import MethodKind
from checker.language.errors import is_user_file
from checker.language.ids import Id
from checker.language.schema import Method
from checker.language.system import CRASHED, System
from checker.semantics.call import Call, Mark
from checker.semantics.faults import as_up
from checker.semantics.reads import FieldRead, Read, Recording
from checker.semantics.runner import Runner
from checker.semantics.states import State, Transition
from checker.semantics.steps import FAULTS, RECOVER


@dataclass(frozen=True)
class Listing:
    """The source of a function that a step ran."""

    name: str
    file: str
    line: int  # the number of the first of `lines`
    lines: tuple[str, ...]
    ran: tuple[int, ...] = ()  # the numbers of those that were run
    is_bug: bool = False  # it belongs to the bug that was asked for
    is_replaced: bool = False  # by that bug
    is_code: bool = True  # or else the keys of one line of a log


class ObservedStep(NamedTuple):
    """What one step read, and the code that it ran."""

    reads: set[Read]
    code: tuple[Listing, ...]
    nodes: tuple[Id, ...] = ()  # whose fields it read, but for whether they are up
    marks: tuple[Mark, ...] = ()


class _Tracer:
    """A trace function that notes which of the user's functions and lines run."""

    def __init__(self, file: str) -> None:
        self._file = file  # of the step
        self.functions: dict[CodeType, None] = {}
        self.lines: set[tuple[str, int]] = set()

    def __call__(self, frame: FrameType, event: str, _: Any) -> "_Tracer | None":
        code = frame.f_code
        if event == "line":
            self.lines.add((code.co_filename, frame.f_lineno))
        elif code.co_filename != self._file and not is_user_file(code.co_filename):
            return None
        elif not code.co_name.startswith("<") and "<locals>" not in _within_class(code):
            self.functions[code] = None
        return self


def _within_class(code: CodeType) -> list[str]:
    """The last two parts of a function's qualified name, which show if it is an inner function."""
    return code.co_qualname.split(".")[-2:]


class Observer(Runner):
    """A runner that repeats one step of a known run, to observe it."""

    def __init__(self, system: System) -> None:
        super().__init__(system)
        self._listings: dict[CodeType, Listing | None] = {}
        self._bug = dict(_overrides(system.bug.variant)) if system.bug else {}

    def observe(self, state: State, transition: Transition) -> ObservedStep:
        label, node, taken, effect, *_ = transition
        reads: set[Read] = set()
        if node and label.kind != "loss":
            reads.add(FieldRead(node._component, CRASHED))
        if label.kind in ("receive", "drop", "partition", "heal"):
            reads.add(FieldRead(self.system.partition_component, 0))
        if (method := self._method(transition)) is None:
            return ObservedStep(reads, ())
        view = as_up(state, node) if node else state
        if label == RECOVER:
            effect = effect._replace(writes=effect.writes[1:])
        recording = Recording(view)
        tracer, outer = _Tracer(method.location.file), sys.gettrace()
        call = Call(self.proxies, recording, method, node, effect.script)
        marks = call.marks = []
        sys.settrace(tracer)
        try:
            again = self._step(call, taken)
        finally:
            sys.settrace(outer)
        if again is None or again.result != effect.result:
            return ObservedStep(reads, ())
        fields = (read for read in recording.values if isinstance(read, FieldRead))
        components = {read.component for read in fields if read.position != CRASHED}
        nodes = tuple(self.system.ids[component] for component in sorted(components))
        return ObservedStep(
            reads | recording.values.keys(), self._code(tracer), nodes, tuple(marks)
        )

    def listing(self, code: CodeType) -> Listing | None:
        """The source of a function, or None if Python has none for it."""
        if code not in self._listings:
            try:
                lines, first = inspect.getsourcelines(code)
            except (OSError, SyntaxError):
                return self._listings.setdefault(code, None)
            indent = lines[0][: -len(lines[0].lstrip())]
            text = tuple(line.removeprefix(indent).rstrip() for line in lines)
            name = code.co_qualname.rpartition("<locals>.")[2]
            self._listings[code] = Listing(
                name, code.co_filename, first, text, (), _place(code) in self._bug
            )
        return self._listings[code]

    def _method(self, transition: Transition) -> Method | None:
        label, node = transition.label, transition.node
        methods = self.system.role_of[node._component].methods if node else self.system.methods
        if label.kind in FAULTS:
            return next(
                (x for x in methods if x.kind is MethodKind.RECOVER and label == RECOVER), None
            )
        return next(each for each in methods if each.name == label.name)

    def _code(self, tracer: _Tracer) -> tuple[Listing, ...]:
        """The listings of a step. A bug comes first, and then what it replaces, for comparison."""
        bugs = [code for code in tracer.functions if _place(code) in self._bug]
        codes = dict.fromkeys(x for code in bugs for x in (code, self._bug[_place(code)]) if x)
        listings = filter(None, map(self.listing, codes | tracer.functions))
        replaced = [self.listing(code) for code in codes if code not in tracer.functions]
        return tuple(replace(x, ran=_ran(x, tracer), is_replaced=x in replaced) for x in listings)


def _place(code: CodeType) -> tuple[str, int]:
    """What a function is known by. The code that a process runs is not that of its method."""
    return code.co_filename, code.co_firstlineno


def _overrides(variant: type) -> Iterator[tuple[tuple[str, int], CodeType | None]]:
    for name, member in vars(variant).items():
        if inspect.isfunction(member):
            inherited = (vars(base)[name] for base in variant.__mro__[1:] if name in vars(base))
            old = inspect.unwrap(next(inherited, member))
            yield _place(inspect.unwrap(member).__code__), getattr(old, "__code__", None)


def _ran(listing: Listing, tracer: _Tracer) -> tuple[int, ...]:
    numbers = range(listing.line, listing.line + len(listing.lines))
    return tuple(number for number in numbers if (listing.file, number) in tracer.lines)
