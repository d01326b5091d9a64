"""From memory or from files, every protocol gives one run. Those that take images are tested beside their models."""

import csv
import json
from collections import defaultdict
from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import vitruv
from vitruv.harness.contract.protocol import layouts_of
from vitruv.harness.contract.registry import find_protocol, protocol_names
from vitruv.harness.running.examples import example_options
from vitruv.things.meshes import read_mesh

OF_IMAGES = {"multihuman", "multiid"}
OF_EMBEDDINGS = {"interedit", "motionfix", "text2motion"}
PROTOCOLS = sorted(
    {name for name in protocol_names() if any(layout.takes_arrays for layout in layouts_of(find_protocol(name)))}
    - OF_IMAGES
)


def read_files(pred):
    return {path.stem: dict(np.load(path)) for path in sorted(pred.glob("*.npz"))}


def read_embeddings(pred):
    first = np.load(pred / "run_00.npz")
    return {str(case): {"motion": row} for case, row in zip(first["ids"], first["motion"], strict=True)}


def read_hands(pred):
    hands = zip(*json.loads((pred / "pred.json").read_text()), strict=True)
    return {str(n): {"joints": np.array(xyz), "vertices": np.array(mesh)} for n, (xyz, mesh) in enumerate(hands)}


def read_rollouts(pred):
    rollouts = defaultdict(list)
    for row in csv.DictReader((pred / "steps.csv").read_text().splitlines()):
        case, seed, _ = row.pop("case"), row.pop("seed"), row.pop("step")
        if seed == "0":
            rollouts[case].append(row)
    return {
        case: {"seed": "0", **{key: np.array([float(row[key] or "nan") for row in rows]) for key in rows[0]}}
        for case, rows in rollouts.items()
    }


def read_poses(pred):
    found = {}
    for row in csv.DictReader(next(pred.glob("*.csv")).read_text().splitlines()):
        pose = np.column_stack([np.array(row["R"].split(), float).reshape(3, 3), np.array(row["t"].split(), float)])
        found["/".join(row[key].zfill(6) for key in ("scene_id", "im_id", "obj_id"))] = {"poses": pose[None]}
    return found


def read_meshes(pred):
    found = {}
    for video in sorted(pred.glob("*/*")):
        found[video.name] = arrays = {}
        for side, ending in (("object", "obj"), ("part", "part")):
            meshes = [read_mesh(path, None) for path in sorted(video.glob(f"*_{ending}.obj"))]
            arrays[f"{side}_vertices"] = np.array([mesh.vertices for mesh in meshes[:2]])
            arrays[f"{side}_faces"] = meshes[0].faces
    return found


READERS = {"3dhoi": read_meshes, "bop": read_poses, "hands": read_hands, "physics": read_rollouts}
READERS |= dict.fromkeys(OF_EMBEDDINGS, read_embeddings)


def write(protocol, folder, predictions):
    folder.mkdir()
    if protocol in OF_EMBEDDINGS:
        np.savez(folder / "run_00.npz", ids=list(predictions), motion=[own["motion"] for own in predictions.values()])
    elif protocol == "bop":
        lines = []
        for case, own in predictions.items():
            rotation, shift = (" ".join(map(repr, part.ravel().tolist())) for part in np.split(own["poses"][0], [3], 1))
            lines.append(f"{case.replace('/', ',')},1,{rotation},{shift},-1\n")
        (folder / "ours_boxes-test.csv").write_text("".join(lines))
    else:
        for case, arrays in predictions.items():
            vitruv.save(protocol, folder, case, **arrays)
    return folder


def each_float(arrays, change):
    return {key: change(own) if np.asarray(own).dtype.kind == "f" else own for key, own in arrays.items()}


def with_failures(protocol, predictions):
    """One case is missing, one is NaN, and one stops early if it has frames."""
    _, lost, short, *_ = cases = list(predictions)
    predictions = {case: predictions[case] for case in cases[1:]}
    predictions[lost] = each_float(predictions[lost], lambda array: array * np.nan)
    if protocol not in {"bop", "hands", *OF_EMBEDDINGS}:
        longest = max((own for own in predictions[short].values() if np.ndim(own)), key=np.size)
        predictions[short] = {
            key: own[: len(own) // 2] if np.shape(own)[:1] == longest.shape[:1] and "faces" not in key else own
            for key, own in predictions[short].items()
        }
    return predictions


@pytest.fixture(params=PROTOCOLS)
def example(request, cli, tmp_path):
    """The protocol, its options and some predictions."""
    protocol = request.param
    cli("example", protocol, tmp_path / "example", *([] if protocol in OF_EMBEDDINGS else ["--cases", 4]))
    options = example_options(find_protocol(protocol), tmp_path / "example", "pred")
    predictions = READERS.get(protocol, read_files)(options.pop("pred"))
    if protocol == "body":
        predictions = {case: own | {"space": "world"} for case, own in predictions.items()}
    if protocol == "bop":
        options["dataset"] = "boxes"
    return protocol, options, with_failures(protocol, predictions)


def outcome(run):
    metrics = {name: figure for name, figure in run.metrics.items() if name != "time_per_image"}
    return metrics, run.signature, [(trial.case, trial.status) for trial in run.trials], run.doubts, run.references


@pytest.fixture(autouse=True)
def trainers_threads():
    """A trainer has several, whatever the tests are started with, and BLAS then rounds differently."""
    with threadpool_limits(2, "blas"):
        yield


def test_reused_buffers_give_the_run_of_the_files_in_every_epoch(example, tmp_path):
    protocol, options, predictions = example
    expected = vitruv.score(protocol, pred=write(protocol, tmp_path / "saved", predictions), **options)
    assert 0 < expected.counts["ok"] <= expected.counts["scheduled"] - 2
    assert not any("only an estimate" in warning for warning in expected.warnings)

    with vitruv.Evaluator(protocol, **options) as evaluator:
        for cases in (list(predictions), reversed(predictions)):
            evaluator.reset()
            for case in cases:
                buffers = each_float(predictions[case], np.copy)
                evaluator.add(case, **buffers)
                each_float(buffers, lambda buffer: buffer.fill(7))
                if case == list(predictions)[2]:
                    evaluator.result()

            assert outcome(evaluator.result()) == outcome(evaluator.result()) == outcome(expected)
        assert outcome(vitruv.load(evaluator.result(tmp_path / "run").path)) == outcome(expected)


def test_a_diverged_model_stops_no_training(example):
    protocol, options, predictions = example
    case, arrays = predictions.popitem()

    with vitruv.Evaluator(protocol, **options) as evaluator:
        for value in (np.inf, 0.0):
            evaluator.reset()
            evaluator.add(case, **each_float(arrays, partial(np.full_like, fill_value=value)))
            run = evaluator.result()

            assert run.counts["missing"] >= run.counts["scheduled"] - 1
            assert np.isfinite(list(run.scalars().values())).all()


def test_a_trainers_tensors_give_the_run_of_their_values(example, tmp_path):
    torch = pytest.importorskip("torch")
    protocol, options, predictions = example

    def as_tensor(array):
        kind = torch.bfloat16 if np.ndim(array) == 1 else torch.float32
        return torch.tensor(np.stack([array, array], -1), requires_grad=True).to(kind)[..., 0]

    tensors = {case: each_float(arrays, as_tensor) for case, arrays in predictions.items()}
    values = {
        case: each_float(own, lambda a: as_tensor(a).float().detach().numpy()) for case, own in predictions.items()
    }
    with vitruv.Evaluator(protocol, **options) as evaluator:
        names = next(iter(tensors.values()))
        evaluator.add_batch(list(tensors), **{name: [own.get(name) for own in tensors.values()] for name in names})
        run = evaluator.result()

    assert outcome(run) == outcome(vitruv.score(protocol, pred=write(protocol, tmp_path / "saved", values), **options))
