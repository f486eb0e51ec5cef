"""Values as text."""

from typing import NamedTuple

import pytest

from checker.language.show import LONGEST_VALUE, abridged, show
from checker.language.values import freeze, thaw


class Entry(NamedTuple):
    term: int
    value: object


def test_a_named_tuple_keeps_its_field_names_in_a_state():
    stored = thaw(freeze({Entry(1, (Entry(2, "a"),))}))
    assert show(stored) == '{Entry(term=1, value=(Entry(term=2, value="a"),))}'


MANY = range(5_000)


@pytest.mark.parametrize(
    ("value", "other", "kept"),
    [
        ([-n for n in MANY], 2_500, "..., -2500, ..."),
        ({n: -n for n in MANY}, 2_500, "..., 2500: -2500, ..."),
        ({f"m{n}" for n in MANY}, "m2500", '..., "m2500", ...'),
        (set(MANY), set(MANY) - {2_500}, "..., 2500, ..."),
        ("a" * 900 + "b" + "a" * 900, "a" * 1_801, "aaabaaa"),
        (Entry(1, [[0] * 900 + [7] + [0] * 900] * 9), Entry(1, [[0] * 1_801] * 9), "..., 7, ..."),
    ],
    ids=["index", "key", "member", "difference", "text", "nested"],
)
def test_a_huge_value_keeps_the_item_that_matters(value, other, kept):
    text = abridged(value, [other])
    assert kept in text and len(text) <= LONGEST_VALUE
    assert kept not in abridged(value)
