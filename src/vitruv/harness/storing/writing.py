"""Writing a run into its folder."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.errors import SetupError
from vitruv.formats.destinations import replacing, require_empty, writing
from vitruv.harness.panels import Panel
from vitruv.harness.storing.cases_csv import write_cases
from vitruv.harness.storing.destination import OUT_ADVICE, Origin, finished_summary, require_same_method
from vitruv.harness.storing.folder import CASES, STORE, SUMMARY
from vitruv.harness.storing.locking import MARKER
from vitruv.harness.storing.run import Run, Summary
from vitruv.harness.storing.store import Store, damaged, has_our_header, open_store


@contextmanager
def writing_run(
    folder: Path, origin: Origin, export_patterns: Iterable[str] = (), *, replace: bool = False
) -> Iterator[Store]:
    """The folder's store, ready for this run. Only with `replace` may a finished run of another method give way."""
    if not replace:
        require_same_method(folder, origin)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with open_store(folder / STORE, writing=True) as store:
        found = store.protocol()
        if found != origin.protocol == finished_summary(folder).get("protocol"):
            raise damaged(folder / STORE, "it is not the one that the summary was made from")
        if found is None:
            require_empty(folder, OUT_ADVICE, but=(STORE, f"{STORE}-journal", MARKER))
            store.create(origin.protocol)
        elif found != origin.protocol:
            raise SetupError(f"--out {folder} holds a run of {found}, not of {origin.protocol}. Use another folder.")
        store.require_writable()
        # If this run is cut short, the last one's figures must not pass for its own.
        _remove(folder, [SUMMARY, CASES, *export_patterns])
        store.upgrade()
        store.write_origin(origin.signature, origin.options)
        yield store


def discard_damaged(folder: Path, protocol: str, export_patterns: Iterable[str]) -> bool:
    """Remove a run whose store is damaged, if it is evidently one of this protocol. Its inputs give all of it again."""
    if os.path.lexists(folder / SUMMARY):
        is_ours = finished_summary(folder).get("protocol") == protocol
    else:
        is_ours = has_our_header(folder / STORE)
    if is_ours:
        _remove(folder, [CASES, *export_patterns, SUMMARY, f"{STORE}-journal", STORE])
    return bool(is_ours)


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
