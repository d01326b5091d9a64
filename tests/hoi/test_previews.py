from contextlib import ExitStack

import numpy as np
import pytest
from d3d_hoi.conftest import Dataset
from numpy.testing import assert_allclose

from vitruv.harness import Record, Status
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.workers import no_progress
from vitruv.harness.running.plan import make_plan
from vitruv.harness.running.reading import having_read, score_trials
from vitruv.protocols.articulated.d3d_hoi import D3dHoi
from vitruv.protocols.articulated.hoi import Hoi3d


def panels(protocol, data, **more):
    options = protocol.options_type(gt=data.gt, pred=[data.pred], **more)
    with ExitStack() as cleanup:
        plan = make_plan(protocol, options, Findings(), no_progress, cleanup)
        trial = plan.trials[0]
        record = Record(Status.MISSING) if trial.is_missing else score_trials(plan.protocol, [trial])[0]
        with having_read(plan.protocol, trial):
            return plan.protocol.preview(trial, record)


def test_3dhoi_shows_the_scored_state_and_the_unaligned_meshes_with_gaps_where_they_fail(data):
    folder = data.video(move=lambda slab: np.add(slab, [0, 0, 1]), motion_state=np.radians([25, 5]))
    (folder / "00001_obj.obj").write_text("broken")

    states, *distances, playback = panels(Hoi3d, data)

    true, predicted = playback.tracks
    assert [series.y for series in states.series] == [[20, 0, 40], [20, 0, None]]
    assert [[y is None for y in chart.series[0].y] for chart in distances] == [[False, True, False], [False] * 3]
    assert playback.frames == states.series[0].x == [0, 2, 4]
    assert predicted.places == [0, 2]
    assert_allclose(predicted.placed().mean(axis=1) - true.placed()[[0, 2]].mean(axis=1), [[0, 0, 1]] * 2, atol=1e-3)


def test_3dhoi_shows_the_truth_of_a_missing_video(data):
    data.truth("oven/a", [0])
    data.video("oven/b", [0])

    states, playback = panels(Hoi3d, data)

    assert (len(states.series), [track.role for track in playback.tracks]) == (1, ["truth"])


@pytest.mark.parametrize("has_cad", [False, True])
def test_d3d_hoi_shows_both_boxes_and_with_a_cad_model_the_moving_part(tmp_path, has_cad):
    data = Dataset(tmp_path)
    data.plain("b108-0001", translation=[5, 0, 200], state=[0, 10, 25])
    data.model("storage_prismatic", [np.eye(3), np.eye(3)], [("prismatic", [0, 0, 0], [1, 0, 0])])

    states, playback = panels(D3dHoi, data, cad=data.cad if has_cad else None)

    tracks = {track.name: track.placed() for track in playback.tracks}
    assert (states.y_label, states.series[1].y) == ("cm", [0, 10, 25, None])
    assert_allclose(tracks["predicted object"][0, [0, 7]], [[0, -10, 185], [10, 10, 215]])
    assert (len(tracks), len(playback.tracks[0].edges)) == (4 if has_cad else 2, 12)
    if has_cad:
        assert_allclose((tracks["predicted part"] - tracks["true part"])[:, 0, 0], [5, 5, 10, np.nan])
