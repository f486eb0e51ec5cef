"""What the handlers of the formats that can be held against a spec have in common."""

import contextlib
from collections.abc import Iterator

from checker.verifier.builder import ResultBuilder
from checker.verifier.formats.handler import FormatHandler
from checker.verifier.log.events import Trace
from checker.verifier.options import VerifyOptions, VerifyWatchdog
from checker.verifier.validation import TraceValidator


class TraceHandler(FormatHandler[Trace]):
    """Reads all the files as one trace, and validates it against a spec and the rules."""

    def __init__(self, options: VerifyOptions) -> None:
        super().__init__(options)
        self.watchdog = VerifyWatchdog(options)

    def judge(self, data: Trace, builder: ResultBuilder) -> None:
        with self.using(data):
            TraceValidator(data, self.options, self.watchdog).run(builder)

    @contextlib.contextmanager
    def using(self, trace: Trace) -> Iterator[None]:
        """Surround the work on a trace, so that a format can add what it knows to an error."""
        yield
