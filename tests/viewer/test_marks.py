from base64 import b64decode

import numpy as np
from viewer.drawn import drawn

import vitruv
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.playback import PENETRATING
from vitruv.harness.running.examples import example_options, write_example


def test_the_frames_with_penetration_marks_are_those_that_are_scored_as_penetrating(tmp_path):
    kind = find_protocol("interaction")
    write_example(kind, tmp_path / "data", 4, {"ours": 1})
    run = vitruv.score(kind, out=tmp_path / "run", **example_options(kind, tmp_path / "data", "ours"))
    incidences = run.case_values("penetration_incidence")
    worst = int(np.argmin(abs(incidences - 50)))

    playback, *charts = drawn(run, run.cases[worst].case)

    (depths,) = next(chart for chart in charts if "penetration" in chart.metrics).series
    is_deep, track = np.array(depths.y) > 2, playback.tracks[-1]
    marks = np.frombuffer(b64decode(track.marks), np.uint8).reshape(track.shape)
    assert 0 < round(100 * is_deep.mean(), 6) == round(incidences[worst], 6) < 100
    assert (marks == PENETRATING).any(axis=1).tolist() == is_deep[playback.frames].tolist()
