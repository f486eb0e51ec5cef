"""Counts what the evaluations of each step and property do, so that a slow check can say why."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

from checker.audit.assumptions import Assumptions
from checker.audit.caching import CachingRunner
from checker.language.declare import MethodKind
from checker.language.network import FrozenEnvelope
from checker.language.schema import Method
from checker.language.system import System
from checker.language.values import Frozen
from checker.semantics.call import Call
from checker.semantics.reads import View
from checker.semantics.runner import Effect

T = TypeVar("T")
_GAP = 16  # evaluations between two samples. It widens as they go on.


@dataclass
class Tally:
    """The work on one method. An evaluation runs its code as written, and then for the audits."""

    evaluations: int = 0
    seconds: float = 0.0
    next_sample: int = 0
    # The other fields are about the few evaluations that were samples.
    samples: int = 0
    audits: int = 0  # runs of the instrumented code, each through all of its branches
    branches: int = 0  # of a step as it is written
    call_seconds: float = 0.0  # in the code as it is written
    # The hashes of the values that were read, by the input's name and by which one of that name.
    inputs: dict[tuple[str, Hashable], set[int]] = field(default_factory=dict)

    def variety(self) -> Counter[str]:
        """The bits that it takes to tell apart the values of each input, over all its nodes."""
        bits: defaultdict[str, float] = defaultdict(float)
        for (name, _), values in list(self.inputs.items()):
            bits[name] += math.log2(len(values) or 1)
        return Counter({name: round(each) for name, each in bits.items()})

    def note(self, name: str, which: Hashable, value: Hashable) -> None:
        self.inputs.setdefault((name, which), set()).add(hash(value))


Tallies: TypeAlias = defaultdict[Method, Tally]


class _SampledView(NamedTuple):
    """A view that tells a tally what a call reads of another view."""

    view: View
    call: Call
    tally: Tally

    def field(self, component: int, index: int) -> Frozen:
        value, actor = self.view.field(component, index), self.call.actor
        # Each node has evaluations of its own, so its own field is one input for all of them.
        which = None if actor and actor._component == component else component
        self.tally.note(self.call.system.field_title(component, index), which, value)
        return value

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        found = self.view.messages(kind, sender, to)
        self.tally.note(f"the {kind.__name__} messages in flight", (sender, to), tuple(found))
        return found


class _SampledCall(Call):
    """A call that tells a tally of itself and of its inputs. A subclass sets the tally."""

    tally: ClassVar[Tally]

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.view = _SampledView(self.view, self, self.tally)
        self.tally.branches += self.is_step

    def load_message(self, frozen: Frozen) -> Any:
        if self.method.kind is MethodKind.HANDLER and not self.sends:
            self.tally.note(f"the message {frozen[0].__name__}", None, frozen)
        return super().load_message(frozen)


class MeteredRunner(CachingRunner):
    """A runner that keeps a tally for each method."""

    def __init__(self, system: System, assumptions: Assumptions, tallies: Tallies) -> None:
        super().__init__(system, assumptions)
        self._tallies = tallies
        self._sampled: Any = type("Call", (_SampledCall,), {})

    def effects_of_choices(self, view: View, method: Method, *more: Any) -> list[Effect] | None:
        self._tallies[method].evaluations += 1
        return super().effects_of_choices(view, method, *more)

    def _run_once(self, method: Method, run: Callable[[type[Call]], T]) -> T:
        return self._metered(super()._run_once, method, run)

    def _audit(self, method: Method, run: Callable[[type[Call]], T], *more: Any) -> T:
        return self._metered(super()._audit, method, run, *more)

    def _metered(
        self,
        evaluate: Callable[..., Any],
        method: Method,
        run: Callable[[type[Call]], T],
        *more: Any,
    ) -> T:
        tally = self._tallies[method]
        tally.evaluations += 1
        if tally.evaluations >= tally.next_sample:
            tally.next_sample = tally.evaluations + _GAP + tally.evaluations // _GAP
            run = partial(self._sample, tally, run)
        started = perf_counter()
        result: T = evaluate(method, run, *more)
        tally.seconds += perf_counter() - started
        return result

    def _sample(self, tally: Tally, run: Callable[[type[Call]], T], call_type: type[Call]) -> T:
        if call_type is not Call:
            tally.audits += 1
            return run(call_type)
        tally.samples += 1
        self._sampled.tally, started = tally, perf_counter()
        result = run(self._sampled)
        tally.call_seconds += perf_counter() - started
        return result
