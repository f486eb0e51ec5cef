"""Finds the linear equations that tie a counter to the numbers of nodes, members and messages."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from fractions import Fraction
from typing import Any

from checker.prover.inference.atoms import Atom
from checker.prover.inference.expressions import Binder, Expression, Expressions, is_collection
from checker.prover.inference.sorts import Use
from checker.prover.translate.symbolic import shapes
from checker.prover.translate.symbolic.shapes import NUMBER, TRUTH


def equations(
    expressions: Expressions, binders: Sequence[Binder], samples: Iterable[Any]
) -> list[Atom]:
    """The equations that hold in all samples, about the whole system or about each node."""
    loops = [loop for binder in binders for loop in binder.loops]
    if loops[1:] or any(binder.route for binder in binders):
        return []
    own = binders[0].expressions if binders else expressions.fixed
    counts = [*_counts(expressions, own), *_messages(expressions, own[0] if binders else None)]
    counters = list(_counters(own))
    for role in () if binders else expressions.roles:
        node, nodes = expressions.of_node(role, "each"), f"spec.{role.info.name}"
        counts += [f"sum({x} for each in {nodes})" for x in _counts(expressions, node)]
        counters += [f"sum({x} for each in {nodes})" for x in _counters(node)]
    if not counters:
        return []
    sizes = [f"len(spec.{role.info.name})" for role in expressions.roles]
    terms = ["1", *sizes, *counts, *counters]
    loop = "".join(f" for {name} in {items}" for name, items, _ in loops)
    rows_of = eval(f"lambda spec: [({', '.join(terms)}){loop}]", dict(expressions.names.classes))
    rows = {row for spec in samples for row in rows_of(spec)}
    found = []
    for column, factors in dependencies(sorted(rows), len(terms)):
        if terms[column] in counters and any(factors[1:]) and all(x == int(x) for x in factors):
            right = _sum([(int(x), term) for x, term in zip(factors, terms, strict=False) if x])
            found.append(Atom(f"{terms[column]} == {right}", f"{terms[column]} != {right}"))
    return found


def dependencies(rows: Sequence[Sequence[int]], width: int) -> Iterator[tuple[int, list[Fraction]]]:
    """Yields each column that is a linear combination of earlier ones, with its factors.

    The columns have the same dependencies as those of their Gram matrix, which is small.
    """
    columns = list(zip(*rows, strict=True)) or [()] * width
    matrix = [[Fraction(sum(map(int.__mul__, a, b))) for b in columns] for a in columns]
    for at in range(width):
        if not (pivot := matrix[at][at]):  # In a Gram matrix the rest of its row is 0 too.
            yield at, [row[at] for row in matrix[:at]]
            continue
        matrix[at] = [each / pivot for each in matrix[at]]
        for row in matrix:
            if row is not matrix[at] and (factor := row[at]):
                row[:] = [a - factor * b for a, b in zip(row, matrix[at], strict=True)]


def _plain(expressions: Iterable[Expression]) -> Iterator[Expression]:
    return (each for each in expressions if not (each.guards or each.text.endswith(")")))


def _counters(expressions: Iterable[Expression]) -> Iterator[str]:
    for each in _plain(expressions):
        if each.type.family == NUMBER and each.type.has(Use.ARITHMETIC) and not each.is_optional:
            yield each.text


def _counts(expressions: Expressions, among: Iterable[Expression]) -> Iterator[str]:
    for text, type, is_optional, *_ in _plain(among):
        if is_optional:
            yield f"({text} is not None)"
        elif type.family == TRUTH:
            yield text
        elif is_collection(type):
            yield f"len({text})"
        elif type.form is shapes.Atom and issubclass(cls := type.family.cls, Enum):
            yield from (f"({text} is {expressions.names.member(x)})" for x in list(cls)[1:])


def _messages(expressions: Expressions, id: Expression | None) -> Iterator[str]:
    ends = [f", sender={id.text}", f", to={id.text}"] if id else [""]
    for cls in dict.fromkeys(route.cls for route in expressions.symbolic.vocabulary.routes):
        yield from (f"len(spec.in_flight({expressions.names.of(cls)}{end}))" for end in ends)


def _sum(parts: list[tuple[int, str]]) -> str:
    text = ""
    for factor, term in sorted(parts, key=lambda part: part[0] < 0):
        size = abs(factor)
        text += " - " if factor < 0 else " + "
        text += str(size) if term == "1" else term if size == 1 else f"{size} * {term}"
    return text[3:] if text[1] == "+" else "-" + text[3:]
