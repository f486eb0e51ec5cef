"""Compares a search by macro steps with the reference explorer, by what properties can see.

Equal sets of valuations of the visible fields are a much sharper test than equal verdicts.
"""

import contextlib
import itertools
import random
from functools import partial
from types import SimpleNamespace
from unittest import mock

from checker import SpecError
from checker.explorer import macro_cache, reference, stage
from checker.explorer.engine import OneMachine
from checker.explorer.reductions import rules
from checker.explorer.reductions.rules import Rule
from checker.explorer.unfolding import Unfolding
from checker.language.declare import MethodKind
from checker.language.system import FAULT_BUDGETS, System
from checker.language.values import without_order
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from checker.runs.replay import Mismatch, Replay
from checker.semantics.permutation import Permutation
from checker.semantics.reads import FieldRead, ReadCache, Recording
from checker.semantics.runner import Runner
from tests.support import stored_states, tempting

ALL = frozenset(Rule)
EACH_AND_ALL = [*({rule} for rule in Rule), ALL]


class TooManyStates(Exception):
    """The reference explorer would take too long."""


class UnauditedRunner(Runner):
    """Caches results and audits nothing, which is several times as quick. It notes all reads."""

    program = SimpleNamespace(outside=SimpleNamespace(compare=lambda: None))
    seconds = 0.0

    def __init__(self, system, *_, most=None):
        super().__init__(system)
        self._known, self._left, self.reads = ReadCache(), most, set()

    def effects(self, view, method, actor, envelope=None):
        run = partial(super().effects, method=method, actor=actor, envelope=envelope)
        return self._known.result((method.name, actor, envelope), view, run)

    def evaluate(self, prop, view, before=None):
        if prop.method.kind is MethodKind.STEP_PROPERTY:
            return super().evaluate(prop, view, before)
        if self._left is not None and prop.method.kind is MethodKind.INVARIANT:
            self._left -= 1
            if self._left < 0:
                raise TooManyStates
        return self._known.result((prop.name, prop.node), view, partial(self._evaluate_anew, prop))

    def _evaluate_anew(self, prop, view):
        value = super().evaluate(prop, recording := Recording(view))
        self.reads.update(recording.values)
        return value


class Expected:
    """What the reference explorer finds for the safety properties of a system."""

    def __init__(self, system, most=None):
        self.system, self.graph = system, None
        kinds = MethodKind.INVARIANT, MethodKind.STEP_PROPERTY, MethodKind.WITNESS
        self.properties = [prop for prop in system.properties if prop.method.kind in kinds]
        runner = UnauditedRunner(system, most=most)
        with (
            contextlib.suppress(SpecError),
            mock.patch.object(reference, "Runner", lambda _: runner),
        ):
            self.graph = reference.explore(system, {prop.name for prop in self.properties})
        self.reads = runner.reads

    def compare(self, wanted, first_review=1, is_audited=False, search="bfs"):
        """Asserts that a search with these rules finds the same. Returns its reductions."""
        options = Options(search, 50 * self.size + 10_000, threads=1)
        runner = stage.MeteredRunner if is_audited else UnauditedRunner
        with (
            mock.patch.object(stage, "MeteredRunner", runner),
            mock.patch.object(rules, "FIRST_REVIEW", first_review),
            mock.patch.object(macro_cache, "FEWEST_TWINS", 1),
        ):
            watchdog = Watchdog(options)
            ours = stage.Stage(self.system, self.properties, options, watchdog, OneMachine(), None)
            ours.may_be_small = False
            if not is_audited:  # a trace is confirmed by the audits
                ours.plan = None
            for rule in set(Rule) - wanted:
                ours.reductions.rules.withdraw("it is not under test", rule)
            with contextlib.closing(ours.reductions.assumptions):
                search, failure, reason = ours.run(None, None)
                assert reason is None
                if failure:
                    self._compare_failure(failure)
                else:
                    self._compare_states(search, ours.reductions, watchdog.statistics)
        used = ours.reductions.describe()
        assert "a run did not replay" not in {*used.unused.values(), *used.asymmetric.values()}
        return used

    @property
    def size(self):
        return len(self.graph.depths) if self.graph else 0

    def _compare_failure(self, failure):
        replay = Replay.through(self.system, failure.path)
        try:
            names = replay.violation(self.properties, failure.on_step).names
        except Mismatch:
            raise
        except SpecError:
            assert not self.graph, "the reference explorer meets no error"
        else:
            assert not self.graph or names <= self.graph.violations.keys()

    def _compare_states(self, search, reductions, statistics):
        assert self.graph and not self.graph.violations, "the search missed a failure"
        stored, valuation = stored_states(search), self._valuation(reductions.rules.found)
        images = self._permutations(reductions.symmetry.roles)
        found = {valuation(each.state(state)) for state in stored for each in images}
        assert found == set(map(valuation, self.graph.depths))
        fired = itertools.compress(search.task.steps.labels, statistics.fired)
        assert set(fired) == set(self.graph.fired)
        path = search.stored_path(len(stored) - 1)
        run = Unfolding(search.task, search.driver).run(path, ends_in_failure=False)
        Replay.through(self.system, run)
        assert valuation(run[-1]) in {valuation(each.state(stored[-1])) for each in images}

    def _valuation(self, found):
        """What a state shows: all that either explorer has seen code read, and what is shared."""
        system, ids = self.system, self.system.ids
        fields = [read for read in self.reads if type(read) is FieldRead and read[0] < len(ids)]
        visible = {*found.visible, *((system.role_of[at].name, index) for at, index in fields)}
        places = [
            (at, index)
            for at, role in enumerate(system.role_of)
            for name, index in visible
            if name == role.name
        ]
        kinds = (*found.watched, *(x.kind for x in self.reads if type(x) is not FieldRead))

        def valuation(state):
            own = tuple(without_order(state.local_states[at][index]) for at, index in places)
            shared = tuple(without_order(value) for (value,) in state.local_states[len(ids) :])
            mail = tuple(
                (*x.channel, without_order(x.message)) for x in state.messages(kinds, None, None)
            )
            return own, shared, mail, state.spent[len(FAULT_BUDGETS) :]

        return valuation

    def _permutations(self, roles):
        ids = [id for role in roles for id in role.ids]
        orders = itertools.product(*(itertools.permutations(role.ids) for role in roles))
        return [Permutation(self.system, dict(zip(ids, sum(x, ()), strict=True))) for x in orders]


def expected_of(plan, most):
    """The reference's findings on a generated spec, or None if it has more states than that."""
    with contextlib.suppress(TooManyStates):
        return Expected(System(tempting.build(plan), plan.settings), most)
    return None


def compare_generated(seed, most, rule_sets=(ALL,)):
    """Compares a generated spec under each set of rules. Returns those that applied, or None."""
    expected, rng = expected_of(tempting.plan_of(seed), most), random.Random(seed)
    if expected is None:
        return None
    first_review, search = rng.choice([1, 1, 5, 25]), rng.choice(["bfs", "bfs", "bfs", "dfs"])
    used = [expected.compare(each, first_review, search=search) for each in rule_sets]
    return {rule for each in used for rule in each.rules}
