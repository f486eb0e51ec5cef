"""Rewrites the functions of a spec so that they call `runtime.hooks` wherever an audit looks.

For example, `if f(x) and y in s: ...` becomes:

    if hooks.truth(hooks.use(f)(x), "") and hooks.contains(y, s): ...
"""

import ast
import itertools
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from checker.audit.rewrite.loops import (
    Locals,
    LoopPlan,
    added_to,
    decided_early,
    site_of,
    update_of,
)
from checker.audit.rewrite.names import FRAME, ScopeNames
from checker.language.source import new_tree

HOOKS = "__checker_hooks__"
# The names that the module `operator` has for these.
_EQUATING: dict[type, str] = {ast.Eq: "eq", ast.NotEq: "ne"}
_MATCHING: dict[type, str] = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_MATCHING |= {ast.BitAnd: "and_", ast.Sub: "sub"}
# The commonest callees that need no rule. One that the user defines is instrumented anyway.
_HARMLESS = frozenset({"len", "range", "isinstance", "self.require", "self.send"})
_NOT_CODE = ("annotation", "returns", "args", "decorator_list", "pattern", "type_params")


class _PlannedLoop(NamedTuple):
    """An enclosing `for` statement that may run in a hidden order."""

    variable: str  # that holds its `hooks.ForLoop`
    plan: LoopPlan


class FunctionBodies(ast.NodeTransformer):
    """A transformer that leaves annotations, signatures and patterns as they are."""

    def generic_visit(self, node: ast.AST) -> Any:
        skipped = [x for x in _NOT_CODE if hasattr(node, x) and not isinstance(node, ast.Call)]
        kept = {name: getattr(node, name) for name in skipped}
        for name in kept:
            setattr(node, name, None)
        super().generic_visit(node)
        for name, value in kept.items():
            setattr(node, name, value)
        return node


class TruthTests(FunctionBodies, ABC):
    """A transformer that has its own rewrite for the conditions of `not`, `if` and the like."""

    @abstractmethod
    def _truth(self, node: ast.expr) -> Any:
        """Rewrites an expression whose truth is tested."""

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        rewrite = self._truth if isinstance(node.op, ast.Not) else self.visit
        node.operand = rewrite(node.operand)
        return node

    def visit_If(self, node: ast.If | ast.IfExp | ast.While | ast.Assert) -> Any:
        test, node.test = self._truth(node.test), ast.Constant(None)
        self.generic_visit(node)
        node.test = test
        return node

    visit_IfExp = visit_While = visit_Assert = visit_If


class Instrumenter(TruthTests):
    """The transformer that inserts the hooks."""

    def __init__(self, scope: ast.AST, module: ast.Module) -> None:
        """Prepares to rewrite a scope, which is a function or some statements of the module."""
        self._numbers = itertools.count()
        self._names = ScopeNames(scope, module)
        self._locals = Locals(scope)
        self._loops: list[_PlannedLoop] = []
        self._comprehensions = 0
        self._decided_early = {x.args[0] for x in ast.walk(scope) if decided_early(x)}  # type: ignore[attr-defined]

    def generic_visit(self, node: ast.AST) -> Any:
        """Rewrites the children of a node, with its defaults and its decorators' arguments."""
        if isinstance(signature := getattr(node, "args", None), ast.arguments):
            signature.defaults = [self.visit(each) for each in signature.defaults]
            signature.kw_defaults = [each and self.visit(each) for each in signature.kw_defaults]
        for decorator in getattr(node, "decorator_list", ()):
            if isinstance(decorator, ast.Call):
                decorator.args = [self.visit(each) for each in decorator.args]
        return super().generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> Any:
        outer = self._locals, self._loops
        self._locals, self._loops = Locals(node), []
        self.generic_visit(node)
        self._locals, self._loops = outer
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    # Comprehensions

    def visit_comprehension(self, node: ast.comprehension) -> Any:
        tests, node.ifs = node.ifs, []
        self.generic_visit(node)
        node.ifs = [self._truth(each) for each in tests]
        return node

    def _comprehension(self, node: Any) -> Any:
        self._comprehensions += 1
        self.generic_visit(node)
        self._comprehensions -= 1
        for at, each in enumerate(node.generators):
            # The first iterable of a generator is evaluated before its traversal has begun.
            name = "traverse_later" if isinstance(node, ast.GeneratorExp) and not at else "traverse"
            each.iter = hook(name, each.iter, _unpacks(each.target))
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        site: Any = site_of(node) if node in self._decided_early else None
        return hook("TrackedGenerator", self._comprehension(node), ast.Constant(site))

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> Any:
        kind = type(node).__name__.removesuffix("Comp").lower()
        is_dict = isinstance(node, ast.DictComp)
        member = ast.Tuple([node.key, node.value], ast.Load()) if is_dict else node.elt  # type: ignore[union-attr]
        as_list = ast.copy_location(ast.ListComp(member, node.generators), node)
        members = self._comprehension(as_list)
        return hook("end", ast.copy_location(hook("begin"), node), members, ast.Constant(kind))

    visit_SetComp = visit_DictComp = visit_ListComp

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.generic_visit(node)
        if self._comprehensions:  # the variable outlives the turn
            node.value = hook("passes_on", node.value)
        return node

    # Other expressions

    def visit_Call(self, node: ast.Call) -> Any:
        is_named = isinstance(node.func, ast.Name | ast.Attribute)
        is_harmless = is_named and _is_harmless(node.func)
        self.generic_visit(node)
        node.func = node.func if is_harmless else hook("use", node.func)
        return node

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> Any:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = hook("changes", node.value)
        elif isinstance(node, ast.Attribute) and node in self._names.compared:
            constants: Any = tuple(self._names.compared[node])
            call = hook("compared", node.value, ast.Constant(node.attr), ast.Constant(constants))
            return ast.copy_location(call, node)
        return node

    visit_Subscript = visit_Attribute

    def visit_Starred(self, node: ast.Starred | ast.YieldFrom) -> Any:
        self.generic_visit(node)
        if not isinstance(getattr(node, "ctx", None), ast.Store):
            node.value = hook("track", node.value)
        return node

    visit_YieldFrom = visit_Starred

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        self.generic_visit(node)
        node.value = hook("for_text", node.value)
        return node

    def visit_Set(self, node: ast.Set) -> Any:
        for at, each in enumerate(node.elts):
            if isinstance(each, ast.Starred):
                each.value = hook("as_set", self.visit(each.value))
            else:
                node.elts[at] = self.visit(each)
        return hook("track_set", node)

    def visit_Dict(self, node: ast.Dict) -> Any:
        self.generic_visit(node)
        parts: list[ast.expr] = []
        entries = zip(node.keys, node.values, strict=True)
        for is_unpacked, run in itertools.groupby(entries, lambda entry: entry[0] is None):
            keys, values = map(list, zip(*run, strict=True))
            # Python copies a `**` part at once, before a later part can change it.
            parts += [hook("merge", x) for x in values] if is_unpacked else [ast.Dict(keys, values)]
        return ast.copy_location(hook("merge", *(parts or [node])), node)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        has_constant = ast.Constant in (type(node.left), type(node.right))
        self.generic_visit(node)
        if isinstance(node.op, ast.Mod) and not isinstance(node.right, ast.Constant):
            node.right = hook("for_text", node.right)
        elif type(node.op) in _MATCHING and not has_constant:
            return _operation("matches", _MATCHING[type(node.op)], node.left, node.right)
        elif isinstance(node.op, ast.BitOr | ast.BitXor) and not has_constant:
            node.right = hook("note_whole", node.right)
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        sides = [node.left, *node.comparators]
        constants = [each.value for each in sides if isinstance(each, ast.Constant)]
        has_attribute = any(isinstance(each, ast.Attribute) for each in sides)
        has_global = any(isinstance(x, ast.Name) and not self._names.is_local(x.id) for x in sides)
        self.generic_visit(node)
        if len(sides) > 2:
            node.comparators = [hook("note_whole", hook("track", x)) for x in node.comparators]
            return node
        left, right, op = node.left, node.comparators[0], type(node.ops[0])
        if op in (ast.In, ast.NotIn):
            test = hook("contains", left, right)
        elif op in _EQUATING and not constants:
            return _operation("equates", _EQUATING[op], left, right)
        elif op in _EQUATING and isinstance(constants[0], str) and not has_attribute:
            return _operation("equates", _EQUATING[op], left, right)  # it may be an Enum's member
        elif constants:
            return node
        elif op in _MATCHING:
            return _operation("matches", _MATCHING[op], left, right)
        else:
            test = hook("is_same", left, right, ast.Constant(has_global))
        return test if op in (ast.In, ast.Is) else ast.UnaryOp(ast.Not(), test)

    def _truth(self, node: ast.expr) -> Any:
        match node:
            case ast.UnaryOp(ast.Not()) | ast.Compare() | ast.Constant():
                return self.visit(node)
            case ast.BoolOp():
                node.values = [self._truth(each) for each in node.values]
                return node
        source = node.value if isinstance(node, ast.NamedExpr) else node
        name = None
        if isinstance(source, ast.Name) and not self._names.is_function(source.id):
            name = "" if self._names.is_local(source.id) else source.id
        elif isinstance(source, ast.Call | ast.Subscript):
            name = ""
        return hook("truth", self.visit(node), ast.Constant(name))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        node.values = [*map(self._truth, node.values[:-1]), self.visit(node.values[-1])]
        return node

    # Statements

    def visit_match_case(self, node: ast.match_case) -> Any:
        guard, node.guard = node.guard and self._truth(node.guard), None
        self.generic_visit(node)
        node.guard = guard
        return node

    def visit_Expr(self, node: ast.Expr) -> Any:
        update = update_of(node)
        if update and any(update.name in loop.plan.lists for loop in self._loops):
            call: Any = node.value
            call.args = [self.visit(each) for each in call.args]
            return node
        self.generic_visit(node)
        is_harmless = isinstance(node.value, ast.Call) and _is_harmless(node.value.func)
        if not (is_harmless or isinstance(node.value, ast.Constant | ast.Yield)):
            node.value = hook("discarded", node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> Any:
        update = update_of(node)
        if update and update.mentions > 1 and (loops := self._accumulating(update.name)):
            call: Any = node.value
            call.args[1] = hook("competes", _name(update.name), self.visit(call.args[1]), *loops)
            return node
        target = node.targets[0]
        is_slice = isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Slice)
        iterates = is_slice or any(isinstance(x, ast.Tuple | ast.List) for x in node.targets)
        is_flat = isinstance(node.value, ast.Tuple) and not _has_inner_targets(node)
        self.generic_visit(node)
        if iterates and not is_flat:
            node.value = hook("track", node.value, ast.Constant(_has_inner_targets(node)))
        elif all(isinstance(x, ast.Name) and x.id in self._locals.unread for x in node.targets):
            node.value = hook("unread", node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        match node:
            case ast.AugAssign(ast.Name(name)):
                value, loops = self.visit(node.value), self._accumulating(name)
                hook_name = "accumulates" if loops else "augments"
                node.value = hook(hook_name, _name(name), value, *loops)
            case ast.AugAssign(
                ast.Subscript(owner, key), ast.Add(), ast.Constant() | ast.Name()
            ) if not any(isinstance(each, ast.Slice | ast.Starred) for each in ast.walk(key)):
                call = hook("increment", self.visit(owner), self.visit(key), node.value)
                return ast.copy_location(ast.Expr(call), node)
            case _:
                field = added_to(node)
                self.generic_visit(node)
                value, node.value = node.value, hook("augments_item", node.value)
                loops = [_name(loop.variable) for loop in self._loops if field in loop.plan.totals]
                if loops:
                    total = hook("total_of", _name("self"), ast.Constant(field), *loops)
                    arguments = [value, ast.Constant(isinstance(node.op, ast.Sub))]
                    add = ast.Call(ast.Attribute(total, "add", ast.Load()), arguments, [])
                    return ast.copy_location(ast.If(total, [ast.Expr(add)], [node]), node)
        return node

    def _accumulating(self, name: str) -> list[ast.expr]:
        return [_name(loop.variable) for loop in self._loops if name in loop.plan.accumulators]

    def visit_Nonlocal(self, node: ast.Nonlocal) -> Any:
        return [node, *statements(f"{HOOKS}.changes()", node)]

    def visit_Return(self, node: ast.Return) -> Any:
        self.generic_visit(node)
        loops = ", ".join(loop.variable for loop in self._loops)
        deferral = f"if {HOOKS}.defers_return({loops}): continue" if loops else ""
        return [*statements(deferral, node), node]

    def visit_For(self, node: ast.For) -> Any:
        plan = self._locals.plan(node)
        if plan is None:
            self.generic_visit(node)
            node.iter = hook("iterates", node.iter, _unpacks(node.target))
            return node
        loop = f"__checker_loop{next(self._numbers)}__"
        targets = {each.id for each in ast.walk(node.target) if isinstance(each, ast.Name)}
        self._loops.append(_PlannedLoop(loop, plan))
        self.generic_visit(node)
        self._loops.pop()
        over = ast.Attribute(_name(loop), "over", ast.Load())
        arguments = [node.iter, _unpacks(node.target)]
        if plan.totals:
            arguments += [_name("self"), *map(ast.Constant, sorted(plan.totals))]
        node.iter = ast.copy_location(ast.Call(over, arguments, []), node)
        node.body[:0] = _forget(loop, plan.temporaries - targets, node)
        header = f"with {HOOKS}.ForLoop({bool(plan.returned)}, {site_of(node)}) as {loop}: pass"
        block: Any = statements(header, node)[0]
        block.body = [node]
        after = [f"{name} = {loop}.collected({name})" for name in sorted(plan.lists)]
        if plan.returned:
            after.append(f"if {loop}.has_returned: return {plan.returned}")
        return [block, *statements("\n".join(after), node), *_forget(loop, plan.temporaries, node)]


def _is_harmless(callee: ast.expr) -> bool:
    """Whether a callee needs no rule. The frame of a process applies those that it needs itself."""
    return (name := ast.unparse(callee)) in _HARMLESS or name.rpartition(".")[0] == FRAME


def _forget(loop: str, names: set[str], at: ast.AST) -> list[ast.stmt]:
    """Statements that unbind these variables, so that nothing can read what another turn left."""
    lines = (f"if {loop}.sources: {name} = None; del {name}" for name in sorted(names))
    return statements("\n".join(lines), at)


def _operation(name: str, operator: str, left: ast.expr, right: ast.expr) -> ast.expr:
    module = ast.Attribute(_name(HOOKS), "operator", ast.Load())
    return hook(name, ast.Attribute(module, operator, ast.Load()), left, right)


def _unpacks(target: ast.expr) -> ast.expr:
    return ast.Constant(isinstance(target, ast.Tuple | ast.List))


def _has_inner_targets(node: ast.Assign) -> bool:
    inner = (each for target in node.targets for each in getattr(target, "elts", ()))
    return any(isinstance(each, ast.Tuple | ast.List) for each in inner)


def _name(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def hook(name: str, *arguments: ast.expr) -> ast.Call:
    """A call of the function of this name in `runtime.hooks`."""
    call = ast.Call(ast.Attribute(_name(HOOKS), name, ast.Load()), [*arguments], [])
    placed = [each for each in arguments if hasattr(each, "lineno")]
    return ast.copy_location(call, placed[0]) if placed else call


def statements(text: str, at: ast.AST) -> list[ast.stmt]:
    """Parses some statements, and gives them the position of a node."""
    module = new_tree(text)
    for node in ast.walk(module):
        ast.copy_location(node, at)
    return module.body
