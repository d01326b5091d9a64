"""Naming images that are numbered one off, so that each is scored against another sample's people."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from vitruv import metrics
from vitruv.harness import Findings, Record, Result
from vitruv.protocols.multihuman.samples import Sample
from vitruv.protocols.multihuman.scoring import Features
from vitruv.protocols.multihuman.setting import Reference

SHIFTS = {"lower": -1, "higher": 1}
LEAST_GAIN, LEAST_SAMPLES = 15, 3
"""Strangers' cosines differ by less than that many points."""


def try_neighbours(record: Record, features: Features, neighbours: Mapping[str, Sequence[Reference]]) -> None:
    """Note the identity that the faces would have with the references of the sample before, and of the one after."""
    record.facts["shifted"] = {
        shift: 100 * metrics.multi_id(features.faces, [reference.embedding for reference in references])
        for shift, references in neighbours.items()
    }


def warn_of_shifted_ids(results: Sequence[Result[Sample]], findings: Findings) -> None:
    tried = [result.record for result in results if "shifted" in result.record.facts]
    for shift in SHIFTS:
        pairs = [
            (100 * fmean(r.facts["similarity"]), r.facts["shifted"][shift])
            for r in tried
            if shift in r.facts["shifted"]
        ]
        helped = [(own, shifted) for own, shifted in pairs if shifted > own + LEAST_GAIN]
        if len(helped) >= max(LEAST_SAMPLES, 0.8 * len(pairs)):
            own, shifted = map(fmean, zip(*helped, strict=True))
            findings.doubt(
                f"`multi_id` would be {shifted:.0f}, not {own:.0f}, if each id were one {shift}. This holds in "
                f"{len(helped)} of the {len(pairs)} samples tried. No score is changed: ids count from 0."
            )
