"""Each page's commands and Python, run in order in an empty folder. `stand_ins` supplies the files that they name.

A step that cannot run there must be listed below, so a new one is never skipped by accident.
"""

import ast
import functools
import re
import shlex
import subprocess
import sys
import tomllib

import pytest
from documents import PAGES, ROOT, fenced, text_of
from manual.stand_ins import STAND_INS, Desk
from motion.conftest import clips, edits  # noqa: F401

from vitruv.cli.main import parser

CODE, DATA = {"sh", "python"}, {"csv", "json", "text", "toml"}

NOT_RUN = {
    "pip install ": "it needs a package registry; .ci/run installs the core and every extra",
    "make demo": "it makes a virtual environment, and then runs `vitruv demo`",
    "vitruv view ": "it serves until it is stopped; tests/viewer starts and stops it",
    "printf ": "tests/compare compiles the tables",
    "pdflatex ": "tests/compare compiles the tables",
    "make test": "it is what runs this test",
    "make benchmarks": "timings are no tests",
    "python -m benchmarks": "timings are no tests, and an official evaluator cannot be shipped",
}
"""Why, by how a command starts. Its flags, extras or targets are still checked."""

PYTHON_RUN_BY = {"docs/recipes.md": "tests/saving"}
"""Pages whose Python is pasted into other projects. Those tests fail when such a page gains a block."""

EXIT_CODES = {"vitruv testbench fetch --out official": 2}  # it shows the licence, and fetches nothing


def steps(page):
    """The page's Python blocks and single commands, with their language."""
    for language, text in fenced(page):
        if language == "python":
            yield language, text
        elif language == "sh":
            lines = (re.sub(r"(^|\s)#.*|&\s*$", "", line) for line in text.replace("\\\n", " ").splitlines())
            yield from ((language, " ".join(line.split())) for line in lines if line.strip())


def commands(page):
    return [text for language, text in steps(page) if language == "sh"]


def with_options(command):
    """A synopsis, with all that it shows as `[--optional]`."""
    return shlex.split(re.sub(r"\[(--[^\]]*)\]", r"\1", command))


@pytest.mark.parametrize("page", [page for page in PAGES if any(steps(page))])
def test_a_page_runs_from_top_to_bottom(page, cli, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    desk, waiting = Desk(request), dict(STAND_INS.get(page, {}))

    for language, text in steps(page):
        if text.startswith(tuple(NOT_RUN)) or (language == "python" and page in PYTHON_RUN_BY):
            continue
        for cue in [cue for cue in waiting if cue in text]:
            waiting.pop(cue)(desk)
        if language == "python":
            exec(desk.adapted(text), desk.variables)
        else:
            program, *arguments = shlex.split(desk.adapted(re.sub(r" \[--[^\]]*\]| > \S+$", "", text)))
            assert program == "vitruv", f"run `{text}`, or say in NOT_RUN why it cannot be"
            done = cli(*arguments)
            assert done.code == EXIT_CODES.get(text, 0), (text, done.err)

    assert not waiting, "no step needs these stand-ins"


@pytest.mark.parametrize("page", PAGES)
def test_every_block_is_in_a_known_language_and_parses(page):
    assert 2 * len(fenced(page)) == len(re.findall(r"^\s*(```|~~~)", text_of(page), re.MULTILINE))
    for language, text in fenced(page):
        assert language in CODE | DATA
        {"python": ast.parse, "toml": tomllib.loads}.get(language, str)(text)


def test_nothing_is_listed_in_vain():
    everything = [command for page in PAGES for command in commands(page)]

    assert [start for start in [*NOT_RUN, *EXIT_CODES] if not any(c.startswith(start) for c in everything)] == []
    assert {*STAND_INS, *PYTHON_RUN_BY} <= set(PAGES)


def mentioned(start, pages=PAGES):
    """The commands that start so, in blocks or in the prose."""
    prose = (" ".join(span.split()) for page in pages for span in re.findall(rf"`({start}[^`]*)`", text_of(page)))
    return sorted({*prose, *(command for page in pages for command in commands(page) if command.startswith(start))})


@pytest.mark.parametrize("page", PAGES)
def test_every_flag_exists_even_in_the_prose(page):
    for command in mentioned("vitruv ", [page]):
        words = [word for word in with_options(command)[1:] if word not in ("--help", "--version")]
        if "PROTOCOL" in words or words in (["prepare"], ["check"], ["score"]):
            words = [words[0], "interedit", *words[2:]]  # which has every command
        _, (*_, app), rest = parser(words).parse_commands(words)
        flags = set()
        if app.default_command:
            flags |= {name for argument in app.assemble_argument_collection() for name in argument.names}
        else:
            assert not rest, command
        assert {word for word in rest if word.startswith("--")} <= flags, command


def test_every_extra_and_make_target_exists():
    extras = tomllib.loads(text_of("pyproject.toml"))["project"]["optional-dependencies"]
    named = [
        name for page in PAGES for names in re.findall(r"'\.\[(.*?)\]'", text_of(page)) for name in names.split(",")
    ]
    targets = re.findall(r"^(\w+):", text_of("Makefile"), re.MULTILINE)

    assert set() < set(named) <= set(extras)
    assert {command.split()[1] for command in mentioned("make ")} <= set(targets)


def test_every_benchmark_suite_and_flag_exists():
    @functools.cache
    def words_of_help(module):
        call = [sys.executable, "-m", module, "--help"]
        return re.findall(r"[\w-]+", subprocess.run(call, cwd=ROOT, capture_output=True, text=True, check=True).stdout)

    for command in mentioned("python -m benchmarks"):
        known = words_of_help(command.split()[2])
        named = [word for word in with_options(command)[3:] if re.fullmatch(r"[a-z\d_-]+", word) and word[0] > "9"]
        assert {*named, *re.findall(r"--[\w-]+", command)} <= set(known), command
