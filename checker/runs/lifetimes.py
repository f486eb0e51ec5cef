"""Follows each message of a run from its send to the step with which it leaves the network."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from checker.language.network import Channel, FrozenEnvelope, Network
from checker.language.system import System
from checker.semantics.faults import is_dropped
from checker.semantics.states import State, Transition
from checker.semantics.steps import LOSS

E = TypeVar("E")


@dataclass(eq=False)
class Lifetime(Generic[E]):
    """What became of one message. Steps count from 1 here, and 0 is the start."""

    envelope: E
    sent: int
    taken: tuple[int, ...] = ()  # the steps that receive, lose or drop it
    gone: int | None = None  # the step with which it leaves the network
    is_dropped: bool = False  # by that step's send to a node that is down for good


_InFlight = tuple[Lifetime[FrozenEnvelope], ...]  # in one channel, in the order of sending


def lifetimes(
    system: System, start: State, path: Sequence[Transition]
) -> list[Lifetime[FrozenEnvelope]]:
    """The lifetime of every message of a run, in the order of their sends."""
    found: list[Lifetime[FrozenEnvelope]] = []
    channels = defaultdict[Channel, _InFlight](tuple)

    def keep_only(channel: Channel, left: _InFlight, number: int, is_drop: bool = False) -> None:
        for each in set(channels[channel]).difference(left):
            each.gone, each.is_dropped = number, is_drop
        channels[channel] = left

    def add(sends: Sequence[FrozenEnvelope], state: State, number: int) -> None:
        for send in sends:
            found.append(Lifetime(send, number))
            ahead = channels[send.channel]
            channels[send.channel] = (*ahead, found[-1])
            # A counterexample to induction may begin with mail from before a crash.
            if number and is_dropped(system, state, send):
                keep_only(send.channel, system.network.after_dropped_send(ahead), number, True)

    state = start
    add(start.messages(object, None, None), state, 0)
    for number, transition in enumerate(path, 1):
        if taken := transition.taken:
            lifetime, left = _take(system.network, channels[taken.channel], transition)
            lifetime.taken += (number,)
            keep_only(taken.channel, left, number)
        add(transition.effect.sends, state, number)
        state = transition.target or state
    return found


def _take(
    network: Network, in_flight: _InFlight, transition: Transition
) -> tuple[Lifetime[FrozenEnvelope], _InFlight]:
    """The message that a step takes, and those that it leaves.

    Of equal messages it takes the oldest that is not yet taken, if that leaves the right contents.
    """
    equal = [at for at, each in enumerate(in_flight) if each.envelope == transition.taken]
    for at in sorted(equal, key=lambda at: bool(in_flight[at].taken)):
        if transition.label != LOSS:
            left = network.after_arrival(in_flight, at)
        elif network.is_set:  # all its copies are one message
            left = tuple(each for each in in_flight if each.envelope != transition.taken)
        else:
            left = network.after_loss(in_flight, at)
        if not network.keeps_order or tuple(x.envelope.message for x in left) == transition.rest:
            break
    return in_flight[at], left
