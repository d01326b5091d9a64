"""The metrics, and the table that papers print."""

from dataclasses import replace

from vitruv.harness import POOLED, About, Grouping, Metric, PaperColumn, PaperTable, coverage_metric, rate_metric


def _length(name: str, meaning: str, *, main: bool = False) -> Metric:
    return Metric(
        name,
        "cm",
        meaning,
        POOLED,
        tier="main" if main else "secondary",
        label=name[: name.index("_")].upper() + name[name.index("_") :],
        frame_coverage="frame_coverage",
        absent="no valid frame has as many vertices as the ground truth" if "v2v" in name else "no frame is valid",
    )


LENGTHS = (
    _length("cd_human", "Chamfer distance of the person: the sum of both directions' means.", main=True),
    _length("cd_object", "The same for the object.", main=True),
    _length("cd_combined", "The same for both together."),
    _length("v2v_human", "Mean distance between the person's corresponding vertices."),
    _length("v2v_object", "The same for the object."),
)
FSCORES = tuple(
    rate_metric(f"fscore_{name}", meaning, reducer=POOLED, label=f"F_{name}")
    for name, meaning in (
        ("human", "F-score of the person's samples at 0.01, which is 1 cm unless --align is unit."),
        ("object", "The same for the object."),
        ("combined", "The same for both together."),
    )
)
CONTACTS = (
    rate_metric(
        "contact_precision",
        "Predicted contact vertices that are true, in frames with predicted contact.",
        reducer=POOLED,
        tier="main",
        label="Contact_p",
        on_failure=None,
        absent="no frame has predicted contact",
    ),
    rate_metric(
        "contact_recall",
        "True contact vertices that are predicted, in frames with true contact.",
        reducer=POOLED,
        tier="main",
        label="Contact_r",
        absent="no frame has true contact",
    ),
)
TWINS = tuple(
    replace(
        metric,
        name=f"{metric.name}_released",
        meaning=f"`{metric.name}` as VisTracker or CARI4D fits it.",
        tier="secondary",
    )
    for metric in (*LENGTHS, *FSCORES)
)
COVERAGES = (
    coverage_metric(
        "frame_coverage", "Valid frames, of the scheduled ones.", reducer=POOLED, label="Frames", headline=True
    ),
    coverage_metric("coverage", "Cases with a valid frame.", label="Coverage"),
)


def _table(name: str, suffix: str, fit: str, checked_against: str = "") -> PaperTable:
    lengths = (PaperColumn(metric.label, metric.name + suffix, decimals=2) for metric in LENGTHS[:2])
    contacts = (PaperColumn(metric.label, metric.name, scale=0.01, decimals=3) for metric in CONTACTS)
    return PaperTable(name, (*lengths, *contacts), when={"fit": fit}, checked_against=checked_against)


ABOUT = About(
    citation=(
        "Bhatnagar, Xie, Petrov, Sminchisescu, Theobalt and Pons-Moll. BEHAVE: Dataset and Method for Tracking Human "
        "Object Interactions. CVPR 2022. Huang, Taheri, Black and Tzionas. InterCap. GCPR 2022."
    ),
    bibtex="""@inproceedings{bhatnagar2022behave,
  title = {{BEHAVE}: Dataset and Method for Tracking Human Object Interactions},
  author = {Bhatnagar, Bharat Lal and Xie, Xianghui and Petrov, Ilya A. and Sminchisescu, Cristian and
            Theobalt, Christian and Pons-Moll, Gerard},
  booktitle = {Conference on Computer Vision and Pattern Recognition},
  year = {2022}
}
@inproceedings{huang2022intercap,
  title = {{InterCap}: Joint Markerless {3D} Tracking of Humans and Objects in Interaction},
  author = {Huang, Yinghao and Taheri, Omid and Black, Michael J. and Tzionas, Dimitrios},
  booktitle = {German Conference on Pattern Recognition},
  year = {2022}
}""",
    cluster_noun="object",
    grouping=Grouping("object"),
    paper=(
        _table("BEHAVE, InterCap", "", "plain", checked_against="CONTHO (Nam et al., CVPR 2024)"),
        _table("BEHAVE, InterCap videos", "_released", "twins"),
        PaperTable(
            "Template-free",
            tuple(PaperColumn(metric.label, metric.name, scale=0.01, decimals=4) for metric in FSCORES),
            when={"fit": "none"},
        ),
    ),
)
