"""The layer of the interpreter that evaluates collection literals and comprehensions."""

import ast
from dataclasses import dataclass

from checker.prover.logic.build import and_, mul
from checker.prover.logic.terms import FALSE, ONE, TRUE, Term
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python import library
from checker.prover.translate.python.expressions import Expressions
from checker.prover.translate.python.frames import UNBOUND, Frame, assigned_names
from checker.prover.translate.symbolic import shapes, streams
from checker.prover.translate.symbolic.streams import ItemStream, Operand, StreamPart
from checker.prover.translate.symbolic.values import record

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass
class CollectionLiterals(Expressions):
    """Adds tuple, list, set and dict literals, comprehensions and generators."""

    def _listing(self, nodes: list[ast.expr]) -> list[StreamPart]:
        parts, operands = [], []
        for node in nodes:
            if isinstance(node, ast.Starred):
                operands.append(self.evaluate(node.value))
                parts += streams.timeless(self.iterate(operands[-1]))
            else:
                operands.append(self.evaluate(node))
                parts.append(StreamPart((), TRUE, operands[-1]))
        for operand in operands:
            self.expect_current(operand)
        return parts

    def _Tuple(self, node: ast.Tuple) -> Operand:
        return _row(tuple, self._listing(node.elts))

    def _List(self, node: ast.List) -> Operand:
        return _row(list, self._listing(node.elts))

    def _Set(self, node: ast.Set) -> Operand:
        return streams.as_set(set, self._listing(node.elts))

    def _Dict(self, node: ast.Dict) -> Operand:
        if None in node.keys:
            raise OutsideSubset(
                "A proof cannot use ** in a dict. Copy the dict, then set its entries."
            )
        nodes = [x for pair in zip(node.keys, node.values, strict=True) for x in pair if x]
        values = [operand.as_value() for operand in self.evaluate_all(nodes)]
        pairs = (record(tuple, values[at : at + 2]) for at in range(0, len(values), 2))
        return library.dict_of(self, [StreamPart((), TRUE, pair) for pair in pairs])

    def _ListComp(self, node: ast.ListComp) -> Operand:
        return _row(list, self._comprehend(node, node.elt)[0])

    def _SetComp(self, node: ast.SetComp) -> Operand:
        return streams.as_set(set, self._comprehend(node, node.elt)[0])

    def _DictComp(self, node: ast.DictComp) -> Operand:
        pair = ast.copy_location(ast.Tuple([node.key, node.value]), node)
        return library.dict_of(self, self._comprehend(node, pair)[0])

    def _GeneratorExp(self, node: ast.GeneratorExp) -> Operand:
        return library.iterator(self, *self._comprehend(node, node.elt))

    def _comprehend(
        self, node: Comprehension, element: ast.expr
    ) -> tuple[list[StreamPart], Operand]:
        source = self.evaluate(node.generators[0].iter)
        names = assigned_names(each.target for each in node.generators)
        self.frames.append(
            Frame(self.frame.function, dict.fromkeys(names, UNBOUND), self.frame, True)
        )
        clock = self.clock
        with self.lazily():
            parts = self._generate(self.iterate(source), node.generators, element)
        self.frames.pop()
        self.clock = clock  # only the comprehension's own variables were set
        return parts, source

    def _generate(
        self, sources: list[StreamPart], clauses: list[ast.comprehension], element: ast.expr
    ) -> list[StreamPart]:
        found, (clause, *more) = [], clauses
        for source in sources:
            with self.within(source):
                self.bind(clause.target, source.item)
                kept = self.test(_all_of(clause.ifs)) if clause.ifs else TRUE
                with self.under(kept):
                    if self.path is FALSE:
                        continue
                    if more:
                        inner = self._generate(
                            self.iterate(self.evaluate(more[0].iter)), more, element
                        )
                    else:
                        inner = [StreamPart((), TRUE, self.evaluate(element))]
            found += [_nest(source, kept, part, len(inner) == 1) for part in inner]
        return found


def _nest(outer: StreamPart, kept: Term, inner: StreamPart, is_only: bool) -> StreamPart:
    """The part for two nested `for` clauses. `is_only` says that the inner clause has no other."""
    is_plain = kept is TRUE and inner.is_certain and inner.weight is ONE
    weight = outer.weight and inner.weight and mul(outer.weight, inner.weight)
    position = None
    if outer.position is not None and inner.position is not None and (is_only or not outer.over):
        position = outer.position + inner.position
    time = outer.time if is_only and not inner.over and inner.weight is ONE else None
    guard, span = and_(outer.guard, kept, inner.guard), outer.span if is_plain and is_only else None
    over, member = outer.over + inner.over, None if inner.over else outer.member
    return StreamPart(over, guard, inner.item, weight, position, span, time, member)


def _row(cls: type, parts: list[StreamPart]) -> Operand:
    # The positions of several roles' nodes in one row would keep Z3 from instantiating on them.
    if parts[1:] and any(x.span and isinstance(x.item.shape, shapes.NodeOf) for x in parts):
        return ItemStream(cls, tuple(parts))
    return streams.as_sequence(cls, parts) or ItemStream(cls, tuple(parts))


def _all_of(tests: list[ast.expr]) -> ast.expr:
    return ast.copy_location(ast.BoolOp(ast.And(), tests), tests[0]) if tests[1:] else tests[0]
