"""Opens the input files, and detects their format from their first lines and the flags."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence

from checker.files import AnyPath
from checker.language.errors import Location, SpecError, suggest_or_list
from checker.verifier.formats.program_logs import DOCKER, PLAIN_JSON
from checker.verifier.formats.registry import (
    BY_NAME,
    EDN,
    FORMATS,
    NATIVE,
    PROGRAM_LOGS,
    Format,
    mapped,
)
from checker.verifier.log.log_map import HOW_TO_BEGIN
from checker.verifier.log.sources import InputFile, sources

_UNSUPPORTED = {
    "Jaeger's own JSON. Export OTLP JSON, as its /api/v3 does": '"spanID"',
    "Zipkin's JSON. Convert it to OTLP JSON": '"localEndpoint"',
    "OTLP, but of logs or metrics and not of traces": '"resource(?:Logs|Metrics)"',
}


def open_files(
    paths: Sequence[AnyPath], name: str | None, flags: Collection[str], regex: str | None = None
) -> tuple[Format, Iterator[InputFile]]:
    """Return the format of the first file that is not empty, and all the files.

    `name` is the value of `--format`, `flags` are the names of the other flags that were given, and
    `regex` is the pattern of a flag or a mapping.
    """
    if name is not None and name not in BY_NAME:
        raise SpecError(f"--format cannot be {name!r}.{suggest_or_list(name, BY_NAME)}")
    forced = BY_NAME[name] if name else None
    is_mapped = forced in PROGRAM_LOGS or {"map", "rename", "skip"} & {*flags}
    if is_mapped or (regex and "spec" in flags):
        return _open_mapped(sources(paths), forced, regex)
    hint = next((x for x in FORMATS if {*x.suggested_by, *x.forced_by} & {*flags}), None)
    if hint and {*hint.forced_by} & {*flags}:
        forced = forced or hint
    files, first, format = sources(paths), [], None
    for file in files:  # Moving on closes a file, but an empty one has been read whole.
        first.append(file)
        if format := forced or _detect(file, hint):
            file.format = format.name
            break
    format = format or hint or NATIVE
    return format, itertools.chain(first, (_alike(file, format, forced) for file in files))


def _open_mapped(
    files: Iterator[InputFile], format: Format | None, regex: str | None
) -> tuple[Format, Iterator[InputFile]]:
    """Return the format in which a mapping reads the files, with its handler, and the files."""
    if format and not format.can_be_mapped:
        raise SpecError(f"A mapping cannot read {format.name} files. Check them with --model.")
    if regex and "<host>" in regex and "<clock>" in regex:
        format = format or BY_NAME["shiviz"]
    first = []
    for file in files:
        first.append(file)
        if head := _head(file):
            eligible = [x for x in (*FORMATS, *PROGRAM_LOGS) if x.can_be_mapped]
            if regex:  # It is for lines of text, which only look like the other formats.
                eligible = [BY_NAME["json"], BY_NAME["text"]]
            format = format or next(each for each in eligible if each.matches(head))
            break
    format = format or NATIVE
    first[0].format = format.name
    handled = format._replace(load=mapped, takes_spec=True, judges_files_apart=False)
    return handled, itertools.chain(first, map(_as_text, files))


def _as_text(file: InputFile) -> InputFile:
    _head(file)
    return file


def _alike(file: InputFile, format: Format, forced: Format | None) -> InputFile:
    """Detect the format of a later file, and refuse it if it needs another handler."""
    if own := forced or _detect(file, format):
        file.format = own.name
        if own.load is not format.load:
            problem = f"The file is {own.name}, but the files before it are {format.name}."
            raise SpecError(f"{problem} Verify them apart.", Location(file.name))
    return file


def _head(file: InputFile) -> str:
    """Return the start of a file as text, and refuse a file that is not text."""
    if file.head.startswith(b"\x1f\x8b"):
        problem = "The file is compressed. End its name in .gz, or pipe it through gunzip."
        raise SpecError(problem, Location(file.name, 1))
    if b"\0" in file.head[:4]:
        raise SpecError("The file is not UTF-8. Save it as UTF-8.", Location(file.name, 1))
    return file.start


def _detect(file: InputFile, default: Format | None) -> Format | None:
    """Return a file's format, or `default` if no signature matches. An empty file has none."""
    head = _head(file)
    if file.is_short and re.fullmatch(r"(?:\[\s*\]|\(\s*\))?\s*", head):
        return EDN if head and default is not NATIVE else None
    for format in FORMATS:
        if format.matches(head):
            return format
    for what, sign in _UNSUPPORTED.items():
        if head.startswith(("[", "{")) and re.search(sign, head):
            raise SpecError(f"The file is {what}.", Location(file.name))
    own = next(each for each in PROGRAM_LOGS if each.matches(head))
    is_plain = PLAIN_JSON.match(head) and not DOCKER.match(head)
    is_other = own.name != "text" and not (own.name == "json" and is_plain)
    if is_other and default in (None, NATIVE):
        problem = f"The file looks like {own.title}. To read it as that, give --format {own.name}."
        raise SpecError(f"{problem} {HOW_TO_BEGIN}", Location(file.name, 1))
    if default or is_plain or ".jsonl" in file.name.lower():
        return default or NATIVE
    hint = "Give --regex for a log with vector clocks, or --format: " + ", ".join(BY_NAME)
    message = f"The file's format was not recognized. {hint}. {HOW_TO_BEGIN}"
    raise SpecError(message, Location(file.name))
