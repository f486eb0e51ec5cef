import textwrap

import pytest

from checker import check, prove, simulate, to_html, to_itf, to_json, to_text, verify
from checker.loader import load_spec
from tests.derived import twins
from tests.support import ROOT, reachable, refusal, write_spec

PETERSON, RETRY = (ROOT / "docs" / "examples" / x for x in ("peterson.py", "conditional_write.py"))
SERVER = """
class Pong(Message):
    n: int = 0

class Server(Node):
    @on
    def on_ping(self, msg: Ping, sender: Id):
        self.send(sender, Pong(msg.n))
"""


def process(folder, body, node="", spec="", **parts):
    code = textwrap.indent(textwrap.dedent(body), "    ")
    node = f"{textwrap.dedent(node)}\n@process\nasync def run(self):\n{code}"
    return write_spec(folder, node=node, spec=spec, **parts)


def client(folder, body, servers=3, node="", spec=""):
    """A spec whose last node is one peer with this process, after some servers."""
    path = process(folder, body, node, spec)
    text = path.read_text().replace("class Peer(", SERVER + "\nclass Peer(")
    roles = f"servers: Role[Server] = role({servers})\n    peers: Role[Peer] = role(1)"
    path.write_text(text.replace("peers: Role[Peer] = role(2)", roles))
    return path


def values(path, field="x", **settings):
    return reachable(load_spec(path), field, **settings)


@pytest.mark.parametrize("reduce", [False, True])
@pytest.mark.parametrize(
    ("example", "twin"), [(PETERSON, twins.Peterson), (RETRY, twins.CountedIncrements)]
)
def test_a_process_has_the_states_of_a_program_counter(example, twin, reduce):
    ours, theirs = check(example, reduce=reduce), check(twin, reduce=reduce)
    assert ours and theirs and ours.states == theirs.states


def test_the_code_between_two_waits_is_one_step(tmp_path):
    body = "self.x = 1\nself.x = 2\nawait pause()\nself.x = 3\nself.x = 4"
    assert values(process(tmp_path, body)) == {0, 2, 4}


def test_the_code_before_the_first_wait_is_a_step_that_others_can_precede(tmp_path):
    body = "seen = self.spec.total\nawait pause()\nself.x = self.spec.total = seen + 1"
    assert values(process(tmp_path, body, spec="total: int = shared(0)")) == {0, 1, 2}


@pytest.mark.parametrize(
    ("body", "states"),
    [
        ("n = self.choose([1, 2, 3])\nawait pause()\nn = 0\nself.x = n", 3),
        ("n = self.choose([1, 2, 3])\nawait pause()\nself.x = n * 0", 5),
        ("n = self.choose([1, 2, 3])\nawait until(lambda: n > 0)", 5),
        ("n = self.choose([1, 2, 3])\nawait pause()\nself.x = (lambda n: n)(0)", 3),
        ("n = self.choose([1, 2])\nawait pause()\nif (n := 0) or n:\n    self.x = n", 3),
        ("for n in range(3):\n    await pause()", 5),
        ("n = 0\nwhile True:\n    n = (n + 1) % 3\n    await pause()", 4),
        ("me = self.id.index\nwhile True:\n    self.x = me\n    await pause()", 1),
    ],
)
def test_only_live_variables_are_state(body, states, tmp_path):
    assert check(process(tmp_path, body), peers=1).states == states


def test_a_variable_that_may_be_unbound_stays_so(tmp_path):
    body = "if self.choose([0, 1]):\n    n = 1\nawait pause()\nself.x = n  # here"
    assert "UnboundLocalError" in refusal(process(tmp_path, body)).message


def test_a_crash_restarts_a_process_and_forgets_its_variables(tmp_path):
    path = process(
        tmp_path, "n = self.x\nawait pause()\nself.x = n + 1\nawait pause()\nself.x += 10"
    )
    assert values(path, peers=1) == {0, 1, 11}
    assert values(path, peers=1, crashes=1) == {0, 1, 11, 2, 12, 22}


def test_helpers_take_arguments_return_raise_and_call_their_parents(tmp_path):
    top = """
        async def twice(node, *numbers, factor=2):
            await pause()
            node.x = 1
            return factor * sum(numbers)

        class Base(Node):
            async def step(self, n):
                if await twice(self, n, 1) > 4:
                    raise ValueError
                await self.__private()

            async def __private(self):
                await pause()
    """
    node = "async def step(self, n):\n    await super().step(n)\n    self.x = 5"
    body = "try:\n    await self.step(self.choose([1, 2]))\nexcept ValueError:\n    self.x = 7"
    path = process(tmp_path, body, node, top=top)
    path.write_text(path.read_text().replace('Peer(Node["Demo"])', "Peer(Base)"))
    assert values(path, peers=1) == {0, 1, 5, 7}


@pytest.mark.parametrize("network", ["unordered", "fifo", "duplicating"])
def test_a_message_waits_until_a_process_receives_it(network, tmp_path):
    body = """
        self.send(self.id, Ping(1))
        self.send(self.id, Ping(2))
        await pause()
        msg, sender = await receive(Ping, where=lambda ping: ping.n == 2)
        self.x = msg.n if sender == self.id else 9
        msg, _ = await receive(Ping)
        self.x = 10 + msg.n
    """
    expected = {"unordered": {0, 2, 11}, "fifo": {0}, "duplicating": {0, 2, 11, 12}}
    assert values(process(tmp_path, body), peers=1, network=network) == expected[network]


@pytest.mark.parametrize("network", ["unordered", "fifo", "duplicating"])
def test_a_quorum_counts_each_node_once_and_late_replies_block_nothing(network, tmp_path):
    body = """
        for n in 1, 2:
            pongs = await ask_quorum(Server, Ping(n), Pong, where=lambda pong: pong.n == n)
            self.x = (n, frozenset(each.index for each in pongs))
    """
    pairs = [frozenset(each) for each in [(0, 1), (0, 2), (1, 2)]]
    expected = {0, *((n, pair) for n in (1, 2) for pair in pairs)}
    assert values(client(tmp_path, body), network=network) == expected


@pytest.mark.parametrize(("size", "found"), [(0, {0, 10}), (1, {0, 11}), (3, {0, 13})])
def test_a_quorum_has_the_given_size(size, found, tmp_path):
    body = f"self.x = 10 + len(await ask_quorum(self.spec.servers, Ping(), Pong, size={size}))"
    assert values(client(tmp_path, body)) == found


def test_only_the_node_that_was_asked_can_reply(tmp_path):
    body = """
        first, second = self.spec.servers.ids
        self.send(second, Ping(2))
        self.x = (await ask(first, Ping(1), Pong)).n
    """
    assert values(client(tmp_path, body, servers=2)) == {0, 1}


def test_a_timeout_gives_none_and_a_late_reply_can_answer_a_retry(tmp_path):
    body = """
        if await ask(self.spec.servers.ids[0], Ping(1), Pong, timeout=True) is None:
            self.x = (await ask(self.spec.servers.ids[0], Ping(2), Pong)).n
    """
    assert values(client(tmp_path, body, servers=1)) == {0, 1, 2}


def test_a_reply_goes_to_the_process_that_wants_it(tmp_path):
    node = """
        y: int = 0
        @process
        async def other(self):
            to = self.spec.servers.ids[0]
            self.y = (await ask(to, Ping(2), Pong, where=lambda m: m.n == 2)).n
        @proper_end
        def both(self):
            return (self.x, self.y) == (1, 2)
    """
    body = (
        "self.x = (await ask(self.spec.servers.ids[0], Ping(1), Pong, where=lambda m: m.n == 1)).n"
    )
    assert check(client(tmp_path, body, 1, node))


def test_either_of_two_processes_can_take_a_message(tmp_path):
    node = """
        @initial
        def begin(self):
            self.send(self.id, Ping())
        @process
        async def other(self):
            await receive(Ping)
            self.x = 2
    """
    assert values(process(tmp_path, "await receive(Ping)\nself.x = 1", node)) == {0, 1, 2}


def test_a_process_that_waits_for_ever_is_a_deadlock(tmp_path):
    node = "@proper_end\ndef done(self):\n    return self.x == 2"
    path = process(tmp_path, "self.x = 1\nawait until(self.x > 1)\nself.x = 2", node)
    assert check(path).counterexample.is_deadlock


@pytest.mark.parametrize(("fairness", "verdict"), [("", "violated"), ("@fair", "holds")])
def test_a_process_is_fair_only_if_it_is_marked(fairness, verdict, tmp_path):
    node = f"@eventually\ndef done(self):\n    return self.x == 1\n{fairness}"
    assert check(process(tmp_path, "await pause()\nself.x = 1", node)).verdict == verdict


def test_a_quorum_keeps_symmetry_and_a_loop_over_a_role_gives_it_up(tmp_path):
    body = (
        "pongs = await ask_quorum(Server, Ping(), Pong)\nself.x = max(x.n for x in pongs.values())"
    )
    assert check(client(tmp_path, body)).reductions.symmetric == ("servers",)
    body = "for each in self.spec.servers.ids:\n    await ask(each, Ping(), Pong)"
    assert not check(client(tmp_path, body)).reductions.symmetric


@pytest.mark.soundness
@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("n = 0\nmatch (1, 7):\n    case (1, n): ...\nawait pause()\nself.x = n", {0, 7}),
        ("todo = KEYS - NONE\ntodo.add(7)\nawait pause()\nself.x = max(todo)", {0, 7}),
        ("_, *rest = 1, 2\nrest.append(7)\nawait pause()\nself.x = rest[-1]", {0, 7}),
        ("__n = self.x + 7\nawait pause()\nself.x = __n", {0, 7}),
        ("n, a = 7, [0]\nawait pause()\na[[n for n in a][0]], _ = 0, 0\nself.x = n", {0, 7}),
        (
            "n = self.x + 7\nawait pause()\nwhile True:\n    try:\n        1 // 0\n"
            "    finally:\n        break\nself.x = n",
            {0, 7},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_a_variable_that_changes_or_is_needed_is_kept(body, found, tmp_path):
    assert values(process(tmp_path, body, top="KEYS, NONE = {1}, set()"), peers=1) == found


def test_a_message_of_two_classes_can_reach_the_process_of_either(tmp_path):
    top = "class A(Message): ...\nclass B(Message): ...\nclass C(A, B): ..."
    node = """
        @initial
        def begin(self):
            self.send(self.id, C())
        @process
        async def other(self):
            await receive(B)
            self.x = 2
    """
    assert values(process(tmp_path, "await receive(A)\nself.x = 1", node, top=top)) == {0, 1, 2}
    path = process(tmp_path, "await receive(A)", node + "    @strongly_fair", top=top)
    assert "all or none must be strongly fair" in refusal(path).message


def test_a_saved_trace_fits_after_the_lines_have_moved(tmp_path):
    check(RETRY, bug="retry-on-timeout", trace=tmp_path / "run.jsonl")
    (moved := tmp_path / "moved.py").write_text("\n" + RETRY.read_text())
    found = verify(tmp_path / "run.jsonl", spec=moved, bug="retry-on-timeout").findings
    assert [each.rule for each in found] == ["counts_each_once"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("pause()  # here", "Write `await pause(...)`"),
        ("self.helper()  # here", "does nothing without `await`"),
        ("await self.send(self.id, Ping())  # here", "cannot await self.send"),
        ("later = self.helper\nawait later  # here", "Put the call itself"),
        ("await pause(); await pause()  # here", "can wait once"),
        ("self.x += await self.helper()  # here", "Python would evaluate self.x before"),
        ("n = self.x + await self.helper()  # here", "Python would evaluate self.x before"),
        ("self.log.append(await self.helper())  # here", "would evaluate self.log.append"),
        ("n = self.x and await self.helper()  # here", "cannot wait in this part"),
        ("n = [await self.helper() for _ in 'ab']  # here", "cannot wait in this part"),
        ("try:\n    await pause()  # here\nfinally:\n    pass", "`try` with `finally`"),
        ("try:\n    pass\nexcept KeyError:\n    await pause()  # here", "`except` clause"),
        ("with open('x'):\n    await pause()  # here", "`with` statement"),
        ("kind = Ping\nawait receive(kind)  # here", "must name the class of its message"),
        ("await receive(Ping, wher=None)  # here", "unexpected keyword argument 'wher'"),
        ("f = lambda: 1\nawait pause()  # here\nf()", "needs the variable f after this wait"),
        ("for n in {1, 2}:  # here\n    await pause()\n    self.x = n", "order of a set"),
        ("for n in range(10**9):  # here\n    await pause()", "100,000 items at most"),
        ("await until(n > 0 for n in [0])  # here", "Use all() or any()"),
        ("await pause()\nself.x = 1 // self.x  # here", "ZeroDivisionError"),
        ("await pause()\nself.x == 1  # here", "comparison is dropped"),
        ("await pause()\nimport random  # here\nself.x = random.random()", "choose"),
        ("mine = self.log\nawait pause()\nmine.append(1)", "log"),
        (
            "await ask_quorum([self.id], Ping(), Ping, size=2)  # here",
            "needs 2 replies, but asks 1",
        ),
        ("n = 0\nself.x = n + await self.helper(n := 1)  # here", "not with `:=`"),
        ("n = 0\ndef f():\n    nonlocal n  # here", "no `nonlocal`"),
        ("self.x = len(locals())  # here", "no locals()"),
        ("await self.run()  # here", "and no process"),
        ("await pause()\nreturn 1", "a process returns nothing"),
    ],
)
def test_a_mistake_in_a_process_is_refused(body, words, tmp_path):
    node = "log: list[int] = []\nasync def helper(self):\n    await pause()\n    return 1"
    assert words in refusal(process(tmp_path, body, node)).message


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"node": "@process  # here\ndef run(self): ..."}, "must be `async def`"),
        ({"node": "@action  # here\nasync def run(self): ..."}, "Code that waits is a @process"),
        ({"spec": "@process  # here\nasync def run(self): ..."}, "belongs in a Node"),
        ({"node": "async def wait(self): ...", "step": "self.wait()  # here"}, "async"),
        (
            {
                "node": "@on\ndef got(self, msg: Ping): ...\n"
                "@process  # here\nasync def run(self):\n    await receive(Ping)"
            },
            "The process Peer.run and Peer.got both take Ping",
        ),
    ],
)
def test_a_misplaced_process_is_refused(parts, words, tmp_path):
    assert words in refusal(write_spec(tmp_path, **parts)).message


def test_a_counterexample_shows_lines_and_variables(tmp_path):
    body = "for n in 4, 5:\n    await self.helper(n)\n    self.x = n"
    node = """
        async def helper(self, k):
            await until(k > 0)
        @invariant
        def small(self):
            return self.x < 4
    """
    path = process(tmp_path, body, node)
    result, lines = check(path, peers=1), path.read_text().splitlines()
    inner, outer = (
        next(n for n, x in enumerate(lines, 1) if w in x) for w in ("until(", "await self")
    )
    place = f"line {inner} in helper with k=4, from line {outer} with (items left)=(5,), n=4"
    assert place in to_text(result) and "self.x = n" in to_html(result)
    ran = [x for each in result.counterexample.steps[0].code for x in each.ran]
    assert [lines[x - 1].split()[0] for x in ran] == ["async", "for", "await", "async", "await"]
    assert to_json(result)["counterexample"]["steps"] and to_itf(result)


def test_the_other_commands_take_a_process(tmp_path):
    trace = tmp_path / "run.jsonl"
    assert simulate(RETRY, runs=20, trace=trace).verdict != "violated"
    assert simulate(RETRY, bug="retry-on-timeout", runs=200).verdict == "violated"
    assert not check(RETRY, bug="retry-on-timeout", trace=trace)
    found = verify(trace, spec=RETRY, bug="retry-on-timeout").findings
    assert [each.rule for each in found] == ["counts_each_once"]
    assert "A proof cannot take the process Client.increment" in to_text(prove(RETRY))


def test_a_search_of_processes_resumes_from_a_checkpoint(tmp_path):
    file = tmp_path / "saved"
    assert not check("abd", operations=1, max_states=30, checkpoint=file)
    assert check("abd", operations=1, checkpoint=file).states == check("abd", operations=1).states


@pytest.mark.usefixtures("always_trace", "always_reduce")
@pytest.mark.parametrize(
    ("example", "bug"), [(PETERSON, "turn-first"), (RETRY, "retry-on-timeout")]
)
def test_the_reductions_and_traces_give_the_same_verdicts(example, bug):
    assert check(example) and check(example, bug=bug).verdict == "violated"
