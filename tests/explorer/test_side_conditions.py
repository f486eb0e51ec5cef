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
from tests.explorer.valuations import compare_generated

# The function, the text to replace and its replacement, and the seed of a spec that then fails.
CONDITIONS = {
    "a silent step changes no visible field": (MacroCache._is_silent, "key in found.visible", "False", 0),
    "a field that becomes visible restarts the search": (MessageRules.note_read, "key in found.postponed or ", "", 0),
    "a silent step reads only its node": (MacroCache._is_silent, "not obstacle and outside", "False", 0),
    "a silent step sends and spends nothing": (MacroCache._moves_of, "is_private and not operations", "is_private", 0),
    "no joint step writes to a node that postpones": (MacroCache._changes, "slot != tree.slot", "False", 0),
    "a message that code lists is not skipped": (MacroCache._arrival, "records.WATCHED", "0", 0),
    "a message that code lists is not dropped": (MacroCache._dead_root, " or rules.is_watched(envelope.kind)", "", 0),
    "a message that code lists is not sent at once": (MacroCache._only_sends, "self._rules.is_watched(send.kind)", "False", 0),
    "a pure send writes nothing": (MacroCache._only_sends, "effect.writes or ", "", 0),
    "a pure send spends nothing": (MacroCache._only_sends, "effect.spends or ", "", 0),
    "a queue delivers in order": (MacroCache._offer, "network.keeps_order or ", "", 0),
    "a queue keeps its ignored mail": (rules._ruled_out, "elif network.keeps_order:", "elif False:", 0),
    "a capacity rules out more mail": (rules._ruled_out, "system.capacity is not None", "False", 0),
    "a dead message needs room": (MacroCache.__init__, "records.HAS_CAPACITY", "0", 0),
    "a full queue drops only its head": (MacroCache.__init__, "records.ONLY_AT_HEAD", "0", 0),
    "a node's dead mail to itself takes up room": (MacroCache._dead_root, " or is_own", "", 0),
    "dropped messages are tested again": (MacroCache.expect_sound, "if live:", "if False:", 0),
    "a crash can revive a message": (MacroCache._changes, "if self._drops and", "if label.kind != 'crash' and self._drops and", 0),
    "a joint step can revive a message": (MacroCache._changes, "if self._drops and", "if slot == tree.slot and self._drops and", 0),
    "a dead message reads only its node": (DeadMessages._is_inert, "view.reads_more or ", "", 0),
    "a dead message does not block a queue": (DeadMessages._is_inert, "self._must_be_enabled", "False", 0),
    "a dead message does not raise": (DeadMessages._is_inert, " or each.error", "", 0),
    "the local graph is closed under symmetry": (DeadMessages._edges, "self._orbits.ties(component, local_state)", "()", 0),
    "a dropped message still counts for coverage": (MacroCache.review, "if is_last:\n        awaited", "if False:\n        awaited", 0),
    "a cleared field is not read": (MacroCache._moves_of, "effect.error and tree.node", "False", 0),
    "a cleared field is not visible": (MessageRules.note_read, "self.dead_fields.conditions.pop(key, None)", "pass", 0),
}  # fmt: skip
MOST_STATES = 400


def break_condition(monkeypatch, function, old, new):
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(old) == 1
    module, names = inspect.getmodule(function), {}
    owner, _, name = function.__qualname__.rpartition(".")
    source = source.replace(old, new).replace("super()", f"super({owner}, self)")
    exec(source, vars(module), names)
    monkeypatch.setattr(getattr(module, owner) if owner else module, name, names[name])


@pytest.mark.parametrize("condition", CONDITIONS)
def test_the_comparison_fails_without_a_side_condition(monkeypatch, condition):
    *edit, seed = CONDITIONS[condition]
    assert compare_generated(seed, MOST_STATES) is not None
    break_condition(monkeypatch, *edit)
    with pytest.raises((AssertionError, SpecError)):
        compare_generated(seed, MOST_STATES)
