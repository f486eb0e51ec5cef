"""Decides whether tracing pays for one step or property.

A trace costs several evaluations, and is worth it only if its path serves many states. So at first
the diagram is only built on the side, within a small share of the time. Each miss of the decision
tree then shows whether the diagram would have had the answer.
"""

SHARE = 0.15  # of the time of the evaluations, that may go to traces on the side
_RECENT = 32  # misses, which the averages are mostly about
_MARGIN = 0.8  # of the cost of the evaluations, which the traces must stay under


class Trial:
    """The costs of one step or property, in seconds."""

    def __init__(self, allowance: float) -> None:
        """Traces may take so long before any evaluation has earned them time."""
        self._allowance = allowance
        self._evaluation = self._trace = 0.0
        self._new = 1.0  # the share of the tree's misses that the diagram misses too

    @property
    def may_trace(self) -> bool:
        return self._allowance > 0

    @property
    def is_won(self) -> bool:
        return 0 < self._new * self._trace < _MARGIN * self._evaluation

    def note_evaluation(self, seconds: float, is_new: bool) -> None:
        self._allowance += SHARE * seconds
        self._evaluation += (seconds - self._evaluation) / _RECENT
        self._new += (is_new - self._new) / _RECENT

    def note_trace(self, seconds: float) -> None:
        self._allowance -= seconds
        # The first trace also rewrites the spec's code, so a quick one soon outweighs a slow one.
        weight = 2 if seconds < self._trace / 4 else _RECENT if self._trace else 1
        self._trace += (seconds - self._trace) / weight
