"""The client runs under the Python that VITRUV_OLD_PYTHON names, or else under this one."""

import ast
import json
import os
import subprocess
import sys
import time
from textwrap import dedent

import pytest

import vitruv

PYTHON = os.environ.get("VITRUV_OLD_PYTHON") or sys.executable
START = """
import copy, json, os, signal, sys
from pathlib import Path
import numpy as np
import vitruv
assert vitruv.__file__.endswith("vitruv.py")
predictions = {path.stem: dict(np.load(path)) for path in sorted(Path("data/pred").glob("*.npz"))}
"""


@pytest.fixture
def project(cli, tmp_path):
    """Runs a script beside the client, with its folder on PYTHONPATH too, and returns the JSON that it prints."""
    cli("example", "d3d-hoi", tmp_path / "data", "--cases", 9)
    (tmp_path / "vitruv.py").write_text(cli("client").out)

    def run(script):
        (tmp_path / "train.py").write_text(START + dedent(script))
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run([PYTHON, "train.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    return run


def has_ended(process):
    for _ in range(100):
        status = subprocess.run(["ps", "-o", "stat=", "-p", str(process)], capture_output=True, text=True).stdout
        if not status.strip() or status.startswith("Z"):
            return True
        time.sleep(0.05)
    return False


def test_it_needs_only_numpy_and_python_3_7(cli):
    tree = ast.parse(cli("client").out, feature_version=(3, 7))

    imported = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"numpy"}
    assert not imported & {"pickle", "socket"}


def test_it_scores_and_saves_as_vitruv_does(project, tmp_path):
    found = project("""
        with vitruv.Evaluator("d3d-hoi", gt=Path("data/gt")) as evaluator:
            for case, arrays in predictions.items():
                evaluator.add(case, **arrays)
                vitruv.save("d3d-hoi", "saved", case, **arrays)
            try:
                evaluator.add(case, rotations=np.eye(3))
            except vitruv.SetupError as error:
                message = str(error)
            try:
                evaluator.add(case, state=type("Sparse", (), {"__array__": lambda *_, **__: int("sparse")})())
            except vitruv.SetupError:  # what cannot be sent costs nothing that was added
                pass
            run = evaluator.result(out="run")
            evaluator.reset()
            empty = copy.deepcopy(evaluator.result())
            children = [evaluator._child._process.pid, vitruv._savers[os.getpid()]._process.pid]
        low = run.metrics["orientation_error"].interval.low
        print(json.dumps([run.scalars(), low, run.signature, len(empty.failed), message, children]))
    """)

    scalars, low, signature, failed, message, children = found
    expected = vitruv.score("d3d-hoi", gt=tmp_path / "data/gt", pred=tmp_path / "data/pred")
    assert (scalars, signature) == (expected.scalars(), expected.signature)
    assert (low, failed) == (expected.metrics["orientation_error"].interval.low, 9)
    assert "Did you mean `rotation`" in message
    assert vitruv.load(tmp_path / "run").metrics == expected.metrics
    assert vitruv.score("d3d-hoi", gt=tmp_path / "data/gt", pred=tmp_path / "saved").metrics == expected.metrics
    assert all(map(has_ended, children))


def test_a_dead_child_is_reported_and_a_dead_parent_leaves_none(project):
    message, child = project("""
        first, second = (vitruv.Evaluator("d3d-hoi", gt="data/gt") for _ in range(2))
        os.kill(first._child._process.pid, signal.SIGKILL)
        try:
            first.result()
        except vitruv.IncompleteError as error:
            print(json.dumps([str(error), second._child._process.pid]), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    """)

    assert "has ended, with code -9" in message
    assert has_ended(child)
