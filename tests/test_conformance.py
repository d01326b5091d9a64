import json

import pytest

import vitruv
from vitruv.harness.contract.registry import protocol_names


def needs_models(case):
    return bool({"--detector", "--encoder"} & set(case["args"]))


@pytest.mark.parametrize("protocol", protocol_names())
def test_the_answers_are_the_official_ones(cli, conformance, tmp_path, monkeypatch, protocol):
    cases = {path.parent: json.loads(path.read_text("utf-8")) for path in sorted(conformance.rglob("case.json"))}
    own = {folder: case for folder, case in cases.items() if case["protocol"] == protocol}
    assert own
    for folder, case in sorted(own.items(), key=lambda item: needs_models(item[1])):
        if needs_models(case):
            pytest.importorskip("onnxruntime", reason="the other cases need the models extra")
        monkeypatch.chdir(folder)
        assert cli("score", protocol, *case["args"], "--out", tmp_path / folder.name).code == 0
        metrics = vitruv.load(tmp_path / folder.name).metrics
        values = {name: estimate.value for name, estimate in metrics.items()}

        for name, want in case["expected"].items():
            assert values.get(name) == pytest.approx(want["value"], abs=want["atol"]), (folder.name, name)
        for name in case.get("unavailable", []):
            assert values.get(name) is None, (folder.name, name)
        for name, want in case.get("intervals", {}).items():
            ends = metrics[name].interval.low, metrics[name].interval.high
            assert ends == pytest.approx((want["low"], want["high"]), abs=want["atol"]), (folder.name, name)
