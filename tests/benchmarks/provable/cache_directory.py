"""A directory that keeps caches coherent, serving one request at a time."""

from enum import Enum, auto

from checker import Id, Message, Node, Role, Spec, action, bug, invariant, on, role, witness


class Line(Enum):
    INVALID = auto()
    SHARED = auto()
    MODIFIED = auto()


class Fetch(Message):
    line: Line


class Fill(Message):
    line: Line


class Evict(Message): ...


class Evicted(Message): ...


class Cache(Node["CacheDirectory"]):
    line: Line = Line.INVALID
    is_waiting: bool = False

    @action
    def fetch(self) -> None:
        self.require(self.line is Line.INVALID and not self.is_waiting)
        self.is_waiting = True
        self.broadcast(Directory, Fetch(self.choose([Line.SHARED, Line.MODIFIED])))

    @on
    def on_fill(self, msg: Fill) -> None:
        self.line, self.is_waiting = msg.line, False

    @on
    def on_evict(self, msg: Evict, sender: Id) -> None:
        self.require(self.line is not Line.INVALID)  # It may have overtaken the fill.
        self.line = Line.INVALID
        self.send(sender, Evicted())


class Directory(Node["CacheDirectory"]):
    holders: set[Id] = set()
    evicting: set[Id] = set()
    is_exclusive: bool = False

    @on
    def on_fetch(self, msg: Fetch, sender: Id) -> None:
        self.require(sender not in self.holders and self.may_fill(msg.line))
        self.holders.add(sender)
        self.is_exclusive = msg.line is Line.MODIFIED
        self.send(sender, Fill(msg.line))

    def may_fill(self, line: Line) -> bool:
        return not self.holders or (line is Line.SHARED and not self.is_exclusive)

    @action
    def evict(self) -> None:
        holder = self.choose(self.holders - self.evicting)
        self.evicting.add(holder)
        self.send(holder, Evict())

    @on
    def on_evicted(self, msg: Evicted, sender: Id) -> None:
        self.holders.remove(sender)
        self.evicting.remove(sender)


class CacheDirectory(Spec):
    caches: Role[Cache] = role(3)
    directory: Role[Directory] = role(1, max=1)

    @invariant
    def single_writer(self) -> bool:
        writers = [cache for cache in self.caches if cache.line is Line.MODIFIED]
        return all(a.id == b.id or b.line is Line.INVALID for a in writers for b in self.caches)

    @witness
    def someone_writes(self) -> bool:
        return any(cache.line is Line.MODIFIED for cache in self.caches)


@bug(CacheDirectory, "shares-modified")
class SharesModified(Directory):
    """A reader is served while a writer has the line."""

    def may_fill(self, line: Line) -> bool:
        return not self.holders or line is Line.SHARED
