"""`text2motion` from motions: each seed's prompts, its predictions, and the texts and real motions that it drew."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vitruv.arrays import Array, all_finite
from vitruv.digest import digest
from vitruv.errors import BadFileError, SetupError, listing, remedy
from vitruv.formats.files import files_by_stem, named
from vitruv.formats.numpy_files import Loaded
from vitruv.formats.tensors import host_arrays
from vitruv.harness import MEMORY, Case, Files, Found, Record, Result, Status, Trial, require_names
from vitruv.harness.panels import Panel
from vitruv.protocols.motion import plausibility
from vitruv.protocols.motion.clips import Clip, Prompt
from vitruv.protocols.motion.draws import Draws
from vitruv.protocols.motion.encoding import PAIR, Need, embed_truth
from vitruv.protocols.motion.joint_features import joint_features
from vitruv.protocols.motion.layouts import text_extras
from vitruv.protocols.motion.layouts.folders import (
    Gallery,
    Motion,
    MotionFolders,
    Saved,
    checked_features,
    given_motion,
    require_frames,
)
from vitruv.protocols.motion.layouts.joint_files import has_script_output, script_outputs
from vitruv.protocols.motion.layouts.text_extras import HINTS, SAMPLE
from vitruv.protocols.motion.pair_features import FEATURES, RAW
from vitruv.protocols.motion.preview import floor_curves, playback
from vitruv.protocols.motion.seeds import seed_places
from vitruv.protocols.motion.shapes import ShapeError, require_motion
from vitruv.protocols.motion.solo_dataset import STEP, SoloClip
from vitruv.protocols.motion.solo_features import DATASETS, HUMANML3D, MOTIONSTREAMER
from vitruv.protocols.motion.text_prompts import (
    KEEP_THE_FILE,
    PROMPTS,
    REPEATS,
    prompt_setting,
    read_clips,
    read_prompts,
)
from vitruv.things.plausibility import collapsed

if TYPE_CHECKING:
    from vitruv.protocols.motion.encoders import Encoders

FRAME_SHAPES = (*((width,) for width in DATASETS), (22, 3), (2, FEATURES), (PAIR,), (2, RAW))
RECIPE = """\
holds joints alone. Give --joints to score HumanML3D's, which does not give the published figures: the encoder reads the
generator's own rotations, velocities and foot contacts. For those figures, run `vitruv prepare text2motion`, generate
each entry of PRED/run_XX/prompts.json, and save the features where the model would turn them into joints, as <id>.npy:
  MDM       data.dataset.t2m_dataset.inv_transform(sample.cpu().permute(0, 2, 3, 1))[i, 0, :length]
  MoMask    inv_transform(pred_motions)[i, :length], before recover_from_ric
  InterGen  normalizer.backward(output.reshape(-1, 2, 262))"""
OWN_LENGTH = "If the model chooses its own lengths, give --own-length."


@dataclass
class Generated(Motion):
    saved: Array = field(default_factory=lambda: np.empty(0))
    """Every frame that was saved, as features or as joints."""
    repeats: Sequence[Array] = ()
    """Each one's features."""
    hints: Array | None = None


class TextMotions(MotionFolders):
    text = """\
Motions:
  GT, as released            HumanML3D, KIT-ML: test.txt, texts/<id>.txt, new_joint_vecs/<id>.npy
                             MotionStreamer: split/test.txt, texts/<id>.txt, motion_data/<id>.npy, mean_std/
                             InterHuman: split/test.txt, annots/<id>.txt, motions_processed/person{1,2}/<id>.npy
  PRED/run_00/prompts.json   from `vitruv prepare`: each case's caption, length and crop
  PRED/run_00/<id>.npy       features, not normalised: (T, 263); KIT-ML (T, 251); MotionStreamer (T, 272);
                             InterHuman (T, 2, 262) or (T, 524). With --joints: (T, 22, 3) in metres, Y up,
                             or else MDM's results.npy or MoMask's joints/
  PRED/run_00/repeats/       optional: <id>.npy, a stack of such samples, or <id>/*.npy, one sample each
  PRED/run_00/hints/<id>.npy optional: the joints (T, 22, 3) that a controlled motion should reach"""
    batch_size = 128
    galleries = ("text", "motion")
    draws_file = PROMPTS
    other_entries = (REPEATS, HINTS)

    def read_truths(self, protocol: Any) -> dict[str, Clip]:
        options, context = protocol.options, protocol.context
        return read_clips(options.gt, options.split, context.wanted, context.workers, protocol.findings)

    def features(self, protocol: Any) -> int:
        """How many the dataset has in a frame."""
        clip = next(iter(self.truths(protocol).values()))
        return clip.width if isinstance(clip, SoloClip) else PAIR

    def need(self, protocol: Any) -> Need | None:
        features, options = self.features(protocol), protocol.options
        dataset = next(iter(self.truths(protocol).values())).dataset
        if options.joints and features != HUMANML3D:
            raise SetupError(f"--joints is for HumanML3D, and --gt {options.gt} is {dataset}. Save its features.")
        if features == HUMANML3D and options.encoder is None:
            return None
        own = named(named(options.gt, "mean_std"), "Std.npy") if features == MOTIONSTREAMER else None
        return Need(dataset, features, True, own)

    def read_draws(self, protocol: Any, path: Path) -> Draws:
        return read_prompts(path, self.truths(protocol))

    def default_draw(self, truth: Clip) -> Prompt:
        return truth.default

    def setting(self, draws: Sequence[Mapping[str, Prompt]], cases: Sequence[Case[Clip]]) -> str:
        return prompt_setting(draws, {case.id: case.truth for case in cases})

    def find(self, protocol: Any, place: Path, seed: str, cases: Sequence[Case[Any]]) -> Iterator[Found]:
        if not (protocol.options.joints or protocol.options.real) and has_script_output(place):
            raise SetupError(f"{place} {RECIPE}")
        return super().find(protocol, place, seed, cases)

    def find_in(self, protocol: Any, folder: Path, seed: str) -> Iterator[Found]:
        draws, truths, hints = self.draws(protocol, seed), self.truths(protocol), self.hint_files(protocol, seed)
        motions: dict[str, Path | Array] = dict(files_by_stem(folder, [".npy"]))
        repeats: dict[str, Any] = text_extras.find_repeats(folder)
        if not protocol.options.joints:
            if not motions.keys() & truths.keys() and has_script_output(folder):
                raise SetupError(f"{folder} {RECIPE}")
        elif outputs := script_outputs(folder, draws.captions, protocol.context.cleanup):
            if both := motions.keys() & truths.keys():
                raise SetupError(f"{folder} has both a script's output and {min(both)}.npy. Keep one of the two.")
            motions = {name: own[0] for name, own in outputs.items() if 0 in own}
            asked = [name for name in outputs if name in draws.repeated and len(outputs[name]) > 1]
            repeats = {name: {f"{SAMPLE}{key}": own for key, own in outputs[name].items()} for name in asked}
        if draws.captions and (without := [name for name in motions if name in truths and name not in draws.captions]):
            protocol.findings.problems.append(
                f"{folder / PROMPTS}: it does not say from which caption {listing(without)} was generated.\n"
                + KEEP_THE_FILE
            )
        if strangers := sorted(repeats.keys() - truths.keys() - protocol.findings.broken_cases):
            protocol.findings.warnings.append(
                f"{folder}: the {REPEATS} of unscheduled {listing(strangers)} are ignored."
            )
        for name, motion in motions.items():
            extras = repeats.get(name, {}) | ({HINTS: hints[name]} if name in hints else {})
            if isinstance(motion, Path):
                yield Found(name, (motion,), Saved(self.draw(protocol, name, seed), extras=extras), seed)
            else:
                yield Found(name, (), Saved(self.draw(protocol, name, seed), motion, extras=extras), seed)

    def real(self, protocol: Any, case: str, seed: str) -> Saved:
        hints = self.hint_files(protocol, seed)
        return Saved(self.draw(protocol, case, seed), extras={HINTS: hints[case]} if case in hints else {})

    def hint_files(self, protocol: Any, seed: str) -> dict[str, Path]:
        """Of the scheduled cases that have a hint. They are part of the task, so a fault in one stops the run."""

        def find() -> dict[str, Path]:
            if protocol.context.in_memory or not os.path.isdir(folder := named(seed_places(protocol)[seed], HINTS)):
                return {}
            if self.features(protocol) != HUMANML3D:
                protocol.findings.warnings.append(f"{folder} is ignored: the control errors are for HumanML3D.")
                return {}
            files, truths = files_by_stem(folder, [".npy"]), self.truths(protocol)

            def has_hint(name: str) -> bool:
                with remedy("Save a joint that is free as three zeros or three NaN."):
                    return text_extras.read_hints(files[name]) is not None

            hinted = protocol.context.gather(has_hint, [name for name in files if name in truths], "Reading hints", 64)
            return {name: files[name] for name, has in hinted.items() if has}

        found: dict[str, Path] = protocol.context.resource(f"hints of {seed}", find)()
        return found

    def refusal(self, folder: Path, fault: ShapeError) -> str:
        return f"{folder} {RECIPE}" if "joints alone, which" in fault.problem else super().refusal(folder, fault)

    def arrays(self, place: Path, values: Mapping[str, Any]) -> Loaded:
        """Repeats of different lengths come as a list, and stay apart."""
        samples = values.get(REPEATS)
        if isinstance(samples, list | tuple) and len({getattr(sample, "shape", None) for sample in samples}) > 1:
            values = {**values, REPEATS: None, **{f"{SAMPLE}{at:02d}": own for at, own in enumerate(samples)}}
        return host_arrays(place, values)

    def files(self, case: str, given: Loaded) -> Files:
        samples = [key for key in given if key.startswith(SAMPLE) and key.removeprefix(SAMPLE).isdecimal()]
        require_names(given, ["motion", REPEATS, HINTS, *samples])
        files = {f"{SAMPLE}{case}/{key.removeprefix(SAMPLE)}.npy": given.array(key) for key in samples}
        motions = list(files.values())
        if "motion" in given:
            files[f"{case}.npy"] = given.array("motion")
            motions.append(given.array("motion"))
        if REPEATS in given:
            files[f"{SAMPLE}{case}.npy"] = require_frames(given, REPEATS, given.array(REPEATS))
            motions.append(text_extras.read_samples({REPEATS: given.array(REPEATS)[:2]})[0][1])
        if HINTS in given:
            text_extras.read_hints(given.array(HINTS))
            files[f"{HINTS}/{case}.npy"] = given.array(HINTS)
        for motion in motions:
            if require_frames(given, "motion", motion).shape[1:] not in FRAME_SHAPES:
                raise ShapeError.of(given.path, motion, "(T, 263), nor another dataset's features, nor joints")
        return files

    def read_motion(self, protocol: Any, trial: Trial[Clip], record: Record) -> Generated | None:
        clip, crop, extras = trial.case.truth, trial.data.draw.crop, trial.data.extras
        hints = text_extras.read_hints(extras[HINTS]) if HINTS in extras else None
        if hints is not None:
            record.facts[HINTS] = True
        if protocol.options.real:
            real = clip.features(crop)
            return Generated(real, None, real, (), hints)

        path, given = given_motion(trial)
        if path == MEMORY and not protocol.context.in_memory and len(given) < STEP:  # a row of a shared file
            record.status, record.reason = Status.INVALID, f"it has under {STEP} frames"
            return None
        features = self._converted(protocol, trial, path, given)
        if _is_a_point(given[: len(features)]):  # it would neither skate nor float
            record.status, record.reason = Status.INVALID, "it is a single point, such as all zeros, in every frame"
            return None
        if (motion := checked_features(trial, given, features, record)) is None:
            return None
        if not protocol.options.own_length and len(features) < crop.length:
            record.warnings.append(f"the prediction is shorter than its prompt, and is scored as it is. {OWN_LENGTH}")
        if not protocol.options.own_length and len(given) > crop.length + 1:  # raw motion has one frame more
            record.facts["is_cut"] = True
        if self.is_watched(protocol, trial.case.id):
            is_joints = protocol.options.joints
            record.facts["build"] = (
                plausibility.of_joints(given[: len(features)]) if is_joints else clip.build(features)
            )
        if self.encoders(protocol) is None:
            return Generated(features, None, given, (), hints)
        repeats = self._read_repeats(protocol, trial, record) if extras.keys() - {HINTS} else []
        return Generated(features, motion.encoded, given, repeats, hints)

    def review(self, protocol: Any, results: Sequence[Result[Any]]) -> None:
        super().review(protocol, results)
        if any("is_cut" in result.record.facts for result in results):
            protocol.findings.notes.append(f"Motions that are longer than their prompt are cut to it. {OWN_LENGTH}")
        asked = {seed: self.draws(protocol, seed).repeated for seed in {result.seed for result in results}}
        protocol.findings.warnings += text_extras.other_repeats(results, asked)
        text_extras.note_lost_repeats(results, asked)

    def embed_galleries(
        self, protocol: Any, encoders: "Encoders", wanted: Sequence[tuple[str, Prompt]]
    ) -> dict[Gallery, Array]:
        clips = self.truths(protocol)
        tokens = {item: encoders.tokenize(item[1]) for item in {(name, own.caption) for name, own in wanted}}
        # By length, so that a batch holds little padding.
        captions = sorted(tokens, key=lambda item: (len(tokens[item]), item))
        crops = sorted(dict.fromkeys((name, own.crop) for name, own in wanted), key=lambda item: item[1].length)
        texts = embed_truth(
            protocol,
            encoders,
            {item: digest("text", tokens[item]) for item in captions},
            lambda batch: encoders.texts([tokens[item] for item in batch]),
        )
        motions = embed_truth(
            protocol,
            encoders,
            {(name, crop): digest(clips[name].digest, crop) for name, crop in crops},
            lambda batch: encoders.motions([clips[name].features(crop) for name, crop in batch]),
        )
        rows: dict[Gallery, Array] = {}
        for name, own in wanted:
            rows[name, "text", own], rows[name, "motion", own] = texts[name, own.caption], motions[name, own.crop]
        return rows

    def true_build(self, protocol: Any, truth: Clip) -> plausibility.Build:
        features = truth.features(truth.default.crop)
        return (
            plausibility.of_joints(truth.joints(features)[:, 0]) if protocol.options.joints else truth.build(features)
        )

    def playbacks(self, protocol: Any, trial: Trial[Clip]) -> list[Panel]:
        clip, (caption, crop) = trial.case.truth, self.draw(protocol, trial.case.id, trial.seed)
        shown = {"Real": clip.joints(clip.features(crop)), "Generated": None}
        if (generated := trial.prediction) is not None:
            is_joints = generated.saved.shape[1:] == (22, 3)
            scored = len(generated.features)
            shown["Generated"] = generated.saved[:scored, None] if is_joints else clip.joints(generated.features)
        detail, joints = protocol.context.detail, shown["Generated"]
        panels: list[Panel] = [replace(playback(caption.text[:300], shown, *clip.drawing, detail), floor=0)]
        if detail.is_fine and joints is not None and joints.shape[1:] == (1, 22, 3) and np.isfinite(joints).all():
            panels += floor_curves(joints[:, 0])
        return panels

    def caption(self, protocol: Any, case: Case[Any], seed: str) -> str:
        return str(self.draw(protocol, case.id, seed).caption.text)

    def _converted(self, protocol: Any, trial: Trial[Clip], path: Path, motion: Array) -> Array:
        """The scored frames as features. Joints stay joints if there is no encoder to read them."""
        length, view = trial.data.draw.crop
        most = None if protocol.options.own_length else length
        if not protocol.options.joints:
            return trial.case.truth.predicted(path, motion, view, most)
        require_motion(path, motion, (22, 3), STEP)
        joints = motion[: most or DATASETS[HUMANML3D].longest]
        if self.encoders(protocol) is None:
            return joints
        features = joint_features(joints)
        return np.concatenate([features, features[-1:]])

    def _read_repeats(self, protocol: Any, trial: Trial[Clip], record: Record) -> list[Array]:
        """Repeats may be saved by other code than the prediction, so its checks do not speak for them."""
        clip, record.facts[REPEATS] = trial.case.truth, 0
        try:
            given = text_extras.read_samples(trial.data.extras)
            samples = [self._converted(protocol, trial, path, sample) for path, sample in given]
        except BadFileError as error:
            if protocol.context.in_memory:
                raise
            record.warnings.append(f"multimodality leaves out its {REPEATS}, as {error.problem}.")
            return []
        if len(samples) < 2 or not all(all_finite(sample) for sample in (*samples, *(own for _, own in given))):
            record.warnings.append(f"multimodality leaves out its {REPEATS}, which are not two or more finite motions.")
            return []
        if not protocol.options.own_length and min(map(len, samples)) < trial.data.draw.crop.length:
            record.warnings.append(f"its {REPEATS} are shorter than its prompt's length, and are scored as they are.")
        if REPEATS in trial.data.extras and text_extras.has_frozen_ends(samples):
            record.warnings.append(f"its {REPEATS} look padded. Save each at its own length, in {SAMPLE}<id>/.")
        if plausibility.is_normalised(clip.build(samples[0]), clip.build(clip.features(clip.default.crop))):
            record.warnings.append(f"its {REPEATS} are plainly unlike the ground truth: {plausibility.NORMALISED}.")
        return samples


def _is_a_point(motion: Array) -> bool:
    """For joints or features. The first frame nearly always decides, and is quicker to look at."""
    if motion.shape[1:] == (22, 3):
        return bool(collapsed(motion[:1])[0] and collapsed(motion).all())
    return not (motion[:1].any() or motion.any())
