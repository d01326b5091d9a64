import json

import pytest

import vitruv
from vitruv.errors import SetupError
from vitruv.harness.contract.findings import Findings
from vitruv.protocols.multihuman.file_names import find_images
from vitruv.protocols.multihuman.options import MultiHumanOptions


def found(folder, pattern, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    findings, options = (
        Findings(),
        MultiHumanOptions.parse("multihuman", {"gt": ".", "pred": ".", "pattern": pattern}, str),
    )
    images = find_images(folder, options.pattern, findings)
    return {sample: path.relative_to(folder).as_posix() for sample, path in images.items()}, findings


@pytest.mark.parametrize(
    ("pattern", "expected", "others"),
    [
        ("{id}_*.png", {"7": "0007_seed3.PNG", "12": "12_7_a.png"}, ["7.png", "7_a.jpg", "7_a.txt"]),
        ("{id}/out.jpg", {"0": "00/out.jpg"}, ["0/grid.jpg", "logs/out.jpg", "1/deep/out.jpg", "2"]),
        ("*{id}.*", {"123": "img123.webp"}, ["img123.json"]),
        (".\\*\\[a] {id}.png", {"4": "run 2/[a] 4.png"}, ["run 2/a 5.png"]),
    ],
)
def test_a_pattern_names_each_samples_image(tmp_path, pattern, expected, others):
    images, findings = found(tmp_path, pattern, *expected.values(), *others)

    assert (images, findings.problems) == (expected, [])


@pytest.mark.parametrize(
    ("pattern", "names", "message"),
    [
        ("{id}_*.png", ["1_a.png", "1_b.png"], "both sample 1. Narrow --pattern"),
        ("*_{id}_*.png", ["a_1_2_b.png"], "as sample 1 and as 2"),
        ("{id}/*", ["1/a.tiff"], "the format of 1/a.tiff is not read"),
    ],
)
def test_no_file_is_chosen_by_chance(tmp_path, pattern, names, message):
    assert message in found(tmp_path, pattern, *names)[1].problems[0]


@pytest.mark.parametrize(
    "pattern", ["*.png", "{id}/{id}.png", "{id:04d}.png", "../{id}.png", "/a/{id}.png", "00{id}.png"]
)
def test_a_pattern_that_cannot_work_is_refused(tmp_path, pattern):
    with pytest.raises(SetupError, match="pattern"):
        found(tmp_path, pattern)


def test_other_names_give_the_same_run(photos):
    plain = vitruv.score("multihuman", **photos)
    for path in list(photos["pred"].iterdir()):
        (path.parent / f"s{path.stem}").mkdir()
        path.rename(path.parent / f"s{path.stem}/out{path.suffix}")

    run = vitruv.score("multihuman", **photos, pattern="s{id}/out.*")

    assert (run.metrics, run.counts, run.signature) == (plain.metrics, plain.counts, plain.signature)


@pytest.fixture
def bench(tmp_path):
    pose = {"pose_image": "p.png", "omnigen_pose_prompt": "<img><|image_1|></img> as <img><|image_1|></img>"}
    samples = [{"people": ["a.jpg", "b.jpg"], "prompt": "A\ncafé."}, {"people": ["c.jpg"], "prompt": "One.", **pose}]
    (tmp_path / "multihuman_metadata.json").write_text(json.dumps(samples))
    for name in ("a.jpg", "b.jpg", "c.jpg", "p.png"):
        (tmp_path / name).touch()
    return tmp_path


def prepared(bench, task):
    vitruv.prepare("multihuman", gt=bench, out=bench / f"task{task}", task=task)
    return [json.loads(line) for line in (bench / f"task{task}/samples.jsonl").read_text().splitlines()]


def test_prepare_gives_each_task_what_it_needs(bench):
    pair = {"id": 0, "output": "0.png", "prompt": "A café.", "people": 2}
    tagged = "A café. Person 1 is <img><|image_1|></img>. Person 2 is <img><|image_2|></img>."

    assert prepared(bench, 1)[0] == pair | {
        "references": [f"{bench}/a.jpg", f"{bench}/b.jpg"],
        "omnigen_prompt": tagged,
    }
    assert prepared(bench, 4)[0] == pair | {"references": []}
    assert prepared(bench, 3)[0]["portraits"] == ["a.jpg", "b.jpg"]
    (posed,) = prepared(bench, 2)
    assert (posed["references"], posed["pose_image"]) == ([f"{bench}/c.jpg"], f"{bench}/p.png")
    assert posed["omnigen_prompt"] == "<img><|image_1|></img> as <img><|image_2|></img>"
    assert (bench / "task2/manifest.csv").read_text() == "case\n1\n"
    assert (bench / "task2/prompts.txt").read_text("utf-8") == "A café.\nOne.\n"


def test_prepare_gives_task_2_its_boxes_and_keypoints_and_an_odd_pose_costs_one_sample(bench, caplog):
    two_noses = {"bodies": {"candidate": [[0.8, 0.5], [0.2, 0.5]], "subset": [[0] + [-1] * 17, [1] + [-1] * 17]}}
    (bench / "poses.json").write_text(json.dumps({"p": two_noses, "odd": {"bodies": None}}))
    (bench / "odd.png").touch()
    pair, boxes = {"people": ["a.jpg", "b.jpg"], "prompt": "Two."}, [[0, 0, 0.5, 1], [0.5, 0, 1, 1]]
    samples = [
        pair | own for own in ({"boxes": boxes}, {"pose_image": "p.png", "order": [1, 0]}, {"pose_image": "odd.png"})
    ]
    (bench / "multihuman_metadata.json").write_text(json.dumps(samples))

    vitruv.prepare("multihuman", gt=bench, out=bench / "inputs", poses=bench / "poses.json")

    boxed, posed, odd = map(json.loads, (bench / "inputs/samples.jsonl").read_text().splitlines())
    assert (boxed["boxes"], "pose_image" in boxed, "boxes" in odd, "2 (in the pose" in caplog.text) == (
        boxes,
        False,
        False,
        True,
    )
    assert [(box[0] + box[2]) / 2 for box in posed["boxes"]] == pytest.approx([0.8, 0.2])
    assert posed["keypoints"]["bodies"]["candidate"][0] == [0.8, 0.5]


@pytest.mark.parametrize("people", [["/photos/a.jpg"], ["../a.jpg"], ["a.jpg", "./a.jpg"]])
def test_prepare_never_asks_for_a_portrait_to_be_saved_over_another_image(bench, people):
    (bench / "multihuman_metadata.json").write_text(json.dumps([{"people": people, "prompt": "One."}]))

    with pytest.raises(SetupError, match="stay within the bench and be used once"):
        prepared(bench, 3)


def test_prepare_names_an_absent_face_before_anything_is_paid_for(bench):
    (bench / "a.jpg").unlink()

    with pytest.raises(SetupError, match=r"lacks 1 of 3 images: a\.jpg"):
        prepared(bench, 1)
    assert len(prepared(bench, 4)) == 2


@pytest.mark.parametrize(
    ("files", "pattern"),
    [
        ({"1.png": "", "2.png": ""}, None),
        ({"ComfyUI_00002_.png": ""}, "ComfyUI_{id}_.png"),
        ({"features.jsonl": '{"idx": 1, "faces": []}\n{"idx": 2, "faces": []}'}, None),
    ],
)
def test_predictions_that_count_from_one_are_not_scored_as_the_next_samples(bench, files, pattern):
    (bench / "pred").mkdir()
    for name, text in files.items():
        (bench / "pred" / name).write_text(text)

    with pytest.raises(SetupError, match="seems to count from 1"):
        vitruv.score("multihuman", gt=bench, pred=bench / "pred", pattern=pattern, no_hps=True)
