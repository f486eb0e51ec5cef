"""Runs code under instrumentation until every order that it could observe has been tried."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

from checker.audit.assumptions import Assumptions
from checker.audit.call import end_branch
from checker.audit.order.observation import (
    AuditContext,
    DictSource,
    LoopAudit,
    OrderSource,
    SampleOrder,
    now,
)
from checker.audit.runtime.code import InstrumentedCode
from checker.language.errors import Location, SpecError
from checker.language.ids import Id

MAX_ORDERS = 720  # for one call: all those of a set of six
Permuted: TypeAlias = dict[OrderSource, Location | None]  # each with where its order was used
_MOST_ROUNDS = 100  # each of which finds more sets that have to be permuted
_UNSEEN_USE = "may depend on the order of its nodes", None
_SAMPLES: list[SampleOrder] = [lambda x: x[::-1], lambda x: x[1:] + x[:1]]


class LocatedCode(Protocol):
    """A method or a constant, as an error names it."""

    @property
    def title(self) -> str: ...

    @property
    def location(self) -> Location: ...


class AuditTarget(NamedTuple):
    """Some code to audit: how to run it instrumented, and the result of its plain run."""

    code: LocatedCode
    run: Callable[[], Any]
    expected: Any
    hides_roles: bool = True
    # Whether two results differ only in the order of dicts that they store.
    differ_in_dicts: Callable[[Any, Any], bool] = lambda *_: False


class Difference(NamedTuple):
    """A result that is unlike the expected one, and the orders that may have caused it."""

    result: Any
    causes: Permuted  # the orders that were changed


class OrderAudit:
    """Runs instrumented code with every order hidden, and deals with each order that it exposes.

    An exposed role loses its symmetry, and an exposed dict has its order stored. An exposed set is
    permuted: the code runs again in each of its orders.
    """

    def __init__(self, code: InstrumentedCode, context: AuditContext, assumed: Assumptions) -> None:
        self._code, self._context, self._assumptions = code, context, assumed

    def compare(self, target: AuditTarget) -> Difference | None:
        """A result unlike the expected one, if some order gives it. Revises the assumptions."""
        permuted: Permuted = {}
        dict_order = self._assumptions.dict_order
        for _ in range(_MOST_ROUNDS):
            for order in self._orders(target, permuted):
                result = self._observe(target, permuted, order)
                exposed = now.exposed
                if not target.hides_roles:
                    exposed = {x: how for x, how in exposed.items() if not isinstance(x, Id)}
                if not exposed and result != target.expected:
                    if permuted and target.differ_in_dicts(result, target.expected):
                        return Difference(result, permuted)
                    exposed = dict.fromkeys(self._suspects(), _UNSEEN_USE)
                    if not exposed:
                        return Difference(result, permuted)
                if exposed:
                    break
            else:
                return None
            for source, (how, where) in exposed.items():
                self._give_up(source, how, where or target.code.location, permuted)
            if self._assumptions.dict_order is not dict_order:  # the search will start again
                return None
        self._doubt(target, permuted)
        return None

    def is_clear(self, target: AuditTarget) -> bool:
        """Whether one run gives the expected result and exposes no order. It revises nothing."""
        return self._observe(target, {}, 0) == target.expected and not now.exposed

    def _orders(self, target: AuditTarget, permuted: Permuted) -> Iterator[int | SampleOrder]:
        """Yields the number of every order to try, or a sample if there are too many.

        Each run may show that there are more orders than were known.
        """
        number, count = 0, 1
        most = MAX_ORDERS if self._assumptions.is_check else len(_SAMPLES)
        while number < count <= most:
            yield number
            number, count = number + 1, max(count, now.orders)
        if count > most:
            yield from _SAMPLES
            self._doubt(target, permuted)

    def _observe(self, target: AuditTarget, permuted: Permuted, order: int | SampleOrder) -> Any:
        now.begin(self._context, permuted, order, target.hides_roles)
        if permuted:
            self._context.hidden_orders[None] = LoopAudit.GOES_ON
        inputs = self._assumptions.inputs
        run = partial(inputs.record, target.run) if inputs.is_wanted else target.run
        try:
            result = self._code.run(run)
        except SpecError as error:  # such as a stack that only the hooks make too deep
            result = error
        finally:
            end_branch()
            now.is_on = False
        if now.slip:
            now.slip.location = now.slip.location or target.code.location
            raise now.slip
        return result

    def _suspects(self) -> set[OrderSource]:
        """The hidden orders that may explain a difference, though no use of one was seen.

        Roles are suspected only if no set or dict is.
        """
        return {each for each in now.hidden if not isinstance(each, Id)} or now.hidden

    def _give_up(self, source: OrderSource, how: str, where: Location, permuted: Permuted) -> None:
        """Stops hiding an order that the code has exposed."""
        assumptions = self._assumptions
        name = source.name if isinstance(source, DictSource) else None
        if isinstance(source, Id):
            assumptions.drop_symmetry(source, f"{where.short} {how}")
        elif name is not None and name not in assumptions.dict_order.undefined:
            assumptions.keep_dict_order(name)
        else:
            permuted.setdefault(source, where)

    def _doubt(self, target: AuditTarget, permuted: Permuted) -> None:
        where = next(filter(None, permuted.values()), target.code.location)
        self._assumptions.doubt(
            f"{target.code.title} may depend on the order of a set at {where.short}, and there "
            f"are over {MAX_ORDERS} orders to try; use sorted(...) there"
        )
