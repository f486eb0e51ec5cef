"""What makes one partial search differ from the others."""

from collections.abc import Collection
from dataclasses import dataclass
from random import Random
from typing import Literal

from checker.language.system import FAULT_BUDGETS
from checker.semantics.steps import FAULTS, Label, Steps

# Each search may store a little more than the one before, up to a limit that bounds its memory.
_FIRST_STATES, _GROWTH, _MOST_STATES = 2_000, 1.25, 4_000_000
_VISIBLE = 6  # how many times as likely a field is drawn, if a property reads it
_TIGHT_TURNS = 4  # at this turn, a bound is as likely to be tightened as it will ever stay


@dataclass(frozen=True)
class Strategy:
    """The bounds and the order of one partial search."""

    seed: int
    states: int  # that it may store
    fields: frozenset[str]  # by whose values a state is novel, under their titles
    by_node: bool  # a state is also novel if one node's local state is, beside those values
    order: Literal["oldest", "newest", "random"]  # among states that are equally novel
    budgets: tuple[int, ...]  # what a run may spend of each
    mail: int | None  # the most messages that a channel may gain
    switched_off: frozenset[Label]


def draw(steps: Steps, visible: Collection[str], turn: int, rng: Random) -> Strategy:
    """A random strategy. An early turn gets a small search, within tight bounds."""
    system = steps.system
    components = range(system.partition_component)
    titles = {system.field_title(x, at): None for x in components for at in _own(steps, x)}
    weights = [_VISIBLE if each in visible else 1 for each in titles]
    fields = rng.choices(list(titles), weights, k=rng.choice((1, 1, 2, 3, 4))) if titles else []
    tightness = max(0.25, 1 / (1 + turn / _TIGHT_TURNS) - 0.25)
    # Lacking one of the spec's own budgets, a run is more often useless than lacking a fault.
    least = [0 if at < len(FAULT_BUDGETS) else min(x, 1) for at, x in enumerate(system.budgets)]
    budgets = [
        min(total, low + int(rng.expovariate(1))) if rng.random() < tightness else total
        for low, total in zip(least, system.budgets, strict=True)
    ]
    optional = [x for x in steps.labels if x.kind != "receive" and x.kind not in FAULTS]
    is_swarm = len(optional) > 1 and rng.random() < 0.25
    return Strategy(
        seed=rng.getrandbits(32),
        states=int(min(_FIRST_STATES * _GROWTH ** min(turn, 100), _MOST_STATES)),
        fields=frozenset(fields),
        by_node=rng.random() < 0.5,
        order=rng.choice(("oldest", "oldest", "newest", "random")),
        budgets=tuple(budgets),
        mail=rng.choice((1, 2, 3)) if rng.random() < 0.5 else None,
        switched_off=frozenset(rng.sample(optional, 1 + len(optional) // 5) if is_swarm else ()),
    )


def _own(steps: Steps, component: int) -> range:
    """The indexes of a component's fields, without a crash flag that never changes."""
    system = steps.system
    is_constant = component < len(system.ids) and not system.values["crashes"]
    return range(is_constant, len(system.fields(component)))
