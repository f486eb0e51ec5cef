"""The operations and values of a history: how they are compared, shown, and given to a model."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from checker.language.show import in_order, printable, show
from checker.language.values import Frozen, unordered_snapshot


class Word(NamedTuple):
    """An EDN value that Python has no plain type for: a keyword, a symbol, a decimal and so on."""

    text: str  # in its one canonical spelling, such as :a
    plain: str | float  # the nearest Python value, such as "a"


class Tagged(NamedTuple):
    """An element with a tag. A map that is a key or in a set is its pairs, with the tag MAP."""

    tag: str
    value: Any


MAP = "map"
_OWN_FORM = frozenset({int, str, type(None)})


def frozen(value: Any) -> Frozen:
    """Return a hashable form that is equal for two values exactly if EDN calls them equal."""
    return value if type(value) in _OWN_FORM else unordered_snapshot(value)


def as_member(value: Any) -> Any:
    """Return the value in a form that can be a key, or a member of a set."""
    if type(value) is dict:
        return Tagged(MAP, frozenset((key, as_member(item)) for key, item in value.items()))
    if type(value) is Tagged:
        return Tagged(value.tag, as_member(value.value))
    return tuple(map(as_member, value)) if type(value) is list else value


def is_pair(value: Any) -> bool:
    return type(value) is list and len(value) == 2


def name_of(value: Any) -> str:
    """Return the name that a keyword or a string stands for, as in :type :ok or "type": ":ok"."""
    return str(value.plain) if type(value) is Word else str(value).removeprefix(":")


def written(value: Any) -> str:
    """Return the value in EDN, safe to print."""
    match value:
        case None:
            return "nil"
        case bool():
            return str(value).lower()
        case Word():
            return printable(value.text)
        case Tagged() if value.tag == MAP:
            return written(dict(in_order(value.value)))
        case Tagged():
            return f"{printable(value.tag)} {written(value.value)}"
        case list() | tuple():
            return f"[{' '.join(map(written, value))}]"
        case frozenset():
            return f"#{{{' '.join(map(written, in_order(value)))}}}"
        case dict():
            return "{" + ", ".join(f"{written(k)} {written(v)}" for k, v in value.items()) + "}"
    return show(value)


def as_plain(value: Any, kept: Collection[Word]) -> Any:
    """Return the value with no tags, and with each word that is not `kept` as its Python value."""
    match value:
        case Word():
            return value if value in kept else value.plain
        case Tagged():
            return as_plain(value.value, kept)
        case dict() if type(value) is dict:
            return {as_plain(key, kept): as_plain(item, kept) for key, item in value.items()}
        case _ if type(value) in (list, tuple, frozenset):
            return type(value)(as_plain(item, kept) for item in value)
    return value


def confusable(values: Iterable[Any]) -> set[Word]:
    """Return the words whose Python value is also that of something else, as with :a and "a"."""
    meanings: dict[str | float, set[Any]] = {}
    for atom in _atoms(values):
        meanings.setdefault(atom.plain if type(atom) is Word else atom, set()).add(atom)
    return {x for each in meanings.values() if len(each) > 1 for x in each if type(x) is Word}


def _atoms(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if type(value) in (Word, str, float):
            yield value
        elif isinstance(value, list | tuple | frozenset | dict):
            yield from _atoms(value.items() if isinstance(value, dict) else value)


UNINVOKED = -1  # where an operation begins that lacks its invocation: at any time before


@dataclass(eq=False, slots=True)
class Operation:
    """An invocation together with its completion, if it has one."""

    process: str
    f: str
    argument: Any  # the value of its invocation
    value: Any  # that of its completion if it is :ok and has one, or else the argument
    key: Any
    invoked: int  # an entry's index
    line: int
    result: Any = None  # the value of its completion, of whatever type
    completed: int | None = None  # if it is known to have taken effect
    failed: int | None = None  # if it is known not to
    end_line: int = 0

    def precedes(self, other: "Operation") -> bool:
        """Return whether this is known to have taken effect before the other was invoked."""
        return self.completed is not None and self.completed < other.invoked

    def __str__(self) -> str:
        is_known = self.completed is not None
        text = self.f
        if self.value is not None or (is_known and self.f in ("read", "get", "write", "dequeue")):
            text += f" {written(self.value)[:200]}"
        if self.key is not None:
            text += f" on {written(self.key)[:200]}"
        if is_known:
            return text
        return f"{text}, {'outcome unknown' if self.failed is None else 'which fails'}"
