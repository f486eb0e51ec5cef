"""What makes one partial search differ from the others."""

from collections.abc import Collection
from dataclasses import dataclass
from random import Random
from typing import Literal

from checker.language.system import FAULT_BUDGETS, System
from checker.semantics.steps import FAULTS, Label, Steps

# Whose values make a key: those of all nodes together, those of each node alone, or those of all
# nodes with the whole local state of each.
Scope = Literal["all", "each", "all and each"]
# Which states come first among the equally novel. A beam keeps to successors of its last batch.
Order = Literal["oldest", "newest", "random", "beam"]
_SCOPES: tuple[Scope, ...] = "all", "all", "all", "each", "all and each"
_ORDERS: tuple[Order, ...] = "oldest", "newest", "random", "beam"
# The states that a search may store grow with each turn, up to a limit that bounds its memory.
_FIRST_STATES, _GROWTH, _MOST_STATES = 2_000, 1.25, 4_000_000
_FIRST_PATIENCE, _PATIENT_TURNS = 4, 20  # patience grows by one in so many turns
_ONLY_VISIBLE = 0.65  # the share of the keys that have only fields of nodes which a property reads
_TIGHT_TURNS, _STILL_TIGHT = 4, 0.2  # each bound is mostly tightened at first, and later this often
_SWITCHING_OFF = 0.2  # the share of the searches that lack some steps


@dataclass(frozen=True)
class Strategy:
    """The bounds and the order of one partial search. By default it is breadth first."""

    budgets: tuple[int, ...]  # what a run may spend of each
    mail: int | None = None  # the most messages that a channel may gain
    switched_off: frozenset[Label] = frozenset()
    states: int = _FIRST_STATES  # that it may store
    fields: frozenset[str] = frozenset()  # the titles of those that make a state's key
    patience: int = 64  # it ends once no state is left that is less stale than this
    scope: Scope = "all"
    order: Order = "oldest"
    batch: int = _FIRST_STATES  # states at first; a small one follows the order, but costs more
    seed: int = 0


def draw(steps: Steps, visible: Collection[str], turn: int, rng: Random) -> Strategy:
    """A random strategy. An early turn gets a small search, within tight bounds."""
    system = steps.system
    tightness = max(_STILL_TIGHT, 1 / (1 + turn / _TIGHT_TURNS) - _STILL_TIGHT)
    # Without one of the spec's own budgets, a run is more often useless than without a fault.
    least = [0 if at < len(FAULT_BUDGETS) else 1 for at in range(len(system.budgets))]
    budgets = [
        min(total, low + int(rng.expovariate(1))) if rng.random() < tightness else total
        for low, total in zip(least, system.budgets, strict=True)
    ]
    optional = [x for x in steps.labels if x.kind != "receive" and x.kind not in FAULTS]
    is_lacking = len(optional) > 1 and rng.random() < _SWITCHING_OFF
    most = min(_FIRST_STATES * _GROWTH ** min(turn, 100), _MOST_STATES)
    order = rng.choice(_ORDERS)
    return Strategy(
        budgets=tuple(budgets),
        mail=rng.choice((1, 2, 3)) if rng.random() < 0.5 else None,
        switched_off=frozenset(rng.sample(optional, 1 + len(optional) // 5) if is_lacking else ()),
        states=max(int(most / 4 ** rng.random()), _FIRST_STATES),
        fields=_draw_fields(system, visible, rng),
        patience=_FIRST_PATIENCE + turn // _PATIENT_TURNS + rng.randrange(4),
        scope=rng.choice(_SCOPES),
        order=order,
        batch=rng.choice((4, 16)) if order == "beam" else 32,
        seed=rng.getrandbits(32),
    )


def _draw_fields(system: System, visible: Collection[str], rng: Random) -> frozenset[str]:
    titles = dict.fromkeys(
        system.field_title(component, index)
        for component in range(system.partition_component)
        for index, field in enumerate(system.fields(component))
        if field.name != "crashed" or system.values["crashes"]
    )
    # A key of visible fields gets the search to the situations that the properties tell apart.
    is_plain = rng.random() < _ONLY_VISIBLE and not titles.keys().isdisjoint(visible)
    wanted = [title for title in titles if title in visible or not is_plain]
    return frozenset(rng.sample(wanted, min(rng.choice((1, 2, 2, 3, 3)), len(wanted))))
