"""A sampling profiler, which finds the step or property that another thread is working on."""

import time
import traceback
from collections import Counter, defaultdict
from types import FrameType

from checker.language.errors import Location, is_user_file
from checker.language.schema import Method

ENDLESS = 3.0  # seconds after which a call that has not returned is named
_LONGEST_GAP = 0.5  # seconds; after a longer one between two samples, the process may have slept
# A function of ours with such a parameter runs, audits or traces the method that it is given.
_PARAMETERS = frozenset({"method", "prop", "call"})


class Profiler:
    """Charges the time between two samples to the method that the second one finds."""

    def __init__(self) -> None:
        self.seconds: defaultdict[Method, float] = defaultdict(float)
        self.lines: defaultdict[Method, Counter[Location]] = defaultdict(Counter)  # of samples
        self.endless: set[Method] = set()  # that have been named
        self._sampled = time.monotonic()
        # The frame is kept, and not its id, since the next call is likely to get the same address.
        self._call: FrameType | None = None
        self._in_call = 0.0  # seconds

    def sample(self, innermost: FrameType | None) -> str | None:
        """Takes a sample of a stack. Returns a note, once, about a call that does not end."""
        before, self._sampled = self._sampled, time.monotonic()
        gap = self._sampled - before
        method, frames = _at_work(innermost) if innermost else (None, [])
        call = frames[0][0] if frames else None
        self._in_call = self._in_call + min(gap, _LONGEST_GAP) if call is self._call else 0.0
        self._call = call
        if method:
            self.seconds[method] += gap
        if not (method and frames):
            return None
        frame, line = frames[-1]
        where = Location(frame.f_code.co_filename, line)
        self.lines[method][where] += 1
        if self._in_call < ENDLESS or method in self.endless:
            return None
        self.endless.add(method)
        return (
            f"{where}: one call of {method.title} has run for {self._in_call:.0f} s, and is now at "
            "this line. Look for a loop that never ends. To wait, a step uses self.require(...)."
        )


def _at_work(innermost: FrameType) -> tuple[Method | None, list[tuple[FrameType, int]]]:
    """The method that a stack is working on, and the frames of its code from the outside in."""
    method: Method | None = None
    frames: list[tuple[FrameType, int]] = []
    for frame, line in reversed(list(traceback.walk_stack(innermost))):
        file = frame.f_code.co_filename
        if method and (is_user_file(file) or file == method.location.file):  # it may be installed
            frames.append((frame, line))
        elif not (frames or is_user_file(file)):
            method = _given_to(frame) or method
    return method, frames


def _given_to(frame: FrameType) -> Method | None:
    """The method among a frame's arguments: alone, first in a tuple, or as an attribute."""
    code = frame.f_code
    for name in _PARAMETERS.intersection(code.co_varnames[: code.co_argcount]):
        value = frame.f_locals.get(name)
        value = value[0] if type(value) is tuple and value else getattr(value, "method", value)
        if isinstance(value, Method):
            return value
    return None
