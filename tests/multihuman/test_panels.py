import json

import pytest
from PIL import Image
from viewer.drawn import drawn

import vitruv
from vitruv.digest import file_digest
from vitruv.harness.storing.folder import load_previews


def test_a_preview_boxes_each_face_and_holds_no_reference(photos, shared, tmp_path):
    expected = json.loads((shared / "photo_run/case.json").read_text())["matched_similarity"]

    run = vitruv.score("multihuman", **photos, out=tmp_path / "run")

    previews = load_previews(run)
    assert [panel.kind for panel in drawn(run, "0")] == [panel.kind for panel in previews["0"]]
    for line in map(json.loads, (run.path / "matches.jsonl").read_text().splitlines()):
        picture, *references, chart = previews[case := str(line["idx"])]
        with Image.open(next(photos["pred"].glob(f"{case}.*"))) as image:
            sides = image.size * 2
        assert chart.series[0].y == pytest.approx([100 * cosine for cosine in expected[case]], abs=0.3)
        assert [(r.kind, r.digest) for r in references] == [("restricted", file_digest(r.path)) for r in references]
        assert (len(references), len(picture.boxes)) == (len(expected[case]), len(line["boxes"]))
        for face, (box, corners) in enumerate(zip(picture.boxes, line["boxes"], strict=True)):
            assert box.corners == pytest.approx(
                [min(max(c / s, 0), 1) for c, s in zip(corners, sides, strict=True)], abs=1e-4
            )
            owner = f"ref {line['matches'].index(face) + 1}:" if face in line["matches"] else "surplus"
            assert (box.label.startswith(owner), box.is_right) == (True, owner != "surplus")


@pytest.fixture
def features(tmp_path):
    """Sample 0 has one face, nearer its second reference. Sample 1 is missing."""
    samples = [
        {
            "people": ["a", "b"],
            "prompt": "secret",
            "vlm_questions": ["secret"] * 2,
            "attributes": [[2, 1, 1], [3, 1, 1]],
        },
        {"people": ["b"], "prompt": "secret", "attributes": [[3, 1, 1]]},
    ]
    (tmp_path / "gt.json").write_text(json.dumps(samples))
    (pred := tmp_path / "pred").mkdir()
    (pred / "features.jsonl").write_text('{"idx": 0, "faces": [[3, 4]], "answers": "40"}')
    (pred / "references.jsonl").write_text('{"path": "a", "embedding": [1, 0]}\n{"path": "b", "embedding": [0, 1]}')
    return {"gt": tmp_path / "gt.json", "pred": pred, "out": tmp_path / "run"}


def bars(chart):
    return [dict(zip(series.x, series.y, strict=True)) for series in chart.series]


def test_features_alone_show_the_matches_the_answers_and_the_groups(features):
    run = vitruv.score("multihuman", **features)

    previews = load_previews(run)
    (identity, answers), (by_age, by_people) = previews["0"], previews[""]
    assert bars(identity) == [{"ref 1, no face left": 0, "ref 2": 80}, {"ref 1, no face left": 60, "ref 2": 80}]
    assert bars(answers) == [{"Q1": 50, "Q2": 10}]
    assert bars(by_age) == [{"age 2, n = 1": 0, "age 3, n = 2": value} for value in (0, 40)]
    assert run.metrics["multi_id_age_3"].value == pytest.approx(40)
    assert bars(by_people) == [{"1": 0, "2": 0}, {"1": 0, "2": 40}]
    assert "secret" not in repr(previews)


def test_without_references_only_counts_are_shown(features):
    previews = load_previews(vitruv.score("multihuman", **features, task=4))

    assert bars(previews["0"][0]) == [{"people asked for": 2, "faces found": 1}]
    assert [[series.name for series in chart.series] for chart in previews[""]] == [["count_accuracy"]] * 2
