"""The benchmark's metadata: a JSON list in which a sample's id is its position."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from vitruv.errors import BadFileError, SetupError, listing
from vitruv.formats.files import identifier, named
from vitruv.formats.near_misses import near_misses
from vitruv.formats.text import lower_keys, read_json
from vitruv.formats.validation import AnyCase, validated
from vitruv.harness import Case, Findings
from vitruv.protocols.multihuman.regions import PoseFile, Regions, order_of, regions_of

METADATA, LEGEND = "multihuman_metadata.json", "legend.toml"
AXES = ("age", "ethnicity", "gender")
SPLITS = ("simple", "complex")
OFFICIAL_SIMPLE = 1500
MOST_PEOPLE = 1000
KEYS = ("people", "prompt", "vlm_questions", "attributes", "split", "order", "boxes", "identifier", "pose_image")
GENERATOR_KEYS = ("omnigen_prompt", "omnigen_pose_prompt", "portrait_prompts")

Text = Annotated[str, Field(min_length=1)]


class _Entry(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True)

    people: list[Text] = Field(min_length=1, max_length=MOST_PEOPLE)
    prompt: str
    vlm_questions: list[Text] | None = None
    attributes: list[tuple[int, int, int]] | None = None
    split: Annotated[object, AnyCase] = None
    """A set of one's own may use this key for something else, such as `test`."""


@dataclass(frozen=True)
class Sample:
    people: tuple[str, ...] = field(compare=False)
    """Paths say nothing of the measurement; the signature holds what is read from them."""
    prompt: str
    questions: tuple[str, ...]
    split: str
    slots: dict[str, list[int]]
    """The positions in `people` that have each attribute, such as `age_2`."""
    order: tuple[int, ...]
    """The positions in `people` from left to right, if there are two or more and the sample says."""
    regions: Regions | None
    identifiers: tuple[str, ...] = field(compare=False)
    """A word for each person, if the sample has them."""
    among: int = field(compare=False)
    """How many samples the bench has, whatever a manifest leaves of it."""
    doubts: tuple[str, ...] = field(compare=False)
    """What is ignored of its entry, and why."""
    no_regions: str = field(compare=False)
    """Why it has none, where its entry names some."""


def find_metadata(gt: Path) -> tuple[Path, Path]:
    """The metadata file, and the folder against which its paths resolve. `gt` may be either."""
    if os.path.isfile(gt):
        is_official = gt.name == METADATA and gt.absolute().parent.name == "data"
        return gt, gt.absolute().parents[1] if is_official else gt.parent
    nested = named(named(gt, "data"), METADATA)
    return beside if not os.path.lexists(nested) and os.path.isfile(beside := named(gt, METADATA)) else nested, gt


def read_samples(path: Path, num_simple: int | None, poses: PoseFile | None = None) -> list[Case[Sample]]:
    content = read_json(path)
    if not isinstance(content, list):
        raise BadFileError(path, "it should be a JSON list, with an object for each sample")
    cases, problems = [], []
    first_with_prompt: dict[str, int] = {}
    for index, given in enumerate(content):
        try:
            sample = _sample(given, index, len(content), num_simple, poses)
        except SetupError as error:
            problems += [f"{path}, sample {index}: {problem}" for problem in error.problems]
            continue
        # A cluster is named by a number, since the benchmark's prompts may not be passed on with a run.
        cases.append(_case(index, sample, f"prompt {first_with_prompt.setdefault(sample.prompt, index)}"))
    if problems:
        raise SetupError(*problems)
    return cases


def warn_of_doubts(cases: Sequence[Case[Sample]], findings: Findings, *, with_regions: bool) -> None:
    by_doubt = defaultdict(list)
    for case in cases:
        for doubt in case.truth.doubts:
            by_doubt[doubt].append(case.id)
    findings.warnings += [f"Sample {listing(ids)} of the bench: {doubt}." for doubt, ids in by_doubt.items()]
    without = [case for case in cases if not case.truth.regions]
    causes = [f"In sample {case.id}, {case.truth.no_regions}." for case in without if case.truth.no_regions]
    if with_regions and (causes or 0 < len(without) < len(cases)):
        left_out = f"`region_adherence` leaves out sample {listing(case.id for case in without)}"
        findings.warnings.append(" ".join([f"{left_out}, for want of a region for each person.", *causes[:3]]))


def require_ids_from_zero(place: Path, ids: Collection[int], count: int) -> None:
    if ids and min(ids) > 0 and max(ids) == count:
        raise SetupError(
            f"{place} has a sample {count} and no sample 0, so it seems to count from 1, and each would be scored as "
            f"the next one.\nIds run from 0 to {count - 1}. Lower each by 1 or, if they are right, remove {count}."
        )


def leads_outside(name: str) -> bool:
    """Whether a path in `people` can mean a file outside the folder against which it resolves."""
    return name.startswith("/") or ":" in name or posixpath.normpath(name).split("/")[0] == ".."


def require_own_portraits(people: Iterable[str], path: Path) -> None:
    """The scorer looks for each portrait at its person's path, so that must be inside the folder, and nobody else's."""
    names = Counter(os.path.normpath(name).replace("\\", "/").lower() for name in people)
    if unusable := [name for name, uses in names.items() if uses > 1 or leads_outside(name) or name == "."]:
        raise SetupError(
            f"{path}: Task 3 saves each portrait under its path in `people`, so each must be relative, stay within the "
            f"bench and be used once. These do not: {listing(unusable)}. The files need not exist, so rename them."
        )


def _sample(given: object, index: int, among: int, num_simple: int | None, poses: PoseFile | None) -> Sample:
    if not isinstance(given, dict):
        raise SetupError("it should be an object with `people` and `prompt`.")
    keys = lower_keys(given)
    entry = validated(_Entry, keys)
    if entry.attributes and len(entry.attributes) != len(entry.people):
        raise SetupError(
            f"it has {len(entry.attributes)} `attributes` for {len(entry.people)} `people`. Give one each."
        )
    slots: dict[str, list[int]] = {}
    for position, codes in enumerate(entry.attributes or ()):
        for axis, code in zip(AXES, codes, strict=True):
            slots.setdefault(f"{axis}_{code}", []).append(position)
    split = SPLITS[index >= (OFFICIAL_SIMPLE if num_simple is None else num_simple)]
    if num_simple is None and entry.split in SPLITS:
        split = str(entry.split)
    people = tuple(path.replace("\\", "/") for path in entry.people)
    prompt = " ".join(identifier(entry.prompt).split())  # as HPS reads it, so that like prompts are one cluster
    misnamed = near_misses(keys, (*KEYS, *GENERATOR_KEYS))
    doubts = [f"the key `{key}` is ignored. If it is meant as `{meant}`, rename it" for key, meant in misnamed.items()]
    order, regions, no_regions = tuple[int, ...](), None, ""
    try:
        order = order_of(keys, len(people)) if len(people) > 1 else ()
    except ValueError as error:
        doubts.append(f"{error}, and is ignored")
    try:
        regions = regions_of(keys, len(people), order, poses)
    except ValueError as error:
        no_regions = str(error)
    words = keys.get("identifier")
    identifiers = tuple(map(str, words)) if isinstance(words, list) and len(words) == len(people) else ()
    questions = tuple(entry.vlm_questions or ())
    return Sample(people, prompt, questions, split, slots, order, regions, identifiers, among, (*doubts,), no_regions)


def _case(index: int, sample: Sample, cluster: str) -> Case[Sample]:
    people, questions = len(sample.people), len(sample.questions)
    has = {"questions": questions, "several": people > 1, "order": sample.order, "regions": sample.regions}
    labels = {name: "yes" for name, value in (has | sample.slots).items() if value}
    sizes = {"action_simple": 0, "action_complex": 0, f"action_{sample.split}": questions}
    sizes |= {"action_coverage": questions, "id_conf": people}
    for slot, positions in sample.slots.items():
        sizes[f"multi_id_{slot}"] = sizes[f"count_accuracy_{slot}"] = len(positions)
    return Case(
        str(index), sample, cluster, labels=labels | {"split": sample.split, "people": str(people)}, sizes=sizes
    )
