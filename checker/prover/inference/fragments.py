"""Pieces of Python source about a spec: the names that they use, and their translation.

A candidate lemma is made of source from the start. So one text is evaluated on samples, translated
for Z3 and shown to the user.
"""

import ast
import builtins
import keyword
import re
import unicodedata
from collections.abc import Collection, Mapping
from enum import Enum
from types import FunctionType
from typing import Any

from checker.language.source import new_tree
from checker.prover.logic.terms import Term
from checker.prover.translate.python.frames import Frame
from checker.prover.translate.python.statements import Interpreter
from checker.prover.translate.symbolic.shapes import Token
from checker.prover.translate.symbolic.state import Vocabulary
from checker.prover.translate.symbolic.streams import Operand
from checker.prover.translate.symbolic.values import fixed
from checker.prover.translate.system.steps import interpreter

Variables = Mapping[str, Operand]


class Names:
    """The globals of generated source, which are the user's classes that it mentions."""

    def __init__(self) -> None:
        self.classes: dict[str, Any] = {}

    def of(self, cls: type) -> str:
        """The name of a class. A namesake of an earlier class gets a number."""
        known = next((name for name, each in self.classes.items() if each is cls), None)
        # Variables are in snake case, and one of the same name would hide the class.
        own = cls.__name__
        name = known or unused(f"{own}_Class" if own == snake_case(own) else own, self.classes)
        self.classes[name] = cls
        return name

    def member(self, member: Enum) -> str:
        """The source of an enum's member, whose name may be any text."""
        cls = type(member)
        if is_name(member.name):
            return f"{self.of(cls)}.{member.name}"
        return f"list({self.of(cls)})[{list(cls).index(member)}]"


def is_name(text: str) -> bool:
    """Whether the text can be written as a name in Python, and is read back as itself."""
    is_normal = unicodedata.is_normalized("NFKC", text)
    return text.isidentifier() and not keyword.iskeyword(text) and is_normal


def unused(name: str, taken: Collection[str]) -> str:
    """This name, with a number after it if it is taken or means something else in a lemma."""
    if not name.isidentifier():  # as that of a class from `Enum("a-b", ...)`
        name = "_" + re.sub(r"\W", "_", name, flags=re.ASCII)
    found, number = name, 1
    reserved = ("spec", "lemma", "goal", "each", *keyword.kwlist, *vars(builtins))
    while found in taken or found in reserved:
        number += 1
        found = f"{name}_{number}"
    return found


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


class Translator:
    """Translates expressions in which `spec` is the spec. Raises OutsideSubset as the steps do."""

    def __init__(self, vocabulary: Vocabulary, names: Names) -> None:
        self._vocabulary = vocabulary
        self._function = FunctionType(compile("", "<lemma>", "exec"), names.classes)

    def interpreter(self, variables: Variables) -> Interpreter:
        ex = interpreter(self._vocabulary)
        ex.frames.append(Frame(self._function, {"spec": fixed(Token.SPEC), **variables}))
        return ex

    def condition(self, text: str, variables: Variables) -> Term:
        return self.interpreter(variables).test(expression_tree(text))


def expression_tree(text: str) -> ast.expr:
    (statement,) = new_tree(text).body
    assert isinstance(statement, ast.Expr)
    return statement.value
