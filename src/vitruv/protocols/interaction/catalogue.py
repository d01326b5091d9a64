"""The metrics, and what each needs of a case's ground truth."""

from dataclasses import replace
from typing import Any

from vitruv.harness import Metric, coverage_metric, rate_metric
from vitruv.protocols.interaction.objects import DERIVATIVES
from vitruv.protocols.interaction.truth import BODIES

ABSENT = {
    "true_pose": "the ground truth has no object pose",
    "symmetry": "no case with a true pose declares a symmetry",
    "orientation": "every object with a true pose is symmetric, so its spin is not defined",
    "revolute": "no object with a true pose has a revolute joint",
    "prismatic": "no object with a true pose has a prismatic joint",
    "fps": "it needs `fps` in the ground truth",
    "true_vertices": "the ground truth has no human vertices",
    "true_joints": "the ground truth has no human joints",
    "true_shape": "the ground truth has no `surface_points`",
    "labels": "the ground truth has no `contact` labels",
    "active_labels": "the ground truth has no active `contact` label",
    "solid": "no object has an inside that can be told from its outside",
    "volume_pitch": "it needs the setting `volume_pitch` in the ground truth's manifest.json",
    **{f"{body}_support": f"the ground truth has no `ground` that the {body} should rest on" for body in BODIES},
    **{key: f"the ground truth has no `{key}`" for key in ("object_mask", "human_mask", "keypoints", "human_faces")},
}
"""Each thing that a metric can need, and what is said when no case has it."""

PARTS = {"vertices": "human vertices", "human": "human", "object": "object"}
"""What a method need not predict, provided that none of its files does."""
PARTS_NEEDED = {
    **dict.fromkeys(("true_pose", "object_support", "object_mask"), ("object",)),
    **dict.fromkeys(("true_joints", "keypoints"), ("human",)),
    **dict.fromkeys(("true_vertices", "human_support"), ("vertices",)),
    **dict.fromkeys(("active_labels", "solid", "human_mask"), ("vertices", "object")),
}
"""By what a metric needs of the ground truth."""

NO_FRAME = "no case that has its inputs has enough valid frames"
STILL = "no joint moves in the ground truth of a case with valid frames"
RATES = {1: "velocity", 2: "acceleration", 3: "jerk"}
PER_SECOND = {1: "/s", 2: "/s²", 3: "/s³"}


def _given(*needs: str) -> dict[str, str]:
    return dict.fromkeys(needs, "given")


def _error(name: str, unit: str, meaning: str, *needs: str, **more: Any) -> Metric:
    defaults: dict[str, Any] = {"absent": NO_FRAME, "frame_coverage": "frame_coverage"}
    return Metric(name, unit, meaning, where=_given(*needs), **defaults | more)


def _share(name: str, meaning: str, *needs: str, **more: Any) -> Metric:
    return rate_metric(name, meaning, where=_given(*needs), **more)


def _coverage(name: str, meaning: str, *needs: str, **more: Any) -> Metric:
    return coverage_metric(name, meaning, where=_given(*needs), **more)


def _over_time(prefix: str, unit: str, subject: str, *needs: str) -> list[Metric]:
    return [
        _error(f"{prefix}_{name}_error", unit + PER_SECOND[k], f"Error of {subject} {RATES[k]}.", *needs, "fps")
        for k, name in DERIVATIVES.items()
    ]


def _of_joints(kind: str, unit: str, rate_unit: str) -> list[Metric]:
    needs = "true_pose", kind
    return [
        _error(f"{kind}_mae", unit, f"Mean absolute error of the {kind} joints' states.", *needs, tier="main"),
        _error(f"{kind}_rmse", unit, "Each case's root mean square of the same.", *needs),
        _error(f"active_{kind}_mae", unit, f"`{kind}_mae` of only the joints that move.", *needs, absent=STILL),
        *_over_time(kind, rate_unit, f"the {kind} joints'", *needs),
    ]


def _of_pose(name: str, unit: str, meaning: str, *needs: str, **more: Any) -> Metric:
    return _error(name, unit, meaning, "true_pose", *needs, **more)


def _of_human(name: str, unit: str, meaning: str, *needs: str, **more: Any) -> Metric:
    absent = "no prediction has enough valid frames with as many joints as the ground truth"
    return _error(f"human_{name}", unit, meaning, "true_joints", *needs, absent=absent, **more)


def _of_gaps(name: str, meaning: str, **more: Any) -> Metric:
    return _error(name, "mm", meaning, "active_labels", **{"absent": "no active label is in a valid frame"} | more)


def _of_volume(name: str, meaning: str, **more: Any) -> Metric:
    absent = "no predicted human with a valid frame passes the rule `inside`"
    return _error(name, "cm³", meaning, "volume_pitch", "human_faces", "solid", absent=absent, **more)


def _mistaken(name: str, meaning: str) -> Metric:
    return _share(name, meaning, "labels", direction="lower", on_failure=None, absent="no prediction claims a contact")


def _incidence(name: str, meaning: str, need: str, **more: Any) -> Metric:
    return _share(name, meaning, need, direction="lower", on_failure=1, **more)


def _of_support(body: str) -> list[Metric]:
    need, more = f"{body}_support", dict[str, Any](tier="diagnostic")
    floats, rests = f"the {body} floats in no valid frame", "no supported frame is valid"
    return [
        _incidence(f"{body}_float_incidence", "Supported frames that float or are invalid.", need, **more),
        _error(f"{body}_float_height", "mm", "Lowest point's height when floating.", need, absent=floats, **more),
        _error(f"{body}_sink_depth", "mm", "Lowest point's depth below the ground.", need, absent=rests, **more),
    ]


def _score(name: str, unit: str, top: float, meaning: str, need: str, **more: Any) -> Metric:
    return _share(name, meaning, need, unit=unit, kind="score", range=(0, top), **more)


def _of_masks(name: str, body: str) -> Metric:
    meaning, absent = f"Self-consistency: rendered against input {body} mask.", "both masks are empty in every frame"
    return _score(name, "0..1", 1, meaning, f"{body}_mask", tier="diagnostic", headline=True, absent=absent)


NO_POINTS = "no prediction has a valid frame and finite `surface_points`"
SHAPE = [
    _error("chamfer", "mm", "Mean of both directions' mean nearest distance.", "true_shape", absent=NO_POINTS),
    _error("chamfer_squared", "mm²", "Sum of both directions' mean squared distance.", "true_shape", absent=NO_POINTS),
    *(_score(f"fscore_{mm}mm", "%", 100, f"F-score of the surfaces at {mm} mm.", "true_shape") for mm in (5, 10)),
]
CLAIMS = [
    _share("contact_precision", "Claimed contacts that are right.", "labels"),
    _share("contact_recall", "Active labels that are found.", "labels"),
    _share("contact_f1", "Each case's harmonic mean of the two.", "labels", tier="main"),
    _mistaken("wrong_part_rate", "Wrong claims while that hand touches another link."),
    _mistaken("wrong_hand_rate", "Wrong claims while the other hand touches that link."),
]
CONSISTENCY = [
    _of_masks("mask_iou", "object"),
    _of_masks("human_mask_iou", "human"),
    _error(
        "reprojection_error",
        "px",
        "Self-consistency: projected joints against input keypoints.",
        "keypoints",
        tier="diagnostic",
        headline=True,
        absent="no prediction has a joint for each keypoint, in front of the camera, in a frame where one is visible",
        frame_coverage="reprojection_frame_coverage",
    ),
    _coverage("reprojection_frame_coverage", "Valid frames before a joint is behind the camera.", "keypoints"),
]
LABELS = {
    "coverage": "Coverage",
    "frame_coverage": "Frame coverage",
    "human_mpjpe": "World MPJPE",
    "human_ra_mpjpe": "MPJPE",
    "human_pa_mpjpe": "PA-MPJPE",
    "human_accel_error": "Accel",
    "human_pve": "PVE",
    "object_add": "ADD",
    "object_mssd": "MSSD",
    "object_add_s": "ADD-S",
    "revolute_mae": "Hinge error",
    "prismatic_mae": "Slider error",
    "chamfer": "CD",
    "fscore_5mm": "F@5",
    "fscore_10mm": "F@10",
    "contact_achieved": "Contact",
    "contact_f1": "Contact F1",
    "penetration_incidence": "Penetration",
    "mask_iou": "Mask IoU",
    "human_mask_iou": "Human mask IoU",
}
"""Any other metric's label is its name as words."""
_METRICS = [
    _coverage("coverage", "Share of cases with a valid frame.", tier="main"),
    _coverage("frame_coverage", "Valid frames over scheduled frames.", tier="main"),
    _of_human("mpjpe", "mm", "Mean joint distance, unaligned.", tier="main"),
    _of_human("root_translation_error", "mm", "Distance between the pelvises, unaligned."),
    _of_human("ra_mpjpe", "mm", "Joint error after subtracting the roots: most tables' MPJPE."),
    _of_human("pa_mpjpe", "mm", "Joint error after a similarity fit in each frame.", tier="diagnostic"),
    _of_human("accel_error", "m/s²", "Error of the joints' acceleration, unaligned.", "fps"),
    _error(
        "human_pve",
        "mm",
        "Mean vertex distance, unaligned.",
        "true_vertices",
        headline=True,
        absent="no prediction has a valid frame with as many vertices as the ground truth",
    ),
    _of_pose("object_add", "mm", "Mean distance between corresponding vertices.", tier="main"),
    _of_pose("object_mssd", "mm", "Largest such distance, under the best symmetry.", tier="main"),
    _of_pose("object_add_s", "mm", "Mean distance from a predicted vertex to the nearest true one.", "symmetry"),
    _of_pose("object_translation_error", "mm", "Distance between the root link's origins."),
    _of_pose("object_rotation_error", "deg", "Angle between the root link's rotations, under the best symmetry."),
    _of_pose("object_scale_error", "%", "Absolute error of the scale, over the true scale."),
    _of_pose("object_drift", "mm", "Error of the origin's displacement from first to last valid frame."),
    _of_pose("object_drift_rate", "mm/s", "That drift over the time between the two.", "fps"),
    *_over_time("object", "m", "the origin's", "true_pose"),
    *_over_time("object_angular", "rad", "the root link's angular", "true_pose", "orientation"),
    *_of_joints("revolute", "deg", "rad"),
    *_of_joints("prismatic", "cm", "m"),
    _of_pose("joint_phase_lag", "ms", "Size of the time shift that best fits a moving joint.", "fps", absent=STILL),
    _of_pose("active_link_error", "mm", "Mean vertex distance of the links that joints move.", absent=STILL),
    _of_pose("active_link_error_local", "mm", "The same with the true pose and scale on both sides.", absent=STILL),
    *SHAPE,
    _coverage("label_coverage", "Share of the `contact` entries that are labelled.", "labels", tier="diagnostic"),
    _coverage("active_label_coverage", "Share of the active labels that are in valid frames.", "active_labels"),
    _of_gaps("contact_gap", "Label-qualified gap: from a hand to the link that it should touch.", headline=True),
    _of_gaps("contact_gap_median", "Each case's median gap."),
    _of_gaps("contact_gap_p95", "Each case's 95th percentile of the gap."),
    _share("contact_achieved", "Active labels whose gap is within `contact_threshold`.", "active_labels", tier="main"),
    _of_gaps(
        "wrong_part_gap",
        "From a touching hand to the nearest link labelled 0.",
        direction=None,
        tier="diagnostic",
        absent="no hand has both a 1 and a 0 among its labels in a valid frame",
    ),
    *CLAIMS,
    _coverage("penetration_audited", "Share of cases whose object passes the rule `inside`.", tier="diagnostic"),
    _incidence("penetration_incidence", "Frames that penetrate or are invalid.", "solid", tier="main"),
    _error("penetration_depth", "mm", "Depth of the deepest human vertex, over valid frames.", "solid"),
    _error(
        "penetration_depth_conditional",
        "mm",
        "The same over the frames that penetrate.",
        "solid",
        absent="no valid frame penetrates",
    ),
    _error("penetration_depth_upper", "mm", "`penetration_depth` with undecided vertices as inside.", "solid"),
    _share(
        "penetration_undecided",
        "Frames that penetrate only when so counted.",
        "solid",
        direction=None,
        tier="diagnostic",
    ),
    _of_volume("penetration_volume", "Volume inside both the human and the object, counted on a grid."),
    _of_volume("penetration_volume_half_pitch", "The same on a grid twice as fine.", tier="diagnostic"),
    *(metric for body in BODIES for metric in _of_support(body)),
    *CONSISTENCY,
]


def _completed(metric: Metric) -> Metric:
    words = metric.name.replace("_", " ").capitalize().replace("mae", "MAE").replace("rmse", "RMSE")
    gates = ["independent_contact_gt"] if metric in CLAIMS else []
    if "solid" in metric.where:
        gates.append("watertight_meshes")
    return replace(metric, label=LABELS.get(metric.name, words), needs=tuple(gates))


CATALOGUE = [_completed(metric) for metric in _METRICS]
