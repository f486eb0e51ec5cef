"""Saves the state of the interpreter, so that code can be run on trial and then be undone."""

from copy import copy

from checker.prover.translate.python.execution import Executor
from checker.prover.translate.python.frames import Frame


class Checkpoint:
    """The executor, its state, its loops and its running frame, as they were at one point."""

    def __init__(self, ex: Executor, frame: Frame) -> None:
        holders = ex, ex.state, frame, *frame.jumps, *ex.loops, *(x.accesses for x in ex.loops)
        self._saved = [(holder, _copied(vars(holder))) for holder in holders]

    def restore(self) -> None:
        for holder, attributes in self._saved:
            vars(holder).update(_copied(attributes))


def _copied(attributes: dict[str, object]) -> dict[str, object]:
    return {
        name: copy(value) if type(value) in (list, set, dict) else value
        for name, value in attributes.items()
    }
