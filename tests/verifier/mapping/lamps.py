"""A spec of lamps, and a way to verify a log against it through a mapping in a file."""

import json
import textwrap

import pytest

from checker import SpecError, verify

SPEC = """\
from checker import Id, Message, Node, Role, Spec, action, ghost, invariant, on, role


class Gossip(Message):
    level: int


class Batch(Message):
    items: tuple[int, ...]


class Lamp(Node):
    lit: bool = False
    level: int = 0
    last: Id | None = None
    ever_lit: bool = ghost(False)

    @action
    def switch_on(self) -> None:
        self.require(not self.lit)
        self.lit = self.ever_lit = True

    @action
    def switch_off(self) -> None:
        self.require(self.lit)
        self.lit = False

    @action
    def tell(self) -> None:
        self.broadcast(Lamp, Gossip(self.level))

    @action
    def tell_all(self) -> None:
        self.broadcast(Lamp, Batch((self.level, self.level)))

    @on
    def told(self, msg: Gossip | Batch, sender: Id) -> None:
        self.level, self.last = self.level + 1, sender


class Lamps(Spec):
    lamps: Role[Lamp] = role(2)

    @invariant
    def one_lit(self) -> bool:
        return sum(lamp.lit for lamp in self.lamps) <= 1
"""
TOP = "import re\nfrom checker import LogMap\nfrom lamps_spec import *\n"


def write(folder, log, name="app.log"):
    """Save a text, or a list of lines, each of which is a text or goes as JSON."""
    if not isinstance(log, str):
        log = "".join((x if isinstance(x, str) else json.dumps(x)) + "\n" for x in log)
    (folder / name).write_bytes(log.encode())
    (folder / "lamps_spec.py").write_text(SPEC)
    return folder / name


def mapped(folder, mapping, log, **options):
    (folder / "map.py").write_text(TOP + textwrap.dedent(mapping))
    return verify(write(folder, log), map=folder / "map.py", **options)


def outcome(result):
    """The verdict, and the line of the first finding."""
    return result.verdict, result.findings[0].line if result.findings else None


def mistake(folder, mapping, log, at_line=None, **options):
    """The message of an error that names the line that ends in `# here`, and a line of the log."""
    with pytest.raises(SpecError) as caught:
        mapped(folder, mapping, log, **options)
    lines = (folder / "map.py").read_text().splitlines()
    [marked] = [number for number, line in enumerate(lines, 1) if line.endswith("# here")]
    assert caught.value.location == (str(folder / "map.py"), marked), caught.value
    assert at_line is None or f"app.log:{at_line}" in caught.value.message, caught.value
    return caught.value.message


def line(node, event, **keys):
    return {"node": f"lamp {node}" if isinstance(node, int) else node, "event": event, **keys}
