"""Runs the user's own step function as a model, and reports its mistakes."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from checker.language.errors import Location, SpecError, explain, function_location
from checker.language.show import show
from checker.language.values import Frozen, UnsupportedValue, snapshot, thaw
from checker.verifier.formats.jepsen.models import ModelCall, SequentialModel, States
from checker.verifier.formats.jepsen.values import (
    Operation,
    Word,
    as_plain,
    confusable,
    frozen,
    written,
)

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_SIGNATURES = "must take (state, f, value) or (state, f, value, process)."


class UserModel(SequentialModel):
    """The user's `step(state, f, value)` or `step(state, f, value, process)`.

    A call is (f, process, argument), followed by the result if that is known. Its process is None
    unless the function takes one, so that otherwise equal operations stay interchangeable.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.name = function, getattr(function, "__name__", "The model")
        self._kept: set[Word] = set()
        self._process_parameter = self._find_process_parameter()

    def _find_process_parameter(self) -> inspect.Parameter | None:
        """Return the parameter that is named process, or else a fourth that has no default."""
        try:
            parameters = inspect.signature(self._function, follow_wrapped=False).parameters
        except ValueError:  # as for a built-in function
            raise self._refusal(_SIGNATURES) from None
        if any(each.kind is each.VAR_POSITIONAL for each in parameters.values()):
            parameters = inspect.signature(self._function).parameters  # beneath a decorator
        extra = [x for x in parameters.values() if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]
        extra = [x for at, x in enumerate(extra) if at >= 3 or x.kind is x.KEYWORD_ONLY]
        wanted = [each for each in extra if each.name == "process" or each.default is each.empty]
        # In an earlier place, a parameter named process would silently get the value.
        if len(wanted) > 1 or ("process" in parameters and parameters["process"] not in wanted):
            raise self._refusal(_SIGNATURES)
        return wanted[0] if wanted else None

    def prepare(self, operations: list[Operation]) -> None:
        self._kept = confusable(x for op in operations for x in (op.argument, op.result))

    def call(self, op: Operation) -> ModelCall:
        process: int | str | None = None
        if self._process_parameter:
            process = int(op.process) if _INTEGER.fullmatch(op.process) else op.process
        values = [op.argument] if op.completed is None else [op.argument, op.result]
        return op.f, process, *(frozen(as_plain(each, self._kept)) for each in values)

    def open_call(self, f: str, process: Frozen, value: Frozen) -> ModelCall:
        """Return a call of a spec's own values, whose result is not known yet."""
        return f, process if self._process_parameter else None, value

    def start(self, initial: Any, calls: Sequence[ModelCall]) -> Any:
        return snapshot(as_plain(initial, self._kept))

    def seen(self, read: ModelCall, write: ModelCall, state: Any) -> set[Hashable]:
        return {read[3]} & {write[2]} - {None, read[2]}

    def show(self, state: Any) -> str:
        return written(thaw(state)) if self._kept else show(thaw(state))

    def step(self, state: Any, call: ModelCall) -> States:
        outcomes = self.outcomes(state, call)
        if call[3:]:
            outcomes = [each for each in outcomes if is_same_result(each[1], call[3])]
        return tuple(dict.fromkeys(after for after, _ in outcomes))

    def outcomes(self, state: Any, call: ModelCall) -> list[tuple[Hashable, Hashable]]:
        """Return each next state with its result, whatever result the call has."""
        outcomes, again = (self._outcomes(state, call) for _ in range(2))
        if outcomes != again and set(outcomes) != set(again):
            raise self._refusal(
                "gave two different results from the same state. It must be pure. "
                "To allow several outcomes, return a list of them all."
            )
        return outcomes

    def _outcomes(self, state: Any, call: ModelCall) -> list[tuple[Hashable, Hashable]]:
        """Return each next state with its result. A tuple is one outcome, whatever is in it."""
        returned = self._run(state, call)
        if type(returned) is not list:
            if returned is not None and not _is_outcome(returned):
                forms = "(state, result), a list of such tuples, or None"
                raise self._refusal(f"returned {show(returned)}, and not {forms}.")
            returned = [returned] if returned else []
        for each in returned:
            if not _is_outcome(each):
                raise self._refusal(
                    f"returned a list that holds {show(each)}. A list is the possible outcomes, "
                    "and each outcome is a tuple (state, result)."
                )
        try:
            return [(snapshot(after), snapshot(result)) for after, result in returned]
        except UnsupportedValue as problem:
            raise self._refusal(f"returned {problem}") from None

    def _run(self, state: Any, call: ModelCall) -> Any:
        arguments, keywords = [thaw(state), call[0], thaw(call[2])], {}
        if parameter := self._process_parameter:
            if parameter.kind is parameter.KEYWORD_ONLY or parameter.default is not parameter.empty:
                keywords[parameter.name] = thaw(call[1])
            else:
                arguments.append(thaw(call[1]))
        try:
            return self._function(*arguments, **keywords)
        except (Exception, SystemExit) as error:
            raise explain(error, self.name, _location(self._function)) from None

    def _refusal(self, problem: str) -> SpecError:
        return SpecError(f"{self.name} {problem}", _location(self._function))


def _location(function: Callable[..., Any]) -> Location | None:
    """Return where a model is defined, which may be a partial function or a callable object."""
    while isinstance(function, functools.partial):
        function = function.func
    for each in (function, type(function).__call__):
        if hasattr(inspect.unwrap(each), "__code__"):
            return function_location(each)
    return None


def _is_outcome(value: Any) -> bool:
    return type(value) is tuple and len(value) == 2


def is_same_result(first: Frozen, second: Frozen) -> bool:
    return bool(_loose(thaw(first)) == _loose(thaw(second)))


def _loose(value: Any) -> Any:
    """Return a value for comparison, in which a list equals a tuple but True differs from 1."""
    if isinstance(value, list | tuple):
        return tuple(map(_loose, value))
    if isinstance(value, dict):
        return dict, frozenset((_loose(key), _loose(item)) for key, item in value.items())
    if isinstance(value, set | frozenset):
        return frozenset(map(_loose, value))
    if dataclasses.is_dataclass(value):
        return snapshot(value)
    return (bool, value) if type(value) is bool else value
