"""The methods of `vitruv generate`: each turns a job into pixels."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from PIL import Image

from vitruv.arrays import Bools
from vitruv.formats.images import Pixels, read_image
from vitruv.isolation.checkpoints import call_arguments, load_pipeline, read_index, supported_dtype, with_model_defaults
from vitruv.isolation.explicit import cache_prefix, isolate
from vitruv.isolation.implicit import isolate_implicitly
from vitruv.isolation.jobs import Job, in_words
from vitruv.isolation.options import FINDER, IR, OMNIGEN, REFERENCES, SEGMENTER, GenerateOptions
from vitruv.isolation.patching import forked_randomness
from vitruv.isolation.pictures import draw_regions, to_pixels
from vitruv.isolation.pipelines import QWEN
from vitruv.isolation.rehearsal import ir_diffusion
from vitruv.isolation.subjects import match_faces, match_keywords
from vitruv.isolation.vision import Vision
from vitruv.models.torch_runtime import device_faults


@dataclass(frozen=True)
class Made:
    image: Pixels
    portraits: list[Pixels] = field(default_factory=list)
    regions: Bools | None = None
    """One for each person."""
    found_in: Pixels | None = None
    """The preview or rehearsal, if the regions come from one."""
    facts: dict[str, Any] = field(default_factory=dict)

    def picture(self) -> Pixels:
        """The regions over the image in which they were found, and beside it over the result."""
        assert self.regions is not None
        panels = [draw_regions(each, self.regions) for each in (self.found_in, self.image) if each is not None]
        return np.hstack(panels)


class Generator:
    def __init__(self, options: GenerateOptions) -> None:
        """Loads no weights yet."""
        self._vision = Vision(
            options.device,
            detector=options.detector,
            embedder=options.embedder,
            segmenter=options.segmenter or SEGMENTER,
            finder=options.finder or FINDER,
        )
        self._device = self._vision.runtime.device
        self.options = with_model_defaults(options)
        self.dtype = options.dtype or supported_dtype(self._device)

    def load(self) -> None:
        options, vision = self.options, self._vision
        read_index(options)
        # The small models come first, so that a fault in one of them shows before the long wait.
        needed = {"mh-ir-diffusion": ["detect", "embed"], "ir-diffusion": ["find"]}.get(options.method, [])
        for network in ["detect"] if options.is_implicit else needed:
            getattr(vision, network)
        self._segment = vision.segment if options.uses_segmenter else None
        pipe = load_pipeline(options, self.dtype)
        pipe.set_progress_bar_config(disable=True if options.gt else None)
        self._call = call_arguments(options, pipe)
        with self._device_faults():
            if options.offload:
                pipe.enable_model_cpu_offload(device=self._device)
            else:
                pipe.to(self._device)
        self._pipe = pipe

    def __call__(self, job: Job) -> Made:
        make = self._text_to_image
        if self.options.method in OMNIGEN:
            make = self._omnigen
        elif self.options.method in REFERENCES:
            make = self._references
        elif self.options.method in IR:
            make = self._ir_diffusion
        with self._device_faults(), forked_randomness(self._device):
            # Or the references' samples would repeat the noise. A CPU's generator reads only a seed's lowest 32 bits.
            torch.manual_seed(job.seed ^ 2**31)
            return make(job)

    def _arguments(self, job: Job) -> dict[str, Any]:
        # Noise that is drawn on the CPU is the same for every GPU.
        return self._call | {
            "prompt": job.prompt,
            "generator": torch.Generator().manual_seed(job.seed),
            "output_type": "np",
        }

    def _stock(self, call: dict[str, Any]) -> Made:
        return Made(to_pixels(self._pipe(**call).images)[0])

    def _text_to_image(self, job: Job) -> Made:
        return self._stock(self._arguments(job))

    def _omnigen(self, job: Job) -> Made:
        call = self._arguments(job) | {"input_images": _pictures(job)}
        if self.options.method == "mh-omnigen":
            return self._isolated(job, call)
        with nullcontext() if self.options.no_cache else cache_prefix(self._pipe):
            return self._stock(call)

    def _references(self, job: Job) -> Made:
        pictures = _pictures(job)
        if longest := self.options.input_size:
            for picture in pictures:
                picture.thumbnail((longest, longest))
        prompt = in_words(job, "Picture" if type(self._pipe).__name__ == QWEN else "image")
        call = self._arguments(job) | {"prompt": prompt, "image": pictures}
        made = self._isolated(job, call) if self.options.method == "mh-references" else self._stock(call)
        return replace(made, facts=made.facts | {"prompt": prompt})

    def _isolated(self, job: Job, call: dict[str, Any]) -> Made:
        options = self.options
        how: dict[str, Any] = {"cache": not options.no_cache, "strict": options.strict}
        if job.regions is not None:
            with isolate(self._pipe, job.regions, **how) as used:
                return replace(self._stock(call), regions=used.regions[: job.people])
        how |= {"references": job.people, "probe_step": options.probe_step, "restart": options.restart}
        result, (found,) = isolate_implicitly(self._pipe, self._vision.detect, self._segment, **how, **call)
        facts = {"faces": len(found.proposals), "affinity": found.affinity.tolist(), "matches": found.matches.tolist()}
        return Made(to_pixels(result)[0], [], found.regions, found.preview, facts)

    def _ir_diffusion(self, job: Job) -> Made:
        if self.options.method == "ir-diffusion":
            match = match_keywords(job.keywords, self._vision.find, self._segment)
        else:
            match = match_faces(self._vision.detect, self._vision.embed, self._segment)
        tries = self.options.tries or 1
        story = ir_diffusion(self._pipe, job.prompt, job.portraits, match, seed=job.seed, tries=tries, **self._call)
        facts = {"portrait_prompts": job.portraits, "tries": story.tries}
        return Made(story.scene, story.portraits, story.masks.targets, story.rehearsal, facts)

    def _device_faults(self) -> AbstractContextManager[None]:
        savings = [] if self.options.offload else ["--offload"]
        if self.options.method in OMNIGEN and not self.options.no_cache:
            savings.append("--no-cache")
        return device_faults(f"It needs less with {' or '.join([*savings, 'a smaller --width and --height'])}.")


def _pictures(job: Job) -> list[Image.Image]:
    return [Image.fromarray(read_image(path)) for path in job.images]
