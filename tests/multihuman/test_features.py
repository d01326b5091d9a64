import json

import numpy as np
import pytest
from scipy import stats

import vitruv

REFERENCES = {"a": [1, 0, 0], "b": [0, 2, 0], "c": [0, 0, 3]}
SAMPLES = [
    {"people": ["a"], "prompt": "one", "vlm_questions": ["q"], "attributes": [[2, 1, 1]]},
    {"people": ["a", "b"], "prompt": "two", "vlm_questions": ["q"], "attributes": [[2, 1, 1], [3, 1, 2]]},
    {"people": ["b", "c"], "prompt": "two", "vlm_questions": ["q"] * 3, "attributes": [[3, 1, 2], [3, 1, 1]]},
]
RECORDS = [
    {"idx": 0, "faces": [[3, 4, 0]], "hps": 0.3, "answers": "9"},
    {"idx": 1, "faces": [[0, 5, 0]], "hps": 0.2, "answers": "4"},
    {"idx": 2, "faces": [[0, 0, 1], [3, 4, 0]], "hps": 0.1, "answers": "9 0 0"},
]


@pytest.fixture
def score(tmp_path):
    def lines(rows):
        return "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)

    def call(records=RECORDS, samples=SAMPLES, references=REFERENCES, **options):
        (tmp_path / "pred").mkdir(exist_ok=True)
        (tmp_path / "set.json").write_text(json.dumps(samples))
        (tmp_path / "pred/features.jsonl").write_text(lines(records), "utf-8-sig", newline="\r\n")
        (tmp_path / "pred/references.jsonl").unlink(missing_ok=True)
        if references:
            pairs = references.items() if isinstance(references, dict) else references
            (tmp_path / "pred/references.jsonl").write_text(lines({"path": k, "embedding": v} for k, v in pairs))
        return vitruv.score("multihuman", gt=tmp_path / "set.json", pred=tmp_path / "pred", num_simple=2, **options)

    return call


def assert_values(run, **expected):
    assert {name: run.metrics[name].value for name in expected} == pytest.approx(expected)


def test_every_kind_of_metric_by_hand(score):
    identity, action = (60 + 50 + 90) / 3, (75 + 40) / 2

    run = score()

    assert_values(run, count_accuracy=200 / 3, multi_id=identity, hps=20, coverage=1, action_coverage=1)
    assert_values(run, action_simple=75, action_complex=40, action_complex_released=100)
    assert_values(run, unified=(identity * ((20 + action + 200 / 3) / 3) ** 2) ** (1 / 3))
    assert_values(run, multi_id_people_2=70, hps_simple=25, count_accuracy_complex=100)
    assert_values(run, multi_id_age_2=30, multi_id_age_3=280 / 3, multi_id_gender_2=90)
    assert_values(run, count_accuracy_age_2=50, count_accuracy_age_3=200 / 3)
    assert (run.metrics["multi_id"].interval.clusters, run.metrics["multi_id"].groups["2"].value) == (2, 70)


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"idx": 9}, "missing"),
        ({"faces": None}, "invalid"),
        ({"faces": [[1, 0]]}, "invalid"),
        ({"faces": [[1, 0, "0"]]}, "invalid"),
        ({"faces": [[1, 0, 0]] * 1001}, "invalid"),
        ({"faces": [[1, 0, None]]}, "nan"),
        ({"faces": [[1, 0, float("nan")]]}, "nan"),
        ({"faces": [[1, 0, 10**400]]}, "nan"),
        ({"hps": None}, "nan"),
        ({"hps": float("inf")}, "nan"),
        ({"hps": "0.1"}, "invalid"),
    ],
)
def test_a_failed_sample_scores_zero_and_leaves_only_the_released_figures(score, change, status):
    run = score([*RECORDS[:2], RECORDS[2] | change])

    assert [(trial.case, trial.status) for trial in run.failed] == [("2", status)]
    assert_values(run, count_accuracy=100 / 3, multi_id=110 / 3, hps=50 / 3, action_complex=0, action_coverage=2 / 5)
    assert_values(
        run, multi_id_age_3=100 / 3, count_accuracy_released=50, hps_released=25, action_complex_released=None
    )


def test_the_interval_of_unified_is_the_jackknife_over_prompts(score):
    generator = np.random.default_rng(0)
    samples = [SAMPLES[0] | {"prompt": str(index)} for index in range(8)]
    records = [
        {"idx": index, "faces": [[1, *generator.random(2)]], "hps": generator.random(), "answers": "049"[index % 3]}
        for index in range(8)
    ]

    def unified(kept):
        identity = np.mean([1 / np.linalg.norm(record["faces"]) for record in kept])
        splits = [[(1 + int(r["answers"])) / 10 for r in kept if (r["idx"] < 2) == simple] for simple in (True, False)]
        alignment = np.mean([record["hps"] for record in kept]) + np.mean([np.mean(split) for split in splits]) + 1
        return 100 * np.cbrt(identity * (alignment / 3) ** 2)

    shifts = np.array([unified(records[:index] + records[index + 1 :]) for index in range(8)]) - unified(records)
    half = stats.t.ppf(0.975, 7) * np.sqrt(7 / 8 * np.sum(shifts**2))

    interval = score(records, samples).metrics["unified"].interval

    assert (interval.low, interval.high) == pytest.approx((unified(records) - half, unified(records) + half))


@pytest.mark.parametrize("change", [{"judge_error": "HTTP 500"}, {"answers": 949}, {"answers": [9, 4, 9]}])
def test_a_judges_failure_is_never_a_score(score, change):
    run = score([*RECORDS[:2], RECORDS[2] | change])

    assert_values(run, action_simple=None, action_complex_released=None, action_coverage=None, unified=None, hps=20)
    assert "judge_error" in run.warnings[0]


def test_a_prompt_is_the_same_however_its_spaces_and_accents_are_typed(score):
    def with_prompts(*prompts):
        return score(samples=[sample | {"prompt": prompt} for sample, prompt in zip(SAMPLES, prompts, strict=True)])

    clean, typed = with_prompts("x", *["a caf\xe9"] * 2), with_prompts("x", "a\xa0caf\xe9", "a  cafe\u0301")

    assert (typed.signature, typed.metrics["hps"].interval.clusters) == (clean.signature, 2)


def test_a_data_frames_nan_is_an_absent_key(score):
    run = score([*RECORDS[:2], RECORDS[2] | dict.fromkeys(("answers", "judge_error"), float("nan"))])

    assert_values(run, judge_fault_rate=3 / 5, action_simple_released=75)
    assert "judge_error" not in run.warnings[0]


@pytest.mark.parametrize("key", ["hps", "answers"])
def test_a_seed_that_was_never_measured_does_not_score_zero(score, tmp_path, key):
    score([{name: value for name, value in record.items() if name != key} for record in RECORDS])
    other = (tmp_path / "pred").rename(tmp_path / "other")
    score()

    with pytest.raises(vitruv.SetupError, match=f"other.features.jsonl has `{key}`"):
        vitruv.score("multihuman", gt=tmp_path / "set.json", pred=[tmp_path / "pred", other])


def test_the_references_of_every_seed_are_in_the_signature(score, tmp_path):
    for name, references in (("changed", REFERENCES | {"a": [1, 1, 0]}), ("same", REFERENCES)):
        score(references=references)
        (tmp_path / "pred").rename(tmp_path / name)
    alone = score().signature

    changed, same = (
        vitruv.score("multihuman", gt=tmp_path / "set.json", pred=[tmp_path / "pred", tmp_path / name], num_simple=2)
        for name in ("changed", "same")
    )

    assert changed.signature != same.signature == alone


def test_an_identity_that_is_not_predicted_has_no_bias_figures(score, tmp_path):
    (tmp_path / "method.toml").write_text('not_predicted = ["multi_id"]')

    assert_values(score(method_info=tmp_path / "method.toml"), multi_id=None, multi_id_age_2=None, hps=20)


def test_a_set_of_ones_own_needs_only_people_and_prompts(score):
    people = [f"faces\\{index}.jpg" for index in range(12)]
    references = {name.replace("\\", "/"): row for name, row in zip(people, np.eye(12).tolist(), strict=True)}

    run = score([{"idx": "0", "faces": np.eye(12)[:2:-1].tolist()}], [{"People": people, "prompt": "x"}], references)

    assert_values(run, multi_id=75, multi_id_people_12=75, count_accuracy=0, hps=None, action_simple=None, unified=None)


@pytest.mark.parametrize("options", [{"references": None}, {"task": 4}])
def test_task_4_counts_faces_and_has_no_identity(score, options):
    run = score([record | {"faces": [[]]} for record in RECORDS], **options)

    assert_values(run, count_accuracy=100 / 3, hps=20, multi_id=None, unified=None, coverage=1)
    assert "task:4" in run.signature


def test_other_references_are_another_measurement_unless_they_are_the_methods_own(score):
    other = REFERENCES | {"a": [1, 1, 0]}
    renamed = [sample | {"people": [f"mine/{name}" for name in sample["people"]]} for sample in SAMPLES]

    assert score().signature != score(references=other).signature
    assert (
        score(task=3).signature == score(RECORDS, renamed, {f"mine/{k}": v for k, v in other.items()}, task=3).signature
    )
    assert len({score(task=task).signature for task in (1, 2, 3, 4)}) == 4


def test_a_resumed_run_follows_changed_features_and_references(score, tmp_path):
    score(out=tmp_path / "run")

    run = score(
        [RECORDS[0] | {"hps": 0.6}, *RECORDS[1:]],
        references=REFERENCES | {"a": [3, 4, 0]},
        out=tmp_path / "run",
        replace=True,
    )

    assert_values(run, hps=30, multi_id_people_1=100)
    assert json.loads((run.path / "matches.jsonl").read_text().splitlines()[2])["matches"] == [1, 0]


def test_a_misspelt_key_or_file_is_named(score, tmp_path):
    (tmp_path / "pred").mkdir()
    (tmp_path / "pred/reference.jsonl").write_text("{}")
    samples = [{key.removesuffix("s") if "vlm" in key else key: v for key, v in s.items()} for s in SAMPLES]

    run = score([{"idx": 0, "faces": [], "answer": "9"}], samples, references=None)

    for meant in ("`answers`", "`references.jsonl`", "`vlm_questions`"):
        assert any(f"meant as {meant}" in warning for warning in run.warnings)


def test_ids_that_are_one_too_high_are_named_even_if_the_last_is_absent(cli, tmp_path):
    cli("example", "multihuman", tmp_path)
    options, path = {"gt": tmp_path / "gt", "pred": tmp_path / "pred"}, tmp_path / "pred/features.jsonl"
    assert not vitruv.score("multihuman", **options).warnings

    records = list(map(json.loads, path.read_text().splitlines()))[:-1]
    path.write_text("\n".join(json.dumps(record | {"idx": record["idx"] + 1}) for record in records))

    assert any("if each id were one lower" in warning for warning in vitruv.score("multihuman", **options).warnings)


def test_stray_lines_are_skipped_with_a_warning(score):
    run = score(["", "done!", "[" * 5000, {"idx": -1}, {"idx": True}, *RECORDS[::-1]])

    assert run.metrics == score().metrics
    assert ["line 2, 3" in run.warnings[0], "line 4, 5" in run.warnings[1]] == [True, True]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"records": [*RECORDS, RECORDS[0]]}, "lines 1 and 4 are both sample 0"),
        ({"records": [RECORDS[0] | {"hps": 27.1}]}, "line 1: `hps` is 27.1"),
        ({"records": ["nothing"]}, "no prediction"),
        ({"references": {"a": [1, 0, 0]}}, "lacks b, c"),
        ({"references": REFERENCES | {"c": [0, 0, None]}}, "line 3 is 'c'.*not finite"),
        ({"references": REFERENCES | {"c": [0, 1]}}, "line 3 is 'c'.*3 numbers"),
        ({"references": [*REFERENCES.items(), ("a", [0, 1, 0])]}, "line 4 gives 'a' a second"),
        ({"samples": {"people": []}}, "JSON list"),
        ({"samples": [{"people": [], "prompt": ""}]}, "sample 0: `people`"),
        ({"samples": [SAMPLES[0], {"people": ["a"]}]}, "sample 1: `prompt` is required"),
        ({"samples": [SAMPLES[1] | {"attributes": [[1, 1, 1]]}]}, "1 `attributes` for 2"),
        ({"judge": "http://127.0.0.1:1/v1", "judge_model": "m"}, "Leave out --judge"),
        ({"judge": "http://127.0.0.1:1/v1"}, "needs --judge-model"),
        ({"judge": "localhost:8000", "judge_model": "m"}, "base URL"),
        ({"device": "tpu"}, "cuda:N"),
    ],
)
def test_bad_input_that_is_not_the_generators_fault_stops_the_run(score, inputs, message):
    with pytest.raises(vitruv.SetupError, match=message):
        score(**inputs)


@pytest.mark.parametrize("url", ["https://me:secret@127.0.0.1/v1", "https://127.0.0.1/v1?key=secret"])
def test_a_key_in_the_url_is_refused_and_not_repeated(score, url):
    with pytest.raises(vitruv.SetupError, match="VITRUV_JUDGE_KEY") as caught:
        score(judge=url, judge_model="m")

    assert "secret" not in str(caught.value)
