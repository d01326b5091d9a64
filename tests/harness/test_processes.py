"""Faults that strike a real process. Each ends in plain words, and a rerun gives a clean run's numbers."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest

import vitruv
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.running.examples import example_options, write_example

resource = pytest.importorskip("resource")


class Job:
    def __init__(self, protocol, cases, folder):
        write_example(kind := find_protocol(protocol), folder / "data", cases, {"pred": 1.3})
        self.protocol, self.options, self.out = protocol, example_options(kind, folder / "data", "pred"), folder / "run"
        self.clean = vitruv.score(protocol, **self.options)

    def start(self, program=("-m", "vitruv"), **more):
        flags = [f"--{key}={value}" for key, value in (self.options | {"out": self.out}).items()]
        command = [sys.executable, *program, "score", self.protocol, *flags]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **more)

    def assert_a_rerun_is_clean(self):
        vitruv.score(self.protocol, **self.options, out=self.out)
        assert vitruv.load(self.out) == self.clean


@pytest.fixture
def job(tmp_path):
    return Job("d3d-hoi", 200, tmp_path)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_blow_at_any_moment_loses_no_number(job, blow):
    moments = random.Random(int(blow))
    for _ in range(4):
        if (store := job.out / "store.sqlite").exists():
            os.utime(store, (0, 0))  # so that its next change shows that the work has begun
        process = job.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        while process.poll() is None and not (store.exists() and store.stat().st_mtime):
            time.sleep(0.002)
        time.sleep(moments.uniform(0, 0.4))
        process.send_signal(blow)
        said = process.communicate()[1]

        assert process.returncode in (0, 130, -blow)
        assert ("Traceback" in said, "interrupted" in said) == (False, process.returncode == 130)
        if (job.out / "summary.json").exists():
            assert vitruv.load(job.out) == job.clean
    job.assert_a_rerun_is_clean()


@pytest.mark.parametrize("room", [0, 20_000, 90_000])
def test_a_full_disk_is_exit_3(job, room):
    process = job.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    said = process.communicate()[1]

    assert (process.returncode, "Traceback" in said, "The same command continues" in said) == (3, False, True)
    job.assert_a_rerun_is_clean()


def test_a_case_that_kills_the_process_costs_only_the_unsaved_ones(job):
    program = """
import os
from vitruv.__main__ import main
from vitruv.harness.storing import store
from vitruv.protocols.articulated.d3d_hoi import D3dHoi
store.SECONDS_BETWEEN_COMMITS, extract, calls = 0, D3dHoi.extract, []
D3dHoi.layouts[0].batch_size = 10
D3dHoi.extract = lambda *given: os.abort() if calls.append(1) or len(calls) > 5 else extract(*given)
main()"""
    process = job.start(("-c", program), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))
    process.communicate()

    with pytest.raises(vitruv.SetupError, match="not finished"):
        vitruv.load(job.out)
    assert vitruv.score("d3d-hoi", **job.options, out=job.out).reused >= 10
    job.assert_a_rerun_is_clean()


def test_nowhere_to_cache_costs_only_time(tmp_path):
    # Permissions do not bind root, so the folders lie under a file, and numba is left no other place.
    job, nowhere = Job("body", 2, tmp_path), tmp_path / "data" / "SYNTHETIC.txt" / "cache"
    places = dict.fromkeys(("VITRUV_CACHE", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), str(nowhere))
    process = job.start(env=os.environ | places | {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"})
    said = process.communicate()[1]

    assert (process.returncode, "Traceback" in said) == (0, False)
    assert vitruv.load(job.out).metrics == job.clean.metrics
