import json
import random
import re
from collections import deque

import pytest

from checker import (
    Spec,
    SpecError,
    action,
    check,
    linearizable,
    prove,
    shared,
    simulate,
    to_html,
    to_json,
)
from checker import to_text, verify
from checker.explorer import reference
from checker.language.system import System
from tests.support import refusal, write_spec

REGISTER = 'register: History = linearizable("cas-register", 0)\nvalue: int = shared(0)'


def bag(state, f, value, process):
    if f == "put":
        return sorted([*state, value]), None
    return [(state[:at] + state[at + 1 :], x) for at, x in enumerate(state)] or (state, process)


def one(rng):
    return rng.randrange(1, 3)


def some(rng):
    return sorted(rng.sample([1, 2], rng.randrange(3)))


def nothing(rng):
    return None


def maybe(rng):
    return rng.choice([None, 1, 2])


# For each model, its first value and its operations, with functions that draw a value and a result.
MODELS = {
    "cas-register": (
        1,
        [("read", nothing, one), ("write", one, None), ("cas", lambda r: [one(r), one(r)], None)],
    ),
    "mutex": (None, [("acquire", nothing, None), ("release", nothing, None)]),
    "kv": (
        None,
        [
            ("get", nothing, lambda r: r.choice(["", "1", "12"])),
            ("put", one, None),
            ("append", one, None),
        ],
    ),
    "set": (None, [("add", one, None), ("read", nothing, some)]),
    "queue": (
        None,
        [("enqueue", one, None), ("dequeue", nothing, maybe), ("drain", nothing, some)],
    ),
    "unordered-queue": (None, [("enqueue", one, None), ("dequeue", nothing, maybe)]),
    "counter": (None, [("add", one, None), ("decr", one, None), ("read", nothing, one)]),
    "multi-register": (
        {"x": 1, "y": 1},
        [
            ("txn", lambda r: [["w", "x", one(r)], ["w", "y", one(r)]], None),
            (
                "txn",
                lambda r: [["r", "x", None], ["r", "y", None]],
                lambda r: [["r", "x", one(r)], ["r", "y", one(r)]],
            ),
        ],
    ),
    bag: ([], [("put", one, nothing), ("take", nothing, maybe)]),
}


def random_history(operations, rng):
    """Events as the methods of a `History` with their arguments, and as the entries of a log."""
    events, entries, running, clients = [], [], {}, [0, 1, 2]
    while len(events) < 8:
        process = rng.choice(clients)
        if process not in running:
            f, draw_value, draw_result = rng.choice(operations)
            running[process] = f, (value := draw_value(rng)), draw_result
            event, kind = ("call", process, f, value), "invoke"
        else:
            f, value, draw_result = running.pop(process)
            kind = rng.choice(["ok", "ok", "ok", "ok", "fail", "info"])
            result = draw_result(rng) if draw_result else None
            event = {"ok": ("returns", process, result), "fail": ("fails", process)}.get(kind)
            value = result if draw_result and kind == "ok" else value
            if not event:
                event, clients[clients.index(process)] = ("abandon", process), max(clients) + 1
        events.append(event)
        entries.append({"process": process, "type": kind, "f": f, "value": value})
    return events, entries


def scripted(model, initial, events):
    class Scripted(Spec):
        history = linearizable(model, initial)
        done: int = shared(0)

        @action
        def go(self):
            self.require(self.done < len(events))
            name, *arguments = events[self.done]
            getattr(self.history, name)(*arguments)
            self.done += 1

    return Scripted


@pytest.mark.soundness
@pytest.mark.parametrize("model", MODELS, ids=lambda x: getattr(x, "__name__", x))
def test_a_spec_and_a_log_get_the_same_verdict(model, tmp_path):
    (initial, operations), rng, seen = MODELS[model], random.Random(0), set()
    for _ in range(60):
        events, entries = random_history(operations, rng)
        (log := tmp_path / "history.jsonl").write_text("\n".join(map(json.dumps, entries)))
        given = {} if initial is None else {"initial": initial}
        logged = verify(log, model=model, **given).verdict
        if logged != "inconclusive":
            is_violated = bool(
                reference.explore(System(scripted(model, initial, events))).violations
            )
            assert is_violated == (logged == "violated"), events
            seen.add(logged)
    assert seen == {"holds", "violated"}


def clients(folder, body, spec=REGISTER, node="", **parts):
    body = "\n".join(f"        {line.strip()}" for line in body.split(";"))
    node += f"\n@process\nasync def run(self):\n    while True:\n{body}\n        await pause()"
    return write_spec(folder, node=node, spec=spec, **parts)


CALL = 'self.spec.register.call(self.id, "write", n := self.choose([0, 1])); await pause()'
WRITE = f"{CALL}; self.spec.value = n; await pause(); self.spec.register.returns(self.id)"
READ = (
    'self.spec.register.call(self.id, "read"); await pause(); seen = self.spec.value; '
    "await pause(); self.spec.register.returns(self.id, seen)"
)


def test_operations_without_end_have_finitely_many_states_and_keep_symmetry(tmp_path):
    result = check(clients(tmp_path, f"{WRITE}; await pause(); {READ}"), max_states=20_000)
    assert result and result.reductions.symmetric == ("peers",)


def test_a_stale_read_is_drawn(tmp_path):
    stale = READ.replace("seen = self.spec.value", "seen = self.x")
    result = check(clients(tmp_path, f"{WRITE}; await pause(); {stale}"), peers=1)
    assert [line.split("  ", 1)[1] for line in to_text(result).splitlines() if "  |" in line] == [
        "peer 0  |--|           write(1) returns, steps 1 to 3",
        "peer 0        |==|     read() returns 0, steps 4 to 6",
    ]
    assert "could only be 1." in result.counterexample.notes[-1]
    assert to_json(result)["counterexample"]["steps"][-1]["marks"][0]["is_at_fault"]
    assert re.search(r'class="bar at-fault" x="\S+" y="\S+" width="16"', to_html(result))


def test_each_key_is_an_object_of_its_own(tmp_path):
    body = WRITE.replace("1]))", "1]), key=1)") + f"; await pause(); {READ}"
    assert check(clients(tmp_path, body), peers=1).verdict == "violated"
    assert check(clients(tmp_path, body.replace('"read"', '"read", key=1')), peers=1)


def test_an_operation_that_a_crash_cuts_off_is_abandoned(tmp_path):
    path = clients(tmp_path, f"{WRITE}; await pause(); {READ}")
    assert "register.abandon" in refusal(path, crashes=1).message
    node = "@on_recover\ndef restart(self):\n    self.spec.register.abandon(self.id)"
    assert check(
        clients(tmp_path, f"{WRITE}; await pause(); {READ}", node=node), crashes=1, peers=1
    )


def echo(state, f, value, process):
    return state, (process, list(value))


@pytest.mark.parametrize(
    ("model", "initial", "operations"),
    [
        (
            "cas-register",
            set(),
            [("read", None, set()), ("cas", (set(), {1}), ...), ("read", None, {1})],
        ),
        ("queue", deque([1]), [("enqueue", {2: {3}}, ...), ("drain", None, [1, {2: {3}}])]),
        ("multi-register", {1: "a", "1": "b"}, [("txn", [("r", 1, None)], [("r", 1, "a")])]),
        (echo, None, [("keys", {2: 0, 1: 0}, (("1", 2), [2, 1]))]),
    ],
)
def test_a_model_gets_python_values_as_they_are(model, initial, operations):
    client = "1", 2
    events = [x for f, a, b in operations for x in [("call", client, f, a), ("returns", client, b)]]
    assert not reference.explore(System(scripted(model, initial, events))).violations


@pytest.mark.parametrize(
    ("model", "initial", "operation", "words"),
    [
        ("kv", None, ("put", [1], ...), "It holds text"),
        ("counter", None, ("read", None, ...), "Give returns the result"),
        ("multi-register", {"x": 0}, ("txn", [("r", "y", None)], []), "not in its initial dict"),
        ("multi-register", {"x": 0}, ("txn", [("r", "x", None)], []), "returns its own list"),
    ],
)
def test_what_a_model_cannot_take_is_refused(model, initial, operation, words):
    events = [("call", 0, *operation[:2]), ("returns", 0, operation[2])]
    with pytest.raises(SpecError, match=words):
        reference.explore(System(scripted(model, initial, events)))


def test_one_node_may_mark_the_call_and_another_the_return(tmp_path):
    node = """
        @on
        def serve(self, msg: Ping, sender: Id):
            self.spec.register.returns(sender, 0)
    """
    step = 'self.spec.register.call(self.id, "read")\nself.broadcast(Peer, Ping())'
    path = write_spec(tmp_path, node=node, step=step, spec=REGISTER.partition("\n")[0])
    mail = {"message": {"type": "Ping"}, "id": 1}
    lines = [
        {"node": "peer 0", "event": "go"},
        {"node": "peer 0", "event": "send", "to": "peer 1", **mail},
        {"node": "peer 1", "event": "receive", "from": "peer 0", **mail},
    ]
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert verify(log, spec=path)


def test_a_history_in_which_nothing_returns_does_not_hold(tmp_path):
    result = check(clients(tmp_path, f"{CALL}; await until(False)"))
    assert result.counterexample.property == "register_returns"


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"step": 'self.spec.register.call(self.id, "raed")  # here'}, "Did you mean read?"),
        ({"step": "self.spec.register.returns(self.id)  # here"}, "has no open operation"),
        ({"step": 'self.spec.register.call(self.id, "cas", 1)  # here'}, "[old new]"),
        ({"step": 'self.spec.register.call(self, "read")  # here'}, "Keep its .id"),
        (
            {
                "step": 'self.spec.register.call(0, "cas", (1, 2))\n'
                "self.spec.register.returns(0, False)  # here"
            },
            "call fails if",
        ),
        ({"spec": 'register = linearizable("regster")  # here'}, "Did you mean cas-register?"),
        ({"spec": 'register = linearizable("counter", "a")  # here'}, "initial is a whole number"),
        ({"node": 'register = linearizable("set")  # here'}, "belongs in the Spec"),
        (
            {"node": "@invariant\ndef bad(self):\n    self.spec.register.abandon(0)  # here"},
            "only a step can do",
        ),
    ],
)
def test_a_mistake_with_a_history_is_refused(parts, words, tmp_path):
    assert words in refusal(write_spec(tmp_path, **{"spec": REGISTER} | parts)).message


def test_the_other_commands_take_a_history(tmp_path):
    stale = READ.replace("seen = self.spec.value", "seen = self.x")
    path, trace = clients(tmp_path, f"{WRITE}; await pause(); {stale}"), tmp_path / "run.jsonl"
    assert "The operations on register" in to_text(simulate(path, runs=20, trace=trace))
    assert [each.rule for each in verify(trace, spec=path).findings] == ["register"]
    path = write_spec(tmp_path, spec=REGISTER, step="self.spec.register.abandon(self.id)")
    assert "A proof cannot take the linearizable object register" in to_text(prove(path))
