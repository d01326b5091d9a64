import numpy as np
import pytest
from hoi.conftest import ANGLES, SLAB

import vitruv
from vitruv.errors import SetupError
from vitruv.geometry.meshes import BOX


def arrays(frames, state):
    vertices = [SLAB * (1 + frame) for frame in frames]
    meshes = {
        "object_vertices": vertices,
        "part_vertices": vertices,
        "object_faces": BOX.faces,
        "part_faces": BOX.faces,
    }
    return meshes | {"axis": [0, 1, 0], "origin": [0, 5, -2], "motion_state": state}


@pytest.mark.parametrize(
    ("method", "given"), [("cubeopt", arrays([0, 2, 4], np.radians(ANGLES[::2]))), ("d3d", arrays(range(5), ANGLES))]
)
def test_arrays_in_memory_and_saved_score_as_the_meshes_do(data, method, given):
    data.video(method=method)
    vitruv.save("3dhoi", data.root / "saved", "a", **given)

    with vitruv.Evaluator("3dhoi", gt=data.gt, method=method) as evaluator:
        evaluator.add("a", **given)
        runs = [evaluator.result(), vitruv.score("3dhoi", gt=data.gt, pred=data.root / "saved", method=method)]

    meshes = data.score(method=method)
    assert [(run.metrics, run.signature, run.trials) for run in runs] == 2 * [
        (meshes.metrics, meshes.signature, meshes.trials)
    ]
    assert (meshes.metrics["acc_rpoads"].value, meshes.warnings) == (100, [])


def test_a_wrong_shape_raises_and_a_bad_frame_is_lost_alone(data):
    data.truth()
    given = arrays([0, 2, 4], [0, 0, 0])
    given["object_vertices"][0], given["object_vertices"][1] = SLAB * np.nan, SLAB * 0

    with vitruv.Evaluator("3dhoi", gt=data.gt) as evaluator:
        with pytest.raises(SetupError, match="twice the frame rate"):
            evaluator.add("a", **arrays(range(6), [0, 0, 0]))
        with pytest.raises(SetupError, match="index is not a whole number from 0 to 7"):
            evaluator.add("a", **given | {"part_faces": BOX.faces + 1})
        evaluator.add("a", **given)
        assert evaluator.result().metrics["frame_coverage"].value == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("slip", "words"),
    [({"motion_state": ANGLES[::2]}, "in degrees"), ({"move": lambda v: v * 100 - [0, 0, 200]}, "centimetres")],
)
def test_a_slip_is_named(data, slip, words):
    data.video(**slip)
    for path in data.gt.rglob("MeshCorrect/*.obj") if "move" in slip else ():
        data.mesh(path, SLAB * (1 + int(path.stem)) - [0, 0, 2])

    assert words in data.score().doubts[0]
