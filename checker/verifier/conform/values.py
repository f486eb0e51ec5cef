"""Compares JSON from a trace with the frozen values of a spec, and writes values as such JSON."""

import dataclasses
import json
import re
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Any

from checker.language.ids import Id
from checker.language.show import show
from checker.language.values import Frozen, UnsupportedValue, snapshot, thaw
from checker.runs.json_values import json_value
from checker.verifier.conform.derived import DerivedValues
from checker.verifier.conform.names import NodeNames
from checker.verifier.log.events import brief


@cache
def real_fields(cls: Any) -> dict[str, int]:
    """Return the index in a frozen record of each field that is not a ghost."""
    if dataclasses.is_dataclass(cls):
        fields = enumerate(dataclasses.fields(cls), 1)
        return {field.name: at for at, field in fields if not field.metadata.get("ghost")}
    return {name: at for at, name in enumerate(getattr(cls, "_fields", ()), 1)}


def _is_record(cls: type) -> bool:
    return hasattr(cls, "__dataclass_fields__") or hasattr(cls, "_fields")


def unboxed(fields: Collection[str], data: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return the type that an object names, or `...`, and its fields, even if under "fields"."""
    box = data.get("fields")
    if isinstance(box, dict) and ("fields" not in fields or "type" in data):
        outer = {key: item for key, item in data.items() if key not in ("type", "fields")}
        return data.get("type", ...), outer | box
    return ... if "type" in fields else data.get("type", ...), data


def _is_misnamed(cls: Any, data: Any) -> bool:
    """Return whether an object lacks a field and has an unknown key, which may be that field."""
    if not isinstance(data, dict):
        return False
    fields = real_fields(cls)
    given, declared = unboxed(fields, data)[1].keys(), getattr(cls, "__dataclass_fields__", fields)
    return not given >= fields.keys() and not given <= {*declared, "type"}


class Matcher:
    """Decides whether JSON describes a spec's value. An object may leave fields out."""

    def __init__(
        self, names: NodeNames, derived: DerivedValues = lambda _: {}, is_untyped: bool = False
    ) -> None:
        """Make a matcher. With `is_untyped`, the log does not tell text from other values."""
        self._names, self._derived, self._is_untyped = names, derived, is_untyped
        self.ids = names.system.ids
        self.saw_partial = False  # some record had a field left out

    def same(self, frozen: Frozen, data: Any) -> bool:
        kind = type(frozen)
        if kind is int or kind is str or frozen is None:
            is_equal = frozen == data and type(data) is not bool
            return is_equal or (self._is_untyped and _is_spelt(frozen, data))
        if kind is Id:
            return self._is_named(frozen, data)
        if kind is not tuple:
            return _same_atom(frozen, data)
        cls = frozen[0]
        if cls is bool or cls is float or issubclass(cls, Enum):
            value = thaw(frozen)
            return _same_atom(value, data) or (self._is_untyped and _is_spelt(value, data))
        if _is_record(cls) and not isinstance(data, list):
            return self.difference(frozen, data) is None and not _is_misnamed(cls, data)
        if issubclass(cls, dict):
            return self._same_entries(frozen[2 if cls is defaultdict else 1 :], data)
        if not isinstance(data, list) or dataclasses.is_dataclass(cls):
            return False
        if cls in (set, frozenset):
            return self._same_members(list(frozen[1]), data)
        items = frozen[2 if cls is deque else 1 :]
        return len(items) == len(data) and all(map(self.same, items, data))

    def is_option(self, option: Any, data: Any) -> bool:
        """Return whether JSON may name an option of a `choose`. Any may if it is not plain data."""
        try:
            return self.same(snapshot(option), data)
        except UnsupportedValue:
            return True

    def _is_named(self, id: Id, data: Any) -> bool:
        if self._names.aliases:  # The log's numbers are then names, and not positions.
            return type(data) in (int, str) and self._names[str(data)] is id
        if type(data) is int:
            return data == self._names.number(id)
        if type(data) is not str:
            return False
        return self._names[data] is id or data == str(self._names.number(id))

    def difference(self, frozen: Frozen, data: Any) -> str | None:
        """Return the first field of a record that differs, or "type", or None if it matches."""
        cls, fields = frozen[0], real_fields(frozen[0])
        if not isinstance(data, dict):
            self.saw_partial |= bool(fields)
            return None if data == cls.__name__ else "type"
        kind, given = unboxed(fields, data)
        if kind not in (cls.__name__, ...):
            return "type"
        derived = self._derived(cls)
        for name, value in derived.items():
            if name in given and not self.same(value.of_message(frozen), given[name]):
                return name
        for name, at in fields.items():
            if name not in given or name in derived:
                self.saw_partial = True
            elif not self.same(frozen[at], given[name]):
                return name
        return None

    def _same_members(self, members: list[Frozen], data: list[Any]) -> bool:
        if len(members) != len(data):
            return False
        are_atoms = all(type(each) in (int, str) for each in (*members, *data))
        if are_atoms and set(members) == set(data):
            return True
        left = list(members)
        for item in data:
            at = next((at for at, each in enumerate(left) if self.same(each, item)), None)
            if at is None:
                return self.saw_partial and self._can_pair(members, data)
            del left[at]
        return True

    def _can_pair(self, members: list[Frozen], data: list[Any]) -> bool:
        """Return whether members and items have a perfect matching.

        An object that leaves fields out may fit several members, so a greedy match is not enough.
        """
        import networkx  # late, as it is slow to load

        items = dict(enumerate(data, len(members)))
        pairs = [(a, b) for a, x in enumerate(members) for b, y in items.items() if self.same(x, y)]
        return len(networkx.max_weight_matching(networkx.Graph(pairs))) == len(data)

    def _same_entries(self, flat: Sequence[Frozen], data: Any) -> bool:
        pairs = [(tuple, *flat[at : at + 2]) for at in range(0, len(flat), 2)]
        if isinstance(data, dict):  # whose keys are always text
            pairs = [(tuple, _as_key(key), value) for _, key, value in pairs]
            data = [list(item) for item in data.items()]
        return isinstance(data, list) and self._same_members(pairs, data)

    def explain(self, frozen: Frozen, data: Any) -> str:
        """Say how a message differs from its line."""
        name = self.difference(frozen, data)
        if name is None or name == "type":
            return f"the type is another than {frozen[0].__name__}"
        given = unboxed(real_fields(frozen[0]), data)[1]
        derived = self._derived(frozen[0]).get(name)
        actual = derived.of_message(frozen) if derived else frozen[real_fields(frozen[0])[name]]
        value = show(thaw(actual))
        return f"{name} is {brief(given[name])} in the log, but {value} in the spec"


def _as_key(frozen: Frozen) -> Frozen:
    """Return a dict's key as JSON has it, where a number, a bool or None becomes text."""
    is_boxed = type(frozen) is tuple and frozen[0] in (bool, float)
    is_plain = is_boxed or frozen is None or type(frozen) is int
    return json.dumps(thaw(frozen)) if is_plain else frozen


def _is_spelt(value: Any, data: Any) -> bool:
    """Return whether what was parsed from a text is another spelling of a plain value."""
    if type(value) is str:
        return type(data) in (int, float, bool, type(None)) and value == json.dumps(data)
    if type(data) is not str:
        return False
    if type(value) in (int, float):
        return bool(re.fullmatch(r"-?\d{1,99}(\.\d+)?", data)) and Decimal(data) == Decimal(
            str(value)
        )
    return data.lower() in (("none", "nil", "<nil>") if value is None else (str(value).lower(),))


def _same_atom(value: Any, data: Any) -> bool:
    if isinstance(value, Enum):
        return str(written(value)).lower() == str(data).lower()
    return bool(written(value) == data and isinstance(value, bool) == isinstance(data, bool))


def written(value: Any) -> Any:
    """Return a spec's value as a trace has it."""
    return json_value(value, written, _written_record)


def _written_record(record: Any) -> dict[str, Any]:
    cls: Any = type(record)
    fields = {name: written(getattr(record, name)) for name in real_fields(cls)}
    is_clear = fields.keys().isdisjoint(("type", "fields"))
    return {"type": cls.__name__, **(fields if is_clear else {"fields": fields})}
