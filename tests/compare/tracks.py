"""A protocol whose predictions are its errors, frame by frame, so that a test can say what each run must conclude."""

import numpy as np

import vitruv
from vitruv.harness import (
    OF_SEED,
    OVER_RUNS,
    POOLED,
    About,
    Case,
    Fault,
    Found,
    Grouping,
    Layout,
    Metric,
    PaperColumn,
    PaperTable,
    Protocol,
    Reading,
    Record,
    SeedScores,
    Status,
    rate_metric,
    sequence_record,
)

COLUMNS = (
    PaperColumn("Near", "near_released", header="Share", scale=0.01, decimals=3),
    PaperColumn("E_pos", "error", unit="mm", decimals=2),
    PaperColumn("Spread", "spread", decimals=2, nearest_to="Real"),
)


class Errors(Layout):
    """A (cases, frames) array. NaN is a lost frame, and a row of them a missing case."""

    def find(self, protocol, place, seed, cases):
        rows = zip(cases, np.load(place), strict=True)
        return [Found(case.id, data=row) for case, row in rows if not np.isnan(row).all()]

    def read(self, protocol, trial):
        frames = len(trial.data)
        return Reading(trial.data, sequence_record(frames, frames, [Fault(~(trial.data >= 0))], prefix_only=False))


class Tracks(Protocol):
    name, version, title, layout = "tracks", 1, "", ""
    layouts = (Errors(),)
    about = About(
        case_noun="video",
        cluster_noun="CAD model",
        bibtex="@article{tracks2020,\n  title = {Tracks}\n}",
        paper=(PaperTable("Tracks", COLUMNS, "superscript", ("Real",)),),
        grouping=Grouping("side", by="side"),
    )
    catalogue = (
        Metric("error", "mm", "", tier="main", label="Error"),
        Metric("pooled", "mm", "", POOLED, source="error"),
        Metric("total", "mm", "One value of the whole sequence, as a drift is.", frame_coverage="frames"),
        Metric("hand", "mm", "A part that is still scored where a negative error says that the rest is lost."),
        Metric("large", "mm", "The error where it is over 5, and otherwise undefined."),
        Metric("cosine", "", "", direction="higher", kind="score", range=(-np.inf, np.inf), on_failure=0),
        rate_metric("near", "", reducer=POOLED, label="Near"),
        rate_metric("near_released", "", reducer=OVER_RUNS, source="near"),
        Metric("whole", "mm", "The mean again, as a figure of the whole set.", OF_SEED),
        Metric("spread", "mm", "", OF_SEED, direction=None),
    )

    def schedule(self):
        cases, frames = np.load(self.options.gt)
        return [Case(str(i), None, labels={"side": "lr"[i % 2]}, size=int(frames)) for i in range(cases)]

    def score(self, trial):
        record, errors = Record(), np.where(trial.prediction < 0, np.nan, trial.prediction)
        record.add_mean("hand", np.abs(trial.prediction))
        record.values["total"] = np.nansum(errors)
        record.add_mean("error", errors)
        record.add_mean("large", errors[errors > 5])
        record.add_mean("near", errors < 10)
        if (errors == 99).any():  # as when a judge will not look at an image
            record.reason, record.items["near"] = "refused", np.sum(errors != 99)
        record.values["cosine"] = 1 - record.values["error"] / 10
        if record.values["error"] > 1000:
            self.findings.doubt(f"{self.options.pred[0]}: it seems to be in micrometres & 5% off.")
        return record

    def score_seed(self, results):
        errors = np.array([r.record.values["error"] if r.record.status == Status.OK else np.nan for r in results])
        if not (count := np.sum(~np.isnan(errors))):
            return SeedScores()
        figures = {"whole": np.nanmean(errors), "spread": np.nanstd(errors)}
        influences = {"whole": np.nan_to_num(errors - figures["whole"]) / count}
        return SeedScores(figures, influences, references={"Real": {"spread": 2.0, "error": 0.0}})


class Track:
    def __init__(self, root):
        self.root, self.count = root, 0

    def run(self, name, *seeds, **options):
        """Each seed is (cases, frames), or (cases) for one frame."""
        seeds = [np.reshape(seed, (len(seed), -1)).astype(float) for seed in seeds]
        np.save(gt := self.root / "gt.npy", seeds[0].shape)
        pred = []
        for seed in seeds:
            self.count += 1
            np.save(path := self.root / f"pred{self.count}.npy", seed)
            pred.append(path)
        out = self.root / f"run{self.count}"
        vitruv.score(Tracks, gt=gt, pred=pred, name=name, out=out, jobs=1, **options)
        return vitruv.load(out)


def found(comparison, metric, method=None):
    (test,) = [test for test in comparison.tests_of([metric]) if method in (None, test.method)]
    return test


def exact_sign_flip(sums):
    signs = 1 - 2 * (np.arange(2 ** len(sums))[:, None] >> np.arange(len(sums)) & 1)
    return np.mean(np.abs(signs @ sums) >= abs(np.sum(sums)) - 1e-9)
