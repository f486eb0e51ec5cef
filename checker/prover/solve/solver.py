"""The calls to Z3."""

import contextlib
import queue
import re
import threading
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import z3

from checker.limits.interrupts import Deadline

_GRACE = 1.0  # seconds past its limit after which a query is abandoned
_HEAD_START = 0.05  # seconds. Most queries take less, so that no second one is started.
# Z3 instantiates quantifiers on the terms that it deems relevant, or on all. Each way settles
# in milliseconds some queries that the other never does. Without quantifiers, 0 is the faster.
_RELEVANCIES = (2, 0)
_SYMBOL = re.compile(r"[^\s()]+")


class Query:
    """One script in a Z3 context of its own, so that an answer does not depend on earlier ones.

    Z3 works in another thread, so that the caller's thread can take Ctrl-C, or give up on Z3.
    Frequent calls go to Z3's C functions, since its Python wrappers take longer than a small query.
    """

    def __init__(
        self, script: str, seed: int, memory: int | None = None, relevancy: int = 0
    ) -> None:
        self._context = z3.Context()
        self._solver = z3.SimpleSolver(ctx=self._context)
        self._solver.set(random_seed=seed % 2**32, ctrl_c=False, relevancy=relevancy)
        if memory:  # in bytes, of which Z3 counts megabytes in 32 bits
            self._solver.set(max_memory=min(-(-memory >> 20) or 1, 2**31))
        self._solver.from_string(script)
        self._constants: dict[str, Any] = {}
        self._worker: threading.Thread | None = None
        self._is_done = False

    def tune_for_small_numbers(self) -> None:
        """Takes Z3's older arithmetic, which is twice as fast where numbers are mostly names."""
        self._solver.set("arith.solver", 2, "arith.propagate_eqs", False)

    def add(self, lines: Sequence[str]) -> None:
        """Continues the script. Z3 keeps what it has learned."""
        self._solver.from_string("\n".join(lines))

    def check(self, seconds: float, assumptions: Sequence[str] = ()) -> str:
        """Returns "unsat", "sat" or "unknown"."""
        answers: queue.Queue[str] = queue.Queue()
        try:
            self.start(answers, seconds, assumptions)
            return _wait(answers, seconds + _GRACE) or "unknown"
        finally:
            self.stop()

    def start(
        self, answers: "queue.Queue[str]", seconds: float, assumptions: Sequence[str] = ()
    ) -> None:
        literals = [self._constant(name, bool) for name in assumptions]
        self._solver.set(timeout=max(1, int(seconds * 1000)))
        self._is_done = False
        self._worker = threading.Thread(target=self._ask, args=(answers, literals), daemon=True)
        self._worker.start()

    def _ask(self, answers: "queue.Queue[str]", literals: list[Any]) -> None:
        try:
            array = (z3.Ast * len(literals))(*literals)
            code = z3.Z3_solver_check_assumptions(
                self._context.ref(), self._solver.solver, len(literals), array
            )
            answer = str(z3.CheckSatResult(code))
        except z3.Z3Exception:  # such as running out of memory
            answer = "unknown"
        self._is_done = True
        answers.put(answer)

    def stop(self) -> None:
        """Interrupts Z3 until it stops, since an interrupt before it has begun is lost."""
        deadline = Deadline(_GRACE)
        while self._worker and self._worker.is_alive() and deadline.left > 0:
            if not self._is_done:
                self._context.interrupt()
            self._worker.join(0.01)

    def values(self, numbers: Sequence[str], truths: Sequence[str]) -> dict[str, int | bool]:
        """The values of these integer and Boolean constants in the model, after "sat"."""
        model, context = self._solver.model(), self._context.ref()
        found: dict[str, int | bool] = dict.fromkeys(numbers, 0) | dict.fromkeys(truths, False)
        for name, default in found.items():
            declaration = z3.Z3_get_app_decl(context, self._constant(name, type(default)))
            if not (value := z3.Z3_model_get_const_interp(context, model.model, declaration)):
                continue
            if type(default) is bool:
                found[name] = z3.Z3_get_bool_value(context, value) == z3.Z3_L_TRUE
            else:  # by way of Decimal, since `int` refuses a text of over 4,300 digits
                found[name] = int(Decimal(z3.Z3_get_numeral_string(context, value)))
        return found

    def _constant(self, name: str, type: type) -> Any:
        if name not in self._constants:
            self._constants[name] = (z3.Bool if type is bool else z3.Int)(name, self._context)
        return self._constants[name].ast

    def core(self) -> list[str]:
        """Some of the assumptions that suffice for the answer "unsat"."""
        return _SYMBOL.findall(self._solver.unsat_core().sexpr())[1:]  # the first word is a tag


def race(script: str, seed: int, seconds: float, threads: int, memory: int | None) -> str:
    """Runs Z3 with each relevancy setting, and returns the first answer that is not "unknown"."""
    if threads < len(_RELEVANCIES):
        share = seconds / len(_RELEVANCIES)
        in_turn = (Query(script, seed, memory, each).check(share) for each in _RELEVANCIES)
        return next((answer for answer in in_turn if answer != "unknown"), "unknown")
    answers: queue.Queue[str] = queue.Queue()
    queries: list[Query] = []
    heard = 0
    try:
        for relevancy in _RELEVANCIES:
            queries.append(Query(script, seed, memory, relevancy))
            queries[-1].start(answers, seconds)
            patience = _HEAD_START if len(queries) == 1 else seconds + _GRACE
            while heard < len(queries) and (answer := _wait(answers, patience)):
                if answer != "unknown":
                    return answer
                heard += 1
        return "unknown"
    finally:
        for query in queries:
            query.stop()


def _wait(answers: "queue.Queue[str]", seconds: float) -> str | None:
    """Waits for an answer in short slices, so that Ctrl-C is noticed between them."""
    deadline = Deadline(seconds)
    while (left := deadline.left) > 0:
        with contextlib.suppress(queue.Empty):
            return answers.get(timeout=min(left, 0.1))
    return None


def version() -> str:
    return f"Z3 {z3.get_version_string()}"
