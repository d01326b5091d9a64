import json
import shutil

import numpy as np
import pytest
from documents import blocks
from numpy.testing import assert_array_equal

import vitruv
from vitruv.protocols.motion.edit_views import view_setting
from vitruv.protocols.motion.pair_features import View, pair_features


@pytest.fixture
def score(edits, encoder, tmp_path):
    def call(predictions=None, **options):
        for name, motion in (predictions or {}).items():
            (tmp_path / "pred").mkdir(exist_ok=True)
            np.save(tmp_path / "pred" / name, motion)
        given = {"gt": tmp_path / "gt", "pred": tmp_path / "pred", "encoder": encoder, "device": "cpu"}
        return vitruv.score("interedit", **given | options)

    return call


@pytest.fixture
def targets(edits):
    return {name: target for name, (_, target) in edits.items()}


def value(run, name):
    return run.metrics[name].value


def test_a_copy_of_the_target_scores_g2t_100_and_fid_0(score, targets):
    run = score(targets)

    assert (value(run, "g2t_r1"), value(run, "g2t_avg_rank"), value(run, "fid")) == pytest.approx((100, 1, 0), abs=1e-9)
    assert value(run, "diversity") == pytest.approx(value(run, "diversity_gt"), abs=1e-6)
    assert value(run, "g2s_r1") < 100
    assert not any("unlike" in warning or "padded" in warning for warning in run.warnings)
    assert ("views:default" in run.signature, "default view" in run.table()) == (True, True)


def test_a_copy_of_the_source_scores_g2s_100(score, edits):
    run = score({name: source for name, (source, _) in edits.items()})

    assert (value(run, "g2s_r1"), value(run, "g2t_r1") < 100) == (100, True)


def test_prepared_runs_score_in_their_own_views(cli, score, edits, tmp_path):
    assert cli("prepare", "interedit", "--gt", tmp_path / "gt", "--out", tmp_path / "pred", "--runs", 6).code == 0
    views = []
    for folder in sorted((tmp_path / "pred").iterdir()):
        shutil.copytree(folder / "source", folder, dirs_exist_ok=True)
        views.append(json.loads((folder / "views.json").read_text()))
        assert json.loads((folder / "instructions.json").read_text())["3"] in ("turn 3", "spin 3")
    (tmp_path / "pred/method.toml").write_text("[settings]\nsteps = 25")

    run = score()

    assert (run.metrics["g2s_r1"].runs, "views:drawn" in run.signature) == ([100] * 6, True)
    assert "steps 25. Reference: sampler DDIM, steps 50, eta 0, guidance 3.5" in run.table()
    assert len({(view["swap_before"], view["swap_after"]) for drawn in views for view in drawn.values()}) == 4
    assert 1 < len({drawn["0"]["start"] for drawn in views} & set(range(20))) <= 6
    view = View(**views[-1]["0"])
    assert_array_equal(np.load(folder / "0.npy"), pair_features(edits["0"][0][view.start :][:300], view))


def test_prepare_is_seeded_and_overwrites_nothing(cli, edits, tmp_path):
    def views(out, *more):
        done = cli("prepare", "interedit", "--gt", tmp_path / "gt", "--out", tmp_path / out, *more)
        return done.code, (tmp_path / out / "run_01/views.json").read_text()

    first = views("a", "--runs", 2)

    assert first == views("b", "--runs", 3) != views("c", "--runs", 2, "--seed", 1)
    assert views("a", "--seed", 1) == (2, first[1])
    assert cli("prepare", "table", "--gt", ".", "--out", tmp_path / "d").code == 2


def test_a_raw_prediction_takes_its_views_swaps_and_a_changed_view_is_scored_again(score, targets, tmp_path):
    score(targets, out=tmp_path / "run")
    views = {"0": {"start": 20}, "1": {"swap_before": True}, "2": {"swap_after": True}, "unscheduled": {}}
    (tmp_path / "pred/views.json").write_text(json.dumps(views))

    run = score({"0": targets["0"][20:]}, out=tmp_path / "run", replace=True)

    assert (value(run, "fid"), run.reused) == (pytest.approx(0, abs=1e-9), 4)


@pytest.mark.parametrize(
    ("motion", "status", "reason"),
    [
        (np.ones((100, 2, 22, 3)), "invalid", "lack the rotations"),
        (np.ones((100, 263)), "invalid", "(100, 263)"),
        (np.ones((0, 524)), "invalid", "(0, 524)"),
        (np.ones((1, 2, 192)), "invalid", "two frames"),
        ({"motion": 1}, "invalid", "not an array"),
        (np.full((100, 524), np.inf), "nan", "not finite"),
        (np.full((100, 524), 1e38), "nan", "so large"),
        (np.ones((100, 2, 192)), "nan", "hips coincide"),
    ],
)
def test_a_bad_motion_is_a_failed_case_that_ranks_last(score, targets, motion, status, reason):
    run = score(targets | {"3": motion})

    (failed,) = run.failed
    assert (failed.case, failed.status, reason in failed.reason) == ("3", status, True)
    assert [value(run, name) for name in ("g2t_r1", "g2t_avg_rank", "coverage")] == pytest.approx(
        [600 / 7, 13 / 7, 6 / 7]
    )


@pytest.mark.parametrize("fault", ["normalised", "another unit", "up axis"])
def test_features_that_are_plainly_unlike_the_ground_truth_are_said_to_be(score, targets, fault):
    features = {name: pair_features(target[:300], View()) for name, target in targets.items()}
    pooled = np.concatenate(list(features.values()))
    changed = {
        "normalised": {name: (f - pooled.mean((0, 1))) / (pooled.std((0, 1)) + 1e-6) for name, f in features.items()},
        "another unit": {name: target * ([100] * 66 + [1] * 126) for name, target in targets.items()},
        "up axis": {
            name: f[..., [*np.arange(132).reshape(-1, 3)[:, [0, 2, 1]].flat, *range(132, 262)]]
            for name, f in features.items()
        },
    }

    assert [fault in warning for warning in score(changed[fault]).warnings if "unlike" in warning] == [True]


def test_merely_poor_motions_raise_no_alarm(score, targets):
    generator = np.random.default_rng(0)
    features = {name: pair_features(target[:300], View()) for name, target in targets.items()}
    mean = np.concatenate(list(features.values())).mean(axis=0)

    for spoil in (lambda f: generator.normal(f, 0.2), lambda f: np.broadcast_to(mean, f.shape)):
        assert not any("unlike" in w for w in score({name: spoil(f) for name, f in features.items()}).warnings)


def test_a_short_prediction_is_padded_with_a_warning(score, targets):
    run = score(targets | {"1": pair_features(targets["1"], View())[:-1], "2": targets["2"][:50]})

    assert [warning.partition(":")[0] for warning in run.warnings if "padded" in warning] == ["2"]


def test_faults_of_the_data_leave_the_denominator_and_are_listed(score, targets, tmp_path):
    gt = tmp_path / "gt"
    (gt / "test.txt").write_text("0\r\n1\n2\n 3 \n\n4\n../5\n5\n6")
    (gt / "ignore_list.txt").write_text("1\n")
    (gt / "annots/2.txt").unlink()
    (gt / "motions_source/person2/3.npy").write_bytes(b"damaged")
    np.save(gt / "motions_processed/person1/4", np.ones((14, 492)))

    run = score(targets)

    assert ([trial.case for trial in run.trials], value(run, "coverage")) == (["0", "5", "6"], 1)
    assert sorted(name for names in run.details["excluded"].values() for name in names) == ["../5", "1", "2", "3", "4"]
    assert "the official script misses 6" in run.warnings[0]


def test_equal_sources_tie_exactly(score, edits, tmp_path):
    for person in (tmp_path / "gt/motions_source").iterdir():
        shutil.copy(person / "1.npy", person / "6.npy")

    run = score({name: edits["1" if name == "6" else name][0] for name in edits})

    assert value(run, "g2s_r1") == pytest.approx(600 / 7)


def test_the_ground_truth_is_embedded_once_for_all_runs(score, targets, monkeypatch):
    from vitruv.models.interclip import InterClip

    first, counts, embed = score(targets, jobs=1), [], InterClip.embed
    monkeypatch.setattr(InterClip, "embed", lambda self, motions: counts.append(len(motions)) or embed(self, motions))

    assert (score(jobs=3).metrics, sum(counts)) == (first.metrics, 7)


@pytest.mark.parametrize(
    ("views", "options", "message"),
    [
        ({"0": {"start": 21}}, {}, "last start that fits is 20"),
        ({"1": {"swap": True}}, {}, "unknown key `swap`"),
        ({"1": {}, " 1": {"swap_after": True}}, {}, "two views"),
        ([], {}, "not a JSON object"),
        ({}, {"encoder": None}, "needs --encoder"),
    ],
)
def test_a_bad_set_up_stops_the_run(score, targets, tmp_path, views, options, message):
    (tmp_path / "pred").mkdir()
    (tmp_path / "pred/views.json").write_text(json.dumps(views))

    with pytest.raises(vitruv.SetupError, match=message):
        score(targets, **options)


def test_a_fixed_view_is_not_the_published_setting(score, targets, tmp_path):
    def setting(view):
        (tmp_path / "pred/views.json").write_text(json.dumps(dict.fromkeys(targets, view)))
        return score().details["views"]

    score(targets)
    before, after, neither = map(setting, ({"swap_before": True}, {"swap_after": True}, {"start": 0}))

    assert (before[:7], after[:7], before != after, neither) == ("custom-", "custom-", True, "default")


def test_views_count_as_drawn_only_if_both_swaps_are_fair():
    names, generator = [str(index) for index in range(517)], np.random.default_rng(0)

    def runs(*chances):
        return [{name: View(0, *(generator.random(2) < chances).tolist()) for name in names} for _ in range(20)]

    assert [view_setting(given, names) for given in (runs(0.5, 0.5), [*runs(0.5, 0.5), {}])] == [
        "drawn",
        "mixed-20of21",
    ]
    assert view_setting(runs(0.5, 0), names).startswith("custom-")


def test_an_empty_run_counts_is_named_and_leaves_the_setting_alone(score, tmp_path):
    vitruv.prepare("interedit", gt=tmp_path / "gt", out=tmp_path / "pred", runs=1)
    shutil.copytree(tmp_path / "pred/run_00/source", tmp_path / "pred/run_00", dirs_exist_ok=True)
    (tmp_path / "pred/run_01").mkdir()

    run = score()

    assert (run.metrics["g2s_r1"].runs, run.details["views"]) == ([100, 0], "drawn")
    assert "run_01. Each still counts as a run" in run.warnings[0]


def test_views_that_would_not_apply_are_never_passed_over_in_silence(score, targets, tmp_path):
    score(targets)
    (tmp_path / "pred/views.json").write_text('{"1.npy": {"swap_before": true}}')
    assert "views for '1.npy', which are not scheduled" in score().warnings[0]

    (tmp_path / "pred/run_00").mkdir()
    (tmp_path / "pred/1.npy").rename(tmp_path / "pred/run_00/1.npy")
    with pytest.raises(vitruv.SetupError, match="belongs to no run"):
        score()


@pytest.mark.parametrize(("value", "message"), [(0, "hips coincide at frame 20"), (np.nan, "not finite")])
def test_broken_ground_truth_stops_check_and_prepare_before_any_work(
    cli, score, targets, encoder, tmp_path, value, message
):
    score(targets)
    motion = np.load(path := tmp_path / "gt/motions_source/person2/0.npy")
    motion[20] = value
    np.save(path, motion)

    checked = cli("check", "interedit", "--gt", tmp_path / "gt", "--pred", tmp_path / "pred", "--encoder", encoder)
    prepared = cli("prepare", "interedit", "--gt", tmp_path / "gt", "--out", tmp_path / "inputs")

    for done in (checked, prepared):
        assert (done.code, message in done.out + done.err, str(path) in done.out + done.err) == (2, True, True)
    assert not (tmp_path / "inputs").exists()


def test_the_manuals_loop_fills_the_prepared_runs(score, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vitruv.prepare("interedit", gt="gt", out="pred", runs=2)

    exec(blocks("docs/interedit.md", "python")[0], {"edit": lambda source, instruction: source})

    assert score().metrics["g2s_r1"].runs == [100, 100]
