import numpy as np
import pytest
from body.synthetic import walk

import vitruv

NAMES = "Ours (with contact loss) + TTO", "Ours (without contact loss) + TTO"


def write_walks(root):
    """Motion files of 40 cases. The baseline's errors grow with the case's number, and ours fall."""
    joints, folders = walk(12), [root / name for name in ("gt", "base", "ours")]
    for folder in folders:
        folder.mkdir()
    for number in range(40):
        for folder, shift in zip(folders, (0, 0.01 + number / 1000, 0.1 - number / 500), strict=True):
            np.savez(folder / f"w{number:02d}", joints=np.add(joints, [shift, 0, 0]), fps=30)
    np.savez(root / "ours/w01", joints=joints + np.linspace(0, 8, 12)[:, None, None] * [1, 0, 0], fps=30)
    np.savez(root / "ours/w30", joints=joints * np.where(np.arange(12) < 6, 1, np.nan)[:, None, None], fps=30)
    (root / "ours/w31.npz").unlink()
    return [
        vitruv.score("body", gt=root / "gt", pred=folder, name=name, out=root / f"run-{folder.name}")
        for folder, name in zip(folders[1:], NAMES, strict=True)
    ]


@pytest.fixture(scope="session")
def walks(tmp_path_factory):
    return write_walks(tmp_path_factory.mktemp("walks"))


@pytest.fixture
def own_walks(tmp_path):
    """For a test that moves or changes the inputs."""
    (tmp_path / "here").mkdir()
    return write_walks(tmp_path / "here")
