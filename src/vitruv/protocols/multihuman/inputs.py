"""`vitruv prepare multihuman`: each sample's prompt and references, for any generator or API."""

import json
import os
from pathlib import Path

from pydantic import Field

from vitruv.errors import SetupError, counted, listing
from vitruv.formats.destinations import writing
from vitruv.formats.files import within
from vitruv.formats.writing import write_lines
from vitruv.harness import Inputs
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.workers import Workers
from vitruv.protocols.multihuman.prompts import Prompt, read_prompts
from vitruv.protocols.multihuman.samples import find_metadata, require_own_portraits

SAMPLES, PROMPTS, MANIFEST = "samples.jsonl", "prompts.txt", "manifest.csv"
TEXT_ONLY = 4


class MultiHumanInputs(Inputs):
    task: int = Field(1, ge=1, le=4, description="1; 2 (adds the pose); 3 or 4 (no references). Default: 1.")

    def write(self, workers: Workers, findings: Findings) -> str:
        path, root = find_metadata(self.gt)
        plain = {prompt.id: prompt.text for prompt in read_prompts(path, TEXT_ONLY)}
        prompts = [prompt for prompt in read_prompts(path, self.task) if self.task != 2 or prompt.pose_image]
        if not prompts:
            raise SetupError(f"{path} holds no sample.")
        names = dict.fromkeys(name for prompt in prompts for name in prompt.references)
        if absent := [name for name in names if not os.path.isfile(within(root, name))]:
            raise SetupError(
                f"{root} lacks {len(absent):,} of {counted(len(names), 'image')}: {listing(absent)}.\n"
                "`vitruv testbench fetch` downloads the official ones, and --task 4 needs none."
            )
        if self.task == 3:
            require_own_portraits((name for prompt in prompts for name in prompt.people), path)

        files = {
            SAMPLES: [json.dumps(self._line(prompt, plain[prompt.id], root.absolute())) for prompt in prompts],
            PROMPTS: list(plain.values()),
        }
        scoring = f"--task {self.task}" + " --portraits DIR" * (self.task == 3)
        if without := len(plain) - len(prompts):
            findings.warnings.append(f"Task 2 leaves out {counted(without, 'sample')} with no `pose_image`.")
            files[MANIFEST] = ["case", *(prompt.id for prompt in prompts)]
            scoring += f" --manifest {self.out / MANIFEST}"
        with writing(self.out):
            for name, lines in files.items():
                write_lines(self.out / name, lines)
        return (
            f"Wrote {counted(len(prompts), 'sample')} to {self.out / SAMPLES}. Save each image as its `output`, "
            f"all in one folder, and give that to `vitruv score multihuman {scoring}` as --pred."
        )

    def _line(self, prompt: Prompt, plain: str, root: Path) -> dict[str, object]:
        line: dict[str, object] = {"id": int(prompt.id), "output": f"{prompt.id}.png", "prompt": plain}
        faces = prompt.references[: len(prompt.people)]
        line |= {"people": len(prompt.people), "references": [str(within(root, name)) for name in faces]}
        if faces:
            line["omnigen_prompt"] = prompt.text
        if prompt.pose_image:
            line["pose_image"] = str(within(root, prompt.pose_image))
        if self.task == 3:
            line |= {"identifiers": prompt.identifiers, "portraits": prompt.people}
        return line
