"""What the user has done so far: the runs, the one that is shown, and the place in it."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from checker.language.errors import SpecError
from checker.language.spec import Spec
from checker.live.model import Branch, Model
from checker.live.search import search
from checker.live.source import Source
from checker.live.traces import OpenedTrace, read_trace, read_uploads, write_trace
from checker.report.formatting import plural
from checker.verifier.log.log_map import LogMap
from checker.verifier.options import VerifyOptions

T = TypeVar("T")


class Session:
    """The state behind the page. A method that raises SpecError leaves it as it was."""

    def __init__(
        self,
        spec: type[Spec],
        settings: Mapping[str, Any],
        bug: str | None = None,
        properties: Collection[str] = (),
    ) -> None:
        self._source, self._flags = Source(spec), VerifyOptions(bug=bug, settings=settings)
        self.model = Model(spec, settings, bug, properties)
        self.branches = [Branch(self.model.initial[0])]  # the first is shown
        self.at = 0  # the number of its steps that lead to the state being looked at
        self.version = 0  # counts the changes of all but `at`
        self.notice = "", ""  # on the last change, with its CSS class
        self.load_error: SpecError | None = None  # why the model is older than its files
        self.stop = threading.Event()  # another thread sets it to end a search
        self._doubt = ""  # about the state in which the latest trace ends

    @property
    def branch(self) -> Branch:
        return self.branches[0]

    @property
    def so_far(self) -> Branch:
        """The run up to the state being looked at."""
        return Branch(self.branch.start, self.branch.path[: self.at])

    def go(self, at: int) -> None:
        if not 0 <= at <= len(self.branch.path):
            raise SpecError(f"The run has no step {at}.")
        self.at = at

    def take(self, index: int) -> None:
        """Take one of the steps that are `model.enabled` in the state being looked at."""
        run = self._going_on()
        option = _item(self.model.enabled(run.states[-1]).options, index, "step")
        if option.bound:
            raise SpecError(f"That step is blocked: {option.bound}.")
        run.path.append(option.transition)
        self._show(run)

    def start(self, index: int) -> None:
        """Begin with one of `model.initial`."""
        self._show(Branch(_item(self.model.initial, index, "initial state")))

    def switch(self, index: int) -> None:
        """Return to the end of one of `branches`."""
        self._show(_item(self.branches, index, "branch"))

    def find(self, name: str | None, seconds: float) -> None:
        """Search from the state being looked at, and show the run that the search finds."""
        self.stop.clear()
        text, style, found = search(self.model, self._going_on(), name, seconds, self.stop.is_set)
        if found:
            self._show(found)
        elif self._doubt:
            text += f" But the trace may have led to another state, as {self._doubt}."
            style = "inconclusive"
        self.tell(text, style)

    def trace(self) -> str:
        """Return the run that is shown, in the trace format."""
        return write_trace(self.model, self.branch)

    def open(self, files: Sequence[str], line: int | None, mapping: LogMap | None) -> None:
        """Show the run that some files record, up to a line."""
        self._show_trace(read_trace(self.model, files, line, replace(self._flags, mapping=mapping)))

    def open_uploaded(self, uploads: Mapping[str, bytes]) -> None:
        """Show the run in the contents of some files, which are given by their names."""
        self._show_trace(read_uploads(self.model, uploads, self._flags))

    def reload_if_changed(self) -> None:
        """Load the spec again if it was edited. If that fails, the old model stays."""
        if not self._source.has_changed():
            return
        old, first = self.model, self.model.fields(self.branch.start)
        try:
            with self._source.reloading() as spec:
                model = Model(spec, old.settings, old.bug, old.properties)
        except SpecError as error:
            self.load_error = error
            self.tell()
            return
        self.load_error = None
        self._change_model(model)
        text = "The spec was reloaded."
        if model.fields(self.branch.start) != first:
            text += " The initial state has changed."
        done, unfit = len(self.branch.path), self.branch.unfit
        if unfit:
            text += f" The run stops after {done} of its {plural(done + len(unfit), 'step')}, as "
            self.tell(f"{text}this one is no longer possible: {unfit[0].headline}.", "inconclusive")
        else:
            self.tell(f"{text} The whole run still fits." if done else text)

    def tell(self, notice: str = "", style: str = "") -> None:
        """Have every page show the session afresh, with this notice."""
        self.version, self.notice = self.version + 1, (notice, style)

    def _show_trace(self, opened: OpenedTrace) -> None:
        self._change_model(opened.model)
        self._show(opened.branch)
        self._doubt = opened.doubt
        text = f"The trace gives {plural(len(opened.branch.path), 'step')}"
        if opened.doubt:
            self.tell(f"{text}. Its last state is not certain, as {opened.doubt}.", "inconclusive")
        else:
            self.tell(f"{text}.")

    def _change_model(self, model: Model) -> None:
        self.branches = [model.adopt(each, self.model) for each in self.branches]
        self.model, self.at = model, min(self.at, len(self.branch.path))

    def _going_on(self) -> Branch:
        if self.branch.error(self.at):
            raise SpecError("The run ends in an error here. Go back a step first.")
        return self.so_far

    def _show(self, run: Branch) -> None:
        """Look at the end of a run. A branch that begins with that run keeps its later steps."""
        length = len(run.path)
        longer = (x for x in self.branches if x.shares(run) > length and run.loop in (None, x.loop))
        shown = next(longer, run)
        others = (x for x in self.branches if x.path and x.shares(shown) <= len(x.path))
        self.branches = [shown, *others]
        self.at = length
        self.tell()


def _item(items: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(items):
        raise SpecError(f"There is no {what} with the index {index}.")
    return items[index]
