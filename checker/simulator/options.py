"""How many runs to make, and of which settings."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

from checker.language.errors import SpecError, suggest_or_list
from checker.language.settings import Setting

RUNS = 200
Weights = Literal["varied", "equal"]
MAX_RUNS, MAX_POINTS = 10_000_000, 1_000
_RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})")


def expect_runs(runs: int, weights: Weights | None) -> None:
    if weights not in (None, *get_args(Weights)):
        hint = suggest_or_list(str(weights), get_args(Weights))
        raise SpecError(f"--weights cannot be {weights!r}.{hint}")
    if not (type(runs) is int and 1 <= runs <= MAX_RUNS):
        raise SpecError(f"--runs must be from 1 to {MAX_RUNS:,}, not {runs!r}.")


def parse_sweeps(texts: Iterable[str]) -> dict[str, Sequence[Any]]:
    """The values of each swept setting, from flags such as `nodes=10,100` and `bits=3..8`."""
    sweeps: dict[str, Sequence[Any]] = {}
    for text in texts:
        name, _, values = (part.strip() for part in text.partition("="))
        name = name.removeprefix("--").replace("-", "_")
        if not values:
            raise SpecError(f"--sweep takes NAME=A,B,C or NAME=A..B, not {text!r}.")
        if name in sweeps:
            raise SpecError(f"--sweep names {name} twice. List all its values in one.")
        if span := _RANGE.fullmatch(values):
            sweeps[name] = range(int(span[1]), int(span[2]) + 1)
        else:
            sweeps[name] = [each.strip() for each in values.split(",")]
    return sweeps


def points(
    sweeps: Mapping[str, Sequence[Any]], settings: Mapping[str, Setting], given: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Every combination of the swept values. The first setting changes fastest."""
    for name, values in sweeps.items():
        if name not in settings:
            raise SpecError(
                f"There is no setting {name} to sweep.{suggest_or_list(name, settings)}"
            )
        if name in given:
            raise SpecError(f"The setting {name} is both given and swept. Leave one out.")
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise SpecError(f"The sweep of {name} needs a list with some values.")
    if math.prod(map(len, sweeps.values())) > MAX_POINTS:
        raise SpecError(f"A sweep takes up to {MAX_POINTS:,} combinations of values.")
    columns = [dict.fromkeys(map(settings[name].accept, sweeps[name])) for name in sweeps]
    return [dict(zip(sweeps, x[::-1], strict=True)) for x in itertools.product(*columns[::-1])]
