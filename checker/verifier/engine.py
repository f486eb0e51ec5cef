"""The entry point of the verifier: it detects the files' format, reads them and judges them."""

from collections.abc import Callable, Iterator, Sequence

from checker.files import AnyPath
from checker.language.errors import SpecError, suggest_or_list
from checker.language.keywords import merge_settings
from checker.language.settings import flag
from checker.limits.interrupts import Interrupted
from checker.process import rare_collections
from checker.verifier.builder import ResultBuilder
from checker.verifier.formats.detect import open_files
from checker.verifier.formats.registry import BY_NAME, NATIVE, Format
from checker.verifier.log.log_map import HOW_TO_BEGIN, LogMap
from checker.verifier.log.sources import InputFile
from checker.verifier.options import VerifyOptions
from checker.verifier.result import Verification

JudgeFiles = Callable[[Format, Iterator[InputFile], VerifyOptions], ResultBuilder]
_SINGULAR = {"checks": "check", "properties": "property"}  # a flag that is repeated names one


def verify(
    paths: Sequence[AnyPath], name: str | None, options: VerifyOptions, judge: JudgeFiles
) -> Verification:
    """Verify files of the named format, or of the format that they show if `name` is None.

    `judge` is `judge_files`, or a function that shares the same work among a cluster.
    """
    if not paths:
        raise SpecError("No file is given to verify.")
    with rare_collections():
        format, files = open_inputs(paths, name, options)
        if not format.takes_spec and (unused := list(merge_settings((), options.settings, {}))):
            raise SpecError(f"{format.name} files have no spec, and so no setting {unused[0]}.")
        builder = judge(format, files, options)
    if builder.is_interrupted:
        raise Interrupted(builder.build())
    return builder.build()


def open_inputs(
    paths: Sequence[AnyPath], name: str | None, options: VerifyOptions
) -> tuple[Format, Iterator[InputFile]]:
    """Return the files and their format: the named one, the mapping's, or the one they show."""
    mapping = options.mapping or LogMap()
    if mapping.format not in (None, *BY_NAME):
        hint = suggest_or_list(str(mapping.format), BY_NAME)
        raise SpecError(f"format cannot be {mapping.format!r}.{hint}", mapping.where)
    regex = options.keywords.get("regex", mapping.regex)
    return open_files(paths, name or mapping.format, options.given, regex)


def judge_files(
    format: Format, files: Iterator[InputFile], options: VerifyOptions
) -> ResultBuilder:
    """Read and judge files of one format, in this process."""
    known = [*(each.name for each in format.flags), *format.options]
    if not format.takes_spec and (unknown := [x for x in options.given if x not in known]):
        wrong, *own = (flag(_SINGULAR.get(name, name)) for name in (unknown[0], *known))
        listing = ", ".join(own) or "no flag"
        hint = f" {HOW_TO_BEGIN}" if unknown[0] == "spec" and format.can_be_mapped else ""
        raise SpecError(f"{wrong} is not for {format.name} files. They take {listing}.{hint}")
    builder, handler = ResultBuilder(format.name), format.load()(options)

    def listed() -> Iterator[InputFile]:
        for file in files:
            builder.files.append(file.name)
            yield file

    try:
        for data in handler.read(listed()):
            handler.judge(data, builder)
    except SpecError as error:
        is_at_line = error.location and error.location.file in builder.files and error.location.line
        is_about_shape = HOW_TO_BEGIN not in error.message and "UTF-8" not in error.message
        if format is NATIVE and is_at_line and is_about_shape:
            error.message += f" For a log of another shape, {HOW_TO_BEGIN}"
        raise
    return builder
