"""The sizes in a state that may grow without bound: numbers, lengths and numbers of messages."""

from collections.abc import Iterable, Iterator
from enum import Enum
from typing import NamedTuple, TypeAlias

from checker.language.network import Channel
from checker.language.system import System
from checker.language.values import Frozen

_LARGEST_FLOAT = 1e300


class Unit(Enum):
    """What is measured of a value."""

    NUMBER = "the largest number in it"
    LENGTH = "the length of its longest part"
    MESSAGES = "how many a channel holds"


class Quantity(NamedTuple):
    """One measure of a field, a message or a channel, for all the nodes of a role."""

    name: str
    unit: Unit


Sizes: TypeAlias = Iterator[tuple[Quantity, int]]


def of_value(name: str, value: Frozen) -> Sizes:
    number = length = 0
    stack = [value]
    while stack:
        kind = type(item := stack.pop())
        if kind is int:
            number = max(number, abs(item))
        elif kind is tuple and item and item[0] is float:
            number = max(number, int(min(_LARGEST_FLOAT, abs(float.fromhex(item[1])))))
        elif kind in (tuple, frozenset):
            length = max(length, len(item) - (kind is tuple))
            stack += item
        elif kind in (str, bytes):
            length = max(length, len(item))
    yield Quantity(name, Unit.NUMBER), number
    yield Quantity(name, Unit.LENGTH), length


def of_channel(system: System, channel: Channel, held: int, messages: Iterable[Frozen]) -> Sizes:
    """The sizes of a channel that holds so many messages, and of some of those."""
    ends = " to ".join(system.role_of[end].label for end in channel)
    yield Quantity(f"the channel from {ends}", Unit.MESSAGES), held
    for message in messages:
        yield from of_value(f"a value in the message {message[0].__name__}", message)
