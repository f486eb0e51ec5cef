"""Runs the examples in the docs, page by page, in an empty folder.

A `python` block with title="f" is saved as f, one with append="f" is added to f, and any other is
run. A `diff` block edits its file. In a `console` block, a line `...` stands for any lines.
"""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from checker import check
from checker.language.bugs import bugs_of
from checker.loader import load_spec
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = sorted((ROOT / "docs" / "examples").glob("*.py"))
BLOCK = re.compile(
    r'^```(python|diff|console|json)(?: (title|append)="(.+?)")?\n(.*?)^```', re.M | re.S
)
# What a check says only if the machine is slow.
TIMED = re.compile(r"^Slow: (?:.+\n)+\n|^note: .* (?:of the time, in|has run for) .*\n", re.M)


def expand(word, folder):
    found = (
        sorted(str(path.relative_to(folder)) for path in folder.glob(word)) if "*" in word else []
    )
    return found or [word]


def run_session(text, folder):
    for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        words = [name for word in shlex.split(command) for name in expand(word, folder)]
        program = [] if words[0] in ("checker", "pytest") else ["checker"]
        call = [sys.executable, "-m", *program, *words]
        done = subprocess.run(call, cwd=folder, capture_output=True, text=True)
        lines = expected.splitlines()
        pattern = "".join(
            "(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in lines
        )
        output = TIMED.sub("", done.stdout + done.stderr)
        assert re.fullmatch(pattern, output), f"$ {command}\n{output}"


def edit(path, diff):
    old, new = ("".join(re.findall(f"^[{sign} ](.*\n)", diff, re.M)) for sign in "-+")
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_the_examples_on_a_page(page, tmp_path):
    shutil.copytree(ROOT / "traces" / "samples", tmp_path / "traces" / "samples")
    for language, mode, name, text in BLOCK.findall(page.read_text()):
        if language == "console":
            run_session(text, tmp_path)
        elif language == "diff":
            edit(tmp_path / name, text)
        elif name:
            with open(tmp_path / name, "a" if mode == "append" else "w") as file:
                file.write(text)
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=tmp_path, check=True)


def links(page):
    """Yield the file and the heading, if any, of each link on a page."""
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.M | re.S)
    for target, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / target).resolve() if target else page, heading


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in links(page):
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_every_page_is_in_the_index_or_in_an_index_that_it_lists():
    listed = {target for target, _ in links(ROOT / "docs" / "README.md")}
    for index in [each for each in listed if each.match("docs/*/README.md")]:
        listed |= {target for target, _ in links(index)}
    assert set(PAGES) - listed == {ROOT / "docs" / "README.md"}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_holds_and_its_bugs_do_not(example):
    assert check(example)
    bugs = bugs_of(load_spec(example))
    assert bugs and all(check(example, bug=name).counterexample.steps for name in bugs)


def test_specs_pass_strict_typing_and_a_misspelt_field_does_not(tmp_path):
    for page in PAGES:
        for language, mode, name, text in BLOCK.findall(page.read_text()):
            if (language, mode) == ("python", "title"):
                (tmp_path / name).write_text(text)
    (tmp_path / "typo.py").write_text(
        (ROOT / "docs/examples/lease_lock.py").read_text().replace("self.now +=", "self.nwo +=")
    )
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent"]
    files = [*EXAMPLES, *tmp_path.glob("*.py")]
    output = subprocess.run([*command, *files], cwd=ROOT, capture_output=True, text=True).stdout
    errors = [line for line in output.splitlines() if ": error:" in line]
    assert len(errors) == 1 and "typo.py" in errors[0], output
