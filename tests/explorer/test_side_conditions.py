"""Each side condition of the reductions for messages is needed, and the generated specs show it.

A test takes one condition out of the source, and compares a spec that tempts the rule.
"""

import inspect
import textwrap

import pytest

from checker import SpecError
from checker.explorer.macro_cache import MacroCache
from checker.explorer.reductions import rules
from checker.explorer.reductions.dead_messages import DeadMessages
from checker.explorer.reductions.rules import MessageRules
from tests.explorer.valuations import ALL, compare_generated, expected_of
from tests.support.tempting import Ask, Done, Plan, Tell, written


def opening(*kinds):
    return [("spend",), *(("send", kind, "peers", at % 2) for at, kind in enumerate(kinds))]


def before_and_after(field):
    """A peer that shows whether it was asked before this field rose."""
    return {
        Ask: [("only_if", field, 0), ("set", "kept", 1)],
        Tell: [("only_if", field, 1), ("show", None, "kept")],
    }


# These are for the cases that too few seeds give.
READS_SHARED = written({"open": opening(Ask, Tell)}, before_and_after("flag"), meeting=[])
JOINT_WRITE = written(
    {"open": opening(Ask, Tell)}, before_and_after("phase"), [("set", "phase", 1)]
)
BLOCKED_QUEUE = written(
    {
        "open": [*opening(Ask, Done), ("set", "kept", 1)],
        "idle": [("require", "kept", 1), ("show", None, 0), ("send", Done, "peers", 0)],
    },
    {Ask: [("require", "phase", 1)]},
    network="fifo",
    capacity=2,
)
CHANGING_PLACES = written(
    {
        "start": [("send", Tell, "self", 0)],  # so that the handler fires in any case
        Ask: [("is_new", None, 0)],
        Tell: [("is_known", None, 0), ("show", None, 0)],
    },
    {
        "open": [("spend",), ("send", Ask, "self", 0)],
        Ask: [("show", None, 0), ("send", Tell, "hub", 0), ("send", Done, "self", 0)],
        Done: [("show", None, 0), ("send", Ask, "hub", 0)],
    },
    peers=2,
)
LATE_READ = written(
    {
        "open": opening(Ask, Ask),
        Tell: [("send", Done, "self", 0)],
        Done: [("show", None, 0)],
    },
    {Ask: [("set", "kept", "input"), ("send", Tell, "hub", 0)]},
    reads=(("hub", "shown", 1), ("peers", "kept", None)),
)
# The function, the text to replace and its replacement, and a spec that then fails, or its seed.
CONDITIONS = {
    "a silent step changes no visible field": (
        MacroCache._is_silent,
        "key in found.visible",
        "False",
        1,
    ),
    "a field that becomes visible restarts the search": (
        MessageRules.note_read,
        "key in found.postponed or ",
        "",
        142,
    ),
    "a silent step reads only its node": (
        MacroCache._is_silent,
        "not obstacle and outside",
        "False",
        READS_SHARED,
    ),
    "a silent step sends and spends nothing": (
        MacroCache._moves_of,
        "is_private and not operations",
        "is_private",
        0,
    ),
    "no joint step writes to a node that postpones": (
        MacroCache._changes,
        "slot != tree.slot",
        "False",
        JOINT_WRITE,
    ),
    "a message that code lists is not skipped": (MacroCache._arrival, "records.WATCHED", "0", 13),
    "a message that code lists is not dropped": (
        MacroCache._dead_root,
        " or rules.is_watched(envelope.kind)",
        "",
        28,
    ),
    "a message that code lists is not sent at once": (
        MacroCache._only_sends,
        "self._rules.is_watched(send.kind)",
        "False",
        556,
    ),
    "a pure send writes nothing": (MacroCache._only_sends, "effect.writes or ", "", 59),
    "a pure send spends nothing": (MacroCache._only_sends, "effect.spends or ", "", 0),
    "a queue delivers in order": (MacroCache._offer, "network.keeps_order or ", "", 29),
    "a queue keeps its ignored mail": (
        rules._ruled_out,
        "elif network.keeps_order:",
        "elif False:",
        9,
    ),
    "a capacity rules out more mail": (rules._ruled_out, "system.capacity is not None", "False", 6),
    "a dead message needs room": (MacroCache.__init__, "records.HAS_CAPACITY", "0", 343),
    "a full queue drops only its head": (
        MacroCache.__init__,
        "records.ONLY_AT_HEAD",
        "0",
        BLOCKED_QUEUE,
    ),
    "a node's dead mail to itself takes up room": (MacroCache._dead_root, " or is_own", "", 487),
    "dropped messages are tested again": (MacroCache.expect_sound, "if live:", "if False:", 58),
    "a crash can revive a message": (
        MacroCache._changes,
        "if self._drops and",
        "if label.kind != 'crash' and self._drops and",
        2404,
    ),
    "a joint step can revive a message": (
        MacroCache._changes,
        "if self._drops and",
        "if slot == tree.slot and self._drops and",
        769,
    ),
    "a dead message reads only its node": (DeadMessages._is_inert, "view.reads_more or ", "", 341),
    "a dead message does not block a queue": (
        DeadMessages._is_inert,
        "self._must_be_enabled",
        "False",
        512,
    ),
    "a dead message does not raise": (
        DeadMessages._is_inert,
        "each.is_idle",
        "not any(each.result[:3])",
        955,
    ),
    "the local graph is closed under symmetry": (
        DeadMessages._edges,
        "self._orbits.ties(component, local_state)",
        "()",
        CHANGING_PLACES,
    ),
    "a dropped message still counts for coverage": (
        MessageRules.note_coverage,
        "set(dropped)",
        "set()",
        5,
    ),
    "a cleared field is not read": (
        MacroCache._moves_of,
        "effect.error and tree.node",
        "False",
        223,
    ),
    "a cleared field is not visible": (
        MessageRules.note_read,
        " or key in self.dead_fields.conditions",
        "",
        LATE_READ,
    ),
}
MOST_STATES = 400


def break_condition(monkeypatch, function, old, new):
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(old) == 1
    module, names = inspect.getmodule(function), {}
    owner, _, name = function.__qualname__.rpartition(".")
    source = source.replace(old, new).replace("super()", f"super({owner}, self)")
    exec(source, vars(module), names)
    monkeypatch.setattr(getattr(module, owner) if owner else module, name, names[name])


def compare(case):
    if isinstance(case, Plan):
        return [expected_of(case, MOST_STATES).compare(ALL, review) for review in (1, 3)]
    return compare_generated(case, MOST_STATES)


@pytest.mark.parametrize("condition", CONDITIONS)
def test_the_comparison_fails_without_a_side_condition(monkeypatch, condition):
    *edit, case = CONDITIONS[condition]
    assert compare(case) is not None
    break_condition(monkeypatch, *edit)
    with pytest.raises((AssertionError, SpecError)):
        compare(case)
