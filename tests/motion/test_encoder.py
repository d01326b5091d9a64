import argparse
import collections
from contextlib import ExitStack

import numpy as np
import pytest
from motion.recipe import guo_weights, motion_weights, tensor, text_weights
from numpy.testing import assert_allclose, assert_array_equal

from vitruv import SetupError
from vitruv.errors import IncompleteError
from vitruv.protocols.motion.pair_features import View, pair_features


def test_features_are_the_official_ones(conformance, clips):
    v = np.load(conformance / "motion/features.npz")

    for raw, before, after, expected in zip(v["raw"], v["swap_before"], v["swap_after"], v["features"], strict=True):
        assert_allclose(pair_features(raw, View(0, before, after)), expected, atol=2e-5, rtol=0)
    for start, expected in zip(v["long_start"], v["long_features"], strict=True):
        found = pair_features(clips["salsa_01"][start : start + 300], View())
        assert_allclose(found[v["long_frames"]], expected, atol=2e-5, rtol=0)


def test_an_anchor_that_faces_exactly_backwards_is_turned_round():
    raw = np.zeros((2, 2, 192))
    raw[:, 0, 3], raw[:, 0, 6], raw[:, 1, :3] = -0.1, 0.1, [1, 2, 0]

    assert_array_equal(pair_features(raw, View())[0, 1, :3], [-1, 0, 2])


@pytest.fixture(params=["cpu", "cuda"])
def runtime(request):
    torch = pytest.importorskip("torch")
    from vitruv.models.torch_runtime import Runtime

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    with ExitStack() as cleanup:
        yield Runtime.start(request.param, cleanup)


@pytest.fixture
def load(runtime):
    from vitruv.models.interclip import InterClip
    from vitruv.models.motion_checkpoints import read_checkpoint

    return lambda path, heads=8, **more: InterClip(read_checkpoint(path), heads, runtime, **more)


def test_the_humanml3d_encoder_gives_the_official_embeddings(conformance, runtime, tmp_path):
    from vitruv.models.guo import GuoEncoder
    from vitruv.models.motion_checkpoints import read_checkpoint

    v = np.load(conformance / "motion/guo_encoder.npz")
    np.savez(tmp_path / "full.npz", **guo_weights())
    model = GuoEncoder(read_checkpoint(tmp_path / "full.npz"), runtime)

    # Shortest first, and without the longest, whose length hides too little padding.
    for rows in ([0, 1, 2], [2, 1]):
        motions = [v["motions"][row, : v["lengths"][row]] for row in rows]
        words = ([v[key][row, : v["text_lengths"][row]] for row in rows] for key in ("word_vectors", "pos_index"))
        assert_allclose(model.embed(motions), v["motion_embeddings"][rows], atol=1e-4, rtol=0)
        assert_allclose(model.embed_words(*words), v["text_embeddings"][rows], atol=1e-4, rtol=0)


def test_the_full_size_text_side_gives_the_official_embeddings(conformance, load, tmp_path):
    v = np.load(conformance / "motion/interclip.npz")
    np.savez(tmp_path / "full.npz", **motion_weights(8, 8, 1), **text_weights())

    found = load(tmp_path / "full.npz", with_text=True).embed_tokens(v["tokens"])

    assert_allclose(found, v["text_embeddings"], atol=2e-5, rtol=0)


def test_the_full_size_encoder_gives_the_official_embeddings(conformance, clips, load, tmp_path):
    v = np.load(conformance / "motion/interclip.npz")
    np.savez(tmp_path / "full.npz", **motion_weights())
    model = load(tmp_path / "full.npz")
    motions = [
        pair_features(clips[name][:length], View()) for name, length in zip(v["clips"], v["lengths"], strict=True)
    ]

    assert_allclose(model.embed(motions), v["clip_embeddings"], atol=2e-5, rtol=0)
    short = list(np.load(conformance / "motion/features.npz")["features"])
    assert_allclose(model.embed(short), v["feature_embeddings"], atol=2e-5, rtol=0)


@pytest.mark.parametrize(
    "name", ["motionfix", "tmr_motion", "tmr_text", "motionstreamer_motion", "motionstreamer_text"]
)
def test_the_full_size_actor_encoders_give_the_official_embeddings(conformance, runtime, name, tmp_path):
    import torch

    from vitruv.models.actor import ActorEncoder

    v = np.load(conformance / "motion-companions/actor.npz")
    shapes = zip(v[f"{name}_keys"].tolist(), v[f"{name}_shapes"], strict=True)
    state = {key: torch.from_numpy(tensor(key, shape[shape > 0])) for key, shape in shapes if not key.endswith(".pe")}
    prefix = {"motionstreamer_motion": "motionencoder.", "motionstreamer_text": "textencoder."}.get(name, "")
    inputs = [rows[:length] for rows, length in zip(v[f"{name}_inputs"], v["lengths"], strict=True)]

    found = ActorEncoder(tmp_path, state, 4, runtime, prefix).embed(inputs)

    assert_allclose(found, v[f"{name}_embeddings"], atol=2e-5, rtol=0)


def test_a_device_with_no_room_for_the_weights_is_no_traceback(load, encoder, monkeypatch):
    import torch

    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(torch.Tensor, "to", full)

    with pytest.raises(IncompleteError, match="ran out"):
        load(encoder)


class Dangerous:
    def __reduce__(self):
        return pytest.fail, ("the checkpoint's code ran",)


def test_a_lightning_checkpoint_is_read_past_whatever_else_it_holds(load, encoder, tmp_path):
    import torch

    settings = argparse.Namespace(steps=collections.deque([1]), by_name=collections.defaultdict(list, a=[1]))
    settings.itself = settings
    state = collections.OrderedDict({f"model.{name}": torch.from_numpy(a) for name, a in np.load(encoder).items()})
    extras = {"hyper_parameters": settings, "callbacks": {Dangerous: Dangerous()}, "device": torch.device("cpu")}
    torch.save({"state_dict": state, **extras}, tmp_path / "interclip.ckpt")
    motion = [np.random.default_rng(0).normal(size=(20, 2, 262))]

    assert_array_equal(load(tmp_path / "interclip.ckpt").embed(motion), load(encoder).embed(motion))


@pytest.mark.parametrize(
    ("change", "heads", "message"),
    [
        (lambda state: {"decoder.weight": np.ones(3)}, 8, "no motion evaluator.*holds decoder"),
        (lambda state: {k: v for k, v in state.items() if k != "latent_scale"}, 8, "`latent_scale` is absent"),
        (lambda state: {k: v for k, v in state.items() if "layers.0" not in k}, 8, "layers.0.*absent"),
        (lambda state: state | {"motion_encoder.embed_motion.weight": np.ones((32, 259))}, 8, r"\(32, 259\)"),
        (lambda state: state | {"motion_encoder.out.bias": np.full(16, np.nan)}, 8, "finite"),
        (lambda state: state, 5, "--heads 5"),
    ],
)
def test_a_wrong_checkpoint_is_named_as_such(load, encoder, change, heads, message):
    np.savez(encoder, **change(dict(np.load(encoder))))

    with pytest.raises(SetupError, match=message):
        load(encoder, heads)
