import json
from base64 import b64decode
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
from vitruv.harness.panels import Detail, moved
from vitruv.harness.running.plan import make_plan
from vitruv.harness.running.reading import having_read, score_trials
from vitruv.protocols.body.protocol import Body, BodyOptions

FINE = Detail(frames=40, vertices=1000, is_fine=True)


def panels(study, detail=FINE):
    with ExitStack() as cleanup:
        plan = make_plan(Body, BodyOptions(**study.options), Findings(), no_progress, cleanup)
        plan.protocol.context.detail, trial = detail, plan.trials[0]
        record = Record(Status.MISSING) if trial.is_missing else score_trials(plan.protocol, [trial])[0]
        with having_read(plan.protocol, trial):
            return plan.protocol.preview(trial, record)


def points(track, alignment=None):
    if alignment is None:
        return track.placed()
    return moved(track.placed(), np.frombuffer(b64decode(track.fits[alignment.title]), "<f4").reshape(-1, 3, 4))


def test_a_shifted_prediction_shows_its_shift_until_it_ends(study):
    joints = walk(1000)
    study.gt(joints=joints, space="camera")
    study.pred(joints=np.add(joints[:500], [0, 0.03, 0.04]))

    playback, *charts = panels(study)

    frames = np.array(playback.frames)
    true, predicted = map(points, playback.tracks)
    assert (len(frames), frames[-1], playback.up) == (40, 999, "-y")
    assert_allclose(true, joints[frames], atol=1e-5)
    assert_allclose(predicted[frames < 500], joints[frames[frames < 500]] + [0, 0.03, 0.04], atol=1e-5)
    assert np.isnan(predicted[frames >= 500]).all()
    for chart, (name, error) in zip(charts, {"camera_mpjpe": 50, "ra_mpjpe": 0, "pa_mpjpe": 0}.items(), strict=False):
        (series,) = chart.series
        assert name in chart.metrics
        assert series.y == [pytest.approx(error, abs=1e-6) if frame < 500 else None for frame in series.x]


def test_each_curve_averages_to_its_metric_and_each_alignment_leaves_its_error(study):
    joints = walk(30)
    study.gt(joints=joints)
    study.pred(joints=1.1 * joints + np.random.default_rng(0).normal(0, 0.02, joints.shape))
    values = study.values()

    playback, *charts = panels(study)

    means = {chart.metrics[0]: np.mean(chart.series[0].y) for chart in charts}
    expected = {name: values.get(name) or values[f"{name}_100"] for name in means}
    assert (len(means), means) == (9, pytest.approx(expected, rel=1e-3))
    true, own = playback.tracks
    names = "world_mpjpe", None, "ra_mpjpe", "pa_mpjpe", "w_mpjpe_100", "wa_mpjpe_100"
    for name, alignment in zip(names, playback.alignments, strict=True):
        error = 1000 * np.linalg.norm(points(own, alignment) - points(true), axis=-1).mean()
        assert name is None or error == pytest.approx(values[name], rel=1e-3)


def test_an_own_world_is_fitted_before_it_is_shown(study):
    joints = walk()
    joints[:, 15, 2] += 5
    study.gt(joints=joints)
    study.pred(joints=joints[..., [1, 2, 0]] + 7, space="own_world")

    playback, *charts = panels(study)

    assert_allclose(points(playback.tracks[1], playback.alignments[0]), joints, atol=1e-5)
    assert not any("world_mpjpe" in chart.metrics for chart in charts)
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

    shown = panels(study, Detail())

    assert shown[0].tracks[1].edges == list(enumerate(PARENTS[joints]))[1:]
    assert len(json.dumps([asdict(panel) for panel in shown])) < 100_000


def test_a_model_with_faces_is_drawn_as_its_mesh_but_a_run_keeps_only_joints(study):
    study.model(make_model(24) | {"f": np.arange(60, dtype=np.uint32).reshape(20, 3)})
    study.gt(**parameters(24, 9))
    study.pred(**parameters(24, 9, seed=1))

    (true, own), kept = panels(study)[0].tracks, panels(study, Detail())[0].tracks

    error = 1000 * np.linalg.norm(points(own) - points(true), axis=-1).mean()
    assert error == pytest.approx(study.values()["world_pve"], rel=1e-4)
    assert (own.against, bool(own.faces), [track.shape[1] for track in kept]) == (true.name, True, [24, 24])


def test_a_methods_gaps_show_in_a_datasets_sequence(native):
    kept = np.arange(FRAMES) % 10 > 2
    native.emdb("P0_walk", motion(0), cameras())
    native.wham("P0_walk", (np.flatnonzero(kept), estimate(motion(0))))

    playback, chart, *_ = panels(native)

    assert np.isfinite(points(playback.tracks[1])).all(axis=(1, 2)).tolist() == kept.tolist()
    assert np.mean([y for y in chart.series[0].y if y]) == pytest.approx(native.values()["camera_mpjpe"], rel=1e-4)
