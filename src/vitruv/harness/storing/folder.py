"""A run folder: `summary.json`, `cases.csv` and the store."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter

from vitruv.errors import SetupError, remedy
from vitruv.formats.destinations import replacing, require_empty, writing
from vitruv.formats.files import decoding, entries
from vitruv.formats.text import read_json
from vitruv.harness.panels import Panel
from vitruv.harness.storing.cases_csv import write_cases
from vitruv.harness.storing.run import FORMAT, Run, Summary
from vitruv.harness.storing.store import Store, damaged, has_our_header, open_store

SUMMARY, CASES, STORE = "summary.json", "cases.csv", "store.sqlite"
OUT_ADVICE = "--out names a new or empty folder, or a run to continue."


def require_usable(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse a destination that holds anything but a run. It writes nothing."""
    for path in inputs:
        if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
            raise SetupError(
                f"--out {folder} holds the input {path}, and inputs are only ever read. Use another folder."
            )
    if not os.path.isfile(folder / STORE):
        require_empty(folder, OUT_ADVICE)


@contextmanager
def writing_run(folder: Path, protocol: str, export_patterns: Iterable[str] = ()) -> Iterator[Store]:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with open_store(folder / STORE, writing=True) as store:
        found = store.protocol()
        if found != protocol == _summarised_protocol(folder):
            raise damaged(folder / STORE, "it is not the one that the summary was made from")
        if found is None:
            require_empty(folder, OUT_ADVICE, but=(STORE, f"{STORE}-journal"))
            store.create(protocol)
        elif found != protocol:
            raise SetupError(f"--out {folder} holds a run of {found}, not of {protocol}. Use another folder.")
        store.require_writable()
        # If this run is cut short, the last one's figures must not pass for its own.
        _remove(folder, [SUMMARY, CASES, *export_patterns])
        yield store


def discard_damaged(folder: Path, protocol: str, export_patterns: Iterable[str]) -> bool:
    """Remove a run whose store is damaged, if it is evidently one of this protocol. Its inputs give all of it again."""
    has_summary = os.path.lexists(folder / SUMMARY)
    if is_ours := _summarised_protocol(folder) == protocol if has_summary else has_our_header(folder / STORE):
        _remove(folder, [CASES, *export_patterns, SUMMARY, f"{STORE}-journal", STORE])
    return is_ours


def _summarised_protocol(folder: Path) -> object:
    with suppress(SetupError, KeyError, TypeError):
        summary = read_json(folder / SUMMARY)
        return summary["format"] <= FORMAT and summary["signature"] and summary["protocol"]
    return None


def _remove(folder: Path, patterns: Iterable[str]) -> None:
    with writing(folder):
        for path in [path for pattern in patterns for path in folder.glob(pattern)]:
            path.unlink(missing_ok=True)


def save_run(
    run: Run,
    folder: Path,
    store: Store,
    exports: Iterable[tuple[str, Iterable[str]]],
    previews: Mapping[str, Sequence[Panel]],
) -> None:
    """The summary is written last, so a folder that has one is whole."""
    store.write_trials(run, {case: _panels_json(panels) for case, panels in previews.items()})
    for name, lines in exports:
        with replacing(folder / name) as file:
            file.writelines(f"{line}\n" for line in lines)
    with replacing(folder / CASES) as file:
        write_cases(run, file)
    with replacing(folder / SUMMARY) as file:
        summary = Summary(**{field.name: getattr(run, field.name) for field in fields(Summary)})
        file.write(json.dumps(asdict(summary), indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def _panels_json(panels: Sequence[Panel]) -> bytes:
    def plain(value: Any) -> Any:
        if isinstance(value, Path):
            return os.path.abspath(value)
        return value.tolist() if isinstance(value, np.generic | np.ndarray) else vars(value)

    return json.dumps(panels, default=plain, separators=(",", ":")).encode()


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
            summary = TypeAdapter(Summary).validate_python(content)
    with open_store(folder / STORE, writing=False) as store:
        trials, columns, replicates = store.read_trials(summary)
    return Run(**vars(summary), trials=trials, columns=columns, replicates=replicates, path=folder)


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
