"""What the two editing protocols share: each edit is retrieved among all targets, and among all sources."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from vitruv import metrics
from vitruv.harness import OVER_RUNS, Case, Layout, Metric, Result, SeedScores, rate_metric
from vitruv.harness.panels import Panel
from vitruv.metrics.retrieval import Ranks
from vitruv.protocols.motion.layouts.embeddings import Embeddings
from vitruv.protocols.motion.preview import editing_chart
from vitruv.protocols.motion.protocol import REAL, MotionProtocol, OwnOptions
from vitruv.protocols.motion.set_scores import SeedEmbeddings

TOPS = (1, 2, 3)
GALLERIES = {"g2t": "target", "g2s": "source"}
SOURCE = "Source"
"""The reference row of a method that returns its source unchanged."""

EDIT_EMBEDDINGS = Embeddings(
    {"source": "source", "target": "target"},
    """\
or embeddings:
  GT, an .npz file       ids (N), source (N, D), target (N, D)
  PRED/run_00.npz        ids (M), motion (M, D); optionally source and target (M, D) for that run""",
)


def recall_metric(name: str, label: str, meaning: str, **more: Any) -> Metric:
    return rate_metric(name, meaning, reducer=OVER_RUNS, label=label, **more)


def rank_metric(name: str, label: str, meaning: str, **more: Any) -> Metric:
    return Metric(name, "rank", meaning, OVER_RUNS, kind="score", label=label, **more)


def gallery_metrics(*, is_main: bool) -> list[Metric]:
    """Recall and rank among all scheduled cases."""
    recalls = [
        recall_metric(
            f"{prefix}_r{k}",
            f"{prefix} R@{k}",
            f"Share of motions whose own {side} is in the top {k} of all {side}s.",
            tier="main" if is_main and k == 1 else "secondary",
            headline=is_main or k == 1,
        )
        for prefix, side in GALLERIES.items()
        for k in TOPS
    ]
    ranks = [
        rank_metric(f"{prefix}_avg_rank", f"{prefix} AvgR", f"Mean rank of the own {side}; an invalid motion is last.")
        for prefix, side in GALLERIES.items()
    ]
    return recalls + ranks


class EditingProtocol(MotionProtocol[OwnOptions]):
    layouts: ClassVar[Sequence[Layout]] = ()
    references = {REAL: "target", SOURCE: "source"}
    ranks = {f"{prefix}_avg_rank": f"{prefix}: among the {side}s" for prefix, side in GALLERIES.items()}

    def metrics(self, cases: Sequence[Case[Any]]) -> Sequence[Metric]:
        last = len(cases)
        return [replace(m, range=(1, last), on_failure=last) if m.name in self.ranks else m for m in self.catalogue]

    def overview(self, results: Sequence[Result[Any]]) -> Sequence[Panel]:
        return editing_chart(results)


def add_retrieval(scores: SeedScores, seed: SeedEmbeddings, prefix: str, ranks: Ranks) -> None:
    """The values of `gallery_metrics` for one gallery."""
    for k in TOPS:
        scores.values[f"{prefix}_r{k}"] = seed.of_valid(metrics.recall(ranks, k))
    scores.values[f"{prefix}_avg_rank"] = seed.of_valid(metrics.average_rank(ranks))
