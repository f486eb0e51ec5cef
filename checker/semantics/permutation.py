"""Permutations of node ids, applied to values and states. Symmetry reduction is built on them."""

from collections.abc import Mapping
from operator import attrgetter

from checker.language.ids import Id
from checker.language.network import Contents, FrozenEnvelope
from checker.language.system import LocalState, System
from checker.language.values import Frozen
from checker.semantics.call import Write
from checker.semantics.runner import Effect
from checker.semantics.states import State


class Permutation:
    """A permutation of nodes. `moves` maps each id that it changes to that id's image.

    Each method returns the image of what it is given.
    """

    def __init__(self, system: System, moves: Mapping[Id, Id]) -> None:
        self._system, self._moves = system, moves
        self._images: dict[Frozen, Frozen] = {}  # of the parts of values, which recur
        self._envelopes: dict[FrozenEnvelope, FrozenEnvelope] = {}

    def inverse(self) -> "Permutation":
        return Permutation(self._system, {image: id for id, image in self._moves.items()})

    def component(self, component: int) -> int:
        ids = self._system.ids
        if component >= len(ids):
            return component
        return self._moves.get(ids[component], ids[component])._component

    def value(self, frozen: Frozen) -> Frozen:
        kind = type(frozen)
        if kind is tuple or kind is frozenset:
            image = self._images.get(frozen)
            if image is None:
                image = self._images[frozen] = kind(map(self.value, frozen))
            return image
        return self._moves.get(frozen, frozen) if kind is Id else frozen

    def local_state(self, component: int, local_state: LocalState) -> LocalState:
        if component != self._system.partition_component:
            return tuple(map(self.value, local_state))
        components = range(len(self._system.ids))
        split = sum(1 << self.component(at) for at in components if local_state[0] >> at & 1)
        if split & 1:  # node 0 is always on side 0, so the sides are swapped
            split ^= (1 << len(components)) - 1
        return (split,)

    def contents(self, contents: Contents) -> Contents:
        return self._system.network.contents(map(self.value, contents))

    def envelope(self, envelope: FrozenEnvelope) -> FrozenEnvelope:
        image = self._envelopes.get(envelope)
        if image is None:
            sender, to = map(self.component, envelope.channel)
            image = self._envelopes[envelope] = FrozenEnvelope(
                sender, to, self.value(envelope.message)
            )
        return image

    def effect(self, effect: Effect) -> Effect:
        """The image of what an effect does. Its choices are left out."""
        writes = [
            Write(self.component(at), index, self.local_state(at, (value,))[0])
            for at, index, value in effect.writes
        ]
        sends = tuple(sorted(map(self.envelope, effect.sends), key=attrgetter("channel")))
        return Effect(tuple(writes), sends, effect.spends, error=effect.error)

    def state(self, state: State) -> State:
        move = self.component
        local_states = {move(k): self.local_state(k, x) for k, x in enumerate(state.local_states)}
        channels = {(move(a), move(b)): self.contents(x) for (a, b), x in state.channels}
        in_order = tuple(local_states[at] for at in range(len(local_states)))
        return State(in_order, tuple(sorted(channels.items())), state.spent)
