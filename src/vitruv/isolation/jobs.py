"""What is to be generated and where it goes, all checked before any model loads."""

import random
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from vitruv.arrays import Bools
from vitruv.bench import Prompt, find_metadata, read_prompts, require_own_portraits, tag, tagged
from vitruv.digest import digest
from vitruv.errors import BadFileError, SetupError, counted, listing, quoted
from vitruv.formats.files import within
from vitruv.formats.images import read_image
from vitruv.formats.poses import Pose, read_poses
from vitruv.isolation.options import GenerateOptions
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
    regions: Pose | list[Bools | None] | None = None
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
            read_image(path, upright=True)
        except BadFileError as error:
            broken.append(error)
    if broken:
        advice = "\n`vitruv testbench` fetches the official faces and draws poses." if options.gt else ""
        raise SetupError(f"{counted(len(broken), 'input image')} cannot be read: {listing(broken, 10)}{advice}")
    if options.poses:
        poses = read_poses(options.poses)
        jobs = [job if job.obstacle else _posed(job, poses) for job in jobs]
        if all(job.obstacle for job in jobs):
            raise SetupError(
                f"--poses {options.poses} fits no sample. Sample {jobs[0].id}: {jobs[0].obstacle}.\n"
                "Correct it, or leave --poses out to have the regions found."
            )
    return jobs


def _of_bench(options: GenerateOptions, gt: Path) -> list[Job]:
    path, root = find_metadata(gt)
    prompts, out, jobs = read_prompts(path, options.task), options.out, []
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
                obstacle="it has no `pose_image`" if options.task == 2 and not prompt.pose_image else "",
            )
        )
    return jobs


def _of_prompt(options: GenerateOptions) -> Job:
    text, out, people = options.prompt or "", options.out, len(options.faces or options.subjects)
    pose = [options.pose_image] if options.pose_image else []
    portraits = tuple(out.with_suffix(f".portrait-{index + 1}.png") for index in range(len(options.subjects)))
    given = [read_image(path, upright=True) for path in options.masks] or options.boxes
    try:
        masks = pixel_masks(given, options.height or 0, options.width or 0)
    except ValueError as error:
        raise SetupError(f"{'--boxes' if options.boxes else '--masks'}: {error}.") from None
    for path, mask in zip(options.masks, masks, strict=False):
        if mask.all():
            raise BadFileError(path, "it is of one colour. Draw the region in white on black, without transparency")
    return Job(
        out.stem,
        options.seed,
        tagged(text, people, pose=bool(pose)) if options.faces else text,
        people,
        images=(*options.faces, *pose),
        portraits=tuple(options.subjects),
        keywords=tuple(options.keywords or ["person"] * len(options.subjects)),
        places=Places(out, out.with_suffix(".record.json"), out.with_suffix(".regions.png"), portraits),
        regions=[*masks, *[None] * len(pose)] if given else None,
    )


def _invented(prompt: Prompt) -> tuple[str, ...]:
    """Portraits share their noise, so only their prompts can make them different people."""
    chance = random.Random(prompt.id)
    age, hair, clothes = (sorted(kind, key=lambda _: chance.random()) for kind in TRAITS)
    return tuple(
        PORTRAIT.format(word, *(kind[index % len(kind)] for kind in (age, hair, clothes)))
        for index, word in enumerate(prompt.identifiers)
    )


def _posed(job: Job, poses: Mapping[str, list[Pose]]) -> Job:
    """With its pose's heads as regions. An odd pose costs this sample alone."""
    if len(job.images) > job.people:
        picture = job.images[-1]
        name, found = picture.stem, poses.get(picture.stem) or poses.get(picture.name) or []
        start, _, number = picture.stem.rpartition(".")
        if not found and number.isdecimal():  # one of a list, as `vitruv testbench` draws them
            found = (poses.get(start) or poses.get(start + picture.suffix) or [])[int(number) - 1 : int(number)]
    else:
        name, found = job.id, [pose for each in poses.values() for pose in each]
    if len(found) != 1:
        return replace(job, obstacle=f"--poses should have one pose for {quoted(name)}, and has {len(found)}")
    if (heads := len(found[0].head_boxes())) != job.people:
        problem = f"the pose {quoted(name)} has {counted(heads, 'head')}, and sample {job.id}"
        return replace(job, obstacle=f"{problem} {counted(job.people, 'face')}")
    return replace(job, regions=found[0])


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
    if options.task == 3:
        arguments += ["--portraits", options.out / PORTRAITS]
    return f"vitruv score multihuman {shlex.join(map(str, arguments))}"
