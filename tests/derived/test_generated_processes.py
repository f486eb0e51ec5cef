"""Compares generated processes with CPython's own coroutines, which run the very same source."""

import random
import textwrap
from types import SimpleNamespace

import pytest

from checker import check
from checker.explorer import reference
from checker.language.system import System
from checker.language.values import thaw
from checker.loader import load_spec
from tests.support import kernel_search

DEPTH = 7
CODE = """
async def helper(self, a, b=1):
    c = 0
{helper}
    return (a + b + c) % 3

{decorator}
async def run(self):
{constants}
{body}
"""
SPEC = """
from checker import *

class Worker(Node["Demo"]):
{code}

class Demo(Spec):
    workers: Role[Worker] = role(2)
    x: int = shared(0)
    y: int = shared(0)

    @invariant
    def small(self):
        return self.x < 3
"""


class Writer:
    """Writes random statements over the variables a, b and c, and the shared fields x and y."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def value(self):
        atoms = ["a", "b", "c", "1", "2", "self.spec.x", "self.spec.y"]
        return f"({self.rng.choice(atoms)} + {self.rng.choice(atoms)}) % 3"

    def block(self, depth, calls, loops=0):
        parts = [self.statement(depth, calls, loops) for _ in range(self.rng.randint(1, 3))]
        return textwrap.indent("\n".join(parts), "    ")

    def statement(self, depth, calls, loops):
        name, value = self.rng.choice("abc"), self.value
        shared = self.rng.choice(["self.spec.x", "self.spec.y"])
        simple = [
            f"{name} = {value()}",
            f"{shared} = {value()}",
            f"{shared} = {name}",
            f"{name} = {shared}\nawait pause()",
            "await pause()",
            f"await until(lambda: {value()} != 1)",
            f"{name}, c = (lambda a: a)(b), sum(b for b in [a]) % 3",
        ]
        if loops:
            simple += [f"if {value()} == 1:\n    {jump}" for jump in ("break", "continue")]
        if calls:
            simple += [
                f"{name} = await self.helper({value()})",
                f"{shared} = (a + await self.helper(c, b={value()})) % 3",
            ]
        else:
            simple += [f"if {value()} == 2:\n    return {name}"]
        if not depth or self.rng.random() < 0.5:
            return self.rng.choice(simple)
        inner = [self.block(depth - 1, calls, loops) for _ in range(2)]
        looped = self.block(depth - 1, calls, loops + 1)
        cases = f"case (0, {name}):\n{inner[0]}\ncase (1, _) if a:\n{inner[1]}"
        compound = [
            f"if {value()}:\n{inner[0]}",
            f"if ({name} := {value()}) == 1:\n{inner[0]}\nelif b:\n{inner[1]}",
            f"while {value()}:\n    await pause()\n{looped}\nelse:\n{inner[0]}",
            f"for {name} in range({value()}):\n{looped}\nelse:\n{inner[0]}",
            f"match {value()}, {value()}:\n{textwrap.indent(cases, '    ')}",
            f"try:\n{inner[0]}\n    c = 2 // a\nexcept ZeroDivisionError:\n    {shared} = b\n"
            f"else:\n{inner[1]}",
        ]
        if calls:
            compound += [
                f"while await self.helper({value()}) == 0:\n    await pause()\n{looped}",
                f"if not await self.helper(a):\n{inner[0]}\nelse:\n{inner[1]}",
            ]
        return self.rng.choice(compound)

    def code(self):
        body = "    a, b, c = 0, me, 2\n" + self.block(2, True) + "\n" + self.block(2, True)
        if self.rng.random() < 0.5:
            body = "    while True:\n" + textwrap.indent(body + "\n    await pause()", "    ")
        parts = {
            "helper": self.block(1, False),
            "constants": "    me = self.id.index",
            "body": body,
        }
        return [CODE.format(decorator=each, **parts) for each in ("@process", "")]


class Wait:
    def __init__(self, condition=lambda: True):
        self.condition = condition

    def __await__(self):
        yield self.condition


def by_coroutines(code):
    """The shared values that each number of steps can reach, by replaying every schedule."""
    scope = {"pause": Wait, "until": Wait}
    exec(code, scope)
    worker = type("Worker", (SimpleNamespace,), {x: scope[x] for x in ("run", "helper")})
    found = {}

    def replay(schedule):
        spec = SimpleNamespace(x=0, y=0)
        running = [worker(spec=spec, id=SimpleNamespace(index=at)).run() for at in range(2)]
        waits = [lambda: True] * 2
        for at in schedule:
            try:
                waits[at] = running[at].send(None)
            except StopIteration:
                waits[at] = lambda: False
        found[spec.x, spec.y] = min(found.get((spec.x, spec.y), DEPTH), len(schedule))
        ready = [at for at in range(2) if waits[at]()]
        for each in running:
            each.close()
        for at in ready if len(schedule) < DEPTH else ():
            replay([*schedule, at])

    replay([])
    return found


def compare(seed, folder):
    lowered, plain = Writer(seed).code()
    path = folder / "demo.py"
    path.write_text(SPEC.format(code=textwrap.indent(lowered, "    ")))
    system = System(load_spec(path))
    depths, found = reference.explore(system).depths, {}
    for state, depth in depths.items():
        if depth <= DEPTH:
            found.setdefault((thaw(state.field(2, 0)), thaw(state.field(3, 0))), depth)
    assert found == by_coroutines(plain), lowered
    if len(depths) < 300:
        assert set(kernel_search(system)[0]) == set(depths)
        assert check(path).states == len(depths)


@pytest.mark.soundness
@pytest.mark.parametrize("seed", range(25))
def test_a_process_does_what_its_coroutine_does(seed, tmp_path):
    compare(seed, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25, 1_000))
def test_many_more_do(seed, tmp_path):
    compare(seed, tmp_path)
