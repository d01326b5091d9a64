"""The rules that look at all of a run's predictions together."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from vitruv.harness import Findings, Record, Result, Status
from vitruv.protocols.interaction.catalogue import CATALOGUE, CLAIMS, PARTS, PARTS_NEEDED, SHAPE
from vitruv.protocols.interaction.truth import Truth

OPTIONAL = {"contact": CLAIMS, "surface_points": SHAPE}
"""Keys that a file need not have, and the metrics that do not exist if none does."""
VOLUMES = ("penetration_volume", "penetration_volume_half_pitch")
VOLUMES_WITHIN = 0.1


def require_same_parts(results: Sequence[Result[Truth]], findings: Findings) -> None:
    """A part that no file has takes its metrics away. One that only some lack fails those, or leaving it would pay."""
    predicted = {part for result in results for part in result.record.facts.get("has", ())}
    for key, metrics in OPTIONAL.items():
        if key not in predicted:
            for metric in metrics:
                findings.unavailable.setdefault(metric.name, f"no prediction has `{key}`")
    if not predicted:
        return
    for metric in CATALOGUE:
        needed = [part for need in metric.where for part in PARTS_NEEDED.get(need, ())]
        if metric.name == "mask_iou" and any({"object_mask", "human_faces"} <= {*r.case.labels} for r in results):
            needed.append("vertices")  # they hide some of the object
        if lacking := [part for part in needed if part not in predicted]:
            findings.unavailable.setdefault(metric.name, f"no prediction has the {PARTS[lacking[0]]}")
    for result in results:
        has = result.record.facts.get("has", predicted)
        if lacking := [part for part in PARTS if part in predicted and part not in has]:
            reason = f"it has no {PARTS[lacking[0]]}, as other predictions do"
            valid = np.zeros(len(result.case.truth.scheduled), bool)
            result.record = Record(Status.INVALID, reason, warnings=result.record.warnings, valid=valid)
        elif absent := [key for key in OPTIONAL if key in predicted and key not in has]:
            result.record.reason = result.record.reason or f"it has no `{absent[0]}`, as other predictions do"


def withhold_coarse_volume(results: Sequence[Result[Truth]], findings: Findings) -> None:
    by_case = defaultdict(list)
    for result in results:
        if VOLUMES[0] in result.record.values:
            by_case[result.case.id].append([result.record.values[name] for name in VOLUMES])
    if by_case:
        coarse, fine = np.mean([np.mean(seeds, axis=0) for seeds in by_case.values()], axis=0)
        if abs(coarse - fine) > VOLUMES_WITHIN * max(coarse, fine):
            reason = f"it is {coarse:.3g} cm³, but {fine:.3g} at half the pitch. Set a finer `volume_pitch`"
            findings.unavailable.setdefault(VOLUMES[0], reason)
