import errno
import os
import struct
import subprocess
import sys

import numba
import pytest

from vitruv.geometry import lean_cache
from vitruv.geometry.compiled import kernel

PROGRAM = """
import sys
import numpy as np
from vitruv.geometry.touching_kernels import count_within, near_box

print(near_box(np.eye(3), np.eye(3)[1:2], 0.5), "numba.np.arraymath" in sys.modules)
if "more" in sys.argv:
    print(count_within(np.zeros((1, 6)), np.zeros((1, 3)), 1.0))
"""


def test_a_cached_kernel_loads_without_the_compiler_which_can_still_follow(tmp_path):
    def output(*words):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", PROGRAM, *words], env=environment, text=True, capture_output=True)
        return done.stdout.split(), done.stderr.count("is compiling")

    assert output() == (["[1]", "True"], 1)
    assert output() == (["[1]", "False"], 0)
    assert output("more") == (["[1]", "False", "[2.]"], 1)


def scale(value):
    return value * 1234.5


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda content: b""),
        ("*.nbi", lambda content: content[:-20]),
        ("*.nbc", lambda content: content[:100]),
        ("*.nbc", lambda content: content.replace(struct.pack("d", 1234.5), struct.pack("d", 1234.75))),
    ],
)
def test_a_damaged_cache_is_compiled_again_once(kernels, pattern, damage):
    kernel(scale)(2.0)
    (path,) = kernels.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))

    first, second = kernel(scale), kernel(scale)

    assert (first(2.0), second(2.0), len(second.stats.cache_hits)) == (2469, 2469, 1)


def test_the_code_for_other_types_is_never_run(kernels):
    assert (kernel(scale)(2.0), kernel(scale)(2)) == (2469, 2469)
    for_floats, for_integers = sorted(kernels.rglob("*.nbc"))
    for_integers.replace(for_floats)  # as when two processes compile at once, and choose one name

    assert kernel(scale)(0.5) == 617.25


def test_a_full_cache_costs_only_time(kernels, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)

    assert kernel(scale)(2.0) == 2469


@pytest.mark.parametrize(
    "rename",
    [
        lambda patch: patch.setitem(sys.modules, lean_cache.__name__, None),
        lambda patch: patch.setattr(lean_cache, "NullCache", int),
        lambda patch: patch.setattr(lean_cache, "_CheckedFiles", None),
        lambda patch: patch.setattr(lean_cache, "rtsys", None),
        lambda patch: patch.setattr(lean_cache._LeanCache, "_load_overload", None, raising=False),
        lambda patch: patch.setattr(lean_cache._CheckedFiles, "_dump", None, raising=False),
    ],
)
def test_without_a_private_part_of_numba_its_own_cache_takes_over(kernels, monkeypatch, rename):
    rename(monkeypatch)

    first, second = kernel(scale), kernel(scale)

    assert (first(2.0), second(2.0), len(second.stats.cache_hits)) == (2469, 2469, 1)
