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
    """Runs a handler for a bounded time, and audits it only if it does nothing.

    An audit remembers what it has seen, and may raise an error only once. So once `is_suspect`, an
    error from any audit says nothing of the spec, and only a new runner without probes can tell.
    """

    def __init__(self, runner: Runner) -> None:
        self._audited, self._plain = runner, Runner(runner.system)
        self._known = ReadCache[list[Effect] | None]()
        self._lines, self.is_suspect = 0, False

    def effects(
        self, view: View, method: Method, node: Id, envelope: FrozenEnvelope
    ) -> list[Effect] | None:
        """The effects of an arrival, or None if they cannot be told."""
        return self._known.result(envelope, view, partial(self._try, method, node, envelope))

    def _try(
        self, method: Method, node: Id, envelope: FrozenEnvelope, view: View
    ) -> list[Effect] | None:
        tracer, self._lines = sys.gettrace(), 0
        self._plain.proxies.cached.clear()
        try:
            sys.settrace(self._count_lines)
            effects = self._plain.effects(view, method, node, envelope)
        except (SpecError, _TooLong):  # an error is raised again if a run does get here
            return None
        finally:
            sys.settrace(tracer)
        # Only the finding that a handler does nothing can hide a bug, and so needs an audit.
        if not all(each.is_idle for each in effects):
            return effects
        # The audit of a cached method compares its results in all the states that it has seen.
        was_suspect, self.is_suspect = self.is_suspect or bool(self._plain.proxies.cached), True
        effects = self._audited.effects(view, method, node, envelope)
        self.is_suspect = was_suspect
        return effects

    def _count_lines(self, frame: FrameType, event: str, _: object) -> Any:
        self._lines += event == "line"
        if self._lines > _MOST_LINES:
            raise _TooLong
        return self._count_lines if is_user_file(frame.f_code.co_filename) else None
