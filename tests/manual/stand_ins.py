"""Synthetic files, tiny models and local servers, in place of what the manual expects its reader to have."""

import json
import posixpath
import re
import shutil
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from tempfile import mkdtemp
from types import SimpleNamespace

import numpy as np
import pytest
from body.native import H36M, MODELS, NativeStudy, cameras, estimate, motion
from documents import blocks
from loopback import scripted_server
from motion.text_data import solo_motion, write_project, write_solo_dataset
from PIL import Image

from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.running.examples import write_example

STAND_INS = defaultdict(dict)
"""By page and cue: what sets up the first step that holds the cue."""


class Desk:
    """What a page's steps share: Python's variables, and the `swaps` to make in their text."""

    def __init__(self, request):
        self.fixture, self.variables, self.swaps, self.cleanup = request.getfixturevalue, {}, {}, ExitStack()
        request.addfinalizer(self.cleanup.close)

    def adapted(self, text):
        for written, used in self.swaps.items():
            text = text.replace(written, used)
        return text

    def add_flags(self, command, flags):
        self.swaps[command] = f"{command} {flags}"


def before(page, cue):
    return lambda function: STAND_INS[posixpath.normpath(f"docs/{page}")].setdefault(cue, function)


def needs(*modules):
    for module in modules:
        pytest.importorskip(module, reason="the rest of the page needs an extra")


def place(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    shutil.copytree(source, target, dirs_exist_ok=True) if Path(source).is_dir() else shutil.copy(source, target)


def example(protocol, gt, pred, cases=3):
    write_example(find_protocol(protocol), folder := Path(mkdtemp(dir=".")), cases, {"pred": 1.0})
    place(folder / "gt", gt)
    place(folder / "pred", pred)


for _protocol, _gt, _pred in [
    ("3dhoi", "d3d-hoi/data", "results"),
    ("body", "GT", "PRED"),
    ("d3d-hoi", "d3d-hoi/data", "results"),
    ("interaction", "GT", "PRED"),
    ("physics", "study", "rollouts"),
    ("preference", "study", "answers"),
    ("table", "study", "results"),
]:
    before(f"{_protocol}.md", "vitruv score")(lambda _, given=(_protocol, _gt, _pred): example(*given))

before("runs.md", "vitruv.score")(lambda _: example("d3d-hoi", "data/gt", "data/pred"))


@before("cluster.md", "SLURMCluster")
def slurm(desk):
    """A cluster that starts empty, as Slurm's does. Its one job is a process on loopback."""
    needs("distributed")
    import dask
    from distributed import LocalCluster

    class Local(LocalCluster):
        def __init__(self, *, cores, processes, memory, walltime):
            more = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
            super().__init__(n_workers=0, threads_per_worker=cores // processes, memory_limit=memory, **more)

        def scale(self, n=0, jobs=0):
            return super().scale(min(n + jobs, 1))

    desk.cleanup.enter_context(dask.config.set({"temporary-directory": str(Path.cwd())}))
    desk.fixture("monkeypatch").setitem(sys.modules, "dask_jobqueue", SimpleNamespace(SLURMCluster=Local))
    desk.swaps["print(run)"] = "assert run.counts['ok'] == 3"
    example("3dhoi", "data/gt", "data/pred")


@before("arctic.md", "vitruv score")
def arctic(desk):
    case = desk.fixture("conformance") / "arctic/official_npz_models"
    places = {"gt": "logs/run/eval", "pred/eval": "logs/run/eval", "mano": "data/body_models/mano", "meta": "data/meta"}
    for source, target in places.items():
        place(case / source, target)
    place(case / "pred", "submission/pose_p2_test")
    shutil.make_archive("pose_p2_test", "zip", "submission")


@before("bop.md", "vitruv score")
def bop(desk):
    for name, case, pred in (("lmo", "bop_lmo", "ours_lmo-test.csv"), ("tless", "bop_tless_failures", "results.csv")):
        folder = desk.fixture("conformance") / "geometry" / case
        place(folder / "gt", f"datasets/{name}")
        place(next(folder.glob("pred/*.csv")), pred)


@before("body-files.md", "3dpw-test")
def bodies(desk):
    needs("torch", "joblib")
    import torch

    study, person, matrices, name = NativeStudy(Path("made")), motion(0), cameras(), "P0_09_outdoor_walk"
    guess = estimate(person)

    def move(side, target):
        place(study.folder / side, target)
        shutil.rmtree(study.folder / side)

    study.threedpw("walk_00", [person], matrices)
    move("gt", "3DPW")
    study.emdb(name, person, matrices)
    move("gt", "EMDB")
    study.wham("walk_00", (range(len(matrices)), guess))
    move("pred", "WHAM/output/demo")
    study.tram(name, guess, matrices)
    move("pred", "tram/results/emdb")
    study.gvhmr(name, guess)
    move("pred", "GVHMR/outputs/demo")
    move("models", "body_models")
    place(study.options["vertex_map"], "smplx2smpl_sparse.pt")
    np.save("J_regressor_h36m.npy", H36M)
    torch.save(torch.from_numpy(H36M[:14]).to_sparse(), "smpl_3dpw14_J_regressor_sparse.pt")
    torch.save(torch.tensor(MODELS["neutral"]["J_regressor"]), "smpl_neutral_J_regressor.pt")


@before("text2motion.md", "prepare text2motion")
def humanml(desk):
    needs("torch")
    shutil.rmtree("pred", ignore_errors=True)
    generator = np.random.default_rng(0)
    motions = {f"{index:06d}": solo_motion(generator, 40 + index, 263) for index in range(35)}
    write_solo_dataset(Path("HumanML3D"), motions, {name: [f"{name}#w{int(name)}/NOUN#0.0#0.0"] for name in motions})
    for project in (".", "text-to-motion"):
        write_project(Path(project), Path("HumanML3D"), motions)
    desk.variables["generate"] = lambda _, length: solo_motion(generator, length, 263)
    desk.add_flags("prepare text2motion", "--runs 2 --prompts 2 --repeats 11")


@before("interedit.md", "prepare interedit")
def interedit(desk):
    needs("torch")
    shutil.rmtree("pred", ignore_errors=True)
    desk.fixture("edits")
    Path("gt").rename("InterEdit3D")
    for target in ("interclip.ckpt", "eval_model/interclip.ckpt"):
        place(desk.fixture("conformance") / "motion/interedit-motions/interclip.ckpt", target)
    desk.variables["edit"] = lambda source, _: source
    desk.add_flags("prepare interedit", "--runs 2")


@before("motionfix.md", "score motionfix")
def motionfix(desk):
    needs("torch")
    folder = desk.fixture("conformance") / "motion-companions/motionfix-motions"
    for source, target in (("motionfix_test.pth.tar",) * 2, ("eval-deps",) * 2, ("pred", "samples")):
        place(folder / source, target)


def fill_with_the_loop_of(protocol):
    """Between `prepare` and `score`, a reader runs the loop that the protocol's page shows below them."""
    return lambda desk: exec(blocks(f"docs/{protocol}.md", "python")[0], desk.variables)


for _protocol in ("interedit", "text2motion"):
    before(f"{_protocol}.md", f"score {_protocol}")(fill_with_the_loop_of(_protocol))


@before("training.md", "Evaluator")
@before("../README.md", "Evaluator")
def training(desk):
    humanml(desk)
    shutil.copy("HumanML3D/test.txt", "HumanML3D/val.txt")
    desk.swaps['"finest.tar"'] = '"checkpoints/t2m/text_mot_match/model/finest.tar"'
    desk.variables["model"] = lambda captions, lengths: list(map(desk.variables["generate"], captions, lengths))


def face_models(desk):
    """The detector and the embedder. It also puts two photographs in the working folder."""
    needs("torch", "onnxruntime", "openai")
    folder = desk.fixture("conformance") / "multihuman"
    for name, photo in (("a.jpg", "astronaut.jpg"), ("b.jpg", "grace_hopper.jpg")):
        with Image.open(folder / "photos" / photo) as image:
            image.resize((192, 192)).save(name)
    place(folder / "models/mobilenet0.25_Final.pth", "detector.pth")
    place(folder / "models/mobilefacenet_fp16.onnx", "embedder.onnx")
    desk.add_flags("score multihuman", "--detector detector.pth --embedder embedder.onnx --no-hps")


def judge(desk):
    server = desk.cleanup.enter_context(scripted_server(desk.fixture("monkeypatch")))
    desk.swaps["http://localhost:8000/v1"] = server.url
    return server


def flat_faces(folder, count):
    Path(folder).mkdir(exist_ok=True)
    for index in range(count):
        Image.new("RGB", (32, 32), (4 * (index % 64), 4 * (index // 64), 90)).save(f"{folder}/{index}.png")
    Path(folder, "faces.csv").write_text("file\n" + "".join(f"{index}.png\n" for index in range(count)))


def small_bench(cli, out):
    flat_faces("flat", 3)
    Path("one.toml").write_text('[[simple]]\nname = "a"\nscene = "in a park"\nsingular = "sitting"\nplural = "sitting"')
    flags = "--faces flat --templates one.toml --draws 1 --most-people 2"
    assert cli("testbench", "build", *flags.split(), "--out", out).code == 0


@before("multihuman.md", "prepare multihuman")
def multihuman(desk):
    face_models(desk)
    judge(desk)
    small_bench(desk.fixture("cli"), "MultiHuman-Testbench")
    desk.variables["my_model"] = lambda prompt, references: Image.fromarray(np.asarray(Image.open("a.jpg")))
    models = 'detector="detector.pth", embedder="embedder.onnx"'
    desk.swaps['Evaluator("multihuman"'] = f'Evaluator("multihuman", no_hps=True, {models}'
    desk.swaps["FaceModels()"] = f"FaceModels({models})"


@before("multiid.md", "prepare multiid")
def multiid(desk):
    face_models(desk)
    case = desk.fixture("conformance") / "identity/multiid_photos"
    place(case / "gt", "MultiID-Bench")
    place(case / "pred", "images")
    place("embedder.onnx", "w600k_r50.onnx")
    desk.add_flags("score multiid", "--detector detector.pth --no-clip")


@before("testbench.md", "testbench faces")
def photographs(desk):
    face_models(desk)
    labels = "age: 35-60\nethnicity: White\ngender: woman"
    judge(desk).script = lambda request: labels if "ethnicity" in json.dumps(request["messages"]) else "Yes."
    place("a.jpg", "photos/a.jpg")
    desk.add_flags("testbench faces", "--detector detector.pth --embedder embedder.onnx")


@before("testbench.md", "testbench build")
def more_faces_than_there_are_photographs(desk):
    flat_faces("work", 40)
    desk.add_flags("testbench build", "--draws 1 --most-people 2")


@before("testbench.md", "testbench poses")
def posed_image(desk):
    needs("cv2", "torchvision")
    bodies = np.full((2, 18, 2), np.nan)
    bodies[:, 0] = [(10, 10), (20, 10)]
    desk.fixture("monkeypatch").setattr("vitruv.models.pose_estimator.PoseEstimator", lambda *_: lambda _: bodies)
    name = re.search(r'name = "(.*)"', Path("templates.toml").read_text("utf-8"))[1]
    place("a.jpg", f"images/{name}_2.jpg")
    desk.add_flags("testbench poses", "--pose-model detector.pth")


def omnigen(desk):
    needs("diffusers", "transformers")
    from tiny_pipelines import tiny_omnigen
    from tiny_transformers import tiny_flux

    face_models(desk)
    tiny_omnigen().save_pretrained("omnigen")
    tiny_flux(distilled=True).save_pretrained("klein")
    desk.swaps |= {"Shitao/OmniGen-v1-diffusers": "omnigen", "black-forest-labs/FLUX.2-klein-4B": "klein"}


@before("generate.md", "vitruv generate")
def generator(desk):
    omnigen(desk)
    small_bench(desk.fixture("cli"), "bench")
    for face in Path("bench/data/faces").iterdir():
        Image.new("RGB", (64, 64)).save(face)  # the least that FLUX.2 takes
    desk.add_flags("vitruv generate", "--width 64 --height 48 --steps 2")
    desk.add_flags("--out images/ours", "--detector detector.pth")
    for out in ("images/omnigen", "beach.png"):
        desk.add_flags(f"--out {out}", "--model omnigen --input-size 32 --detector detector.pth")
    desk.swaps |= {"cuda:0": "cpu", "cuda:1": "cpu", "0:900": "0:1", "900:": "1:"}


@before("isolation.md", "Flux2KleinPipeline")
def pipelines(desk):
    omnigen(desk)
    from tiny_pipelines import tiny_sdxl

    for name in ("a.jpg", "b.jpg"):
        with Image.open(name) as photo:
            photo.resize((64, 64)).save(name)
    desk.variables["sdxl"] = tiny_sdxl()
    desk.swaps |= {
        'Vision("cuda")': 'Vision("cpu", detector="detector.pth", embedder="embedder.onnx")',
        '"cuda"': '"cpu"',
        '"height": 1024': '"height": 96, "max_sequence_length": 8',
        '"width": 1024': '"width": 640',
        "max_input_image_size=200": "height=96, width=640, num_inference_steps=2",
        "seed=0": "seed=0, num_inference_steps=2",
    }
