"""The metrics that `body` reports. Every name states its alignment."""

from collections.abc import Iterator
from dataclasses import replace

from vitruv.harness import MEAN, POOLED, Metric, PaperColumn, PaperTable, coverage_metric
from vitruv.things.skeletons import GROUPS, HANDS

DERIVATIVES = {1: ("velocity", "m/s"), 2: ("accel", "m/s²"), 3: ("jerk", "m/s³")}

NO_FRAMES = "no case has enough scored frames"
NO_VERTICES = "no case has the same vertices on both sides"
NO_GROUPS = "no case has this group's vertices on both sides; it needs `vertex_joint` or parameters, and no --regressor"
NO_ORIENTATION = "no case has enough frames of `root_orient` on both sides"


def _pooled(name: str, unit: str, meaning: str, absent: str = NO_FRAMES, *, headline: bool = False) -> Metric:
    return Metric(name, unit, meaning, POOLED, absent=absent, frame_coverage="frame_coverage", headline=headline)


def _per_case(name: str, unit: str, meaning: str) -> Metric:
    return replace(_pooled(name, unit, meaning), reducer=MEAN)


WORLD = [
    _pooled("w_mpjpe_100", "mm", "Joint error in chunks of 100 frames, each fitted on its first two.", headline=True),
    _pooled("wa_mpjpe_100", "mm", "Joint error in chunks of 100 frames, each fitted on all of them.", headline=True),
    _pooled(
        "rte", "%", "Root error after one rigid fit, over the true path's length.", "no true root moves", headline=True
    ),
    _per_case("root_drift", "mm", "Error of the root's displacement from the first frame to the last, per case."),
    _per_case("root_drift_rate", "mm/s", "`root_drift` over the time between its two frames, per case."),
    _pooled("jitter", "m/s³", "Size of the prediction's own jerk: regularity, not accuracy.", headline=True),
    _pooled(
        "foot_slide",
        "mm per step",
        "Horizontal step of a predicted foot while the true one is in contact.",
        "no case has a step in `foot_contact`",
        headline=True,
    ),
    _pooled("jitter_released", "10 m/s³", "As in WHAM: 24 joints, gaps closed, 30 fps assumed, divided by 10."),
    _pooled(
        "foot_slide_released",
        "mm per step",
        "As in WHAM: the 3D step of four foot vertices where the true one moves under 1 cm.",
        "it needs a still foot, and SMPL's 6,890 vertices on both sides",
    ),
]

SPIN = _pooled(
    "ra_mpjpe_released",
    "mm",
    "As in SPIN, on `3dpw-test-spin` only: the root is Human3.6M's pelvis, not the hips' mean.",
    "it needs the Human3.6M regressor with all its 17 rows",
)

COVERAGES = [
    coverage_metric("coverage", "Share of cases with at least one scored frame.", tier="main"),
    coverage_metric("frame_coverage", "Scored frames over valid frames.", reducer=POOLED, tier="main"),
    Metric(
        "valid_duration",
        "s",
        "Mean scored time of a case; a failed one is 0.",
        direction="higher",
        kind="score",
        on_failure=0,
    ),
]

IN_OWN_WORLD = {"pa_mpjpe", *(metric.name for metric in (*WORLD, *COVERAGES))} - {"root_drift", "root_drift_rate"}
"""What is left of a prediction whose world has its own origin and heading."""


LABELS = {
    "<space>_mpjpe": "Abs. MPJPE",
    "<space>_pve": "Abs. PVE",
    "ra_mpjpe": "MPJPE",
    "ra_mpjpe_released": "MPJPE (SPIN)",
    "ra_pve": "PVE",
    "pa_mpjpe": "PA-MPJPE",
    "wrist_mpjpe": "Wrist-aligned MPJPE",
    "root_translation_error": "Root error",
    "root_orientation_error": "Root orientation",
    "<space>_velocity_error": "Abs. velocity",
    "<space>_accel_error": "Abs. accel",
    "<space>_jerk_error": "Abs. jerk",
    "ra_velocity_error": "Velocity",
    "ra_accel_error": "Accel",
    "ra_jerk_error": "Jerk",
    "ra_accel_error_released": "Accel (WHAM)",
    "root_angular_velocity_error": "Angular velocity",
    "root_angular_accel_error": "Angular accel",
    "phase_lag": "Phase lag",
    "w_mpjpe_100": "W-MPJPE100",
    "wa_mpjpe_100": "WA-MPJPE100",
    "rte": "RTE",
    "root_drift": "Drift",
    "root_drift_rate": "Drift rate",
    "jitter": "Jitter",
    "jitter_released": "Jitter (WHAM)",
    "foot_slide": "Foot sliding",
    "foot_slide_released": "Foot sliding (WHAM)",
    "coverage": "Coverage",
    "frame_coverage": "Frame coverage",
    "valid_duration": "Valid duration",
}

PAPER_TABLES = (
    PaperTable(
        "Camera space",
        (
            PaperColumn("PA-MPJPE", "pa_mpjpe"),
            PaperColumn("MPJPE", "ra_mpjpe"),
            PaperColumn("PVE", "ra_pve"),
            PaperColumn("Accel", "ra_accel_error_released"),
        ),
        when={"space": "camera"},
    ),
    PaperTable(
        "World space",
        (
            PaperColumn("WA-MPJPE100", "wa_mpjpe_100"),
            PaperColumn("W-MPJPE100", "w_mpjpe_100"),
            PaperColumn("RTE", "rte"),
            PaperColumn("Jitter", "jitter_released"),
            PaperColumn("Foot sliding", "foot_slide_released"),
        ),
        when={"space": "world"},
    ),
)


def catalogue(space: str, groups: tuple[str, ...] = GROUPS) -> list[Metric]:
    return [replace(metric, label=_label(metric.name, space, groups)) for metric in _metrics(space, groups)]


def _label(name: str, space: str, groups: tuple[str, ...]) -> str:
    for group in (*groups, *HANDS):
        if name.endswith(f"_{group}"):
            return f"{_label(name.removesuffix(f'_{group}'), space, ())}, {group.replace('_', ' ')}"
    return LABELS[name.replace(f"{space}_", "<space>_")]


def _metrics(space: str, groups: tuple[str, ...]) -> list[Metric]:
    return [
        replace(_pooled(f"{space}_mpjpe", "mm", "Mean joint distance, unaligned."), tier="main"),
        replace(
            _pooled("root_translation_error", "mm", "Distance between the pelvises (or the roots), unaligned."),
            tier="main",
        ),
        _pooled("ra_mpjpe", "mm", "Joint error after subtracting the roots: most tables' MPJPE.", headline=True),
        SPIN,
        replace(
            _pooled("pa_mpjpe", "mm", "Joint error after a similarity fit in each frame.", headline=True),
            tier="diagnostic",
        ),
        _pooled(f"{space}_pve", "mm", "Mean vertex distance, unaligned.", NO_VERTICES),
        _pooled(
            "ra_pve",
            "mm",
            "Vertex error after subtracting the joints' roots: most tables' PVE.",
            NO_VERTICES,
            headline=True,
        ),
        replace(
            _pooled("root_orientation_error", "deg", "Angle between the root rotations.", NO_ORIENTATION),
            range=(0, 180),
        ),
        *_by_group(space, groups),
        *(
            _pooled(
                f"{prefix}_{name}_error",
                unit,
                f"Error of the joints' {name.replace('accel', 'acceleration')}, {how}.",
                headline=(prefix, name) == ("ra", "accel"),
            )
            for prefix, how in ((space, "unaligned"), ("ra", "root-aligned"))
            for name, unit in DERIVATIVES.values()
        ),
        _pooled(
            "ra_accel_error_released", "m/s²", "As in WHAM: gaps closed, 30 fps assumed, first and last value dropped."
        ),
        _pooled("root_angular_velocity_error", "deg/s", "Error of the root's angular velocity.", NO_ORIENTATION),
        _pooled("root_angular_accel_error", "deg/s²", "Error of the root's angular acceleration.", NO_ORIENTATION),
        _per_case("phase_lag", "ms", "The time shift, up to half a second, that best fits the pose, per case."),
        *WORLD,
        *COVERAGES,
    ]


def _by_group(space: str, groups: tuple[str, ...]) -> Iterator[Metric]:
    for group in groups:
        for name in (f"{space}_mpjpe", "ra_mpjpe", f"{space}_pve", "ra_pve"):
            absent = NO_GROUPS if name.endswith("pve") else NO_FRAMES
            yield _pooled(f"{name}_{group}", "mm", f"`{name}` over one group.", absent)
    for hand in HANDS:
        yield _pooled(f"wrist_mpjpe_{hand}", "mm", "That hand's joint error after subtracting its wrist.")
