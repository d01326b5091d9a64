"""The `interedit` protocol: text-guided editing of two-person motion."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from vitruv import metrics
from vitruv.harness import About, Case, Example, PaperColumn, PaperTable, Result, SeedScores
from vitruv.protocols.motion.draws import Split
from vitruv.protocols.motion.edit_inputs import EditInputs
from vitruv.protocols.motion.editing import (
    EDIT_EMBEDDINGS,
    GALLERIES,
    SOURCE,
    TOPS,
    EditingProtocol,
    add_retrieval,
    gallery_metrics,
)
from vitruv.protocols.motion.example import write_editing_example
from vitruv.protocols.motion.layouts.edits import PairEdits
from vitruv.protocols.motion.options import ModelPath, MotionOptions
from vitruv.protocols.motion.protocol import COVERAGE, REAL, seed_metric
from vitruv.protocols.motion.seeds import note_few_seeds
from vitruv.protocols.motion.set_scores import Scales, SeedEmbeddings, add_distributions

SCALES = Scales(fid=6, diversity=3)
REFERENCE_SAMPLER = {"sampler": "DDIM", "steps": 50, "eta": 0, "guidance": 3.5}
VIEW_NOTES = {
    "default": "Every case is in the default view. Only drawn views match the published setting: see `vitruv prepare`.",
    "drawn": "Each run has its own views, as in the published setting.",
    "mixed": "Only some runs have their own views. The published setting draws them in every run.",
    "custom": "The views are not drawn at random, as those of the published setting are: see `vitruv prepare`.",
}
PAPER = PaperTable(
    "InterEdit3D",
    (
        *(
            PaperColumn(f"R@{k}", f"{prefix}_r{k}", f"Generated-to-{side}", decimals=2)
            for prefix, side in GALLERIES.items()
            for k in TOPS
        ),
        PaperColumn("FID", "fid", decimals=3),
    ),
    plus_minus="superscript",
    references=(REAL, SOURCE),
)
BIBTEX = """\
@article{yang2026interedit,
  title = {{InterEdit}: Navigating Text-Guided Multi-Human {3D} Motion Editing},
  author = {Yang, Yebin and Wen, Di and Qi, Lei and Kong, Weitong and Zheng, Junwei and Liu, Ruiping and
            Chen, Yufan and Wu, Chengzhi and Yang, Kailun and Fu, Yuqian and Paudel, Danda Pani and
            Van Gool, Luc and Peng, Kunyu},
  journal = {arXiv preprint arXiv:2603.13082},
  year = {2026},
}"""


class InterEditOptions(MotionOptions):
    encoder: ModelPath = Field(None, description="InterCLIP's checkpoint, as .ckpt or .npz. Motion files need it.")
    split: Split = "test"


class InterEdit(EditingProtocol[InterEditOptions]):
    name = "interedit"
    version = 1
    title = "Retrieval, FID and diversity of edited two-person motion (InterEdit3D)"
    layouts = (PairEdits(), EDIT_EMBEDDINGS)
    catalogue = (
        *gallery_metrics(is_main=True),
        seed_metric("fid", "FID", "Fréchet distance from the targets, of unit embeddings times 6.", tier="main"),
        seed_metric(
            "diversity",
            "Diversity",
            "3 times the mean distance between motions. Nearer `diversity_gt` is better.",
            direction=None,
        ),
        seed_metric(
            "diversity_gt",
            "Real diversity",
            "The same between the targets.",
            direction=None,
            absent="it needs two cases",
        ),
        COVERAGE,
    )
    about = About(
        citation="Yang, Wen, Qi, Kong, Zheng, Liu, Chen, Wu, Yang, Fu, Paudel, Van Gool and Peng. "
        "InterEdit: Navigating Text-Guided Multi-Human 3D Motion Editing. arXiv:2603.13082, 2026.",
        bibtex=BIBTEX,
        paper=(PAPER,),
    )
    options_type = InterEditOptions
    inputs_type = EditInputs
    example = Example(write_editing_example, {"gt": "gt.npz"})
    draws_field = "views"

    def schedule(self) -> Sequence[Case[Any]]:
        if self.options.split != "test":
            self.findings.signature["split"] = self.options.split
        return super().schedule()

    def finalize(self, results: Sequence[Result[Any]]) -> None:
        super().finalize(results)
        findings, declared = self.findings, self.context.method.settings
        findings.details |= {"FID scale": SCALES.fid, "diversity factor": SCALES.diversity}
        findings.details |= {"declared sampler": declared or "none", "reference sampler": REFERENCE_SAMPLER}
        note_few_seeds(findings)
        findings.notes += [
            VIEW_NOTES[findings.signature["views"].partition("-")[0]],
            f"Declared in method.toml: {_listed(declared) or 'no [settings]'}. "
            f"Reference: {_listed(REFERENCE_SAMPLER)}.",
        ]

    def score_embeddings(self, seed: SeedEmbeddings) -> SeedScores:
        scores = SeedScores()
        for prefix, side in GALLERIES.items():
            ranks = metrics.retrieval_ranks(seed.motions.rows, seed.galleries[side].rows, "cosine", seed.valid)
            add_retrieval(scores, seed, prefix, ranks)
        add_distributions(scores, seed, seed.galleries["target"], SCALES)
        return scores


def _listed(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} {value}" for key, value in settings.items())
