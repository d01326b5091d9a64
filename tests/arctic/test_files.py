import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest
from arctic import synthetic

import vitruv
from vitruv.formats.archives import Zip
from vitruv.protocols.arctic import cases

BOX, PHONE = "s05_box_use_01_0", "s05_phone_use_01_0"
RADIAN = "preds/pred.object.radian.pt"


def values(run):
    return {name: metric.value for name, metric in run.metrics.items()}


def zipped(study, prefix="pose_p2_test/eval/", side="pred", more=()):
    path = synthetic.zip_folder(study.folder / side, study.folder / f"{side}.zip", prefix)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        for name, content in dict(more).items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "prefix", ["", "./", "eval/", "mine/", "pose_p2_test/eval/", "pose_p2_test\\eval\\", "logs/a/pose_p2_test/eval/"]
)
def test_a_zip_scores_as_its_folder_does_whatever_a_mac_adds(study, prefix):
    study.add()
    litter = [f"__MACOSX/eval/{BOX}/{RADIAN}", f"{prefix}{BOX}/preds/._pred.object.rot.pt", f"{prefix}._{PHONE}"]
    plain = study.score()

    run = study.score(zipped(study, prefix, "gt"), zipped(study, prefix, more=dict.fromkeys(litter, "litter")))

    assert (values(run), run.signature, run.warnings) == (values(plain), plain.signature, [])


def test_a_zip_can_be_sent_to_another_process(study):
    study.add()

    with Zip(zipped(study, "")) as archive, pickle.loads(pickle.dumps(archive)) as copy:
        assert (
            copy.read((BOX, *RADIAN.split("/")), 10_000).read() == (study.folder / "pred" / BOX / RADIAN).read_bytes()
        )


def test_one_folder_may_hold_both_sides(study, caplog):
    study.save("logs/eval", BOX, dict.__or__(*study.add()))

    assert values(study.score("logs", "logs")) == values(study.score())
    assert "--pred is --gt" not in caplog.text


def test_members_that_lead_out_of_the_zip_are_never_read_or_written(study, cli):
    study.add()
    strays = ["../outside.pt", f"{study.folder}/absolute.pt", f"pose_p2_test/eval/x/../{BOX}/{RADIAN}"]
    path = zipped(study, more=dict.fromkeys(strays, "x"))
    before = sorted(study.folder.parent.rglob("*.pt"))

    run = study.score(pred=path)

    assert values(run) == values(study.score())
    assert "lead out" in run.warnings[0]
    assert sorted(study.folder.parent.rglob("*.pt")) == before
    assert cli("check", "arctic", "--pred", path).code == 2


def test_expansion_is_limited_for_a_member_and_for_the_whole(study, monkeypatch):
    study.add()
    (study.folder / "pred" / BOX / RADIAN).unlink()
    path = zipped(study, "", more={f"{BOX}/{RADIAN}": bytes(65 << 20)})

    assert "the limit is 64 MiB" in study.score(pred=path).trials[0].reason
    monkeypatch.setattr(cases, "LARGEST_ARCHIVE", 1000)
    with pytest.raises(vitruv.SetupError, match="its content takes"):
        study.score(pred=path)


def test_a_member_that_is_there_twice_is_not_guessed_at(study):
    study.add()

    run = study.score(pred=zipped(study, "", more={f"./{BOX}/{RADIAN}": "other"}))

    assert "holds it twice" in run.trials[0].reason


def test_a_resume_rescores_just_what_changed_in_a_zip_or_a_model(study):
    pred, out = study.add()[1], study.folder / "run"
    study.add(PHONE)
    study.score(pred=zipped(study), out=out)
    assert study.score(pred=zipped(study, "eval/"), out=out).reused == 2

    study.save("pred", BOX, {"pred.object.radian": pred["pred.object.radian"] + 1})
    run = study.score(pred=zipped(study), out=out)
    assert (run.reused, values(run)) == (1, values(study.score()))

    meta = shutil.copytree(study.models["meta"], study.folder / "meta")
    (meta / "object_meta.json").write_text(json.dumps({"box": {"diameter": 0.3}, "phone": {"diameter": 0.1}}))
    other = study.score(pred=zipped(study), meta=meta)
    assert other.signature != run.signature


def test_a_resume_notices_another_model_for_the_prediction_alone(study):
    study.save_npz("gt-npz", BOX, study.geometry(*study.add())[1])
    first = study.score("gt-npz", out=study.folder / "run")
    mano = synthetic.write_models(study.folder / "other", {"r": study.hands["l"], "l": study.hands["r"]}, study.objects)

    second = study.score("gt-npz", out=study.folder / "run", **mano)

    assert (second.reused, second.signature) == (0, first.signature)
    assert second.metrics["mpjpe_h"].value > 5 * first.metrics["mpjpe_h"].value


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("targets.object.rot", np.full((20, 3), np.nan), "the object is not finite at frame 0"),
        ("targets.mano.beta.l", np.zeros((19, 10)), "left hand has 19 frames, and the case has 20"),
        ("targets.left_valid", np.full(20, 0.5), "`left_valid` should be 0 or 1"),
        ("meta_info.query_names", ["box", "phone"], "more than one object"),
        ("meta_info.query_names", ["../box"], "no positive `diameter` for the object '../box'"),
        ("meta_info.imgname", [], "not a list of texts"),
    ],
)
def test_broken_ground_truth_stops_the_run(study, key, value, message):
    study.add()
    study.save("gt", BOX, {key: value})

    with pytest.raises(vitruv.SetupError, match=message):
        study.score()


def test_parts_as_in_parts_json_are_refused_in_the_geometry_layout(study):
    gt = study.geometry(*study.add())[1]
    study.save_npz("gt-npz", BOX, gt | {"obj_parts": gt["obj_parts"] - 1})

    with pytest.raises(vitruv.SetupError, match=r"parts\.json plus 1"):
        study.score("gt-npz")


def test_the_two_setups_are_scored_only_apart(study):
    study.add()
    study.add("s05_box_use_01_3")
    (study.folder / "p1.csv").write_text("case\ns05_box_use_01_3\n")

    with pytest.raises(vitruv.SetupError, match="mixes the egocentric view"):
        study.score()
    assert "|setup:p1|split:val|" in study.score(manifest=study.folder / "p1.csv").signature


@pytest.mark.parametrize("gt", ["gt", "gt-npz"])
@pytest.mark.parametrize("is_given", [False, True])
def test_both_absent_models_are_named_once_and_nothing_else_is_blamed(study, gt, is_given):
    for name in (BOX, PHONE):
        study.save_npz("gt-npz", name, study.geometry(*study.add(name))[1])
    wrong = study.folder / "gt" if is_given else None

    with pytest.raises(vitruv.SetupError) as caught:
        study.score(gt, mano=wrong, meta=wrong)

    mano, meta = caught.value.problems
    assert ("Give --mano" in mano, "Give --meta" in meta) == (True, True)


def test_geometry_in_a_zip_or_as_one_file_asks_for_its_folder(study):
    study.save_npz("npz", BOX, study.geometry(*study.add())[0])

    for path in (zipped(study, "mine/", "npz"), f"npz/{BOX}.npz"):
        with pytest.raises(vitruv.SetupError, match="Name that folder"):
            study.score(pred=path)


def test_a_diameter_in_millimetres_is_warned_of(study):
    study.save_npz("gt-npz", BOX, study.geometry(*study.add())[1] | {"obj_diameter": 300})

    assert "must be in metres" in " ".join(study.score("gt-npz").warnings)


def test_the_signature_holds_the_values_read_and_a_resume_follows_them(study):
    truth, out = study.add(dtype="float16")[0], study.folder / "run"
    study.add(PHONE)
    first = study.score(out=out)
    padded = {k: np.concatenate([v, v[:3]]).astype("f4") for k, v in truth.items() if k.startswith("targets")}
    study.save("gt", BOX, padded)
    same = study.score(out=out)
    assert (same.signature, same.reused) == (first.signature, 2)

    box = study.objects["box"]
    changes = [(study.hands, {"box": box | change}, 1) for change in ({"parts": 1 - box["parts"]}, {"diameter": 0.01})]
    changes += [(study.hands | {"l": study.hands["l"] | {"hands_mean": np.zeros(45)}}, {}, 0)]
    for index, (hands, objects, reused) in enumerate(changes):
        models = synthetic.write_models(study.folder / str(index), hands, study.objects | objects)
        run = study.score(out=out, replace=True, **models)
        assert (run.signature != first.signature, run.reused) == (True, reused)
        assert values(run) == values(study.score(**models)) != values(first)


def test_what_torch_saves_is_what_the_tests_write(tmp_path):
    torch = pytest.importorskip("torch")
    synthetic.save_pt(tmp_path / "a.pt", array := np.arange(24, dtype="f2").reshape(2, 3, 4))

    assert (torch.load(tmp_path / "a.pt").numpy() == array).all()


class TestSubmission:
    NAME = "s03_box_use_01_0"

    def write(self, study, name=NAME):
        truth, pred = study.add(name)
        study.save("pred", name, {"meta_info.imgname": truth["meta_info.imgname"]})
        return pred

    def check(self, cli, path):
        done = cli("check", "arctic", "--pred", path)
        return done.code, " ".join((done.out + done.err).split())

    def test_a_good_one_passes_with_no_truth_or_model(self, study, cli):
        self.write(study)

        code, text = self.check(cli, zipped(study))

        assert (code, "warning" in text) == (0, False)

    @pytest.mark.parametrize(
        ("key", "change", "message"),
        [
            ("pred.mano.pose.r", lambda value: value[..., 0], "not (T, 16, 3, 3)"),
            ("pred.object.rot", lambda value: value[:-1], "has only 19 frames"),
            ("pred.object.cam_t", lambda value: value * np.nan, "not finite at frame 0"),
            ("pred.mano.beta.l", lambda value: value.astype("f8"), "neither float32 nor float16"),
            ("meta_info.imgname", lambda value: ["s03/box_use_02/0/00010.jpg"], "not of this case"),
        ],
    )
    def test_a_bad_array_is_named(self, study, cli, key, change, message):
        study.save("pred", self.NAME, {key: change(self.write(study).get(key))})

        code, text = self.check(cli, zipped(study))

        assert (code, message in text) == (2, True)

    def test_an_absent_file_and_a_numpy_array_are_named(self, study, cli):
        torch = pytest.importorskip("torch")
        torch.save(
            self.write(study)["pred.mano.beta.r"], study.folder / "pred" / self.NAME / "preds/pred.mano.beta.r.pt"
        )
        (study.folder / "pred" / self.NAME / RADIAN).unlink()

        code, text = self.check(cli, zipped(study))

        assert (code, RADIAN in text, "not a tensor" in text) == (2, True, True)

    @pytest.mark.parametrize(
        "prefix", ["", "eval/", "pose_p1_test/eval/", "field_p2_test/eval/", "a/pose_p2_test/eval/"]
    )
    def test_a_zip_needs_its_tasks_folder(self, study, cli, prefix):
        self.write(study)

        code, text = self.check(cli, zipped(study, prefix))

        assert (code, "holds no case" in text) == (2, False)
        assert self.check(cli, study.folder / "pred")[0] == 0

    def test_a_sequence_needs_all_eight_views(self, study, cli):
        for view in range(1, 9):
            self.write(study, f"s03_box_use_01_{view}")
        assert self.check(cli, zipped(study, "pose_p1_test/eval/"))[0] == 0
        self.write(study, "s03_phone_use_01_1")

        code, text = self.check(cli, zipped(study, "pose_p1_test/eval/"))

        assert (code, "it lacks s03_phone_use_01_2" in text) == (2, True)
