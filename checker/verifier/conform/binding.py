"""Finds the spec that a trace is checked against, from the flags and the trace's header."""

from collections.abc import Mapping
from typing import Any

from checker.audit.purity.impure import refuse_impure_names
from checker.language.bugs import settings_of
from checker.language.errors import SpecError
from checker.language.keywords import merge_settings
from checker.language.lemmas import Lemmas
from checker.language.settings import flag
from checker.language.system import System
from checker.loader import spec_class, spec_name
from checker.specs import LIBRARY
from checker.verifier.conform.typed_log import action_names, step_names
from checker.verifier.options import VerifyOptions


class BoundSpec:
    """A spec with its bug and its settings. The flags override the header."""

    def __init__(self, spec: object, header: Mapping[str, Any], options: VerifyOptions) -> None:
        self._cls, self._prover = spec_class(spec, "verify"), options.prover
        self.name = spec_name(self._cls)
        if header.get("spec", self.name) != self.name:
            header = {}
        self._bug = options.bug or header.get("bug")
        known = settings_of(self._cls, self._bug)
        self.given = merge_settings(known, options.settings, options.keywords)  # by flags
        self.settings = {**header.get("settings", {}), **self.given}
        self.of_header = self.settings.keys() - self.given.keys()
        system = self.system({})
        refuse_impure_names(system.call_graph().uses)  # as results are reused, just as in a check
        self.steps, self.actions = step_names(system), action_names(system)

    def system(self, settings: Mapping[str, Any], lemmas: Lemmas | None = None) -> System:
        """Return a system in which these settings, such as sizes of roles, override the others."""
        return System(self._cls, {**self.settings, **settings}, self._bug, lemmas)

    def is_proved(self, name: str, faults: Mapping[str, Any], seconds: float) -> bool:
        """Return whether the prover shows a property in time, for every run with these faults."""
        prover = self._prover
        return bool(prover and prover(self._cls, self._bug, self.settings, name, faults, seconds))


def bind_spec(header: Mapping[str, Any], options: VerifyOptions) -> BoundSpec | None:
    """Return the spec, or None if nothing names one. The flags that need one are then refused."""
    if spec := options.spec or named_by(header):
        return BoundSpec(spec, header, options)
    for name in merge_settings((), options.settings, {}):
        raise SpecError(f"The setting {name} needs --spec.")
    needy = {"bug": options.bug, "property": options.properties}
    for name in *options.keywords, *filter(needy.get, needy):
        raise SpecError(f"{flag(name)} is not an option, or needs --spec.")
    return None


def named_by(header: Mapping[str, Any]) -> str | None:
    """Return the spec that a header names. It must be in the library: a trace may not pick code."""
    name: str | None = header.get("spec")
    if name is not None and name not in LIBRARY:
        message = f"The spec {name} is not in the library. Name its file with --spec."
        raise SpecError(message, header["where"])
    return name
