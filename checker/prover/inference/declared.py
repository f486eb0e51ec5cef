"""States a spec's declared types as lemmas, where the translation allows more than they do.

The translation infers what a field can hold from all that the code may store in it, in any state.
That can include a None or a text that the annotation rules out, and that no run ever stores.
"""

import typing
from collections.abc import Collection, Iterator
from enum import Enum
from typing import Any

from checker.language.errors import SpecError
from checker.language.hints import field_type, union_members
from checker.prover.inference.atoms import literal
from checker.prover.inference.fragments import Names, snake_case, unused
from checker.prover.inference.source import LemmaSource, lemma_text
from checker.prover.translate.symbolic import shapes
from checker.prover.translate.symbolic.shapes import NOTHING, ValueShape
from checker.prover.translate.symbolic.state import Vocabulary


def declared_types(vocabulary: Vocabulary, taken: Collection[str]) -> LemmaSource:
    """A lemma for each field and each class of message of which the annotations say more."""
    names, system, claims = Names(), vocabulary.system, {}
    for field in vocabulary.usable:
        role, shape = field.role, vocabulary.shape(field)
        hint = _annotation(role.info.cls if role else system.spec, field.name)
        facts = _facts(f"{'each' if role else 'spec'}.{field.name}", hint, shape, names)
        title = f"{role.info.label}_{field.name}" if role else field.name
        claims[title] = _for_all(facts, "each", f"spec.{role.info.name}") if role else facts
    for cls in dict.fromkeys(route.cls for route in vocabulary.routes):
        shape = shapes.join(*(vocabulary.shape(x) for x in vocabulary.routes if x.cls is cls))
        facts = _facts("each.msg", cls, shape, names)
        claims[names.of(cls)] = _for_all(facts, "each", f"spec.in_flight({names.of(cls)})")
    texts, taken = [], set(taken)
    for title, facts in claims.items():
        if facts:
            taken.add(name := unused(f"type_of_{snake_case(title)}", taken))
            texts.append(lemma_text(name, names.of(system.spec), [], [" and ".join(facts)]))
    return LemmaSource("\n\n\n".join(texts), names.classes)


def _annotation(cls: type, name: str) -> Any:
    try:
        return field_type(cls, name)
    except SpecError:  # A spec runs without its annotations, so a proof does too.
        return None


def _for_all(facts: list[str], name: str, items: str) -> list[str]:
    return [f"all({' and '.join(facts)} for {name} in {items})"] if facts else []


def _facts(text: str, hint: Any, shape: ValueShape, names: Names) -> list[str]:
    """What an annotation says of a value, beyond what its shape does."""
    hint = getattr(hint, "__value__", hint)  # of a `type` statement
    members = [each for each in union_members(hint) if each is not type(None)]
    if hint is None or any(x in (Any, object) or isinstance(x, typing.TypeVar) for x in members):
        return []
    may_be_none = len(members) < len(union_members(hint))
    if members and all(typing.get_origin(each) is typing.Literal for each in members):
        values = [x for each in members for x in typing.get_args(each)] + [None] * may_be_none
        listed = (names.member(x) if isinstance(x, Enum) else literal(x) for x in values)
        return [f"{text} in ({', '.join(listed)},)"]
    options = [each for each in shapes.options(shape) if each != NOTHING]
    is_plain = len(members) == len(options) == 1
    inner = list(_inner_facts(text, members[0], options[0], names)) if is_plain else []
    if NOTHING not in shapes.options(shape):
        return inner
    if not may_be_none:
        return [f"{text} is not None", *inner]
    return [f"({text} is None or {' and '.join(inner)})"] if inner else []


def _inner_facts(text: str, hint: Any, shape: ValueShape, names: Names) -> Iterator[str]:
    arguments, item = typing.get_args(hint), f"item{len(text)}"
    match shape:
        case shapes.RecordOf(cls, items) if fields := shapes.field_names(cls):
            for name, each in zip(fields, items, strict=True):
                yield from _facts(f"{text}.{name}", _annotation(cls, name), each, names)
        case shapes.RecordOf(_, items) if arguments:
            hints = arguments[:1] * len(items) if arguments[-1] is ... else arguments
            for at, (inner, each) in enumerate(zip(hints, items, strict=False)):
                yield from _facts(f"{text}[{at}]", inner, each, names)
        case shapes.SetOf() | shapes.SeqOf() | shapes.DictOf():
            views = text, f"{text}.values()"
            for view, inner, each in zip(
                views, arguments, shapes.inner_shapes(shape), strict=False
            ):
                yield from _for_all(_facts(item, inner, each, names), item, view)
