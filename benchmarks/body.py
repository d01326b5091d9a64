"""`body` from parameters, on random models of the real sizes. It needs torch, smplx and joblib for the peer."""

import pickle
import shutil
import sys
import time
from functools import partial

import joblib
import numpy as np
import smplx
import torch
from numpy.testing import assert_allclose

import vitruv
from benchmarks import baselines
from benchmarks.timing import duration, header, process, row, versus, vitruv_process

FAMILIES = {"SMPL": (24, 6890, 10), "SMPLX": (55, 10_475, 400)}
PEER_BATCH = 64
H36M_TO_LSP = [6, 5, 4, 1, 2, 3, 16, 15, 14, 11, 12, 13, 8, 10]
# As 3DPW's test split: 24 videos, 37 people and 35,520 frames.
VIDEOS, PAIRS, VIDEO_FRAMES = 24, 13, 15 * PEER_BATCH
SMPLX_POSES = {"global_orient": 3, "body_pose": 63, "jaw_pose": 3, "leye_pose": 3, "reye_pose": 3}
SMPLX_POSES |= {"left_hand_pose": 45, "right_hand_pose": 45}
POSES = {"SMPL": {"global_orient": 3, "body_pose": 69}, "SMPLX": SMPLX_POSES}
FROM_MEMORY = """
import sys
from pathlib import Path
import numpy as np
import vitruv

folder, source = Path(sys.argv[1]), sys.argv[2]
options = {"gt": folder / "3dpw", "split": "3dpw-test", "model": folder, "regressor": folder / "h36m.npy", "jobs": 1}
if source == "files":
    run = vitruv.score("body", pred=folder / "plain", **options)
else:
    with vitruv.Evaluator("body", **options) as evaluator:
        for path in sorted((folder / "plain").glob("*.npz")):
            evaluator.add(path.stem, **np.load(path))
        run = evaluator.result()
assert run.scalars()["frame_coverage"] == 1
"""


def main(scratch, arguments):
    generator = np.random.default_rng(7)
    for family in FAMILIES:
        write_model(scratch, family, generator)

    header("Task", "vitruv", "Peer", "Its time", "Ratio")
    for family in FAMILIES:
        data = write_motion(scratch / f"{family}-data", family, 6, 8 * PEER_BATCH, generator)
        sides = partial(vitruv.score, "body", model=scratch, jobs=1), partial(peer, family, scratch)
        warm_up = write_motion(scratch / f"{family}-warm-up", family, 1, PEER_BATCH, generator)
        for side in sides:
            side(**warm_up)
        times = compared(*(partial(side, **data) for side in sides))
        versus(f"`body`, 3,072 frames of {family} parameters", "`smplx`, then NumPy", *times)

    native_split(scratch, generator)
    from_memory(scratch)

    header("35,000 frames of SMPL-X parameters", "Process", "Peak memory")
    data = write_motion(scratch / "long", "SMPLX", 1, 35_000, generator)
    whole = vitruv_process("score", "body", "--gt", data["gt"], "--pred", data["pred"], "--model", scratch, repeats=1)
    row("As one sequence", duration(whole.seconds), f"{whole.megabytes:.0f} MB")


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def compared(ours, theirs):
    """The time of one call of each, which must agree. A call takes seconds, so it is not repeated."""
    (run, our_time), (expected, their_time) = timed(ours), timed(theirs)
    assert_allclose([run.metrics[name].value for name in expected], list(expected.values()), rtol=1e-5)
    return our_time, their_time


def native_split(scratch, generator):
    """`--split 3dpw-test`. The peer's time grows with the frames, so it only scores the first two videos."""
    ours = partial(vitruv.score, "body", **write_3dpw(scratch, generator), jobs=1)
    (manifest := scratch / "part.csv").write_text("case\nvideo00_0\nvideo00_1\nvideo01_0\nvideo01_1")

    wham = partial(ours, pred=scratch / "wham")
    _, theirs = compared(partial(wham, manifest=manifest), partial(native_peer, scratch, "wham", 2))
    whole, seconds = timed(wham)
    assert whole.metrics["frame_coverage"].value == 1
    task, scaled = "`body --split 3dpw-test`, 35,520 frames from WHAM's files", theirs * (VIDEOS + PAIRS) / 4
    versus(task, "`smplx`, then NumPy, scaled from 4 of 37 people", seconds, scaled)

    gvhmr = partial(ours, pred=scratch / "gvhmr", vertex_map=scratch / "map.pt", manifest=manifest)
    times = compared(gvhmr, partial(native_peer, scratch, "gvhmr", 2))
    versus("`body --split 3dpw-test`, 3,840 frames from GVHMR's files", "`smplx`, then NumPy", *times)


def from_memory(scratch):
    """The same split and predictions as plain files and through `vitruv.Evaluator`, each in a process of its own."""
    for path in sorted(scratch.glob("wham/*/wham_output.pkl")):
        for person, track in joblib.load(path).items():
            arrays = {"poses": track["pose"], "trans": track["trans"], "betas": track["betas"], "space": "camera"}
            vitruv.save("body", scratch / "plain", f"{path.parent.name}_{person}", **arrays)
    header("`body --split 3dpw-test`, 35,520 frames", "Process", "Peak memory")
    for source in ("files", "memory"):
        whole = process(sys.executable, "-c", FROM_MEMORY, scratch, source, repeats=1)
        row(f"From {source}", duration(whole.seconds), f"{whole.megabytes:.0f} MB")


def native_peer(folder, method, videos):
    """The four figures of a 3DPW table. It is told which track is whom."""
    smpl = {g[0]: smplx.SMPL(str(folder / f"SMPL_{g.upper()}.pkl")) for g in ("neutral", "male", "female")}
    regressor = torch.from_numpy(np.load(folder / "h36m.npy")[H36M_TO_LSP]).float()
    if method == "gvhmr":
        path = str(folder / "SMPLX_NEUTRAL.npz")
        neutral = smplx.SMPLX(path, batch_size=PEER_BATCH, use_pca=False, flat_hand_mean=True)
        vertex_map = torch.load(folder / "map.pt")

    def posed(model, **parameters):
        for start in range(0, VIDEO_FRAMES, PEER_BATCH):
            batch = {
                key: torch.as_tensor(value[start : start + PEER_BATCH]).float() for key, value in parameters.items()
            }
            yield model(**batch).vertices

    def posed_smpl(gender, poses, trans, betas):
        return posed(smpl[gender], global_orient=poses[:, :3], body_pose=poses[:, 3:], transl=trans, betas=betas)

    def predicted(video, person):
        if method == "wham":
            track = joblib.load(folder / method / video / "wham_output.pkl")[person]
            return posed_smpl("n", track["pose"], track["trans"], track["betas"])
        found = torch.load(folder / method / f"{video}_{person}" / "hmr4d_results.pt")["smpl_params_incam"]
        by_vertex = (batch.transpose(0, 1).flatten(1) for batch in posed(neutral, **found))
        return ((vertex_map @ batch).unflatten(1, (-1, 3)).transpose(0, 1) for batch in by_vertex)

    errors = {name: [] for name in ("ra_mpjpe", "pa_mpjpe", "ra_pve", "ra_accel_error")}
    for path in sorted(folder.glob("3dpw/sequenceFiles/test/*.pkl"))[:videos]:
        data = pickle.loads(path.read_bytes())
        cameras = torch.from_numpy(data["cam_poses"]).float().split(PEER_BATCH)
        for person, gender in enumerate(data["genders"]):
            betas, joints = np.tile(data["betas"][person], (VIDEO_FRAMES, 1)), []
            true = posed_smpl(gender, data["poses"][person], data["trans"][person], betas)
            with torch.inference_mode():
                for x, world, camera in zip(predicted(path.stem, person), true, cameras, strict=True):
                    sides = x, world @ camera[:, :3, :3].mT + camera[:, None, :3, 3]
                    regressed = [(regressor @ side).numpy() for side in sides]
                    roots = [side[:, 2:4].mean(axis=1, keepdims=True) for side in regressed]
                    errors["ra_pve"].append(
                        baselines.mean_distance(x.numpy() - (roots[0] - roots[1]), sides[1].numpy())
                    )
                    joints.append([side - root for side, root in zip(regressed, roots, strict=True)])
            x, y = np.concatenate(joints, axis=1)
            errors["ra_mpjpe"].append(baselines.mean_distance(x, y))
            errors["pa_mpjpe"].append(baselines.pa_mpjpe(x, y))
            errors["ra_accel_error"].append(0.9 * baselines.mean_distance(*np.diff([x, y], 2, axis=1)))  # 30² / 1000
    return {name: 1000 * np.concatenate(parts).mean(dtype=np.float64) for name, parts in errors.items()}


def write_3dpw(folder, generator):
    """The dataset, both methods' outputs (WHAM's without `verts`), and two matrices as sparse as the real ones."""
    for gender in ("MALE", "FEMALE"):
        shutil.copy(folder / "SMPL_NEUTRAL.pkl", folder / f"SMPL_{gender}.pkl")
    np.save(folder / "h36m.npy", sparse_rows(generator, 17, 6890, 6))
    rows = np.repeat(np.arange(6890), np.where(generator.random(6890) < 0.25, 3, 1))
    entries = np.array([rows, generator.integers(10_475, size=len(rows))]), np.float32(1 / np.bincount(rows)[rows])
    torch.save(torch.sparse_coo_tensor(*entries, (6890, 10_475), check_invariants=True), folder / "map.pt")

    def place(*parts):
        (path := folder.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
        return path

    for index in range(VIDEOS):
        video, people = f"video{index:02d}", 1 + (index < PAIRS)
        poses = generator.normal(0, 0.3, (people, VIDEO_FRAMES, 72))
        trans = generator.normal(np.array([[[-1, 0, 4]], [[1, 0, 4]]])[:people], 0.05, (people, VIDEO_FRAMES, 3))
        betas = generator.normal(0, 1, (people, 10))
        data = {"poses": list(poses), "trans": list(trans), "betas": list(betas), "genders": ["m", "f"][:people]}
        data |= {
            "poses2d": [np.ones((VIDEO_FRAMES, 3, 18))] * people,
            "cam_poses": np.tile(np.eye(4), (VIDEO_FRAMES, 1, 1)),
        }
        place("3dpw/sequenceFiles/test", f"{video}.pkl").write_bytes(pickle.dumps(data, 2))
        tracks = {}
        for person in range(people):
            true = poses[person], trans[person], np.tile(betas[person], (VIDEO_FRAMES, 1))
            pose, shift, shape = (np.float32(generator.normal(values, 0.05)) for values in true)
            tracks[person] = {"pose": pose, "trans": shift, "betas": shape, "frame_ids": np.arange(VIDEO_FRAMES)}
            found = {"global_orient": pose[:, :3], "body_pose": pose[:, 3:66], "transl": shift, "betas": shape}
            results = {"smpl_params_incam": {key: torch.from_numpy(value) for key, value in found.items()}}
            torch.save(results, place("gvhmr", f"{video}_{person}", "hmr4d_results.pt"))
        joblib.dump(tracks, place("wham", video, "wham_output.pkl"))
    return {"gt": folder / "3dpw", "split": "3dpw-test", "model": folder, "regressor": folder / "h36m.npy"}


def sparse_rows(generator, rows, columns, filled):
    matrix = np.zeros((rows, columns))
    places = generator.random(matrix.shape).argsort()[:, :filled]
    np.put_along_axis(matrix, places, generator.dirichlet([1] * filled, rows), 1)
    return matrix


def peer(family, models, gt, pred):
    """Five of the metrics, in float32 and in batches, without gradients."""
    joints, roots = FAMILIES[family][0], [1, 2] if family == "SMPL" else [0]
    if family == "SMPL":
        model = smplx.SMPL(str(models / "SMPL_NEUTRAL.pkl"), batch_size=PEER_BATCH)
    else:
        model = smplx.SMPLX(
            str(models / "SMPLX_NEUTRAL.npz"), batch_size=PEER_BATCH, use_pca=False, flat_hand_mean=True
        )

    def posed(path):
        found = {key: torch.from_numpy(value) for key, value in np.load(path).items()}
        for poses, trans in zip(found["poses"].split(PEER_BATCH), found["trans"].split(PEER_BATCH), strict=True):
            parts = dict(zip(POSES[family], poses.split(list(POSES[family].values()), dim=1), strict=True))
            with torch.inference_mode():
                output = model(betas=found["betas"].expand(len(poses), -1), transl=trans, **parts)
            yield output.joints[:, :joints].numpy(), output.vertices.numpy()

    errors = {name: [] for name in ("world_mpjpe", "ra_mpjpe", "pa_mpjpe", "world_pve", "ra_pve")}
    for path in sorted(gt.iterdir()):
        for (x, x_vertices), (y, y_vertices) in zip(posed(pred / path.name), posed(path), strict=True):
            shift = (x[:, roots] - y[:, roots]).mean(axis=1, keepdims=True)
            errors["pa_mpjpe"].append(baselines.pa_mpjpe(x, y))
            for name, first, second in (("mpjpe", x, y), ("pve", x_vertices, y_vertices)):
                errors[f"world_{name}"].append(baselines.mean_distance(first, second))
                errors[f"ra_{name}"].append(baselines.mean_distance(first - shift, second))
    return {name: 1000 * np.concatenate(parts).mean(dtype=np.float64) for name, parts in errors.items()}


def write_model(folder, family, generator):
    """Dense blend shapes and four skinning weights a vertex, as in the released models."""
    joints, vertices, shapes = FAMILIES[family]
    model = {
        "v_template": generator.normal(0, 0.3, (vertices, 3)),
        "shapedirs": generator.normal(0, 0.005, (vertices, 3, shapes)),
        "posedirs": generator.normal(0, 0.001, (vertices, 3, 9 * (joints - 1))),
        "J_regressor": sparse_rows(generator, joints, vertices, 10),
        "weights": sparse_rows(generator, vertices, joints, 4),
        "kintree_table": np.array([[-1, *generator.integers(np.arange(1, joints))], range(joints)]),
        "f": generator.integers(vertices, size=(2 * vertices, 3)),
    }
    if family == "SMPL":
        (folder / "SMPL_NEUTRAL.pkl").write_bytes(pickle.dumps(model))
        return
    model |= {f"hands_components{side}": np.eye(45) for side in "lr"}
    model |= {f"hands_mean{side}": np.zeros(45) for side in "lr"}
    np.savez(
        folder / "SMPLX_NEUTRAL.npz", **model, lmk_faces_idx=np.arange(51), lmk_bary_coords=np.full((51, 3), 1 / 3)
    )


def write_motion(folder, family, sequences, frames, generator):
    """Every joint moves, the face and fingers too."""
    shapes = {"poses": (frames, 3 * FAMILIES[family][0]), "trans": (frames, 3), "betas": (10,)}
    for index in range(sequences):
        truth = {key: generator.normal(0, 0.3, shape) for key, shape in shapes.items()}
        for side, noise in (("gt", 0), ("pred", 0.05)):
            (folder / side).mkdir(parents=True, exist_ok=True)
            arrays = {key: np.float32(generator.normal(value, noise)) for key, value in truth.items()}
            np.savez(folder / side / f"{index}.npz", **arrays, fps=30)
    return {"gt": folder / "gt", "pred": folder / "pred"}
