"""Checks one history against one model, and withdraws a verdict that rests on a guess."""

import shlex
from copy import copy
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from checker.language.errors import Location, SpecError
from checker.language.show import show
from checker.limits.interrupts import Deadline
from checker.runs.results import Verdict
from checker.verifier.builder import MOST_FINDINGS, JudgedPart, ResultBuilder
from checker.verifier.formats.jepsen import keys
from checker.verifier.formats.jepsen.catalog import search_space
from checker.verifier.formats.jepsen.explain import RULE, excerpt, failed_write, failure
from checker.verifier.formats.jepsen.models import SequentialModel, UnsupportedOperation
from checker.verifier.formats.jepsen.reader import History
from checker.verifier.formats.jepsen.search import Exhausted, LinearizationSearch
from checker.verifier.formats.jepsen.user_model import UserModel
from checker.verifier.formats.jepsen.values import Operation, frozen, written
from checker.verifier.options import VerifyOptions
from checker.verifier.result import Excerpt, Finding

MAX_STATES = 5_000_000  # for one key, and 100 more for each of its operations
UNSET: Any = object()  # as the initial value, for the model's own
_MOST_INITIALS = 32  # other initial values that are tried
_MOST_EXPLAINED = 100  # keys, as each may take a pass over all the failed operations
_WHICH = "Say which is right: --independent or --no-independent"
_SPLIT = "Each value is taken as [key value], and each key is judged apart."
_UNSPLIT = "Each value was taken as [key value]. If the model takes pairs, give --no-independent."


class SearchBudget:
    """The limit on the states of each key's search, and on the time of all searches together."""

    def __init__(self, options: VerifyOptions) -> None:
        self._options, self._deadline = options, Deadline(options.timeout)
        self._left, self.reason = 0, ""

    def renew(self, operations: int) -> None:
        self._left = self._options.max_states or MAX_STATES + 100 * operations
        self.reason = f"{self._left:,} states; raise --max-states"

    def spend(self, work: int) -> bool:
        """Count some work, and return whether the search may go on."""
        self._left -= work
        if self._deadline.reason:
            self._left, self.reason = -1, f"{self._options.timeout:g} s"
        return self._left >= 0


class _KeyFinding(NamedTuple):
    """What is wrong with the operations on one key."""

    finding: Finding
    excerpt: Excerpt | None
    operations: list[Operation]  # of its key
    failed: Operation | None = None  # the failed write that explains it


class HistoryCheck:
    """The check of one history against one model."""

    def __init__(
        self,
        history: History,
        model: SequentialModel,
        initial: Any,
        budget: SearchBudget,
        weaker: SequentialModel | None = None,
    ) -> None:
        """`weaker` is a model that allows more, and that the history may just as well be of."""
        self._weaker = weaker
        self._history, self._model, self._budget = history, model, budget
        self._is_initial_given = initial is not UNSET
        self._initial = initial if self._is_initial_given else model.initial

    def report(self, builder: ResultBuilder, part: JudgedPart, independent: bool | None) -> None:
        """Search each key, and put the findings in the part and the notes in the builder."""
        model, operations, file = self._model, self._history.operations, self._history.file
        is_split = keys.has_keys(model, operations, file) if independent is None else independent
        if is_split:
            operations = keys.take_keys(operations, file)
        try:
            found = self._search(operations)
        except SpecError as error:
            if is_split and independent is None and isinstance(model, UserModel):
                raise SpecError(f"{error.message} {_UNSPLIT}", error.location) from None
            raise
        if not self._is_initial_given:
            found = self._doubt_initial(found)
        if self._weaker and _verdict(found) is Verdict.VIOLATED:
            found = self._doubt_model(found, self._weaker, operations)
        self._describe(builder, operations, is_split)
        if independent is None and not is_split and self._differs_by_key(operations, found):
            part.unchecked[RULE] = f"the values of {file} may be [key value]. {_WHICH}"
            doubt = f"It may be possible if each value is [key value]. {_WHICH}."
            found = [_doubted(each, doubt) for each in found]
        found = sorted(found, key=_rank)[:MOST_FINDINGS]
        part.findings = [each.finding for each in found]
        part.excerpts = [x.excerpt._replace(finding=at) for at, x in enumerate(found) if x.excerpt]

    def _describe(
        self, builder: ResultBuilder, operations: list[Operation], is_split: bool
    ) -> None:
        """Note how the history was read, and which operations had no part in the search."""
        model = self._model
        initial = show(self._initial) if isinstance(model, UserModel) else written(self._initial)
        builder.notes.append(f"The model is {model.name}, starting from {initial}.")
        if is_split:
            builder.notes.append(_SPLIT)
        writes = (op for op in operations if op.f in model.writes and op.argument is not None)
        if changed := next((op for op in writes if op.value != op.argument), None):
            builder.notes.append(
                f"At {Location(self._history.file, changed.end_line)}, a {changed.f} completes "
                "with another value than it was invoked with. The completion's value counts."
            )
        unsure = [op for op in operations if op.completed is None]
        builder.ignored["failed operations"] += sum(op.failed is not None for op in unsure)
        open_ = (op for op in unsure if op.failed is None)
        builder.ignored["reads with no result"] += sum(model.call(op) is None for op in open_)

    def _search(self, operations: list[Operation]) -> list[_KeyFinding]:
        """Return what is wrong with each key: violations first, and the earliest of them first."""
        file, model, found = self._history.file, self._model, []
        failed = [op for op in operations if op.failed is not None]
        live = [op for op in operations if op.failed is None]
        model.prepare(operations)
        _expect_fit(file, model, live)
        failed_on: dict[Any, list[Operation]] = {}
        for op in failed:
            failed_on.setdefault(frozen(op.key), []).append(op)
        for group in model.split(live):
            try:
                outcome = self._searcher(group, self._initial).dead_end()
            except Exhausted as stop:
                message = f"The search gave up at {stop.op}, after {self._budget.reason}."
                line, entry = stop.op.end_line, stop.op.completed
                doubt = Finding(RULE, Verdict.INCONCLUSIVE, file, line, message, entry=entry)
                found.append(_KeyFinding(doubt, None, group))
                continue
            if outcome:
                suspects = failed_on.get(frozen(group[0].key), [])
                is_explained = len(found) < _MOST_EXPLAINED
                cause = failed_write(model, outcome, group, suspects) if is_explained else None
                finding = failure(self._history, model, outcome, group, cause)
                picture = excerpt(file, model, outcome, group, cause)
                found.append(_KeyFinding(finding, picture, group, cause))
        return sorted(found, key=_rank)

    def _searcher(self, operations: list[Operation], initial: Any) -> LinearizationSearch:
        self._budget.renew(len(operations))
        return LinearizationSearch(
            search_space(self._model, initial, operations), self._budget.spend
        )

    def _doubt_initial(self, found: list[_KeyFinding]) -> list[_KeyFinding]:
        """Make a violation inconclusive if another initial value would remove it.

        One violation that stays is enough for the verdict, so the later ones are not tried.
        """
        for at, each in enumerate(found):
            if each.finding.verdict is not Verdict.VIOLATED:
                break
            if not (doubt := self._better_initial(each.operations)):
                break
            if each.failed and each.failed.f != "cas":  # a cas fails all the time, and shows little
                found[at] = _detailed(each, doubt)
                break
            found[at] = _doubted(each, doubt)
        return found

    def _doubt_model(
        self, found: list[_KeyFinding], weaker: SequentialModel, operations: list[Operation]
    ) -> list[_KeyFinding]:
        """Return the violations of the weaker model, or if it has none, make these inconclusive.

        The first operation that this model forbids may be one that the weaker model allows.
        """
        check = HistoryCheck(self._history, weaker, self._initial, self._budget)
        others = check._search(operations)
        if not self._is_initial_given:
            others = check._doubt_initial(others)
        if _verdict(others) is Verdict.VIOLATED:
            detail = (
                f"This is by the model {weaker.name}, which allows more than {self._model.name}."
            )
            return [_detailed(each, detail) for each in others]
        doubt = (
            f"It {'may be' if others else 'is'} possible in another model. "
            f"Say which is right: --model {self._model.name} or --model {weaker.name}."
        )
        return [_doubted(x, doubt) if x.finding.verdict is Verdict.VIOLATED else x for x in found]

    def _better_initial(self, operations: list[Operation]) -> str | None:
        """Return a sentence that names an initial value from which the operations may be valid."""
        for other in islice(self._model.other_initials(operations), _MOST_INITIALS):
            try:
                if self._searcher(operations, other).dead_end():
                    continue
                verb = "is"
            except Exhausted:
                verb = "may be"
            default, better = (shlex.quote(written(x)) for x in (self._initial, other))
            return (
                f"It {verb} possible from another initial value. "
                f"Say which is right: --initial {default} or --initial {better}."
            )
        return None

    def _differs_by_key(self, operations: list[Operation], found: list[_KeyFinding]) -> bool:
        """Return whether the values could be [key value] after all, with another verdict."""
        if not keys.could_have_keys(operations):
            return False
        try:
            other = self._search(keys.take_keys(list(map(copy, operations)), self._history.file))
        except SpecError:
            return False
        return _verdict(other) is not _verdict(found)


def _verdict(found: list[_KeyFinding]) -> Verdict:
    return min(found, key=_rank).finding.verdict if found else Verdict.HOLDS


def _doubted(found: _KeyFinding, doubt: str) -> _KeyFinding:
    message = f"{found.finding.message} {doubt}"
    finding = replace(found.finding, verdict=Verdict.INCONCLUSIVE, message=message)
    return found._replace(finding=finding)


def _detailed(found: _KeyFinding, detail: str) -> _KeyFinding:
    return found._replace(finding=replace(found.finding, details=(*found.finding.details, detail)))


def _rank(found: _KeyFinding) -> tuple[bool, int]:
    return found.finding.verdict is not Verdict.VIOLATED, found.finding.entry or 0


def _expect_fit(file: str, model: SequentialModel, operations: list[Operation]) -> None:
    for op in operations:
        if model.fs and op.f not in model.fs:
            message = f"The model {model.name} has no {op.f[:40]}, only {', '.join(model.fs)}."
            raise SpecError(message, Location(file, op.line))
        try:
            model.call(op)
        except UnsupportedOperation as problem:
            line = op.line if op.completed is None else op.end_line
            raise SpecError(str(problem), Location(file, line)) from None
