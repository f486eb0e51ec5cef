"""What a search assumes of a spec until an audit shows otherwise."""

from collections.abc import Iterable

from checker.audit.order.observation import expose
from checker.audit.purity.aliases import Aliases
from checker.audit.purity.inputs import Inputs
from checker.language.ids import Id
from checker.language.system import RoleInfo
from checker.language.values import DictOrder, Frozen


class Assumptions:
    """What the audits have found so far: the symmetric roles, the stored dict orders, the doubts.

    When an audit revises these, a check starts again, and the other engines go on.

    Code can tell the nodes of a role apart only by an id's index, order or text, or by the order in
    which it is given nodes. A role is symmetric for as long as no code has done either.
    """

    def __init__(self, roles: Iterable[RoleInfo] = (), is_check: bool = False) -> None:
        self.is_check = is_check  # it may say `holds`, so a sample of orders is not enough
        self.roles = list(roles)  # those that are symmetric in all that has run so far
        self.reasons: dict[str, str] = {}  # why each of the others is not
        self.dict_order = DictOrder(is_kept_by_default=not is_check)
        self.aliases = Aliases()
        self.inputs = Inputs()
        self.doubts: dict[str, None] = {}  # what could not be audited
        self.is_revised = False  # if true, all results so far are void
        self._role_of = {id: role for role in self.roles for id in role.ids}
        self.watch()

    def watch(self) -> None:
        """Has the ids of the symmetric roles report each use that tells them apart."""
        for id in (id for role in self.roles for id in role.ids):
            id._watch = self._expose

    def close(self) -> None:
        """Stops watching the ids, which outlive the search in its result."""
        for id in self._role_of:
            id._watch = None

    def source_of(self, id: Id) -> Id:
        """The order source of this node's role, which is the role's first id."""
        return self._role_of[id].ids[0]

    def drop_symmetry(self, id: Id, reason: str) -> None:
        """Stops treating this node's role as symmetric."""
        if (role := self._role_of[id]) in self.roles:
            self.roles.remove(role)
            self.reasons[role.name] = reason
            for each in role.ids:
                each._watch = None

    def doubt(self, reason: str) -> None:
        """Notes something that could not be audited, which turns `holds` into `inconclusive`."""
        self.doubts[reason] = None

    def keep_dict_order(self, name: str) -> None:
        self.dict_order = self.dict_order._replace(kept=self.dict_order.kept | {name})
        self.is_revised = True

    def forget_dict_order(self, names: Iterable[str]) -> None:
        order = self.dict_order
        self.dict_order = order._replace(undefined=order.undefined.union(names))
        self.is_revised = True

    def saved(self) -> Frozen:
        """The findings that a checkpoint stores, as a resumed search would not find them again.

        The checkpoint stores the symmetric roles separately.
        """
        order, read = self.dict_order, tuple(self.inputs.read.items())
        dicts = int(order.is_kept_by_default), order.kept, order.undefined
        return dicts, tuple(self.doubts), read, self.aliases.saved()

    def restore(self, saved: Frozen) -> None:
        """Takes up what `saved` gave, or None for a search that stored the order of every dict."""
        self.dict_order, self.is_revised = DictOrder(), True
        if saved is not None:
            (is_kept, *names), doubts, read, aliases = saved
            self.dict_order = DictOrder(bool(is_kept), *names)
            self.doubts.update(dict.fromkeys(doubts))
            self.inputs.read.update(read)
            self.aliases.restore(aliases)

    def _expose(self, id: Id, how: str) -> None:
        expose([self.source_of(id)], how)
