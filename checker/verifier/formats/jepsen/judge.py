"""The handler of Jepsen histories. It picks a model, or says why a history cannot be judged."""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any

from checker.language.errors import SpecError, suggest_or_list
from checker.language.values import UnsupportedValue, snapshot
from checker.loader import load_function
from checker.verifier.builder import JudgedPart, ResultBuilder
from checker.verifier.formats.handler import FormatHandler
from checker.verifier.formats.jepsen import edn
from checker.verifier.formats.jepsen.catalog import GIVE_MODEL, MODELS, WEAKER, detect
from checker.verifier.formats.jepsen.check import UNSET, HistoryCheck, SearchBudget
from checker.verifier.formats.jepsen.explain import RULE
from checker.verifier.formats.jepsen.models import SequentialModel
from checker.verifier.formats.jepsen.reader import History, read
from checker.verifier.formats.jepsen.user_model import UserModel
from checker.verifier.formats.jepsen.values import Word
from checker.verifier.log.sources import InputFile
from checker.verifier.options import VerifyOptions

_MEANING = "The operations have an order that the model allows, and that keeps real time."


class JepsenHandler(FormatHandler[History]):
    """Checks that each history is linearizable. The time limit is for all of them together."""

    def __init__(self, options: VerifyOptions) -> None:
        super().__init__(options)
        flags = options.keywords
        self._independent = flags.get("independent")
        if not isinstance(self._independent, bool | None):
            raise SpecError("--independent takes no value. Its opposite is --no-independent.")
        self._budget, self._model = SearchBudget(options), _model(flags.get("model"))
        self._initial = _start(flags["initial"]) if "initial" in flags else UNSET

    def read(self, files: Iterator[InputFile]) -> Iterator[History]:
        return map(read, files)

    def judge(self, data: History, builder: ResultBuilder) -> None:
        file, processes = data.file, len({op.process for op in data.operations})
        part = JudgedPart(file, data.entries, processes)
        part.declare({RULE: _MEANING})
        if not processes:
            part.unchecked[RULE] = f"{file} has no client operation"
        elif all(op.completed is None for op in data.operations):
            part.unchecked[RULE] = f"no operation in {file} succeeded"
        elif data.disorder:
            part.unchecked[RULE] = "the entries are not in the order of real time"
            part.findings.append(data.disorder)
        elif not (model := self._model or detect(data.operations, file)):
            part.unchecked[RULE] = f"the operations of {file} do not show its model. {GIVE_MODEL}"
        elif data.misplaced_value and model.reads_values:
            where, key = data.misplaced_value
            part.unchecked[RULE] = f"{where} has no value, but it has {key}, which is not read"
        else:
            weaker = None if self._model else WEAKER.get(model.name)
            check = HistoryCheck(data, model, self._initial, self._budget, weaker)
            check.report(builder, part, self._independent)
        part.findings += data.omissions
        builder.ignored += data.passed_over
        data.unread.report(builder)
        builder.parts.append(part)


def _start(initial: Any) -> Any:
    """Parse `--initial`. As text it is JSON or EDN, or else a plain string."""
    if isinstance(initial, str):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(initial)
        with contextlib.suppress(SpecError, edn.Truncated, ValueError):
            [(_, value)] = edn.forms(initial, "--initial", unwrap=False)
            return initial if value == Word(initial, initial) else value  # a symbol is text
        return initial
    try:
        snapshot(initial)
    except UnsupportedValue as problem:
        raise SpecError(f"--initial holds {problem}") from None
    return initial


def _model(model: str | Callable[..., Any] | None) -> SequentialModel | None:
    if model is None or callable(model):
        return model and UserModel(model)
    if ".py" in str(model).lower():
        return UserModel(load_function(str(model), "step"))
    if model not in MODELS:
        hint = suggest_or_list(model, [*MODELS, "file.py:step"])
        raise SpecError(f"There is no model {model}.{hint}")
    return MODELS[model]
