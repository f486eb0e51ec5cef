"""Text that is made from other values: `str`, f-strings and concatenation."""

from collections.abc import Sequence
from enum import Enum

from checker.prover.logic.build import eq, format_
from checker.prover.logic.terms import Term, const
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python.execution import Executor, cannot
from checker.prover.translate.symbolic import shapes
from checker.prover.translate.symbolic.constants import DESCRIBING, is_custom
from checker.prover.translate.symbolic.shapes import Atom, IdOf, NodeOf, ValueShape
from checker.prover.translate.symbolic.streams import ItemStream, Operand
from checker.prover.translate.symbolic.values import Value, either, fixed, string

# It can go into a reason or an exception. To store or to compare it is refused.
PROSE = fixed("text that was made from a collection or with a format")


def as_text(ex: Executor, operand: Operand, /) -> Operand:
    return ex.spread(_as_text, operand)


def _as_text(operand: Operand) -> Value:
    match operand:
        case Value(shape) if shape == shapes.STRING:
            return operand
        case Value(shape) if shape in (shapes.NUMBER, shapes.TRUTH):
            return string(format_("{}", operand.leaves))
        case Value(shape) if shape == shapes.NOTHING:
            return string(const("None"))
        case Value(IdOf(role)):
            return string(format_(_literal(role.info.label) + " {}", operand.leaves))
        case Value(Atom(cls)) if issubclass(cls, Enum):
            names = [string(const(f"{member}")) for member in cls]
            return either([(eq(operand.term, const(at)), name) for at, name in enumerate(names)])
    for shape in _shapes(operand):
        cls = shape.role.info.cls if isinstance(shape, NodeOf) else getattr(shape, "cls", object)
        if any(is_custom(getattr(cls, name)) for name in DESCRIBING):
            raise OutsideSubset(f"{cls.__name__} makes its own text. Format its fields instead.")
    return PROSE


def _shapes(operand: Operand) -> list[ValueShape]:
    if isinstance(operand, ItemStream):
        return [shape for part in operand.parts for shape in _shapes(part.item)]
    return list(shapes.walk(operand.shape)) if isinstance(operand, Value) else []


def formatted(ex: Executor, operand: Operand, style: str) -> Operand:
    """The text for a format such as `+` or `>5`, which can only be shown."""

    def check(case: Operand) -> Value:
        shape = case.as_value().shape
        try:
            format({shapes.NUMBER: -1, shapes.STRING: "", shapes.TRUTH: True}[shape], style)  # type: ignore[index]
        except (KeyError, ValueError, OverflowError):
            raise cannot(f"apply the format {style} to", case, hint="Leave it out.") from None
        return PROSE

    with ex.doubting():  # None takes the empty format.
        return ex.spread(check, ex.present(operand))


def concatenate(pieces: Sequence[Operand]) -> Value:
    values = [piece.as_value() for piece in pieces]
    if any(value.shape != shapes.STRING for value in values):
        return (
            Value(shapes.NEVER) if any(value.shape == shapes.NEVER for value in values) else PROSE
        )
    template = ""
    args: list[Term] = []
    for term in (value.term for value in values):
        if term.op == "format":
            template, args = template + term.data, [*args, *term.args]
        elif term.op == "const":
            template += _literal(term.data)
        else:
            template, args = template + "{}", [*args, term]
    is_itself = template == "{}" and args[0].sort == values[0].term.sort
    return string(args[0] if is_itself else format_(template, args))


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
