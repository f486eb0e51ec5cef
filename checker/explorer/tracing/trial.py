"""Decides whether tracing pays for one step or property.

A trace costs several evaluations, and is worth it only if its path serves many states. So at first
the diagram is only built on the side, within a small share of the time. Each miss of the decision
tree then shows whether the diagram would have had the answer.
"""

from dataclasses import dataclass

# The share of the evaluations' time that may go to traces on the side. It is larger once the
# diagram answers a fifth of the misses.
_SHARE, _SHARE_IF_PROMISING = 0.1, 1.0
_REWRITE = 0.02  # seconds that it takes to rewrite a small spec, which must be earned first
_RECENT = 32  # misses, which the averages are mostly about
_HOPELESS = 0.97  # of the misses, if so many are new to the diagram too
_MARGIN = 0.8  # of the cost of the evaluations, which the traces must stay under


@dataclass
class Allowance:
    """Seconds that any of some trials may spend before their evaluations have earned them time."""

    seconds: float


class Trial:
    """The costs of one step or property, in seconds."""

    def __init__(self, head_start: Allowance) -> None:
        self._head_start, self._earned = head_start, -_REWRITE
        self._evaluation = self._trace = 0.0
        self._traces = 0
        self._new = 1.0  # the share of the tree's misses that the diagram misses too

    @property
    def may_trace(self) -> bool:
        return self._earned > 0 or self._has_head_start

    @property
    def _has_head_start(self) -> bool:
        """It is lost by a diagram that answers next to nothing after its first traces."""
        return self._head_start.seconds > 0 and (self._traces < _RECENT or self._new < _HOPELESS)

    @property
    def is_won(self) -> bool:
        """A pause in one evaluation must not be enough, so the diagram has to answer some too."""
        return self._new < _MARGIN and self._new * self._trace < _MARGIN * self._evaluation

    def note_evaluation(self, seconds: float, is_new: bool) -> None:
        self._earned += seconds * (_SHARE_IF_PROMISING if self._new < 0.8 else _SHARE)
        self._evaluation += (seconds - self._evaluation) / _RECENT
        self._new += (is_new - self._new) / _RECENT

    def note_trace(self, seconds: float) -> None:
        self._traces += 1
        if self._has_head_start:
            self._head_start.seconds -= seconds
        else:
            self._earned -= seconds
        # The first trace also rewrites the spec's code, so a quick one soon outweighs a slow one.
        weight = 2 if seconds < self._trace / 4 else _RECENT if self._trace else 1
        self._trace += (seconds - self._trace) / weight
