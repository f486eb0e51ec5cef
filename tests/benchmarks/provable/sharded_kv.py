"""A key-value store whose keys move between hosts."""

from checker import Message, Node, Role, Spec, action, bug, ghost, initial, invariant, on, param
from checker import role, witness


class Shard(Message):
    key: int
    value: int


class Host(Node["ShardedKV"]):
    table: dict[int, int] = {}

    @initial
    def start(self) -> None:
        if self.id.index == 0:
            self.table = dict.fromkeys(range(self.spec.keys), 0)

    @action
    def put(self) -> None:
        key, value = self.choose(self.table), self.choose(range(self.spec.values))
        self.table[key] = value
        self.spec.written[key] = value

    @action
    def reshard(self) -> None:
        key = self.choose(self.table)
        self.send(self.choose(self.others), Shard(key, self.table.pop(key)))

    @on
    def on_shard(self, msg: Shard) -> None:
        self.table[msg.key] = msg.value


class ShardedKV(Spec):
    """Each key is at one host or on its way, and keeps its last value."""

    hosts: Role[Host] = role(3)
    keys: int = param(2, min=1)
    values: int = param(2, min=1)
    written: dict[int, int] = ghost({})

    @invariant
    def one_owner(self) -> bool:
        return all(
            a.id == b.id or key not in b.table
            for a in self.hosts
            for b in self.hosts
            for key in a.table
        )

    @invariant
    def reads_last_write(self) -> bool:
        return all(v == self.written.get(k, 0) for h in self.hosts for k, v in h.table.items())

    @witness
    def a_value_moves(self) -> bool:
        return any(e.msg.value > 0 for e in self.in_flight(Shard))


@bug(ShardedKV, "keeps-copy")
class KeepsCopy(Host):
    """The old owner keeps the key."""

    def reshard(self) -> None:
        key = self.choose(self.table)
        self.send(self.choose(self.others), Shard(key, self.table[key]))
