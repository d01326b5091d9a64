import json
from pathlib import Path

import pytest


def test_a_bench_is_built_generated_scored_and_reported(cli, build, face_models, server):
    pytest.importorskip("diffusers", reason="it needs the generate extra")
    from tiny_pipelines import tiny_omnigen

    server.script = lambda request: "9 0" if "Q2. " in json.dumps(request["messages"]) else "9"
    tiny_omnigen().save_pretrained("model")
    nose = {"bodies": {"candidate": [[0.3, 0.3], [0.7, 0.3]], "subset": [[0, *[-1] * 17], [1, *[-1] * 17]]}}
    Path("keypoints.json").write_text(json.dumps({"kites_2": nose, "bake shop_2": nose}))
    size = "--width", 64, "--height", 48
    generate = (
        "generate",
        "--gt",
        "bench",
        "--model",
        "model",
        *size,
        "--steps",
        2,
        "--input-size",
        32,
        "--device",
        "cpu",
    )
    score = (
        "score",
        "multihuman",
        "--gt",
        "bench",
        *face_models,
        "--no-hps",
        "--judge",
        server.url,
        "--judge-model",
        "m",
    )

    steps = [
        build("--draws", 1, "--most-people", 2),
        cli("testbench", "poses", "--bench", "bench", "--keypoints", "keypoints.json", *size),
        cli(*generate, "--out", "stock", "--method", "omnigen", "--task", 2),
        cli(*generate, "--out", "posed", "--task", 2, "--poses", "bench/data/poses_metadata_final.json"),
        *(cli(*score, "--pred", name, "--out", f"runs/{name}") for name in ("stock", "posed")),
        cli("report", "runs/stock", "runs/posed", "--out", "report.html"),
    ]

    assert [done.code for done in steps] == [0] * 7, "".join(done.err for done in steps if done.code)
    stock, posed = (json.loads(Path("runs", name, "summary.json").read_text()) for name in ("stock", "posed"))
    # The one-person prompt has no pose, so it has no image, and stays in the denominator.
    assert [(run["counts"]["scheduled"], run["counts"]["ok"]) for run in (stock, posed)] == [(3, 2), (3, 2)]
    actions = [
        [run["metrics"][f"action_{split}"]["value"] for split in ("simple", "complex")] for run in (stock, posed)
    ]
    assert actions == [[50, pytest.approx(55)]] * 2  # a yes scores 100, and a no 10
    page = Path("report.html").read_text("utf-8")
    assert all(text in page for text in ("0 faces for 2 people", "ref 2: no face left", "not embedded", "Porikli"))
    assert "flying kites" not in page
