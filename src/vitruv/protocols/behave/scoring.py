"""One case's record, from the measures of its frames."""

from collections import defaultdict

import numpy as np

from vitruv.arrays import Bools, Floats, lengths
from vitruv.digest import digest
from vitruv.geometry.alignment import Similarity
from vitruv.geometry.meshes import posed
from vitruv.harness import Fault, Record, Trial, sequence_record
from vitruv.metrics.person_object import pair_distances, vertices_in_contact
from vitruv.metrics.pose import pve
from vitruv.metrics.slips import Probe
from vitruv.metrics.surfaces import strict_fscore
from vitruv.protocols.behave import alignment
from vitruv.protocols.behave.clips import Clip, Lost, Pair, Truth
from vitruv.protocols.behave.frames import FRAMES_AT_ONCE, Frame, fitted_frames, true_frames
from vitruv.protocols.behave.options import BehaveOptions
from vitruv.protocols.behave.slips import SlipTracer

SURFACES = ("human", "object", "combined")
FSCORE_THRESHOLD = 0.01
CM = 100
PROBED_SAMPLES = 500


def score_case(trial: Trial[Truth], options: BehaveOptions, *, with_twins: bool) -> Record:
    truth, pred = trial.case.truth, trial.prediction
    gt, rows, seed = truth.load(), truth.rows, int(digest(trial.case.id)[:16], 16)
    columns: dict[str, Floats] = defaultdict(lambda: np.full(len(rows), np.nan))
    lost: dict[Lost, Bools] = defaultdict(lambda: np.zeros(len(rows), bool))
    tracer = SlipTracer() if trial.is_probed and options.align != "unit" else None
    probes: tuple[Probe, ...] = ()
    for at, frame in enumerate(fitted_frames(pred, gt, rows, options)):
        measures = frame_measures(frame, options.samples, seed)
        if options.align != "unit":
            measures |= contact_measures(frame, gt)
        for name, value in measures.items():
            columns[name][at] = value
        if isinstance(frame.pred, Lost):
            lost[frame.pred][at] = True
        if tracer:
            tracer.see(frame)
        elif trial.is_probed and not probes and isinstance(frame.pred, Pair):
            probes = (_unit_frame_probe(frame.pred, frame.true),)
    record = sequence_record(
        len(rows), len(rows), [Fault(mask, *why) for why, mask in lost.items()], prefix_only=False, numbers=rows
    )
    assert record.valid is not None
    if with_twins:
        for at, frame in enumerate(fitted_frames(pred, gt, rows, options, released=True)):
            for name, value in frame_measures(frame, options.samples, seed).items():
                columns[f"{name}_released"][at] = value

    for name, values in columns.items():
        record.add_mean(name, values)
    record.add_mean("frame_coverage", record.valid)
    record.values["coverage"] = float(record.valid.any())
    if options.align != "unit" and "contact_recall" not in columns:  # it weighs nothing, which is not a failure
        record.values["contact_recall"] = record.items["contact_recall"] = 0
    record.probes = tracer.probes(pred, gt, rows) if tracer else probes
    return record


def frame_measures(frame: Frame, samples: int, seed: int) -> dict[str, float]:
    """Lengths are in cm. With no fit, the true samples are normalised, and there are only F-scores."""
    pred, true, fit = frame.pred, frame.true, frame.fit
    if isinstance(pred, Lost):
        return {f"fscore_{name}": 0 for name in SURFACES}
    # The truth draws first, so that every method meets the same true samples.
    generator = np.random.default_rng([seed, frame.row])
    true_samples, own_samples = ([part.sample(samples, generator) for part in side] for side in (true, pred))
    if fit is None:
        true_samples = in_unit_frame(true_samples)
    else:
        own_samples = [moved(fit, points) for points in own_samples]
    measures = {}
    for name, nearest in zip(SURFACES, pair_distances(own_samples, true_samples), strict=True):
        measures[f"fscore_{name}"] = float(strict_fscore(*nearest, FSCORE_THRESHOLD))
        if fit:
            measures[f"cd_{name}"] = 2 * CM * nearest.chamfer()
    for name, own, other in zip(Pair._fields, pred, true, strict=True):
        if fit and len(own.points) == len(other.points):
            measures[f"v2v_{name}"] = CM * float(pve(moved(fit, own.points), other.points))
    return measures


def contact_measures(frame: Frame, gt: Clip) -> dict[str, float]:
    true = _true_contact(gt, frame.row, frame.true)
    own = np.zeros_like(true)
    if isinstance(frame.pred, Pair):
        own = vertices_in_contact(frame.pred.human.points, frame.pred.object.points)
    shared, totals = np.count_nonzero(own & true), {"contact_precision": own, "contact_recall": true}
    return {name: float(shared / np.count_nonzero(mask)) for name, mask in totals.items() if mask.any()}


def frames_in_contact(truth: Truth) -> int:
    """What a case with no usable prediction weighs in `contact_recall`."""
    gt, count = truth.load(), 0
    for rows, _ in alignment.batches(truth.rows, FRAMES_AT_ONCE):
        for row, frame in zip(rows, true_frames(gt, rows), strict=True):
            count += bool(_true_contact(gt, row, frame).any())
    return count


def in_unit_frame(parts: list[Floats]) -> list[Floats]:
    joined = np.concatenate(parts)
    centre = joined.mean(axis=0)
    return [(points - centre) / (2 * lengths(joined - centre).max()) for points in parts]


def moved(fit: Similarity, points: Floats) -> Floats:
    return posed(np.column_stack([fit.scale * fit.rotation.T, fit.translation]), points)


def _unit_frame_probe(pred: Pair, true: Pair) -> Probe:
    """Nothing is fitted with --align unit, so a prediction that was left in metres would just score 0."""
    generator = np.random.default_rng(0)
    own, true_samples = ([part.sample(PROBED_SAMPLES, generator) for part in side] for side in (pred, true))
    as_given, normalised = (
        100 * pair_distances(side, in_unit_frame(true_samples)).combined.chamfer() for side in (own, in_unit_frame(own))
    )
    slip = "it were centred and divided by twice its largest radius, as --align unit expects"
    return Probe("the person with the object", "%", as_given, {slip: normalised})


def _true_contact(gt: Clip, row: int, true: Pair) -> Bools:
    return vertices_in_contact(true.human.points, true.object.points) if gt.contact is None else gt.contact[row]
