"""A reduced search must give the verdicts of the plain explorer."""

import itertools

import pytest
from hypothesis import assume, given, settings

from checker import SpecError, check, to_text
from checker.audit.caching import CachingRunner
from checker.explorer import reference
from checker.explorer.backend import SearchTask
from checker.explorer.local_search import LocalSearch
from checker.explorer.reductions.select import Reductions
from checker.language.system import System
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from checker.loader import load_spec
from checker.semantics.permutation import Permutation
from checker.semantics.steps import Steps
from tests.benchmarks.rows import HERE
from tests.support import both_orders, kernel_search, safety_verdict, stored_states, write_spec
from tests.support.generated import configurations
from tests.support.symmetric import SECRETS, WHO, build, plans


def orbits(system, states, roles):
    """By trying every order."""
    orders = itertools.product(*(itertools.permutations(role.ids) for role in roles))
    ids = [id for role in roles for id in role.ids]
    renamings = [Permutation(system, dict(zip(ids, sum(each, ()), strict=True))) for each in orders]
    return {frozenset(each.state(state) for each in renamings) for state in states}


def reduced_states(system):
    reductions = Reductions(system, is_wanted=True)
    reductions.all = [reductions.symmetry]
    reductions.rules.withdraw(None)
    steps = Steps(CachingRunner(system, reductions.assumptions))
    search = LocalSearch(SearchTask(steps, [], Options(), Watchdog(Options()), reductions))
    search.run()
    reductions.assumptions.close()
    return stored_states(search), reductions.symmetry.roles


def compare(plan, configuration, most, is_symmetric):
    spec = build(plan)
    system = System(spec, configuration)
    assume(kernel_search(system, max_states=most)[2])
    graph = reference.explore(system)
    if is_symmetric:
        states, roles = reduced_states(system)
        assert roles and set().union(*orbits(system, states, roles)) == set(graph.depths)
    for search, name in itertools.product(
        ("bfs", "dfs"), ("never_bad", "no_bad_step", "no_deadlock")
    ):
        result = check(spec, properties=name, search=search, **configuration)
        assert result.verdict == safety_verdict(graph, name)
        if search == "bfs" and result.counterexample:
            assert len(result.counterexample.steps) == graph.violations[name]
        assert result.reductions.symmetric == ("peers",) or not is_symmetric
    run = check(spec, properties="goal", **configuration).properties[0].run
    assert (run and len(run.steps)) == graph.witnesses.get("goal")


@settings(max_examples=5)
@given(plans(WHO), configurations)
def test_symmetric_specs(plan, configuration):
    compare(plan, configuration, 1_000, is_symmetric=True)


@settings(max_examples=5)
@given(plans(WHO + SECRETS), configurations)
def test_specs_that_may_be_asymmetric(plan, configuration):
    compare(plan, configuration, 1_000, is_symmetric=False)


@pytest.mark.soundness
@pytest.mark.slow
@settings(max_examples=36)
@given(plans(WHO), plans(WHO + SECRETS), configurations)
def test_many_specs(plan, other, configuration):
    compare(plan, configuration, 4_000, is_symmetric=True)
    compare(other, configuration, 4_000, is_symmetric=False)


@pytest.mark.parametrize(
    ("spec", "given"),
    [(HERE / "twophase.py", {"managers": 4}), ("paxos", {"proposers": 1, "crashes": 1})],
)
def test_each_orbit_is_stored_once_where_nodes_do_not_name_each_other(spec, given):
    system = System(load_spec(spec), given)
    states, roles = reduced_states(system)
    assert len(states) == len(orbits(system, kernel_search(system)[0], roles))


def test_many_nodes_take_few_states():
    result = check(HERE / "twophase.py", managers=12)
    assert (result.verdict, result.states) == ("holds", 195)
    assert "symmetry of managers" in to_text(result)


HELPERS = """
import dataclasses, functools, itertools
from collections import Counter, defaultdict
from heapq import heappop
@functools.cache
def nth(ids, n): return ids[n]
@dataclasses.dataclass(frozen=True, order=True)
class Tie:
    rank: int
    id: Id = dataclasses.field(compare=False)
"""


def judged(folder, body, node=""):
    """Five peers, each of which counts to 2, under an invariant with this body."""
    lines = "".join(f"\n    {line}" for line in body.split("; "))
    return write_spec(
        folder,
        top=HELPERS,
        node=node,
        step="self.require(self.x < 2)\nself.x += 1",
        spec=f"@invariant\ndef judged(self):\n    peers, ids = self.peers, self.peers.ids{lines}",
    )


# Each is false only if one particular peer is ahead of all the others.
AHEAD = "return not all(p.x == (p.id == one) for p in peers)"
PICKS = [
    "one = ids[{k}]",
    "one = peers[{k}].id",
    "one = list(peers)[{k}].id",
    "one = [*ids][{k}]",
    "one = sorted(ids)[{k}]",
    "one = sorted(set(ids))[{k}]",
    "one = sorted(ids, key=lambda id: 0)[{k}]",
    "one = [p.id for p in peers][{k}]",
    "one = next(itertools.islice((id for id in ids), {k}, None))",
    "one = dict(enumerate(ids))[{k}]",
    "one = dict(zip(range(9), ids))[{k}]",
    "one = list({{id: 0 for id in ids}})[{k}]",
    "one = list(Counter(ids).keys())[{k}]",
    "one = [id for id in ids if id.index == {k}][0]",
    "one = [id for id in ids if id._index == {k}][0]",
    "one = [id for id in ids if str(id).endswith('{k}')][0]",
    "one = [a for a in ids if sum(b < a for b in ids) == {k}][0]",
    "one = peers.majorities()[-1][{k}].id",
    "one = sum(([id] for id in ids), [])[{k}]",
    "one = (*ids, *ids)[{k}]",
    "one = [p.id for p in peers if p.others[0] != ids[0]][0] if {k} else ids[4]",
    "seen = []; for id in ids: seen += [id]; one = seen[{k}]",
    "n = 0; for id in ids:;     if n == {k}: one = id;     n += 1",
    "n, s = 0, 0; turn = lambda: n; for p in peers:;     s += p.x * (turn() == {k});     n += 1; "
    "return not (s == 1 == sum(p.x for p in peers))",
    "for one in ids: pass",
    "for id in ids: one = id",
    "one = max(ids, key=lambda id: 0)",
    "one = {{0: id for id in ids}}[0]",
    "n = itertools.count(); one = [id for id in ids if next(n) == {k}][0]",
    "take = list(range(5)).pop; one = [id for id in ids if take() == {k}][0]",
    "n = -1; one = [id for id in ids if (n := n + 1) == {k}][0]",
    "n = [-1]; def tick():;     n[0] += 1;     return n[0]; "
    "one = [id for id in ids if tick() == {k}][0]",
    "n, s = [], set(); for id in ids:; "
    "    if not n.append(0) and len(n) == {k} + 1: s.add(id); (one,) = s",
    "one = ids[{k}] if isinstance(ids, tuple) else None",
    "h = list(range(5)); one = [id for id in ids if heappop(h) == {k}][0]",
    "it = iter(range(5)); one = [id for id in ids if any(n == {k} for _, n in zip([0], it))][0]",
    "it = (n for n in range(5)); one = [id for id in ids if next(it) == {k}][0]",
    "d = defaultdict(int); (one,) = {{id for id in ids if d[id] + len(d) == {k} + 1}}",
    "d = {{}}; for id in ids: d[id] = len(d); (one,) = {{id for id in d if d[id] == {k}}}",
    "one = nth(tuple(ids), {k})",
    "one = sorted(Tie(0, id) for id in ids)[{k}].id",
    "(tie,) = {{Tie(0, id) for id in ids}}; one = tie.id",
    "one = next(id for id in ids if id)",
    "one = next(a for a, b in itertools.combinations(ids, 2))",
    "one = Ring({{id: id for id in ids}}).cycles[{k}][0]",
    "one = [id for id in ids if getattr(id, '_index') == {k}][0]",
    "try: [{{}}[id] for id in ids]; except KeyError as error: one = error.args[0]",
    "one = None; match ids:;     case [_, _, one, *_]: pass",
]


@pytest.mark.parametrize("pick", PICKS)
def test_a_secret_asymmetry_is_found(pick, tmp_path):
    for k in 0, 2, 4:
        result = check(judged(tmp_path, f"{pick.format(k=k)}; {AHEAD}"), peers=5)
        assert result.verdict == "violated" and len(result.counterexample.steps) == 1
        assert "demo.py:" in result.reductions.asymmetric["peers"]


@pytest.mark.parametrize("k", range(3))
def test_a_property_that_names_a_node_only_as_it_fails(k, tmp_path):
    body = f"return all(p.x < 2 or p.id.index != {k} for p in peers)"
    found = check(judged(tmp_path, body), peers=3).counterexample
    assert [step.node.index for step in found.steps] == [k, k]


def test_a_hook_sees_the_order_of_a_broadcast(tmp_path):
    node = """
    first: Id | None = ghost(None)
    @on
    def hear(self, msg: Ping): self.x = 1
    @on_send
    def note(self, msg, to): self.first = self.first or to
    """
    step = "self.spec.once.spend()\nself.broadcast(Peer, Ping())"
    path = write_spec(tmp_path, node=node, step=step, spec="once: Budget = budget(1)")
    assert "@on_send" in check(path, peers=3).reductions.asymmetric["peers"]


def test_a_helper_can_read_a_field_that_a_loop_adds_to(tmp_path):
    spec = """
    used: int = shared(0)
    def has_room(self): return self.used < 3
    @action
    def fill(self):
        self.require(self.used == 0 and sum(p.x for p in self.peers) == 1)
        for p in self.peers:
            if self.has_room():
                self.used += 1 + p.x
    @invariant
    def fits(self): return self.used <= 3
    """
    assert check(write_spec(tmp_path, step="self.x = 1", spec=spec), peers=4).verdict == "violated"


def test_a_short_cut_hides_no_exception(tmp_path):
    body = "return sorted(p.x for p in peers) != [0, 1, 2] or any(1 / p.x for p in peers)"
    with pytest.raises(SpecError, match="ZeroDivisionError"):
        check(judged(tmp_path, body), peers=3)


@pytest.mark.parametrize(
    "body",
    [
        "return sum(p.x for p in peers) <= 10 and max(p.x for p in peers) >= min([0])",
        "return len({p.x for p in peers}) <= 3 and 3 not in (p.x for p in peers)",
        "return all(n <= 5 for _, n in Counter(p.x for p in peers).items())",
        "return all(any(p.x < 3 for p in group) for group in peers.majorities())",
        "return all(a.x - b.x < 3 for a, b in itertools.permutations(peers, 2))",
        "xs = {p.id: p.x for p in peers}; return sorted(xs.values())[0] < 3 and len(ids) == 5",
        "for a in peers:;     for b in a.others:;         gap = a.x - peers[b].x;"
        "         if gap > 2: return because(f'{b}'); return True",
        "return all(abs(a.x - b.x) < 3 for a, b in itertools.combinations(peers, 2))",
        "return all(all(a < 3 for a, _ in zip([p.x], 'x')) for p in peers)",
        "seen = set(); for p in peers: seen.add(p.x); return len(seen) < 4",
        "n = 0; for p in peers:;     n += p.x; return n < 11",
    ],
)
def test_code_that_cannot_see_the_order_keeps_the_symmetry(body, tmp_path):
    result = check(judged(tmp_path, body), peers=5)
    assert (result.verdict, result.states, result.reductions.asymmetric) == ("holds", 21, {})


PINGS = """
@action
def ping(self):
    self.require(self.x == 0)
    self.x = 1
    for other in self.others:
        self.send(other, Ping())
@on
def hear(self, msg: Ping): self.heard += 1
heard: int = 0
"""


def test_loss_is_skipped_and_any_number_is_covered(tmp_path):
    path = write_spec(tmp_path, node=PINGS)
    result = check(path, loss=1, peers=3)
    assert result.states == check(path, peers=3).states and result.reductions.symmetric
    assert "any number of lost messages" in to_text(result)
    plain = check(path, loss=1, peers=3, reduce=False)
    assert plain.states > result.states and "up to 1 lost message" in to_text(plain)


@both_orders
@pytest.mark.parametrize(
    "spec",
    [
        "@invariant\ndef kept(self):\n"
        "    return sum(p.x - p.heard for p in self.peers) == len(self.in_flight())",
        "@proper_end\ndef all_heard(self): return all(p.heard for p in self.peers)",
        "@step_property\ndef moves(self, before):\n"
        "    now, then = (sum(p.x + p.heard for p in each.peers) for each in (self, before))\n"
        "    return now > then",
        "@action\ndef time_out(self):\n"
        "    self.require(not self.in_flight() and all(p.x for p in self.peers))\n"
        "    assert all(p.heard for p in self.peers)",
    ],
)
def test_code_that_can_see_a_loss_still_does(spec, search, tmp_path):
    path = write_spec(tmp_path, node=PINGS, spec=spec)
    assert check(path, search=search)
    try:
        run = check(path, loss=1, search=search).counterexample
    except SpecError as error:
        run = error.run
    assert "loss" in [step.kind for step in run.steps]


@pytest.mark.parametrize("given", [{"network": "fifo"}, {"capacity": 1}])
def test_loss_is_not_skipped_where_a_message_can_be_in_the_way(given, tmp_path):
    assert not check(write_spec(tmp_path, node=PINGS), loss=1, **given).reductions.skips_loss


def test_liveness_gets_no_reduction():
    used = check("central-mutex").reductions
    assert (used.symmetric, used.skips_loss) == ((), False)
    assert check("central-mutex", properties="mutual_exclusion").reductions.symmetric == (
        "clients",
    )
