import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from vitruv.protocols.articulated.cad import read_part
from vitruv.protocols.articulated.dataset import Pose

BASE = [(0, 0, 0), (1, 1, 1)]
DOOR = [(1, 0, 0), (1, 1, 0)]
HINGE = ("revolute", (0, 0, 0), (0, 1, 0))


@pytest.mark.parametrize("joint", ["revolute", "prismatic"])
def test_posed_vertices_equal_the_official_viewers(data, vectors, joint):
    v = {key.removeprefix(f"{joint}_"): value for key, value in vectors("d3d_kinematics").items()}
    moving = slice(*v["part_range"])
    meshes = [v["cad_vertices"][moving], np.delete(v["cad_vertices"], moving, axis=0)]
    part = read_part(data.model("any", meshes, [(joint, v["cad_origin"], v["cad_axis"])]), 0, joint)
    pose = Pose(Rotation.from_euler("XYZ", v["euler"]).as_matrix(), 100 * v["offset_m"])

    maps = part.transforms(pose, v["size_cm"], v["state"])

    posed = part.vertices @ maps[..., :3].transpose(0, 2, 1) + maps[:, None, :, 3]
    assert_allclose(posed, v["posed_cm"][:, moving], atol=2e-3, rtol=0)


def test_a_door_that_is_60_degrees_off_is_one_width_away(data):
    data.model("laptop", [DOOR, BASE], [HINGE])
    data.plain("b003-1", state=[60, 70, np.nan, -30], axis=[0, 3, 3], origin=[3, 99, 204])

    found = data.values("link_error", "link_error_local", "axis_error", "origin_error", cad=data.cad)

    assert found == pytest.approx([10, 10, 45, 5])
    assert data.values("link_error", "axis_error") == [None, None]


def test_only_link_error_sees_the_pose_and_a_slider_has_no_origin_error(data):
    data.model("storage_prismatic", [DOOR, BASE], [("prismatic", (0, 0, 0), (0, 0, 1))])
    data.plain("b108-1", state=[4, 14, 24, 34], translation=[3, 0, 200], origin=[1, 2, 3])

    assert data.values("link_error", "link_error_local", "origin_error", cad=data.cad) == pytest.approx([5, 4, None])


def test_a_part_is_found_by_numeric_mesh_order_and_by_file_order_of_joints(data):
    other = ("revolute", (1, 1, 1), (1, 0, 0))
    data.model("laptop", [BASE, BASE, DOOR, *[BASE] * 9], [other, other, HINGE, *[other] * 8])
    data.video("b003-1", part=2)
    data.plain("b003-1", state=[60, 70, 80, 90])

    assert data.values("link_error", cad=data.cad) == pytest.approx([10])


def test_a_null_entry_is_no_joint_and_a_type_has_any_letter_case(data):
    path = data.model("laptop", [DOOR, BASE], [("Revolute ", *HINGE[1:])]) / "motion.json"
    path.write_text(json.dumps({"0": None} | json.loads(path.read_text())))
    data.plain("b003-1", state=[60, 70, 80, 90])

    assert data.values("link_error", cad=data.cad) == pytest.approx([10])


def test_folders_may_have_partnet_mobilitys_category_names(data):
    data.model("Laptop", [DOOR, BASE], [HINGE])
    data.model("StorageFurniture", [DOOR, BASE], [("prismatic", (0, 0, 0), (0, 0, 1))])
    data.plain("b003-1", state=[60, 70, 80, 90])
    data.plain("b108-1", state=[4, 14, 24, 34])

    assert data.values("link_error", cad=data.cad) == pytest.approx([7])


@pytest.mark.parametrize("axis", [[0, 0, 0], [1e-200, 0, 0]])
def test_an_axis_with_no_length_has_no_error_and_says_so(data, axis):
    data.model("laptop", [DOOR, BASE], [HINGE])
    data.plain("b003-1", axis=axis)

    run = data.score(cad=data.cad)

    assert (run.metrics["axis_error"].value, run.trials[0].reason) == (None, "`axis` is a zero vector")


def test_another_build_of_the_meshes_changes_the_signature_and_is_scored_anew(data):
    folder = data.model("laptop", [DOOR, BASE], [HINGE])
    data.plain("b003-1", state=[60, 70, 80, 90])
    before = data.score(cad=data.cad, out=data.root / "run")
    (folder / "final" / "0_rescaled_sapien.obj").write_text("v 0.5 0 0\n")

    after = data.score(cad=data.cad, out=data.root / "run", replace=True)

    assert after.signature != before.signature
    assert after.metrics["link_error"].value == pytest.approx(5)


@pytest.mark.parametrize(
    ("meshes", "joint", "cause"),
    [
        ([DOOR, BASE], ("prismatic", *HINGE[1:]), "entry 0 has the type 'prismatic', but the group's is revolute"),
        ([DOOR, BASE], (*HINGE[:2], (0, 0, 0)), "entry 0 needs a finite origin, and a finite direction"),
        ([DOOR, BASE], (*HINGE[:2], (0, 1)), "entry 0 needs a `type`, and an `axis`"),
        ([DOOR], HINGE, "moves part 0"),
        ([DOOR, DOOR], HINGE, "flat"),
        ([[(0, 0, np.nan)], BASE], HINGE, "0_rescaled_sapien.obj"),
    ],
)
def test_a_bad_model_stops_the_run_and_is_named(data, refusal, meshes, joint, cause):
    folder = data.model("laptop", meshes, [joint])
    data.plain("b003-1")

    assert cause in refusal("--cad", data.cad).partition(str(folder))[2]


def test_an_absent_model_is_named(data, refusal):
    data.model("laptop", [DOOR, BASE], [HINGE], cad=8)
    data.plain("b003-1")

    assert str(data.cad / "laptop" / "7" / "motion.json") in refusal("--cad", data.cad)
