"""The metrics of `text2motion`, and the table in which papers print them."""

from vitruv.harness import OVER_RUNS, About, Average, Metric, PaperColumn, PaperTable, rate_metric
from vitruv.protocols.motion.protocol import COVERAGE, REAL, seed_metric

TOPS = (1, 2, 3)
MISSES_IN_CM = (20, 50)
NO_REPEATS, NO_HINTS = "no run has `repeats` with a finite prompt", "no run has hints"
FRAMES_OVER_RUNS = Average(by_run=True, by_items=True)

R_PRECISIONS = (
    *(
        rate_metric(
            f"r_precision_{k}",
            f"Chance that a motion's own text is in the top {k} of a random pool.",
            reducer=OVER_RUNS,
            tier="main",
            label=f"R-Precision@{k}",
        )
        for k in TOPS
    ),
    *(
        rate_metric(
            f"r_precision_{k}_released",
            f"Chance that a text's own motion is in the top {k} of a random pool.",
            reducer=OVER_RUNS,
            tier="diagnostic",
            label=f"R-Precision@{k} (released)",
        )
        for k in TOPS
    ),
)
MULTIMODALITIES = (
    Metric(
        "multimodality",
        "",
        "Mean distance among one prompt's samples.",
        OVER_RUNS,
        "higher",
        absent=NO_REPEATS,
        headline=True,
        label="Multimodality",
    ),
    Metric(
        "multimodality_released",
        "",
        "The same where a sample may pair with itself.",
        OVER_RUNS,
        "higher",
        tier="diagnostic",
        absent=NO_REPEATS,
        label="Multimodality (released)",
    ),
)
LEARNED = (
    *R_PRECISIONS,
    seed_metric("fid", "FID", "Fréchet distance of the generated from the real motions.", tier="main"),
    Metric(
        "mm_dist",
        "",
        "Mean distance from a motion to its text: the matching score.",
        OVER_RUNS,
        tier="main",
        label="MM Dist",
    ),
    seed_metric(
        "diversity",
        "Diversity",
        "Mean distance between generated motions. Nearer `diversity_gt` is better.",
        direction=None,
    ),
    seed_metric(
        "diversity_gt",
        "Real diversity",
        "The same between the real motions.",
        direction=None,
        absent="it needs two cases",
    ),
    *MULTIMODALITIES,
)
FLOOR = (
    Metric(
        "skating_ratio",
        "0..1",
        "Share of steps in which a foot slides on the floor.",
        OVER_RUNS,
        range=(0, 1),
        headline=True,
        label="Skating ratio",
    ),
    Metric(
        "skating_ratio_released",
        "0..1",
        "The same over every saved frame, beyond the prompt's length too.",
        OVER_RUNS,
        range=(0, 1),
        tier="diagnostic",
        label="Skating ratio (released)",
    ),
    Metric("floating", "mm", "Height of the lowest joint above the floor.", FRAMES_OVER_RUNS, label="Floating"),
    Metric(
        "ground_penetration", "mm", "Depth of the lowest joint below the floor.", FRAMES_OVER_RUNS, label="Penetration"
    ),
)
MISSES = tuple(
    rate_metric(
        f"{name}_error_{limit}cm",
        f"Share of {what} missed by over {limit} cm. A failed case misses all.",
        reducer=OVER_RUNS,
        unit="0..1",
        range=(0, 1),
        direction="lower",
        on_failure=None,  # only a case with hints takes part, so the protocol scores the failures
        absent=NO_HINTS,
        label=f"{label} err. ({limit} cm)",
    )
    for name, label, what in (("trajectory", "Traj.", "cases with a hint"), ("location", "Loc.", "a case's hints"))
    for limit in MISSES_IN_CM
)
CONTROL = (
    Metric(
        "control_error",
        "m",
        "Mean distance of the hinted joints from their hints.",
        OVER_RUNS,
        absent=NO_HINTS,
        label="Avg. err.",
    ),
    *MISSES,
)
CATALOGUE = (*LEARNED, *FLOOR, *CONTROL, COVERAGE)

PAPER = PaperTable(
    "Text to motion",
    (
        *(PaperColumn(f"Top {k}", f"r_precision_{k}_released", "R Precision", 0.01, 3) for k in TOPS),
        PaperColumn("FID", "fid", decimals=3),
        PaperColumn("Multimodal Dist", "mm_dist", decimals=3),
        PaperColumn("Diversity", "diversity", decimals=3, nearest_to=REAL),
        PaperColumn("Multimodality", "multimodality_released", decimals=3),
    ),
    plus_minus="superscript",
    references=(REAL,),
    checked_against="MDM's assets/fixed_results.tex",
)
ABOUT = About(
    citation="Guo, Zou, Zuo, Wang, Ji, Li and Cheng. Generating Diverse and Natural 3D Human Motions From Text. "
    "CVPR 2022. For InterHuman: Liang, Zhang, Li, Yu and Xu. InterGen: Diffusion-based Multi-human Motion Generation "
    "under Complex Interactions. International Journal of Computer Vision, 2024.",
    bibtex="""\
@inproceedings{guo2022generating,
  title = {Generating Diverse and Natural {3D} Human Motions From Text},
  author = {Guo, Chuan and Zou, Shihao and Zuo, Xinxin and Wang, Sen and Ji, Wei and Li, Xingyu and Cheng, Li},
  booktitle = {Proceedings of the IEEE/CVF Conference on Computer Vision and Pattern Recognition},
  year = {2022},
}

@article{liang2024intergen,
  title = {{InterGen}: Diffusion-based Multi-human Motion Generation under Complex Interactions},
  author = {Liang, Han and Zhang, Wenqian and Li, Wenxuan and Yu, Jingyi and Xu, Lan},
  journal = {International Journal of Computer Vision},
  year = {2024},
}""",
    paper=(PAPER,),
)
