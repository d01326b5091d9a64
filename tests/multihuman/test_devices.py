"""What happens on a GPU, shown without one: with torch's fake tensors, and with the errors that CUDA gives."""

from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from vitruv.errors import IncompleteError, SetupError

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")

from torch._subclasses.fake_tensor import FakeTensorMode  # noqa: E402

from vitruv.models import torch_runtime  # noqa: E402
from vitruv.models.face_embedder import FaceEmbedder  # noqa: E402
from vitruv.models.onnx_in_torch import TorchGraph  # noqa: E402
from vitruv.models.retinaface import RetinaFace  # noqa: E402
from vitruv.models.torch_runtime import Runtime, device_faults  # noqa: E402

CROPS = list(np.random.default_rng(1).integers(256, size=(5, 112, 112, 3), dtype=np.uint8))
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040)."
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nCompile with `TORCH_USE_CUDA_DSA`"


class PretendedGpu(Runtime):
    gpu = 0


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def with_gpu(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch_runtime, "_has_nvidia_driver", lambda: True)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (6, 1))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "GTX 1080")


@pytest.mark.usefixtures("with_gpu")
@pytest.mark.parametrize(("said", "cause"), [(OLD_DRIVER, "driver on your system is too old"), (OLD_CARD, "sm_61")])
def test_a_gpu_that_torch_cannot_use_is_explained(monkeypatch, capsys, said, cause):
    monkeypatch.setattr(torch, "ones", failing(RuntimeError(said)))

    with ExitStack() as cleanup:
        assert Runtime.start("auto", cleanup).gpu is None
        with pytest.raises(SetupError, match=cause):
            Runtime.start("cuda", cleanup)

    assert (printed := capsys.readouterr().err).startswith("Device: cpu. There is a GPU")
    assert cause in printed


@pytest.mark.usefixtures("with_gpu")
def test_a_gpu_that_another_program_fills_does_not_mean_the_cpu(monkeypatch):
    monkeypatch.setattr(torch, "ones", failing(RuntimeError("CUDA error: out of memory")))

    with pytest.raises(IncompleteError, match="is full"), ExitStack() as cleanup:
        Runtime.start("auto", cleanup)


@pytest.mark.parametrize(
    ("error", "kind", "words"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"), IncompleteError, "memory ran out"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling"), IncompleteError, "memory ran out"),
        (RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"), IncompleteError, "GPU failed: cuDNN"),
        (RuntimeError("CUDA error: uncorrectable ECC error encountered"), IncompleteError, "GPU failed.*ECC"),
        (RuntimeError("[enforce fail] DefaultCPUAllocator: can't allocate memory"), MemoryError, "allocate"),
    ],
)
def test_a_fault_of_the_device_is_not_blamed_on_the_weights(shared, monkeypatch, error, kind, words):
    monkeypatch.setattr(torch.Tensor, "to", failing(error))

    with pytest.raises(kind, match=words):
        RetinaFace(shared / "models/mobilenet0.25_Final.pth", Runtime(torch.device("cpu")))


def test_any_other_error_stays_what_it_is():
    with pytest.raises(RuntimeError, match="shapes"), device_faults():
        torch.ones(2, 3) @ torch.ones(2, 3)


@pytest.fixture
def residual_network(tmp_path):
    """The layers of InsightFace's ResNets, at a small size."""
    generator, node = np.random.default_rng(0), onnx.helper.make_node
    shapes = {"w": (4, 3, 3, 3), "b": 4, "slope": (4, 1, 1), "w2": (4, 4, 3, 3), "fc": (6, 4 * 14 * 14), "c": 6}
    weights = {name: generator.normal(size=shape) for name, shape in shapes.items()}
    weights["variance"] = generator.uniform(0.5, 2, 4)
    nodes = [
        node("Conv", ["x", "w", "b"], ["1"], strides=[8, 8], pads=[1] * 4),
        node("PRelu", ["1", "slope"], ["2"]),
        node("BatchNormalization", ["2", "b", "b", "b", "variance"], ["3"], epsilon=0.1),
        node("Conv", ["3", "w2"], ["4"], pads=[1] * 4),
        node("Add", ["4", "2"], ["5"]),
        node("Flatten", ["5"], ["6"]),
        node("Gemm", ["6", "fc", "c"], ["y"], transB=1),
    ]
    ends = [[onnx.helper.make_tensor_value_info(*end)] for end in (("x", 1, ["N", 3, 112, 112]), ("y", 1, [1, 6]))]
    tensors = [onnx.numpy_helper.from_array(array.astype(np.float32), name) for name, array in weights.items()]
    graph = onnx.helper.make_graph(nodes, "residual", *ends, tensors)
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 11)])
    onnx.save(model, tmp_path / "residual.onnx")
    return tmp_path / "residual.onnx"


def test_on_a_gpu_torch_embeds_faces_as_onnxruntime_does(shared, residual_network, capsys):
    for path in (
        residual_network,
        shared / "models/mobilefacenet_fp16.onnx",
        shared / "../identity/models/tiny_raw.onnx",
    ):
        expected = FaceEmbedder(path).embed_aligned(CROPS)

        found = FaceEmbedder(path, PretendedGpu(torch.device("cpu"))).embed_aligned(CROPS)

        assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max(), rtol=0)
    assert "CPU" not in capsys.readouterr().err


@pytest.mark.parametrize("change", ["operator", "attribute"])
def test_a_model_that_torch_would_get_wrong_stays_with_onnxruntime(residual_network, capsys, change):
    model = onnx.load(residual_network)
    if change == "operator":
        model.graph.node[4].op_type = "Max"
    else:
        model.graph.node[3].CopyFrom(
            onnx.helper.make_node("AveragePool", ["3"], ["4"], kernel_shape=[3, 3], pads=[1] * 4)
        )
    onnx.save(model, residual_network)

    found = FaceEmbedder(residual_network, PretendedGpu(torch.device("cpu"))).embed_aligned(CROPS)

    assert (found == FaceEmbedder(residual_network).embed_aligned(CROPS)).all()
    assert "residual.onnx runs on the CPU" in capsys.readouterr().err


def moved(model, device):
    """`Module.to`, which cannot swap a fake parameter in place."""
    for module in model.modules():
        for tensors in (module._parameters, module._buffers):
            tensors |= {name: tensor.to(device) for name, tensor in tensors.items() if tensor is not None}
    return model


@pytest.fixture
def fake_gpu(monkeypatch):
    """Fake tensors refuse an operation across devices, as real ones do. They have no values, so the host gets ones."""

    def to_host(tensor):
        assert tensor.device.type == "cuda"
        return SimpleNamespace(numpy=lambda: np.ones(tensor.shape, np.float32))

    monkeypatch.setattr(torch.Tensor, "cpu", to_host)
    return Runtime(torch.device("cuda:0"))


@pytest.mark.filterwarnings("ignore:.*CUDA")
def test_every_tensor_of_the_embedder_is_on_the_gpu(shared, residual_network, fake_gpu):
    for path, width in ((residual_network, 6), (shared / "models/mobilefacenet_fp16.onnx", 128)):
        with FakeTensorMode(allow_non_fake_inputs=True):
            assert TorchGraph(onnx.load(path).graph, fake_gpu)(np.zeros((5, 3, 112, 112))).shape == (5, width)


@pytest.mark.filterwarnings("ignore:.*CUDA")
def test_every_tensor_of_the_detector_is_on_the_gpu(shared, fake_gpu, monkeypatch):
    def one_anchor(scores, as_tuple):
        return [scores.new_zeros(1, dtype=torch.long)] * 3

    monkeypatch.setattr(torch.Tensor, "isfinite", lambda _: np.True_)
    monkeypatch.setattr(torch, "nonzero", one_anchor)
    with FakeTensorMode(allow_non_fake_inputs=True):
        faces = RetinaFace(shared / "models/mobilenet0.25_Final.pth", fake_gpu).detect(CROPS[0])

    assert faces.landmarks.shape == (1, 5, 2)


@pytest.mark.filterwarnings("ignore:.*CUDA")
def test_every_tensor_of_hps_is_on_the_gpu(shared, fake_gpu, tmp_path, monkeypatch):
    from vitruv.models.hps import Hps, transform

    stored = np.load(shared / "hps.npz")
    np.savez(tmp_path / "tiny.npz", **{key[5:]: stored[key] for key in stored if key.startswith("tiny/")})
    monkeypatch.setattr(torch.nn.Module, "to", moved)
    with FakeTensorMode(allow_non_fake_inputs=True):
        assert len(Hps(tmp_path / "tiny.npz", fake_gpu).embed_images([transform(crop) for crop in CROPS])) == 5


@pytest.mark.filterwarnings("ignore:.*CUDA")
def test_every_tensor_of_clips_image_tower_is_on_the_gpu(clip_folder, fake_gpu):
    from vitruv.models.clip import Clip

    clip = Clip(str(clip_folder), Runtime(torch.device("cpu")))
    with FakeTensorMode(allow_non_fake_inputs=True):
        clip._runtime, clip._model = fake_gpu, moved(clip._model, fake_gpu.device)

        assert clip.embed_images(CROPS).shape == (5, 8)
