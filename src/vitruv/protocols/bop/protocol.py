"""The `bop` protocol: average recall of 6D localization, and average precision of 6D detection."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import numpy as np
from pydantic import Field

from vitruv.arrays import Array, Floats, finite_rows, lengths
from vitruv.digest import file_digest, short_digest
from vitruv.errors import BadFileError, SetupError, listing, remedy
from vitruv.formats.images import depth_size, read_depth
from vitruv.formats.validation import AnyCase
from vitruv.harness import (
    OF_METHOD,
    UNSIGNED,
    Case,
    Example,
    Grouping,
    Metric,
    Options,
    Protocol,
    Record,
    Result,
    SeedScores,
    Trial,
)
from vitruv.harness.panels import Panel
from vitruv.metrics.slips import Probe, points_probe, rotations_probe
from vitruv.protocols.bop import dataset
from vitruv.protocols.bop.catalogue import ABOUT, DETECTION, LOCALIZATION, SHARED
from vitruv.protocols.bop.dataset import Image, Model, Truth
from vitruv.protocols.bop.detection import counted_instances, score_detections, score_image
from vitruv.protocols.bop.errors import Scene
from vitruv.protocols.bop.example import write_bop_example
from vitruv.protocols.bop.layout import Estimates, FileForEachCase, ResultLines, results_of
from vitruv.protocols.bop.localization import score_objects, score_target
from vitruv.protocols.bop.preview import panels
from vitruv.protocols.bop.results import Key, case_name, result_file
from vitruv.protocols.bop.splits import Split, folder_name, split_for_arrays, split_of

REPAIR = "Download the dataset's base, models and test archives again, into one folder."
SMALLEST_DIAMETER = 2.0
FEWEST_SCENES = 3
"""With fewer, an interval over scenes says nothing, and detection takes each image as a cluster."""


class BopOptions(Options):
    task: Annotated[Literal["localization", "detection"], AnyCase, UNSIGNED] = Field(
        "localization", description="In detection, a method is not told which objects an image has."
    )
    dataset: Annotated[str | None, UNSIGNED] = Field(
        None, pattern=r"^\w[\w -]*$", description="Such as lmo or tless, if the name of --pred does not say."
    )
    split: Annotated[str | None, UNSIGNED] = Field(
        None, pattern=r"^\w[\w-]*$", description="Such as val or test_kinect, likewise. Default: test."
    )
    no_adi: Annotated[bool, OF_METHOD] = Field(
        False, description="Save time by leaving out ADI (ADD-S), which BOP's own figures do not need."
    )


class Bop(Protocol[BopOptions, Truth]):
    name = "bop"
    version = 1
    title = "6D localization and detection of rigid objects, under the rules of the BOP Challenge"
    layout = """\
GT/test_targets_bop19.json               the schedule; detection takes test_targets_bop24.json, if there is one
GT/models_eval/                          obj_000001.ply, ... and models_info.json
GT/<split>/<scene>/                      scene_gt.json, scene_gt_info.json, scene_camera.json and depth/"""
    layouts = (ResultLines(), FileForEachCase())
    catalogue = (*LOCALIZATION, *DETECTION, *SHARED)
    options_type = BopOptions
    about = ABOUT
    example = Example(write_bop_example)

    def schedule(self) -> Sequence[Case[Truth]]:
        self._settle_split()
        # A case takes milliseconds, but most of them are in kernels that release the GIL.
        self.context.workers = replace(self.context.workers, patience=0)
        self.findings.details |= {"task": self.options.task, "dataset": self._split.dataset}
        cases = self._images() if self._detects else self._targets()
        if cases:
            signed = {"split": quote("-".join(self._split)), "models": short_digest(self._models)}
            self.findings.signature |= signed | {"width": str(self._size[0])}
        return cases

    def metrics(self, cases: Sequence[Case[Truth]]) -> Sequence[Metric]:
        return (*(DETECTION if self._detects else LOCALIZATION), *SHARED)

    def extract(self, trials: Sequence[Trial[Truth]]) -> Sequence[Record]:
        depth_of = lru_cache(1)(read_depth)  # an image's targets follow each other
        records = []
        for trial in trials:
            truth, estimates = trial.case.truth, trial.prediction
            poses, record = estimates.poses[finite_rows(estimates.poses)], Record()
            if isinstance(truth, Image):
                record = score_image(truth, self._scenes(truth), estimates)
            elif len(poses):
                with remedy(REPAIR):
                    record = score_target(self._scene(truth, depth_of), poses, with_adi=not self.options.no_adi)
            if len(poses):
                record.facts["distance"] = math.hypot(*poses[0, :, 3])
            if trial.is_probed:
                record.probes = _probes(truth, estimates)
            records.append(record)
        return records

    def score_seed(self, results: Sequence[Result[Any]]) -> SeedScores:
        scores = score_detections(results) if self._detects else score_objects(results)
        lines = results_of(self, results[0].seed)
        if lines and isinstance(time := lines.time_per_image(), float):
            scores.figures["time_per_image"] = time
        distances = [result.record.facts["distance"] for result in results if "distance" in result.record.facts]
        true = lengths(np.concatenate([result.case.truth.poses[..., 3] for result in results]))
        if distances and np.median(distances) < 0.01 * np.median(true):
            scores.doubts.append("The translations are under 1% of the true ones. They should be millimetres.")
        return scores

    def preview(self, trial: Trial[Truth], record: Record) -> Sequence[Panel]:
        if trial.prediction is None:
            return ()
        truth, (poses, _, objects) = trial.case.truth, trial.prediction
        scenes = self._scenes(truth) if isinstance(truth, Image) else {truth.key[2]: self._scene(truth, read_depth)}
        return panels([(scene, poses[objects == obj]) for obj, scene in scenes.items()], self.context.detail)

    @property
    def _detects(self) -> bool:
        return self.options.task == "detection"

    def _targets(self) -> list[Case[Truth]]:
        counts = dataset.read_targets(self.options.gt)
        keys = self._wanted(sorted(counts))
        images = self._read_images(dict.fromkeys(key[:2] for key in keys))
        self._read_models(key[2] for key in keys)
        if self.findings.problems or not keys:
            return []
        with remedy(f"{REPAIR} The targets must be those of this split."):
            truths = [images[key[:2]].target(key[2], counts[key]) for key in keys]
        self._check_depth(truths)
        if self.options.no_adi:
            needing = (metric.name for metric in LOCALIZATION if {"ad", "adi"} & set(metric.name.split("_")))
            self.findings.unavailable |= dict.fromkeys(needing, "--no-adi leaves out ADI")
        if self._split.dataset == "ycbv":
            self.findings.warnings.append(
                "PoseCNN's own frames and model points differ from BOP's, so its AUCs do not compare with these."
            )
        return [Case(case_name(truth.key), truth, f"{truth.key[2]:06d}", size=len(truth.poses)) for truth in truths]

    def _images(self) -> list[Case[Truth]]:
        images = list(self._read_images(self._wanted(dataset.read_detection_targets(self.options.gt))).values())
        self._read_models(obj for image in images for obj in image.objects[counted_instances(image)].tolist())
        if self.findings.problems or not images:
            return []
        if not self._models:
            raise SetupError(f"No scheduled image of {self.options.gt} has an instance that is at least 10% visible.")
        self._has_depth, self._size = False, self._split.size or self._found_size(images[0])
        self.findings.signature["task"] = "detection"
        by_scene = len({image.key[0] for image in images}) >= FEWEST_SCENES
        nouns = {"case_noun": "image", "cluster_noun": "scene" if by_scene else "image"}
        # An image has several objects, so it is in no group, and only the average precisions have rows by object.
        self.about = replace(ABOUT, **nouns, grouping=Grouping("object"))  # type: ignore[misc, arg-type]
        return [
            Case(
                case_name(image.key),
                image,
                case_name(image.key[:1] if by_scene else image.key),
                sizes={"detection_recall": int(counted_instances(image).sum())},
            )
            for image in images
        ]

    def _wanted(self, keys: Iterable[Key]) -> list[Key]:
        wanted = self.context.wanted
        return [key for key in keys if wanted is None or case_name(key) in wanted]

    def _read_images(self, keys: Iterable[Key]) -> dict[Key, Image]:
        folder = dataset.split_folder(self.options.gt, self._split)
        by_scene, images = defaultdict(list), dict[Key, Image]()
        for position, key in enumerate(keys):
            by_scene[key[0]].append((position, key))
        for scene, own in by_scene.items():
            with self.findings.gathering(), remedy(f"{REPAIR} The targets must be those of this split."):
                images |= dataset.read_scene(folder / f"{scene:06d}", own, self._split.depth_suffix)
        return images

    def _read_models(self, objects: Iterable[int]) -> None:
        self._models: dict[int, Model] = {}
        for obj in sorted(set(objects)):
            with self.findings.gathering(), remedy(REPAIR):
                self._models[obj] = dataset.read_model(self.options.gt, self._split.dataset, obj)
        if self._models and max(model.diameter for model in self._models.values()) < SMALLEST_DIAMETER:
            raise SetupError(
                f"No model of {self.options.gt} has a diameter of {SMALLEST_DIAMETER:g} or more, so they seem to be in "
                "metres.\nSeveral of BOP's thresholds are millimetres. Rescale the models, diameters and poses."
            )

    def _scene(self, truth: Truth, read: Callable[[Path, float], Array]) -> Scene:
        depth = read(truth.depth, truth.depth_scale) if self._has_depth and truth.depth_scale else None
        return Scene(self._models[truth.key[2]], truth, self._size, depth, self._split.delta)

    def _scenes(self, image: Image) -> dict[int, Scene]:
        counts = Counter(obj for obj in image.objects.tolist() if obj in self._models)
        return {obj: self._scene(image.target(obj, count), read_depth) for obj, count in counts.items()}

    def _settle_split(self) -> None:
        options = self.options
        splits = [
            split_of(path, options.dataset, options.split)
            if path
            else split_for_arrays(options.gt, options.dataset, options.split)
            for path in [result_file(given) for given in options.pred] or [None]
        ]
        if len(set(splits)) > 1:
            places = listing(options.pred)
            raise SetupError(f"{places} are for different splits, but seeds share one. Score them apart.")
        self._split = splits[0]
        name, by_folder = self._split.dataset, Split.of(folder_name(options.gt), "")
        if by_folder.is_known and by_folder.dataset != name:
            self.findings.warnings.append(f"--gt is named {by_folder.dataset}, but is scored by the rules of {name}.")
        if not self._split.is_known and not self._detects:
            self.findings.notes.append(
                f"BOP's 2019 rules have no dataset `{name}`, so VSD's delta is 15 mm, and `recall_ad` takes ADI "
                "for the objects that declare a symmetry."
            )

    def _found_size(self, truth: Truth) -> tuple[int, int]:
        with remedy(REPAIR):
            return (
                depth_size(truth.depth) if os.path.isdir(truth.depth.parent) else dataset.declared_size(self.options.gt)
            )

    def _check_depth(self, truths: Sequence[Truth]) -> None:
        """Settle the image size, and see that every depth image is whole, unless the dataset has none."""
        scales = {truth.depth: truth.depth_scale for truth in truths}
        self._has_depth = any(os.path.isdir(folder) for folder in {path.parent for path in scales})
        self._size = self._split.size or self._found_size(truths[0])
        if not self._has_depth:
            self.findings.unavailable |= dict.fromkeys(("ar", "ar_vsd"), "the dataset has no depth folder")
            return
        with remedy(REPAIR):

            def check(path: Path) -> str | None:
                if scales[path] is None:
                    raise BadFileError(path.parents[1] / "scene_camera.json", f"image {path.stem} has no `depth_scale`")
                if (size := depth_size(path)) != self._size:
                    raise BadFileError(path, f"it is {size[0]} x {size[1]}, not {self._size[0]} x {self._size[1]}")
                return file_digest(path)

            hashes = self.context.workers.each(check, list(scales), "Reading the depth images", 16)
        self.findings.signature["depth"] = short_digest(list(hashes.values()))


def _probes(truth: Truth, estimates: Estimates) -> tuple[Probe, ...]:
    """Of the best estimate, against the nearest instance of its object."""
    objects = truth.objects if isinstance(truth, Image) else np.full(len(truth.poses), truth.key[2])
    for pred, obj, is_finite in zip(estimates.poses, estimates.objects, finite_rows(estimates.poses), strict=True):
        own: Floats = truth.poses[objects == obj]
        if is_finite and len(own):
            gt = own[lengths(own[..., 3] - pred[:, 3]).argmin()]
            shifts = points_probe("the translations", pred[:, 3], gt[:, 3], unit="mm", is_sequence=False)
            shifts.slips.pop("it were in metres", None)  # the median of all translations shows that
            return rotations_probe("the rotations", pred[:, :3], gt[:, :3]), shifts
    return ()
