"""A drawer's front, 20 x 20 x 2 cm, slides towards the camera from a base that ends 2 m away. f is 400 pixels."""

import json

import numpy as np
import pytest
from PIL import Image
from scipy.optimize import least_squares

from vitruv.geometry.meshes import BOX
from vitruv.protocols.articulated.evidence import fitted_shift

VIDEO, STATE = "b108-0001", (0, 0, 10, 10)


def write_obj(path, vertices, faces=()):
    path.parent.mkdir(exist_ok=True)
    lines = [f"v {x} {y} {z}" for x, y, z in vertices] + [f"f {a + 1} {b + 1} {c + 1}" for a, b, c in faces]
    path.write_text("\n".join(lines))


def human(hand):
    vertices = np.random.default_rng(0).normal([60, 0, 200], 20, (6890, 3))
    vertices[5466] = hand
    return vertices


@pytest.fixture
def drawer(data):
    folder = data.video(VIDEO, state=STATE, size=(20, 20, 22))
    (info := folder / "3d_info.txt").write_text(info.read_text().replace("983", "400"))
    cad = data.model("storage_prismatic", [], [("prismatic", [0, 0, 0], [0, 0, 1])])
    for index, (depth, back) in enumerate([(2, 0), (20, -20)]):
        corners = BOX.vertices * [20, 20, depth] + [-10, -10, back]
        write_obj(cad / f"final/{index}_rescaled_sapien.obj", corners, BOX.faces)
    joints = json.loads((cad / "motion.json").read_text())
    (cad / "motion.json").write_text(json.dumps({key: one | {"contact": [1, 5]} for key, one in joints.items()}))
    for name in ("frames", "gt_mask", "smplv2d"):
        (folder / name).mkdir()
    Image.new("RGB", (200, 100)).save(folder / "frames/1.jpg")
    for frame, state in enumerate(STATE):
        half = np.abs(np.arange(100) + 0.5 - 50) < 200 * 10 / (198 - state)
        np.save(folder / f"gt_mask/{frame}_object_mask.npy", np.outer(half, half))
        body = human([6, 10, 195 - state])  # 3 cm before the front, and 4 cm from its nearer contact vertex
        write_obj(folder / f"smplmesh/{frame}.obj", (body - [5, 5, 300]) / 102.4072)
        np.save(folder / f"smplv2d/{frame}.npy", 400 * body[:, :2] / body[:, 2:] + [100, 50])
    return folder


def test_gaps_and_masks_have_their_closed_forms(data, drawer):
    data.plain(VIDEO, dimensions=[20, 20, 22], state=[0, 0, np.nan, 10])
    names = "contact_gap", "contact_vertex_gap", "wrong_part_gap", "contact_gap_reference", "active_label_coverage"

    values = data.values(*names, "mask_iou", "mask_iou_reference", cad=data.cad, consistency=True)

    assert values == pytest.approx([3, 5, 5, 3, 0.5, 0.75, 1])


def test_the_predicted_human_is_measured_under_a_signature_of_its_own(data, drawer):
    bodies = [human([0, 0, 191 - state]) for state in STATE]
    data.plain(VIDEO, dimensions=[20, 20, 22], human_vertices=bodies)

    own, given = (data.score(cad=data.cad, consistency=True, human=human) for human in ("pred", "input"))

    assert (own.metrics["contact_gap"].value, own.signature != given.signature) == (pytest.approx(7), True)


def test_a_missing_video_renders_empty_and_covers_no_label(data, drawer):
    data.plain("b108-0002", state=[0, 0, 0, 0])
    data.video("b108-0002", state=(0, 0, 0, 0))

    assert data.values("mask_iou", "active_label_coverage", cad=data.cad, consistency=True) == [0, 0]


def test_inputs_that_do_not_pair_with_the_frames_stop_the_run(data, drawer, refusal):
    data.plain(VIDEO)
    (drawer / "gt_mask/0_object_mask.npy").unlink()

    assert "3 *object_mask.npy files, and the video 4" in refusal("--cad", data.cad, "--consistency")
    assert "needs the CAD models" in refusal("--consistency")


def test_the_fitted_place_is_scipys_under_noise():
    generator = np.random.default_rng(0)
    points = generator.normal(0, 40, (50, 3))

    def projected(shift):
        return (points + shift)[:, :2] / (points + shift)[:, 2:]

    seen = projected([10, -20, 300]) + generator.normal(0, 0.02, (50, 2))
    best = least_squares(
        lambda shift: (projected(shift) - seen).ravel(), [0, 0, 250], xtol=1e-14, ftol=1e-14, gtol=1e-14
    )

    np.testing.assert_allclose(fitted_shift(points, seen), best.x, atol=1e-4)
