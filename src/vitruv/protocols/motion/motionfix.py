"""The `motionfix` protocol: text-guided editing of one person's motion."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from vitruv import metrics
from vitruv.arrays import Floats
from vitruv.harness import About, Case, Example, Metric, PaperColumn, PaperTable, Result, SeedScores
from vitruv.metrics.retrieval import mutual_ranks, pooled_rank
from vitruv.protocols.motion import editing
from vitruv.protocols.motion.editing import GALLERIES, SOURCE, TOPS, rank_metric, recall_metric
from vitruv.protocols.motion.example import write_editing_example
from vitruv.protocols.motion.layouts.motionfix_files import MotionFixFiles
from vitruv.protocols.motion.options import ModelPath, MotionOptions
from vitruv.protocols.motion.protocol import COVERAGE, REAL
from vitruv.protocols.motion.set_scores import SeedEmbeddings

BATCH = 32
BIBTEX = """\
@inproceedings{athanasiou2024motionfix,
  title = {{MotionFix}: Text-Driven {3D} Human Motion Editing},
  author = {Athanasiou, Nikos and Cseke, Alp{\\'a}r and Diomataris, Markos and Black, Michael J. and Varol, G{\\"u}l},
  booktitle = {SIGGRAPH Asia 2024 Conference Papers},
  year = {2024},
}"""


def _batch_metrics(prefix: str, side: str) -> list[Metric]:
    recalls = [
        recall_metric(
            f"{prefix}_r{k}_batch",
            f"{prefix} R@{k} (batch)",
            f"Chance that a motion's own {side} is in the top {k} of a random 32.",
            tier="main" if k == 1 else "secondary",
            headline=True,
            primary=(prefix, k) == ("g2t", 1),
        )
        for k in TOPS
    ]
    meaning = f"Expected rank of the own {side} among a random 32; an invalid motion is last."
    label = f"{prefix} AvgR (batch)"
    return [*recalls, rank_metric(f"{prefix}_avg_rank_batch", label, meaning, range=(1, BATCH), on_failure=BATCH)]


def _released_metrics(prefix: str, side: str, form: str) -> list[Metric]:
    among, label = ("in one fixed batch of 32", "batch, released") if form else ("among the valid ones", "released")
    more: dict[str, Any] = {"tier": "diagnostic", "on_failure": None, "absent": "no run has enough valid motions"}
    recalls = [
        recall_metric(
            f"{prefix}_r{k}{form}_released",
            f"{prefix} R@{k} ({label})",
            f"Share of {side}s whose own motion is in the top {k} {among}.",
            **more,
        )
        for k in TOPS
    ]
    meaning = f"Mean rank of a {side}'s own motion {among}."
    return [*recalls, rank_metric(f"{prefix}_avg_rank{form}_released", f"{prefix} AvgR ({label})", meaning, **more)]


def _paper_table(name: str, form: str) -> PaperTable:
    columns = [
        PaperColumn(label, f"{prefix}_{metric}{form}_released", f"Generated-to-{side}", decimals=2)
        for prefix, side in GALLERIES.items()
        for label, metric in (*((f"R@{k}", f"r{k}") for k in TOPS), ("AvgR", "avg_rank"))
    ]
    return PaperTable(name, tuple(columns), references=(REAL, SOURCE))


class MotionFixOptions(MotionOptions):
    encoder: ModelPath = Field(None, description="MotionFix's folder eval-deps. Motion files need it.")
    statistics: ModelPath = Field(None, description="The encoder's std.pt, beside mean.pt. Default: from that folder.")


class MotionFix(editing.EditingProtocol[MotionFixOptions]):
    name = "motionfix"
    version = 1
    title = "Retrieval of edited one-person motion (MotionFix)"
    layouts = (MotionFixFiles(), editing.EDIT_EMBEDDINGS)
    catalogue = (
        *(metric for gallery in GALLERIES.items() for metric in _batch_metrics(*gallery)),
        *editing.gallery_metrics(is_main=False),
        *(m for form in ("_batch", "") for gallery in GALLERIES.items() for m in _released_metrics(*gallery, form)),
        COVERAGE,
    )
    about = About(
        citation="Athanasiou, Cseke, Diomataris, Black and Varol. MotionFix: Text-Driven 3D Human Motion Editing. "
        "SIGGRAPH Asia 2024.",
        bibtex=BIBTEX,
        paper=(_paper_table("Batches of 32", "_batch"), _paper_table("Full gallery", "")),
    )
    options_type = MotionFixOptions
    example = Example(write_editing_example, {"gt": "gt.npz"}, cases=40)

    @property
    def has_motions(self) -> bool:
        return self.options.gt.suffix.lower() != ".npz"

    def metrics(self, cases: Sequence[Case[Any]]) -> Sequence[Metric]:
        if len(cases) < BATCH:
            reason = f"a batch needs {BATCH} cases"
            self.findings.unavailable |= {metric.name: reason for metric in self.catalogue if "_batch" in metric.name}
        return super().metrics(cases)

    def finalize(self, results: Sequence[Result[Any]]) -> None:
        super().finalize(results)
        findings = self.findings
        scheduled, valid = findings.details["reference N"], sorted(set(findings.details["generated N"]))
        findings.notes.append(
            f"The gallery has N = {scheduled:,} cases. The released figures use only the "
            f"n = {' or '.join(f'{count:,}' for count in valid)} with a valid motion."
        )
        if 0.4 * scheduled <= valid[-1] <= 0.6 * scheduled:
            findings.warnings.append(
                "About half of the cases have no valid motion, and count as misses. MotionFix's own generator samples "
                "a random half of the test set. To score that half alone, list its ids in --manifest."
            )

    def score_embeddings(self, seed: SeedEmbeddings) -> SeedScores:
        scores, motions = SeedScores(), seed.motions.rows
        by_name = np.argsort([seed.ids[position] for position in seed.valid])
        shuffled = by_name[np.random.RandomState(0).permutation(len(by_name))]
        batches = shuffled[: len(shuffled) // BATCH * BATCH].reshape(-1, BATCH)
        for prefix, side in GALLERIES.items():
            gallery = seed.galleries[side].rows
            ranks, reverse = mutual_ranks(motions, gallery, seed.valid, "cosine")
            editing.add_retrieval(scores, seed, prefix, ranks)
            values = {f"r{k}_batch": metrics.r_precision(ranks, k, BATCH) for k in TOPS}
            values["avg_rank_batch"] = pooled_rank(ranks, BATCH)

            in_batch = np.full(len(motions), np.nan)
            for batch in batches:
                own = metrics.retrieval_ranks(gallery[seed.valid[batch]], motions[batch])
                in_batch[batch] = metrics.average_rank(own)
            values |= _released(metrics.average_rank(reverse), "") | _released(in_batch, "_batch")
            scores.values |= {f"{prefix}_{name}": seed.of_valid(column) for name, column in values.items()}
        return scores


def _released(ranks: Floats, form: str) -> dict[str, Floats]:
    """The official code takes the mean position of a tie, so a two-way tie for first is a full hit."""
    hits = {f"r{k}{form}_released": np.where(np.isnan(ranks), np.nan, ranks - 1 < k) for k in TOPS}
    return hits | {f"avg_rank{form}_released": ranks}
