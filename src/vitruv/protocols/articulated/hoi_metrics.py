"""The metrics that `3dhoi` reports, and how its paper prints them."""

from collections.abc import Iterable
from dataclasses import replace

from vitruv.harness import POOLED, About, Grouping, Metric, PaperColumn, PaperTable, coverage_metric, rate_metric

THRESHOLDS = {
    **dict.fromkeys(("cd_object", "cd_part", "translation_error", "origin_error"), 0.5),
    **dict.fromkeys(("rotation_error", "axis_error", "direction_error", "state_error"), 10.0),
    "scale_error": 0.3,
}
_SHAPE, _POSE = ("cd_object", "cd_part"), ("rotation_error", "translation_error", "scale_error")
_JOINT = ("origin_error", "axis_error", "direction_error", "state_error")
TESTS = {
    "acc_cd_object": _SHAPE[:1],
    "acc_cd_part": _SHAPE[1:],
    "acc_reconstruction": _SHAPE,
    **{f"acc_{name.removesuffix('_error')}": (name,) for name in _POSE},
    "acc_pose": _POSE,
    **{name: _JOINT[:count] for count, name in enumerate(("acc_origin", "acc_oa", "acc_oad", "acc_oads"), start=1)},
    **{name: (*_SHAPE, *_POSE, *_JOINT[:count]) for name, count in (("acc_rp", 0), ("acc_rpoa", 2), ("acc_rpoads", 4))},
}
PAPERS_NAMES = {"acc_oads": " The paper's AccM.", "acc_rpoads": " The paper's AccRPM."}
LABELS = {
    "cd_object": "CD object",
    "cd_part": "CD part",
    **{name: name.removesuffix("_error").title() for name in (*_POSE, *_JOINT)},
    **{name: f"Acc {name.removeprefix('acc_').replace('cd_', 'CD ')}" for name in TESTS},
    **{f"acc_{letters}": f"Acc{letters.upper()}" for letters in ("oa", "oad", "rp", "rpoa")},
    "acc_oads": "AccM",
    "acc_rpoads": "AccRPM",
}


def _error(
    name: str, unit: str, meaning: str, highest: float = float("inf"), frames: str | None = "frame_coverage"
) -> Metric:
    return Metric(
        name,
        unit,
        meaning,
        range=(0, highest),
        tier="main",
        frame_coverage=frames,
        absent="no frame has one",
        label=LABELS[name],
    )


def _passing(errors: tuple[str, ...]) -> str:
    return ", ".join(f"{name.removesuffix('_error')} ≤ {THRESHOLDS[name]:g}" for name in errors)


PLAIN = [
    _error("cd_object", "", "Summed squared chamfer distance after ICP, with each mesh scaled to a diameter of 10."),
    _error("cd_part", "", "The same for the moving part alone."),
    _error("rotation_error", "deg", "Angle of the object's ICP.", 180),
    _error("translation_error", "", "Length of its translation, which has no physical unit."),
    _error("scale_error", "0..1", "1 less the ratio of the smaller diameter to the larger.", 1),
    _error("origin_error", "m", "Distance from the predicted origin to the true axis.", frames=None),
    _error("axis_error", "deg", "Angle between the axes, sign-free.", 90, frames=None),
    _error("direction_error", "deg", "Angle between the axes, with their signs.", 180, frames=None),
    _error("state_error", "deg", "Absolute error of the joint angle, with no wrap.", frames="state_coverage"),
    *(
        rate_metric(
            name,
            f"Share of frames with {_passing(errors)}.{PAPERS_NAMES.get(name, '')}",
            headline=name in PAPERS_NAMES,
            label=LABELS[name],
        )
        for name, errors in TESTS.items()
    ),
]
RELEASED = [
    replace(
        metric, name=f"{metric.name}_released", tier="diagnostic", headline=False, label=f"{metric.label}, released"
    )
    for metric in PLAIN
]
COVERAGES = [
    coverage_metric("coverage", "Share of videos with all nine errors.", headline=True, label="Coverage"),
    coverage_metric(
        "frame_coverage", "Share of frames with both meshes scored.", reducer=POOLED, label="Frame coverage"
    ),
    coverage_metric(
        "state_coverage", "Share of frames with a state error.", reducer=POOLED, headline=True, label="State coverage"
    ),
]
CATALOGUE = [
    *PLAIN,
    *COVERAGES,
    Metric(
        "<name>_released",
        "as above",
        "With the convex hull of each mesh that has over 10,000 vertices.",
        direction=None,
        tier="diagnostic",
    ),
]


def _table(name: str, metrics: Iterable[str], decimals: int) -> PaperTable:
    """A run with no large mesh has no `_released` figures, because they equal the plain ones."""
    columns = (PaperColumn(LABELS[own], f"{own}_released", decimals=decimals, alternative=own) for own in metrics)
    return PaperTable(name, tuple(columns))


ABOUT = About(
    citation=(
        "Sanjay Haresh, Xiaohao Sun, Hanxiao Jiang, Angel X. Chang and Manolis Savva. Articulated 3D Human-Object "
        "Interactions from RGB Videos: An Empirical Analysis of Approaches and Challenges. 3DV 2022."
    ),
    bibtex="""\
@inproceedings{haresh2022articulated,
  title = {Articulated {3D} Human-Object Interactions from {RGB} Videos:
           An Empirical Analysis of Approaches and Challenges},
  author = {Haresh, Sanjay and Sun, Xiaohao and Jiang, Hanxiao and Chang, Angel X. and Savva, Manolis},
  booktitle = {International Conference on 3D Vision (3DV)},
  year = {2022}
}""",
    case_noun="video",
    cluster_noun="CAD model",
    grouping=Grouping("category"),
    paper=(_table("Errors", (*_SHAPE, *_POSE, *_JOINT), decimals=2), _table("Accuracies", TESTS, decimals=1)),
)
