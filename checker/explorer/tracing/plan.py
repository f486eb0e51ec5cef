"""Which fields a search stores by parts and which steps it traces, kept over its restarts."""

from dataclasses import dataclass, field

from checker.language.ids import Id
from checker.language.schema import Method

TRACE_FROM = 300  # evaluations, of one property or of all the steps that read more than their node
HAS_TRIALS = True  # or else a diagram is used from the start, whatever it costs
STATES_AN_EVALUATION = 200  # the kernel visits so many in the time that Python takes for one


@dataclass
class TracingPlan:
    """What the searches of one stage have found out about tracing."""

    traces_steps: bool = False
    split: set[int] = field(default_factory=set)  # the components that are stored by parts
    unfit: set[int] = field(default_factory=set)  # those that cannot be
    traced_nodes: set[Id] = field(default_factory=set)  # whose own steps are traced too
    refused: dict[Method, str] = field(default_factory=dict)  # each with why it is not traced
    is_final: bool = False  # the search has come too far to start again for this
