import shutil

import numpy as np
import pytest

from vitruv.protocols.bop.results import read_results

HEADER, LINE = "scene_id,im_id,obj_id,score,R,t,time", "2,0,1,0.5,1 0 0 0 1 0 0 0 1,-1.5 2 1000,0.25"


def test_a_target_with_no_estimate_is_a_miss(data):
    run = data.true().true(image=1).estimate().write().run()

    assert (run.metrics["ar"].value, run.metrics["coverage"].value, run.counts["missing"]) == (50, 0.5, 1)


@pytest.mark.parametrize("pose", [{"x": "nan"}, {"z": "inf"}, {"turn": np.full(9, np.nan)}])
def test_a_pose_that_is_not_finite_keeps_its_place(data, pose):
    run = data.true().estimate(score=2, **pose).estimate().write().run()

    assert [run.metrics[name].value for name in ("ar", "recall_adi", "coverage")] == [0, 0, 0]
    assert run.counts["nan"] == 1


def test_one_bad_pose_costs_one_instance(data):
    assert data.true().true(200).estimate("nan", score=2).estimate().values("ar", "coverage") == pytest.approx(
        [50, 0.5]
    )


@pytest.mark.parametrize("pose", [{"z": 0}, {"z": -1000}, {"x": 3e38}, {"turn": 3e38 * np.eye(3)}])
def test_a_wild_pose_is_only_wrong(data, pose):
    assert data.true().estimate(**pose).values("ar", "recall_adi", "coverage") == [0, 0, 1]


def test_a_pose_infinitely_far_along_the_ray_keeps_its_mspd(data):
    # The plate projects to its centre, 25 pixels from its true corners, less a little.
    assert data.true(z=2001).estimate(z=1e20).values("ar_mspd", "ar_mssd", "ar_vsd") == pytest.approx([60, 0, 0])


def test_an_estimate_that_reaches_behind_the_camera_has_no_vsd(data):
    tilt = [[0.96, 0, 0.28], [0, 1, 0], [-0.28, 0, 0.96]]

    assert data.true(z=8).estimate(z=8, turn=tilt).values("ar_vsd", "ar_mssd") == pytest.approx([0, 90])


def test_metres_are_scored_as_given_with_a_warning(data):
    run = data.true().estimate(z=1).write().run()

    assert run.metrics["ar"].value == 0
    assert "millimetres" in run.warnings[0]


@pytest.mark.parametrize(("times", "warned"), [((1, 1.002), True), ((-1, -1), False), (("nan", "nan"), False)])
def test_unknown_or_unlike_times_leave_only_the_time_unavailable(data, times, warned):
    run = data.true().estimate(time=times[0]).estimate(time=times[1]).write().run()

    assert (run.metrics["time_per_image"].value, run.metrics["ar"].value, bool(run.warnings)) == (None, 100, warned)


def test_without_depth_the_other_figures_remain(data):
    shutil.rmtree(data.true().estimate().write().scene / "depth")

    assert [data.run().metrics[name].value for name in ("ar", "ar_vsd", "ar_mssd")] == [None, None, 100]


@pytest.mark.parametrize(
    "line", ["oops", LINE[:-5], f"{LINE},7", f"2.5{LINE[1:]}", f"inf{LINE[1:]}", LINE.replace("1000", "1000 1")]
)
def test_a_broken_line_is_dropped_and_named(data, line):
    data.lines = [HEADER, "", line]

    run = data.true().estimate().write().run()

    assert (run.metrics["ar"].value, len(run.warnings)) == (100, 1)
    assert "line 3 " in run.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        LINE,
        f"\ufeff{HEADER}\r\n{LINE}\r\n,,,,,,\r\n{HEADER}\r\n",
        LINE.replace(",", ";").replace(".", ","),
        LINE.replace(",", "\t").replace(".", ","),
        LINE.replace(" ", "\t"),
        LINE.replace("-", "\u2212"),
        '"' + LINE.replace(",", '", "') + '",',
        f",{HEADER}\n7,{LINE}",
        "Obj ID,im_id,scene_id,time,t,R,score\n1,0,2.0,0.25,-1.5 2 1000,1 0 0 0 1 0 0 0 1,0.5",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "results.csv").write_bytes(text.encode())

    results = read_results(path)

    (estimate,) = results.estimates
    assert (estimate.target, estimate.score, estimate.time, results.unparsed) == ((2, 0, 1), 0.5, 0.25, [])
    assert estimate.pose == (1, 0, 0, -1.5, 0, 1, 0, 2, 0, 0, 1, 1000)


def test_a_real_result_file_is_read_whole(conformance):
    results = read_results(conformance / "geometry/cnos-fastsammegapose_lmo-test.csv")

    shifts = [estimate.pose[3::4] for estimate in results.estimates]
    assert (len(shifts), len(results.times), results.unparsed) == (1645, 200, [])
    assert results.time_per_image() == pytest.approx(39.737323, abs=1e-6)
    assert np.sum(shifts, axis=0) == pytest.approx([83810.660, -82919.844, 1799362.470], abs=1e-3)
