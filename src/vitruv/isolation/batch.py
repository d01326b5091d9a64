"""Running jobs into a folder that several processes may share, and that any of them can continue."""

import io
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from vitruv.digest import digest, file_digest, short_digest
from vitruv.errors import BadFileError, IncompleteError, SetupError, counted, listing, remedy
from vitruv.formats.destinations import user_path, writing
from vitruv.formats.files import entries, files_below
from vitruv.formats.images import Pixels, fixed_decoder_settings
from vitruv.formats.text import read_json, read_toml
from vitruv.formats.writing import write_whole
from vitruv.harness.contract.settings import MethodInfo, flag
from vitruv.harness.contract.workers import Progress, no_progress
from vitruv.isolation.jobs import RECORDS, Job, plan_jobs
from vitruv.isolation.options import OF_ONE_IMAGE, OMNIGEN, GenerateOptions
from vitruv.models.extras import needing

if TYPE_CHECKING:
    from vitruv.isolation.methods import Generator, Made

METHOD = "method.toml"
NOT_SETTINGS = {"out", "gt", "samples", "prompt", "save_regions", "no_cache", "device", "offload", *OF_ONE_IMAGE}
MODELS = ("model", "lora", "segmenter", "finder", "detector", "embedder")
MOST_FAILURES_IN_A_ROW = 10
"""More mean a fault of the model or the GPU, not of the samples."""
ADVICE = "--out names a new or empty folder, or one that `vitruv generate` is to continue."


@dataclass
class Outcome:
    made: int = 0
    reused: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    """The reasons, by id."""
    unisolated: list[str] = field(default_factory=list)
    """The ids of the images in which someone has no region."""

    def note(self, record: Mapping[str, Any]) -> None:
        if record["status"] != "ok":
            self.failed[record["id"]] = record["reason"]
        elif record.get("unisolated"):
            self.unisolated.append(record["id"])


def generate_images(options: GenerateOptions, progress: Progress = no_progress) -> Outcome:
    with fixed_decoder_settings():
        jobs = plan_jobs(options)
        _require_own(options, jobs[0])
        with needing("generate", "Generating images"):
            from vitruv.isolation.methods import Generator
        generator = Generator(options)
        settings = _settings(generator.options, generator.dtype)
        _require_same(options, settings)

        outcome, pending = Outcome(), []
        for job in jobs:
            if record := _finished(job, fingerprint := digest(settings, job), options.save_regions):
                outcome.reused += 1
                outcome.note(record)
            else:
                pending.append((job, fingerprint))
        if pending:
            generator.load()
            _run(pending, generator, options, settings, outcome, progress)
    if not outcome.made + outcome.reused:
        last, reason = list(outcome.failed.items())[-1]
        raise SetupError(f"Nothing was generated in {counted(len(outcome.failed), 'attempt')}. Sample {last}: {reason}")
    return outcome


def _run(
    pending: Sequence[tuple[Job, str]],
    generator: "Generator",
    options: GenerateOptions,
    settings: Mapping[str, Any],
    outcome: Outcome,
    progress: Progress,
) -> None:
    crashes = 0
    with progress("Generating", len(pending)) as advance:
        for job, fingerprint in pending:
            places, is_retry, made = job.places, os.path.lexists(job.places.record), _attempt(job, generator)
            _require_same(options, settings)  # another process may have begun meanwhile
            # From here on the old image is gone, so that what other inputs gave is never scored.
            record = {"id": job.id, "seed": job.seed, "prompt": job.prompt, "fingerprint": fingerprint}
            _write_record(places.record, record | {"status": "writing"})
            with writing(places.image.parent):
                for path in (places.image, places.regions, *places.portraits):
                    path.unlink(missing_ok=True)
            if isinstance(made, str):
                record |= {"status": "failed", "reason": made}
            else:
                _declare(options, settings)
                record |= _save(job, made, options.save_regions)
            _write_record(places.record, record)
            outcome.made += record["status"] == "ok"
            outcome.note(record)
            advance(1)
            # Retries do not count, or samples that always fail would bar the way to those after them.
            if not isinstance(made, str):
                crashes = 0
            elif not is_retry and not job.obstacle:
                crashes += 1
            if crashes == MOST_FAILURES_IN_A_ROW:
                if outcome.made + outcome.reused:
                    raise IncompleteError(f"{crashes} samples in a row failed. Sample {job.id}: {made}")
                return


def _attempt(job: Job, generator: "Generator") -> "Made | str":
    """What was made, or why nothing was."""
    try:
        return job.obstacle or generator(job)
    except (IncompleteError, MemoryError):
        raise
    except Exception as error:  # a model can raise anything, and one sample must not cost the others
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def _save(job: Job, made: "Made", save_regions: bool) -> dict[str, Any]:
    facts = dict(made.facts)
    if made.regions is not None:
        facts["unisolated"] = [index for index, region in enumerate(made.regions) if not region.any()]
        if save_regions:
            _write_image(job.places.regions, made.picture())
    for path, pixels in (*zip(job.places.portraits, made.portraits, strict=True), (job.places.image, made.image)):
        _write_image(path, pixels)
    return {"status": "ok", "outputs": _outputs(job), **facts}


def _outputs(job: Job) -> list[str | None]:
    return [file_digest(path) for path in (job.places.image, *job.places.portraits)]


def _finished(job: Job, fingerprint: str, save_regions: bool) -> dict[str, Any] | None:
    """Its record, if what it made from these very inputs is still there."""
    record = _read_record(job.places.record)
    is_current = record.get("fingerprint") == fingerprint and record.get("outputs") == _outputs(job)
    return record if is_current and (not save_regions or os.path.isfile(job.places.regions)) else None


def _settings(options: GenerateOptions, dtype: str) -> dict[str, Any]:
    """All that decides the images apart from the samples. A local model counts by its content, not its path."""
    settings = {name: value for name, value in options if name not in NOT_SETTINGS and value is not None}
    for name in settings.keys() & MODELS:
        if os.path.isdir(path := Path(settings[name])):
            files = {"/".join(parts): path.joinpath(*parts) for parts in files_below(path)}
            settings[name] = f"sha256:{short_digest(files)}"
        elif isinstance(settings[name], Path) or os.path.isfile(path):
            settings[name] = f"sha256:{(file_digest(path) or '')[:12]}"
    if (options.is_implicit or options.method == "mh-ir-diffusion") and not options.uses_segmenter:
        settings["segmenter"] = "none, with head-shaped regions"
    if options.method in OMNIGEN:  # images from other token ids must not be mixed in
        settings["tokenizer"] = "tokenizer.json"
    return settings | {"poses": bool(options.poses), "dtype": dtype}


def _require_own(options: GenerateOptions, first: Job) -> None:
    """Nothing is overwritten that `generate` did not write."""
    out = user_path(options.out)
    folder = out.absolute() if options.gt else out.absolute().parent
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):
        raise SetupError(f"--out {out}: {nearest} is not a folder that can be written to.")
    if options.gt:
        # One listing decides, as another process may be filling the folder just now.
        with remedy(ADVICE):
            names = [entry.name for entry in entries(out)] if os.path.lexists(out) else []
            if names and (RECORDS not in names or (METHOD not in names and len(names) > 1)):
                raise BadFileError(out, f"it already holds {listing(names)}")
        return
    places, inputs = first.places, set(map(os.path.realpath, (*first.images, *options.masks)))
    record = _read_record(places.record)
    is_own = record.get("status") == "writing" or file_digest(places.image) in record.get("outputs", ())
    for path in filter(os.path.lexists, (places.image, places.regions, *places.portraits)):
        if not (is_own if path == places.image else record) or os.path.realpath(path) in inputs:
            raise SetupError(f"{path} is an input, or was not written by `vitruv generate`. Give --out another name.")


def _require_same(options: GenerateOptions, settings: Mapping[str, Any]) -> None:
    if not options.gt or not os.path.lexists(options.out / METHOD):
        return
    before = read_toml(options.out / METHOD, MethodInfo).settings
    if changed := [name for name in before | dict(settings) if before.get(name) != settings.get(name)]:
        if "tokenizer" in changed and before.get("method") == options.method:
            raise SetupError(f"{options.out} was generated with token ids that are not OmniGen's. Use another --out.")
        then = listing(f"{flag(name)} was {before.get(name)} and is {settings.get(name)}" for name in changed)
        raise SetupError(
            f"{options.out} was generated with other settings: {then}. Repeat those, or use another --out."
        )


def _declare(options: GenerateOptions, settings: Mapping[str, Any]) -> None:
    """With the first image, so that a run that made none binds nobody. The scorer reads this file too."""
    if options.gt and not os.path.lexists(options.out / METHOD):
        lines = ['source = "reproduction"', "", "[settings]"]
        lines += [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in settings.items()]
        _write(options.out / METHOD, "".join(f"{line}\n" for line in lines).encode())


def _read_record(path: Path) -> dict[str, Any]:
    """Empty if there is none, or it is damaged."""
    with suppress(BadFileError):
        if isinstance(record := read_json(path), dict):
            return record
    return {}


def _write_record(path: Path, record: Mapping[str, Any]) -> None:
    _write(path, f"{json.dumps(record, indent=1)}\n".encode())


def _write_image(path: Path, pixels: Pixels) -> None:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG" if path.suffix.lower() in (".jpg", ".jpeg") else "PNG", quality=95)
    _write(path, stream.getvalue())


def _write(path: Path, content: bytes) -> None:
    with writing(path.parent):
        write_whole(path, content)
