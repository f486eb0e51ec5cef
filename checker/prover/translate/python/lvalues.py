"""Reads and changes fields and variables, and refuses aliasing that would matter.

Values are translated as if they were copied. That is right unless an object with two names is
changed in place. So each value carries its origins, the mutable objects that it may be or hold, and
code that changes an object with a second name is refused.
"""

import ast

from checker.prover.logic.build import and_, eq, not_, same_entries, select
from checker.prover.logic.terms import FALSE, TRUE, MapSort, Term
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python import execution, running_extremes
from checker.prover.translate.python.dependence import Accumulation
from checker.prover.translate.python.execution import HOLDS_NAMED, NAMED, Contained, Executor
from checker.prover.translate.python.frames import UNBOUND, Local, LValue
from checker.prover.translate.python.indexing import get_item, set_item, storable
from checker.prover.translate.python.operators import binary
from checker.prover.translate.symbolic.shapes import NodeOf, family, field_names, is_mutable
from checker.prover.translate.symbolic.state import StateField
from checker.prover.translate.symbolic.streams import ItemStream, Operand, merge_operands, origins
from checker.prover.translate.symbolic.values import Value, record

_ACCUMULATORS = {"+": ast.Add(), "|": ast.BitOr(), "-": ast.Sub()}


def lvalue_of(
    ex: Executor, field: StateField, node: Term | None, is_before: bool = False
) -> LValue:
    value = ex.state.read(field, node, is_before)
    return LValue(ex.narrow(value), field, node)


def take(ex: Executor, lvalue: LValue) -> Operand:
    """Reads an lvalue. If its value is mutable, it may now get a second name."""
    if lvalue.root is None:
        return lvalue.value
    _expect_readable(ex, lvalue)
    read = frozenset(execution.objects(lvalue.whole))
    ex.reads += [lvalue.root, *read]
    is_named = not origins(lvalue.whole).isdisjoint((NAMED, HOLDS_NAMED))
    is_alias = is_named or isinstance(lvalue.whole, ItemStream)
    for loop in ex.loops:
        loop.note_read(lvalue, read if is_alias else frozenset())
    return execution.named(lvalue.value)


def _expect_readable(ex: Executor, lvalue: LValue) -> None:
    ex.expect_current(lvalue.whole)
    if isinstance(field := lvalue.root, StateField) and lvalue.node:
        _expect_own(ex, field, lvalue.node)
        if field in ex.state.unset:
            is_unset = select(ex.state.unset[field], lvalue.node)
            ex.fail_if(is_unset, f"reads {field.name}, which has no value yet")


def _expect_own(ex: Executor, field: StateField, node: Term) -> None:
    if ex.actor and field.role:
        is_own = eq(node, ex.actor.term) if ex.actor.shape == NodeOf(field.role) else FALSE
        ex.fail_if(not_(is_own), f"uses the field {field.name} of another node")


def assign(ex: Executor, lvalue: LValue, new: Operand) -> None:
    """Gives a variable or a field another object, or puts one inside the object that it has."""
    if lvalue.selectors:
        change(ex, lvalue, new.as_value(), is_assigned=True)
    else:
        _store(ex, lvalue, new)


def change(ex: Executor, lvalue: LValue, new: Value, is_assigned: bool = False) -> None:
    """Changes the lvalue's object in place or, with `is_assigned`, the object that contains it."""
    if lvalue.root is None:
        raise OutsideSubset(
            "This changes something that is not a field or a variable. Name it first."
        )
    _expect_readable(ex, lvalue)
    whole = lvalue.whole.as_value()
    is_inner = len(lvalue.selectors) > (1 if is_assigned else 0)
    if NAMED in whole.origins or (is_inner and HOLDS_NAMED in whole.origins):
        raise OutsideSubset(
            f"{lvalue.root.name} is changed in place, but its collection may have a second name. "
            "Change it through its field, or take a copy, such as set(...) or list(...)."
        )
    expect_unchanged(ex, lvalue)
    for container, key in reversed(lvalue.selectors):
        new = _with(ex, container, key, new)
    marks = {NAMED, HOLDS_NAMED}
    own = {each for each in whole.origins - marks if not isinstance(each, Contained)}
    ex.stale |= own
    ex.writes += own
    inside = (new.origins | whole.origins) - own
    added: set[object] = {x if isinstance(x, Contained) else Contained(x) for x in inside - marks}
    added.add(ex.token())
    if inside & marks:
        added.add(HOLDS_NAMED)
    if isinstance(lvalue.root, StateField):
        ex.state.origins[lvalue.root] = frozenset()
    _store(ex, lvalue, new._replace(origins=frozenset(added)))


def expect_unchanged(ex: Executor, lvalue: LValue) -> None:
    """Refuses a collection that changed while its key or its method's arguments were evaluated."""
    whole = lvalue.whole
    if lvalue.root is None or not isinstance(whole, Value) or not is_mutable(whole.shape):
        return
    current = [(case.leaves, case.origins) for _, case in _current(ex, lvalue).cases()]
    if (whole.leaves, whole.origins) not in current:
        raise OutsideSubset(
            f"{lvalue.root.name} changes in the middle of its own use. Use two lines."
        )


def _current(ex: Executor, lvalue: LValue) -> Value:
    if isinstance(lvalue.root, Local):
        operand = lvalue.root.frame.variables[lvalue.root.name]
        if not isinstance(operand, Value):
            raise OutsideSubset(f"{lvalue.root.name} changes its kind here. Use another variable.")
        return ex.narrow(operand).as_value()
    assert lvalue.root
    return lvalue_of(ex, lvalue.root, lvalue.node).value.as_value()


def _with(ex: Executor, container: Value, key: str | Operand, new: Value) -> Value:
    if not isinstance(key, str):
        return set_item(ex, container, key, new)
    cls = family(container.shape)
    pairs = zip(field_names(cls), container.items(), strict=True)
    return record(cls, [new if name == key else old for name, old in pairs])


def _store(ex: Executor, lvalue: LValue, new: Operand) -> None:
    for loop in ex.loops:
        loop.note_write(lvalue)
    ex.writes.append(lvalue.root)
    if isinstance(new, Value) and new.origins and all(type(each) is int for each in new.origins):
        new = new._replace(origins=frozenset([ex.token()]))  # it had no name, so it shares nothing
    if isinstance(root := lvalue.root, Local):
        if root.frame.variables[root.name] is not UNBOUND:
            ex.clock += 1
        root.frame.variables[root.name] = new
        return
    if root is None:
        raise execution.cannot("assign to", lvalue.value, hint="Assign to a field or a variable.")
    _expect_writable(ex, root, lvalue.node)
    ex.clock += 1
    ex.state.write(root, lvalue.node, storable(ex, new), ex.path)
    if ex.is_initial and root.role is None:
        ex.state.written[root] = tuple(_named(ex, leaf) for leaf in ex.state.leaves(root))


def _expect_writable(ex: Executor, field: StateField, node: Term | None) -> None:
    ex.expect_effects(f"changes {field.name}")
    if node:
        _expect_own(ex, field, node)


def _named(ex: Executor, leaf: Term) -> Term:
    """A variable that equals a shared map, so that each node's @initial step need not repeat it."""
    if not leaf.free or not isinstance(leaf.sort, MapSort):
        return leaf
    name = ex.pick(leaf.sort)
    ex.enabled = and_(ex.enabled, same_entries(name, leaf))
    return name


def is_accumulated(ex: Executor, lvalue: LValue) -> bool:
    """Whether all iterations of the running loop share this lvalue, and so can only accumulate."""
    if not ex.loops or (isinstance(lvalue.root, Local) and lvalue.selectors):
        return False
    return ex.loops[-1].outlives(lvalue.root) and not ex.loops[-1].own_keys(lvalue)


def accumulate(ex: Executor, accumulations: Accumulation) -> None:
    """Defers an accumulation to the end of the running loop, or applies it if there is none."""
    lvalue, kind, guard, amount, default = accumulations
    if is_accumulated(ex, lvalue):
        if isinstance(lvalue.root, StateField):
            _expect_writable(ex, lvalue.root, lvalue.node)
        ex.writes.append(lvalue.root)
        ex.loops[-1].accumulations.append(accumulations)
        return
    with ex.under(guard if lvalue.selectors else TRUE):  # an entry need only be there if it is used
        lvalue = again(ex, lvalue)
        old = take(ex, lvalue)
        if kind == "=":
            assign(ex, lvalue, merge_operands(guard, amount, old).as_value())
        elif kind in ("max", "min"):
            new = running_extremes.updated(kind, old.as_value(), amount, default)
            (assign if default is None else change)(ex, lvalue, new)
        else:
            store = assign if kind == "+" else change  # a set changes in place
            store(ex, lvalue, binary(ex, _ACCUMULATORS[kind], old, amount).as_value())


def again(ex: Executor, lvalue: LValue) -> LValue:
    """The same lvalue, with the value that it holds now."""
    found = lvalue._replace(value=_current(ex, lvalue), selectors=())
    for _, key in lvalue.selectors:
        found = step_into(ex, found, key)
    return found


def step_into(ex: Executor, lvalue: LValue, key: str | Operand) -> LValue:
    container = lvalue.value.as_value()
    if isinstance(key, str):
        value: Operand = container.items()[field_names(family(container.shape)).index(key)]
    else:
        value = get_item(ex, container, key)
    return lvalue.select(container, key)._replace(value=ex.narrow(value))
