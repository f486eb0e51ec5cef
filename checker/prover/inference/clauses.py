"""Finds the short clauses that are true in all samples and false in a given state.

For some binders, a state gives a row of truth values for each way to bind them, with one bit for
each atom. A clause that is false in a row r is a set of atoms, each with the opposite of its value
in r. It is true in a sample's row s if one of those atoms differs between r and s. So the clauses
that are wanted are the hitting sets of the differences, and no list of candidates is ever made.
"""

import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from checker.prover.inference.atoms import Atom
from checker.prover.inference.expressions import Binder, Loop
from checker.prover.inference.fragments import Names

_MOST_VALUES = 12, 5, 5  # of each binder in a sample, for one, two and three binders


class Literal(NamedTuple):
    """An atom or its negation."""

    atom: Atom
    is_true: bool

    @property
    def text(self) -> str:
        return self.atom.true if self.is_true else self.atom.false


class Clause(NamedTuple):
    """The claim that, however the binders are bound, one of the literals is true."""

    binders: tuple[Binder, ...]
    literals: tuple[Literal, ...]  # sorted

    @property
    def loops(self) -> list[Loop]:
        return [loop for binder in self.binders for loop in binder.loops]

    @property
    def size(self) -> int:
        return len(self.binders) + len(self.literals)


class Table:
    """The distinct rows that the samples give for some binders."""

    def __init__(self, binders: tuple[Binder, ...], atoms: Sequence[Atom], names: Names) -> None:
        self.binders, self.atoms = binders, atoms
        self.rows: set[int] = set()
        self.seen = 0  # how many of the samples it has taken in
        self._rows_of = _compile(binders, atoms, names)
        self._rng = random.Random(0)
        self._bits = {atom: 1 << at for at, atom in enumerate(atoms)}

    def rows_in(self, spec: Any, is_whole: bool = True) -> set[int]:
        """The rows of a state. Unless `is_whole`, a large state gives a random part of them."""
        try:
            return self._rows_of(spec, list if is_whole else self._pick)
        except Exception:  # A helper of the spec may fail in a state that no run reaches.
            return set()

    def _pick(self, values: list[Any]) -> list[Any]:
        most = _MOST_VALUES[len(self.binders) - 1]
        return values if len(values) <= most else self._rng.sample(values, most)

    def breaks(self, clause: Clause, rows: Iterable[int]) -> bool:
        """Whether one of these rows makes a clause over these binders false."""
        mask = sum(self._bits[each.atom] for each in clause.literals)
        false = sum(self._bits[each.atom] for each in clause.literals if not each.is_true)
        return any(row & mask == false for row in rows)

    def excluding(self, row: int, rows: Iterable[int], size: int) -> Iterator[Clause]:
        """Yields clauses of at most `size` literals that are true in the rows, but not in one."""
        differences = sorted(map(row.__xor__, rows), key=int.bit_count)
        for chosen in hitting_sets(differences, size):
            bits = [at for at in range(chosen.bit_length()) if chosen >> at & 1]
            literals = (Literal(self.atoms[at], not row >> at & 1) for at in bits)
            yield Clause(self.binders, tuple(sorted(literals)))


def hitting_sets(sets: Sequence[int], size: int, allowed: int = -1) -> Iterator[int]:
    """Yields sets of at most `size` bits that meet each of the sets, the minimal ones among them.

    It branches on the members of the first set, so it is quickest if the small sets come first.
    """
    if not sets:
        yield 0
        return
    choices = sets[0] & allowed if size else 0
    if size == 1:
        for each in sets:
            if not (choices := choices & each):
                return
    while choices:
        bit = choices & -choices
        choices, allowed = choices ^ bit, allowed & ~bit
        if size == 1:
            yield bit
        elif size == 2 and not _common(sets, bit, allowed):
            continue
        else:
            rest = [each for each in sets if not each & bit]
            yield from (bit | more for more in hitting_sets(rest, size - 1, allowed))


def _common(sets: Sequence[int], bit: int, allowed: int) -> int:
    """The allowed bits that all the sets without `bit` share. This mostly ends after a few sets."""
    for each in sets:
        if not each & bit and not (allowed := allowed & each):
            break
    return allowed


def _compile(
    binders: Sequence[Binder], atoms: Sequence[Atom], names: Names
) -> Callable[..., set[int]]:
    """A function from a spec to its rows. Its second argument picks among a binder's values.

    It lists each binder's values first, with the bits of the atoms that need no other binder. So
    only the atoms that relate two binders are tested for every pair.
    """
    shortcuts = {text: f"_{at}" for at, text in enumerate(x for b in binders for x in b.shortcuts)}
    owners = {loop.name: at for at, binder in enumerate(binders, 1) for loop in binder.loops}
    alone: list[list[str]] = [[] for _ in range(len(binders) + 1)]
    together: list[list[str]] = [[] for _ in alone]
    for bit, atom in enumerate(atoms):
        used = {owners[word] for word in re.findall(r"(?<![\w.])\w+", atom.true) if word in owners}
        test, last = atom.true, max(used, default=0)
        for text, name in shortcuts.items():
            test = test.replace(text, name)
        (together if len(used) > 1 else alone)[last].append(
            f"if {test}: _row{last} |= {1 << bit:#x}"
        )
    lines, product = ["_rows, _row0 = set(), 0", *alone[0]], []
    for at, binder in enumerate(binders, 1):
        own = [loop.name for loop in binder.loops]
        loops = (f"for {name} in {items} if {test or True}" for name, items, test in binder.loops)
        kept = ", ".join([f"_row{at}", *own, *(shortcuts[text] for text in binder.shortcuts)])
        body = [f"{shortcuts[text]} = {text}" for text in binder.shortcuts]
        body += [f"_row{at} = 0", *alone[at], f"_values{at}.append(({kept}))"]
        lines += [
            f"_values{at} = []",
            f"for {', '.join(own)} in _pick([({', '.join(own)}) {' '.join(loops)}]):",
        ]
        lines += [f" {line}" for line in body]
        product.append(" " * (at - 1) + f"for {kept} in _values{at}:")
        product += [" " * at + x for x in (f"_row{at} |= _row{at - 1}", *together[at])]
    lines += [*product, " " * len(binders) + f"_rows.add(_row{len(binders)})", "return _rows"]
    scope = dict(names.classes)
    exec("\n ".join(["def rows_of(spec, _pick):", *lines]), scope)
    function: Callable[..., set[int]] = scope["rows_of"]
    return function
