"""`vitruv prepare multihuman`: each sample's prompt and references, for any generator or API."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field

from vitruv.errors import SetupError, counted, listing
from vitruv.formats.destinations import writing
from vitruv.formats.files import within
from vitruv.formats.writing import write_lines
from vitruv.harness import Case, Findings, Inputs, Workers
from vitruv.protocols.multihuman.options import Poses
from vitruv.protocols.multihuman.prompts import Prompt, read_prompts
from vitruv.protocols.multihuman.regions import PoseFile
from vitruv.protocols.multihuman.samples import find_metadata, require_own_portraits
from vitruv.protocols.multihuman.setting import setting_of

SAMPLES, PROMPTS, MANIFEST = "samples.jsonl", "prompts.txt", "manifest.csv"
TEXT_ONLY = 4


class MultiHumanInputs(Inputs):
    task: int | None = Field(
        None, ge=1, le=4, description="1; 2 (adds the pose and the regions); 3 or 4 (no references). Default: 1."
    )
    poses: Poses = None

    def write(self, workers: Workers, findings: Findings) -> str:
        task, (path, root) = self.task or (2 if self.poses else 1), find_metadata(self.gt)
        if self.poses and task != 2:
            raise SetupError("--poses belongs to --task 2.")
        prompts, lines = self._lines(task)
        chosen = [prompt for prompt in prompts if task != 2 or prompt.pose_image or prompt.regions]
        if not chosen:
            raise SetupError(f"{path} holds no sample.")
        names = dict.fromkeys(name for prompt in chosen for name in prompt.references)
        if absent := [name for name in names if not os.path.isfile(within(root, name))]:
            raise SetupError(
                f"{root} lacks {len(absent):,} of {counted(len(names), 'image')}: {listing(absent)}.\n"
                "`vitruv testbench fetch` downloads the official ones, and --task 4 needs none."
            )
        if odd := [f"{prompt.id} ({prompt.no_regions})" for prompt in prompts if prompt.no_regions]:
            findings.warnings.append(f"There are no `boxes` for sample {listing(odd, 3)}.")

        files = {
            SAMPLES: [json.dumps(lines[prompt.id]) for prompt in chosen],
            PROMPTS: [line["prompt"] for line in lines.values()],
        }
        scoring = f"--task {task}"
        if task == 3:
            scoring += " --portraits DIR"
        if self.poses:
            scoring += f" --poses {self.poses}"
        if without := len(prompts) - len(chosen):
            findings.warnings.append(f"Task 2 leaves out {counted(without, 'sample')} with no `pose_image` or `boxes`.")
            files[MANIFEST] = ["case", *(prompt.id for prompt in chosen)]
            scoring += f" --manifest {self.out / MANIFEST}"
        with writing(self.out):
            for name, content in files.items():
                write_lines(self.out / name, content)
        return (
            f"Wrote {counted(len(chosen), 'sample')} to {self.out / SAMPLES}. Save each image as its `output`, "
            f"all in one folder, and give that to `vitruv score multihuman {scoring}` as --pred."
        )

    def rows(self, protocol: Any, cases: Sequence[Case[Any]], seed: str) -> Iterator[dict[str, Any]]:
        _, lines = self._lines(setting_of(protocol).task)
        return ({"case": case.id, **lines[case.id]} for case in cases)

    def _lines(self, task: int) -> tuple[list[Prompt], dict[str, dict[str, Any]]]:
        (path, root), poses = find_metadata(self.gt), PoseFile(self.poses) if self.poses else None
        prompts = read_prompts(path, task, poses)
        if task == 3:
            require_own_portraits((name for prompt in prompts for name in prompt.people), path)
        lines = {}
        for prompt, plain in zip(prompts, read_prompts(path, TEXT_ONLY), strict=True):
            lines[prompt.id] = line = _line(prompt, plain.text, root.absolute())
            if task == 3:
                line |= {"identifiers": prompt.identifiers, "portraits": prompt.people}
            if poses and prompt.pose_image:
                with suppress(ValueError):  # `no_regions` says why
                    line["keypoints"] = poses.pose_of(prompt.pose_image).as_json()
        return prompts, lines


def _line(prompt: Prompt, plain: str, root: Path) -> dict[str, Any]:
    faces = [str(within(root, name)) for name in prompt.references[: len(prompt.people)]]
    line = {"id": int(prompt.id), "output": f"{prompt.id}.png", "prompt": plain, "people": len(prompt.people)}
    line["references"] = faces
    if faces:
        line["omnigen_prompt"] = prompt.text
    if prompt.pose_image:
        line["pose_image"] = str(within(root, prompt.pose_image))
    if prompt.regions:
        line |= {"boxes": prompt.regions.boxes, "boxes_are_named": prompt.regions.are_named}
    return line
