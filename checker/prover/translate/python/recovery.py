"""The layer of the interpreter that goes on after a refusal, in order to find the other ones.

What it computes after a refusal is never used, since the call that met one is refused as well.
"""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from checker.prover.logic.terms import BOOL, FALSE, fresh
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python.assignments import Assignments
from checker.prover.translate.python.checkpoints import Checkpoint
from checker.prover.translate.python.frames import Jumps, Refused, assigned_names


@dataclass
class Recovery(Assignments):
    """Adds the recovery from a statement that is refused."""

    # A refused statement is not tried again, or a recursion could take exponential time.
    _refused: dict[ast.stmt, OutsideSubset] = field(default_factory=dict)
    _tried: set[ast.stmt] = field(default_factory=set)

    def attempt(self, node: ast.stmt, run: Callable[[ast.stmt], None]) -> None:
        """Runs a statement. If it is refused, this notes why and skips it."""
        self._tried.add(node)
        if not (problem := self._refused.get(node)):
            checkpoint = Checkpoint(self, self.frame)
            try:
                run(node)
                return
            except OutsideSubset as caught:
                problem = self._refused[node] = caught
                self._undo(checkpoint)
        self.refusals.append(problem)
        # To read what the statement would have set is the same refusal, and not a new one.
        unknown = Refused(str(problem), problem)
        self.frame.variables.update(dict.fromkeys(assigned_names([node]), unknown))
        for body in _blocks(node):
            if body[0] not in self._tried:
                self._survey(body)
        if isinstance(node, ast.Return | ast.Raise):
            self.reached = FALSE

    def _survey(self, body: list[ast.stmt]) -> None:
        """Looks for refusals in a block whose header is refused."""
        checkpoint = Checkpoint(self, self.frame)
        self.frame.jumps.append(Jumps())
        with self.under(fresh(BOOL)):
            self.block(body)
        self._undo(checkpoint)

    def _undo(self, checkpoint: Checkpoint) -> None:
        """Keeps the refusals, and the sends, without which their handlers would not be read."""
        kept = self.refusals, self._refused, self._tried, self.sends
        checkpoint.restore()
        self.refusals, self._refused, self._tried, self.sends = kept


def _blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """Yields the blocks of a compound statement that run in its own frame."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return
    for _, value in ast.iter_fields(node):
        if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
            yield value
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.match_case | ast.ExceptHandler):
            yield child.body
