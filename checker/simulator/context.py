"""What all the runs of one system share."""

from collections.abc import Callable, Collection, Iterator

from checker.language.declare import MEASURES, MethodKind
from checker.language.ids import Id
from checker.language.schema import STEP_KINDS
from checker.language.system import Property, System
from checker.semantics.monitor import PropertyMonitor
from checker.semantics.steps import HEAL, RECOVER, Steps, label_of
from checker.simulator.branching import RandomRunner, small_reads_cache
from checker.simulator.scripted import SamplingAuditor
from checker.simulator.state import Candidate


class SharedContext:
    """The runners, properties and candidate steps of a system. No run changes them."""

    def __init__(
        self,
        system: System,
        properties: Collection[str],
        poll: Callable[[], None],
        takes_measures: bool = True,
    ) -> None:
        """`poll` raises when the work must stop."""
        self.system, self.poll = system, poll
        self.auditor, self.runner = SamplingAuditor(system), RandomRunner(system)
        self.steps = Steps(self.runner)
        self.properties = system.select(properties)
        self.measures = declared(system, *MEASURES) * takes_measures
        followed = declared(system, MethodKind.MILESTONE, MethodKind.END_OF_RUN) * takes_measures
        cache = small_reads_cache()
        self.monitors = [
            PropertyMonitor(self.runner, prop, cache)
            for prop in (*self.properties, *system.constraints, *followed)
        ]
        self.actions = list(self._actions())
        self.can_crash = [id for role in system.roles if role.can_crash for id in role.ids]
        self.heal = Candidate(HEAL, None)
        self._recoveries: dict[Id, Candidate] = {}

    def _actions(self) -> Iterator[Candidate]:
        for role in None, *self.system.roles:
            for method in (role or self.system).methods:
                if method.kind in STEP_KINDS and method.kind is not MethodKind.HANDLER:
                    label = label_of(method, role)
                    yield from (
                        Candidate(label, id, method) for id in (role.ids if role else [None])
                    )

    def recovery(self, node: Id) -> Candidate:
        """The candidate with which a node recovers. It is the same object each time."""
        hooks = self.system.role_of[node._component].methods_of(MethodKind.RECOVER)
        return self._recoveries.setdefault(node, Candidate(RECOVER, node, next(iter(hooks), None)))


def declared(system: System, *kinds: MethodKind) -> list[Property]:
    return [Property(each.name, each, None) for each in system.methods if each.kind in kinds]
