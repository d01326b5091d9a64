"""MultiID-Bench as its authors' `hf2bench.py` writes it: a JSON list of samples for each subset."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ConfigDict, Field

from vitruv.errors import BadFileError, SetupError
from vitruv.formats.files import identifier, named
from vitruv.formats.text import lower_keys, read_json
from vitruv.formats.validation import validated
from vitruv.harness import Case
from vitruv.protocols.multihuman.samples import MOST_PEOPLE, Text

FOLDERS = {"p1": "p1/untar", "p2": "p2/untar", "p3": "p3"}
"""Against which each subset's paths resolve."""


class _Entry(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True)

    prompt: str
    image_paths: list[Text] = Field(min_length=1, max_length=MOST_PEOPLE)
    ori_img_path: Text


@dataclass(frozen=True)
class Sample:
    """Paths say nothing of the measurement; the signature holds what is read from them."""

    prompt: str
    references: tuple[str, ...] = field(compare=False)
    target: str = field(compare=False)

    @property
    def authors_folder(self) -> str:
        """Where the authors' generator saves its `out.jpg`."""
        return str(PurePosixPath(self.target).with_suffix("")).replace("/", "_")


def read_samples(gt: Path, subset: str) -> list[Case[Sample]]:
    content = read_json(path := named(gt, f"{subset}.json"))
    if not isinstance(content, list):
        raise BadFileError(path, "it should be a JSON list, with an object for each sample")
    cases, positions, problems = [], dict[str, int](), []
    for position, given in enumerate(content):
        try:
            case = _case(given)
            if (first := positions.setdefault(case.id, position)) != position:
                raise SetupError(f"its target is named {case.id}, as that of sample {first} is. That name is its id.")
            cases.append(case)
        except SetupError as error:
            problems += [f"{path}, sample {position}: {problem}" for problem in error.problems]
    if problems:
        raise SetupError(*problems)
    return cases


def _case(given: object) -> Case[Sample]:
    if not isinstance(given, dict):
        raise SetupError("it should be an object with `prompt`, `image_paths` and `ori_img_path`.")
    entry = validated(_Entry, lower_keys(given))
    target, *references = (path.replace("\\", "/") for path in (entry.ori_img_path, *entry.image_paths))
    if not (name := identifier(PurePosixPath(target).stem)):
        raise SetupError("`ori_img_path` names no file.")
    labels = {"people": str(len(references)), "several": "yes" if len(references) > 1 else ""}
    return Case(name, Sample(entry.prompt, tuple(references), target), labels=labels)


class Ids:
    """The sample that a name means, in any letter case and with or without the zeros that a spreadsheet drops."""

    def __init__(self, cases: Sequence[Case[Sample]]) -> None:
        uses = Counter(self._plain(case.id) for case in cases)
        self._ids = {self._plain(case.id): case.id for case in cases if uses[self._plain(case.id)] == 1}

    def __call__(self, name: str) -> str:
        return self._ids.get(self._plain(name), identifier(name))

    @staticmethod
    def _plain(name: str) -> str:
        return identifier(name).lower().lstrip("0")
