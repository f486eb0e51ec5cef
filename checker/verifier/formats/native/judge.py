"""The handler of the checker's own trace format."""

from collections.abc import Iterator

from checker.verifier.formats.native.reader import read
from checker.verifier.formats.trace_handler import TraceHandler
from checker.verifier.log.events import Trace
from checker.verifier.log.sources import InputFile
from checker.verifier.log.timestamps import Timestamps


class NativeHandler(TraceHandler):
    """Reads files in the trace format."""

    def read(self, files: Iterator[InputFile]) -> Iterator[Trace]:
        timestamps = None if self.options.max_skew is None else Timestamps(self.options.max_skew)
        yield read(files, timestamps, self.watchdog.reading, self.options.ignore)
