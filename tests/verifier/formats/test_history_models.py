"""The set, the queue and the counter, and models that see the process or have several outcomes."""

import functools
import random
import re

import pytest

from checker import SpecError, to_html, to_text, verify
from checker.verifier.formats.jepsen.catalog import MODELS
from tests.verifier.formats import simulated
from tests.verifier.formats.samples import as_edn, as_json, write
from tests.verifier.formats.simulated import first_impossible, simulate, workload
from tests.verifier.formats.test_history_reading import edn

READ, DEQUEUE, DRAIN = ("read", None), ("dequeue", None), ("drain", None)
NEW, ONE, TWO = ("enqueue", ...), ("enqueue", 1), ("enqueue", 2)
RESULTS = ("read", "dequeue", "drain", "take", "owner")
OBJECTS = {  # the rules, the first state, the operations, and the built-in model if there is one
    "set": (simulated.grow_only_set, frozenset(), [("add", ...), ("add", 1), READ], "set"),
    "counter": (simulated.counter, 0, [("add", 1), ("add", 2), ("add", 0), READ, READ], "counter"),
    "signed": (simulated.counter, 3, [("add", 3), ("add", -2), ("add", 1), READ, READ], "counter"),
    "queue": (simulated.queue, (), [NEW, DEQUEUE], "queue"),
    "drained": (simulated.queue, (-1, -2), [NEW, NEW, NEW, DEQUEUE, DRAIN], "queue"),
    "repeats": (simulated.queue, (1,), [ONE, ONE, TWO, NEW, DEQUEUE, DEQUEUE, DRAIN], "queue"),
    "unordered": (
        simulated.unordered_queue,
        (1,),
        [ONE, TWO, NEW, DEQUEUE, DEQUEUE, DRAIN],
        "unordered-queue",
    ),
    "bag": (simulated.bag, frozenset(), [("put", ...), ("put", 1), ("take", None)], None),
    "lossy": (simulated.lossy_register, 0, [("write", ...), READ], None),
    "lock": (
        simulated.owned_lock,
        None,
        [(f, None) for f in ("acquire", "release", "owner")],
        None,
    ),
    "election": (simulated.election, None, [("stand", None), READ], None),
}


@pytest.fixture
def judge(tmp_path):
    return lambda script, **flags: verify(write(tmp_path, edn(script)), **flags)


def swap_results(entries, pick):
    """Let two operations of a kind trade results, which stale states alone would seldom do."""
    ends = [at for at, (_, kind, f, _) in enumerate(entries) if kind == "ok" and f in RESULTS]
    if ends:
        one = pick(ends)
        other = pick([at for at in ends if entries[at][2] == entries[one][2]])
        a, b = entries[one], entries[other]
        entries[one], entries[other] = (*a[:3], b[3]), (*b[:3], a[3])


@pytest.mark.parametrize("name", OBJECTS)
@pytest.mark.parametrize("count", [120, pytest.param(2_000, marks=pytest.mark.slow)])
def test_the_search_agrees_with_brute_force(name, count, tmp_path):
    (step, first, calls, model), wrong = OBJECTS[name], 0
    for seed in range(count):
        pick = random.Random(seed).choice
        sizes = pick([7, 9, 11]), pick([2, 3, 5]), pick([0, 0.15, 0.3])
        entries = simulate(step, first, workload(*calls), seed, *sizes, stale=pick([0, 0.3]))
        swap_results(entries, pick)
        expected, path = first_impossible(step, first, entries), write(tmp_path, as_edn(entries))
        wrong += expected is not None
        findings = verify(path, model=model or step, initial=first, independent=False).findings
        found = [(each.verdict, each.entry) for each in findings]
        assert found == ([] if expected is None else [("violated", expected)]), seed
    assert count // 20 < wrong < count * 0.9


@pytest.mark.parametrize(
    ("name", "calls", "last"),
    [
        ("set", [("add", ...)] * 9 + [READ], "read"),
        ("counter", [("add", 1), READ], "read"),
        ("queue", [NEW, NEW, DEQUEUE], "drain"),
    ],
)
def test_a_long_history_with_unknown_outcomes_is_decided(name, calls, last, tmp_path):
    step, first, *_ = OBJECTS[name]
    entries = simulate(step, first, workload(*calls), 0, 1_000, 5, 0.03, last=last)
    assert verify(write(tmp_path, as_json(entries)), max_states=200_000)
    process, kind, f, value = entries.pop()
    entries.append((process, kind, f, value // 2 if name == "counter" else value[::2]))
    [found] = verify(write(tmp_path, as_json(entries)), max_states=200_000).findings
    assert (found.verdict, found.entry) == ("violated", len(entries) - 1)


OWNER = [(0, "acquire"), (1, "release"), (2, "acquire")]
LOCK = """
def step(state, f, value, process):
    if f == "acquire":
        return (process, None) if state is None else None
    return (None, None) if state == process else None
"""
BAG = """
def step(state, f, value):
    items = state or frozenset()
    if f == "put":
        return items | {value}, value
    return [(items - {x}, x) for x in sorted(items)]
"""


def in_turn(calls):
    return as_edn([(process, kind, f, None) for process, f in calls for kind in ("invoke", "ok")])


def test_only_its_owner_may_release_a_lock(tmp_path):
    model, path = f"{write(tmp_path, LOCK, 'lock.py')}:step", write(tmp_path, in_turn(OWNER))
    assert verify(path, model="mutex")
    [found] = verify(path, model=model).findings
    assert (found.verdict, found.line) == ("violated", 4) and "by process 1" in found.message
    assert verify(write(tmp_path, in_turn([OWNER[0], (0, "release"), OWNER[2]])), model=model)


@pytest.mark.parametrize(("owner", "verdict"), [(0, "holds"), (1, "holds"), (2, "violated")])
def test_unknown_operations_of_two_processes_are_not_interchangeable(owner, verdict, tmp_path):
    entries = [(p, kind, "acquire", None) for p in (0, 1) for kind in ("invoke", "info")]
    entries += [(2, "invoke", "owner", None), (2, "ok", "owner", owner)]
    assert verify(write(tmp_path, as_edn(entries)), model=simulated.owned_lock).verdict == verdict


def decorated(function):
    return functools.wraps(function)(lambda *given, **named: function(*given, **named))


@pytest.mark.parametrize(
    ("model", "result"),
    [
        (lambda state, f, value, who: (state, who), "0"),
        (lambda state, f, value, *, process: (state, process), "0"),
        (lambda state, f, value, limit=7, process=None: (state, [limit, process]), "[7 0]"),
        (decorated(lambda state, f, value, process: (state, process)), "0"),
        (lambda state, f, value, limit=7: (state, limit), "7"),
        (lambda *given: (None, len(given)), "3"),
    ],
)
def test_a_model_gets_the_process_only_if_it_asks(model, result, judge):
    assert judge(f"ask | nil | {result}", model=model)
    assert judge("ask | nil | 9", model=model).verdict == "violated"


@pytest.mark.parametrize(("result", "form"), [({1}, "#{%s}"), ({1: 2}, "{%s 2}")])
def test_true_is_not_one_inside_the_result_of_a_model(result, form, judge):
    model = functools.partial(lambda result, state, f, value: (state, result), result)
    assert judge(f"ask | nil | {form % 1}", model=model)
    assert judge(f"ask | nil | {form % 'true'}", model=model).verdict == "violated"


class Faulty:
    def __call__(self, state, f, value):
        return 1


@pytest.mark.parametrize("model", [Faulty(), functools.partial(lambda *given: 1 / 0), max])
def test_a_mistake_in_any_callable_is_an_error_of_the_model(model, judge):
    with pytest.raises(SpecError, match=r"returned 1|ZeroDivisionError|must take"):
        judge("put | 1", model=model)


def test_a_process_that_is_not_a_number_is_text(tmp_path):
    text = edn('ask | nil | "c1"').replace(":process 0", ":process :c1")
    assert verify(write(tmp_path, text), model=lambda state, f, value, process: (state, process))


@pytest.mark.parametrize(
    ("script", "good", "bad"),
    [
        ("put | 1; put | 2; take | nil | {}", 2, 3),
        ("put | 1; take | nil | 1; {}", "take | nil | nil | fail", "take | nil | nil"),
        ("put | 1; put | 2; take | nil | nil | info; take | nil | 1; take | nil | {}", 2, 1),
    ],
)
def test_a_bag_gives_any_of_its_items(script, good, bad, judge, tmp_path):
    model = str(write(tmp_path, BAG, "bag.py"))
    assert judge(script.format(good), model=model)
    assert judge(script.format(bad), model=model).verdict == "violated"


def test_a_failure_is_explained_with_the_outcomes_that_were_taken(judge):
    script = "write | 1; read | nil | 0; write | 2; read | nil | 1"
    result = judge(script, model=simulated.lossy_register, initial=0)
    assert "It leaves the state 2 or 0." in result.findings[0].details[0]
    notes = [note for line in result.excerpts[0].lines for note in line.notes if "leaves" in note]
    assert [note[-1] for note in notes] == ["0", "0", "2"]


def test_a_tuple_is_one_outcome_and_a_list_is_several(judge):
    pairs = [(0, 1), (0, 2)]
    for kind, good, bad in (tuple, "[0 2]", "2"), (list, "2", "[0 2]"):
        flags = {"model": lambda state, f, value, kind=kind: kind(pairs)}
        assert judge(f"ask | nil | {good}", **flags)
        assert judge(f"ask | nil | {bad}", **flags).verdict == "violated"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def step(s, f, v): return [s, v]", "returned a list that holds None. A list is"),
        ("def step(s, f, v): return [[s, v], [s, v]]", "returned a list that holds [None, 1]"),
        ("def step(s, f, v): return {(s, v)}", "and not (state, result), a list of such"),
        ("def step(s, f, v): return ((s, v),)", "and not (state, result), a list of such"),
        ("def step(s, f, v): return [(s, v), (print, v)]", "which is not supported"),
        ("def step(s, f, v, n=[]): n.append(1); return [(len(n), v)]", "It must be pure"),
        ("def step(s, f, process, v): return s, v", "must take (state, f, value) or"),
        ("def step(s, f, v, p, q): return s, v", "must take (state, f, value) or"),
    ],
)
def test_a_mistake_in_a_model_is_an_error_at_its_line(source, words, judge, tmp_path):
    with pytest.raises(SpecError, match=f"model.py:1: step .*{re.escape(words)}"):
        judge("put | 1", model=str(write(tmp_path, source, "model.py")))


@pytest.mark.parametrize(
    ("model", "script", "good", "bad"),
    [
        ("set", "add | 1; add | 2; read | nil | {}", "#{2 1}", "#{1}"),
        ("set", "add | 1; add | 2; read | nil | {}", "[2 1]", "[1 2 2]"),
        ("set", "add | 1; read | nil | {}", "(1)", "[true]"),
        ("set", "add | [1 2]; add | {{:a 1}}; read | nil | {}", "#{[1 2] {:a 1}}", "#{[1 2] {}}"),
        ("set", "read | nil; add | 1 | nil; read | nil | [1]; read | nil | {}", "[1]", "nil"),
        ("set", "add | 1 | 1 | info; read | nil | []; read | nil | [1]; read | nil | {}", [1], []),
        ("set", "add | [:a 1]; add | [:b 2]; read | [:a nil] | [:a {}]", "#{1}", "#{1 2}"),
        ("counter", "add | 2; add | -5; read | nil | {}", -3, 2),
        ("counter", "incr | nil; incr | 4; decr | nil; decr | 2; read | nil | {}", 2, 3),
        ("counter", "increment | 3; decrement | 1; read | nil | {}", 2, 4),
        ("counter", "add | 2; add | 2 | :timeout | info; read | nil | {}", 4, 3),
        ("counter", "add | [1 5]; add | [2 6] | [2 nil]; read | [2 nil] | [2 {}]", 6, 11),
        ("queue", "enqueue | 1; enqueue | 2; dequeue | nil | {}", 1, 3),
        ("queue", "enqueue | 1; dequeue | nil | 1; dequeue | nil | {}", "nil", 1),
        ("queue", "enqueue | 1; dequeue | nil | {}", ":exhausted | fail", "nil"),
        ("queue", "enqueue | :a; enqueue | :b; drain | nil | {}", "[:a :b]", "[:a]"),
        (
            "queue",
            "enqueue | 1; enqueue | 2; dequeue | nil | nil | info; drain | nil | {}",
            [2],
            [],
        ),
        ("queue", "enqueue | 1; enqueue | 2; drain | nil | nil | info; drain | nil | {}", [], [3]),
        ("queue", "enqueue | [1 5]; enqueue | [2 6]; dequeue | [2 nil] | [2 {}]", 6, 5),
    ],
)
def test_a_built_in_model_is_detected_and_checked(model, script, good, bad, judge):
    result = judge(script.format(good))
    assert result and result.notes[0].startswith(f"The model is {model},")
    assert judge(script.format(bad)).verdict == "violated"


def test_a_queue_is_blamed_for_its_order_only_if_the_model_is_given(judge):
    script = "enqueue | 1; enqueue | 2; dequeue | nil | 2"
    result = judge(script)
    assert result.verdict == "inconclusive"
    assert result.reason.endswith("--model queue or --model unordered-queue.")
    assert judge(script, model="queue").verdict == "violated"
    assert judge(script, model="unordered-queue")
    [found] = judge(f"{script}; drain | nil | []").findings
    assert (found.verdict, found.line) == ("violated", 8)
    assert judge("dequeue | nil | 7; " + script).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("enqueue | 1; dequeue | nil | 1; dequeue | nil | :empty", "holds"),
        ("enqueue | 1; dequeue | nil | :empty", "violated"),
        ("enqueue | :empty; dequeue | nil | :empty; dequeue | nil", "holds"),
        ("enqueue | 1; dequeue | nil | 1; drain | nil | :exhausted", "holds"),
        ("enqueue | 1; drain | nil | :exhausted", "inconclusive"),
        ("enqueue | 1; dequeue | nil | 2; drain | nil | :exhausted", "violated"),
        ("enqueue | 5 | :ok; dequeue | nil | 5", "inconclusive"),
        ("add | 5 | true; read | nil | [5]", "inconclusive"),
        ("add | nil | 1; add | nil | nil | info; read | nil | [1 2]", "inconclusive"),
        ("add | nil | 1; add | nil | nil | info; read | nil | []", "violated"),
    ],
)
def test_a_value_that_may_not_be_an_element_is_not_blamed(script, verdict, judge):
    assert judge(script).verdict == verdict


def test_an_element_is_not_called_lost_or_repeated_if_another_operation_explains_it(
    judge, tmp_path
):
    script = "enqueue | 1; enqueue | 2; dequeue | nil | nil | info; drain | nil | [2 9]"
    assert "not returned" not in to_text(judge(script))
    entries = [(0, kind, *call) for call in (TWO, ONE) for kind in ("invoke", "ok")]
    entries += [(1, "invoke", *DEQUEUE), (0, "invoke", *DEQUEUE), (0, "ok", "dequeue", 1)]
    entries += [(0, "invoke", *ONE), (0, "ok", *ONE), (1, "ok", "dequeue", 1)]
    result = verify(write(tmp_path, as_edn(entries)), model="queue")
    assert result.verdict == "violated" and "more often" not in to_text(result)


def test_the_first_read_of_a_counter_may_include_an_add_that_it_overlaps(tmp_path):
    entries = [(0, "invoke", "add", 1), (1, "invoke", *READ), (1, "ok", "read", 8)]
    entries += [(0, "ok", "add", 1), (1, "invoke", *READ), (1, "ok", "read", 8)]
    assert verify(write(tmp_path, as_edn(entries))).reason.endswith("--initial 0 or --initial 7.")


def test_with_nothing_between_its_dequeues_a_drain_is_one_step():
    step = MODELS["queue"].step
    assert step((1, 2), ("drain", (1, 2))) == step((1, 2), ("drain",)) == ((),)
    assert step((1, 2), ("drain", (1,))) == step((1, 2), ("drain", (2, 1))) == ()


def test_a_dequeue_may_wait_for_an_unknown_enqueue_that_begins_later(tmp_path):
    entries = [(0, "invoke", *DEQUEUE), (1, "invoke", *DEQUEUE), (1, "ok", *DEQUEUE)]
    entries += [(1, "invoke", *ONE), (1, "ok", *ONE), (1, "invoke", *DEQUEUE)]
    entries += [(1, "ok", "dequeue", 1), (1, "invoke", *TWO), (1, "info", *TWO)]
    for result, verdict in (2, "holds"), (3, "violated"):
        path = write(tmp_path, as_edn([*entries, (0, "ok", "dequeue", result)]))
        assert verify(path, initial=[]).verdict == verdict


def test_two_drains_may_share_the_elements(tmp_path):
    def drained(first, second):
        entries = [(0, kind, "enqueue", x) for x in (1, 2, 3) for kind in ("invoke", "ok")]
        entries += [(0, "invoke", *DRAIN), (1, "invoke", *DRAIN)]
        entries += [(0, "ok", "drain", first), (1, "ok", "drain", second)]
        return verify(write(tmp_path, as_edn(entries)), model="queue")

    assert drained([1, 3], [2]) and drained([3, 1], [2]).verdict == "violated"


@pytest.mark.parametrize(
    "script",
    [
        "add | 1; add | 2",
        "add | 1; read | nil",
        "add | 1; read | nil | 1 | info",
        "add | 1; read | nil | 1; read | nil | [1]",
        "add | 1; read | nil | {1 1}",
    ],
)
def test_a_set_is_not_told_from_a_counter_by_a_guess(script, judge):
    result = judge(script)
    assert result.verdict == "inconclusive" and "Give --model" in result.reason


@pytest.mark.parametrize(
    ("script", "default", "better"),
    [
        ("read | nil | [7]; add | 1; read | nil | [1 7]", "'#{}'", "'#{7}'"),
        ("read | nil | 7; add | 1; read | nil | 8", "0", "7"),
        ("dequeue | nil | 7; enqueue | 1; drain | nil | [8 1]", "'[]'", "'[7 8]'"),
    ],
)
def test_an_object_that_may_not_have_started_empty_is_not_blamed(script, default, better, judge):
    assert judge(script).reason.endswith(f"--initial {default} or --initial {better}.")
    assert judge(script, initial=default.strip("'")).verdict == "violated"
    assert judge(script, initial=better.strip("'"))


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("add | 1; add | 2; read | nil | [2]", "It lacks what was added or read before: 1."),
        ("add | 1; read | nil | [1 9]", "It has what nobody had added: 9."),
        ("add | 1; read | nil | [1 1]", "It has more than once: 1."),
        ("add | 1; add | 2 | 2 | fail; read | nil | [1 2]", "the value of a failed write"),
        ("enqueue | 1; enqueue | 2; drain | nil | [2]", "not returned by its end: 1."),
        (
            "enqueue | 1; enqueue | 2; dequeue | nil | nil | info; drain | nil | []",
            "(unknown dequeues may explain 1): 1, 2.",
        ),
        ("enqueue | 1; dequeue | nil | 1; dequeue | nil | 1", "more often than enqueued: 1."),
        ("enqueue | 1 | 1 | fail; dequeue | nil | 1", "the value of a failed write"),
        ("enqueue | 1; enqueue | 2; dequeue | nil", "It leaves the state [1 2]."),
    ],
)
def test_a_failure_names_the_elements(script, words, judge):
    result = judge(script)
    assert result.verdict == "violated" and words in " ".join(to_text(result).split())
    assert 'class="bar at-fault"' in to_html(result)


@pytest.mark.parametrize(
    ("script", "flags", "words"),
    [
        ("add | 1; read | nil | 1", {"model": "set"}, "4: A read of a set returns"),
        ("add | 1; read | nil | [1]", {"model": "counter"}, "4: A read of a counter returns"),
        ("add | nil; read | nil | 1", {}, "2: The value of add on a counter is a whole number"),
        ("incr | nil | 1", {}, "2: This incr completes with another value"),
        ("enqueue | nil", {}, "2: An enqueue needs a value"),
        ("drain | nil | 3", {}, "2: A drain returns a vector"),
        ("read | nil; add | 1; write | 1", {}, "5: No model .* write beside read and add"),
        ("add | 1", {"model": "set", "initial": "1"}, "For a set, --initial"),
        ("enqueue | 1", {"initial": "#{1}"}, "For a queue, --initial"),
        ("incr | 1", {"initial": "[]"}, "For a counter, --initial"),
    ],
)
def test_errors(script, flags, words, judge):
    with pytest.raises(SpecError, match=words):
        judge(script, **flags)
