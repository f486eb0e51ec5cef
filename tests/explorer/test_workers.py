"""Workers share the Python of a search, and change nothing of what it finds."""

import enum
import os
import signal
import sys

import psutil
import pytest

from checker import Node, Role, Spec, SpecError, action, check, invariant, role
from checker.audit.caching import CachingRunner
from checker.explorer import workers
from checker.explorer.store import thread_pool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")


@pytest.fixture
def given(monkeypatch):
    """Has every batch shared. Returns a list that gets the results which workers have sent."""
    results, knowing = [], CachingRunner.knowing
    monkeypatch.setattr(workers, "SHARED_FROM", 1e-9)
    monkeypatch.setattr(workers, "_LEAST_WAIT", 30)
    monkeypatch.setattr(thread_pool, "cores", lambda: 2)
    monkeypatch.setattr(
        CachingRunner, "knowing", lambda self, each: results.extend(each) or knowing(self, each)
    )
    return results


@pytest.mark.parametrize("options", [{}, {"bug": "ignore-reported-value"}, {"reduce": False}])
def test_the_result_is_the_same_as_without_workers(given, options):
    alone = check("paxos", acceptors=2, threads=1, **options)
    assert not given
    shared = check("paxos", acceptors=2, threads=2, **options)
    assert given
    assert (shared.verdict, shared.states) == (alone.verdict, alone.states)
    runs = [repr(x.counterexample and x.counterexample.steps) for x in (shared, alone)]
    assert runs[0] == runs[1]


class Late(Node):
    """Only the last node, whose misses a worker gets, does anything that an audit finds."""

    n: int = 0
    first: int = 0

    @action
    def count(self):
        self.require(self.n < 3)
        self.n += 1
        if self.n == 3 and self.id.index == 3:
            self.finish()

    def finish(self):
        self.first = next(iter({1, 2}))

    @invariant
    def is_small(self):
        return self.n in range(4)


class LateFinding(Spec):
    nodes: Role[Late] = role(4)


def test_what_an_audit_finds_in_a_worker_is_found_again(given):
    with pytest.raises(SpecError, match="order of a set"):
        check(LateFinding, threads=2)
    assert given


def test_a_worker_that_has_revised_an_assumption_sends_nothing(given, tmp_path):
    (path := tmp_path / "late.py").write_text(
        "from checker import *\n"
        "class Late(Node):\n"
        "    n: int = 0\n"
        "    seen: dict = {}\n"
        "    @action\n"
        "    def count(self):\n"
        "        self.require(self.n < 3)\n"
        "        self.n += 1\n"
        "        if self.id.index == 3 and self.n < 3:\n"
        "            self.seen[self.choose({1, 2} - self.seen.keys())] = 0\n"
        "        elif self.id.index == 3:\n"
        "            self.n += next(iter(self.seen))\n"
        "    @invariant\n"
        "    def is_small(self):\n"
        "        return self.n != 5\n"
        "class S(Spec):\n"
        "    nodes: Role[Late] = role(4)\n"
    )
    assert check(path, threads=2).verdict.value == "violated"
    assert given


@pytest.mark.parametrize("fault", ["no fork", "death", "no end"])
def test_the_search_does_without_a_worker_that_fails(given, monkeypatch, fault):
    def refuse():
        raise BlockingIOError

    children = set(psutil.Process().children())
    if fault == "no fork":
        monkeypatch.setattr(os, "fork", refuse)
    else:
        work = (lambda *_: os._exit(1)) if fault == "death" else lambda *_: signal.pause()
        monkeypatch.setattr(workers.Workers, "_work", work)
        monkeypatch.setattr(workers, "_LEAST_WAIT", 0.001)
    result = check("two-phase-commit", threads=2)
    assert (result.verdict.value, given) == ("holds", [])
    assert set(psutil.Process().children()) <= children


class Token(enum.Enum):
    """Its members cannot be found again by their values."""

    OLD = object()
    NEW = object()


class Holder(Node):
    token: Token = Token.OLD

    @action
    def renew(self):
        self.token = Token.NEW

    @invariant
    def has_one(self):
        return self.token in Token


class Holders(Spec):
    holders: Role[Holder] = role(4)


def test_enum_members_are_not_copied(given):
    assert check(Holders, threads=2, reduce=False).states == 16
    assert given
