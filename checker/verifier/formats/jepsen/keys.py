"""Values of the form [key value], as jepsen.independent makes them.

A file does not tell such a pair from a value that is a vector of two, so the model has to.
"""

from checker.language.errors import Location, SpecError
from checker.verifier.formats.jepsen.models import SequentialModel
from checker.verifier.formats.jepsen.reader import other_key
from checker.verifier.formats.jepsen.user_model import UserModel
from checker.verifier.formats.jepsen.values import UNINVOKED, Operation, frozen, is_pair


def _first_without_pair(operations: list[Operation]) -> Operation | None:
    unpaired = (op for op in operations if not is_pair(op.argument) or op.key is not None)
    return next((op for op in unpaired if op.failed is None and op.invoked != UNINVOKED), None)


def could_have_keys(operations: list[Operation]) -> bool:
    return _first_without_pair(operations) is None


def has_keys(model: SequentialModel, operations: list[Operation], file: str) -> bool:
    """Return whether some value makes sense only as [key value], and all others can be that too."""
    pairs = (op for op in operations if op.key is None and is_pair(op.argument))
    if not (keyed := next(filter(model.has_key, pairs), None)):
        return False
    other = _first_without_pair(operations)
    if other and not isinstance(model, UserModel):  # whose operations can take anything
        raise SpecError(
            f"Its value is not [key value], as that of line {keyed.line} is. "
            "If no value has a key, give --no-independent.",
            Location(file, other.line),
        )
    return not other


def take_keys(operations: list[Operation], file: str) -> list[Operation]:
    """Move each key out of its value, in place, and return the operations that have one."""
    if other := _first_without_pair(operations):
        message = "With --independent, each value is [key value], and no entry has a :key."
        raise SpecError(message, Location(file, other.line))
    keyed = [op for op in operations if is_pair(op.argument)]
    for op in keyed:
        key, op.argument = op.argument
        # What is not :ok can end with any value, such as [:timeout 5].
        if is_pair(op.result) and (op.completed is not None or type(op.result[0]) is type(key)):
            if op.result[0] is not key and frozen(op.result[0]) != frozen(key):
                raise other_key(key, op.line, op.result[0], Location(file, op.end_line))
            op.result = op.result[1]
        op.key, op.value = key, op.value[1] if is_pair(op.value) else op.value
    return keyed
