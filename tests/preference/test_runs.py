import math

import pytest
from documents import blocks

import vitruv
from vitruv.harness.running.examples import write_example
from vitruv.protocols.study.preference import Preference

HEADER = "trial,participant,item,question,shown"


def test_the_example_of_the_page_gives_its_figures(study):
    study.declare(blocks("docs/preference.md", "toml")[0])
    for name, text in zip(("gt/manifest.csv", "pred/responses.csv"), blocks("docs/preference.md", "csv"), strict=True):
        study.write(name, text)
    run = study.score()

    values = [estimate.value for estimate in run.metrics.values()]
    assert values[:7] == pytest.approx([40, 20, 20, 62.5, 200 / 3, 100 / 3, 0.8])
    assert run.details["dropped_trials"] == {"excluded": 1, "method_not_shown": 1}
    assert {"Blinding: method names hidden.", "Ethics: not disclosed."} <= set(run.notes)
    assert not run.warnings


@pytest.mark.parametrize(("usual", "rare", "words"), [("ours", "a", "above chance"), ("a", "ours", "below chance")])
def test_a_clear_result_is_said_in_words(study, usual, rare, words):
    study.schedule(" ".join([HEADER, *(f"{n},p{n % 10},i{n // 10},real,ours|a" for n in range(100))]))
    study.results(" ".join(["trial,choice", *(f"{n},{usual if n % 7 else rare}" for n in range(100))]))
    assert any(note.startswith(f"Wins on real against a: {words}") for note in study.score().notes)


def test_a_choice_that_was_not_shown_is_unanswered_with_a_warning(study):
    study.results("trial,choice 1,Ours 2,ours 3,ours")
    run = study.score()
    assert (run.metrics["preference_rate"].value, run.counts["invalid"]) == (50, 1)
    assert "answers on line 4 are unscheduled" in run.warnings[0]
    assert "line 2: the choice 'Ours'" in run.warnings[1]


def test_a_tie_may_be_typed_in_any_letter_case(study):
    study.results("trial,choice 1,Tie 2,TIE")
    assert study.values()["tie_rate"] == 100


def test_a_mistyped_exclusion_is_warned_of(study):
    study.declare('method = "ours"\nprimary_question = "real"\nexcluded = ["P"]')
    assert "Entry 1 of `excluded` is no participant" in study.score().warnings[0]


def test_another_spelling_of_the_method_or_the_question_is_warned_of(study):
    study.schedule("trial,participant,item,question,shown 1,p,a,real,ours|b 2,p,b,real,Ours|b 3,p,c,Real.,ours|b")
    study.results("trial,choice 1,ours 2,b 3,b")
    method, question = study.score().warnings
    assert "also has 'Ours', which does not count as the study's `method`" in method
    assert "also has 'Real.'" in question


def test_a_key_typed_below_a_table_is_sent_back_above_it(study, cli):
    study.declare('method = "ours"\nprimary_question = "real"\n[disclosure]\nexcluded = ["p"]')
    assert "`excluded` belongs above the first table" in study.refusal(cli)


def test_several_files_of_responses_are_one_study(study, cli):
    second = study.results("trial,choice 2,ours", "second")
    assert "both predictions for 2" in study.refusal(cli, "--pred", second)
    study.results("trial,choice 1,ours")
    assert study.values(pred=[study.pred, second])["preference_rate"] == 100


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pred/responses.csv", "trial,choice 1,a 1,ours", "responses.csv lines 2 and 3 are both trial 1"),
        ("pred/responses.csv", "trial,answer 1,a", "`choice`"),
        ("pred/responses.csv", "trial,choice 01,a", "no prediction for any scheduled trial"),
        ("gt/manifest.csv", f"{HEADER} 1,p,x,real,ours|a 1,q,x,real,ours|a", "manifest.csv lines 2 and 3"),
        ("gt/manifest.csv", f"{HEADER} 1,,x,real,ours|a", "line 2: `participant` is empty"),
        *(("gt/manifest.csv", f"{HEADER} 1,p,x,real,{s}", "line 2: `shown`") for s in ("ours", "a|a", "a|", "a|tie")),
        ("gt/manifest.csv", f"{HEADER} 1,p,x,real,ours|a 2,p,x,real__a,ours|a", "would share their names"),
        ("gt/study.toml", 'method="our" primary_question="real"', "Did you mean `ours`?"),
        ("gt/study.toml", 'method="ours" primary_question="reel"', "Did you mean `real`?"),
        ("gt/study.toml", 'method="ours" primary_question="real" excluded=["p","q"]', "Check `excluded`"),
        ("gt/study.toml", 'method="ours" primary_question="real" [disclosure] blind="x"', "study.toml line 4"),
    ],
)
def test_a_bad_set_up_stops_the_run_with_its_place(study, cli, name, text, message):
    study.write(name, text.replace(" ", "\n"))
    assert message in study.refusal(cli)


def test_the_bars_of_the_report_are_the_rates(tmp_path, monkeypatch):
    panels, overview = [], Preference.overview
    monkeypatch.setattr(Preference, "overview", lambda *given: panels.extend(overview(*given)) or panels)
    write_example(Preference, tmp_path / "data", 200, {"pred": 1.2})
    run = vitruv.score("preference", gt=tmp_path / "data/gt", pred=tmp_path / "data/pred", out=tmp_path / "run")

    assert [len(panel.series[0].x) for panel in panels] == [2, 4]
    for panel in panels:
        wins = [run.metrics[f"preference_rate__{bar.replace(' against ', '__')}"].value for bar in panel.series[0].x]
        assert panel.series[0].y == pytest.approx(wins, abs=1e-3)
        assert list(map(sum, zip(*(line.y for line in panel.series), strict=True))) == pytest.approx(
            [100] * len(wins), abs=1e-2
        )


def test_a_run_grows_with_its_trials_and_not_with_its_questions_times_its_trials(study):
    rows = [f"{n},p{n % 7},i{n % 11},q{n % 5},ours|m{n // 5 % 10}" for n in range(500)]
    study.declare('method = "ours"\nprimary_question = "q0"')
    study.schedule(" ".join([HEADER, *rows]))
    study.results(" ".join(["trial,choice", *(f"{n},{'ours' if n % 3 else 'tie'}" for n in range(500))]))
    study.score(out=study.root / "run")

    run = vitruv.load(study.root / "run")

    # A trial has seven rates for its question and for its opponent, and the plain ones if it is the primary question.
    assert sum(len(column.values) for column in run.columns.held.values()) <= 7 * (2 * 500 + 100)
    wins = run.columns["preference_rate__q2__m3"].values
    expected = {n: 100 * bool(n % 3) for n in range(500) if n % 50 == 17}
    assert {n: value for n, value in enumerate(wins.tolist()) if not math.isnan(value)} == expected
    header = (study.root / "run/cases.csv").read_text().splitlines()[0].split(",")
    assert ("tie_rate__q2" in header, "tie_rate__q2__m3" in header) == (True, False)
