from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings

from vitruv.cli.main import run
from vitruv.formats import torch_files

CONFORMANCE = Path(__file__).parents[2] / "shared" / "conformance"

# No deadline: a kernel's first call compiles it.
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


class Done(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def vectors():
    return lambda name: dict(np.load(Path(__file__).parent / "vectors" / f"{name}.npz"))


@pytest.fixture(scope="session")
def conformance():
    if not CONFORMANCE.is_dir():
        pytest.skip("the conformance data is not at ../shared/conformance")
    return CONFORMANCE


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """An empty shared cache for each test, in place of the user's."""
    monkeypatch.setenv("VITRUV_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
    return folder


@pytest.fixture(scope="session", autouse=True)
def detector_parsed_once():
    """Each image run loads the face detector, and unpickling that takes longer than scoring a test's few images."""
    parse, parsed = torch_files.parse_torch, {}

    def remembering(path, stream, *args, **kwargs):
        if path.name != "mobilenet0.25_Final.pth":
            return parse(path, stream, *args, **kwargs)
        if (content := path.read_bytes()) not in parsed:
            parsed[content] = parse(path, stream, *args, **kwargs)
        return dict(parsed[content])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch_files, "parse_torch", remembering)
        yield


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""

    def call(*arguments):
        capsys.readouterr()
        return Done(run([str(argument) for argument in arguments]), *capsys.readouterr())

    return call
