import pandas as pd
import pytest

STUDY = '[metrics.e]\nkind = "error"\nunit = "mm"\ndirection = "lower"\n'


@pytest.fixture
def study(study):
    study.declare(STUDY)
    study.schedule("case,seed a,0 a,1 b,0")
    study.results("case,seed,e a,0,1 a,1,3 b,0,6")
    return study


@pytest.mark.parametrize(("suffix", "write"), [("xlsx", pd.DataFrame.to_excel), ("parquet", pd.DataFrame.to_parquet)])
def test_workbooks_and_parquet_give_the_run_of_the_csv(study, suffix, write):
    expected = study.score()
    for path in (study.gt / "manifest.csv", study.pred / "scores.csv"):
        write(pd.read_csv(path).astype({"seed": float}), path.with_suffix(f".{suffix}"))
        path.unlink()
    assert study.score() == expected


def test_a_second_table_beside_the_one_that_is_read_is_named(study):
    study.write("pred/scores.xlsx", "newer")
    assert "scores.xlsx is ignored, because scores.csv is beside it" in study.score().warnings[0]


def test_rows_of_totals_are_no_cases(study):
    study.schedule("case,seed,frames a,0,5 a,1,5 b,0,5 Total,1,15")
    study.results("case,seed,e a,0.0,1 a,1.000e+00,3 b,0.0,6 Mean,,3.3")
    run = study.score()
    assert (run.metrics["e"].value, run.metrics["coverage"].value) == (4, 1)
    assert ["line 5 holds totals" in warning for warning in run.warnings] == [True, True]


@pytest.mark.parametrize(
    ("scores", "warning"),
    [
        ("case,seed,e,run_status a,0,1,ok", "`run_status` is ignored. If it is meant as `status`"),
        ("case,seed,e a,0,1 b,0,-1 ", "line 3: `e` is -1, but a distance or an angle is never negative"),
        ("case,seed,e a,0,120.5 a,1,130.5 b,0,14", "line 4 looks cut short"),
    ],
)
def test_a_likely_slip_is_scored_and_named(study, scores, warning):
    study.results(scores)
    assert [warning in found for found in study.score().warnings] == [True]


@pytest.mark.parametrize(
    ("placeholder", "least", "more", "is_doubted"),
    [(-1, 20, "", True), (0, 20, "", True), (0, 0.1, "", False), (0, 20, ", range = [0, 500]", False)],
)
def test_a_number_that_stands_for_a_failure_blocks_verdicts(study, placeholder, least, more, is_doubted):
    study.declare(f'metrics.e = {{ kind = "error", direction = "lower", unit = "mm"{more} }}')
    study.schedule("case " + " ".join(f"c{case}" for case in range(20)))
    study.results("case,e " + " ".join(f"c{case},{placeholder if case > 15 else least + case}" for case in range(20)))
    assert bool(study.score().doubts) == is_doubted


@pytest.mark.parametrize("word", ["timeout", "Failed"])
def test_failures_under_a_near_name_stop_the_run(study, cli, word):
    study.results(f"case,seed,e,run_status a,0,1,ok b,0,1,{word}")
    assert "`run_status` would be ignored, but it declares failures" in study.refusal(cli)


def test_clusters_under_a_near_name_stop_the_run(study, cli):
    assert "Rename it to `cluster`" in study.refusal(cli, "--manifest", study.write("m.csv", "case,clusters\na,x\nb,x"))


@pytest.mark.parametrize("totals", ["Total,20", "total,20", "Mean,10"])
def test_a_manifest_may_end_in_totals(study, totals):
    run = study.score(manifest=study.write("m.csv", f"case,frames\na,10\nb,10\n{totals}\n"))
    assert {trial.case for trial in run.trials} == {"a", "b"}


def test_a_declared_range_allows_a_signed_distance_and_a_label_changes_no_signature(study):
    study.results("case,seed,e a,0,-1")
    study.declare(STUDY + "range = [-inf, inf]\n")
    plain = study.score()
    study.declare(STUDY + 'range = [-inf, inf]\nlabel = "MPJPE"\n')
    assert (plain.warnings, plain.signature) == ([], study.score().signature)


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("pred/methods.toml", 'name = "Ours"', "If it is meant as `method.toml`"),
        ("pred/method.toml", '[settings]\nepoch = 4\nprivileges = ["gt_cad"]', "`privileges` stands under [settings]"),
        ("subset.csv", "case,clusters\na,x\nb,y\n", "If it is meant as `cluster`"),
    ],
)
def test_a_disclosure_or_a_cluster_that_would_be_lost_is_named(study, name, text, warning):
    path = study.write(name, text)
    run = study.score(manifest=path) if name == "subset.csv" else study.score()
    assert [warning in found for found in run.warnings] == [True]


def test_a_case_with_a_seed_like_the_others_may_be_called_mean(study):
    study.schedule("case,seed a,0 mean,0")
    study.results("case,e a,1 mean,3")
    assert (study.values()["e"], study.score().warnings) == (2, [])


def test_a_pasted_no_break_space_is_named(study, cli):
    study.declare(STUDY.replace("= ", "=\xa0"))
    assert "no-break spaces" in study.refusal(cli)


def test_each_group_has_its_figure_under_a_plain_mean(study):
    study.schedule("case,group a,x b,y c,y")
    study.results("case,e a,1 b,3 c,8")
    estimate = study.score().metrics["e"]
    assert (estimate.value, estimate.groups["x"].value, estimate.groups["y"].value) == (4, 1, 5.5)
