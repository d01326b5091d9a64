"""The full bodies of ARCTIC's validation split, from its `arctic_data/data` folder."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from vitruv.arrays import Array, Ints
from vitruv.digest import digest
from vitruv.errors import BadFileError, remedy
from vitruv.formats.mesh_files import read_obj_vertices
from vitruv.formats.npz_keys import read_array
from vitruv.formats.numpy_files import Loaded, read_npy
from vitruv.formats.text import read_json
from vitruv.harness import Case
from vitruv.protocols.body.splits import FPS, Split
from vitruv.protocols.body.tracks import named_values
from vitruv.protocols.body.truth import Truth, case_of
from vitruv.things.humans import HumanReader
from vitruv.things.parameters import PARTS

TRIMMED = 10
"""Images that the splits leave out at each end of a recording."""
SUFFIX = ".smplx.npy"
NOTE = (
    "This is a full-body supplement, not ARCTIC's leaderboard. Every frame counts, whether or not the body is in view."
)


@remedy("For an ARCTIC split, --gt is its arctic_data/data folder, which holds splits_json, meta and raw_seqs.")
def _files(setup: str, root: Path) -> dict[str, Path]:
    listed = read_json(path := root / "splits_json" / f"protocol_{setup}.json")
    names = listed.get("val") if isinstance(listed, dict) else None
    if not isinstance(names, list) or not all(isinstance(n, str) and re.fullmatch(r"\w+/\w+", n) for n in names):
        raise BadFileError(path, "`val` should list sequences such as s05/box_use_01")
    return {name.replace("/", "_"): root / "raw_seqs" / f"{name}{SUFFIX}" for name in sorted(names)}


def _read_cases(views: Sequence[int] | None, reader: HumanReader, name: str, path: Path) -> list[Case[Truth]]:
    """One for each of the `views`, or one in world space."""
    meta, subject = Path(os.path.abspath(path)).parents[2] / "meta", path.parent.name
    misc = read_json(meta / "misc.json")
    facts = named_values(meta / "misc.json", misc.get(subject) if isinstance(misc, dict) else None, f"`{subject}`")
    stored = named_values(path, read_npy(path))
    length = len(read_array(stored, "transl", ("T", 3)))
    rows = _rows(facts, path, length)
    given = {key: read_array(stored, key, (length, 3 * joints))[rows] for key, joints in PARTS["smplx"].items()}
    arrays = {
        **given,
        "transl": stored.array("transl")[rows],
        "betas": np.zeros(1),
        "flat_hand_mean": True,
        "use_pca": False,
        "gender": facts.text("gender"),
        "v_template": read_obj_vertices(meta / "subject_vtemplates" / f"{subject}.obj"),
        "fps": FPS,
        "cluster": path.name.partition("_")[0],
    }
    in_world = case_of(reader, name, Loaded(path, arrays))
    if views is None:
        return [in_world]
    parameters, cases = reader.read(Loaded(path, arrays)).parameters, []
    assert parameters is not None
    for view in views:
        camera = _camera(facts, path, view, length, rows)
        seen = parameters.moved(*camera)
        # The views share every other array, so eight of them take little more memory than one.
        moved = {"global_orient": seen.poses[:, 0].copy(), "transl": seen.trans, "space": "camera"}
        case = case_of(reader, f"{name}_{view}", Loaded(path, arrays | moved))
        # The values as read: converted ones can differ in their last bit from one machine to the next.
        case.truth = replace(case.truth, digest=digest(in_world.truth.digest, camera))
        cases.append(case)
    return cases


def _rows(facts: Loaded, path: Path, length: int) -> Ints:
    """The stored rows of the case's images."""
    offset = read_array(facts, "ioi_offset", ()).item()
    if offset not in range(-TRIMMED, TRIMMED + 1):
        raise BadFileError(facts.path, f"`ioi_offset` is {offset}, not a whole number from -{TRIMMED} to {TRIMMED}")
    if length <= 2 * TRIMMED:
        raise BadFileError(path, f"it has {length} frames, and the splits leave out {TRIMMED} at each end")
    return np.arange(TRIMMED, length - TRIMMED) - int(offset)


def _camera(facts: Loaded, path: Path, view: int, length: int, rows: Ints) -> tuple[Array, Array]:
    """From the world to a view: one rotation and translation, or for the egocentric view one for each frame."""
    if view:
        matrix = read_array(facts, "world2cam", (8, 4, 4))[view - 1]
        return matrix[:3, :3], matrix[:3, 3]
    path = path.with_name(path.name.removesuffix(SUFFIX) + ".egocam.dist.npy")
    camera = named_values(path, read_npy(path))
    translations = read_array(camera, "T_k_cam_np", (length, 3, 1), (length, 3)).reshape(length, 3)
    return read_array(camera, "R_k_cam_np", (length, 3, 3))[rows], translations[rows]


def _split(name: str, setup: str, views: Sequence[int] | None, cases: int) -> Split:
    files, read = partial(_files, setup), partial(_read_cases, views)
    return Split(f"arctic-{name}-val", 55, files, read, has_numbered_cases=views is not None, cases=cases)


ARCTIC_SPLITS = (_split("p1", "p1", range(1, 9), 272), _split("p2", "p2", [0], 34), _split("world", "p1", None, 34))
