import pytest

import vitruv
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.running.examples import example_options, write_example

CLAIMS = {"contact_precision", "contact_recall", "contact_f1", "wrong_part_rate", "wrong_hand_rate"}
PENETRATION = {
    "penetration_incidence",
    "penetration_depth",
    "penetration_depth_conditional",
    "penetration_depth_upper",
    "penetration_undecided",
    "penetration_volume",
    "penetration_volume_half_pitch",
}


def example(protocol, folder, cases):
    kind = find_protocol(protocol)
    write_example(kind, folder, cases, {"a": 1.5, "b": 1})
    return lambda method, **options: vitruv.score(kind, **example_options(kind, folder, method), **options)


def test_a_study_of_interaction_must_open_the_gates_of_contact_and_penetration(tmp_path):
    score = example("interaction", tmp_path / "data", 2)

    def gated(text):
        (tmp_path / "study.toml").write_text(text)
        metrics = score("a", study=tmp_path / "study.toml").metrics
        return {name for name, estimate in metrics.items() if "the gate" in (estimate.reason or "")}

    assert score("a").metrics["penetration_incidence"].value is not None
    assert gated("") == CLAIMS | PENETRATION
    assert gated("gates.watertight_meshes = true") == CLAIMS
    assert gated("gates = {independent_contact_gt = true, watertight_meshes = false}") == PENETRATION
    assert gated("needs.'*' = ['panel']") == set(score("a").metrics)


@pytest.mark.parametrize(
    ("protocol", "primary"), [("physics", "full_horizon_success"), ("preference", "preference_rate")]
)
def test_a_protocols_primary_outcome_is_a_family_of_its_own(tmp_path, protocol, primary):
    tests = vitruv.compare(map(example(protocol, tmp_path, 64), "ab")).tests
    assert [(test.metric, test.p_adjusted == test.p) for test in tests if test.family == "primary"] == [(primary, True)]
