import pytest
from documents import blocks

import vitruv
from vitruv.errors import SetupError
from vitruv.harness.running.examples import write_example
from vitruv.protocols.study.physics import Physics

GOAL = '[[terminate]]\ncolumn = "h"\nbelow = 0.5\n[goal]\nprismatic_cm = 25\n'


def test_the_example_of_the_page_gives_its_figures(study):
    study.declare(blocks("docs/physics.md", "toml")[0])
    for name, text in zip(("gt/manifest.csv", "pred/steps.csv"), blocks("docs/physics.md", "csv"), strict=True):
        study.write(name, text)
    values = study.values()
    names = "full_horizon_success", "survival_rate", "outcome_success", "progress", "survival_rate_released"
    assert [values[name] for name in names] == pytest.approx([25, 25, 50, 50, 100])


def test_a_reason_names_the_step_the_cause_and_the_line(study):
    study.schedule("case,frames a,2 b,2 c,2 d,2 e,2")
    study.results("case,step,h a,0,1 a,1,0.25 b,0,nan c,0,1 d,0,1 d,1,1")
    study.write("pred/trials.csv", "case,status\nd,Crash\ne,timeout")
    assert [(trial.status, trial.reason) for trial in study.score().trials] == [
        ("terminated", "step 1 of 2: `h` is below 0.5 (steps.csv line 3)"),
        ("nan", "step 0 of 2: `h` is not a finite number (steps.csv line 4)"),
        ("terminated", "step 1 of 2 is not logged"),
        ("crash", "declared as crash"),
        ("timeout", "declared as timeout; no step is logged"),
    ]


def test_a_threshold_is_strict_to_the_last_bit(study):
    study.results("case,step,h a,0,0.5 a,1,0.5 b,0,0.5 b,1,0.49999999999999994")
    assert [trial.status for trial in study.score().trials] == ["ok", "terminated"]


def test_a_study_with_no_rule_says_what_survival_means(study):
    study.declare("")
    run = study.score()
    assert run.metrics["survival_rate"].value == 100
    assert "no `[[terminate]]` rule" in run.notes[0]


def test_a_flag_may_be_saved_as_true_and_false(study):
    study.results("case,step,h a,0,True a,1,TRUE b,0,true b,1,False")
    assert study.values()["progress"] == 75


def test_a_run_in_which_everything_crashed_scores_zero(study):
    study.results("case,step,h")
    study.write("pred/trials.csv", "case,status\na,crash")
    run = study.score()
    assert (run.metrics["full_horizon_success"].value, run.counts["crash"], run.counts["missing"]) == (0, 1, 1)


def test_a_kinematic_run_has_the_signature_of_a_simulated_one_and_no_success(study):
    study.declare(GOAL)
    study.schedule("case,frames,joint_type,q_goal a,1,prismatic,1")
    study.results("case,step,h,q,human_error a,0,1,1,0.5")
    study.write("plain/method.toml", "kinematic = true")
    simulated, kinematic = study.score(), study.score(pred=study.results("case,step,human_error a,0,0.25", "plain"))

    assert kinematic.signature == simulated.signature
    values = {name: estimate.value for name, estimate in kinematic.metrics.items() if estimate.value is not None}
    assert values == {"human_error": 25, "coverage": 1, "frame_coverage": 1}


@pytest.mark.parametrize("change", ["case,frames a,2 b,3", "case,frames,recon_error a,2,1 b,2,"])
def test_the_signature_follows_the_manifests_numbers(study, change):
    before = study.score().signature
    study.schedule(change)
    assert study.score().signature != before


def test_a_second_run_reuses_only_the_rollouts_that_are_unchanged(study):
    study.score(out=study.root / "run")
    study.results("case,step,h a,0,1 a,1,1 b,0,1 b,1,1")
    run = study.score(out=study.root / "run")
    assert (run.reused, run.metrics["survival_rate"].value) == (1, 100)


def test_each_pred_is_a_seed_where_the_manifest_has_none(study):
    second = study.results("case,seed,step,h a,7,0,1 a,7,1,1 b,7,0,1 b,7,1,1", "second")
    study.write("second/trials.csv", "case,status\na,crash")
    assert [t.status for t in study.score(pred=[study.pred, second]).trials] == ["ok", "crash", "terminated", "ok"]


@pytest.mark.parametrize(
    ("log", "warning"),
    [
        ("case,step,h a,0,1 z,x,1", "1 unscheduled trial"),
        ("case,step,h a,1,1 a,2,1", "no trial has a step 0"),
        ("case,step,h,human_error a,0,1,1e308 a,1,1,1e308", "too large"),
    ],
)
def test_a_doubtful_log_is_scored_with_a_warning(study, log, warning):
    study.results(log)
    assert warning in "".join(study.score().warnings)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pred/steps.csv", "case,step,h a,0,1 b,0,1 a,0,1", "steps.csv lines 2 and 4 are both step 0 of case a"),
        ("pred/steps.csv", "case,seed,step,h a,0,0,1" + " b,0,5,1" * 200 + " a,,0,1", "lines 2 and 203"),
        ("pred/steps.csv", "case,step,h a,0.5,1", "steps.csv line 2: `step` is 0.5"),
        ("pred/steps.csv", "case,step,h a,-1,1", "steps.csv line 2: `step` is -1"),
        ("pred/steps.csv", "case,step,h a,,1", "steps.csv line 2: `step` is not a number"),
        ("pred/steps.csv", "case,step,height a,0,1", "steps.csv line 1 has no column `h`"),
        ("pred/steps.csv", "case,step,h A,0,1", "from line 2: case A (seed 0)"),
        ("pred/trials.csv", "case,status a,crashed", "trials.csv line 2: unknown status"),
        ("pred/trials.csv", "case,status a,ok a,crash", "trials.csv lines 2 and 3"),
        ("gt/manifest.csv", "case a", "`frames`"),
        ("gt/manifest.csv", "case,frames a,0", "manifest.csv line 2: `frames` is '0'"),
        ("gt/manifest.csv", "case,frames a,1.5", "manifest.csv line 2: `frames` is '1.5'"),
        ("gt/manifest.csv", "case,frames a,9e7 b,9e7", "the limit is 100,000,000"),
        ("gt/manifest.csv", "case,seed,frames a,0,2 a,1,3", "lines 2 and 3 give case a the `frames`"),
        ("gt/manifest.csv", "case,frames,q_goal a,2,1", "line 2: `q_goal` is '1', but there is no `joint_type`"),
        ("gt/manifest.csv", "case,frames,joint_type,q_goal a,2,revolute,1", "has no `revolute_deg`"),
        ("gt/manifest.csv", "case,frames,joint_type,q_goal a,2,prismatic,open", "which is not a number"),
        ("gt/manifest.csv", "case,frames,joint_type,q_goal a,2,prismatic,1", "steps.csv line 1 has no column `q`"),
        ("gt/study.toml", '[[terminate]] column="h"', "either `above` or `below`"),
        ("gt/study.toml", '[[terminate]] column="h" above=nan', "study.toml line 3"),
        ("gt/study.toml", '[[terminate]] column="h" above=1 steps=0', "study.toml line 4"),
        ("gt/study.toml", '[[terminate]] column="h" above=1 step=2', "Did you mean `steps`?"),
        ("gt/study.toml", '[[terminate]] column="h" above=1 [[terminate]] column="h" above="x"', "study.toml line 6"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_set_up_stops_the_run_with_its_place(study, cli, name, text, message):
    study.declare(GOAL)
    study.write(name, text.replace(" ", "\n"))
    assert message in study.refusal(cli)


@pytest.mark.parametrize(("rules", "column"), [("[goal]\nrevolute_deg = 1", "target"), ("", "q_goal")])
def test_half_a_goal_does_not_silently_turn_success_into_survival(study, rules, column):
    study.declare(rules)
    study.schedule(f"case,frames,joint_type,{column} a,2,revolute,1 b,2,revolute,1")
    assert "`full_horizon_success` is survival alone" in study.score().warnings[-1]


def test_a_log_is_not_read_apart_from_its_declared_crashes(study):
    with pytest.raises(SetupError, match="Give its folder"):
        study.score(pred=study.pred / "steps.csv")


def test_one_trial_in_two_folders_is_refused(study, cli):
    study.schedule("case,seed,frames a,0,2")
    second = study.results("case,seed,step,h a,0,1,1", "second")
    assert "second/steps.csv line 2 are both predictions for a, seed 0" in study.refusal(cli, "--pred", second)


def test_the_report_shows_the_joint_the_errors_and_error_against_success(study, monkeypatch):
    panels = []
    for name in ("preview", "overview"):
        shown = getattr(Physics, name)
        monkeypatch.setattr(Physics, name, lambda *given, shown=shown: panels.extend(found := shown(*given)) or found)
    study.declare(GOAL)
    study.schedule("case,frames,joint_type,q_goal,recon_error a,3,prismatic,1,7 b,2,,,4")
    study.results("case,step,h,q,q_ref,object_error a,0,1,0.1,0.2,0.01 a,1,0,0.3,0.4,0.02")
    study.score(out=study.root / "run")

    series = {line.name: (line.x, line.y) for panel in panels for line in panel.series}
    assert series["q"] == ([0, 1, 2], [10, 30, None])
    assert series["object_error"] == ([0, 1, 2], [1, 2, None])
    assert series["end of the valid prefix"][0] == [1, 1]
    assert series["cases"] == ([4, 7], [0, 0])


def test_larger_errors_in_the_example_succeed_less(tmp_path):
    write_example(Physics, tmp_path, 40, {"good": 1, "bad": 1.5})
    good, bad = (vitruv.score("physics", gt=tmp_path / "gt", pred=tmp_path / name) for name in ("good", "bad"))
    assert None not in [estimate.value for estimate in bad.metrics.values()]
    assert good.metrics["full_horizon_success"].value > bad.metrics["full_horizon_success"].value


def logs(**lengths):
    return " ".join(["case,step,h", *(f"{case},{step},1" for case, count in lengths.items() for step in range(count))])


@pytest.mark.parametrize("lengths", [{"a": 40, "b": 40}, {"a": 39, "b": 41, "c": 40}])
def test_logs_at_twice_the_rate_stop_the_run(study, cli, lengths):
    study.schedule("case,frames a,20 b,20 c,20")
    study.results(logs(**lengths))
    assert "logged at 2 times the rate" in study.refusal(cli)


@pytest.mark.parametrize(
    ("lengths", "warning"),
    [({"a": 21, "b": 20}, "1 rollout went on past the horizon"), ({"a": 40, "b": 27, "c": 9}, "at 2 times the rate")],
)
def test_any_other_surplus_is_warned_of(study, lengths, warning):
    study.schedule("case,frames a,20 b,20 c,20")
    study.results(logs(**lengths))
    assert [warning in found for found in study.score().warnings] == [True]


def test_a_negative_distance_ends_the_prefix(study):
    study.results("case,step,h,human_error a,0,1,0.1 a,1,1,-1 b,0,1,0.3 b,1,1,0.3")
    run = study.score()
    assert (run.trials[0].status, run.metrics["human_error"].value) == ("invalid", pytest.approx(20))
    assert "`human_error` is negative" in run.trials[0].reason


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("pred/trial.csv", "case,status a,ok", "`trial.csv` is ignored. If it is meant as `trials.csv`"),
        ("pred/steps.csv", "case,step,h,status a,0,1,running", "Declare crashes and timeouts in trials.csv"),
        ("pred/steps.csv", "case,step,h,human_errors a,0,1,1", "If it is meant as `human_error`"),
        ("gt/manifest.csv", "case,frames,cluster_id a,2,x b,2,y", "If it is meant as `cluster`"),
    ],
)
def test_what_would_be_ignored_under_a_near_name_is_named(study, name, text, warning):
    study.write(name, text.replace(" ", "\n"))
    assert [warning in found for found in study.score().warnings] == [True]


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("pred/Trial.csv", "case,status a,crash", "Rename it to `trials.csv`"),
        ("pred/steps.csv", "case,step,h,status a,0,1,ok a,1,1,Crash", "Declare crashes and timeouts in trials.csv"),
        ("gt/manifest.csv", "case,frames,cluster_id a,2,x b,2,x", "Rename it to `cluster`"),
        ("gt/manifest.csv", "case,frames,joint_type,q_goals a,2,revolute,1", "Rename it to `q_goal`"),
        ("gt/manifest.csv", "case,frames,random_seed a,2,0 a,2,1", "If it is meant as `seed`"),
    ],
)
def test_a_near_name_that_would_change_a_figure_stops_the_run(study, cli, name, text, advice):
    study.declare('[[terminate]]\ncolumn = "h"\nbelow = 0.5\n[goal]\nrevolute_deg = 5\n')
    study.write(name, text.replace(" ", "\n"))
    assert advice in study.refusal(cli)


@pytest.mark.parametrize("is_table", [True, False])
def test_logs_at_twice_the_rate_leave_an_earlier_run_whole(study, cli, is_table):
    first = study.score(out=study.root / "run")
    study.results(logs(a=4, b=4))
    if not is_table:
        (study.pred / "steps.csv").unlink()
        vitruv.save("physics", study.pred, "a", h=[1, 1, 1, 1])
    assert "2 times the rate" in study.refusal(cli, "--out", study.root / "run")
    assert vitruv.load(study.root / "run").metrics == first.metrics


def test_a_saved_rollout_cannot_hide_an_error_that_others_have(study):
    vitruv.save("physics", study.root / "saved", "a", h=[1, 1], human_error=[0.1, 0.1])
    vitruv.save("physics", study.root / "saved", "b", h=[1, 1])
    assert [trial.status for trial in study.score(pred=study.root / "saved").trials] == ["ok", "nan"]


def test_a_rule_whose_column_no_saved_rollout_has_stops_the_run(study):
    vitruv.save("physics", study.root / "saved", "a", height=[1, 1])
    with pytest.raises(SetupError, match="No rollout has `h`; they have height"):
        study.score(pred=study.root / "saved")


def test_rollouts_from_memory_give_the_run_of_their_files_and_of_their_table(study):
    study.schedule("case,seed,frames a,0,2 a,1,2 b,0,2 b,1,2")
    study.results("case,seed,step,h,human_error a,0,0,1,0.5 a,0,1,1,0.25 a,1,0,1,1 a,1,1,0,1")
    study.write("pred/trials.csv", "case,seed,status\nb,0,crash")
    rollouts = {
        ("a", 0): {"h": [1, 1], "human_error": [0.5, 0.25]},
        ("a", 1): {"h": [1, 0], "human_error": [1, 1]},
        ("b", 0): {"status": "crash"},
    }
    for (case, seed), columns in rollouts.items():
        vitruv.save("physics", study.root / "saved", case, seed=seed, **columns)
    table, saved = study.score(), study.score(pred=study.root / "saved")
    assert (table.metrics, table.signature) == (saved.metrics, saved.signature)

    with vitruv.Evaluator("physics", gt=study.gt) as evaluator:
        for _ in range(2):
            evaluator.reset()
            for (case, seed), columns in rollouts.items():
                evaluator.add(case, seed=seed, **columns)
            run = evaluator.result()
            assert (run.metrics, run.signature, run.trials) == (saved.metrics, saved.signature, saved.trials)
        with pytest.raises(SetupError, match="it has no `h`"):
            evaluator.add("b", seed=1, height=[1, 1])


def test_falling_early_is_not_a_better_tracking_error(study, cli):
    study.schedule(" ".join(["case,frames", *(f"c{case},10" for case in range(12))]))
    for name, fall in (("full", 10), ("early", 2)):
        rows = [f"c{c},{s},{int(s < fall)},{(2 + s) * (1 + c / 12) / 100}" for c in range(12) for s in range(10)]
        study.score(pred=study.results(" ".join(["case,step,h,human_error", *rows]), name), out=study.root / f"r{name}")
    text = cli("compare", study.root / "rfull", study.root / "rearly", "--metric", "human_error").out
    assert "not resolved" in text
    assert "could undo that" in " ".join(text.split())
