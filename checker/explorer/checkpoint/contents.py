"""What a checkpoint holds. The transition cache is left out, since it fills again.

    header \\n | fair actions \\n | slot, values \\n | ... | \\n | part \\n | its arrays | ...

Every line is JSON, and the arrays are little-endian. A cluster has a part for each worker.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol

from checker.explorer.checkpoint.codec import ValueCodec
from checker.explorer.result import ReductionsUsed
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.values import Frozen
from checker.semantics.steps import FairAction, Label

if TYPE_CHECKING:
    from checker.explorer.tables.interning import InterningTables

_VALUES, _BYTES = 1_000, 1 << 22  # in one line, and in one piece of an array


class SavedStore(Protocol):
    """A store of states that can be written to a checkpoint: a description, then its arrays."""

    @property
    def count(self) -> int: ...

    def describe(self) -> str: ...

    def read(self, name: str, start: int, stop: int) -> bytes: ...


class StoreToFill(Protocol):
    """An empty store of states that a checkpoint can be read into."""

    def make_room(self, description: str) -> None: ...

    def fill(self, name: str, start: int, data: bytes) -> None: ...

    def finish(self) -> None: ...


@dataclass
class CheckpointContents:
    """All that a checkpoint holds, ready to be written."""

    codes: "InterningTables"
    labels: Sequence[Label]
    fair_actions: Sequence[FairAction | None]
    reductions: ReductionsUsed
    assumptions: Frozen  # what the audits have found
    rules: Frozen  # what the reductions for messages have found
    dropped: Frozen  # what the reviews of dropped messages need; None without macro steps
    initial: int  # states
    witnesses: Mapping[str, int]  # a state for each, with its part above the low 32 bits
    parts: Sequence[SavedStore]

    @property
    def states(self) -> int:
        return sum(part.count for part in self.parts)

    def pieces(
        self, identity: Mapping[str, Any], codec: ValueCodec, stage: Frozen
    ) -> Iterator[bytes]:
        slots = list(self.codes.slots)
        header = {
            "binding": identity,
            "states": self.states,
            "initial": self.initial,
            "witnesses": self.witnesses,
            "reductions": asdict(self.reductions),
            "assumptions": codec.dumps(self.assumptions).decode(),
            "rules": codec.dumps(self.rules).decode(),
            "dropped": codec.dumps(self.dropped).decode(),
            "stage": codec.dumps(stage).decode(),
            "split": list(self.codes.split),
            "parts": codec.dumps(self.codes.parts.saved()).decode(),
            "labels": [label.full_name for label in self.labels],
            "channels": list(
                map(self.codes.channel_at, range(self.codes.first_channel, len(slots)))
            ),
        }
        yield json.dumps(header).encode() + b"\n"
        yield codec.dumps(
            tuple(
                x and (x.label.full_name, x.node, x.taken and tuple(x.taken), *x.arguments)
                for x in self.fair_actions
            )
        )
        for number, slot in enumerate(slots):
            for start in range(0, len(slot.values), _VALUES):
                yield codec.dumps((number, *slot.values[start : start + _VALUES]))
        yield b"\n"
        for part in self.parts:
            yield (description := part.describe()).encode() + b"\n"
            yield from (part.read(*piece) for piece in _pieces(description))


class SavedSearch:
    """A checkpoint of which the header has been read."""

    def __init__(self, stream: BinaryIO, codec: ValueCodec) -> None:
        self._stream, self._codec = stream, codec
        self._header = header = json.loads(stream.readline())
        self.identity: dict[str, Any] = header["binding"]
        self.states: int = header["states"]
        self.initial: int = header["initial"]
        self.witnesses: dict[str, int] = header["witnesses"]
        self.reductions = ReductionsUsed.read(header["reductions"])
        self.assumptions: Frozen = codec.loads(header.get("assumptions", "null"))  # from format 2
        self.rules, self.dropped, self.stage = (  # from format 3
            codec.loads(header.get(name, "null")) for name in ("rules", "dropped", "stage")
        )
        self.split: list[int] = header.get("split", [])  # from format 4

    def restore(
        self,
        codes: "InterningTables",
        labels: Sequence[Label],
        stores: Sequence[StoreToFill],
        poll: Callable[[], None],
    ) -> list[FairAction | None]:
        """Fills empty tables and stores, and returns the fair actions by their numbers."""
        stream, named = self._stream, {label.full_name: label for label in labels}
        fair_actions = [x and _fair_action(named, *x) for x in self._codec.loads(stream.readline())]
        codes.restore(
            self._header["channels"], self._codec.loads(self._header.get("parts", "null"))
        )
        while line := stream.readline().strip():
            poll()
            slot, *values = self._codec.loads(line)
            for value in values:
                codes.number(slot, value)
        for store in stores:
            store.make_room(description := self._in_order(stream.readline(), list(named)))
            for name, start, stop in _pieces(description):
                poll()
                store.fill(name, start, stream.read(stop - start))
            store.finish()
        stream.close()
        return fair_actions

    def _in_order(self, description: bytes, labels: Sequence[str]) -> str:
        """The description of a store, with its counts in this release's order of labels."""
        about, old = json.loads(description), self._header["labels"]
        counts = about["totals"]["counts"]
        about["totals"]["counts"] = [counts[2 * old.index(x) + y] for x in labels for y in (0, 1)]
        return json.dumps(about)


def _fair_action(
    labels: Mapping[str, Label], name: str, node: Id | None, taken: Frozen, *arguments: Frozen
) -> FairAction:
    return FairAction(labels[name], node, taken and FrozenEnvelope(*taken), arguments)


def _pieces(description: str) -> Iterator[tuple[str, int, int]]:
    for name, size in json.loads(description)["bytes"].items():
        yield from ((name, at, min(at + _BYTES, size)) for at in range(0, size, _BYTES))
