import base64
import json
from contextlib import ExitStack
from dataclasses import asdict

import numpy as np
import pytest
from body.native import FRAMES, cameras, estimate, motion
from body.synthetic import PARENTS, make_model, parameters, walk
from numpy.testing import assert_allclose

from vitruv.harness import Record, Status
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.workers import no_progress
from vitruv.harness.running.plan import make_plan
from vitruv.harness.running.reading import having_read, score_trials
from vitruv.protocols.body.protocol import Body, BodyOptions


def panels(study):
    with ExitStack() as cleanup:
        plan = make_plan(Body, BodyOptions(**study.options), Findings(), no_progress, cleanup)
        trial = plan.trials[0]
        record = Record(Status.MISSING) if trial.is_missing else score_trials(plan.protocol, [trial])[0]
        with having_read(plan.protocol, trial):
            return plan.protocol.preview(trial, record)


def points(track):
    return np.frombuffer(base64.b64decode(track.points), "<f4").reshape(*track.shape, 3)


def test_a_shifted_prediction_shows_its_shift_until_it_ends(study):
    joints = walk(1000)
    study.gt(joints=joints, space="camera")
    study.pred(joints=np.add(joints[:500], [0, 0.03, 0.04]))

    playback, chart = panels(study)

    frames = np.array(playback.frames)
    true, predicted = map(points, playback.tracks)
    assert (len(frames), frames[-1], playback.up) == (40, 999, "-y")
    assert_allclose(true, joints[frames], atol=1e-5)
    assert_allclose(predicted[frames < 500], joints[frames[frames < 500]] + [0, 0.03, 0.04], atol=1e-5)
    assert np.isnan(predicted[frames >= 500]).all()
    for series, (name, error) in zip(
        chart.series, {"camera_mpjpe": 50, "ra_mpjpe": 0, "pa_mpjpe": 0}.items(), strict=True
    ):
        assert series.name == name
        assert series.y == [pytest.approx(error, abs=1e-6) if frame < 500 else None for frame in series.x]


def test_an_own_world_is_fitted_before_it_is_shown(study):
    joints = walk()
    joints[:, 15, 2] += 5
    study.gt(joints=joints)
    study.pred(joints=joints[..., [1, 2, 0]] + 7, space="own_world")

    playback, chart = panels(study)

    assert_allclose(points(playback.tracks[1]), joints, atol=1e-5)
    assert [series.name for series in chart.series] == ["after one rigid fit", "pa_mpjpe"]
    assert playback.up == "z"


@pytest.mark.parametrize("prediction", [{"joints": walk(joints=3)}, None])
def test_a_failed_case_shows_the_truth_alone(study, prediction):
    study.gt(joints=walk())
    study.gt("b", joints=walk())
    study.pred("a" if prediction else "b", **prediction or {"joints": walk()})

    (playback,) = panels(study)

    assert [track.role for track in playback.tracks] == ["truth"]


@pytest.mark.parametrize("joints", [24, 55])
def test_parameters_are_drawn_with_the_models_bones_in_under_100_kb(study, joints):
    study.model(make_model(joints))
    study.gt(**parameters(joints, 900))
    study.pred(**parameters(joints, 900, seed=1))

    shown = panels(study)

    assert shown[0].tracks[1].edges == list(enumerate(PARENTS[joints]))[1:]
    assert len(json.dumps([asdict(panel) for panel in shown])) < 100_000


def test_a_methods_gaps_show_in_a_datasets_sequence(native):
    kept = np.arange(FRAMES) % 10 > 2
    native.emdb("P0_walk", motion(0), cameras())
    native.wham("P0_walk", (np.flatnonzero(kept), estimate(motion(0))))

    playback, chart = panels(native)

    assert np.isfinite(points(playback.tracks[1])).all(axis=(1, 2)).tolist() == kept.tolist()
    assert np.mean([y for y in chart.series[0].y if y]) == pytest.approx(native.values()["camera_mpjpe"], rel=1e-4)
