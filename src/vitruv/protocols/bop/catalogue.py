"""The metrics of each BOP task, and the tables that papers print."""

from vitruv.harness import (
    OF_SEED,
    POOLED,
    About,
    Grouping,
    Metric,
    PaperColumn,
    PaperTable,
    coverage_metric,
    rate_metric,
)

AUC_LABELS = {"auc_add": "AUC ADD", "auc_adi": "AUC ADD-S", "auc_ad": "AUC ADD(-S)"}
MAPS = {
    "map": ("AP", "The mean of the next two: BOP's headline for detection."),
    "map_mssd": ("AP_MSSD", "Mean average precision under MSSD, at 5% to 50% of the diameter."),
    "map_mspd": ("AP_MSPD", "The same under MSPD, at 5 to 50 pixels."),
    "map_mssd_mm": ("AP_MSSD, mm", "The same under MSSD, at 2 to 20 mm."),
}


def _pooled(name: str, label: str, meaning: str, *, main: bool = False) -> Metric:
    tier = "main" if main else "secondary"
    return rate_metric(name, meaning, label=label, reducer=POOLED, tier=tier, headline=name == "recall_ad")


def _of_seed(name: str, label: str, meaning: str, *, main: bool = False) -> Metric:
    tier = "main" if main else "secondary"
    return rate_metric(name, meaning, label=label, reducer=OF_SEED, tier=tier, kind="score")


TIME = Metric("time_per_image", "s", "Mean declared time of the images in the file.", OF_SEED, label="Time")
COVERAGE = "Kept estimates with a finite pose, over valid instances. In detection, the images that have one."

LOCALIZATION = (
    _pooled("ar", "AR", "The mean of the next three: BOP's headline.", main=True),
    _pooled(
        "ar_vsd",
        "AR_VSD",
        "Mean recall of the visible surface discrepancy, over ten taus and ten thresholds.",
        main=True,
    ),
    _pooled("ar_mssd", "AR_MSSD", "Mean recall of MSSD at 5% to 50% of the diameter.", main=True),
    _pooled("ar_mspd", "AR_MSPD", "Mean recall of MSPD at 5 to 50 pixels, in an image 640 wide.", main=True),
    _pooled("recall_ad", "ADD(-S)", "ADD(-S): `recall_adi` for the dataset's symmetric objects, else `recall_add`."),
    _pooled("recall_add", "ADD", "Recall of ADD at 10% of the diameter, for all objects."),
    _pooled("recall_adi", "ADD-S", "The same for ADI."),
    _pooled("auc_add", AUC_LABELS["auc_add"], "Area under the recall of ADD, from 0 to 100 mm."),
    _pooled("auc_adi", AUC_LABELS["auc_adi"], "The same for ADI, which papers call ADD-S."),
    _pooled("auc_ad", AUC_LABELS["auc_ad"], "`auc_adi` for the symmetric objects, else `auc_add`."),
    *(_of_seed(f"{name}_released", label, f"`{name}` as PoseCNN sums it.") for name, label in AUC_LABELS.items()),
    *(
        _of_seed(f"{name}_by_object", f"{label} by object", f"The mean over objects of `{name}`.")
        for name, label in ({"recall_ad": "ADD(-S)"} | AUC_LABELS).items()
    ),
    *(
        _of_seed(f"{name}_by_object_released", f"{label} by object", f"The mean over objects of `{name}_released`.")
        for name, label in AUC_LABELS.items()
    ),
)
DETECTION = (
    *(_of_seed(name, label, meaning, main=name != "map_mssd_mm") for name, (label, meaning) in MAPS.items()),
    *(
        _of_seed(f"{name}_released", label, f"`{name}` without the estimates of objects that are not in the image.")
        for name, (label, _) in MAPS.items()
    ),
    rate_metric(
        "detection_recall",
        "Instances that any estimate matches, over the thresholds of `map`.",
        label="Recall",
        reducer=POOLED,
        headline=True,
    ),
)
SHARED = (TIME, coverage_metric("coverage", COVERAGE, reducer=POOLED, headline=True, label="Coverage"))

ABOUT = About(
    citation=(
        "Hodaň, Sundermeyer, Drost, Labbé, Brachmann, Michel, Rother and Matas. "
        "BOP Challenge 2020 on 6D Object Localization. ECCV Workshops 2020."
    ),
    bibtex=r"""@inproceedings{hodan2020bop,
  title = {{BOP} Challenge 2020 on {6D} Object Localization},
  author = {Hoda{\v{n}}, Tom{\'a}{\v{s}} and Sundermeyer, Martin and Drost, Bertram and Labb{\'e}, Yann and
            Brachmann, Eric and Michel, Frank and Rother, Carsten and Matas, Ji{\v{r}}{\'i}},
  booktitle = {European Conference on Computer Vision Workshops},
  year = {2020}
}""",
    case_noun="target",
    cluster_noun="object",
    grouping=Grouping("object", by="cluster"),
    paper=(
        PaperTable(
            "BOP localization",
            tuple(PaperColumn(label, label.lower()) for label in ("AR_VSD", "AR_MSSD", "AR_MSPD", "AR")),
            when={"task": "localization"},
        ),
        PaperTable(
            "BOP detection",
            tuple(PaperColumn(MAPS[name][0], f"{name}_released") for name in ("map_mssd", "map_mspd", "map")),
            when={"task": "detection"},
        ),
        PaperTable(
            "YCB-V",
            (PaperColumn("ADD-S", "auc_adi_released"), PaperColumn("ADD(-S)", "auc_ad_released")),
            by_group="rows",
            when={"task": "localization", "dataset": "ycbv"},
        ),
    ),
)
