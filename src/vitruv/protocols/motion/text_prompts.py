"""A seed's `prompts.json`: `vitruv prepare text2motion` writes it, and scoring reads it back."""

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
from vitruv.harness import Case, Findings, Workers
from vitruv.protocols.motion.clips import Clip, Crop, PairClip, Prompt, read_pair_clips
from vitruv.protocols.motion.draws import DrawnInputs, Draws, read_by_case
from vitruv.protocols.motion.edit_views import UNFAIR, GivenView
from vitruv.protocols.motion.pair_dataset import INTERHUMAN
from vitruv.protocols.motion.pair_features import View
from vitruv.protocols.motion.seeds import gallery_setting
from vitruv.protocols.motion.solo_dataset import FOLDERS, read_solo_clips

PROMPTS, REPEATS = "prompts.json", "repeats"
KEEP_THE_FILE = "Keep the file that `vitruv prepare text2motion` wrote for this --gt, and generate what it says."


def read_clips(
    root: Path, split: str, wanted: Collection[str] | None, workers: Workers, findings: Findings
) -> dict[str, Clip]:
    for name in FOLDERS:
        if os.path.isdir(folder := named(root, name)):
            return read_solo_clips(root, split, folder, wanted, workers, findings)
    if os.path.isdir(named(root, INTERHUMAN["target"])):
        return read_pair_clips(root, split, wanted, workers, findings)
    raise BadFileError(
        root,
        f"it has none of {FOLDERS[0]}/ (HumanML3D, KIT-ML), {FOLDERS[1]}/ (MotionStreamer) "
        f"and {INTERHUMAN['target']}/ (InterHuman)",
    )


class TextInputs(DrawnInputs):
    prompts: int = Field(100, ge=0, description="How many cases of a run are repeated for multimodality. Default: 100.")
    repeats: int = Field(30, ge=2, description="How many samples each of those needs. Default: 30.")

    def draw(self, truths: Mapping[str, Clip], seed: str) -> Draws:
        prompts, lots = {}, {}
        for name, clip in truths.items():
            generator = self.generator(seed, name)
            prompts[name], lots[name] = clip.draw(generator), generator.random()
        return Draws(prompts, set(sorted(lots, key=lots.__getitem__)[: self.prompts]))

    def rows(self, protocol: Any, cases: Sequence[Case[Clip]], seed: str) -> list[dict[str, Any]]:
        entries = self._entries({case.id: case.truth for case in cases}, seed)
        return [{"case": name, **entry, REPEATS: entry.get(REPEATS, 1)} for name, entry in entries.items()]

    def write(self, workers: Workers, findings: Findings) -> str:
        clips = read_clips(self.gt, self.split, None, workers, findings)
        findings.stop_if_any()
        if not clips:
            raise SetupError(f"--gt {self.gt} holds no usable case. `vitruv describe text2motion` shows the layout.")
        with workers.progress("Drawing the runs", self.runs) as advance:
            for seed in self.seeds():
                with writing(folder := self.out / seed):
                    (folder / REPEATS).mkdir(parents=True)
                    write_json(folder / PROMPTS, self._entries(clips, seed), indent=1)
                advance(1)
        return (
            f"Wrote {counted(self.runs, 'run')} of {counted(len(clips), 'case')} to {self.out}. In each run_XX, "
            f"generate each `caption` of {PROMPTS} at its `length`, and save the features, not normalised, as "
            f"<id>.npy. For multimodality, stack as many samples as `repeats` says in {REPEATS}/<id>.npy."
        )

    def _entries(self, clips: Mapping[str, Clip], seed: str) -> dict[str, dict[str, Any]]:
        draws, entries = self.draw(clips, seed), {}
        for name, (caption, (length, view)) in draws.of_cases.items():
            own = vars(view) if isinstance(clips[name], PairClip) else {"start": view.start, "tokens": caption.tokens}
            entries[name] = {"caption": caption.text, "length": length, **own}
            if name in draws.repeated:
                entries[name][REPEATS] = self.repeats
        return entries


class _GivenPrompt(GivenView):
    caption: str
    length: int
    tokens: str | None = None
    repeats: int | None = None


def read_prompts(path: Path, clips: Mapping[str, Clip]) -> Draws:
    with remedy(KEEP_THE_FILE):
        entries = read_by_case(path, _GivenPrompt, "prompts")
        prompts = {name: _prompt(path, name, clips[name], given) for name, given in entries.items() if name in clips}
        if entries and not prompts:
            raise BadFileError(path, f"none of its ids, such as {listing(entries, 2)}, is scheduled. Is --split right?")
    repeated = {name for name, given in entries.items() if given.repeats}
    return Draws(prompts, repeated, {name: given.caption.strip() for name, given in entries.items()})


def _prompt(path: Path, name: str, clip: Clip, given: _GivenPrompt) -> Prompt:
    text, view = given.caption.strip(), View(given.start, given.swap_before, given.swap_after)
    caption = next((own for own in clip.captions if own.text == text and given.tokens in (None, own.tokens)), None)
    if caption is None:
        fault = f"has no caption {quoted(text)}{'' if given.tokens is None else ' with those tokens'}"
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
