import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from documents import blocks

import vitruv
from vitruv.harness import Example
from vitruv.harness.contract.registry import find_protocol, protocol_names
from vitruv.harness.running import scoring


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def example(cli):
    """The arguments that score a `table` example."""
    return shlex.split(cli("example", "table", "data").out)[1:]


@pytest.mark.parametrize("cases", [1, 12])
@pytest.mark.parametrize("protocol", protocol_names())
def test_an_example_prints_the_command_that_scores_it(cli, protocol, cases):
    program, *arguments = shlex.split(cli("example", protocol, "it's mine", "--cases", cases).out)

    done = cli(*arguments, "--all")

    run = vitruv.load("it's mine/run")
    assert (program, done.code) == ("vitruv", 0)
    if protocol == "hands":  # which is told apart from its real test sets by its size alone
        assert re.fullmatch(rf"warning: The ground truth has {cases} samples?\. FreiHAND has 3,960.*\n", done.err)
    else:
        assert done.err == ""
    assert (len({trial.case for trial in run.trials}), run.failed) == (cases, [])
    assert "synthetic" in run.name
    assert all(name in done.out for name in run.metrics)


def test_the_demo_scores_two_methods_and_can_be_repeated(cli):
    first, second = cli("demo"), cli("demo")

    assert (first.code, second.code, second.out) == (0, 0, first.out)
    ours, baseline = (vitruv.load(f"vitruv-demo/d3d-hoi/runs/{name}") for name in ("ours", "baseline"))
    assert ours.signature == baseline.signature
    assert ours.metrics["location_error"].value < baseline.metrics["location_error"].value
    assert (len(first.out.splitlines()) < 15, "better" in first.out, first.err) == (True, True, "")
    assert all(
        re.search(part, Path("vitruv-demo/report.html").read_text("utf-8")) for part in ('"faces":"\\w', "link 1")
    )
    assert '"label":"ref 1: ' in Path("vitruv-demo/report-images.html").read_text("utf-8")


@pytest.mark.parametrize("command", [["demo", "--out"], ["example", "table"]])
def test_synthetic_data_never_lands_among_other_files(cli, tmp_path, command):
    (tmp_path / "thesis.tex").write_text("mine")

    done = cli(*command, ".")

    assert (done.code, "thesis.tex" in done.err, os.listdir()) == (2, True, ["thesis.tex"])


@pytest.mark.parametrize("protocol", protocol_names())
def test_each_protocol_is_listed_described_and_has_help(cli, protocol):
    assert protocol in cli("list").out
    assert "coverage" in cli("describe", protocol).out
    assert "--manifest" in cli("score", protocol, "--help").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scroe", "score"),
        ("score", "Name the protocol first"),
        ("score bdy", "Did you mean `body`"),
        ("score body --gt .", "`--pred` is required"),
        ("score body --gt . --pred . --scale 2", "--scale"),
        ("score body --gt . --pred . --jobs many", "`--jobs` is 'many'"),
        ("score body --gt here --pred .", "--gt here does not exist"),
        ("score body --gt . --pred .", "GT/<case>.npz"),
        ("score body --gt . --pred . --out ''", "empty"),
        ("check d3d-hoi --gt . --pred there", "--pred there does not exist"),
        ("score body --gt my data --pred .", "'data' follows no option"),
        ("score body --gt . --pred . --bogus", "`vitruv score body --help`"),
        ("check body --gt gt --pred . --out .", "holds the input"),
        ("example body x --cases 0", "--cases is 0"),
    ],
)
def test_a_bad_set_up_is_exit_2_in_plain_words(cli, arguments, message):
    done = cli(*shlex.split(arguments))

    assert (done.code, done.out) == (2, "")
    assert message in done.err
    assert "Traceback" not in done.err


@pytest.mark.parametrize(
    ("fault", "code"),
    [(vitruv.IncompleteError("disk"), 3), (MemoryError(), 3), (KeyboardInterrupt(), 130), (ZeroDivisionError(), 1)],
)
def test_only_a_bug_shows_a_traceback(cli, example, monkeypatch, fault, code):
    def fail(*_, **__):
        raise fault

    monkeypatch.setattr(scoring, "score", fail)

    done = cli(*example)

    assert (done.code, "Traceback" in done.err) == (code, code == 1)


def test_check_names_what_would_fail_and_writes_nothing(cli, example, tmp_path):
    scores = tmp_path / "data/pred/scores.csv"
    scores.write_text("\n".join(scores.read_text().splitlines()[:-1]))
    before = sorted(tmp_path.rglob("*"))

    done = cli("check", "table", "--gt", "data/gt", "--pred", "data/pred", "--out", "run")

    assert (done.code, sorted(tmp_path.rglob("*"))) == (0, before)
    assert "clip0023 seed 1  missing" in done.out


@pytest.mark.parametrize("name", ["007", "[red]x", "None", '{"a": 1}', "a,b"])
def test_an_options_text_is_taken_as_typed(cli, example, name):
    assert cli(*example, "--name", name).out.startswith(f"{name} on table")


def test_the_command_line_and_python_agree(cli, example):
    out = cli(*example).out

    assert out == f"{vitruv.score('table', gt='data/gt', pred='data/pred')}\n"


def test_help_loads_nothing_heavy():
    code = "import sys; from vitruv.cli.main import run; run(['--help']); print(*sys.modules)"

    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert "Usage:" in words
    assert not {"numba", "scipy", "numpy", "pydantic"} & set(words)


def test_the_process_writes_utf8_whatever_the_locale(example):
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}

    done = subprocess.run([sys.executable, "-m", "vitruv", *example], capture_output=True, env=ascii_only, check=True)

    assert "position_error ↓" in done.stdout.decode()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("line", "code"),
    [("{} >/dev/full", 3), ("{} >/dev/full 2>&1", 3), ("{} >&-", 0), ("{} x 2>&-", 2), ("rmdir $PWD; {}", 2)],
)
def test_a_full_or_closed_stream_and_a_removed_folder_are_no_bug(line, code):
    command = line.format(shlex.join([sys.executable, "-m", "vitruv", "describe", "table"]))

    done = subprocess.run(f"mkdir here; cd here; {command}", shell=True, capture_output=True, text=True)

    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (code, "", False)


def test_an_interrupted_example_can_be_repeated(cli, monkeypatch):
    def interrupted(folder, *_):
        (folder / "gt/half").mkdir(parents=True)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(find_protocol("table"), "example", Example(interrupted))
        assert cli("example", "table", "data").code == 130

    assert cli("example", "table", "data").code == 0
    assert (sorted(os.listdir("data")), os.path.exists("data/gt/half")) == (["SYNTHETIC.txt", "gt", "pred"], False)


def test_the_readme_shows_what_its_commands_print(cli):
    commands = [shlex.split(line, comments=True) for line in blocks("README.md", "sh")[0].splitlines()]

    outputs = [cli(*words[1:]).out for words in commands if words[0] == "vitruv"]

    assert outputs[-1].splitlines()[:-1] == blocks("README.md", "text")[0].splitlines()[:-1]


def test_the_manuals_python_and_settings_work(cli, tmp_path, capsys):
    cli("example", "d3d-hoi", "data")
    exec(blocks("docs/runs.md", "python")[0], {})
    assert "orientation_error" in capsys.readouterr().out

    for name, text in zip(("method.toml", "study.toml"), blocks("docs/studies.md", "toml"), strict=True):
        (tmp_path / name).write_text(text)
    settings = "--method-info method.toml --study study.toml"
    done = cli(*f"score d3d-hoi --gt data/gt --pred data/pred {settings} --out run".split())

    assert ("(formal)" in done.out, "Privileges: gt_cad" in done.out) == (True, True)
    assert json.loads((tmp_path / "run/summary.json").read_text("utf-8"))["metrics"]["location_error"]["value"] is None
