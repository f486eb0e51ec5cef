"""A spec's settings: role sizes, budgets, parameters, network and faults."""

import shlex
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from types import SimpleNamespace
from typing import Any, Literal

from checker.language.declare import Declaration, FieldKind
from checker.language.errors import SpecError, class_location, explain, suggest_or_list
from checker.language.hints import field_type, union_members
from checker.language.schema import BUILT_IN, UNSET, read_fields
from checker.language.spec import Budget, Role, Spec

MAX_ROLE_SIZE = 10_000
MAX_BUDGET = 1_000_000_000
_NOUNS = {int: "a whole number", float: "a number", str: "text", bool: "True or False"}
_SWITCH = {"on": True, "true": True, "off": False, "false": False}


def flag(name: str) -> str:
    """The command-line flag of a setting: `max_terms` gives `--max-terms`."""
    return "--" + name.replace("_", "-")


def as_typed(value: Any) -> str:
    """A setting's value as one would type it."""
    if isinstance(value, Enum):
        return value.name.lower().replace("_", "-")
    if isinstance(value, tuple):
        return ",".join(map(as_typed, value)) or "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    return "none" if value is None else str(value)


def set_flag(name: str, value: Any) -> str:
    """The words that give a setting this value, in any command and whatever its name."""
    return "--set " + shlex.quote(f"{name}={as_typed(value)}")


@dataclass(frozen=True)
class Setting:
    """One value that a flag or a keyword can set, with its type, its default and its limits."""

    name: str
    kind: FieldKind
    default: Any
    help: str
    type: type
    choices: Mapping[str, Any] | None = None
    many: bool = False
    optional: bool = False
    min: float | None = None
    max: float | None = None

    @property
    def is_switch(self) -> bool:
        return self.type is bool and not self.many

    def accept(self, value: Any) -> Any:
        """Check a value from Python, or parse one from the command line."""
        if self.optional and (value is None or value == "none"):
            return None
        if not self.many:
            return self._accept_one(value)
        if isinstance(value, str):
            value = [] if value == "none" else value.replace(",", " ").split()
        if not isinstance(value, list | tuple):
            raise self._refusal("a list", value)
        return tuple(map(self._accept_one, value))

    def _accept_one(self, value: Any) -> Any:
        if self.choices is not None:
            return self._pick(self.choices, value)
        if isinstance(value, str) and self.type in (int, float):
            try:
                value = self.type(value)
            except ValueError:
                raise self._refusal(_NOUNS[self.type], value) from None
        if isinstance(value, str) and self.type is bool:
            if value.lower() not in _SWITCH:
                raise self._refusal("on or off", value)
            value = _SWITCH[value.lower()]
        if self.type is float and type(value) is int:
            value = float(value)
        if type(value) is not self.type:
            raise self._refusal(_NOUNS[self.type], value)
        number: Any = value
        if self.min is not None and not number >= self.min:
            raise self._refusal(f"at least {self.min:,}", value)
        if self.max is not None and not number <= self.max:
            raise self._refusal(f"at most {self.max:,}", value)
        return value

    def _pick(self, choices: Mapping[str, Any], value: Any) -> Any:
        for name, choice in choices.items():
            if value == name or (type(value) is type(choice) and value == choice):
                return choice
        hint = suggest_or_list(str(value), choices)
        raise SpecError(f"The setting {self.name} cannot be {value!r}.{hint}")

    def _refusal(self, wanted: str, value: Any) -> SpecError:
        return SpecError(f"The setting {self.name} must be {wanted}, not {value!r}.")


def read_settings(spec: type[Spec]) -> dict[str, Setting]:
    """What can be set from outside, with defaults that have been checked."""
    settings = {}
    for name, declared in read_fields(spec).items():
        is_derived = declared.kind is FieldKind.ROLE and callable(declared.default)
        if is_derived or declared.kind in (FieldKind.SHARED, FieldKind.GHOST, FieldKind.HISTORY):
            continue
        try:
            setting = settings[name] = _setting(spec, name, declared)
            setting.accept(setting.default)
        except SpecError as error:
            location = error.location or class_location(spec, name)
            raise SpecError(f"{spec.__name__}.{name}: {error.message}", location) from None
    return settings


def choose_values(settings: Mapping[str, Setting], given: Mapping[str, Any]) -> dict[str, Any]:
    """The value of every setting: the given one, once checked, or else its default."""
    for name in given:
        if name not in settings:
            raise SpecError(f"There is no setting {name}.{suggest_or_list(name, settings)}")
    return {name: each.accept(given.get(name, each.default)) for name, each in settings.items()}


def derived_size(
    spec: type[Spec], name: str, declared: Declaration, values: Mapping[str, Any]
) -> int:
    """The size of a role that is a function of the settings."""
    try:
        size = declared.default(SimpleNamespace(**values))
    except Exception as error:
        raise explain(error, f"The size of {name}", class_location(spec, name)) from None
    most = min(declared.max or MAX_ROLE_SIZE, MAX_ROLE_SIZE)
    if type(size) is not int or not (declared.min or 0) <= size <= most:
        raise SpecError(
            f"The size of {name} must be from {declared.min} to {most:,}, not {size!r}.",
            class_location(spec, name),
        )
    return size


def _setting(spec: type[Spec], name: str, declared: Declaration) -> Setting:
    kind, default, help = declared.kind, declared.default, declared.help
    if name in BUILT_IN:  # only its default can change
        return _parameter(name, default, declared, field_type(Spec, name))
    if kind is FieldKind.ROLE:
        most = min(declared.max or MAX_ROLE_SIZE, MAX_ROLE_SIZE)
        return Setting(name, kind, default, help, int, min=max(declared.min or 0, 0), max=most)
    if kind is FieldKind.BUDGET:
        return Setting(name, kind, default, help, int, min=0, max=MAX_BUDGET)
    hint = field_type(spec, name) or type(default)
    if Role in (hint, typing.get_origin(hint)) or hint is Budget:
        raise SpecError(f"Give it a value such as {'budget' if hint is Budget else 'role'}(3).")
    if default is UNSET:
        raise SpecError("A parameter needs a default.")
    return _parameter(name, default, declared, hint)


def _parameter(name: str, default: Any, declared: Declaration, hint: Any) -> Setting:
    members = [member for member in union_members(hint) if member is not type(None)]
    optional = len(members) < len(union_members(hint))
    item = members[0] if len(members) == 1 else None
    many = typing.get_origin(item) is tuple and typing.get_args(item)[1:] == (...,)
    if many:
        item = typing.get_args(item)[0]
    choices = _choices(item)
    if choices is None and item not in _NOUNS:
        raise SpecError(
            "A parameter is a bool, int, float, str, Literal, enum or tuple[int, ...]. "
            "For state that changes, use shared(...)."
        )
    caps = [cap for cap in (declared.max, declared.limit) if cap is not None]
    most = MAX_BUDGET if name in BUILT_IN and item is int else min(caps, default=None)
    if item not in (int, float) and (declared.min, most) != (None, None):
        raise SpecError("Only a number can have a min or a max.")
    kind = str if choices or item is None else item
    return Setting(
        name, FieldKind.PARAMETER, default, declared.help, kind, choices, many, optional,
        declared.min, most,
    )  # fmt: skip


def _choices(hint: Any) -> dict[str, Any] | None:
    if typing.get_origin(hint) is Literal:
        return {str(choice): choice for choice in typing.get_args(hint)}
    if isinstance(hint, type) and issubclass(hint, Enum):
        return {as_typed(member): member for member in hint}
    return None
