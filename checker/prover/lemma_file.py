"""Saves inferred lemmas, with the lemmas that they were added to."""

import ast
from pathlib import Path

from checker.files import AnyPath, expect_writable, write_whole
from checker.language.source import parse, source_of
from checker.loader import lemma_path, spec_modules
from checker.prover.inference.source import LemmaSource
from checker.prover.subject import Subject

_HEADER = '"""Lemmas that `checker prove` inferred."""\n\n'


class LemmaFile:
    """A file for `--write-lemmas`. It is refused at once if writing it would lose any code."""

    def __init__(self, path: AnyPath, subject: Subject) -> None:
        self._path, target, homes = path, Path(path).resolve(), spec_modules(subject.spec)
        read = [Path(str(x.__file__)).resolve() for x in subject.lemmas.modules if x not in homes]
        beside = [lemma_path(each).resolve() for each in homes]
        # A file beside the spec is read along with those of its base classes, and any other in
        # place of them.
        kept = [x for x in read if x == target or x not in beside or target not in beside]
        self._given = "\n\n".join(source_of(str(each)) for each in kept) or _HEADER
        expect_writable(path, is_extended=target in kept)

    def write(self, source: LemmaSource) -> None:
        lines, statements = self._given.split("\n"), parse(self._given).body
        imports = [each for each in statements if isinstance(each, ast.Import | ast.ImportFrom)]
        at = (imports[-1].end_lineno or 0) if imports else len(lines) - 1
        lines[at:at] = [line for line in source.imports() if line not in lines]
        text = "\n".join(lines).rstrip() + f"\n\n\n{source.body}\n"
        write_whole(self._path, text.encode())
