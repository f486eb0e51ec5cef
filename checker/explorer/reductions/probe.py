"""Tries a handler in a situation that no run may reach, where it may not end or make any sense."""

import sys
from functools import partial
from types import FrameType
from typing import Any

from checker.language.errors import SpecError, is_user_file
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import Method
from checker.limits.interrupts import Halt
from checker.semantics.reads import ReadCache, View
from checker.semantics.runner import Effect, Runner

_MOST_LINES = 100_000  # of the spec's code, in one try


class _TooLong(Halt):
    """Ends a handler that has run too many lines."""


class Probe:
    """Runs handlers so that nothing they do in such a situation counts against the spec."""

    def __init__(self, runner: Runner) -> None:
        self._audited, self._plain = runner, Runner(runner.system)
        self._known = ReadCache[list[Effect] | None]()
        self._lines = 0

    def effects(
        self, view: View, method: Method, node: Id, envelope: FrozenEnvelope
    ) -> list[Effect] | None:
        """The effects of an arrival, or None if they cannot be told."""
        return self._known.result(envelope, view, partial(self._try, method, node, envelope))

    def _try(
        self, method: Method, node: Id, envelope: FrozenEnvelope, view: View
    ) -> list[Effect] | None:
        proxies, tracer = self._audited.proxies, sys.gettrace()
        cached, self._lines = dict(proxies.cached), 0
        self._plain.proxies.cached.clear()
        try:
            sys.settrace(self._count_lines)
            effects = self._plain.effects(view, method, node, envelope)
            sys.settrace(tracer)
            # Only the finding that a handler does nothing can hide a bug, and so needs an audit.
            if any(any(each.result) for each in effects):
                return effects
            return self._audited.effects(view, method, node, envelope)
        except (SpecError, _TooLong):  # an error is raised again if a run does get here
            return None
        finally:
            sys.settrace(tracer)
            proxies.cached = cached

    def _count_lines(self, frame: FrameType, event: str, _: object) -> Any:
        self._lines += event == "line"
        if self._lines > _MOST_LINES:
            raise _TooLong
        return self._count_lines if is_user_file(frame.f_code.co_filename) else None
