"""What `--out` may hold. Nothing here writes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vitruv.errors import SetupError, listing, quoted
from vitruv.formats.destinations import require_empty
from vitruv.formats.text import read_json
from vitruv.harness.storing.folder import STORE, SUMMARY
from vitruv.harness.storing.locking import MARKER
from vitruv.harness.storing.run import FORMAT
from vitruv.harness.storing.sharing import without_paths
from vitruv.harness.storing.signature import signature_differences, signature_fields
from vitruv.harness.storing.store import open_store

OUT_ADVICE = "--out names a new or empty folder, or a run to continue."


@dataclass(frozen=True)
class Origin:
    """Whose run it is, as known before any work."""

    protocol: str
    name: str
    is_named: bool
    """Whether the user gave that name, which is otherwise a folder's."""
    signature: str
    options: dict[str, Any]
    """As JSON holds them, with absolute paths."""


def require_usable(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse a destination that holds anything but a run."""
    for path in inputs:
        if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
            raise SetupError(
                f"--out {folder} holds the input {path}, and inputs are only ever read. Use another folder."
            )
    if not os.path.isfile(folder / STORE):
        require_empty(folder, OUT_ADVICE, but=[MARKER])


def finished_summary(folder: Path) -> dict[str, Any]:
    """The content of the folder's summary; empty if it has none that this vitruv could have written."""
    with suppress(SetupError, KeyError, TypeError):
        summary: dict[str, Any] = read_json(folder / SUMMARY)
        if summary["format"] <= FORMAT and all(isinstance(summary[key], str) for key in ("protocol", "signature")):
            return summary
    return {}


def require_same_method(folder: Path, origin: Origin) -> None:
    """Refuse a folder that holds a finished run of another name, `--pred` or signature."""
    summary = finished_summary(folder)
    if summary.get("protocol") == origin.protocol and (lines := list(_differences(folder, summary, origin))):
        heading = f"--out {folder} holds a finished run. It and this one differ in"
        raise SetupError("\n".join([heading, *lines, "Use another folder, or add --replace to replace that run."]))


def _differences(folder: Path, summary: dict[str, Any], origin: Origin) -> Iterator[str]:
    if summary.get("name") != origin.name:
        yield f"  the name: {quoted(str(summary.get('name')))} and {quoted(origin.name)}"

    stored = None
    with suppress(SetupError), open_store(folder / STORE, writing=False) as store:
        stored = store.origin()
    signature, options = stored or (summary["signature"], summary.get("options", {}))
    before, now = options.get("pred", []), origin.options["pred"]
    if _places(before) != _places(now) and before != without_paths(now):  # a summary has only their last parts
        yield f"  --pred: {listing(before) or 'none'} and {listing(now) or 'none'}"
    elif not now and not origin.is_named:
        yield "  perhaps the method: predictions from memory are known by their `name` alone, and none is given"

    if not summary.get("incomplete"):  # an outage may have kept something out of its signature
        # Without the signature that the run began with, a field that this one lacks may yet be added as it ends.
        late = () if stored else signature_fields(signature).keys() - signature_fields(origin.signature).keys()
        yield from signature_differences(signature, origin.signature, but=late)


def _places(paths: Iterable[str]) -> list[str]:
    return sorted(os.path.realpath(path) for path in paths)
