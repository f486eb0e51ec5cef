"""Gives the steps of one run weights of its own, so that runs differ more than by chance.

Each kind of step gets a random weight, as in swarm testing. One node at a time is also slow, and
a step that changes something may make its own node the slow one, like a change point in
probabilistic concurrency testing (PCT).
"""

from collections.abc import Sequence

from checker.semantics.steps import Steps
from checker.simulator.branching import Rng
from checker.simulator.run import RandomStep
from checker.simulator.state import Candidate

_SPREAD = 50  # the greatest ratio between the weights of two kinds of step
_SLOW_HANDLERS = 0.1  # the share of handlers that get a weight; the others have the greatest
_SLOW_MESSAGE, _SLOW_ACTION = 0.002, 0.02  # factors for the steps of the slow node
_CHANGE_POINTS = 0.25  # the share of the kinds of step that are likely to make their node slow
_LIKELY, _UNLIKELY = 0.8, 0.02
_MOST_DRAWS = 64


class VariedWeights:
    """Draws the steps of one run."""

    def __init__(self, steps: Steps, rng: Rng) -> None:
        self._rng, labels = rng, steps.labels
        self._slow = int(2 * len(steps.system.ids) * rng())  # at first, half the runs have none
        self._weights = {
            x: 1 if x.kind == "receive" and rng() > _SLOW_HANDLERS else _SPREAD ** -rng()
            for x in labels
        }
        self._chances = {x: _LIKELY if rng() < _CHANGE_POINTS else _UNLIKELY for x in labels}

    def draw(self, awake: Sequence[Candidate]) -> int:
        """The position of a candidate, by rejection sampling, which costs the same at any size.

        If all are rejected for long, the one that came nearest is taken.
        """
        rng, slow, best, nearest = self._rng, self._slow, 0, 0.0
        for _ in range(min(_MOST_DRAWS, 8 * len(awake) - 8)):
            each = awake[at := int(rng() * len(awake))]
            weight = self._weights.get(each.label, 1)
            if each.envelope:
                weight *= _SLOW_MESSAGE if slow in each.envelope.channel else 1
            elif each.node and each.node._component == slow:
                weight *= _SLOW_ACTION
            if (ratio := weight / (1 - rng())) >= 1:
                return at
            if ratio > nearest:
                best, nearest = at, ratio
        return best

    def note(self, step: RandomStep) -> None:
        node = step.candidate.node
        if node and step.effect.writes and self._rng() < self._chances.get(step.label, 0):
            self._slow = node._component
