"""Saves inferred lemmas, with the lemmas that they were added to."""

import ast
import os
from pathlib import Path

from checker.files import STDOUT, AnyPath, expect_writable, write_whole
from checker.language.errors import Location, SpecError
from checker.language.source import parse, source_of
from checker.loader import spec_modules
from checker.prover.inference.source import LemmaSource
from checker.prover.subject import Subject

_HEADER = '"""Lemmas that `checker prove` inferred."""'


class LemmaFile:
    """A file for `--write-lemmas`. It is refused at once if writing it would lose anything."""

    def __init__(self, path: AnyPath, subject: Subject) -> None:
        self._path, homes = path, spec_modules(subject.spec)
        read = [str(each.__file__) for each in subject.lemmas.modules if each not in homes]
        # With the spec's own name, the file would be read as well as those of its base classes.
        self._given = [source_of(file) for file in read[-1:]]
        expect_writable(path)
        if path != STDOUT and Path(path).is_file() and Path(path).stat().st_size:
            is_kept = any(os.path.samefile(path, file) for file in read[-1:])
            if not (is_kept or Path(path).read_bytes().startswith(_HEADER.encode())):
                message = "It has code that this proof does not keep. Name another file."
                raise SpecError(message, Location(os.fspath(path)))

    def write(self, source: LemmaSource) -> None:
        given = "".join(self._given) or _HEADER + "\n\n"
        lines, statements = given.splitlines(), parse(given).body
        imports = [each for each in statements if isinstance(each, ast.Import | ast.ImportFrom)]
        at = (imports[-1].end_lineno or 0) if imports else len(lines)
        lines[at:at] = [line for line in source.imports() if line not in lines]
        text = "\n".join(lines).rstrip() + f"\n\n\n{source.body}\n"
        write_whole(self._path, text.encode())
