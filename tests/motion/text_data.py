"""Synthetic HumanML3D and KIT-ML folders, and a project that holds a small evaluator for them."""

import pickle

import numpy as np
from motion.recipe import guo_weights

WORDS = ["sos", "eos", "unk", "cat", "naps", "north", "paw", *(f"w{index}" for index in range(40))]
WORD_LISTS = """
raise SystemExit("the file was run")
POS_enumerator = {"VERB": 0, "NOUN": 1, "Loc_VIP": 9, "Body_VIP": 10, "OTHER": 14}
places = ("north", "unlisted")
parts = ("paw", "north")
VIP_dict = {"Loc_VIP": places, "Body_VIP": parts}
"""


def solo_motion(generator, frames, width):
    others = (width - 11) // 12
    motion = generator.normal(generator.normal(0, 0.3, width), 0.1, (frames, width))
    rotations = generator.normal(size=(frames, 2 * others, 3))
    rotations /= np.linalg.norm(rotations, axis=-1, keepdims=True)
    motion[:, 4 + 3 * others : 4 + 9 * others] = rotations.reshape(frames, -1)
    motion[:, 3], motion[:, -4:] = 0.9 + motion[:, 3] / 9, generator.random((frames, 4)) < 0.8
    return np.float32(motion)


def write_solo_dataset(root, motions, texts):
    for folder in ("new_joint_vecs", "texts"):
        (root / folder).mkdir(parents=True)
    for name, motion in motions.items():
        np.save(root / "new_joint_vecs" / name, motion)
        (root / f"texts/{name}.txt").write_text("".join(f"{line}\n" for line in texts[name]))
    (root / "test.txt").write_text("\n".join(motions))


def write_project(root, gt, motions, state=None, words=6):
    """As text-to-motion lays it out. It returns the checkpoint, the evaluator's mean and std, and the word vectors."""
    import torch

    frames = np.concatenate(list(motions.values()))
    width, mean, std = frames.shape[1], frames.mean(axis=0), frames.std(axis=0)
    np.save(gt / "Mean.npy", mean)
    np.save(gt / "Std.npy", std)
    std[np.r_[:4, -4:0]] /= 25
    home = root / "checkpoints" / {263: "t2m", 251: "kit"}[width]
    meta, model = home / f"Comp_v6_KLD{'01' if width == 263 else '005'}/meta", home / "text_mot_match/model"
    for folder in (meta, model, root / "glove", root / "utils"):
        folder.mkdir(parents=True)
    np.save(meta / "mean.npy", mean)
    np.save(meta / "std.npy", std)
    checkpoint = {"epoch": 28}
    for name, array in (state or guo_weights(width, 8, words)).items():
        part, _, key = name.partition(".")
        checkpoint.setdefault(part, {})[key] = torch.as_tensor(array)
    torch.save(checkpoint, model / "finest.tar")
    vectors = np.random.default_rng(1).normal(size=(len(WORDS), words))
    np.save(root / "glove/our_vab_data.npy", vectors[::-1])
    (root / "glove/our_vab_words.pkl").write_bytes(pickle.dumps(WORDS))
    (root / "glove/our_vab_idx.pkl").write_bytes(pickle.dumps({word: row for row, word in enumerate(WORDS[::-1])}))
    (root / "utils/word_vectorizer.py").write_text(WORD_LISTS)
    return model / "finest.tar", mean, std, dict(zip(WORDS, vectors, strict=True))


# Each token with the word and the class that the encoder should get. A list beats a tag, and the first list wins.
TOKENS = {"cat/NOUN": ("cat", 1), "naps/VERB": ("naps", 0), "north/NOUN": ("north", 9), "paw/VERB": ("paw", 10)}
TOKENS |= {"cat/ODD": ("cat", 14), "unlisted/NOUN": ("unk", 14)} | {f"w{i}/NOUN": (f"w{i}", 1) for i in range(40)}
