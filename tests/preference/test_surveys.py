"""Exports with a row for each participant, and what a run may keep of the participants."""

import pytest

STUDY = 'method = "ours"\nprimary_question = "real"\npositions = ["Left", "Right"]\nties = ["No preference"]\n'
AL, BO, CY = "al@uni.example", "bo@uni.example", "cy@uni.example"
EXPORTS = {
    "Google Forms": f"Timestamp,Email Address,Q1,Q2\n1/2 10:00,{AL},Left,Left\n1/2 10:01,{BO},no preference,Right\n",
    "MTurk": f"HITId,WorkerId,Answer.q1,Answer.q2\nh,{BO},tie,\nh,{AL},ours,b\ng,{BO},,Right\n",
    "MTurk's radio buttons": (
        "WorkerId,Answer.q1.left,Answer.q1.tie,Answer.q2.left,Answer.q2.right,Approve\n"
        f"{AL},true,false,true,false\n{BO},false,TRUE,false,true\n"
    ),
    "Qualtrics": (
        "StartDate\tResponseId\tQ1\tQ2\nStart Date\tResponse ID\tWhich door?\tWhich lid?\n"
        '"{""ImportId"":""a""}"\tx\tx\tx\n'
        f"1\t{AL}\tLeft\tLeft\n2\t{BO}\tNo preference\tRight\n"
    ).encode("utf-16"),
}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("is_one_form", [True, False])
def test_an_export_counts_those_who_did_not_answer(study, export, is_one_form):
    study.declare(STUDY)
    form = ["Q1,door,real,ours|b", "Q2,lid,real,b|ours"]
    if is_one_form:
        study.schedule(" ".join(["column,item,question,shown", *form]))
        study.write("gt/participants.csv", f"participant\n{CY}\n{AL}\n{BO}\n")
    else:
        rows = [f"{person},{row}" for person in (AL, BO, CY) for row in form]
        study.schedule(" ".join(["participant,column,item,question,shown", *rows]))
    study.write("pred/responses.csv", EXPORTS[export])

    run = study.score()

    rates = [run.metrics[name].value for name in ("preference_rate", "tie_rate", "loss_rate", "coverage")]
    assert rates == pytest.approx([200 / 6, 100 / 6, 100 / 6, 4 / 6])
    assert not run.warnings


def test_mturk_may_have_a_row_for_each_item_and_one_column_for_all(study):
    study.declare(STUDY)
    rows = "1,A1,c,1.png,real,ours|b 2,A1,c,2.png,real,b|ours 3,A2,c,1.png,real,b|ours 4,A2,c,2.png,real,b|ours"
    study.schedule(f"trial,participant,column,item,question,shown {rows}")
    answers = "A1,x,2.png,Left A1,x,1.png,Left A2,x,1.png,Right"
    study.results(f"WorkerId,Input.label,Input.file,Answer.c,Approve,Reject {answers}")
    assert [study.values()[name] for name in ("preference_rate", "loss_rate", "coverage")] == [50, 25, 0.75]


@pytest.mark.parametrize(
    "export",
    ["Timestamp,Q1 0:06:16,ours 0:06:16,b", "StartDate,ResponseId,Q1 Anfang,Antwort-ID,Welche? 1,R_a,ours 2,R_b,b"],
    ids=["two people in one second", "Qualtrics without its row of ids"],
)
def test_a_copy_of_the_export_lists_exactly_its_people(study, export):
    study.schedule("column,item,question,shown Q1,door,real,ours|b")
    study.write("gt/participants.csv", export.replace(" ", "\n"))
    study.results(export)
    assert [study.values()[name] for name in ("preference_rate", "coverage")] == [50, 1]


def test_a_column_named_for_its_item_needs_no_declaring(study):
    study.schedule("trial,participant,item,question,shown 1,p,door,real,ours|b 2,p,lid,real,ours|b")
    study.results("participant,Door,lid_real p,ours,b")
    assert study.values()["preference_rate"] == 50


def test_a_second_submission_is_refused(study, cli):
    study.schedule("trial,participant,item,question,shown 1,p,door,real,ours|b")
    study.results("participant,door p,b p,ours")
    assert "line 2 and pred/responses.csv line 3 are both" in study.refusal(cli)


def test_nothing_in_a_run_or_its_report_depends_on_who_took_part(study, cli):
    def scored(people, name):
        al, bo, cy, absent, stranger = people
        study.declare(f'method = "ours"\nprimary_question = "real"\nexcluded = ["{cy}", "{absent}"]')
        rows = [f"{at}_{person},{person},i{at % 2},real,ours|b" for at, person in enumerate([al, al, bo, bo, cy])]
        study.schedule(" ".join(["trial,participant,item,question,shown", *rows]))
        study.results(f"trial,choice 0_{al},ours 1_{al},b 2_{bo},ours 9_{stranger},b")
        run = study.score(out=study.root / name, name="ours")
        assert cli("report", study.root / name, "--out", study.root / name / "report.html").code == 0
        assert not any(b"uni.example" in path.read_bytes() for path in (study.root / name).iterdir())
        return run

    first = scored([f"{letter}@uni.example" for letter in "abcde"], "first")
    second = scored([f"{letter}{letter}@uni.example" for letter in "zyxwv"], "second")
    assert first == second
    assert [trial.cluster for trial in first.trials] == ["participant 1"] * 2 + ["participant 2"] * 2


def test_losses_have_no_direction_since_missing_answers_lower_them(study):
    assert {estimate.direction for name, estimate in study.score().metrics.items() if "loss" in name} == {None}
