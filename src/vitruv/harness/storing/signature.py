"""Where two signatures differ, in words."""

from collections.abc import Container

FIELDS = {
    "v": "the protocol's version",
    "manifest": "the scheduled cases, with their clusters and groups",
    "gt": "the ground-truth values",
    "study": "the frozen parameters of the study",
}


def signature_fields(signature: str) -> dict[str, str]:
    return dict(field.partition(":")[::2] for field in signature.split("|")[1:])


def signature_differences(first: str, second: str, but: Container[str] = ()) -> list[str]:
    """An indented line for each field that differs."""
    mine, theirs = signature_fields(first), signature_fields(second)
    lines = []
    for key in mine | theirs:
        if mine.get(key) != theirs.get(key) and key not in but:
            meaning = f" ({FIELDS[key]})" if key in FIELDS else ""
            lines.append(f"  `{key}`{meaning}: {mine.get(key, 'none')} and {theirs.get(key, 'none')}")
    return lines
