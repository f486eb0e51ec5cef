from checker import Id, Message, Node, Role, Spec, action, initial, invariant, on, param, role


class Work(Message): ...


class Signal(Message): ...


class Worker(Node["DijkstraScholten"]):
    active: bool = False
    parent: Id | None = None
    deficit: int = 0
    sent: int = 0

    @property
    def is_root(self) -> bool:
        return self.id.index == 0

    @initial
    def init(self) -> None:
        self.active = self.is_root

    @action
    def delegate(self) -> None:
        self.require(self.active and self.sent < self.spec.max_sends)
        self.sent += 1
        self.deficit += 1
        self.send(self.choose(self.others), Work())

    @action
    def finish(self) -> None:
        self.require(self.active)
        self.active = False

    @action
    def detach(self) -> None:
        self.require(not self.active and self.deficit == 0)
        if self.parent is not None:
            self.send(self.parent, Signal())
            self.parent = None

    @on
    def on_work(self, msg: Work, sender: Id) -> None:
        self.active = True
        if self.is_root or self.parent is not None:
            self.send(sender, Signal())
        else:
            self.parent = sender

    @on
    def on_signal(self, msg: Signal) -> None:
        self.deficit -= 1


class DijkstraScholten(Spec):
    """Dijkstra and Scholten's termination detection, in which the busy workers form a tree."""

    workers: Role[Worker] = role(4, min=2)
    max_sends: int = param(2, min=1)

    @invariant
    def deficits_add_up(self) -> bool:
        for w in self.workers:
            children = [c for c in self.workers if c.parent == w.id]
            owed = len(self.in_flight(Work, sender=w.id)) + len(self.in_flight(Signal, to=w.id))
            if w.deficit != owed + len(children):
                return False
        return True

    @invariant
    def busy_workers_reach_the_root(self) -> bool:
        def reaches_root(w: Worker) -> bool:
            for _ in self.workers:
                if w.parent is None:
                    break
                w = self.workers[w.parent]
            return w.is_root

        return all(reaches_root(w) for w in self.workers if w.active or w.deficit > 0)

    @invariant
    def detection_is_right(self) -> bool:
        root = self.workers[0]
        if root.active or root.deficit > 0:
            return True
        return not any(w.active for w in self.workers) and not self.in_flight()
