"""The metrics that `arctic` reports."""

from dataclasses import replace

from vitruv.harness import POOLED, Average, Metric, PaperColumn, PaperTable, coverage_metric, rate_metric
from vitruv.harness.contract.metric import Tier
from vitruv.protocols.arctic.assets import HANDS
from vitruv.protocols.arctic.clips import ENTITIES, HAND_JOINTS, HAND_VERTICES, OBJECT_ANGLE, OBJECT_VERTICES

NO_FRAMES = "no case has enough valid frames with a prediction"
NO_CONTACT = "no case has a true contact in a valid frame with a prediction"
NO_WINDOWS = "no case has a stable true contact of 15 frames with a prediction"


LABELS = {
    "cdev": "CDev",
    "mrrpe_rl": "MRRPE_rl",
    "mrrpe_ro": "MRRPE_ro",
    "mdev": "MDev",
    "mdev_released": "MDev (official)",
    "acc_h": "ACC_h",
    "acc_o": "ACC_o",
    "mpjpe_h": "MPJPE",
    "pa_mpjpe_h": "PA-MPJPE",
    "aae": "AAE",
    **{f"root_error_{entity}": f"Root error, {noun}" for entity, noun in ENTITIES.items()},
}


def _pooled(name: str, unit: str, meaning: str, tier: Tier = "main", absent: str = NO_FRAMES) -> Metric:
    return Metric(
        name, unit, meaning, POOLED, tier=tier, absent=absent, frame_coverage="frame_coverage", label=LABELS[name]
    )


OFFICIAL = [
    _pooled("cdev", "mm", "Predicted distance between hand and object vertices that truly touch.", absent=NO_CONTACT),
    _pooled("mrrpe_rl", "mm", "Error of the left wrist's position relative to the right wrist."),
    _pooled("mrrpe_ro", "mm", "Error of the object's root relative to the right wrist."),
    _pooled("mdev", "mm", "Difference between the predicted steps of vertices in stable contact.", absent=NO_WINDOWS),
    _pooled("mdev_released", "mm", "`mdev` over the official code's windows.", "secondary", NO_WINDOWS),
    _pooled("acc_h", "m/s²", "Error in the acceleration of the hands' vertices, relative to the wrists."),
    _pooled("acc_o", "m/s²", "Error in the acceleration of the object's vertices, relative to its root."),
    _pooled("mpjpe_h", "mm", "Error of a hand's 21 joints, relative to its wrist. It is no full-body MPJPE."),
    _pooled("aae", "deg", "Absolute error of the articulation, with no wrap."),
    rate_metric(
        "success_rate",
        "Share of object vertices whose root-relative error is under 5% of the diameter.",
        label="Success rate",
        reducer=POOLED,
        tier="main",
        absent="no case has a valid frame",
    ),
]
PA_MPJPE = _pooled("pa_mpjpe_h", "mm", "A hand's joint error after a similarity fit in each frame.", "diagnostic")
OF_HANDS = [metric for metric in (*OFFICIAL, PA_MPJPE) if metric.name.endswith(("_h", "dev"))]
BY_HAND = [
    replace(
        metric,
        name=f"{metric.name.removesuffix('_h')}_{side}",
        meaning=f"`{metric.name}` of the {word} hand alone.",
        label=f"{metric.label.removesuffix('_h')}, {word}",
        tier="diagnostic",
    )
    for metric in OF_HANDS
    for side, word in HANDS.items()
]
BY_OBJECT = [
    replace(
        metric,
        name=f"{metric.name}_by_object",
        source=metric.name,
        meaning=f"`{metric.name}` of each object, and the mean of those.",
        label=f"{metric.label}, by object",
        reducer=Average(by_group=True, by_items=True),
        tier="diagnostic",
    )
    for metric in OFFICIAL
    if metric.name != "mdev_released"
]
CATALOGUE = [
    *OFFICIAL,
    coverage_metric(
        "coverage",
        "Share of cases with a frame in which something is valid and predicted.",
        tier="main",
        label="Coverage",
    ),
    coverage_metric(
        "frame_coverage",
        "Share of valid frames in which the object and every valid hand are predicted.",
        label="Frame coverage",
        reducer=POOLED,
        tier="main",
        absent="no case has a valid frame",
    ),
    PA_MPJPE,
    *(
        _pooled(f"root_error_{entity}", "mm", f"Distance between the {noun}'s roots, unaligned.", "diagnostic")
        for entity, noun in ENTITIES.items()
    ),
    *BY_HAND,
    *BY_OBJECT,
]

PAPER_TABLE = PaperTable(
    "ARCTIC",
    (
        PaperColumn("CDev", "cdev", unit="mm"),
        PaperColumn("rl", "mrrpe_rl", header="MRRPE", unit="mm"),
        PaperColumn("ro", "mrrpe_ro", header="MRRPE", unit="mm"),
        PaperColumn("MDev", "mdev_released", unit="mm"),
        PaperColumn("h", "acc_h", header="ACC", unit="m/s²"),
        PaperColumn("o", "acc_o", header="ACC", unit="m/s²"),
        PaperColumn("MPJPE", "mpjpe_h", unit="mm"),
        PaperColumn("AAE", "aae", unit="deg"),
        PaperColumn("Success rate", "success_rate", unit="%"),
    ),
)


def _with_variants(*names: str) -> list[str]:
    """Those metrics, and the same of one hand and by object."""
    of_one_hand = [f"{name.removesuffix('_h')}_{side}" for name in names for side in HANDS]
    return [metric.name for metric in CATALOGUE if metric.sources[0] in (*names, *of_one_hand)]


_OF_CONTACT = ("cdev", "mdev", "mdev_released")
_OF_FINGERS = ("mpjpe_h", "pa_mpjpe_h", "acc_h")
NEEDING = {
    HAND_JOINTS: _with_variants(*_OF_FINGERS, "mrrpe_rl", "mrrpe_ro", "root_error_r", "root_error_l"),
    HAND_VERTICES: _with_variants(*_OF_CONTACT, "acc_h"),
    OBJECT_ANGLE: _with_variants("aae"),
    OBJECT_VERTICES: _with_variants(*_OF_CONTACT, "mrrpe_ro", "acc_o", "success_rate", "root_error_o"),
}
"""The metrics that need each part of a prediction."""
NEED_MANO = _with_variants(*_OF_CONTACT, *_OF_FINGERS)
"""What an SMPL-X prediction lacks without a bridge."""
BRIDGE_GATE = "mano_smplx_bridge"
