"""The clauses that the samples allow, in one family of lemmas after another."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from checker.prover.inference.atoms import Atoms
from checker.prover.inference.clauses import Clause, Table
from checker.prover.inference.equations import equations
from checker.prover.inference.expressions import Binder, Expressions
from checker.prover.inference.samples import Sample, Sampler
from checker.prover.inference.sorts import Use
from checker.prover.options import ProofOptions

_FIRST_STEPS, _LENGTH = 900, 50  # of all the first runs, and of one
_STRIDE = 3  # States that follow each other have nearly the same rows.
_FORKS = 40
_MOST_CLAUSES = 8  # for one row


class Family(NamedTuple):
    """The clauses up to some size."""

    binders: int
    size: int  # the number of binders and literals together
    is_rich: bool = False


def families(ids: Use) -> list[Family]:
    """The families in the order to try them, for a spec that does this with its ids."""
    found = [Family(2, 5), Family(1, 3, True), Family(2, 6, True)]
    # That a node lies between two others takes three binders. Little else does.
    found.insert(1 if ids & Use.RING else len(found), Family(3, 6))
    return found


class Candidates:
    """Keeps the samples, as a table of rows for each tuple of binders that has been asked about.

    A sample is reachable or supposed. A supposed one follows from a state that no clause of the
    family excludes, so no inductive set of them excludes it either. A larger family may.
    """

    def __init__(
        self, expressions: Callable[[bool], Expressions], sampler: Sampler, options: ProofOptions
    ) -> None:
        self._expressions_of, self._sampler, self._options = expressions, sampler, options
        self.family = families(Use(0))[0]
        self._reachable: list[Any] = []
        self._supposed: list[Any] = []
        self._tables: dict[tuple[Binder, ...], Table] = {}
        self._supposed_rows: dict[Table, tuple[int, set[int]]] = {}
        self._samples: list[Sample] = []  # the reachable ones
        self._known: set[Sample] = set()
        self._novel: set[int] = (
            set()
        )  # the samples that gave new rows, so that runs go on from them
        self.last_states: list[Sample] = []  # of the runs

    @property
    def _expressions(self) -> Expressions:
        return self._expressions_of(self.family.is_rich)

    def use(self, family: Family) -> None:
        if family.is_rich != self.family.is_rich:
            self._tables.clear()
        self.family = family
        self._supposed.clear()
        self._supposed_rows.clear()

    def sample(self) -> None:
        """Adds some states of random runs, and many the first time."""
        steps = _LENGTH if self.last_states else _FIRST_STEPS
        while steps > 0:
            self._options.allow(0)
            run = self._sampler.run(
                _LENGTH, [self._samples[at] for at in sorted(self._novel)[-_FORKS:]]
            )
            self.last_states.append(run[-1])
            self.add([run[0], *run[::-_STRIDE]])
            steps -= max(len(run), _LENGTH // 4)

    def add(self, samples: Iterable[Sample]) -> None:
        for each in samples:
            if each not in self._known:
                self._known.add(each)
                self._samples.append(each)
                self._reachable.append(each.spec())

    def suppose(self, samples: Iterable[Sample]) -> None:
        self._supposed += [each.spec() for each in samples]

    def broken(self, clauses: Iterable[Clause]) -> list[Clause]:
        """Those of the family's clauses that a sample makes false."""
        tables = ((each, self._table(each.binders)) for each in clauses)
        return [each for each, table in tables if table.breaks(each, self._rows(table))]

    def excluding(self, state: Sample, is_far: Callable[[Binder], bool]) -> Iterator[list[Clause]]:
        """Yields the clauses that are true in the samples and false in this state, in batches.

        Short ones come first. Tables for several binders are costly, so they wait for a batch
        longer for each binder that is far from the obligation at hand.
        """
        spec, family = state.spec(), self.family
        batches: dict[int, list[tuple[tuple[Binder, ...], int]]] = defaultdict(list)
        for count in range(family.binders + 1):
            for binders in self._scopes(count):
                delay = sum(map(is_far, binders)) if count > 1 else 0
                # A variable that a clause says nothing about is of no use.
                for literals in range(max(count, 1), family.size - count + 1):
                    batches[count + literals + delay].append((binders, literals))
        rows_in = cache(lambda table: table.rows_in(spec))
        for _, batch in sorted(batches.items()):
            found: list[Clause] = []
            for binders, literals in batch:
                self._options.allow(0)
                if new := rows_in(table := self._table(binders)):
                    rows = self._rows(table)
                    for row in sorted(new - rows):
                        found += itertools.islice(
                            table.excluding(row, rows, literals), _MOST_CLAUSES
                        )
            yield list(dict.fromkeys(found))

    def _scopes(self, count: int) -> Iterator[tuple[Binder, ...]]:
        kinds = range(len(self._expressions.binders(0)))
        for chosen in itertools.combinations_with_replacement(kinds, count):
            yield self._expressions.scope(chosen)

    def _table(self, binders: tuple[Binder, ...]) -> Table:
        if binders not in self._tables:
            atoms = Atoms(self._expressions).of(binders)
            atoms += equations(self._expressions, binders, self._reachable)
            self._tables[binders] = Table(binders, atoms, self._expressions.names)
        return self._tables[binders]

    def _rows(self, table: Table) -> set[int]:
        """The rows of all samples. A table catches up with them only when it is used."""
        seen, rows = self._supposed_rows.get(table) or (0, set(table.rows))
        for at in range(table.seen, len(self._reachable)):
            self._options.allow(0)
            found = table.rows_in(self._reachable[at], is_whole=False) - table.rows
            if found and len(table.binders) < 2:
                self._novel.add(at)
            table.rows |= found
            rows |= found
        rows.update(*map(table.rows_in, self._supposed[seen:]))
        table.seen, self._supposed_rows[table] = len(self._reachable), (len(self._supposed), rows)
        return rows
