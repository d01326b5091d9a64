import json
from pathlib import Path

import pytest

import vitruv
from vitruv.harness.contract.registry import protocol_names


@pytest.mark.parametrize("protocol", protocol_names())
def test_the_answers_are_the_official_ones(cli, tmp_path, monkeypatch, protocol):
    monkeypatch.chdir(Path(__file__).parent / "conformance" / protocol)
    case = json.loads(Path("case.json").read_text("utf-8"))

    done = cli("score", protocol, *case["args"], "--out", tmp_path / "run")

    assert done.code == 0, done.err
    run = vitruv.load(tmp_path / "run")
    values = run.scalars()
    for name, want in case["expected"].items():
        assert values.get(name) == pytest.approx(want["value"], abs=want["atol"]), name
    assert not values.keys() & set(case.get("unavailable", []))
    for name, want in case.get("intervals", {}).items():
        interval = run.metrics[name].interval
        assert (interval.low, interval.high) == pytest.approx((want["low"], want["high"]), abs=want["atol"]), name
