"""Writes generated lemmas as Python, and loads that text as a user's lemmas are loaded."""

import ast
import builtins
import hashlib
import linecache
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from checker.language.lemmas import goal, lemma
from checker.language.source import parse
from checker.prover.inference.atoms import literal
from checker.prover.inference.clauses import Clause
from checker.prover.inference.fragments import expression_tree, snake_case

_WIDTH = 100
_MOST_WORDS = 3
_DULL = {"spec", "msg", "id", "to", "sender", "in_flight", "get", "index", "issubset", "isdisjoint"}


class LemmaSource(NamedTuple):
    """The text of some lemmas and goals without their imports, and the classes that it names."""

    body: str
    classes: Mapping[str, Any]

    def load(self) -> ModuleType:
        file = f"<lemmas {hashlib.sha256(self.body.encode()).hexdigest()[:8]}>"
        # The translator reads a function's source, which it finds here as for a notebook's cell.
        linecache.cache[file] = len(self.body), None, self.body.splitlines(True), file
        module = ModuleType("lemmas")
        vars(module).update(self.classes, lemma=lemma, goal=goal)
        exec(compile(self.body, file, "exec", dont_inherit=True), vars(module))
        return module

    def globals(self) -> dict[str, Any]:
        """The classes, functions and builtins that the text uses, by their names in it."""
        used = {each.id for each in ast.walk(parse(self.body)) if isinstance(each, ast.Name)}
        scope = {**vars(builtins), **self.classes, "goal": goal, "lemma": lemma}
        return {name: scope[name] for name in sorted(used & scope.keys())}


def lemma_text(name: str, spec: str, uses: Sequence[str] | None, value: Iterable[str]) -> str:
    """A lemma that returns the value in these lines."""
    decorator = "@lemma" if uses is None else _call("@lemma", [], uses)
    head = f"def {name}(spec: {spec}) -> bool:"
    first, *rest = value
    return "\n".join([decorator, head, f"    return {first}", *(f"    {each}" for each in rest)])


def goal_text(spec: str, name: str, uses: Sequence[str]) -> str:
    return _call("goal", [spec, literal(name)], uses)


def _call(function: str, arguments: list[str], uses: Sequence[str]) -> str:
    names = [literal(each) for each in uses]
    whole = ", ".join([*arguments, f"uses=[{', '.join(names)}]"])
    if len(function) + len(whole) + 2 <= _WIDTH:
        return f"{function}({whole})"
    lines = [*(f"{x}," for x in arguments), "uses=[", *(f"    {x}," for x in names), "],"]
    return "\n".join([f"{function}(", *(f"    {line}" for line in lines), ")"])


def clause_lines(clause: Clause) -> list[str]:
    """A clause as an implication: what its negative literals deny becomes the `if`."""
    denied = [each for each in clause.literals if not each.is_true]
    stated = [each for each in clause.literals if each.is_true]
    if not clause.loops:
        return _enclosed("", _joined("", "or", [each.text for each in denied + stated]))
    if not stated:
        denied, stated = denied[:-1], denied[-1:]
    lines = _joined("", "or", [each.text for each in stated] or ["False"])
    for name, items, condition in clause.loops:
        lines += [f"for {name} in {items}", *[f"if {condition}"] * bool(condition)]
    return _enclosed("all", lines + _joined("if ", "and", [each.atom.true for each in denied]))


def _joined(prefix: str, operator: str, parts: list[str]) -> list[str]:
    lines = [f"{operator} {x}" if at else prefix + x for at, x in enumerate(parts)]
    return [" ".join(lines)] if lines and len(" ".join(lines)) <= _WIDTH - 8 else lines


def _enclosed(function: str, lines: list[str]) -> list[str]:
    whole = f"{function}({' '.join(lines)})" if function else " ".join(lines)
    if len("    return ") + len(whole) <= _WIDTH:
        return [whole]
    return [f"{function}(", *(f"    {line}" for line in lines), ")"]


def name_for(clause: Clause) -> str:
    """A name made of what the clause quantifies, and of the fields and members that it reads."""
    subjects = [re.sub("^(other|third)_", "", each.loops[0].name) for each in clause.binders]
    plural = [f"{x}s" if subjects.count(x) > 1 else x for x in dict.fromkeys(subjects)]
    literals = sorted(clause.literals, key=lambda each: each.is_true)
    words = [word for each in literals for word in _words(expression_tree(each.atom.true))]
    if any(each.atom.true.startswith("sum(each ==") for each in literals):
        words.append("once")
    topics = [each for each in dict.fromkeys(words) if each not in (*_DULL, *subjects)]
    return "_".join([*plural, *(topics[:_MOST_WORDS] or ["ends"])])


def _words(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        is_role = isinstance(node, ast.Subscript | ast.comprehension) and _is_of_spec(child)
        if not is_role:
            yield from _words(child)
    if isinstance(node, ast.Attribute):
        yield snake_case(node.attr).strip("_")


def _is_of_spec(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "spec"
