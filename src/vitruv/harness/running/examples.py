"""Writing a protocol's synthetic data where it can overwrite nothing."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vitruv.errors import SetupError
from vitruv.formats.destinations import require_empty, writing
from vitruv.harness.contract.about import Example
from vitruv.harness.contract.registry import AnyProtocol

MOST_CASES = 100_000
LABEL = "SYNTHETIC.txt"


def example_of(kind: type[AnyProtocol]) -> Example:
    if kind.example is None:
        raise SetupError("This protocol has no example data. `vitruv describe` shows its layout.")
    return kind.example


def write_example(kind: type[AnyProtocol], folder: Path, cases: int, methods: Mapping[str, float]) -> None:
    example = example_of(kind)
    if not 1 <= cases <= MOST_CASES:
        raise SetupError(f"--cases is {cases}. Give a number from 1 to {MOST_CASES:,}.")
    require_empty(folder, "Use a new or empty folder.")
    # Hidden until it is whole, so that the same command works after an interrupt or a full disk.
    partial = folder / ".vitruv-example.partial"
    shutil.rmtree(partial, ignore_errors=True)
    with writing(folder):
        example.write(partial, cases, methods)
        for method in methods:
            (partial / method / "method.toml").write_text(f'name = "synthetic {method}"\n', "utf-8")
        for path in list(partial.iterdir()):
            path.rename(folder / path.name)
        partial.rmdir()
    label_as_synthetic(folder)


def example_options(kind: type[AnyProtocol], folder: Path, method: str) -> dict[str, Any]:
    """What scores one method of an example."""
    example = example_of(kind)
    return {name: folder / path for name, path in {"gt": "", "pred": method, **example.paths}.items()} | {
        **example.options
    }


def label_as_synthetic(folder: Path) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / LABEL).write_text("vitruv made this data up. It says nothing of any real method.\n", "utf-8")


def is_synthetic(folder: Path) -> bool:
    return os.path.isfile(folder / LABEL)
