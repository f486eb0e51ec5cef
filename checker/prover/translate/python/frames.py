"""Local variables, and lvalues: what an expression can name and a statement can change."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import FunctionType
from typing import NamedTuple

from checker.prover.logic.terms import Term
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.symbolic.state import StateField
from checker.prover.translate.symbolic.streams import Operand, merge_operands
from checker.prover.translate.symbolic.values import Value, fixed

UNBOUND = fixed("a variable that has no value")
LEFT_OVER = fixed("what another iteration of a loop left in a variable")


class Refused(NamedTuple):
    """A variable that cannot be read, and why."""

    reason: str
    cause: OutsideSubset | None = None  # the refusal of the statement that would have set it


Variables = dict[str, Operand | Refused]


@dataclass
class Jumps:
    """The condition and the variables at each `break` and `continue` of a loop."""

    breaks: list[tuple[Term, Variables]] = field(default_factory=list)
    continues: list[tuple[Term, Variables]] = field(default_factory=list)


@dataclass(eq=False)
class Frame:
    """One call of a function, or one comprehension, with its local variables."""

    function: FunctionType  # that the code is in, for its globals
    variables: Variables
    parent: "Frame | None" = None
    is_comprehension: bool = False
    returns: list[tuple[Term, Operand]] = field(default_factory=list)
    jumps: list[Jumps] = field(default_factory=list)

    def owner(self, name: str) -> "Frame | None":
        return self if name in self.variables else self.parent and self.parent.owner(name)


class Local(NamedTuple):
    """A local variable, as the root of an lvalue."""

    frame: Frame
    name: str


class Selector(NamedTuple):
    """One level of an lvalue: a container, and the attribute or key that is taken of it."""

    container: Value
    key: str | Operand


class LValue(NamedTuple):
    """A value with the access path to it from a variable or a field. A temporary has no root."""

    value: Operand
    root: StateField | Local | None = None
    node: Term | None = None  # whose field the root is
    selectors: tuple[Selector, ...] = ()

    @property
    def whole(self) -> Operand:
        """The value of the root."""
        return self.selectors[0].container if self.selectors else self.value

    def select(self, container: Value, key: str | Operand) -> "LValue":
        """This lvalue with one more selector. The caller sets the value that goes with it."""
        return self._replace(selectors=(*self.selectors, Selector(container, key)))


def assigned_names(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that this code binds in its own scope."""
    names, todo = set(), list(nodes)
    while todo:
        match node := todo.pop():
            case (
                ast.Name(name, ast.Store() | ast.Del()) | ast.FunctionDef(name) | ast.ClassDef(name)
            ):
                names.add(name)
                continue
            case ast.MatchAs(name=str(name)) | ast.ExceptHandler(name=str(name)):
                names.add(name)
            case ast.alias(name, alias):
                names.add(alias or name.partition(".")[0])
            case ast.Lambda() | ast.comprehension():
                continue
        todo += ast.iter_child_nodes(node)
    return names


def merge_variables(test: Term, these: Variables, those: Variables) -> Variables:
    return {name: _merge(name, test, these[name], those[name]) for name in these}


def _merge(
    name: str, test: Term, this: Operand | Refused, that: Operand | Refused
) -> Operand | Refused:
    if this is that or isinstance(this, Refused):
        return this
    if isinstance(that, Refused):
        return that
    try:
        return merge_operands(test, this, that)
    except OutsideSubset as problem:
        return Refused(f"Of {name}: {problem}")
