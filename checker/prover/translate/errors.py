"""The exceptions with which the translator refuses code."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from checker.language.errors import Location


class OutsideSubset(Exception):
    """Code that the translator does not take. The message ends with a way to rewrite it."""

    location: Location | None = None
    others: tuple["OutsideSubset", ...] = ()  # the further refusals of the same translation


class UndefinedName(OutsideSubset):
    """A name or an attribute that does not exist, so that the code would raise whenever it ran."""


def raise_all(problems: Iterable[OutsideSubset]) -> None:
    """Raises the first refusal, if there is one, with each different one among its `others`."""
    distinct: dict[tuple[Location | None, str], OutsideSubset] = {}
    for problem in problems:
        for each in problem, *problem.others:
            distinct.setdefault((each.location, str(each)), each)
    if distinct:
        first, *others = distinct.values()
        for each in others:
            each.others = ()
        first.others = tuple(others)
        raise first


@contextmanager
def noted_in(problems: list[OutsideSubset]) -> Iterator[None]:
    """Adds a refusal from the block to a list, and goes on after the block."""
    try:
        yield
    except OutsideSubset as problem:
        problems.append(problem)


@contextmanager
def located_at(location: Location | None) -> Iterator[None]:
    """Gives this location to a refusal from the block, unless it has a more exact one already."""
    try:
        yield
    except OutsideSubset as problem:
        problem.location = problem.location or location
        raise
