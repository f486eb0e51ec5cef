"""Each mistake is refused at the user's line (`# here`), with its cause and a way out."""

import pytest

from checker import SpecError, check
from tests.support import refusal, write_spec

TAKE = "@on\ndef take(self, msg: Ping): pass"


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("self.clokc = 1  # here", "Peer.clokc is not a field. Did you mean clock?"),
        ("self.x = self.clokc  # here", "Did you mean clock?"),
        ("self.x = len(self.spec.peer)  # here", "Did you mean peers?"),
        ("self.send(self.id, Pnig())  # here", "Did you mean Ping?"),
        ("self.send(self.id, Vote(trem=1))  # here", "Did you mean term?"),
        ("self.send(self.id, Vote(1))  # here", "Peer has no handler for it. To take it, add"),
        ("self.send(self.id, Ping)  # here", "Write Ping(...)."),
        ("self.send(self.id, 'hi')  # here", "Subclass Message."),
        ("self.send(0, Ping())  # here", "where an Id is needed"),
        ("self.send(self, Ping())  # here", "Use its .id."),
        ("self.send(self.id, Ping(object()))  # here", "type object, which is not supported"),
        ("self.broadcast(self.id, Ping())  # here", "For one id, use send."),
        ("self.broadcast(Ping, Ping())  # here", "no role has any"),
        (
            "self.clock = 1\nself.x = lambda: 0  # here",
            "type function, which is not supported. Use",
        ),
        ("self.clock = 1\nself.log.append(range(2))  # here", "the field log holds"),
        ("self.x = self  # here", "Keep its .id."),
        ("self.x = self.spec.peers[self.others[0]].x  # here", "make it a @joint step"),
        ("self.spec.peers[self.others[0]].x = 0  # here", "changes peer 1"),
        ("self.spec.loss = 1  # here", "Demo.loss is constant"),
        ("self.spec.in_flight()  # here", "only a @joint step"),
        ("del self.x  # here", "cannot be deleted"),
        ("self.require(lambda: False)  # here", "Call it."),
        ("self.x = 1 // self.x  # here", "Peer.go raised ZeroDivisionError"),
        ("raise SystemExit(0)  # here", "raised SystemExit"),
        ("try:\n    self.y = 1  # here\nexcept Exception:\n    pass", "not a field"),
        ("self.require(n > 5 for n in [1])  # here", "Use all() or any()."),
        ("self.x = Peer.clock  # here", "Peer.clock is used through the class"),
        ("self.x = type(self).clock  # here", "through the class"),
        ("self.__class__.clock = 1  # here", "through the class"),
        ("self.__dict__.update(x=2)", "Use getattr and setattr."),
        (
            "self.require(self in self.others or self == self.id)  # here",
            "compares a node with an Id",
        ),
        ("self.require(not self.id.index)\nself.x = (self.x,)", "nested too deeply"),
        ("return\n@invariant\ndef lost(self): return False  # here", "indented inside go"),
        ("return False", "use self.require"),
        ("yield", "cannot be async or yield"),
        ("while self.choose([True, False]): pass  # here", "calls choose more than"),
        ("if self.spec.turns: pass  # here", "call .spend()"),
    ],
)
def test_mistakes_in_a_step(step, words, tmp_path):
    top, node = "class Vote(Message):\n    term: int", f"clock: int = 0\nlog: list = []\n{TAKE}"
    spec = "now: int = shared(0)\nturns: Budget = budget(1)"
    assert words in refusal(write_spec(tmp_path, top=top, node=node, spec=spec, step=step)).message


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("y: object = object()  # here", "Peer.y holds a value of type object"),
        ("y: int  # here", "Give it a default"),
        ("y: int = shared(0)  # here", "belongs in the Spec"),
        ("id: int = 0  # here", "hides Node.id"),
        ("@action\ndef send(self): pass  # here", "hides Node.send"),
        ("def __init__(self): pass  # here", "@initial"),
        ("def x(self): pass  # here", "both a field and code"),
        ("@action  # here\ndef go(self, n): pass", "takes (self)"),
        ("@action()  # here\ndef go(self): pass", "action()"),
        ("@on(Ping)  # here\ndef take(self, msg): pass", "without arguments"),
        ("@on  # here\ndef take(self, msg): pass", "annotate msg"),
        ("@on  # here\ndef take(self, msg: 'Pong'): pass", "Did you mean Ping?"),
        (f"{TAKE}\n@on  # here\ndef again(self, msg: Ping): pass", "both take Ping"),
        ("@witness\ndef a(self): return True\n@witness  # here\ndef a(self): return True", "twice"),
        ("@property\n@invariant\ndef a(self): return False  # here", "plain method"),
        ("@initial  # here\ndef start(self): self.require(False)", "no initial state"),
        ("@invariant  # here\ndef a(self): return self.x", "returned 0, but it must return True"),
        ("@invariant  # here\ndef a(self): self.x < 1", "returned None"),
        ("@invariant  # here\ndef a(self): return (False for _ in 'a')", "True or False"),
        ("@witness  # here\ndef a(self): return 1", "True or False"),
        ("@constraint  # here\ndef a(self): return 1", "True or False"),
        ("@invariant\ndef a(self): return self.choose([True])  # here", "only a step can do"),
        ("@invariant\ndef a(self): return [][self.x]  # here", "IndexError"),
        ("y: list = [1]\n@invariant\ndef a(self): return self.y.pop() > 0", "only reads"),
        (
            "@invariant\ndef a(self): return False\ndef a(self): return True  # here",
            "defined again",
        ),
        ("@(lambda f: lambda s: True)\n@invariant\ndef a(self): return False  # here", "wrapped"),
        (
            "@action\ndef go(self): pass\n@step_property\ndef a(self, b): return self != b  # here",
            "Compare fields.",
        ),
        ("crashes = 1  # here", "belongs in the Spec"),
        ("y: list = __import__('dataclasses').field(default_factory=list)  # here", "such as []"),
        ("@fair  # here\ndef helper(self): pass", "is not @action"),
        ("@leads_to  # here\ndef a(self): return True", "two bools"),
        ("@leads_to  # here\ndef a(self): return True, 1", "two bools"),
        ("@eventually  # here\ndef a(self): return True, True", "True or False"),
        ("@proper_end  # here\ndef a(self): return 1", "True or False"),
        ("def broken(self:  # here", "SyntaxError"),
    ],
)
def test_mistakes_in_a_node(node, words, tmp_path):
    assert words in refusal(write_spec(tmp_path, node=node)).message


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("netwrok = 'fifo'  # here", "Did you mean network?"),
        ("network = 'fiffo'  # here", "Did you mean fifo?"),
        ("crashes = True  # here", "whole number"),
        ("loss: Budget = budget(1)  # here", "a setting of every spec"),
        ("capacity: int = param(2, 'Seats.')  # here", "a setting of every spec"),
        ("partitions: list = shared([])  # here", "a setting of every spec"),
        ("crashs: int = 1  # here", "Did you mean crashes?"),
        ("more: Role[Peer] = role(lambda spec: 0)  # here", "must be from 1"),
        ("log: list = []  # here", "use shared(...)"),
        ("more = role(2)  # here", "Role[MyNode]"),
        ("more: Role[Peer] = 2  # here", "role(3)"),
        ("more: 'Role[Pear]' = role(2)  # here", "Did you mean Peer?"),
        ("y: int = volatile(0)  # here", "belongs in a Node"),
        ("@on  # here\ndef take(self, msg: Ping): pass", "belongs in a Node"),
    ],
)
def test_mistakes_in_a_spec(spec, words, tmp_path):
    assert words in refusal(write_spec(tmp_path, spec=spec)).message


@pytest.mark.parametrize(
    ("bottom", "words"),
    [
        ("from checker import invarient  # here", "Did you mean invariant?"),
        ("import sys; sys.exit(0)  # here", "SystemExit"),
        ("@invariant  # here\ndef outside(self): return False", "outside a class"),
        (
            "class M(Message):\n    @invariant  # here\n    def a(self): return False",
            "in a message",
        ),
        ("class Idle(Peer):  # here\n    @witness\n    def a(self): return False", "No role uses"),
        (
            "import dataclasses as d\n@d.dataclass(frozen=True)  # here\nclass M(Message): ...",
            "needs no",
        ),
        ("class Second(Demo): pass", "demo.py:Second"),
        ("@bug(Demo, 'b')  # here\nclass B(Peer):\n    def og(self): pass", "overrides nothing"),
        ("@bug(Demo, 'b', los=1)  # here\nclass B(Peer): pass", "Did you mean loss?"),
        ("@bug('b', Demo)  # here\nclass B(Peer): pass", "@bug(MySpec"),
    ],
)
def test_mistakes_in_a_file(bottom, words, tmp_path):
    assert words in refusal(write_spec(tmp_path, bottom=bottom, step="pass")).message


def test_an_exception_comes_with_the_run_that_reaches_it(tmp_path):
    error = refusal(write_spec(tmp_path, step="self.x += 1\nassert self.x < 3  # here"))
    assert [step.failed for step in error.run.steps] == [False, False, True]


def test_a_step_with_too_many_branches_is_refused(tmp_path):
    path = write_spec(tmp_path, step="self.x = self.choose(range(10**12))")
    assert "branches more than 100,000 ways" in refusal(path).message


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"acceptors": 0}, "The setting acceptors must be at least 1, not 0."),
        ({"acceptors": 10**9}, "at most 10,000"),
        ({"acceptors": 2.5}, "whole number"),
        ({"aceptors": 3}, "Did you mean acceptors?"),
        ({"loss": -1}, "at least 0"),
        ({"bug": "small-qorum"}, "Did you mean small-quorum?"),
        ({"properties": "agrement"}, "Did you mean agreement?"),
        ({"search": "dsf"}, "Did you mean dfs?"),
        ({"max_states": 0}, "--max-states"),
        ({"max_memory": "lots"}, "such as 500MB"),
        ({"timeout": float("nan")}, "--timeout"),
        ({"acceptors": 30, "partitions": 1}, "at most 16 nodes"),
    ],
    ids=str,
)
def test_bad_settings(options, words):
    with pytest.raises(SpecError) as caught:
        check("paxos", **options)
    assert words in str(caught.value)
