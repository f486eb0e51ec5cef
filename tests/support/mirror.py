"""Checks the formulas of a spec against what CPython does with the same spec."""

import dataclasses
import itertools
import random

from checker.language.system import System
from checker.loader import load_lemmas, load_spec
from checker.prover import obligations
from checker.prover.conjectures import conjectures
from checker.prover.encode import decode, encode, encode_settings, evaluate
from checker.prover.finite_models import ModelFinder
from checker.prover.logic.build import and_, eq, exists, not_, replace, same_entries, select
from checker.prover.logic.counting import split_sums
from checker.prover.logic.ground import Grounder
from checker.prover.logic.terms import FALSE, TRUE, const
from checker.prover.solve.solver import Query
from checker.prover.translate.symbolic.state import BEFORE
from checker.prover.translate.system.transition_system import translate
from checker.semantics.runner import Runner
from checker.semantics.states import initial_states, transitions
from checker.semantics.steps import Steps

_WIDTH = 5  # the most items in a list of the tests, and iterations of a loop


class Mirror:
    """Compares the formulas of a spec, which are for every size, with CPython at one size."""

    def __init__(self, spec, bug=None, lemmas=False, **settings):
        spec = spec if isinstance(spec, type) else load_spec(spec)
        self.system = system = System(spec, settings, bug, load_lemmas(spec) if lemmas else None)
        self.symbolic = translate(system, ())
        self.conjectures = [each for each in conjectures(system).values() if each.properties]
        self.formulas = {
            each.name: self.symbolic.formula(each.properties) for each in self.conjectures
        }
        system.lift_bounds()
        self.steps = Steps(Runner(system))

    def bind(self, state, prefix=""):
        settings = encode_settings(self.symbolic, self.system)
        return settings | encode(self.symbolic, self.system, state, prefix)

    def walk(self, length, restart=12):
        """Compares all that leaves each state of some random runs. Returns the steps seen."""
        chance, seen = random.Random(0), set()
        starts = list(itertools.islice(initial_states(self.steps), 20))
        self.compare_start(chance.choice(starts))
        for count in range(length):
            if count % restart == 0:
                state = chance.choice(starts)
            ways = self.compare(state)
            seen.update(str(each.label) for each in ways)
            if ways := [each for each in ways if not each.effect.error]:
                label = chance.choice(sorted({each.label for each in ways}, key=str))
                after = chance.choice([each.target for each in ways if each.label == label])
                self.compare_properties(after, state)
                state = after
        return seen

    def compare(self, state, exact=True):
        """The successors must be the same. Unless `exact`, the formulas may see more exceptions."""
        binding = self.bind(state)
        for fact in (*self.symbolic.scope.facts, *self.symbolic.well_formed):
            assert evaluate(fact, binding) is TRUE, fact
        ways = [each for each in transitions(self.steps, state) if each.target]
        raises = any(self.can(obligations.raises(step), binding) for step in self.symbolic.steps)
        errors = [each.effect.error for each in ways if each.effect.error]
        assert raises or not errors, errors
        assert errors or not raises or not exact
        if raises and not errors:
            self.compare_up_to_exceptions(binding, ways)
        if not raises:
            real = {plain(each.target) for each in ways if each.label.kind != "partition"}
            assert set(self.successors(binding)) == real
            for each in [each for each in ways if each.label.kind == "partition"][:2]:
                step = next(step for step in self.symbolic.steps if step.name == "partition")
                assert self.reaches(step, binding, each.target)
        return ways

    def compare_up_to_exceptions(self, binding, ways):
        """Where only the formulas see an exception, they must still take the step."""
        steps = [step for step in self.symbolic.steps if step.name != "partition"]
        rules = [obligations.breaking(step, may_raise=True) for step in steps]
        if not any(self.can(is_unknown, binding) for _, is_unknown in rules):
            taken = [
                dataclasses.replace(x, enabled=rule[0])
                for x, rule in zip(steps, rules, strict=True)
            ]
            real = {plain(each.target) for each in ways if each.label.kind != "partition"}
            assert set(self.successors(binding, taken)) >= real

    def covers(self, state):
        """The first step must have every real successor and exception, and may have more.

        This is for a step whose choices are maps, so that its successors cannot be listed.
        """
        binding, step = self.bind(state), self.symbolic.steps[0]
        for each in (each for each in transitions(self.steps, state) if each.target):
            if each.effect.error:
                assert self.finds(obligations.raises(step), binding, _WIDTH)
            else:
                assert self.reaches(step, binding, each.target, _WIDTH)

    def finds(self, formula, binding, width):
        return ModelFinder(width, 1).solve([replace(formula, binding)], {}, 60) is not None

    def can(self, formula, binding):
        formula = replace(formula, binding)
        return Grounder()(exists(sorted(formula.free, key=hash), formula)) is TRUE

    def successors(self, binding, steps=None):
        for step in steps or (step for step in self.symbolic.steps if step.name != "partition"):
            enabled = replace(step.enabled, binding)
            after = {old: replace(new, binding) for old, new in step.after.items()}
            unknowns = sorted(enabled.free.union(*(new.free for new in after.values())), key=hash)
            for row, holds in Grounder().rows(unknowns, enabled):
                if holds is TRUE:
                    choices = dict(zip(unknowns, row, strict=True))
                    changed = {old: replace(new, choices) for old, new in after.items()}
                    yield plain(decode(self.symbolic, self.system, binding | changed))

    def reaches(self, step, binding, target, width=2):
        """For a step with too many ways to list, Z3 finds the one."""
        wanted = self.bind(target)
        same = []
        for field in self.symbolic.vocabulary.usable:
            for old in self.symbolic.vocabulary.variables(field):
                new = step.after.get(old, old)
                for id in self.system.roles[field.role.number].ids if field.role else [None]:
                    same.append(_equal_at(id, new, wanted[old]))
        formula = and_(step.enabled, not_(obligations.raises(step)), *same)
        return self.finds(formula, binding, max(len(self.system.ids), width))

    def compare_start(self, state):
        settings = encode_settings(self.symbolic, self.system)
        assert self.reaches(self.symbolic.start, settings, state)

    def compare_properties(self, state, before):
        binding = self.bind(before, BEFORE) | self.bind(state)
        for conjecture in self.conjectures:
            answers = [self.steps.runner.evaluate(c, state, before) for c in conjecture.properties]
            expected = TRUE if all(answer is True for answer in answers) else FALSE
            assert evaluate(self.formulas[conjecture.name], binding) is expected, conjecture.name

    def compare_solver(self, state, formula):
        """Whichever way a formula goes in a real state, Z3 must not prove that it cannot."""
        binding = self.bind(state)
        truth = evaluate(formula, binding)
        assert evaluate(split_sums(formula), binding) is truth
        pins = [("", same_entries(name, binding[name])) for name in sorted(formula.free, key=hash)]
        fact = formula if truth is TRUE else not_(formula)
        script = obligations.script(self.symbolic, [*pins, ("", fact)])
        assert Query(script.text, 0).check(0.1) != "unsat"


def _equal_at(id, new, wanted):
    keys = [const(id.index)] if id else []
    return eq(select(new, *keys), select(wanted, *keys))


def plain(state):
    """Without what a proof leaves out: the budgets, and the order of a dict."""
    return _sort_dicts(state.local_states), _sort_dicts(state.channels)


def _sort_dicts(frozen):
    if type(frozen) is not tuple or not frozen:
        return frozen
    inner = tuple(map(_sort_dicts, frozen))
    if isinstance(frozen[0], type) and issubclass(frozen[0], dict):
        return frozen[0], frozenset(zip(inner[1::2], inner[2::2], strict=True))
    return inner
