"""What a proof is about: a spec with its bug, its fixed settings and its lemmas."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

from checker.language.lemmas import Lemmas
from checker.language.spec import Spec
from checker.language.system import System


@dataclass(frozen=True)
class Subject:
    """The settings that are `given` are fixed, and the others may have any value."""

    name: str
    spec: type[Spec]
    bug: str | None
    given: Mapping[str, Any]
    lemmas: Lemmas
    defaults: Mapping[str, Any] = field(default_factory=dict)  # in place of the spec's own

    def resize(self, changes: Mapping[str, Any]) -> System:
        """The system with some settings changed."""
        return System(self.spec, {**self.defaults, **self.given, **changes}, self.bug, self.lemmas)

    def with_lemmas(self, module: ModuleType) -> "Subject":
        return replace(self, lemmas=Lemmas([*self.lemmas.modules, module]))

    def with_a_node_each(self) -> "Subject":
        """Gives a node to each role that has none by default, so that its properties are listed."""
        system = self.resize({})
        empty = (role.name for role in system.roles if not role.ids)
        least = {name: 1 for name in empty if name in system.settings and system.settings[name].max}
        return replace(self, defaults=least)
