"""The metrics, and the tables that papers print."""

from dataclasses import replace
from functools import partial

from vitruv.harness import About, Metric, PaperColumn, PaperTable, coverage_metric, rate_metric

# A sample's share varies far less than a hit or a miss would, so these take the interval of a mean, not of a rate.
_share = partial(rate_metric, kind="score")

AS_GIVEN = (
    Metric("mpjpe", "mm", "Mean joint distance, with no alignment.", label="MPJPE"),
    Metric("mpvpe", "mm", "Mean vertex distance, with no alignment.", label="MPVPE"),
    _share("auc_j", "Area under the share of joints within 0 to 50 mm.", label="AUC_J"),
    _share("auc_v", "The same for vertices.", label="AUC_V"),
    _share("fscore_5mm", "F-score of the vertices at 5 mm.", label="F@5"),
    _share("fscore_15mm", "The same at 15 mm.", label="F@15"),
)
FITTED = [
    replace(one, name=f"pa_{one.name}", label=f"PA-{one.label}", meaning=f"`{one.name}` after a fit.", tier="main")
    for one in AS_GIVEN
]
CATALOGUE = (
    *FITTED,
    *(
        replace(m, name=f"{m.name}_released", meaning=f"`{m.name}`, if the fit may mirror.", tier="secondary")
        for m in FITTED
    ),
    *AS_GIVEN,
    Metric("st_mpjpe", "mm", "`mpjpe` after matching the wrist, and its distance to joint 4.", label="ST-MPJPE"),
    _share("st_auc_j", "`auc_j` after the same.", label="ST-AUC_J"),
    coverage_metric("coverage", "Samples with a valid prediction.", label="Coverage", headline=True),
)
OF_VERTICES = [metric.name for metric in CATALOGUE if "mpvpe" in metric.name or "auc_v" in metric.name]
OF_MESH = OF_VERTICES + [metric.name for metric in CATALOGUE if "fscore" in metric.name]

JOINTS, VERTICES = (PaperColumn(f"PA-{name.upper()}", f"pa_{name}_released") for name in ("mpjpe", "mpvpe"))
AUC_J, AUC_V, F5, F15 = (
    PaperColumn(one.label, f"pa_{one.name}_released", scale=0.01, decimals=3) for one in AS_GIVEN[2:]
)
ABOUT = About(
    citation="Zimmermann et al. FreiHAND. ICCV 2019. Hampali et al. HOnnotate. CVPR 2020.",
    bibtex="""@inproceedings{zimmermann2019freihand,
  title = {{FreiHAND}: A Dataset for Markerless Capture of Hand Pose and Shape from Single {RGB} Images},
  author = {Zimmermann, Christian and Ceylan, Duygu and Yang, Jimei and Russell, Bryan and Argus, Max and Brox, Thomas},
  booktitle = {International Conference on Computer Vision}, year = {2019}
}
@inproceedings{hampali2020honnotate,
  title = {{HOnnotate}: A Method for {3D} Annotation of Hand and Object Poses},
  author = {Hampali, Shreyas and Rad, Mahdi and Oberweger, Markus and Lepetit, Vincent},
  booktitle = {Conference on Computer Vision and Pattern Recognition}, year = {2020}
}""",
    case_noun="sample",
    paper=(
        PaperTable("FreiHAND", (JOINTS, VERTICES, F5, F15), when={"dataset": "freihand"}),
        PaperTable("HO3D", (AUC_J, JOINTS, AUC_V, VERTICES, F5, F15), when={"dataset": "ho3d"}),
    ),
)
