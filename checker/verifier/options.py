"""What a verification was asked to do, and the watchdog that enforces its limits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal

from checker.files import AnyPath
from checker.language.errors import Location, SpecError, suggest_or_list
from checker.language.spec import Spec
from checker.limits.options import Options
from checker.limits.watchdog import Progress, Watchdog
from checker.verifier.log.log_map import LogMap

_ORDERS = "every", "one"
_FLAGS = "spec bug properties checks orders max_skew ignore max_states timeout"
# Says whether a property is proved. It takes the spec, its bug and its settings, and then the
# property's name, the fault settings of the run, and a time limit in seconds.
Prover = Callable[[type[Spec], str | None, Mapping[str, Any], str, Mapping[str, Any], float], bool]


@dataclass(frozen=True)
class VerifyOptions:
    """The arguments of `checker.verify`, which documents them."""

    spec: type[Spec] | AnyPath | None = None
    bug: str | None = None
    properties: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    orders: Literal["every", "one"] = "every"
    max_skew: str | float | timedelta | None = None
    ignore: tuple[str, ...] = ()
    mapping: LogMap | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    skip: tuple[str, ...] = ()
    max_states: int | None = None
    timeout: float | None = None
    settings: Mapping[str, Any] | None = None
    keywords: Mapping[str, Any] = field(default_factory=dict)  # a format's flags, or settings
    progress: Callable[[Progress], None] | None = None
    prover: Prover | None = None  # The prover is in a higher layer, so the caller supplies it.

    def __post_init__(self) -> None:
        Options(max_states=self.max_states, timeout=self.timeout)  # refuses a bad limit
        if self.orders not in _ORDERS:
            hint = suggest_or_list(str(self.orders), _ORDERS)
            raise SpecError(f"--orders cannot be {self.orders!r}.{hint}")

    @property
    def given(self) -> list[str]:
        """The names of the flags that the caller has set."""
        changed = (x for x in _FLAGS.split() if getattr(self, x) != getattr(VerifyOptions, x))
        of_mappings = {"map": self.mapping, "rename": self.rename, "skip": self.skip}
        return [*changed, *filter(of_mappings.get, of_mappings), *self.keywords]


class VerifyWatchdog(Watchdog):
    """Enforces the time and memory limits of a verification, and reports its progress."""

    def __init__(self, options: VerifyOptions) -> None:
        super().__init__(Options(timeout=options.timeout))
        self._progress = options.progress

    def reading(self, where: Location) -> None:
        """Report how far reading has come, and raise Stopped at a limit.

        Files are read in the caller's thread, since a thread that waits on a pipe cannot be ended.
        """
        self.task = f"reading {where}"
        self._look(self._progress)
        self.poll()
