"""Rewrites the functions of a spec so that they call `hooks` wherever they may read the state.

A *path* is an expression that may give a stand-in: a field, an entry of a path, a call of
`in_flight`, or a variable that is assigned a path. It keeps its stand-in only in the places that
are listed here, and is made real everywhere else. So `if len(self.net[p]) > 1: f(self.req)` is:

    if hooks.scope(lambda: hooks.length(len, hooks.field(self, "net")[p]) > 1): f(self.req)
"""

import ast
import copy
import itertools
from dataclasses import dataclass
from typing import Any

from checker.audit.rewrite.loops import Locals, LoopPlan, can_be_deferred, decided_early, site_of
from checker.audit.rewrite.transformer import TruthTests, statements
from checker.explorer.tracing.patterns import (
    CONSUMERS,
    assigned,
    binds_only_names,
    callee,
    compares_identity,
    conjuncts,
    first_tests,
    is_choice,
    is_consumer,
    is_inert,
    is_simple,
    keeps_to_itself,
    may_reorder,
    mentioned,
    only_tests,
    plain_names,
    viewed,
    zipped,
)
from checker.language.variables import (
    LiveVariables,
    captured,
    names_in,
    stored_in,
)

HOOKS = "__checker_tracing__"
_LOOP, _MEMBER, _RESULT = "__checker_turns__", "__checker_member__", "__checker_result__"
_METHODS = frozenset({"add", "discard", "remove", "append", "pop", "get"})  # of a stand-in
_SET_OPERATORS = {ast.BitOr: ("or_", "ior"), ast.Sub: ("sub", "isub")}
_EQUALITIES = {ast.Eq: "eq", ast.NotEq: "ne", ast.Is: "is_", ast.IsNot: "is_not"}
_OF_THE_CHECKER = frozenset({"in_flight", "connected", "crashed", "choose"})
_ONLY_EFFECTS = frozenset({"require", "send", "broadcast", "spend", *_METHODS})


@dataclass(frozen=True)
class Tracing:
    """The rewrite for a spec whose fields and functions have these names."""

    fields: frozenset[str]
    functions: frozenset[str]

    def __call__(self, function: ast.AST, module: ast.Module) -> ast.NodeTransformer:
        return _Rewriter(self, function) if keeps_to_itself(function) else _Refuser()


class _Refuser(ast.NodeTransformer):
    """Makes a function end any trace that calls it."""

    def visit(self, node: Any) -> Any:
        reason = ast.Constant("uses code that can look at its own variables")
        return _beginning_with(_hook("refuse", reason), node)


def _beginning_with(call: ast.expr, function: Any) -> Any:
    """Makes a function first call a hook that returns None."""
    if isinstance(function, ast.Lambda):
        function.body = ast.BoolOp(ast.Or(), [call, function.body])
    else:
        function.body.insert(0, ast.Expr(call))
    return function


def _live_between_turns(
    function: ast.FunctionDef, at_once: set[ast.AST]
) -> dict[ast.AST, set[str]]:
    always = captured(function, at_once)
    return {loop: live | always for loop, live in LiveVariables(function).at.items()}


class _Rewriter(TruthTests):
    """The transformer for one outermost function."""

    def __init__(self, names: Tracing, function: ast.AST) -> None:
        nodes = list(ast.walk(function))
        self._fields, self._numbers = names.fields, itertools.count()
        self._functions = names.functions
        self._stateful = names.fields | names.functions | _OF_THE_CHECKER
        self._stateful |= {each.name for each in nodes if isinstance(each, ast.FunctionDef)}
        declarations = [each for each in nodes if isinstance(each, ast.Global | ast.Nonlocal)]
        self._shared = shared = {name for each in declarations for name in each.names}
        self._tracked: set[str] = set()  # the variables that may hold a stand-in
        while more := {y for x in nodes for y in self._assigned_paths(x)} - self._tracked - shared:
            self._tracked |= more
        calls = [each for each in nodes if isinstance(each, ast.Call)]
        self._at_once: set[ast.AST] = {x.args[0] for x in calls if is_consumer(x) or is_choice(x)}
        self._locals: Locals | None = None
        self._live: dict[ast.AST, set[str]] = {}
        self._loops: list[tuple[str, LoopPlan | None]] = []
        self._guarded = 0  # how many statements around this one can catch an exception

    # Paths

    def _is_path(self, node: ast.AST) -> bool:
        match node:
            case ast.Attribute(attr=name):
                return name in self._fields and not name.startswith("__")
            case ast.Subscript(value) | ast.Call(ast.Attribute(value, "get"), [_] | [_, _], []):
                return self._is_path(value)
            case ast.Call(ast.Attribute(_, "in_flight")):
                return True
        return isinstance(node, ast.Name) and node.id in self._tracked

    def _assigned_paths(self, node: ast.AST) -> set[str]:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                return {name} if value and self._is_path(value) else set()
            case ast.For(target, source) | ast.comprehension(target, source):
                is_lazy = any(map(self._is_path, [viewed(source) or source, *zipped(source)]))
                return stored_in(target) if is_lazy and plain_names(target) else set()
        return set()

    def _lazily(self, node: Any) -> Any:
        """Rewrites an expression in a place that can take a stand-in."""
        if not self._is_path(node):
            return self.visit(node)
        if isinstance(node, ast.Attribute):
            return _at(node, _hook("field", self.visit(node.value), ast.Constant(node.attr)))
        if isinstance(node, ast.Subscript):
            node.value, node.slice = self._lazily(node.value), self.visit(node.slice)
        elif isinstance(node, ast.Call) and callee(node) == "in_flight":
            self.generic_visit(node)
            node.args.insert(0, node.func)
            node.func = _hook("in_flight").func
        elif isinstance(node, ast.Call):
            self._rewrite_method_call(node)
        return node

    def _rewrite_method_call(self, node: Any) -> None:
        node.func.value = self._lazily(node.func.value)
        node.args = list(map(self.visit, node.args))

    def visit_Name(self, node: ast.Name | ast.Subscript) -> Any:
        if not self._is_path(node):
            return self.generic_visit(node)
        is_read = isinstance(node.ctx, ast.Load)
        return _at(node, _hook("real", self._lazily(node))) if is_read else self._lazily(node)

    visit_Subscript = visit_Name

    def _truth(self, node: Any) -> Any:
        if self._is_path(node):
            return self._scoped(node, lambda: _hook("tested", self._lazily(node)))
        if isinstance(node, ast.BoolOp):
            return self._scoped(node, lambda: ast.BoolOp(node.op, [*map(self._truth, node.values)]))
        return self.visit(node)

    # Scopes

    def _may_read(self, node: ast.AST) -> bool:
        """Whether code seems to read the state. A wrong answer only costs time."""
        for each in ast.walk(node):
            if getattr(each, "attr", None) in self._stateful:
                return True
            match each:
                case ast.Call(ast.Name(name)) if name in self._stateful:
                    return True
                case (
                    ast.Subscript(ast.Name(name))
                    | ast.comprehension(iter=ast.Name(name))
                    | ast.For(iter=ast.Name(name))
                    | ast.Call(args=[ast.Name(name)])
                    | ast.Call(ast.Attribute(ast.Name(name)))
                    | ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[ast.Name(name)])
                ) if name in self._tracked:
                    return True
        return False

    def _scoped(self, node: ast.expr, rewrite: Any) -> Any:
        is_scope = self._may_read(node) and can_be_deferred(node)
        return _at(node, _hook("scope", _lambda(rewrite())) if is_scope else rewrite())

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._scoped(node, lambda: self.generic_visit(node))

    def visit_Compare(self, node: ast.Compare) -> Any:
        def rewrite() -> Any:
            if compares_identity(node):
                same = _hook("is_same", self.visit(node.left), self.visit(node.comparators[0]))
                return same if type(node.ops[0]) is ast.Is else ast.UnaryOp(ast.Not(), same)
            if len(node.ops) > 1 or not isinstance(node.ops[0], ast.In | ast.NotIn):
                return self.generic_visit(node)
            node.left, node.comparators = self.visit(node.left), [self._lazily(node.comparators[0])]
            return node

        return self._scoped(node, rewrite)

    def visit_Call(self, node: ast.Call) -> Any:
        if getattr(node.func, "attr", None) in _ONLY_EFFECTS:
            return self._call(node)
        return self._scoped(node, lambda: self._call(node))

    def _call(self, node: Any) -> Any:
        first: Any = node.args[0] if node.args else None
        is_alone = len(node.args) == 1 and not node.keywords
        if self._is_path(node):
            return _at(node, _hook("real", self._lazily(node)))
        match node.func:
            case ast.Attribute(owner, name) if name in _METHODS and not node.keywords:
                if self._is_path(owner):
                    self._rewrite_method_call(node)
                    return node if name != "get" else _at(node, _hook("real", node))
            case ast.Attribute(_, "require") if is_alone and not isinstance(first, ast.Starred):
                node.func, node.args = self.visit(node.func), [self._truth(first)]
                return node
            case ast.Attribute(_, "choose") if is_alone and not self._guarded:
                if self._is_path(first):
                    return _hook("choose_from", self.visit(node.func), self._lazily(first))
                if is_choice(node) and self._is_traced(first):
                    kind = ast.Constant(type(first).__name__)
                    return _hook("choose", self.visit(node.func), kind, *self._turns(first))
            case ast.Name("len") if is_alone and self._is_path(first):
                return _hook("length", self.visit(node.func), self._lazily(first))
            case ast.Name(name) if is_alone and name in CONSUMERS:
                if self._is_path(first):
                    return _hook("reduce", self.visit(node.func), _site(node), self._lazily(first))
        return self._consuming(node, is_alone) if is_consumer(node) else self.generic_visit(node)

    def _consuming(self, node: Any, is_alone: bool) -> Any:
        """Rewrites a call such as `any(... for ...)`."""
        name, is_decided_early, items = node.func.id, decided_early(node), node.args.pop(0)
        are_inert = all(map(is_inert, [*node.args, *(each.value for each in node.keywords)]))
        self.generic_visit(node)
        if are_inert and self._is_traced(items):
            turns = self._turns(items, name)
            items = _hook("collect", node.func, ast.Constant(name), ast.Constant(is_alone), *turns)
        elif is_decided_early:
            items = _hook("drained", _site(items), self.visit(items))
        else:
            items = self.visit(items)
        node.args.insert(0, items)
        return node

    # Comprehensions

    def _is_traced(self, node: Any) -> bool:
        return self._may_read(node) and can_be_deferred(node)

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> Any:
        if not self._is_traced(node):
            return self.generic_visit(node)
        return _at(node, _hook("build", ast.Constant(type(node).__name__), *self._turns(node)))

    visit_SetComp = visit_DictComp = visit_ListComp

    def visit_comprehension(self, node: ast.comprehension) -> Any:
        node.target, node.iter = self.visit(node.target), self.visit(node.iter)
        node.ifs = list(map(self._truth, node.ifs))
        return node

    def _turns(self, node: Any, consumer: str = "") -> tuple[ast.expr, ast.expr]:
        """The site of a comprehension, and a function from a `Loop` to its items."""
        site, is_dict = _site(node), isinstance(node, ast.DictComp)
        item = ast.Tuple([node.key, node.value], ast.Load()) if is_dict else node.elt
        for clause in node.generators:
            tests = [each for test in clause.ifs for each in conjuncts(test)]
            if consumer in ("any", "all") and clause is node.generators[-1]:
                tests += conjuncts(item, consumer == "any")  # any other member decides nothing
            clause.iter = self._over(_LOOP, clause.target, clause.iter, tests)
            clause.target, clause.ifs = self.visit(clause.target), [*map(self._truth, clause.ifs)]
        items = _at(node, ast.GeneratorExp(self.visit(item), node.generators))
        return site, _lambda(items, _LOOP)

    def _over(self, loop: str, target: ast.expr, source: Any, tests: list[ast.expr]) -> Any:
        """The call that gives a loop its members. `tests` are those that a member must pass."""
        names = plain_names(target) if stored_in(target).isdisjoint(self._shared) else 0
        simple = itertools.takewhile(
            lambda test: (
                is_simple(test, self._functions) and self._shared.isdisjoint(names_in([test]))
            ),
            tests if self._is_path(source) and binds_only_names(target) else [],
        )
        filters = ast.Tuple([_filter(target, each) for each in simple], ast.Load())
        if (mapping := viewed(source)) and self._is_path(mapping):
            members = _hook("view_of", self._lazily(mapping), ast.Constant(source.func.attr))
        elif arguments := zipped(source):
            members = _hook("zipped", self.visit(source.func), *map(self._lazily, arguments))
            members.keywords = list(map(self.visit, source.keywords))
        else:
            members = self._lazily(source)
        over = ast.Attribute(ast.Name(loop, ast.Load()), "over", ast.Load())
        return _at(source, ast.Call(over, [members, ast.Constant(names), filters], []))

    # Statements

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        outer = self._locals, self._live, self._loops, self._guarded
        self._locals, self._live = Locals(node), _live_between_turns(node, self._at_once)
        self._loops, self._guarded = [], 0
        node.decorator_list = list(map(self.visit, node.decorator_list))
        self.visit_Lambda(node)
        self._locals, self._live, self._loops, self._guarded = outer
        return node

    def visit_Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Any:
        node.args.defaults = list(map(self.visit, node.args.defaults))
        node.args.kw_defaults = [each and self.visit(each) for each in node.args.kw_defaults]
        reorders = may_reorder(node)
        self.generic_visit(node)
        return _beginning_with(_hook("reorders"), node) if reorders else node

    def visit_Try(self, node: ast.stmt) -> Any:
        self._guarded += 1
        self.generic_visit(node)
        self._guarded -= 1
        return node

    visit_TryStar = visit_With = visit_Try

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> Any:
        if self._assigned_paths(node) - self._shared:
            node.value = self._lazily(node.value)
        elif isinstance(node, ast.Assign) and self._is_update(node.targets, node.value):
            node.value = self._combined(node.value)
        else:
            self.generic_visit(node)
        return node

    visit_AnnAssign = visit_Assign

    def _is_update(self, targets: list[ast.expr], value: ast.expr) -> bool:
        """Whether a field is given `field | ...`, `field - ...` or `{**field, ...}`."""
        left = (
            value.values[0] if isinstance(value, ast.Dict) and value.keys[:1] == [None] else value
        )
        while (
            isinstance(value, ast.BinOp)
            and isinstance(left, ast.BinOp)
            and type(left.op) in _SET_OPERATORS
        ):
            left = left.left
        is_same = len(targets) == 1 and ast.unparse(targets[0]) == ast.unparse(left)
        return left is not value and is_same and self._is_plain_field(left)

    def _is_plain_field(self, node: ast.expr) -> bool:
        """Whether this is a field of `self` or of `self.spec`, which can be evaluated twice."""
        owner = ast.unparse(node).rpartition(".")[0]
        return (
            isinstance(node, ast.Attribute)
            and self._is_path(node)
            and owner in ("self", "self.spec")
        )

    def _combined(self, node: Any, in_place: bool = False) -> Any:
        if isinstance(node, ast.Dict):
            old = _hook("copied", self._lazily(node.values[0]))
            new = self.visit(_at(node, ast.Dict(node.keys[1:], node.values[1:])))
            return _at(node, _hook("combined", ast.Constant("ior"), old, new))
        if not isinstance(node, ast.BinOp):
            return self._lazily(node)
        name = ast.Constant(_SET_OPERATORS[type(node.op)][in_place])
        return _at(node, _hook("combined", name, self._combined(node.left), self.visit(node.right)))

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        target = node.target
        if type(node.op) in _SET_OPERATORS and self._is_plain_field(target):
            old = _at(target, ast.Attribute(target.value, target.attr, ast.Load()))  # type: ignore[union-attr]
            value = self._combined(_at(node, ast.BinOp(old, node.op, node.value)), in_place=True)
            return _at(node, ast.Assign([target], value))
        is_path = self._is_path(target)
        self.generic_visit(node)
        if is_path and isinstance(target, ast.Subscript):
            target.value = _hook("Entries", target.value)
        elif is_path and isinstance(target, ast.Name):
            return [*statements(f"{target.id} = {HOOKS}.real({target.id})", node), node]
        return node

    def visit_Return(self, node: ast.Return) -> Any:
        self.generic_visit(node)
        loops = ", ".join(name for name, plan in self._loops if plan)
        if not loops:
            return node
        # The value is worked out even if it is dropped, since the code as written may raise there.
        result = ast.Assign([ast.Name(_RESULT, ast.Store())], node.value or ast.Constant(None))
        text = f"if {HOOKS}.defers_return({loops}): continue\nreturn {_RESULT}"
        return [_at(node, result), *statements(text, node)]

    def visit_For(self, node: ast.For) -> Any:
        assert self._locals
        plan, name = self._locals.plan(node), f"__checker_turns{next(self._numbers)}__"
        live = mentioned([node.target, *node.body])
        live &= self._live.get(node, live)
        variables = ", ".join(sorted(live.union(each for each, _ in self._loops)))
        closure: Any = statements(f"[{variables}]", node)[0]
        is_suspended = any(isinstance(x, ast.Yield | ast.YieldFrom) for x in ast.walk(node))
        has_scopes = self._may_read(node) and not is_suspended
        is_any_order = bool(plan and plan.temporaries.isdisjoint(live) and only_tests(node))
        closure = _lambda(closure.value) if has_scopes else ast.Constant(None)
        start = _hook("loop", _site(node), closure, ast.Constant(is_any_order))
        tests = [] if is_suspended else _steady_tests(node, live)
        members = self._over(name, node.target, node.iter, tests)
        self._loops.append((name, plan))
        node.iter, rest, node.orelse = ast.Constant(None), node.orelse, []
        self.generic_visit(node)
        self._loops.pop()
        node.iter, node.orelse = members, self.generic_visit(ast.Module(rest, [])).body
        after = f"if {name}.is_decided: return {plan.returned}" if plan and plan.returned else ""
        begin = _at(node, ast.Assign([ast.Name(name, ast.Store())], start))
        return [begin, node, *statements(after, node)]


def _steady_tests(loop: ast.For, live: set[str]) -> list[ast.expr]:
    """The tests that a member must pass to make any difference, in whichever turn it comes."""
    targets = stored_in(loop.target)
    if not targets.isdisjoint(live):
        return []  # a member that fails is still left in the target
    varying, tests = assigned(loop.body) - targets, first_tests(loop.body)
    return list(itertools.takewhile(lambda test: varying.isdisjoint(names_in([test])), tests))


class _Equalities(ast.NodeTransformer):
    """Lets a filter see the two sides of each `==` and `is`, and of their negations."""

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        if (name := _EQUALITIES.get(type(node.ops[0]))) is None:
            return node
        return _at(node, _hook("compares", ast.Constant(name), node.left, node.comparators[0]))


def _filter(target: ast.expr, test: ast.expr) -> ast.expr:
    """A test as a function of the member."""
    test = _Equalities().visit(copy.deepcopy(test))
    if isinstance(target, ast.Name):
        return _lambda(test, target.id)
    member = ast.List([ast.Name(_MEMBER, ast.Load())], ast.Load())
    results = ast.ListComp(test, [ast.comprehension(copy.deepcopy(target), member, [], 0)])
    return _lambda(ast.Subscript(results, ast.Constant(0), ast.Load()), _MEMBER)


def _lambda(body: ast.expr, *parameters: str) -> ast.expr:
    """A function on line 0, so that it is never taken for one of the user's own."""
    signature = ast.arguments([], [ast.arg(each) for each in parameters], None, [], [], None, [])
    return ast.Lambda(signature, body, lineno=0, col_offset=0, end_lineno=0, end_col_offset=0)


def _hook(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load()), [*arguments], [])


def _site(node: ast.AST) -> ast.expr:
    site: Any = site_of(node)
    return ast.Constant(site)


def _at(old: ast.AST, new: Any) -> Any:
    return ast.copy_location(new, old)
