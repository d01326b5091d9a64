"""What a generator is given for each sample: its prompt, and the images that the prompt's tags stand for."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from vitruv.errors import BadFileError, SetupError, counted
from vitruv.formats.text import lower_keys, read_json
from vitruv.formats.validation import validated
from vitruv.protocols.multihuman.regions import PoseFile, Regions
from vitruv.protocols.multihuman.samples import Sample, Text, read_samples

TAG = re.compile(r"<\|image_(\d{1,9})\|>")
POSE_SENTENCE = "Follow the pose in {}."


class _Wording(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True)

    omnigen_prompt: str | None = None
    omnigen_pose_prompt: str | None = None
    pose_image: str | None = None
    identifier: list[Text] | None = None
    portrait_prompts: list[Text] | None = None


@dataclass(frozen=True)
class Prompt:
    """Paths are as the metadata has them, relative to the bench's folder."""

    id: str
    text: str
    """In Tasks 1 and 2, with a tag for each of `references`."""
    people: tuple[str, ...]
    references: tuple[str, ...]
    """In the order of the tags' numbers: the people and, in Task 2, the pose. Tasks 3 and 4 have none."""
    identifiers: tuple[str, ...]
    """A word for each person, such as `woman`."""
    portrait_prompts: tuple[str, ...] = ()
    """Task 3: one for each person, if the bench has them."""
    pose_image: str | None = None
    """Task 2. A sample with neither this nor `regions` is not part of that task."""
    regions: Regions | None = None
    """Task 2: where the faces should be, from the sample's `boxes` or from its pose's heads."""
    no_regions: str = ""
    """Why it has none, where its entry names some."""


def tag(number: int) -> str:
    return f"<img><|image_{number}|></img>"


def tagged(text: str, people: int, *, pose: bool = False) -> str:
    """A prompt with a tag for each person, and for the pose as the last image. Missing kinds of tag are added.

    >>> tagged("A chat.", 1, pose=True)
    'A chat. Person 1 is <img><|image_1|></img>. Follow the pose in <img><|image_2|></img>.'
    """
    if not TAG.search(text):
        text = " ".join([text, *(f"Person {number} is {tag(number)}." for number in range(1, people + 1))])
    if pose and tag(people + 1) not in text:
        text = f"{text} {POSE_SENTENCE.format(tag(people + 1))}"
    return checked(text, people + pose)


def repaired(pose_prompt: str, people: int) -> str:
    """The official pose prompts give the pose the last person's number, though it is one image further on.

    >>> repaired("<img><|image_1|></img> posed as <img><|image_1|></img>", 1)
    '<img><|image_1|></img> posed as <img><|image_2|></img>'
    """
    if pose_prompt.count(tag(people)) > 1 and tag(people + 1) not in pose_prompt:
        before, _, after = pose_prompt.rpartition(tag(people))
        pose_prompt = pose_prompt if TAG.search(after) else f"{before}{tag(people + 1)}{after}"
    return checked(pose_prompt, people + 1)


def checked(text: str, images: int) -> str:
    numbers = {int(number) for number in TAG.findall(text)}
    if missing := [number for number in range(1, images + 1) if tag(number) not in text]:
        raise SetupError(f"the prompt has no {tag(missing[0])}. It needs a tag for each of {counted(images, 'image')}.")
    if extra := numbers - set(range(1, images + 1)):
        raise SetupError(f"the prompt has a tag for image {min(extra)}, and there are images 1 to {images}.")
    return text


def read_prompts(path: Path, task: int, poses: PoseFile | None = None) -> list[Prompt]:
    """Every sample of a metadata file, by id."""
    prompts, problems = [], []
    for case, given in zip(read_samples(path, 0, poses), read_json(path), strict=True):
        try:
            prompts.append(_prompt(case.id, case.truth, given, task))
        except SetupError as error:
            problems += [f"{path}, sample {case.id}: {problem}" for problem in error.problems]
    if problems:
        raise SetupError(*problems)
    if task == 2 and not any(prompt.pose_image or prompt.regions for prompt in prompts):
        raise BadFileError(
            path, "no sample has a `pose_image` or `boxes`, which Task 2 needs. Add them, or use --task 1"
        )
    return prompts


def _prompt(id: str, sample: Sample, given: dict[str, Any], task: int) -> Prompt:
    wording = validated(_Wording, lower_keys(given))
    people, count = sample.people, len(sample.people)
    for key in ("identifier", "portrait_prompts"):
        if (each := getattr(wording, key)) and len(each) != count:
            raise SetupError(f"it has {len(each)} of `{key}` for {count} `people`. Give one each.")
    identifiers = tuple(wording.identifier or ["person"] * count)
    if task > 2:
        return Prompt(id, sample.prompt, people, (), identifiers, tuple(wording.portrait_prompts or ()))
    pose = wording.pose_image.replace("\\", "/") if task == 2 and wording.pose_image else None
    if pose and wording.omnigen_pose_prompt:
        text = repaired(wording.omnigen_pose_prompt, count)
    else:
        text = tagged(wording.omnigen_prompt or sample.prompt, count, pose=bool(pose))
    if task == 1:
        return Prompt(id, text, people, people, identifiers)
    references = (*people, pose) if pose else people
    return Prompt(id, text, people, references, identifiers, (), pose, sample.regions, sample.no_regions)
