"""Takes some steps out of their groups, so that each can have a diagram of its own."""

from collections.abc import Callable
from typing import TypeAlias

from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import Method
from checker.semantics.reads import View
from checker.semantics.steps import LabelledEffect, Steps

StepCall: TypeAlias = tuple[Method, Id | None, FrozenEnvelope | None]  # its node and its message


class DeferringSteps(Steps):
    """Steps that leave some methods out of their effects, and note them in `deferred` instead."""

    def __init__(self, steps: Steps, is_deferred: Callable[[Method, Id | None], bool]) -> None:
        super().__init__(steps.runner)
        self._is_deferred = is_deferred
        self.deferred: list[StepCall] = []

    def run(
        self, view: View, method: Method, id: Id | None, envelope: FrozenEnvelope | None = None
    ) -> list[LabelledEffect]:
        if not self._is_deferred(method, id):
            return super().run(view, method, id, envelope)
        self.deferred.append((method, id, envelope))
        return []
