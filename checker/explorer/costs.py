"""Says which steps and properties a slow check has spent its time on, and why."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from checker.explorer.metering import Tallies, Tally
from checker.explorer.result import Cost
from checker.language.schema import Method
from checker.limits.profiler import ENDLESS
from checker.limits.watchdog import Watchdog

SLOW = 5.0  # seconds from which a result has costs
LONG = 10.0  # and from which a running check names its costliest method
_IN_ALL, _EACH = 0.3, 0.1  # the least shares of the time: of all methods, and of any but the first
_MOST_NAMED = 3  # methods, and inputs of each
_MANY_EVALUATIONS, _MANY_BRANCHES, _MANY_ORDERS = 1_000, 30, 4
_SLOW_CALL = 0.0005  # seconds, which is some twenty times the usual


class _Cause(NamedTuple):
    """One reason why a method is costly, and what to do about it."""

    name: str
    why: str
    remedy: str


class Costs:
    """Joins the watchdog's samples with the runners' tallies, while the search may still run."""

    def __init__(self, watchdog: Watchdog, refused: Callable[[Method], str | None]) -> None:
        """`refused` says why a method is not traced, if it cannot be."""
        self.tallies: Tallies = defaultdict(Tally)
        self._watchdog, self._refused = watchdog, refused
        self._has_advised = False

    def advise(self) -> None:
        """Gives a long check one hint, which names its costliest method so far."""
        if not self._has_advised and self._watchdog.seconds >= LONG:
            for cost in self.costliest()[:1]:
                self._has_advised = True
                self._watchdog.advise(str(cost))

    def costliest(self) -> tuple[Cost, ...]:
        """The costliest methods in order. There are none if the check was fast, or they were."""
        total, sampled = self._watchdog.seconds, self._watchdog.profiler.seconds
        # Samples include the traces. But they miss short calls between two calls of the kernel,
        # since the watchdog tends to get the GIL when the kernel lets go of it.
        spent = {x: max(sampled[x], tally.seconds) for x, tally in list(self.tallies.items())}
        if total < SLOW or sum(spent.values()) < _IN_ALL * total:
            return ()
        ranked = sorted(spent, key=spent.__getitem__, reverse=True)[:_MOST_NAMED]
        named = ranked[:1] + [each for each in ranked[1:] if spent[each] >= _EACH * total]
        return tuple(self._cost(each, spent[each], total) for each in named)

    def _cost(self, method: Method, seconds: float, total: float) -> Cost:
        tally, location = self.tallies[method], method.location
        causes = list(self._causes(method, tally))
        return Cost(
            name=method.title,
            kind=method.kind.value,
            file=location.file,
            line=location.line,
            seconds=round(seconds, 3),
            share=round(seconds / total, 3),
            evaluations=tally.evaluations,
            causes=tuple(each.name for each in causes),
            why=" ".join(each.why for each in causes),
            remedy=" ".join(each.remedy for each in causes),
        )

    def _causes(self, method: Method, tally: Tally) -> Iterator[_Cause]:
        causes = list(self._of_one_evaluation(method, tally))
        yield from causes
        if causes and tally.evaluations < _MANY_EVALUATIONS:
            return
        yield _Cause(
            "combinations",
            f"It runs again for each new combination of what it reads{_chiefly(tally.variety())}.",
            "Let it read less, split it into parts that each read less, or use a smaller model.",
        )
        if reason := self._refused(method):
            yield _Cause(
                "untraced",
                f"It could not be traced, as it {reason}, so it depends on whole fields.",
                "If it can be written without that, it depends only on the parts that it uses.",
            )

    def _of_one_evaluation(self, method: Method, tally: Tally) -> Iterator[_Cause]:
        profiler, samples = self._watchdog.profiler, max(tally.samples, 1)
        lines = profiler.lines[method].most_common(1)
        where = "".join(f", most often at {line.short}" for line, _ in lines)
        if method in profiler.endless:
            yield _Cause(
                "slow_call",
                f"One call of it ran for over {ENDLESS:g} s{where}.",
                "Look there for a loop that never ends, or make that code faster.",
            )
        elif (call := tally.call_seconds / max(tally.branches, samples)) >= _SLOW_CALL:
            yield _Cause(
                "slow_call",
                f"One call of it takes {1000 * call:,.1f} ms{where}.",
                "Make that code faster, or move what needs no state into a constant.",
            )
        if (branches := tally.branches // samples) >= _MANY_BRANCHES:
            yield _Cause(
                "branches",
                f"It has about {branches:,} branches from one state, and each runs it anew.",
                "Filter the options before choose, or make each choice in a step of its own.",
            )
        if (orders := tally.audits // samples) >= _MANY_ORDERS:
            yield _Cause(
                "orders",
                f"Its audit tries about {orders:,} orders of a set in each evaluation.",
                "Go over sorted(...) in place of the set.",
            )


def _chiefly(variety: Counter[str]) -> str:
    """Names the inputs that vary at least half as much as the one that varies most."""
    top = (+variety).most_common(_MOST_NAMED)
    names = [name for name, bits in top if 2 * bits >= top[0][1]]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    return listed and f", chiefly {listed}"
