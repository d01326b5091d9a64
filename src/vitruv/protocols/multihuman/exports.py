"""The files that a `multihuman` run adds to its folder."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from vitruv.harness import Result
from vitruv.protocols.multihuman.feature_files import (
    EXPORTED,
    FEATURES,
    PHOTOS,
    PROVENANCE,
    REFERENCES,
    json_line,
    seed_folders,
)
from vitruv.protocols.multihuman.layouts.images import Images
from vitruv.protocols.multihuman.samples import Sample
from vitruv.protocols.multihuman.scoring import Features
from vitruv.protocols.multihuman.setting import Bench, References, setting_of

MATCHES = "matches.jsonl"
PATTERNS = (MATCHES, *EXPORTED)
MATCH_KEYS = ("size", "boxes", "scores", "matches", "similarity")


def exported_files(protocol: Bench, results: Sequence[Result[Sample]]) -> Iterator[tuple[str, Iterable[str]]]:
    """An image run also leaves what `--pred` reads in place of the images, in one folder for each seed."""
    yield MATCHES, _match_lines(results)
    if not isinstance(protocol.context.layouts[0], Images):
        return
    setting = setting_of(protocol)
    for seed, folder in seed_folders([result.seed for result in results]).items():
        scored = [result for result in results if result.seed == seed and "size" in result.record.facts]
        yield folder + FEATURES, (_feature_line(result, "answers" not in setting.lacks) for result in scored)
        yield folder + PROVENANCE, [json_line(setting.provenance)]
        references = setting.references_of(seed)
        if references and protocol.options.export_references:
            yield folder + REFERENCES, _reference_lines(references)
        elif references:
            yield folder + PHOTOS, [json_line(references.marks)]


def _match_lines(results: Sequence[Result[Sample]]) -> Iterator[str]:
    for result in results:
        if facts := _among(result.record.facts, MATCH_KEYS):
            yield json_line({"idx": int(result.case.id), "seed": result.seed, **facts})


def _feature_line(result: Result[Sample], is_judged: bool) -> str:
    features, facts = Features.of_image(result.record), result.record.facts
    line: dict[str, Any] = {"idx": int(result.case.id), **_among(facts, ["hps", "judge_error"])}
    if is_judged and "judge_error" not in facts:
        line |= {"answers": None} | _among(facts, ["answers", "answers_released"])
    line |= {"boxes": features.boxes, "faces": features.faces}
    if features.aligned is not None:
        line["aligned"] = features.aligned
    if features.released is not features.faces:
        line["faces_released"] = features.released
    return json_line(line)


def _reference_lines(references: References) -> Iterator[str]:
    for name, reference in references.load().items():
        line: dict[str, Any] = {"path": name, "sha256": references.marks[name], "embedding": reference.embedding}
        line |= {"aligned": reference.aligned} if reference.has_face else {"no_face": True}
        if (reference.released != reference.embedding).any():
            line["embedding_released"] = reference.released
        yield json_line(line)


def _among(facts: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: facts[key] for key in keys if key in facts}
