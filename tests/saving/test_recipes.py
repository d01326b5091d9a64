"""Each recipe as it is printed, among stand-ins for its project's variables."""

import ast
import os
from pathlib import Path
from types import SimpleNamespace as Bag

import numpy as np
import pytest
from body.native import FRAMES, H36M, NativeStudy, cameras, estimate, geometry, motion, plain_truth, rows
from documents import blocks
from motion.conftest import clips, edits, encoder  # noqa: F401
from motion.recipe import motion_weights, text_weights
from motion.text_data import solo_motion, write_project, write_solo_dataset
from scipy.spatial.transform import Rotation

import vitruv
from vitruv.protocols.motion.pair_features import View, pair_features

torch = pytest.importorskip("torch")

PAGE = "docs/recipes.md"
SNIPPETS = blocks(PAGE, "python")
NAMES = "wham-3dpw wham-emdb gvhmr-3dpw gvhmr-emdb mdm momask intergen interedit schedule measure log"
RECIPES = dict(zip(NAMES.split(), SNIPPETS, strict=True))

PERSON, CAMERAS = motion(0), cameras()
GUESS, ELSEWHERE = estimate(PERSON), motion(7, place=(5, 1, -3))
VALID = np.arange(FRAMES) % 9 != 2
CASES = {"3dpw": "downtown_bar_00_0", "emdb-1": "P0_09_outdoor_walk", "emdb-2": "P0_09_outdoor_walk"}


class Project:
    """Runs recipes, whose evaluator is given the test's own `files` and draws two short runs."""

    def __init__(self):
        self.files, self.evaluator = {}, None

    def __call__(self, name, /, **variables):
        imports = {"vitruv": Bag(Evaluator=self.make), "torch": torch, "np": np, "os": os}
        exec(RECIPES[name], imports | variables)

    def make(self, protocol, **options):
        assert self.files.keys() - {"device"} <= options.keys()
        self.evaluator = evaluator = vitruv.Evaluator(protocol, **options | self.files)
        fewer, batches = {"prompts": 2, "repeats": 3} if protocol == "text2motion" else {}, evaluator.batches

        def watched(size, **given):
            for self.batch in batches(size, **fewer | given | {"runs": 2}):
                yield self.batch

        evaluator.batches = watched
        return evaluator


@pytest.fixture
def paste(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project()


def values(run, *names):
    return [run.metrics[name].value for name in names]


def test_the_recipes_are_short_and_parse_in_python_3_7():
    for code in SNIPPETS:
        ast.parse(code, feature_version=(3, 7))
    assert max(len(code.splitlines()) for code in SNIPPETS) < 10


def dataset(paste, tmp_path, split):
    study = NativeStudy(tmp_path / "dataset")
    if split == "3dpw":
        study.threedpw("downtown_bar_00", [PERSON], CAMERAS, poses2d=[np.ones((FRAMES, 3, 18)) * VALID[:, None, None]])
    else:
        study.emdb(CASES[split], PERSON, CAMERAS, split, good_frames_mask=VALID)
    paste.files = {"gt": study.folder / "gt", "model": study.options["model"]}
    return study


def assert_scores_as(run, study, split, posed, regressor):
    """Against the mean distance in plain NumPy or, in a world of its own, a file in the plain layout."""
    assert [trial.status for trial in run.trials] == ["ok"]
    if split == "emdb-2":
        study.pred(CASES[split], **posed, space="own_world")
        names = ("w_mpjpe_100", "wa_mpjpe_100", "rte", "pa_mpjpe")
        assert values(run, *names) == pytest.approx(values(study.score(), *names), rel=1e-5)
        assert [value is None for value in values(run, *names, "ra_mpjpe")] == [False] * 4 + [True]
        return
    true = plain_truth(PERSON, "male" if split == "3dpw" else "female", CAMERAS)
    errors = (
        posed["joints"] - true["joints"] if regressor is None else regressor @ (posed["vertices"] - true["vertices"])
    )
    expected = 1000 * np.linalg.norm(errors[VALID], axis=-1).mean()
    assert values(run, "camera_mpjpe", "frame_coverage") == pytest.approx([expected, 1], rel=1e-5)


J14 = H36M[[6, 5, 4, 1, 2, 3, 16, 15, 14, 11, 12, 13, 8, 10]]


@pytest.mark.parametrize("split", CASES)
def test_wham(paste, tmp_path, split):
    def matrices(vectors):
        return (
            torch.tensor(Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix())
            .float()
            .reshape(len(vectors), -1, 3, 3)
        )

    def axis_angles(turns):
        return torch.tensor(Rotation.from_matrix(turns.reshape(-1, 3, 3)).as_rotvec()).reshape(turns.shape[:-1])

    study, packed, offset = dataset(paste, tmp_path, split), rows(GUESS, VALID), torch.full((VALID.sum(), 3), 0.25)
    world = GUESS | {"poses": np.c_[ELSEWHERE["poses"][:, :3], GUESS["poses"][:, 3:]], "trans": ELSEWHERE["trans"]}

    if split == "3dpw":
        paste.files["regressor"] = study.options["regressor"]

    paste(
        f"wham-{split[:4]}",
        args=Bag(eval_split=split[-1]),
        batch={"vid": CASES[split], "frame_id": torch.tensor(np.flatnonzero(VALID))[None]},
        pred={
            "poses_root_cam": matrices(packed["poses"][:, :3]),
            "poses_body": matrices(packed["poses"][:, 3:]),
            "betas": torch.tensor(packed["betas"])[None],
            "trans_cam": torch.tensor(packed["trans"]) + offset,
        },
        poses_root=matrices(world["poses"][VALID, :3])[:, 0],
        pred_trans=torch.tensor(world["trans"][VALID]),
        network=Bag(output=Bag(offset=offset)),
        transforms=Bag(matrix_to_axis_angle=axis_angles),
    )

    assert_scores_as(
        paste.evaluator.result(),
        study,
        split,
        geometry(world if split == "emdb-2" else GUESS),
        J14 if split == "3dpw" else None,
    )


@pytest.mark.parametrize("split", CASES)
def test_gvhmr(paste, tmp_path, split):
    study, regressor = dataset(paste, tmp_path, split), J14 if split == "3dpw" else np.r_[H36M, H36M[:7, ::-1]]
    study.regressor(regressor)
    paste.files["regressor"] = study.options["regressor"]
    camera, world = geometry(GUESS), geometry(ELSEWHERE)
    in_camera, in_world = ({"global_orient": torch.tensor(side["root_orient"])} for side in (camera, world))

    paste(
        f"gvhmr-{split[:4]}",
        self=Bag(),
        emdb_split=split[-1],
        vid=CASES[split],
        dataset_id=f"EMDB_{split[-1]}",
        outputs={"pred_smpl_params_incam": in_camera},
        pred_smpl_params_incam=in_camera,
        pred_smpl_params_global=in_world,
        pred_c_verts=torch.tensor(camera["vertices"]).float(),
        pred_ay_verts=torch.tensor(world["vertices"]).float(),
    )

    assert_scores_as(paste.evaluator.result(), study, split, world if split == "emdb-2" else camera, regressor)


def normalised(features):
    return torch.tensor((np.array(features) - 0.5) / 4).float()


def restored(features):
    return features * 4 + 0.5


def assert_copies_the_truth(folder, *zeros):
    run = vitruv.load(folder)
    assert values(run, "coverage", "fid", *zeros) == pytest.approx([1, 0, *[0] * len(zeros)], abs=1e-5)
    assert not any("unlike" in warning or "length" in warning for warning in run.warnings)


def drawn(paste, *names):
    return zip(*(paste.batch[name] for name in names), strict=True)


@pytest.fixture
def real_crop(paste, tmp_path):
    """The real motion that a caption of the current batch is compared with, which the stand-in models give back."""
    generator = np.random.default_rng(0)
    motions = {f"{index:06d}": solo_motion(generator, 40 + 4 * index, 263) for index in range(35)}
    write_solo_dataset(tmp_path / "gt", motions, {name: [f"{name}#w{int(name)}/NOUN#0.0#0.0"] for name in motions})
    checkpoint = write_project(tmp_path / "project", tmp_path / "gt", motions)[0]
    paste.files = {"gt": "gt", "encoder": checkpoint, "device": "cpu"}

    def crop(caption):
        start, length = next(row[1:] for row in drawn(paste, "caption", "start", "length") if row[0] == caption)
        return motions[caption][start : start + length]

    return crop


def test_mdm(paste, real_crop):
    def collate(items):
        lengths = torch.tensor([item["lengths"] for item in items])
        mask = (torch.arange(len(items[0]["inp"])) < lengths[:, None])[:, None, None]
        return None, {"y": {"mask": mask, "lengths": lengths}}

    def sample_fn(model, shape, clip_denoised, model_kwargs):
        sample, y = torch.ones(shape), model_kwargs["y"]
        assert y["scale"].item() == 2.5
        for row, text, mask in zip(sample, y["text"], y["mask"], strict=True):
            row[:, 0, mask[0, 0]] = normalised(real_crop(text)).T
        return sample

    data, model = Bag(dataset=Bag(t2m_dataset=Bag(inv_transform=restored))), Bag(njoints=263)
    settings = {"args": Bag(guidance_param=2.5), "dist_util": Bag(dev=lambda: "cpu")}
    paste("mdm", collate=collate, sample_fn=sample_fn, data=data, model=model, **settings)

    assert_copies_the_truth("runs/mdm")


def test_momask(paste, real_crop):
    def base(conds, m_lens, timesteps, cond_scale, temperature, topk_filter_thres):
        return torch.tensor([int(text) for text in conds])[:, None].expand(-1, m_lens.max())

    def decode(ids):
        padded = [np.resize(real_crop(f"{row[0, 0]:06d}"), (4 * len(row), 263)) for row in ids]
        return normalised(padded).requires_grad_()

    paste(
        "momask",
        opt=Bag(device="cpu", time_steps=10, cond_scale=4, temperature=1, topkr=0.9),
        t2m_transformer=Bag(generate=base),
        res_model=Bag(generate=lambda ids, conds, m_lens, temperature, cond_scale: ids[..., None].expand(-1, -1, 6)),
        vq_model=Bag(forward_decoder=decode),
        inv_transform=restored,
    )

    assert_copies_the_truth("runs/momask")


def pair_model(forward_test):
    model = torch.nn.Module()
    model.forward_test = lambda batch: {"output": normalised(forward_test(batch)).flatten(2)}
    return {"model": model, "device": "cpu", "MotionNormalizer": lambda: Bag(backward=restored)}


def test_intergen(paste, edits, monkeypatch):  # noqa: F811
    pytest.importorskip("open_clip")
    np.savez("encoder.npz", **motion_weights(32, 32, 1, 16), **text_weights(32, 32, 1, 16))
    paste.files = {"gt": "gt", "encoder": "encoder.npz", "device": "cpu"}

    def generate(batch):
        ((name, start, *swaps),) = drawn(paste, "case", "start", "swap_before", "swap_after")
        real = pair_features(edits[name][1][start:][:300], View(0, *swaps))
        return [real[: batch["motion_lens"][0]]] * len(batch["text"])

    paste("intergen", **pair_model(generate))

    assert_copies_the_truth("runs/intergen", "multimodality")


def test_interedit(paste, edits, encoder):  # noqa: F811
    paste.files = {"gt": "gt", "encoder": encoder, "device": "cpu"}

    paste("interedit", **pair_model(lambda batch: batch["sources"][:, : batch["motion_lens"][0]].numpy()))

    run = vitruv.load("runs/interedit")
    assert values(run, "coverage", "g2s_r1", "g2s_avg_rank") == [1, 100, 1]
    assert not any("unlike" in warning or "padded" in warning for warning in run.warnings)


def test_intermimic(paste):
    """Three environments. Each rollout of the box ends in another way, and the table's are all whole."""
    os.mkdir("study")
    Path("study/study.toml").write_text(blocks(PAGE, "toml")[0])
    files = ["OMOMO/sub2_largebox_000.pt", "OMOMO/sub2_smalltable_001.pt"]
    task = Bag(motion_file=files, max_episode_length=torch.tensor([21, 90]), rollout_length=31)
    task.data_id, task.progress_buf, task.reset_buf = torch.tensor([0, 0, 1]), *torch.zeros((2, 3), dtype=torch.long)
    at_exit = []
    paste("schedule", self=task, atexit=Bag(register=at_exit.append))
    # A signal, its value from the first step given, and the step at which the simulator resets.
    whole = (0, 0.9, 1, 20)
    box = iter([whole, (0, 0.2, 1, 2), (4, 1, 3, 13), (3, 1, 5, 5), (2, 0.6, 20, 20), *[(0, 0.2, 1, 2)] * 999])
    plans = [None, None, (*whole[:3], 30)]

    for _ in range(150):
        task.progress_buf += 1
        signals = torch.tensor([0.9, 0.02, 0.04, 0, 0, 0]).repeat(3, 1)
        for env, step in enumerate(task.progress_buf.tolist()):
            plans[env] = next(box) if step == 1 and env < 2 else plans[env]
            column, value, first, last = plans[env]
            signals[env, column], task.reset_buf[env] = value if step >= first else signals[env, column], step == last
        task._rigid_body_pos = signals[:, :1, None].expand(3, 52, 3) * torch.tensor([0, 0, 1])
        errors = {"human_error": signals[:, 1], "object_error": signals[:, 2]}
        paste("measure", self=task, ig_reset=signals[:, 3].bool(), contact_reset=signals[:, 4:], **errors)
        paste("log", self=task)
        task.progress_buf[task.reset_buf.bool()] = 0

    at_exit[0]()
    run = vitruv.load("runs/intermimic")
    progress = 100 * ((20 + 1 + 12 + 4 + 19) / 100 + 1) / 2
    names = ("survival_rate", "survival_rate_released", "progress", "human_error", "object_error")
    assert values(run, *names) == pytest.approx([60, 100, progress, 2, 4])
    assert [trial.reason.split("`")[1] for trial in run.failed] == [
        "root_height",
        "left_contact_lost",
        "interaction_lost",
        "object_error",
    ]
