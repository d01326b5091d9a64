"""Text files: plain lines, JSON and TOML."""

import json
import re
import tomllib
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from vitruv.errors import BadFileError, SetupError
from vitruv.formats.files import MIB, decoding, require_file
from vitruv.formats.validation import Model, complaints

LARGEST_TEXT = 256 * MIB
LARGEST_SETTINGS = MIB

# tomllib's time and memory grow with the square of a dotted key's length.
DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){64}""")


def read_text(path: Path, limit: int = LARGEST_TEXT) -> str:
    """UTF-8 text, with any byte-order mark removed and every line end as `\\n`."""
    require_file(path, limit)
    with decoding(path, "readable"):
        return path.read_text("utf-8-sig")


def read_json(path: Path, limit: int = LARGEST_TEXT) -> Any:
    """JSON, with Python's `NaN` and `Infinity` accepted. A key given twice is refused, as either value may be meant."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = {}
        for key, value in pairs:
            if key in found:
                raise BadFileError(path, f"the key `{key[:60]}` is given twice")
            found[key] = value
        return found

    text = read_text(path, limit)
    with decoding(path, "valid JSON"):
        return json.loads(text, object_pairs_hook=without_repeats)


def lower_keys(content: dict[str, Any]) -> dict[str, Any]:
    """A JSON object whose keys may have been typed in any letter case."""
    return {key.strip().lower(): value for key, value in content.items()}


def read_toml(path: Path, model: type[Model]) -> Model:
    """A settings file checked against `model`. Every problem is reported at once, each with its line."""
    with decoding(path, "valid TOML"):
        text = "" if path.is_file() and not path.stat().st_size else read_text(path, LARGEST_SETTINGS)
        if DEEP_KEY.search(text):
            raise RecursionError
        try:
            settings = tomllib.loads(text)
        except tomllib.TOMLDecodeError as fault:
            if "\xa0" not in text:
                raise
            raise ValueError(f"{fault}. It has no-break spaces, as pasted text may: type them anew") from None
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        found = complaints(error, model)
        lines = (_line_of(detail["loc"], text) for detail in error.errors())
        raise SetupError(*(f"{path}{line}: {why}" for line, (_, why) in zip(lines, found, strict=True))) from None


def _line_of(keys: tuple[str | int, ...], text: str) -> str:
    """Where the innermost key that is in the file stands. tomllib keeps no positions."""
    start, line = 0, ""
    text = re.sub(r"#.*", "", text)
    for parent, key in pairwise(("", *keys)):
        if isinstance(key, int):  # one of several `[[parent]]` tables, of which the first has been found
            later = re.compile(rf"\[\[[ \t]*{re.escape(str(parent))}[ \t]*\]\]").finditer(text, start)
            match = next(islice(later, key - 1, None), None) if key else None
        else:
            match = re.compile(rf"(?<![\w-]){re.escape(key)}[\"']?[ \t]*[=.\]]").search(text, start)
        if match:
            start = match.end()
            line = f" line {text.count(chr(10), 0, start) + 1}"
    return line
