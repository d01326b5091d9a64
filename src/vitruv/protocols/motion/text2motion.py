"""The `text2motion` protocol: the usual generation metrics, from motions or embeddings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from vitruv import metrics
from vitruv.arrays import Array, as_floats
from vitruv.digest import digest
from vitruv.errors import BadFileError
from vitruv.formats.validation import AnyCase
from vitruv.harness import (
    OF_METHOD,
    OF_SEED,
    UNSIGNED,
    Case,
    Example,
    Metric,
    Record,
    Result,
    SeedScores,
    Status,
    Trial,
)
from vitruv.metrics.retrieval import Measure, mutual_ranks
from vitruv.protocols.motion import text_scores
from vitruv.protocols.motion.draws import Split
from vitruv.protocols.motion.example import write_text2motion_example
from vitruv.protocols.motion.layouts.embeddings import Embeddings
from vitruv.protocols.motion.layouts.text_extras import HINTS
from vitruv.protocols.motion.layouts.texts import Generated, TextMotions
from vitruv.protocols.motion.options import ModelPath, MotionOptions
from vitruv.protocols.motion.protocol import COVERAGE, REAL, MotionProtocol
from vitruv.protocols.motion.seeds import known_seeds, note_few_seeds
from vitruv.protocols.motion.set_scores import EmbeddingSet, Scales, SeedEmbeddings, add_distributions
from vitruv.protocols.motion.solo_features import HUMANML3D, solo_joints
from vitruv.protocols.motion.text_catalogue import ABOUT, CATALOGUE, FLOOR, LEARNED, MULTIMODALITIES, R_PRECISIONS, TOPS
from vitruv.protocols.motion.text_prompts import REPEATS, TextInputs

MOTIONS = TextMotions()
EMBEDDINGS = Embeddings(
    {"text": "text", "motion": "reference"},
    """\
or embeddings:
  GT, an .npz file   ids (N), text (N, D), and motion (N, D) of the real motions
  PRED/run_00.npz    a file per run: ids (M) in any order, motion (M, D); optionally text and reference (M, D), which
                     replace the ground truth's rows, and repeats (prompts, n, D), or (S, D) with repeat_ids (S)""",
    has_repeats=True,
)
PROMPT_NOTES = {
    "default": "Each case has its first caption and its longest crop from frame 0. "
    "The published setting draws them in every run: see `vitruv prepare`.",
    "drawn": "Each run has its own captions and crops, as in the published setting.",
    "mixed": "Only some runs have their own captions and crops. The published setting draws them in every run.",
    "custom": "The captions and crops are not drawn as those of the published setting are: see `vitruv prepare`.",
}
FROM_JOINTS = (
    "The encoder reads features that are rebuilt from the joints. They lack the generator's own rotations, velocities "
    "and contacts, so these figures do not compare with published ones."
)
FEW_DIMENSIONS = 8
"""In fewer, an embedding may be all zeros by chance."""


class Convention(NamedTuple):
    pool: int
    scales: Scales
    multimodality_factor: float = 1


CONVENTIONS = {
    "humanml3d": Convention(32, Scales(fid=1, diversity=1)),
    "intergen": Convention(96, Scales(fid=6, diversity=3)),
    "intermask": Convention(96, Scales(fid=6, diversity=3), multimodality_factor=3),
}


def _pool(text: str) -> str:
    if (text := text.strip().lower()) == "all":
        return text
    if not text.isdecimal() or len(text) > 9 or int(text) < 2:
        raise ValueError("it should be a whole number from 2 on, or all")
    return str(int(text))


class Text2MotionOptions(MotionOptions):
    encoder: ModelPath = Field(
        None, description="Guo's finest.tar, a TMR folder, MotionStreamer's .ckpt or InterHuman's interclip.ckpt."
    )
    split: Split = "test"
    statistics: ModelPath = Field(
        None, description="The evaluator's std file, beside its mean. Default: from a folder above --encoder."
    )
    glove: ModelPath = Field(None, description="The folder of our_vab_data.npy. Default: likewise.")
    word_lists: ModelPath = Field(None, description="The evaluator's word_vectorizer.py. Default: likewise.")
    text_model: Annotated[str | None, BeforeValidator(lambda name: name and str(name)), UNSIGNED] = Field(
        None, description="For TMR and MotionStreamer. Default: distilbert/distilbert-base-uncased."
    )
    joints: Annotated[bool, UNSIGNED] = Field(
        False, description="The predictions are HumanML3D's joints, not features."
    )
    own_length: Annotated[bool, OF_METHOD] = Field(
        False, description="The model chooses its lengths: do not cut motions to their prompt's."
    )
    convention: Annotated[Annotated[Literal["humanml3d", "intergen", "intermask"], AnyCase] | None, UNSIGNED] = Field(
        None, description="humanml3d, intergen or intermask: the pool and the scales. Default: the dataset's."
    )
    pool: Annotated[Annotated[str, BeforeValidator(str), AfterValidator(_pool)] | None, UNSIGNED] = Field(
        None, description="R-Precision's pool: a number, or all. Default: the convention's; all for TMR."
    )
    distance: Annotated[Annotated[Literal["euclidean", "cosine"], AnyCase] | None, UNSIGNED] = Field(
        None, description="euclidean, or cosine, which scales embeddings to length 1. Default: cosine only for TMR."
    )


class Text2Motion(MotionProtocol[Text2MotionOptions]):
    name = "text2motion"
    version = 2
    title = "R-Precision, FID, diversity and foot skating of generated motion (HumanML3D, KIT-ML, InterHuman)"
    layouts = (MOTIONS, EMBEDDINGS)
    catalogue = CATALOGUE
    about = ABOUT
    options_type = Text2MotionOptions
    inputs_type = TextInputs
    example = Example(write_text2motion_example, {"gt": "gt.npz"}, cases=40)
    references = {REAL: "motion"}
    ranks = {"text_rank": "Its text among all texts", "motion_rank": "Among all motions, for its text"}

    @cached_property
    def is_cosine(self) -> bool:
        return self.options.distance == "cosine" or (self.options.distance is None and self._is_tmr)

    def schedule(self) -> Sequence[Case[Any]]:
        if not (cases := super().schedule()):
            return cases
        options, findings, name = self.options, self.findings, self._convention_name
        if self.has_motions and (name == "humanml3d") != (cases[0].truth.convention == "humanml3d"):
            findings.problems.append(
                f"--gt {options.gt} is scored as {cases[0].truth.convention}. Leave out --convention {name}."
            )
        if options.split != "test":
            findings.signature["split"] = options.split
        if options.joints and not options.real:
            findings.signature["input"] = "joints"
        if not self._is_embedded:
            return cases
        findings.signature["convention"] = name
        if self._pool != self._convention.pool:
            findings.signature["pool"] = str(self._pool or "all")
        if self.is_cosine:
            findings.signature["distance"] = "cosine"
        findings.details |= {"convention": name, "pool": self._pool or "all"}
        findings.details |= {"distance": "cosine" if self.is_cosine else "euclidean"}
        findings.details["fid_scale"], findings.details["diversity_factor"] = self._convention.scales
        return cases

    def metrics(self, cases: Sequence[Case[Any]]) -> Sequence[Metric]:
        unavailable = self.findings.unavailable
        if self._pool and len(cases) < self._pool:
            unavailable |= {metric.name: f"a pool needs {self._pool} cases" for metric in R_PRECISIONS}
        if self.options.real:
            unavailable |= {metric.name: "a real motion has no repeats" for metric in MULTIMODALITIES}
        if self.options.real and len(known_seeds(self)) < 2:
            unavailable["fid"] = "the real motions' FID compares two runs' crops, and there is one run"
        if not self.has_motions:
            return [replace(m, reducer=OF_SEED) if m in MULTIMODALITIES else m for m in (*LEARNED, COVERAGE)]
        if not self._has_joints:
            return [*LEARNED, COVERAGE]
        if self._is_embedded:
            return CATALOGUE
        unavailable |= {metric.name: "it needs --encoder" for metric in LEARNED}
        shown = {metric.name: replace(metric, tier="secondary", headline=False) for metric in LEARNED}
        shown |= {metric.name: replace(metric, tier="main") for metric in FLOOR if metric.tier != "diagnostic"}
        return [shown.get(metric.name, metric) for metric in CATALOGUE]

    def extract(self, trials: Sequence[Trial[Any]]) -> Sequence[Record]:
        records = super().extract(trials)
        for trial, record in zip(trials, records, strict=True):
            if record.status is Status.OK:
                self._score_alone(trial.prediction, record)
        return records

    def finalize(self, results: Sequence[Result[Any]]) -> None:
        super().finalize(results)
        findings = self.findings
        note_few_seeds(findings)
        if not self.has_motions:
            return
        findings.notes.append(PROMPT_NOTES[findings.signature["galleries"].partition("-")[0]])
        if self.options.own_length:
            findings.notes.append("Each motion is scored at the length that the model chose.")
        if not self._is_embedded:
            findings.notes.append("With no --encoder, only the metrics that need no weights are scored.")
        elif "input" in findings.signature:
            findings.warnings.append(FROM_JOINTS)
        samples: dict[str, Counter[int]] = {}
        for result in results:
            record = result.record
            if record.facts.get(REPEATS):
                samples.setdefault(result.seed, Counter())[record.facts[REPEATS]] += 1
            if record.status is Status.OK:
                continue
            if HINTS in record.facts or result.case.id in MOTIONS.hint_files(self, result.seed):
                text_scores.miss_every_hint(record)
        for seed, counts in samples.items():
            self._note_samples(seed, counts)

    def score_seed(self, results: Sequence[Result[Any]]) -> SeedScores | None:
        if not self._is_embedded or (scores := super().score_seed(results)) is None:
            return None
        if not self.has_motions:
            try:
                repeats = EMBEDDINGS.repeats(self, results)
            except BadFileError as error:
                scores.warnings.append(f"{error}, so that run has no multimodality.")
            else:
                ids, factor = [result.case.id for result in results], self._convention.multimodality_factor
                text_scores.add_seed_multimodality(scores, repeats, ids, self.is_cosine, factor)
                self._note_samples(results[0].seed, Counter(map(len, repeats.values())))
        return scores

    def score_embeddings(self, seed: SeedEmbeddings) -> SeedScores:
        scores, texts, motions = SeedScores(), seed.galleries["text"].rows, seed.motions.rows
        by: Measure = "cosine" if self.is_cosine else "distance"
        of_motions, of_texts = mutual_ranks(motions, texts, seed.valid, by)
        values = {"text_rank": metrics.average_rank(of_motions), "motion_rank": metrics.average_rank(of_texts)}
        for k in TOPS:
            values[f"r_precision_{k}"] = metrics.r_precision(of_motions, k, self._pool or len(texts))
            values[f"r_precision_{k}_released"] = metrics.r_precision(of_texts, k, self._pool or len(texts))
        own_texts = texts if len(motions) == len(texts) else texts[seed.valid]
        if motions.shape[1] >= FEW_DIMENSIONS and not motions.any(axis=1).all():
            scores.doubts.append(
                "Some embeddings are all zeros. They are scored as they are, which can flatter the distances. "
                "If they stand for failed motions, save NaN in their place."
            )
        values["mm_dist"] = metrics.matching_distance(motions, own_texts)
        scores.values = {name: seed.of_valid(column) for name, column in values.items()}
        add_distributions(scores, seed, seed.galleries["motion"], self._convention.scales)
        return scores

    def _compared_with_real(self, cases: Sequence[Case[Any]], seed: str, real: EmbeddingSet) -> EmbeddingSet | None:
        """Papers give the real motions' FID between two draws of their crops."""
        return self._next_real(cases, seed)

    def _score_alone(self, generated: Generated, record: Record) -> None:
        if self._has_joints:
            saved = generated.saved
            joints = as_floats(saved) if saved.ndim == 3 else solo_joints(saved)[:, 0]
            text_scores.add_floor(record, joints, len(generated.features))
            if generated.hints is not None:
                text_scores.add_control(record, joints[: len(generated.features)], generated.hints)
        if generated.repeats:
            samples, factor = self._embedded_once(generated.repeats), self._convention.multimodality_factor
            if found := text_scores.multimodalities(samples, self.is_cosine, factor):
                record.values |= found
                record.facts[REPEATS] = len(samples)
            else:
                record.warnings.append(f"multimodality leaves out its {REPEATS}, as an embedding is not finite.")

    def _embedded_once(self, samples: Sequence[Array]) -> Array:
        """Equal samples get equal rows, so that a deterministic model's multimodality is exactly 0."""
        encoders, keys = MOTIONS.encoders(self), [digest(sample) for sample in samples]
        assert encoders is not None
        distinct = dict(zip(keys, samples, strict=True))
        rows = dict(zip(distinct, encoders.motions(list(distinct.values())), strict=True))
        return np.array([rows[key] for key in keys])

    def _note_samples(self, seed: str, counts: Counter[int]) -> None:
        if counts:
            noted = self.findings.details.setdefault("prompts x samples", {})
            noted[seed] = f"{counts.total()} x {' or '.join(map(str, sorted(counts)))}"

    @cached_property
    def _is_embedded(self) -> bool:
        return not self.has_motions or self.options.encoder is not None

    @cached_property
    def _has_joints(self) -> bool:
        """Whether they are HumanML3D's, which the metrics without weights are defined on."""
        return self.has_motions and MOTIONS.features(self) == HUMANML3D

    @cached_property
    def _is_tmr(self) -> bool:
        encoders = MOTIONS.encoders(self) if self.has_motions else None
        return encoders is not None and encoders.kind.name == "TMR"

    @cached_property
    def _convention_name(self) -> str:
        if self.options.convention or not self.has_motions:
            return self.options.convention or "humanml3d"
        return str(next(iter(MOTIONS.truths(self).values())).convention)

    @property
    def _convention(self) -> Convention:
        return CONVENTIONS[self._convention_name]

    @cached_property
    def _pool(self) -> int | None:
        """None for all the cases."""
        if self.options.pool is None:
            return None if self._is_tmr else self._convention.pool
        return None if self.options.pool == "all" else int(self.options.pool)
