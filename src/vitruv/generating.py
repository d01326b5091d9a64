"""The functions behind `vitruv generate` and `vitruv testbench`. Importing them loads no torch."""

from typing import Any

from vitruv.errors import SetupError, quoted, suggestion
from vitruv.harness.contract.workers import Workers, usable_cores
from vitruv.isolation import batch
from vitruv.isolation.options import GenerateOptions
from vitruv.report.progress import show_progress
from vitruv.testbench.build import Build
from vitruv.testbench.faces import Faces
from vitruv.testbench.fetch import Fetch
from vitruv.testbench.poses import AddPoses, Draw
from vitruv.testbench.proposals import WriteTemplates
from vitruv.testbench.step import Outcome, Step

STEPS: dict[str, type[Step]] = {
    "fetch": Fetch,
    "faces": Faces,
    "templates": WriteTemplates,
    "build": Build,
    "poses": AddPoses,
    "draw": Draw,
}


def generate(**options: Any) -> batch.Outcome:
    """Generate a bench's images, or one image, as `vitruv generate` does. `options` are its flags as keywords.

    The result counts the images that were `made` and `reused`. `failed` has the reason of each sample that has no
    image, and `unisolated` the ids of the images in which someone got no region.
    """
    return batch.generate_images(GenerateOptions.parse("generate", options, str), show_progress)


def run_testbench(step: str, /, **options: Any) -> Outcome:
    """Run one step of `vitruv testbench`, such as `build`. `options` are its flags as keywords.

    The result has a `summary` and `warnings`. `incomplete` says what is left for the same call to finish.
    """
    if step not in STEPS:
        raise SetupError(f"There is no testbench step {quoted(step)}. {suggestion(step, STEPS)}")
    return STEPS[step].parse(f"testbench {step}", options, str).run(Workers(usable_cores(), show_progress))
