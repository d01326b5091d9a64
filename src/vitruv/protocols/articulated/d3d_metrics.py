"""The metrics that `d3d-hoi` reports, and how its paper prints them."""

from dataclasses import replace
from typing import Any

import numpy as np

from vitruv.arrays import Floats
from vitruv.harness import (
    MACRO,
    POOLED,
    About,
    Average,
    FromMeans,
    Grouping,
    Metric,
    PaperColumn,
    PaperTable,
    coverage_metric,
    rate_metric,
)
from vitruv.metrics import f1_score

JOINT_UNITS = {"revolute": "deg", "prismatic": "cm"}
F1_COUNTS = tuple(f"{joint}_{count}" for joint in JOINT_UNITS for count in ("hit", "false_alarm", "miss"))
NEED_CAD = ("axis_error", "origin_error", "link_error", "link_error_local")


def _joint_type_f1(*counts: Floats) -> Floats:
    by_class = np.array([f1_score(*counts[:3]), f1_score(*counts[3:])])
    return np.asarray(100 * np.nansum(by_class, axis=0) / np.maximum(np.sum(~np.isnan(by_class), axis=0), 1))


def _lacking(what: str) -> str:
    return f"no prediction carries {what}"


def _of_joint(joint: str, name: str, meaning: str, reducer: Average) -> Metric:
    return Metric(
        f"{joint}_{name}",
        JOINT_UNITS[joint],
        meaning,
        reducer,
        where={"joint_type": joint},
        absent=_lacking(f"a usable {joint} state"),
        frame_coverage=f"{joint}_frame_coverage",
    )


def _of_inputs(name: str, meaning: str, need: str, **more: Any) -> Metric:
    defaults: dict[str, Any] = {"unit": "cm", "absent": "no prediction is complete in an active frame"}
    if more.get("direction", "lower"):
        defaults["frame_coverage"] = "active_label_coverage"
    meaning = f"Input consistency: {meaning}"
    return Metric(name, meaning=meaning, reducer=MACRO, tier="diagnostic", where={need: "given"}, **defaults | more)


LABELS = {
    "orientation_error": "Orientation",
    "location_error": "Location",
    "dimension_error": "Dimension",
    "revolute_error": "Motion (revolute)",
    "prismatic_error": "Motion (prismatic)",
    "cad_accuracy": "CAD accuracy",
    "joint_type_f1": "Joint type F1",
    "mask_iou": "Mask IoU",
    "mask_iou_reference": "Mask IoU, true object",
    "contact_gap_reference": "Contact gap, true object",
    **{f"{joint}_raw_diff{n}": f"{joint.title()}, difference of order {n}" for joint in JOINT_UNITS for n in (2, 3)},
    **{f"{joint}_{kind}": f"{joint.title()} {kind.upper()}" for joint in JOINT_UNITS for kind in ("mae", "rmse")},
}
"""Any other metric's label is its name as words."""

OFFICIAL = [
    replace(metric, tier="main", label=LABELS[metric.name])
    for metric in (
        Metric(
            "orientation_error",
            "deg",
            "Angle between the predicted and the true rotation.",
            MACRO,
            range=(0, 180),
            absent=_lacking("a rotation"),
        ),
        Metric("location_error", "cm", "Distance between the translations.", MACRO, absent=_lacking("a translation")),
        Metric(
            "dimension_error", "cm", "Mean absolute error of the three extents.", MACRO, absent=_lacking("dimensions")
        ),
        *(
            _of_joint(joint, "error", "Mean absolute state error over a video's frames.", MACRO)
            for joint in JOINT_UNITS
        ),
    )
]

RELEASED = [
    replace(
        metric,
        name=f"{metric.name}_released",
        meaning=f"`{metric.name}` as the official script computes it.",
        reducer=Average(by_group=True, by_items=True),
        tier="diagnostic",
        label=f"{metric.label}, released",
    )
    for metric in OFFICIAL
]

_IOU: dict[str, Any] = {"unit": "0..1", "kind": "score", "range": (0, 1), "absent": "every mask is empty"}
CONSISTENCY = [
    _of_inputs(
        "mask_iou", "rendered against input mask.", "masks", direction="higher", on_failure=0, headline=True, **_IOU
    ),
    _of_inputs("mask_iou_reference", "the same for the true object.", "masks", direction=None, **_IOU),
    _of_inputs(
        "contact_gap",
        "from the hand to the moving part.",
        "hand",
        headline=True,
        frame_coverage="active_label_coverage",
    ),
    _of_inputs("contact_gap_median", "each video's median gap.", "hand"),
    _of_inputs("contact_gap_p95", "each video's 95th percentile of the gap.", "hand"),
    _of_inputs("contact_vertex_gap", "from the hand to the part's contact vertex.", "contact_vertex"),
    _of_inputs("wrong_part_gap", "from the hand to the nearest other part.", "hand", direction=None),
    _of_inputs(
        "contact_gap_reference",
        "the gap of the true object and the input human.",
        "hand",
        direction=None,
        headline=True,
    ),
    coverage_metric(
        "active_label_coverage",
        "Share of the active frames that have a gap.",
        reducer=POOLED,
        tier="diagnostic",
        where={"active_frames": "given"},
    ),
]
ABSENT = {
    "masks": "no video has `frames` and `gt_mask`",
    "hand": "no video with active frames has `frames`, `smplmesh` and `smplv2d`",
    "contact_vertex": "no video with a hand has a `contact` list that lies on its moving part",
    "active_frames": "no video has active frames",
}

_METRICS = [
    *OFFICIAL,
    *RELEASED,
    rate_metric("cad_accuracy", "Share of a video's runs that used the true CAD model; 0 with no run.", reducer=MACRO),
    *(
        metric
        for joint in JOINT_UNITS
        for metric in (
            _of_joint(joint, "mae", "Mean absolute state error over all valid frames.", POOLED),
            _of_joint(
                joint, "rmse", "Root mean square state error over all valid frames.", Average(by_items=True, root=True)
            ),
        )
    ),
    Metric(
        "joint_type_f1",
        "%",
        "Mean F1 of the two joint types; a video with no predicted type is a miss.",
        FromMeans(F1_COUNTS, _joint_type_f1),
        direction="higher",
        kind="score",
        range=(0, 100),
    ),
    Metric(
        "axis_error",
        "deg",
        "Angle between the joint axes, sign-free.",
        MACRO,
        range=(0, 90),
        absent=_lacking("an axis"),
    ),
    Metric(
        "origin_error",
        "cm",
        "Distance from the predicted origin to the true revolute axis.",
        MACRO,
        where={"joint_type": "revolute"},
        absent=_lacking("an origin"),
    ),
    Metric(
        "link_error",
        "cm",
        "Mean distance between the predicted and the true vertices of the moving part.",
        MACRO,
        absent=_lacking("all four components"),
    ),
    Metric(
        "link_error_local",
        "cm",
        "`link_error` with the true pose and size, so that only the state differs.",
        MACRO,
        absent=_lacking("a state"),
    ),
    *(
        replace(
            _of_joint(joint, f"raw_diff{order}", f"Mean absolute {word} difference of the predicted state.", POOLED),
            tier="diagnostic",
        )
        for joint in JOINT_UNITS
        for order, word in ((2, "second"), (3, "third"))
    ),
    rate_metric(
        "open_state_accuracy",
        "Share of frames that agree on being open; a frame with no state is a miss.",
        reducer=POOLED,
        tier="diagnostic",
    ),
    *(
        coverage_metric(f"{component}_coverage", f"Share of videos that have `{component}_error`.")
        for component in ("orientation", "location", "dimension")
    ),
    *(
        coverage_metric(f"{joint}_{name}", meaning.format(joint), reducer=reducer, where={"joint_type": joint})
        for joint in JOINT_UNITS
        for name, meaning, reducer in (
            ("coverage", "Share of {} videos with a state.", Average()),
            ("frame_coverage", "Share of {} frames with a state.", POOLED),
        )
    ),
    coverage_metric("coverage", "Share of videos with every component that any video has."),
    *CONSISTENCY,
]
CATALOGUE = [
    replace(metric, label=metric.label or LABELS.get(metric.name, metric.name.replace("_", " ").capitalize()))
    for metric in _METRICS
]

ABOUT = About(
    citation=(
        "Xiang Xu, Hanbyul Joo, Greg Mori and Manolis Savva. "
        "D3D-HOI: Dynamic 3D Human-Object Interactions from Videos. arXiv:2108.08420, 2021."
    ),
    bibtex="""\
@article{xu2021d3dhoi,
  title = {{D3D-HOI}: Dynamic {3D} Human-Object Interactions from Videos},
  author = {Xu, Xiang and Joo, Hanbyul and Mori, Greg and Savva, Manolis},
  journal = {arXiv preprint arXiv:2108.08420},
  year = {2021}
}""",
    case_noun="video",
    cluster_noun="CAD model",
    grouping=Grouping("category"),
    paper=(
        PaperTable(
            "D3D-HOI",
            (
                PaperColumn("Orientation", "orientation_error", decimals=2, unit="deg"),
                PaperColumn("Location", "location_error", decimals=2, unit="cm"),
                PaperColumn("Motion", "revolute_error", decimals=2, unit="deg or cm", alternative="prismatic_error"),
                PaperColumn("Dimension", "dimension_error", decimals=2, unit="cm"),
            ),
            by_group="rows",
        ),
    ),
)
