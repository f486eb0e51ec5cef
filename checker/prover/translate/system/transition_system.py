"""The symbolic transition system of a spec, which stands for the spec at every size."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from checker.language.declare import SAFETY
from checker.language.errors import class_location
from checker.language.schema import UNSET, Method, read_fields
from checker.language.system import Property, System
from checker.language.values import thaw
from checker.prover.logic.build import and_, eq, exists, forall, implies, not_, or_
from checker.prover.logic.terms import FALSE, INT, TRUE, Term, fresh
from checker.prover.translate.errors import OutsideSubset, located_at, noted_in, raise_all
from checker.prover.translate.symbolic import network
from checker.prover.translate.symbolic.constants import expect_plain, lift
from checker.prover.translate.symbolic.shapes import TRUTH, NodeOf, SymbolicRole, Token, join
from checker.prover.translate.symbolic.state import SIDE, StateField, Vocabulary
from checker.prover.translate.symbolic.values import Value, fixed, number
from checker.prover.translate.system import steps
from checker.prover.translate.system.settings import Scope, read_scope
from checker.prover.translate.system.steps import SymbolicStep

_MOST_ROUNDS = 40


@dataclass
class SymbolicSystem:
    """A symbolic transition system: its variables, its assumptions, its start and its steps."""

    vocabulary: Vocabulary
    scope: Scope
    start: SymbolicStep
    steps: list[SymbolicStep]
    well_formed: list[Term]  # the type invariant, which every state satisfies

    def variables(self, prefix: str = "") -> list[Term]:
        """The variables of one state: those of the fields, and then those of the network."""
        vocabulary = self.vocabulary
        found = [x for field in vocabulary.defaults for x in vocabulary.variables(field, prefix)]
        return found + [network.traffic_of(vocabulary, x, prefix) for x in vocabulary.routes]

    def formula(self, properties: Iterable[Property]) -> Term:
        """The formula that a property is true at every node that has it, and raises nothing."""
        return _formula(self.vocabulary, properties)


def translate(system: System, given: Collection[str]) -> SymbolicSystem:
    """Translates a system. Raises OutsideSubset if a step is not in the provable subset.

    That exception has the other refusals of all steps and properties in its `others`.

    The shapes of fields and messages are inferred as a fixed point: all steps are translated again
    for as long as one of them stores a value that needs a wider shape.
    """
    refusals: list[OutsideSubset] = []
    with noted_in(refusals):
        network.expect_encodable(system.network)
    classes: list[Any] = [system.spec, *(info.cls for info in system.roles)]
    for cls in classes:
        with noted_in(refusals), located_at(class_location(cls)):
            expect_plain(cls)
    scope = read_scope(system, given)
    vocabulary = Vocabulary(system, scope.roles, scope.values, {})
    with noted_in(refusals):
        _derive_sizes(vocabulary, scope)
    _declare_fields(vocabulary)
    found = _translate_steps(vocabulary, refusals)
    if refusals:
        with noted_in(refusals):
            _formula(vocabulary, (x for x in system.properties if x.method.kind in SAFETY))
        raise_all(refusals)
    start, *others = found
    facts = [*vocabulary.well_formed(), *network.well_formed(vocabulary)]
    return SymbolicSystem(vocabulary, scope, start, others, facts)


def _translate_steps(vocabulary: Vocabulary, refusals: list[OutsideSubset]) -> list[SymbolicStep]:
    """The start and the steps, once the shapes have settled. It adds the refusals of that round."""
    vocabulary.keeps_order = vocabulary.system.network.keeps_order
    for _ in range(_MOST_ROUNDS):
        found: list[SymbolicStep] = []
        problems: list[OutsideSubset] = []
        for name, body in steps.bodies(vocabulary):
            with noted_in(problems):
                found.append(steps.translate(vocabulary, name, body))
        if vocabulary.keeps_order and vocabulary.has_unordered_sends:
            vocabulary.keeps_order = False  # A proof for every order covers the real one.
        elif not vocabulary.wanted:
            refusals += problems
            return found
        for holder, shape in vocabulary.wanted.items():
            vocabulary.shapes[holder] = join(vocabulary.shape(holder), shape)
        vocabulary.wanted.clear()
    message = "The types of the fields keep growing. Give each field values of one type."
    refusals += [*problems, OutsideSubset(message)]
    return []


def _derive_sizes(vocabulary: Vocabulary, scope: Scope) -> None:
    """Assumes the rule of each role whose size is computed from other settings."""
    declared = read_fields(vocabulary.system.spec)
    sizes = {role.info.name: number(role.size) for role in scope.roles}
    for role in scope.roles:
        if callable(rule := declared[role.info.name].default):
            if not role.info.ids:
                raise OutsideSubset(f"By default {role.info.name} has no node. Give it one.")
            # In such a rule, the name of a role stands for its size.
            lifted = OutsideSubset(
                "A proof lifts budgets, so no size can follow from one. Use a param."
            )
            numbers = scope.values | dict.fromkeys(vocabulary.system.budget_names, lifted) | sizes
            ex = steps.interpreter(Vocabulary(vocabulary.system, [], numbers, {}))
            with located_at(class_location(vocabulary.system.spec, role.info.name)):
                size = ex.integer(ex.call(lift(rule), fixed(Token.SPEC)))
            scope.facts.append(eq(role.size, size))


def _declare_fields(vocabulary: Vocabulary) -> None:
    system, defaults = vocabulary.system, vocabulary.defaults
    for role in vocabulary.roles:
        crashed, *fields = role.info.fields
        if system.values["crashes"] and role.info.can_crash:
            fields.append(crashed)
        if system.values["partitions"]:
            fields.append(crashed._replace(name=SIDE))
        defaults.update({StateField(role, name, kind): default for name, kind, default in fields})
    for name, kind, default in system.shared:
        defaults[StateField(None, name, kind)] = default
    for field, default in defaults.items():
        try:
            if default is not UNSET:
                vocabulary.shapes[field] = lift(thaw(default)).shape
        except OutsideSubset as problem:
            vocabulary.unusable[field] = problem


def _formula(vocabulary: Vocabulary, properties: Iterable[Property]) -> Term:
    roles = {role.info.label: role for role in vocabulary.roles}
    subjects = ((roles[c.node._role] if c.node else None, c.method) for c in properties)
    formulas: list[Term] = []
    refusals: list[OutsideSubset] = []
    for subject in dict.fromkeys(subjects):
        with noted_in(refusals):
            formulas.append(_holds(vocabulary, *subject))
    raise_all(refusals)
    return and_(*formulas)


def _holds(vocabulary: Vocabulary, role: SymbolicRole | None, method: Method) -> Term:
    ex, node = steps.interpreter(vocabulary), fresh(INT)
    is_node = role.has(node) if role else TRUE
    subjects = [fixed(Token.SPEC), fixed(Token.SPEC_BEFORE)]
    if role:
        subjects = [Value(NodeOf(role, is_before), (node,)) for is_before in (False, True)]
    with ex.under(is_node):
        answer = steps.run(ex, method, *subjects)
        raise_all(ex.refusals)
        is_true = ex.condition(lambda x: x.as_value().term if x.shape == TRUTH else FALSE, answer)
    raises = or_(*(exception.condition for exception in ex.exceptions))
    return and_(forall([node], implies(is_node, is_true)), not_(exists([node], raises)))
