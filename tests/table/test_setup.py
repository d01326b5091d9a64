import pytest

RATE = '[metrics.e]\nkind = "rate"\ndirection = "higher"\n'


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffcase,e\r\na,1.5\r\nb,2.5\r\n",
        "Results of May\n\n Case ;E;Note\nb;2,5;fine\n;;\na;1,5;\n",
        "case\tstatus\te\na\t OK \t1.5\nb\t\t25e-1",
        ',case,e\n0,"a","1.5"\n1,"b","2.5"\n',
    ],
)
def test_scores_read_the_same_however_they_were_saved(study, saved):
    study.write("pred/scores.csv", saved)

    assert study.values() == {"e": 2, "e_coverage": 1, "coverage": 1}


def test_pred_may_be_the_table_itself(study):
    assert study.values(pred=study.write("mine.tsv", "case\te\na\t7"))["e"] == 7


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("case,e a,1 b,2 a,3", " lines 2 and 4 are both case a, seed 0"),
        ("case,seed,e a,,1 a,0,1", " lines 2 and 3 are both case a, seed 0"),
        ("case,status,e a,ok,1 b,crashed,", " line 3: unknown status 'crashed'. Did you mean `crash`?"),
        ("case,e a,1 ,2", " line 3: `case` is empty"),
        ("case,f a,1", " line 1 has no column `e`"),
        ("case,e,E a,1,2", " line 1: columns 2 and 3 are both `e`"),
        ("name,e a,1", ": no header row has the column `case`"),
        ("case,e a,1 b,2,5", " line 3 has 3 cells"),
        ("case,e a,1 b,87%", " line 3: `e` is '87%'"),
        ("case;e a;1 b;1,234", " line 3: `e` is '1,234'"),
        ("case;e a;1.5 b;2,5", " line 3: `e` is '2,5'"),
        (
            "case,seed,e a,00,1",
            ": the results of 1 unscheduled trial are ignored, from line 2: case a (seed 00)",
        ),
    ],
)
def test_bad_scores_stop_the_run_with_file_and_line(study, refusal, lines, message):
    study.results(lines)

    assert f"pred/scores.csv{message}" in refusal()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("case a b a", " lines 2 and 4 are both case a"),
        ("case,seed,cluster a,0,x a,1,y", " lines 2 and 3 give case a the `cluster` 'x' and 'y'"),
        ("case,seed,group a,0,x a,1,", " lines 2 and 3 give case a the `group` 'x' and ''"),
        ("case,joint_type a,hinge", " line 2: unknown joint_type 'hinge'"),
        ("video a", ": no header row has the column `case`"),
    ],
)
def test_a_bad_manifest_stops_the_run_with_file_and_line(study, refusal, lines, message):
    study.schedule(lines)

    assert f"gt/manifest.csv{message}" in refusal()


@pytest.mark.parametrize(("lines", "message"), [("case a", "`group`"), ("case,group a,x b,", "line 3: `group`")])
def test_macro_needs_every_group(study, refusal, lines, message):
    study.declare('reducer = "macro"\nmetrics.e.kind = "error"')
    study.schedule(lines)

    assert message in refusal().partition("gt/manifest.csv")[2]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (f"{RATE}units = 'mm'", 4, "Did you mean `unit`?"),
        (f"reducer = 'median'\n{RATE}", 1, "'mean' or 'macro'"),
        ("\n[metrics.e]\nkind = 'rate'", 2, "needs direction"),
        ("\n[metrics.e]\nunit = 'mm'", 2, "`metrics.e.kind` is required"),
        (f"{RATE}range = [0, 100]", 4, 'use kind = "score"'),
        (f"{RATE.replace('rate', 'score')}range = [5, 1]", 4, "low below high"),
        (f"{RATE.replace('rate', 'score')}range = [0, inf]", 4, "finite"),
        (f"{RATE}[metrics.e_coverage]\nkind = 'error'", 4, "Rename"),
        (f"{RATE}[metrics.coverage]\nkind = 'error'", 4, "Rename"),
        (
            "metrics.a = { kind = 'error', column = 'e', unit = 'deg', where = { joint_type = 'revolute' } }\n"
            "metrics.b = { kind = 'error', column = 'e', unit = 'cm', where = { joint_type = 'prismatic' } }\n"
            "metrics.both = { kind = 'error', column = 'e' }",
            3,
            "depends on the joint type",
        ),
    ],
)
def test_a_bad_study_stops_the_run_with_file_and_line(study, refusal, text, line, cause):
    study.declare(text)

    assert cause in refusal().partition(f"gt/study.toml line {line}: ")[2]


@pytest.mark.parametrize(
    ("row", "advice"), [("b,ok,87.5", "range = [0, 100]"), ("b,crash,-1", "Correct the cell")], ids=["high", "low"]
)
def test_a_value_outside_its_range_stops_the_run(study, refusal, row, advice):
    study.declare(RATE)
    study.results(f"case,status,e a,ok,1 {row}")

    assert advice in refusal().partition(f"pred/scores.csv line 3: `e` is {row.rpartition(',')[2]}, but")[2]


def test_two_folders_cannot_score_one_trial(study, refusal):
    study.schedule("case,seed a,0 b,0")
    second = study.results("case,seed,e b,0,1", "two")

    assert "two/scores.csv line 2 are both predictions for b, seed 0" in refusal("--pred", second)


def test_seeds_within_folders_that_are_seeds_themselves_are_explained(study, refusal):
    second = study.results("case,seed,e a,1,1 a,2,1", "two")

    assert "two/scores.csv lines 2 and 3 are both case a.\nThe manifest has no seeds" in refusal("--pred", second)


@pytest.mark.parametrize("name", ["gt/manifest.csv", "gt/study.toml", "pred/scores.csv"])
def test_a_file_that_is_absent_or_not_utf8_is_named(study, refusal, name):
    path = study.root / name
    path.write_bytes(b"\x81" + path.read_bytes())
    assert "not UTF-8" in refusal().partition(name)[2]

    path.unlink()
    assert name in refusal()


def test_not_predicted_must_name_a_metric(study, refusal):
    study.write("pred/method.toml", 'not_predicted = ["eror"]')

    assert "`not_predicted` names 'eror'" in refusal()
