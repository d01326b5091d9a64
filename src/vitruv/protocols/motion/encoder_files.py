"""What an encoder needs besides its checkpoint: its own mean and deviation, word vectors and word lists."""

import ast
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.arrays import Array, Floats, Ints, all_finite, as_floats
from vitruv.digest import short_digest
from vitruv.errors import BadFileError, SetupError, remedy
from vitruv.formats.files import MIB, decoding
from vitruv.formats.numpy_files import read_numbers
from vitruv.formats.pickles import read_pickle
from vitruv.formats.text import read_text
from vitruv.formats.torch_files import read_torch
from vitruv.protocols.motion.solo_features import CONTACTS, DATASETS

RELEASED = {263: ("a033a9b44e07", "cdf9240f021d"), 251: ("629dbb549619", "c86864d0d360")}
"""Hashes of the evaluator's mean and deviation in float32, as MDM distributes them."""
EMPHASIS = 25
"""The evaluator divides the deviations of the root and the contacts by this."""
WORDS, CLASSES, OTHER = 20, 15, "OTHER"
LEVELS = 5
"""From `checkpoints/t2m/text_mot_match/model/finest.tar` up to its project."""
STATISTICS_ADVICE = (
    "--statistics is the evaluator's std file, with its mean file beside it: Comp_v6_KLD01/meta/std.npy of "
    "text-to-motion's checkpoints (Comp_v6_KLD005 for KIT-ML), or MDM's dataset/t2m_std.npy (kit_std.npy)."
)
WORDS_ADVICE = "--glove is the folder glove/, and --word-lists the file word_vectorizer.py, of text-to-motion or MDM."


def near(encoder: Path, option: str, places: Sequence[str], advice: str) -> Path:
    """A file of the project that the checkpoint lies in."""
    for folder in Path(os.path.abspath(encoder)).parents[:LEVELS]:
        for place in places:
            if os.path.exists(folder / place):
                return folder / place
    raise SetupError(f"No folder above {encoder} has {' or '.join(places)}, so {option} is needed.\n{advice}")


def read_statistics(path: Path, width: int) -> tuple[Floats, Floats]:
    """The mean and the deviation, from the file of the latter."""
    mean, std = (_read_row(own, width) for own in (_mean_beside(path), path))
    if (std < 0).any():
        raise BadFileError(path, "a deviation is negative")
    return mean, std


def _mean_beside(path: Path) -> Path:
    if (name := path.name.replace("std", "mean").replace("Std", "Mean")) == path.name:
        raise BadFileError(path, "it is not named as a std file")
    return path.with_name(name)


def read_guo_statistics(given: Path | None, encoder: Path, width: int, warnings: list[str]) -> tuple[Floats, Floats]:
    """The dataset's own pair has the same shape and names, and gives wrong numbers that look plausible."""
    short = DATASETS[width].folder
    places = f"{short}/Comp_v6_KLD01/meta/std.npy", f"{short}/Comp_v6_KLD005/meta/std.npy", f"dataset/{short}_std.npy"
    path = given or near(encoder, "--statistics", places, STATISTICS_ADVICE)
    with remedy(STATISTICS_ADVICE):
        mean, std = read_statistics(path, width)
        # A contact is 0 or 1, so its mean tells what its plain deviation is.
        share = np.clip(mean[CONTACTS], 0, 1)
        if not (std > 0).all():
            raise BadFileError(path, "a deviation is not positive")
        if abs((emphasis := np.sqrt(share * (1 - share)).mean() / std[CONTACTS].mean()) / EMPHASIS - 1) > 0.1:
            raise BadFileError(
                path,
                f"it is the dataset's or a generator's, not the evaluator's: the foot contacts' deviation is divided "
                f"by {emphasis:.2g} here, and by {EMPHASIS} there",
            )
        hashes = tuple(short_digest(np.float32(row)) for row in (mean, std))
        if hashes != RELEASED[width] and hashes[1] == RELEASED[width][1]:
            raise BadFileError(_mean_beside(path), f"it is not the evaluator's mean, which belongs with {path.name}")
    if hashes != RELEASED[width]:
        warnings.append(
            f"{path} and {_mean_beside(path).name} are not those of the released {DATASETS[width].name} evaluator, "
            "so the figures do not compare with published ones."
        )
    return mean, std


def _read_row(path: Path, width: int) -> Floats:
    row = read_torch(path) if path.suffix.lower() == ".pt" else read_numbers(path)
    if not isinstance(row, np.ndarray) or row.dtype.kind not in "iuf":
        raise BadFileError(path, "it is not one tensor of numbers")
    if row.shape != (width,) or not all_finite(row):
        raise BadFileError(path, f"its shape is {row.shape}, and it should hold {width} finite numbers")
    return as_floats(row)


@dataclass(frozen=True)
class Vocabulary:
    vectors: Array
    rows: dict[str, int]
    classes: dict[str, int]
    """By tag."""
    listed: dict[str, int]
    """The class of each word whose list overrides its tag."""

    def encode(self, tokens: str) -> Ints:
        """(n, 2): the row and the class of each word of a caption's `word/POS` field."""
        other, found = self.classes[OTHER], []
        for token in (f"sos/{OTHER}", *tokens.split()[:WORDS], f"eos/{OTHER}"):
            word, _, tag = token.rpartition("/")
            kind = self.listed.get(word, self.classes.get(tag, other))
            found.append((self.rows[word], kind) if word in self.rows else (self.rows["unk"], other))
        return np.array(found)


def read_vocabulary(glove: Path | None, lists: Path | None, encoder: Path, width: int) -> Vocabulary:
    glove = glove or near(encoder, "--glove", ["glove"], WORDS_ADVICE)
    places = "utils/word_vectorizer.py", "data_loaders/humanml/utils/word_vectorizer.py"
    lists = lists or near(encoder, "--word-lists", places, WORDS_ADVICE)
    with remedy(WORDS_ADVICE):
        vectors = read_numbers(path := glove / "our_vab_data.npy")
        if vectors.shape[1:] != (width,) or not all_finite(vectors):
            raise BadFileError(path, f"its shape is {vectors.shape}, and it should be finite, of (words, {width})")
        words, index = read_pickle(glove / "our_vab_words.pkl"), read_pickle(path := glove / "our_vab_idx.pkl")
        with decoding(path, "the row of each word, with sos, eos and unk"):
            rows = {str(word): range(len(vectors))[index[word]] for word in (*words, "sos", "eos", "unk")}
        return Vocabulary(vectors.astype(np.float32), rows, *_read_word_lists(lists))


def _read_word_lists(path: Path) -> tuple[dict[str, int], dict[str, int]]:
    """The lists exist only as Python source. It is parsed, and never run."""
    source = read_text(path, MIB)
    with decoding(path, "a word_vectorizer.py with `POS_enumerator` and `VIP_dict`"):
        assigned: dict[str, Any] = {
            ast.unparse(node.targets[0]): node.value for node in ast.parse(source).body if isinstance(node, ast.Assign)
        }

        def value(node: ast.expr) -> Any:
            return ast.literal_eval(assigned[node.id] if isinstance(node, ast.Name) else node)

        classes = {str(tag): range(CLASSES)[kind] for tag, kind in value(assigned["POS_enumerator"]).items()}
        lists = zip(assigned["VIP_dict"].keys, assigned["VIP_dict"].values, strict=True)
        # The first list that has a word wins.
        listed = {str(word): classes[value(tag)] for tag, words in reversed([*lists]) for word in value(words)}
        return classes | {OTHER: classes[OTHER]}, listed
