"""A run's `prompts.json`: `vitruv prepare text2motion` writes it, and scoring reads it back."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from vitruv.arrays import Array
from vitruv.digest import short_digest
from vitruv.errors import BadFileError, SetupError, counted, listing, quoted, remedy
from vitruv.formats.destinations import writing
from vitruv.formats.files import named
from vitruv.formats.writing import write_json
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.workers import Workers
from vitruv.protocols.motion.clips import Clip, Crop, PairClip, Prompt, read_pair_clips
from vitruv.protocols.motion.edit_views import UNFAIR, GivenView
from vitruv.protocols.motion.pair_dataset import INTERHUMAN
from vitruv.protocols.motion.pair_features import View
from vitruv.protocols.motion.run_inputs import RunInputs, read_by_case
from vitruv.protocols.motion.runs import gallery_setting
from vitruv.protocols.motion.solo_dataset import MOTIONS, read_solo_clips

PROMPTS, REPEATS = "prompts.json", "repeats"


def read_clips(root: Path, wanted: Collection[str] | None, workers: Workers, findings: Findings) -> dict[str, Clip]:
    for folder, read in ((MOTIONS, read_solo_clips), (INTERHUMAN["target"], read_pair_clips)):
        if os.path.isdir(named(root, folder)):
            return read(root, wanted, workers, findings)
    raise BadFileError(root, f"it has neither {MOTIONS}/ (HumanML3D, KIT-ML) nor {INTERHUMAN['target']}/ (InterHuman)")


class TextInputs(RunInputs):
    prompts: int = Field(100, ge=0, description="How many cases of a run are repeated for multimodality. Default: 100.")
    repeats: int = Field(30, ge=2, description="How many samples each of those needs. Default: 30.")

    def write(self, workers: Workers, findings: Findings) -> str:
        clips = read_clips(self.gt, None, workers, findings)
        findings.stop_if_any()
        if not clips:
            raise SetupError(f"--gt {self.gt} holds no usable case. `vitruv describe text2motion` shows the layout.")
        with workers.progress("Drawing the runs", self.runs) as advance:
            for run in range(self.runs):
                entries, lots = {}, {}
                for name, clip in clips.items():
                    entries[name] = _entry(clip, clip.draw(generator := self.generator(run, name)))
                    lots[name] = generator.random()
                for name in sorted(lots, key=lots.__getitem__)[: self.prompts]:
                    entries[name][REPEATS] = self.repeats
                with writing(folder := self.folder(run)):
                    (folder / REPEATS).mkdir(parents=True)
                    write_json(folder / PROMPTS, entries, indent=1)
                advance(1)
        return (
            f"Wrote {counted(self.runs, 'run')} of {counted(len(clips), 'case')} to {self.out}. In each run_XX, "
            f"generate each `caption` of {PROMPTS} at its `length`, and save the features, not normalised, as "
            f"<id>.npy. For multimodality, stack as many samples as `repeats` says in {REPEATS}/<id>.npy."
        )


def _entry(clip: Clip, prompt: Prompt) -> dict[str, Any]:
    caption, (length, view) = prompt
    own = vars(view) if isinstance(clip, PairClip) else {"start": view.start, "tokens": caption.tokens}
    return {"caption": caption.text, "length": length, **own}


class _GivenPrompt(GivenView):
    caption: str
    length: int
    tokens: str | None = None
    repeats: int | None = None


def read_prompts(
    path: Path, clips: Mapping[str, Clip], predicted: Collection[str]
) -> tuple[dict[str, Prompt], set[str]]:
    """The prompts that the file gives for scheduled cases, and every id that it marks for multimodality."""
    with remedy("Keep the file that `vitruv prepare text2motion` wrote for this --gt, and generate what it says."):
        entries = read_by_case(path, _GivenPrompt, "prompts")
        if entries and (without := [name for name in predicted if name in clips and name not in entries]):
            raise BadFileError(path, f"it does not say from which caption {listing(without)} was generated")
        prompts = {name: _prompt(path, name, clips[name], given) for name, given in entries.items() if name in clips}
    return prompts, {name for name, given in entries.items() if given.repeats}


def _prompt(path: Path, name: str, clip: Clip, given: _GivenPrompt) -> Prompt:
    text, view = given.caption.strip(), View(given.start, given.swap_before, given.swap_after)
    caption = next((own for own in clip.captions if own.text == text and given.tokens in (None, own.tokens)), None)
    if caption is None:
        fault = f"has no caption {quoted(text)}{' with those tokens' * (given.tokens is not None)}"
    elif given.length not in clip.lengths:
        fault = f"has the length {' or '.join(map(str, clip.lengths))}, not {given.length}"
    elif view.start > (latest := clip.latest_start(given.length)):
        fault = f"starts at frame {view.start}, and the last start that fits is {latest}"
    elif (view.swap_before or view.swap_after) and not isinstance(clip, PairClip):
        fault = "has one person, who cannot be swapped"
    else:
        return Prompt(caption, Crop(given.length, view))
    raise BadFileError(path, f"{quoted(name)} {fault}")


def prompt_setting(runs: Sequence[Mapping[str, Prompt]], clips: Mapping[str, Clip]) -> str:
    """As `gallery_setting`, but prompts that were not drawn as the official loader draws are `custom`, with a hash."""
    prompts = [tuple(given.get(name) or clip.default for name, clip in clips.items()) for given in runs]
    if set(prompts) <= {tuple(clip.default for clip in clips.values())}:
        return "default"
    generator = np.random.default_rng(0)
    fair = _departures([clip.draw(generator) for clip in clips.values()], clips)
    for run, given in zip(prompts, runs, strict=True):
        # McNemar's test against a fair draw of the same cases.
        differences = _departures(run, clips) - fair
        if given and (differences.sum(axis=0) ** 2 > UNFAIR * np.abs(differences).sum(axis=0)).any():
            return f"custom-{short_digest(set(prompts))}"
    return gallery_setting([bool(given) for given in runs])


def _departures(prompts: Sequence[Prompt], clips: Mapping[str, Clip]) -> Array:
    """Whether each part of each case's prompt differs from the default."""
    return np.array(
        [
            (caption != clip.captions[0], length != clip.lengths[0], view.start > 0, view.swap_before, view.swap_after)
            for (caption, (length, view)), clip in zip(prompts, clips.values(), strict=True)
        ],
        dtype=int,
    )
