"""Refuses the constants that vary among processes: by the order of a set, a hash or chance.

The statements that build one from a set are run again, under instrumentation, in a copy of the
module. No other statement is.
"""

import __future__

import ast
import copy
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from checker.audit.assumptions import Assumptions
from checker.audit.constants.slices import Slices, SliceStatement, classes_in
from checker.audit.fingerprint import ConstantWalker
from checker.audit.imports import has_users_source, imported_modules
from checker.audit.mistakes.lint import names_in
from checker.audit.order.dicts import TrackedDict
from checker.audit.order.observation import AuditContext, now
from checker.audit.order.sequences import UnorderedList
from checker.audit.order.sets import TrackedSet, members_of
from checker.audit.order.traversal import ATOMS, DICTS, track
from checker.audit.reordering import AuditTarget, OrderAudit
from checker.audit.rewrite.transformer import HOOKS, Instrumenter
from checker.audit.runtime import hooks
from checker.audit.runtime.code import InstrumentedCode
from checker.language.call_graph import CallGraph, closure, with_wholeness
from checker.language.declare import kind_of
from checker.language.errors import Location, SpecError, function_location
from checker.language.source import CODE_LOCK, codes, parse, source_of
from checker.process import no_warnings

# The calls of a library that must not be made a second time.
_ACTING_MODULES = ("subprocess", "socket", "shutil", "urllib", "http", "requests", "sqlite3")
_ACTING_NAMES = frozenset(
    {"write", "writelines", "write_text", "write_bytes", "touch", "mkdir", "makedirs", "unlink"}
    | {"rename", "rmdir", "system", "popen", "input", "check", "prove", "simulate", "verify"}
)


class Constant(NamedTuple):
    """A global, class attribute or cached property whose value was built with a set."""

    title: str
    location: Location
    value: Any
    build: Callable[[], Any]  # the value anew
    is_attribute: bool = False  # of a class, so perhaps the default of a field


class _Module(NamedTuple):
    """The top-level statements of a module, or of a function that defines a class of the spec."""

    scope: dict[str, Any]
    nodes: list[tuple[ast.stmt, str]]  # its statements, each with its file
    free: frozenset[str] = frozenset()  # for a function: its variables that the spec's code uses


class _BuildFailure(NamedTuple):
    """The result of building a constant again, if that failed."""

    cause: str


class _SideEffect(BaseException):
    """Stops a statement before a side effect. It is no `Exception`, so no module catches it."""


class ConstantAudit:
    """Builds each suspect constant again in every order of its sets, and compares the values."""

    def __init__(self, call_graph: CallGraph, assumptions: Assumptions) -> None:
        self._call_graph, self._assumptions = call_graph, assumptions
        self._code = InstrumentedCode(Instrumenter)
        self._compiled: list[CodeType] = []  # kept, so that no other code can take their ids
        self._context = AuditContext(
            self._code.code_ids,
            call_graph.is_users,
            on_library_call=_stop_side_effects,
            allows_chance=True,
            reverses=True,
        )
        self._orders = OrderAudit(self._code, self._context, assumptions)

    def run(self, lazy: Iterable[tuple[Any, cached_property[Any]]]) -> dict[int, Any]:
        """Refuses a constant that varies. Returns the dicts that vary only in order, by id."""
        for constant in self._constants():
            self._audit(constant)
        for owner, member in lazy:
            title, where = member.func.__qualname__, function_location(member.func)
            self._code.add(CallGraph([type(owner)]).functions)
            self._audit(Constant(title, where, member.__get__(owner), partial(member.func, owner)))
        return self._context.unordered_constants

    def _audit(self, constant: Constant) -> None:
        if self._depends_on_order(constant, with_dicts=False):
            raise SpecError(
                f"{constant.title} is built in the order of a set, which Python does not "
                "define. Use sorted(...), or keep the set.",
                constant.location,
            )
        walker = _ValueWalker(self._call_graph, constant.value, with_dicts=False)
        dicts = {id(each): each for each in walker.dicts}
        if dicts and self._depends_on_order(constant, with_dicts=True):
            self._context.unordered_constants |= dicts
            self._assumptions.forget_dict_order([constant.title] if constant.is_attribute else [])

    def _depends_on_order(self, constant: Constant, with_dicts: bool) -> bool:
        def run() -> Any:
            try:
                return _ValueWalker(self._call_graph, constant.build(), with_dicts).constants
            except _SideEffect as stop:
                return _BuildFailure(f"it calls {stop}")
            except (Exception, SystemExit) as error:
                now.slip = None  # a module need not be pure
                return _BuildFailure(f"it raises {type(error).__name__}")

        expected = _ValueWalker(self._call_graph, constant.value, with_dicts).constants
        while True:
            difference = self._orders.compare(AuditTarget(constant, run, expected))
            known = len(self._code.code_ids)
            self._code.add(CallGraph((), self._context.new_functions).functions)
            if len(self._code.code_ids) == known:
                break
        if difference is None:
            return False
        unlike_real = AuditTarget(constant, run, difference.result)
        if difference.causes and self._orders.compare(unlike_real):
            return True
        # Every order gives one result, but not the real one. A class may convert its members.
        has_failed = isinstance(difference.result, _BuildFailure)
        if has_failed or not constant.is_attribute:
            cause = difference.result.cause if has_failed else "it gives another value"
            self._assumptions.doubt(
                f"{constant.title} at {constant.location.short} is built with a set, and was not "
                f"audited: when its code runs again, {cause}; build it in a statement of its own"
            )
        return False

    def _constants(self) -> Iterator[Constant]:
        """The suspects among the globals that the spec uses, and the members of its classes."""
        modules, imported = _modules(self._call_graph), dict[int, list[SliceStatement]]()
        for at, module in enumerate(modules):
            scope, slices = module.scope, Slices(module.nodes, module.scope, imported)
            used = self._used(slices, scope, modules[at + 1 :]) | (slices.suspects & module.free)
            for name in sorted(used):
                statements = slices.of(name)
                last = [each for each in statements if name in each.changes][-1]
                if slices.may_vary(last.node, last.file, scope):
                    yield from self._constant(name, statements, last, scope, False)
            yield from self._members(module, slices)
            if module is modules[-1]:
                break  # no later module can import from it
            for name in slices.suspects & scope.keys():
                if type(scope[name]) not in ATOMS and not isinstance(scope[name], ModuleType):
                    imported.setdefault(id(scope[name]), slices.of(name))

    def _used(self, slices: Slices, scope: dict[str, Any], later: list[_Module]) -> set[str]:
        """The suspects that the spec's functions use, or that a later module may."""
        names = {x for x in slices.suspects & scope.keys() if not isinstance(scope[x], ModuleType)}
        if not names:
            return names
        for use, is_whole in with_wholeness(self._call_graph.uses):
            if use.value is globals and getattr(use.function, "__globals__", 0) is scope:
                return names
            if is_whole and isinstance(use.value, ModuleType) and vars(use.value) is scope:
                return names
        values = {id(use.value) for use in self._call_graph.uses}
        named = names & names_in(self._call_graph.functions).keys()
        used = {name for name in named if id(scope[name]) in values}
        words = {
            getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "name", None)
            for module in later
            for statement, _ in module.nodes
            for node in ast.walk(statement)
        }
        for name in names & words:
            used.add(name)
            if callable(scope[name]):  # what it reads is not built again when it is called
                used |= names.intersection(x for each in slices.of(name) for x in each.changes)
        return used

    def _members(self, module: _Module, slices: Slices) -> Iterator[Constant]:
        home = module.scope.get("__name__")
        classes = {cls.__name__: cls for cls in self._call_graph.classes if cls.__module__ == home}
        for node, file in ((x, file) for each, file in module.nodes for x in classes_in(each)):
            if node.name not in classes:
                continue
            members, scope, own = vars(classes[node.name]), dict(module.scope), []
            for statement in node.body:
                is_class = isinstance(statement, ast.ClassDef)
                if not is_class and slices.may_vary(statement, file, scope):
                    own.append(slices.read(statement, file, scope))
                    scope |= {name: members[name] for name in own[-1].changes & members.keys()}
            scope = dict(members) | scope
            for name in sorted({name for each in own for name in each.changes} & members.keys()):
                last = [each for each in own if name in each.changes][-1]
                yield from self._constant(name, slices.of(name, own), last, scope, True)

    def _constant(
        self,
        name: str,
        statements: list[SliceStatement],
        last: SliceStatement,
        scope: dict[str, Any],
        is_attribute: bool,
    ) -> Iterator[Constant]:
        """Refuses a constant that comes from chance, and yields one that comes from a set."""
        for source, where in filter(None, (each.chance for each in statements)):
            raise SpecError(
                f"{name} is built with {source}, which varies from one process to the next. "
                "Write a fixed value, seed the generator, or use self.choose(...) in an @initial "
                "step. For a fixed hash, use zlib.crc32.",
                where,
            )
        if any(each.has_set for each in statements):
            where, value = Location(last.file, last.node.lineno), scope.get(name)
            yield Constant(name, where, value, self._builder(name, statements, scope), is_attribute)

    def _builder(
        self, name: str, statements: list[SliceStatement], scope: dict[str, Any]
    ) -> Callable[[], Any]:
        """A function that runs these statements, instrumented, and returns the name's value."""
        compiled = []
        for statement in statements:
            tree = ast.Module([copy.deepcopy(statement.node)], [])
            Instrumenter(tree, tree).visit(tree)
            flags = __future__.annotations.compiler_flag  # one may name what only mypy imports
            ast.fix_missing_locations(tree)
            with no_warnings():
                compiled.append(compile(tree, statement.file, "exec", flags))
            self._compiled.append(compiled[-1])
            self._code.code_ids.update(map(id, codes(compiled[-1])))
        named = set[str]().union(*(each.reads | each.changes for each in statements)) & scope.keys()
        call_graph = CallGraph(())
        call_graph.add(value for each in statements for value in each.values if callable(value))
        self._code.add(call_graph.functions)

        def build() -> Any:
            copied = scope | {HOOKS: hooks, "__annotations__": {}}
            for each in named:
                is_known = id(scope[each]) in self._context.unordered_constants
                if type(scope[each]) in (list, set, frozenset, dict) and not is_known:
                    copied[each] = track(copy.copy(scope[each]))
            if kind_of(scope.get(name)):  # Its decorator must be in a class that lacks the name.
                copied["__qualname__"] = name
                del copied[name]
            for code in compiled:
                exec(code, copied)
            return copied[name]

        return build


class _ValueWalker(ConstantWalker):
    """Describes all that one value holds, even if it has the stand-ins of an instrumented run."""

    def __init__(self, call_graph: CallGraph, value: Any, with_dicts: bool) -> None:
        self.dicts: list[dict[Any, Any]] = []  # that have an order
        now.keeps_dict_order = with_dicts
        super().__init__(call_graph, () if with_dicts else None, [value])
        self.constants.append(("", self._text(value)))

    def _of_function(self, function: Any) -> Iterator[tuple[str, Any]]:
        """Follows nothing, since a function's globals are audited under their own names."""
        return iter(())

    def _parts(self, value: Any) -> list[str]:
        if type(value) is UnorderedList:
            value = value.ordered()
        elif isinstance(value, TrackedSet):
            value = value.base(members_of(value))
        elif isinstance(value, TrackedDict):
            value = value.stored()
        elif type(value) in DICTS and len(value) > 1:
            self.dicts.append(value)
        elif isinstance(value, dict) and type(value) not in DICTS:  # whose order is not followed
            return [*super()._parts(value), *map(self._text, value)]
        return super()._parts(value)


def _stop_side_effects(parts: Sequence[Any]) -> None:
    """Raises before a library call that must not be made a second time.

    The parts are the function, the object that it is a method of, and its arguments.
    """
    function, owner, *arguments = parts
    name = getattr(function, "__name__", "")
    module = (getattr(function, "__module__", None) or type(owner).__module__).partition(".")[0]
    modes = [x for x in arguments if isinstance(x, str) and set(x) <= set("rwaxbt+")]
    if (
        module in _ACTING_MODULES
        or (name in _ACTING_NAMES and not hasattr(owner, "getvalue"))
        or (name in ("remove", "replace") and module in ("posix", "nt"))
        or (name == "open" and any(set(mode) & set("wax+") for mode in modes))
    ):
        raise _SideEffect(name)


def _modules(call_graph: CallGraph) -> list[_Module]:
    """The user's modules that the spec can reach, each after those that it imports."""
    scopes = {id(each.__globals__): each.__globals__ for each in call_graph.functions}
    for use in call_graph.uses:  # a module of constants has no function
        if isinstance(use.value, ModuleType) and has_users_source(use.value):
            scopes[id(vars(use.value))] = vars(use.value)
    for module in imported_modules(scope.get("__name__", "") for scope in scopes.values()):
        scopes[id(vars(module))] = vars(module)
    # Python moves a module to the end once it is imported. A file that is run has no `__spec__`.
    ranks = {name: at for at, name in enumerate(list(sys.modules))}
    ordered = sorted(
        scopes.values(), key=lambda x: (not x.get("__spec__"), ranks.get(x.get("__name__", ""), 0))
    )
    modules = []
    for scope in ordered:
        sources = _sources(scope, call_graph)
        nodes = [(x, file) for file, text in sources for x in _executed(parse(text).body, scope)]
        modules.append(_Module(scope, nodes))
    return modules + [each for module in modules for each in _factories(module, call_graph)]


def _executed(statements: list[ast.stmt], scope: dict[str, Any]) -> Iterator[ast.stmt]:
    """The statements that a module ran. Those under a test of `__name__` ran only in `__main__`."""
    for each in statements:
        if not (isinstance(each, ast.If) and "__name__" in ast.unparse(each.test)):
            yield each
        elif scope.get("__name__") == "__main__":
            yield from each.body


def _factories(module: _Module, call_graph: CallGraph) -> Iterator[_Module]:
    """Each function that defines a class of the spec, as a module of its own."""
    functions = [each for each in call_graph.functions if each.__globals__ is module.scope]
    inner = [each for each in functions if "<locals>" in each.__qualname__]
    if not inner:
        return
    for node, file in module.nodes:
        if isinstance(node, ast.FunctionDef) and any(any(classes_in(x)) for x in node.body):
            own = [each for each in inner if each.__qualname__.startswith(f"{node.name}.")]
            kept = {name: value for each in own for name, value in closure(each).items()}
            # An argument is the caller's to vouch for, and is gone unless a closure has it.
            lost = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)} - {*kept}
            body = []
            for statement in node.body:
                names = [each for each in ast.walk(statement) if isinstance(each, ast.Name)]
                if isinstance(statement, ast.ClassDef) or lost.isdisjoint(x.id for x in names):
                    body.append((statement, file))
                else:
                    lost |= {each.id for each in names if isinstance(each.ctx, ast.Store)}
            yield _Module(module.scope | kept, body if own else [], frozenset(kept.keys() - lost))


def _sources(scope: dict[str, Any], call_graph: CallGraph) -> list[tuple[str, str]]:
    """The name and text of a module's file, or of each cell that a notebook has run."""
    if isinstance(cells := scope.get("_ih"), list):  # IPython's history
        return [(f"In[{number}]", text) for number, text in enumerate(cells)]
    with CODE_LOCK:
        files = [x.__code__.co_filename for x in call_graph.functions if x.__globals__ is scope]
    files = [scope["__file__"]] if scope.get("__file__") else list(dict.fromkeys(files))
    return [(file, source_of(file)) for file in files]
