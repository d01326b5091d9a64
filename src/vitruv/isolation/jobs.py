"""What is to be generated and where it goes, all checked before any model loads."""

import random
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vitruv.arrays import Bools
from vitruv.bench import PoseFile, Prompt, find_metadata, read_prompts, require_own_portraits, tag, tagged
from vitruv.digest import digest
from vitruv.errors import BadFileError, SetupError, counted, listing
from vitruv.formats.files import within
from vitruv.formats.images import read_image
from vitruv.formats.poses import HeadBox, Pose, read_poses
from vitruv.isolation.options import ISOLATING, GenerateOptions
from vitruv.isolation.regions import pixel_masks

RECORDS, REGIONS, PORTRAITS = "records", "regions", "portraits"
TRAITS = (
    ("twenties", "thirties", "forties", "fifties", "sixties"),
    ("short black hair", "curly brown hair", "long grey hair", "wavy red hair", "straight blond hair", "braided hair"),
    ("a red sweater", "a blue jacket", "a green shirt", "a yellow coat", "a white T-shirt", "a black suit", "a scarf"),
)
PORTRAIT = "A portrait photograph of one {} in their {}, with {}, wearing {}, facing the camera."


@dataclass(frozen=True)
class Places:
    image: Path
    record: Path
    regions: Path
    portraits: tuple[Path, ...]


@dataclass(frozen=True)
class Job:
    """Its digest stands for all that it gives the model, with the content of the files."""

    id: str
    seed: int
    prompt: str
    people: int
    images: tuple[Path, ...]
    """The faces, and then any pose."""
    portraits: tuple[str, ...]
    keywords: tuple[str, ...]
    places: Places = field(compare=False)
    regions: Pose | Sequence[Bools | HeadBox | None] | None = None
    obstacle: str = ""
    """Why it cannot be generated, if so."""


def plan_jobs(options: GenerateOptions) -> list[Job]:
    jobs = _of_bench(options, options.gt) if options.gt else [_of_prompt(options)]
    if twins := [job.id for job in jobs if len(set(job.portraits)) < len(job.portraits)]:
        where = f"`portrait_prompts` of sample {listing(twins)}" if options.gt else "--subjects"
        raise SetupError(f"{where}: two are the same. Portraits share their noise, so give each a prompt of its own.")
    broken = []
    for path in dict.fromkeys(path for job in jobs for path in job.images):
        try:
            read_image(path)
        except BadFileError as error:
            broken.append(error)
    if broken:
        advice = "\n`vitruv testbench` fetches the official faces and draws poses." if options.gt else ""
        raise SetupError(f"{counted(len(broken), 'input image')} cannot be read: {listing(broken, 10)}{advice}")
    return jobs


def _of_bench(options: GenerateOptions, gt: Path) -> list[Job]:
    path, root = find_metadata(gt)
    prompts = read_prompts(path, options.task, PoseFile(options.poses) if options.poses else None)
    out, jobs = options.out, []
    if not prompts:
        raise BadFileError(path, "it has no samples")
    if not prompts[options.ids]:
        raise SetupError(f"--samples {options.samples} picks nothing of the {len(prompts):,} in {path}.")
    if options.task == 3:
        require_own_portraits((name for prompt in prompts for name in prompt.people), path)
    for prompt in prompts[options.ids]:
        seed = options.seed if options.same_noise else int(digest(options.seed, prompt.id)[:12], 16)
        people = prompt.people if options.task == 3 else ()
        files = (f"{prompt.id}.png", f"{RECORDS}/{prompt.id}.json", f"{REGIONS}/{prompt.id}.png")
        image, record, regions = (out / name for name in files)
        jobs.append(
            Job(
                prompt.id,
                seed,
                prompt.text,
                len(prompt.people),
                images=tuple(within(root, name) for name in prompt.references),
                portraits=(prompt.portrait_prompts or _invented(prompt)) if people else (),
                keywords=prompt.identifiers if people else (),
                places=Places(image, record, regions, tuple(out / PORTRAITS / name for name in people)),
                regions=_boxes(prompt, options),
                obstacle=_obstacle(prompt, options),
            )
        )
    if all(job.obstacle for job in jobs):
        raise SetupError(f"No sample of {path} can be generated. Sample {jobs[0].id}: {jobs[0].obstacle}.")
    return jobs


def _boxes(prompt: Prompt, options: GenerateOptions) -> list[HeadBox | None] | None:
    """Task 2's regions in pixels. They are the ones by which the score judges where the faces are."""
    if prompt.regions is None or options.method not in ISOLATING:
        return None
    width, height = options.width or 0, options.height or 0
    boxes: list[HeadBox | None] = [
        (left * width, top * height, right * width, bottom * height)
        for left, top, right, bottom in prompt.regions.boxes
    ]
    return [*boxes, None] if prompt.pose_image else boxes


def _obstacle(prompt: Prompt, options: GenerateOptions) -> str:
    if prompt.no_regions and options.method in ISOLATING:
        return prompt.no_regions
    if options.task == 2 and not prompt.pose_image and not prompt.regions:
        return "it has no `pose_image` and no `boxes`"
    return ""


def _of_prompt(options: GenerateOptions) -> Job:
    text, out, people = options.prompt or "", options.out, len(options.faces or options.subjects)
    pose = [options.pose_image] if options.pose_image else []
    portraits = tuple(out.with_suffix(f".portrait-{index + 1}.png") for index in range(len(options.subjects)))
    given = [read_image(path) for path in options.masks] or options.boxes
    try:
        masks = pixel_masks(given, options.height or 0, options.width or 0)
    except ValueError as error:
        raise SetupError(f"{'--boxes' if options.boxes else '--masks'}: {error}.") from None
    for path, mask in zip(options.masks, masks, strict=False):
        if mask.all():
            raise BadFileError(path, "it is of one colour. Draw the region in white on black, without transparency")
    regions: Pose | list[Bools | None] | None = None
    if options.poses:
        regions = _pose(options.poses, options.pose_image, people)
    elif given:
        regions = [*masks, *[None] * len(pose)]
    return Job(
        out.stem,
        options.seed,
        tagged(text, people, pose=bool(pose)) if options.faces else text,
        people,
        images=(*options.faces, *pose),
        portraits=tuple(options.subjects),
        keywords=tuple(options.keywords or ["person"] * len(options.subjects)),
        places=Places(out, out.with_suffix(".record.json"), out.with_suffix(".regions.png"), portraits),
        regions=regions,
    )


def _invented(prompt: Prompt) -> tuple[str, ...]:
    """Portraits share their noise, so only their prompts can make them different people."""
    chance = random.Random(prompt.id)
    age, hair, clothes = (sorted(kind, key=lambda _: chance.random()) for kind in TRAITS)
    return tuple(
        PORTRAIT.format(word, *(kind[index % len(kind)] for kind in (age, hair, clothes)))
        for index, word in enumerate(prompt.identifiers)
    )


def _pose(path: Path, picture: Path | None, people: int) -> Pose:
    """For one prompt: the pose that the picture shows, or else the file's only one."""
    if picture:
        try:
            found = [PoseFile(path).pose_of(picture.name)]
        except ValueError as error:
            raise BadFileError(path, str(error)) from None
    else:
        found = [pose for each in read_poses(path).values() for pose in each]
    if len(found) != 1:
        raise BadFileError(path, f"it has {len(found)} poses. Keep one, or pick one by its name with --pose-image")
    if (heads := len(found[0].head_boxes())) != people:
        raise BadFileError(
            path,
            f"the pose has {counted(heads, 'head')} for {people} --faces. "
            "Correct it, or leave --poses out to have the regions found",
        )
    return found[0]


def in_words(job: Job, noun: str) -> str:
    """The prompt for a model that has no tags, and calls its inputs "image 1" or "Picture 1"."""
    text = job.prompt
    for number in range(1, len(job.images) + 1):
        is_person = number <= job.people
        text = text.replace(tag(number), f"the person in {noun} {number}" if is_person else f"{noun} {number}")
    return text


def scoring_command(options: GenerateOptions) -> str:
    """What scores the images of a bench."""
    arguments = ["--gt", options.gt, "--pred", options.out, "--task", options.task]
    if options.poses:
        arguments += ["--poses", options.poses]
    if options.task == 3:
        arguments += ["--portraits", options.out / PORTRAITS]
    return f"vitruv score multihuman {shlex.join(map(str, arguments))}"
