from checker.language.system import CRASHED, System
from checker.language.values import TRUE
from checker.loader import load_spec
from checker.runs.lifetimes import lifetimes
from checker.semantics.call import Write
from checker.semantics.runner import Runner
from checker.semantics.states import initial_states, transitions, with_writes
from checker.semantics.steps import DROP, Steps
from tests.support import write_spec

MAIL = """
@initial
def start(self):
    self.send(self.id, Ping())
@on
def take(self, msg: Ping): ...
"""


def test_a_run_can_begin_with_mail_to_a_crashed_node(tmp_path):
    """A counterexample to induction can, since its first state need not be an initial one."""
    system = System(load_spec(write_spec(tmp_path, node=MAIL)), {"peers": 1, "crashes": 1})
    steps = Steps(Runner(system))
    start = next(initial_states(steps))
    down = start._replace(local_states=with_writes(start.local_states, [Write(0, CRASHED, TRUE)]))
    (drop,) = (each for each in transitions(steps, down) if each.label == DROP)
    (mail,) = lifetimes(system, down, [drop])
    assert (mail.taken, mail.gone, mail.is_dropped) == ((1,), 1, False)
