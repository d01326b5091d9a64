"""Which dataset and split a result file is for, and what BOP fixes for each."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from vitruv.errors import SetupError

SIZES = {
    **dict.fromkeys(("lm", "lmo", "tudl", "tyol", "ruapc", "icmi", "icbin", "ycbv", "hb"), (640, 480)),
    "tless": (720, 540),
    "itodd": (1280, 960),
    "hope": (1920, 1080),
}
SIZES_OF_TYPES = {("tless", "canon"): (2560, 1920), ("hb", "kinect"): (1920, 1080)}
SCORED_WITH_ADI = {
    "lm": {3, 7, 10, 11},
    "lmo": {10, 11},
    "tless": set(range(1, 31)),
    "tudl": set(),
    "tyol": {*range(3, 9), *range(10, 14), *range(15, 20), 21},
    "ruapc": {8, 9, 12, 13},
    "icmi": {1, 2, 6},
    "icbin": {1},
    "itodd": {2, 3, 4, 5, 7, 8, 9, 11, 12, 14, 17, 18, 19, 23, 24, 25, 27, 28},
    "hb": {6, 10, 11, 12, 13, 14, 18, 24, 29},
    "ycbv": {1, 13, 14, 16, 18, 19, 20, 21},
    "hope": set(),
}
AUC_WITH_ADI = {"ycbv": {13, 16, 19, 20, 21}}
"""Where papers choose other objects for the AUC than BOP does for its recall."""
DEFAULT_TYPES = {"tless": "primesense", "hb": "primesense"}
NOT_PINHOLE = ("hot3d", "ipd", "xyzibd", "itoddmv")
NAME = re.compile(r"[^_]+_(?P<dataset>[^_-]+)-(?P<split>[^_-]+(?:-[^_-]+)?)(?:_.*)?")


class Split(NamedTuple):
    dataset: str
    folder: str

    @classmethod
    def of(cls, dataset: str, split: str) -> "Split":
        """Names may be spelled as in papers and folders.

        >>> Split.of("T-LESS", "test")
        Split(dataset='tless', folder='test_primesense')
        """
        dataset, folder = re.sub(r"[-_ ]", "", dataset.lower()), split.lower().replace("-", "_")
        is_untyped = dataset in DEFAULT_TYPES and "_" not in folder
        return cls(dataset, f"{folder}_{DEFAULT_TYPES[dataset]}" if is_untyped else folder)

    @property
    def is_known(self) -> bool:
        return self.dataset in SIZES

    @property
    def size(self) -> tuple[int, int] | None:
        return SIZES_OF_TYPES.get((self.dataset, self.folder.partition("_")[2]), SIZES.get(self.dataset))

    @property
    def delta(self) -> float:
        """How many millimetres behind the measured depth a surface still counts as visible."""
        return 5 if self.dataset == "itodd" else 15

    @property
    def depth_suffix(self) -> str:
        return ".tif" if self.dataset == "itodd" else ".png"


def split_of(path: Path, dataset: str | None, split: str | None) -> Split:
    """From the file's name and the options. Where both speak, they must agree."""
    if path.suffix.lower() == ".json":
        raise SetupError(f"{path} is JSON, as results of BOP's 2D tasks are. `bop` scores a CSV file of 6D poses.")
    match = NAME.fullmatch(path.name.partition(".")[0])
    named = Split.of(match["dataset"], match["split"]) if match else None
    # `final_pose-estimates.csv` fits the pattern by chance.
    if match and named and (not dataset or named.is_known or named.dataset == Split.of(dataset, "").dataset):
        found = Split.of(dataset or named.dataset, split or match["split"])
        if found != named:
            raise SetupError(
                f"The name of {path} says {'-'.join(named)}, but the options say {'-'.join(found)}.\n"
                "Rename the file, or leave out --dataset and --split."
            )
    elif dataset:
        found = Split.of(dataset, split or "test")
    else:
        raise SetupError(
            f"The name of {path} does not say which dataset it is for. Give --dataset, such as lmo, or name it\n"
            "METHOD_DATASET-SPLIT[-TYPE][_ANYTHING].csv, such as ours_lmo-test.csv, with no `_` or dot in METHOD."
        )
    return _pinhole(found)


def split_for_arrays(gt: Path, dataset: str | None, split: str | None) -> Split:
    """Poses that are arrays have no result file, so the options say, or else the name of the dataset's folder."""
    found = Split.of(dataset or folder_name(gt), split or "test")
    if not dataset and not found.is_known:
        raise SetupError(f"The name of {gt} does not say which dataset it is. Give the option `dataset`, such as lmo.")
    return _pinhole(found)


def folder_name(gt: Path) -> str:
    return os.path.basename(os.path.abspath(gt))


def _pinhole(split: Split) -> Split:
    if split.dataset in NOT_PINHOLE:
        raise SetupError(f"{split.dataset} is a multi-sensor or fisheye dataset. Score it with the BOP toolkit.")
    return split
