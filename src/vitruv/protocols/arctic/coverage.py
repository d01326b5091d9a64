"""What a prediction lacks: in which frames each hand and the object can be scored, and the status that follows."""

from collections.abc import Mapping, Sequence

import numpy as np

from vitruv.arrays import Bools
from vitruv.harness import Fault, Record, Result, Status, sequence_record
from vitruv.protocols.arctic.assets import HANDS
from vitruv.protocols.arctic.clips import ENTITIES, OBJECT, PARTS, Clip
from vitruv.protocols.arctic.truth import Truth, hand_doubts
from vitruv.things.pieces import blank_warning

GRAVEST_FIRST = (Status.INVALID, Status.NAN, Status.TERMINATED, Status.OK)


def account(clip: Clip, truth: Truth) -> tuple[Record, dict[str, Bools]]:
    """A record with the status and the coverage, and the frames in which each entity is valid and present."""
    record, known = shortfall(clip, truth.valid)
    given = [entity for entity in ENTITIES if entity in clip.arrays or entity in clip.faults]
    complete = np.all([known[entity] == truth.valid[entity] for entity in given], axis=0)
    record.values["coverage"] = float(any(frames.any() for frames in known.values()))
    _set_complete(record, complete[truth.valid[OBJECT]])
    record.warnings += [doubt for doubt in hand_doubts(clip, known) if doubt not in truth.warnings]
    has_smplx_hands = clip.is_smplx and any(side in clip.arrays for side in HANDS)
    record.facts = {"types": clip.types, "parts": clip.parts, "smplx": has_smplx_hands}
    return record, known


def _set_complete(record: Record, complete: Bools) -> None:
    record.valid = complete
    record.extremes.pop("frame_coverage", None)
    record.values.pop("frame_coverage", None)  # or the new frames would be pooled with the old
    record.add_mean("frame_coverage", complete)


def shortfall(clip: Clip, wanted: Mapping[str, Bools]) -> tuple[Record, dict[str, Bools]]:
    """The gravest way in which a prediction lacks wanted frames with all of them in words, and the frames it has."""
    known = {entity: np.zeros_like(frames) for entity, frames in wanted.items()}
    records = [Record(Status.INVALID, f"no {ENTITIES[entity]}: {fault}") for entity, fault in clip.faults.items()]
    for entity in clip.arrays:
        subject, frames, length = f"the {ENTITIES[entity]}", np.flatnonzero(wanted[entity]), len(wanted[entity])
        blank, reached = clip.blank(entity, length)[frames], int((frames < clip.length(entity)).sum())
        broken = Fault(~clip.finite(entity, length)[frames], words=f"{subject} is not finite")
        own = sequence_record(
            len(frames), reached, [broken], prefix_only=False, numbers=frames, skipped=blank, subject=subject
        )
        known[entity][frames] = own.valid
        if blank.any() and not known[entity].any():
            own = Record(Status.INVALID, f"{subject} is a single point, such as all zeros, in every frame")
        elif blank.any():
            own.warnings.append(blank_warning(frames[blank], subject))
        records.append(own)
    records.sort(key=lambda record: GRAVEST_FIRST.index(record.status))
    reason = ". ".join(record.reason for record in records if record.reason)
    return Record(records[0].status, reason, warnings=[text for own in records for text in own.warnings]), known


def require_the_same_parts(results: Sequence[Result[Truth]]) -> set[str]:
    """The parts that any prediction gives. One that lacks a part which others give has failed."""
    given = {part for result in results for part in result.record.facts.get("parts", ())}
    for result in results:
        record, valid = result.record, result.case.truth.valid
        if lacking := [part for part in PARTS if part in given and part not in record.facts.get("parts", given)]:
            note = f"it has no {' and no '.join(lacking)}, which other predictions have"
            if note not in record.reason:
                record.status, record.reason = Status.INVALID, ". ".join(filter(None, [note, record.reason]))
            needed = np.any([valid[entity] for part in lacking for entity in PARTS[part]], axis=0)
            _set_complete(record, record.valid & ~needed[valid[OBJECT]])
    return given
