"""The layer of the interpreter that calls functions."""

import ast
import inspect
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from checker.language.errors import is_user_file
from checker.language.source import CODE_LOCK, definitions_of, position_in, source_of
from checker.prover.logic.terms import FALSE, TRUE
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python import library
from checker.prover.translate.python.attributes import constant, construct, native
from checker.prover.translate.python.execution import cannot, first_of
from checker.prover.translate.python.frames import UNBOUND, Frame, Variables, assigned_names
from checker.prover.translate.python.literals import CollectionLiterals
from checker.prover.translate.symbolic.constants import is_record_class
from checker.prover.translate.symbolic.shapes import NEVER
from checker.prover.translate.symbolic.streams import Closure, Operand
from checker.prover.translate.symbolic.values import NO_VALUE, NONE, Value

_DEEPEST = 30
Definition = ast.FunctionDef | ast.Lambda


@dataclass
class Calls(CollectionLiterals):
    """Adds calls: of a model from `library`, or of the user's function, whose body is inlined."""

    def block(self, body: list[ast.stmt]) -> Value:
        raise NotImplementedError

    def call(self, function: Operand, /, *args: Operand, **keywords: Operand) -> Operand:
        if isinstance(function, Closure):
            return function.run(*args, **keywords)
        target: Any = function.known
        if function.shape == NEVER:
            return NO_VALUE
        if model := library.FUNCTIONS.get(target):
            return native(self, target.__name__, model).run(*args, **keywords)
        if isinstance(target, type) and is_record_class(target):
            return construct(self, target, list(args), keywords)
        if isinstance(target, FunctionType) and self._is_users(target):
            return self._invoke(definition_of(target), target, None, args, keywords)
        hint = "Write it out, with what docs/reference/provable-python.md lists."
        raise cannot("call", function, hint=hint)

    def _is_users(self, function: FunctionType) -> bool:
        package = self.state.vocabulary.system.spec.__module__.partition(".")[0]
        is_beside = function.__globals__.get("__name__", "").partition(".")[0] == package
        return is_user_file(function.__code__.co_filename) or (is_beside and package != "checker")

    def closure(self, node: ast.Lambda | ast.FunctionDef) -> Closure:
        if node.args.defaults or any(node.args.kw_defaults) or getattr(node, "decorator_list", []):
            raise OutsideSubset("An inner function has a default or a decorator. Make it a method.")
        frame, depth = self.frame, len(self.binders)

        def run(*args: Operand, **keywords: Operand) -> Operand:
            if frame not in self.frames or len(self.binders) < depth:
                raise OutsideSubset(
                    "A function is called outside the code that made it. Use a method."
                )
            return self._invoke(node, frame.function, frame, args, keywords)

        return Closure(getattr(node, "name", "lambda"), run)

    def _invoke(
        self,
        node: Definition,
        function: FunctionType,
        parent: Frame | None,
        args: tuple[Operand, ...],
        keywords: dict[str, Operand],
    ) -> Operand:
        if len(self.frames) > _DEEPEST:
            raise OutsideSubset("A proof cannot follow recursion. Use a comprehension or a loop.")
        body = node.body if isinstance(node, ast.FunctionDef) else [_returning(node.body)]
        if any(isinstance(x, ast.Yield | ast.YieldFrom) for each in body for x in ast.walk(each)):
            raise OutsideSubset(
                "A proof cannot call a function that yields. Return a set or a list."
            )
        given = self._parameters(node.args, None if parent else function, args, keywords)
        frame = Frame(function, dict.fromkeys(assigned_names(body), UNBOUND) | given, parent)
        self.frames.append(frame)
        earlier = len(self.refusals)
        with self.under(TRUE):
            self.block(body)
            if self.refusals[earlier:]:
                raise self.refusals[earlier]
            result = first_of([*frame.returns, (TRUE, NO_VALUE if self.reached is FALSE else NONE)])
        self.frames.pop()
        return result

    def _parameters(
        self,
        declared: ast.arguments,
        function: FunctionType | None,
        args: tuple[Operand, ...],
        keywords: dict[str, Operand],
    ) -> Variables:
        if declared.vararg or declared.kwarg:
            raise OutsideSubset(
                "A proof cannot call a function with *args or **kwargs. Name each one."
            )
        signature = (
            inspect.signature(function, follow_wrapped=False) if function else _signature(declared)
        )
        try:
            given = signature.bind(*args, **keywords).arguments
        except TypeError as problem:
            raise OutsideSubset(
                f"The arguments do not fit the function: {problem}. Fix them."
            ) from None
        parameters = signature.parameters.items()
        return {name: given.get(name) or constant(self, each.default) for name, each in parameters}


def _returning(value: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Return(value), value)


def _signature(declared: ast.arguments) -> inspect.Signature:
    kinds = {
        inspect.Parameter.POSITIONAL_ONLY: declared.posonlyargs,
        inspect.Parameter.POSITIONAL_OR_KEYWORD: declared.args,
        inspect.Parameter.KEYWORD_ONLY: declared.kwonlyargs,
    }
    return inspect.Signature(
        [inspect.Parameter(x.arg, k) for k, args in kinds.items() for x in args]
    )


def definition_of(function: FunctionType) -> Definition:
    """The syntax tree of a function. It refuses a source that is not the code which was loaded."""
    with CODE_LOCK:
        code = function.__code__
    source = source_of(code.co_filename)
    if not source:
        raise OutsideSubset(f"There is no source for {code.co_name}. Put the spec in a file.")
    return _find(code, source)


@lru_cache(maxsize=1_000)
def _find(code: CodeType, source: str) -> Definition:
    if position_in(source, code) is None:
        raise OutsideSubset(
            f"The source of {code.co_name} is not the code that was loaded. Load it again, and "
            "keep a spec that has assert statements out of a file that pytest rewrites."
        )
    found = definitions_of(code, source)
    if len(found) != 1:
        raise OutsideSubset(f"{code.co_name} is async, or shares its line. Give it a plain def.")
    return found[0]
