"""The seeds under `--pred`. Motion papers call each a run, and so do its folder and the messages."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from vitruv.errors import BadFileError, counted, listing
from vitruv.formats.files import entries, storable
from vitruv.harness import Findings

PUBLISHED_RUNS = 20


def places_by_pred(protocol: Any) -> list[dict[str, Path]]:
    """For each `--pred`, where its seeds lie: each `run_*` under it, or the `--pred` itself if it has none."""

    def find() -> list[dict[str, Path]]:
        preds = protocol.options.pred
        return [_places(pred, str(number), len(preds) > 1, protocol.findings) for number, pred in enumerate(preds)]

    found: list[dict[str, Path]] = protocol.context.resource("seeds", find)()
    return found


def seed_places(protocol: Any) -> dict[str, Path]:
    return {seed: place for places in places_by_pred(protocol) for seed, place in places.items()}


def known_seeds(protocol: Any) -> list[str]:
    """In their order. An `Evaluator` knows them only if it has given out the inputs."""
    if protocol.context.inputs is not None:
        return list(protocol.context.inputs.seeds())
    return list(seed_places(protocol))


def _places(pred: Path, number: str, is_one_of_several: bool, findings: Findings) -> dict[str, Path]:
    if not os.path.isdir(pred):
        return {number: pred}
    listed = [Path(entry.path) for entry in entries(pred)]
    named = [path for path in listed if path.name.lower().startswith("run_")]
    runs = [path for path in named if path.suffix.lower() == ".npz" or os.path.isdir(path)]
    if not runs:
        if not any(path.suffix.lower() in (".npy", ".json") or path.name.lower() == "joints" for path in listed):
            raise BadFileError(pred, "it holds no prediction, as no entry is named run_* or <id>.npy")
        return {number: pred}
    arrays = [path for path in listed if path.suffix.lower() in (".npy", ".npz")]
    if ignored := sorted({path.name for path in arrays + named if path not in runs}):
        findings.warnings.append(
            f"{pred}: a run is a folder or an .npz file named run_*, so {listing(ignored)} is ignored."
        )
    prefix = f"{number}/" if is_one_of_several else ""
    return {prefix + storable(path.name): path for path in runs}


def describe_seeds(findings: Findings, seeds: Sequence[str], filled: Collection[str], cases: int) -> None:
    if filled and (empty := [seed for seed in seeds if seed not in filled]):
        findings.warnings.append(
            f"No scheduled case has a prediction in {listing(empty)}. Each still counts as a run, "
            "with every case missing: remove those that were never meant to be filled."
        )
    findings.details |= {"runs": len(seeds), "reference N": cases, "pair and pool draws": "exact, with no seed"}


def note_few_seeds(findings: Findings) -> None:
    if (runs := findings.details["runs"]) < PUBLISHED_RUNS:
        findings.notes.append(f"This is {counted(runs, 'run')}; published numbers use {PUBLISHED_RUNS}.")


def gallery_setting(own: Sequence[bool]) -> str:
    """From whether each seed brings galleries of its own. One that gave nothing must not change the signature."""
    if not any(own):
        return "default"
    return "drawn" if all(own) else f"mixed-{sum(own)}of{len(own)}"
