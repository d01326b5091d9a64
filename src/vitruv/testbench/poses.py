"""`vitruv testbench draw` and `vitruv testbench poses`: keypoints as pictures, and as a bench's pose priors."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from vitruv.bench import METADATA, read_prompts, tagged
from vitruv.errors import SetupError, counted, listing, quoted
from vitruv.formats.destinations import require_empty, writing
from vitruv.formats.files import identifier
from vitruv.formats.images import SUFFIXES, png_bytes
from vitruv.formats.poses import Pose, read_poses
from vitruv.formats.tables import column_key, read_table
from vitruv.formats.text import read_json
from vitruv.harness.contract.settings import Device
from vitruv.harness.contract.workers import Workers
from vitruv.harness.storing.folder import CASES
from vitruv.testbench.build import RECORD
from vitruv.testbench.drawing import contact_sheet, draw_pose
from vitruv.testbench.estimating import estimate, images_in, on_canvas
from vitruv.testbench.journal import ERROR, Journal
from vitruv.testbench.outputs import note_as_written, require_unedited, save, save_json, save_table
from vitruv.testbench.step import Outcome, Step

KEYPOINTS = "data/poses_metadata_final.json"
"""Where the official bench has them."""
CHOSEN = "sheets/chosen.csv"
POSE_KEYS = ("pose_image", "omnigen_pose_prompt")
ESTIMATES = "estimates/journal.jsonl"
MOST_ON_A_SHEET = 24
KEYPOINTS_HELP = "A JSON object that maps each name to a DWPose pose, or a list of them."


class _Candidate(NamedTuple):
    name: str
    source: str
    """The name in the keypoints file, without its image suffix."""
    pose: Pose


def _candidates(named: Mapping[str, list[Pose]]) -> Iterator[_Candidate]:
    for name, poses in named.items():
        source = _without_suffix(name)
        for number, pose in enumerate(poses, start=1):
            # Padded, or a spreadsheet would turn the choice 7.10 into another candidate, 7.1.
            ending = f".{number:0{len(str(len(poses)))}}" if len(poses) > 1 else ""
            yield _Candidate(source + ending, source, pose)


def _without_suffix(name: str) -> str:
    stem, suffix = os.path.splitext(name := identifier(name))
    return stem if suffix.lower() in SUFFIXES else name


class _Drawing(Step):
    width: int = Field(1024, ge=16, le=8192, description="Of the pictures. Default: 1024.")
    height: int = Field(1024, ge=16, le=8192, description="Of the pictures. Default: 1024.")

    def draw(self, poses: Mapping[Path, Pose], workers: Workers) -> None:
        def one(path: Path) -> None:
            save(path, png_bytes(draw_pose(poses[path], self.width, self.height)))

        workers.each(one, list(poses), "Drawing poses")


class Draw(_Drawing):
    keypoints: Path = Field(description=KEYPOINTS_HELP)
    out: Path = Field(description="A new or empty folder.")

    def run(self, workers: Workers) -> Outcome:
        require_empty(self.out, "Give --out a new or empty folder.")
        poses, names = {}, dict[str, str]()
        for name, _, pose in _candidates(read_poses(self.keypoints)):
            file = re.sub(r"[^\w.+-]|^\.", "_", name).encode()[-200:].decode(errors="ignore") + ".png"
            if file.casefold() in names:
                both = f"{quoted(names[file.casefold()])} and {quoted(name)}"
                raise SetupError(f"{self.keypoints}: {both} would both be drawn as {file}. Rename one.")
            names[file.casefold()], poses[self.out / file] = name, pose
        self.draw(poses, workers)
        return Outcome(f"Drew {counted(len(poses), 'pose')} into {self.out}.")


class AddPoses(_Drawing):
    bench: Path = Field(description="The --out of `vitruv testbench build`. Its poses are replaced.")
    images: Path | None = Field(None, description="A folder of images to take the poses from, named by sample id.")
    keypoints: Path | None = Field(None, description=f"In place of --images. {KEYPOINTS_HELP}")
    scores: Path | None = Field(
        None, description="The run, or a table with `case`, of the images that the poses come from. The best wins."
    )
    rank_by: str = Field("hps", description="The column of --scores, higher being better. Default: hps.")
    choices: Path | None = Field(None, description="A table with `sheet` and `pose`, which overrules the ranking.")
    pose_model: Path | None = Field(None, description="For --images: Keypoint R-CNN's weights. Default: downloaded.")
    device: Device = "auto"

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.images) == bool(self.keypoints):
            raise ValueError("give either --images, to have the poses estimated, or --keypoints")
        return self

    def run(self, workers: Workers) -> Outcome:
        outcome, metadata = Outcome(""), self.bench / "data" / METADATA
        if not os.path.isfile(self.bench / RECORD):
            raise SetupError(f"--bench {self.bench} has no {RECORD}. Give a folder of `vitruv testbench build`.")
        if self.keypoints and os.path.realpath(self.keypoints) == os.path.realpath(self.bench / KEYPOINTS):
            raise SetupError(f"--keypoints {self.keypoints} is this command's own output. Give the candidates.")
        require_unedited(self.bench / CHOSEN, "Rename it, and give it as --choices.")
        read_prompts(metadata, task=1)
        samples: list[dict[str, Any]] = read_json(metadata)
        if lacking := [
            at for at, sample in enumerate(samples) if not {"omnigen_prompt", "prompt", "people"} <= sample.keys()
        ]:
            raise SetupError(f"{metadata}: sample {listing(lacking)} has no `omnigen_prompt`. Build the bench again.")
        # The draws of one prompt share a pose, which is named after the first of them.
        firsts: dict[str, str] = {}
        sheets = [firsts.setdefault(sample["omnigen_prompt"], str(at)) for at, sample in enumerate(samples)]
        scores = self._read_scores()
        poses = self._read_poses(workers, outcome.warnings)
        ranked, rejected = self._rank(poses, samples, sheets, scores, outcome.warnings)
        chosen = {sheet: candidates[0] for sheet, candidates in ranked.items()} | self._read_choices(ranked)
        chosen = {sheet: candidate for sheet, candidate in chosen.items() if candidate}

        def draw_sheet(sheet: str) -> Path:
            shown = [(_caption(c, scores, c is chosen.get(sheet)), c.pose) for c in ranked[sheet][:MOST_ON_A_SHEET]]
            save(path := self.bench / f"sheets/{sheet}.png", png_bytes(contact_sheet(shown, self.width, self.height)))
            return path

        pictures = {self.bench / f"data/poses/{sheet}.png": candidate.pose for sheet, candidate in chosen.items()}
        current = {*pictures, *workers.each(draw_sheet, list(ranked), "Drawing contact sheets").values()}
        self.draw(pictures, workers)
        save_json(self.bench / KEYPOINTS, {sheet: c.pose.as_json() for sheet, c in chosen.items()}, indent=None)
        save_json(
            metadata, [_posed(s, sheet if sheet in chosen else None) for s, sheet in zip(samples, sheets, strict=True)]
        )
        with writing(self.bench):
            for sheet in firsts.values():
                for stale in {self.bench / folder / f"{sheet}.png" for folder in ("sheets", "data/poses")} - current:
                    stale.unlink(missing_ok=True)
        listed = [[s, chosen[s].name if s in chosen else "", samples[int(s)]["prompt"]] for s in ranked]
        save_table(self.bench / CHOSEN, [["sheet", "pose", "prompt"], *listed])
        note_as_written(self.bench / CHOSEN)
        save_table(self.bench / "sheets/rejected.csv", [["pose", "reason"], *rejected])

        if without := [sheet for sheet in firsts.values() if sheet not in chosen]:
            outcome.warnings.append(
                f"No pose for {counted(len(without), 'prompt')}: that of sample {listing(without)}."
            )
        outcome.summary = (
            f"{len(chosen):,} of {counted(len(firsts), 'prompt')} have a pose; {counted(len(rejected), 'candidate')} "
            f"rejected. Look through {self.bench / 'sheets'}. To choose others, edit a copy of its chosen.csv, and "
            "repeat this command with --choices."
        )
        return outcome

    def _read_poses(self, workers: Workers, warnings: list[str]) -> dict[str, list[Pose]]:
        if self.keypoints:
            return read_poses(self.keypoints)
        assert self.images
        found = estimate(images_in(self.images), self.pose_model, self.device, Journal(self.bench / ESTIMATES), workers)
        if unread := [f"{path.name} ({entry[ERROR]})" for path, entry in found.items() if ERROR in entry]:
            warnings.append(f"{self.images}: no pose comes from {listing(unread)}.")
        readable = {path: entry for path, entry in found.items() if ERROR not in entry}
        return {path.name: [on_canvas(entry, self.width, self.height)] for path, entry in readable.items()}

    def _rank(
        self,
        poses: Mapping[str, list[Pose]],
        samples: Sequence[dict[str, Any]],
        sheets: Sequence[str],
        scores: Mapping[str, float],
        warnings: list[str],
    ) -> tuple[dict[str, list[_Candidate]], list[list[str]]]:
        """Each sheet's usable candidates, the best first, and why the others are not."""
        by_name = {_key(f"{s.get('template')} {len(s['people'])}"): at for at, s in enumerate(samples)}
        by_name |= {str(at): at for at in range(len(samples))}
        found = defaultdict[str, dict[str, _Candidate]](dict)
        rejected, strays = [], []
        source = self.keypoints or self.images
        for candidate in _candidates(poses):
            if (at := by_name.get(_key(candidate.source))) is None:
                strays.append(quoted(candidate.source))
                rejected.append([candidate.name, "its name is neither a sample's id nor <template>_<people>"])
            elif (heads := len(candidate.pose.head_boxes())) != (people := len(samples[at]["people"])):
                rejected.append([candidate.name, f"it has {counted(heads, 'head')} for {people}"])
            elif found[sheets[at]].setdefault(candidate.name, candidate) is not candidate:
                raise SetupError(f"{source}: two poses have the name {quoted(candidate.name)}. Rename one.")
        if not found:
            why = "; ".join(f"{quoted(name)}: {reason}" for name, reason in rejected[:3]) or "it is empty"
            raise SetupError(f"{source} has no pose that fits a sample of {self.bench}: {why}.")
        if strays:
            warnings.append(f"{source}: {listing(dict.fromkeys(strays))} names no sample, and is ignored.")

        def best_first(sheet: str) -> list[_Candidate]:
            return sorted(found[sheet].values(), key=lambda c: (-scores.get(_key(c.source), -math.inf), c.name))

        return {sheet: best_first(sheet) for sheet in sorted(found, key=int)}, rejected

    def _read_scores(self) -> dict[str, float]:
        if not self.scores:
            return {}
        table = read_table(self.scores / CASES if os.path.isdir(self.scores) else self.scores, ["case"])
        values = table.numbers([self.rank_by])[self.rank_by]
        if np.isnan(values).all():
            raise SetupError(f"{table.path} has no number in `{self.rank_by}`. Name another column with --rank-by.")
        names = [_key(name) for name in table.names("case")]
        if len(set(names)) < len(names):
            raise SetupError(f"{table.path} has several lines for one case. Give the scores of a single seed.")
        return {name: value for name, value in zip(names, values.tolist(), strict=True) if not math.isnan(value)}

    def _read_choices(self, ranked: Mapping[str, list[_Candidate]]) -> dict[str, Any]:
        """By sheet, the candidate, or None where the cell is empty."""
        if not self.choices:
            return {}
        table, choices = read_table(self.choices, ["sheet", "pose"]), dict[str, _Candidate | None]()
        for row, (sheet, name) in enumerate(zip(map(_key, table.names("sheet")), table.texts("pose"), strict=True)):
            known = {_key(candidate.name): candidate for candidate in ranked.get(sheet, ())}
            if sheet in choices or (name and _key(name) not in known):
                offered = listing(candidate.name for candidate in known.values()) or "none"
                problem = "has a line already" if sheet in choices else f"has no {quoted(name)}. It has {offered}"
                raise SetupError(f"{table.place(row)}: sheet {sheet} {problem}.")
            choices[sheet] = known.get(_key(name))
        return choices


def _key(name: str) -> str:
    """`0007` is sample 7, and a spreadsheet drops such zeros."""
    return re.sub(r"^0+(?=\d)", "", column_key(name))


def _caption(candidate: _Candidate, scores: Mapping[str, float], is_chosen: bool) -> str:
    score = scores.get(_key(candidate.source))
    caption = candidate.name if score is None else f"{candidate.name}  ({score:.4g})"
    return f"{caption}  chosen" if is_chosen else caption


def _posed(sample: dict[str, Any], sheet: str | None) -> dict[str, Any]:
    plain = {key: value for key, value in sample.items() if key not in POSE_KEYS}
    prompt = tagged(sample["omnigen_prompt"], len(sample["people"]), pose=True)
    return plain if sheet is None else plain | dict(zip(POSE_KEYS, (f"data/poses/{sheet}.png", prompt), strict=True))
