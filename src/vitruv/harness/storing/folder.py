"""Opening a run folder: `summary.json`, `cases.csv` and the store."""

import json
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from vitruv.errors import SetupError, remedy
from vitruv.formats.files import decoding, entries
from vitruv.formats.text import read_json
from vitruv.harness.panels import Panel
from vitruv.harness.storing.migration import summary_from_format_1, trials_from_format_1
from vitruv.harness.storing.run import FORMAT, Run, Summary
from vitruv.harness.storing.store import open_store

SUMMARY, CASES, STORE = "summary.json", "cases.csv", "store.sqlite"


def load_run(folder: Path) -> Run:
    with remedy("Give the folder that --out named."):
        names = [entry.name for entry in entries(folder)]
    if SUMMARY not in names:
        if STORE in names:
            raise SetupError(f"The run in {folder} is not finished. Repeat the command that started it.")
        raise SetupError(f"{folder} is not a run: it has no {SUMMARY}. Give the folder that --out named.")
    with remedy("Score again to write it anew."):
        content = read_json(folder / SUMMARY)
        with decoding(folder / SUMMARY, "a run's summary"):
            if content["format"] > FORMAT:
                raise SetupError(
                    f"{folder} has format {content['format']}; this vitruv reads up to {FORMAT}. Upgrade it."
                )
            if content["format"] == 1:
                content = summary_from_format_1(content)
            summary = _summary_reader().validate_python(content)
    with open_store(folder / STORE, writing=False) as store:
        trials, values = store.read_trials(summary)
    run = Run(**vars(summary), **vars(values), trials=trials, path=folder)
    return trials_from_format_1(run) if run.format == 1 else run


@cache
def _summary_reader() -> TypeAdapter[Summary]:
    """Building it takes longer than reading a run."""
    return TypeAdapter(Summary)


def load_options(folder: Path) -> dict[str, Any]:
    """The options that a finished run was scored with, as keywords for `vitruv.score`, and with their whole paths.

    In a run of format 1 the paths are as they were typed, and so may be relative to some working folder.
    """
    with open_store(folder / STORE, writing=False) as store:
        origin = store.origin()
    options: dict[str, Any] = origin[1] if origin else read_json(folder / SUMMARY)["options"]
    return {name: value for name, value in options.items() if value is not None}


def load_previews(run: Run) -> dict[str, list[Panel]]:
    """By case, the worst first. Only a saved run has any."""
    if run.path is None:
        return {}
    with open_store(run.path / STORE, writing=False) as store:
        store.read_trials(run)  # the folder may have been scored into since
        stored = store.previews()
    panels = TypeAdapter(list[Annotated[Panel, Field(discriminator="kind")]])
    with decoding(run.path / STORE, "a store with previews"):
        return {case: panels.validate_python(json.loads(text)) for case, text in stored.items()}
