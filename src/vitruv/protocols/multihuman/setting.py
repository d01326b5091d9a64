"""What a `multihuman` run is given beside its predictions: its task, its references, and what it cannot measure."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from vitruv.arrays import Floats
from vitruv.cache import Cache
from vitruv.digest import digest
from vitruv.errors import SetupError, listing, quoted
from vitruv.formats.files import named
from vitruv.harness import Case, Protocol
from vitruv.protocols.multihuman.options import MultiHumanOptions
from vitruv.protocols.multihuman.samples import LEGEND, Sample, find_metadata, leads_outside

Bench = Protocol[MultiHumanOptions, Sample]

PORTRAITS = "portraits"
"""The folder beside the images in which `vitruv generate` saves those of Task 3."""
OFFICIAL_FACE = re.compile(r"data/faces/(ffhq|sfhq|celeb)")
NAMES = ("task", "input", "judge", "judge_format")
"""The provenance that is no hash, and so stands whole in the signature."""


@dataclass(frozen=True)
class Reference:
    embedding: Floats
    """Of the whole picture, if it has no face."""
    released: Floats
    """As the official code would have it."""
    aligned: Floats | None
    has_face: bool

    @property
    def sha256(self) -> str:
        vectors = (self.embedding, self.released, self.aligned)
        numbers = b"".join(vector.astype("<f8").tobytes() for vector in vectors if vector is not None)
        return hashlib.sha256(numbers + bytes([self.has_face])).hexdigest()

    @classmethod
    def of_photo(cls, plain: Floats, aligned: Floats, official: Floats) -> "Reference":
        """From what `Looking.embed_references` gives."""
        released = official[0] if len(official) else plain[0]
        return cls(plain[0], released, aligned[0] if aligned.size else None, has_face=len(aligned) > 0)


@dataclass
class References:
    """One set of them, by their names in `people`."""

    marks: dict[str, str]
    """What stands for each in the signature: the hash of its photo, or else of its embeddings.

    It is empty for a portrait that the method of Task 3 has failed to draw, which `load` leaves out.
    """
    load: Callable[[], Mapping[str, Reference]]
    root: Path | None = None
    """Where the photos are, in an image run."""


@dataclass
class Setting:
    """The layout in use fills it in at its set-up."""

    task: int = 1
    lacks: dict[str, str] = field(default_factory=dict)
    """Why the run has no `references`, `aligned`, `boxes`, `hps` or `answers`."""
    provenance: dict[str, str] = field(default_factory=dict)
    """What made the features: the hashes of the models, and the judge."""
    references: dict[str, References] = field(default_factory=dict)
    """By seed. Those under "" serve any other."""
    samples: dict[str, Sample] = field(default_factory=dict)
    """The scheduled ones, by id."""

    def begin(self, options: MultiHumanOptions, task: int) -> None:
        """The first step of a set-up: what the task and the options rule out."""
        self.task = task
        if task == 4:
            self.lacks["references"] = "Task 4 has no references"
        if options.no_aligned:
            self.lacks["aligned"] = "--no-aligned is given"
        if options.no_hps:
            self.lacks["hps"] = "--no-hps is given"

    def references_of(self, seed: str) -> References | None:
        return self.references.get(seed) or self.references.get("")

    def for_records(self, protocol: Bench) -> object:
        """What a stored record depends on. The judge is no part of it, so that another one needs no network."""
        models = {key: value for key, value in self.provenance.items() if not key.startswith("judge")}
        marks = {seed: references.marks for seed, references in self.references.items()}
        return self.task, sorted(self.lacks.keys() - {"answers"}), models, marks, protocol.options.duplicate_threshold

    def settle(self, protocol: Bench, cases: Sequence[Case[Sample]]) -> None:
        """The last step of a set-up, which signs the run."""
        self.provenance["task"], self.samples = str(self.task), {case.id: case.truth for case in cases}
        fields, people = dict(self.provenance), [name for case in cases for name in case.truth.people]
        if sets := {digest([references.marks[name] for name in people]) for references in self.references.values()}:
            fields["references"] = digest(sorted(sets))
        protocol.findings.details |= fields
        if self.task > 2:  # Task 3's portraits are part of the prediction
            fields.pop("references", None)
        if "hps" in self.lacks:
            fields.pop("hps", None)
        for key, value in fields.items():
            protocol.findings.signature[key] = quote(value if key in NAMES else value[:12], safe="/@")


def setting_of(protocol: Bench) -> Setting:
    return protocol.context.resource("setting", Setting)()


def reference_cache(protocol: Bench, provenance: Mapping[str, str]) -> Cache:
    return Cache.of("references", protocol.version, *map(provenance.get, ("detector", "embedder", "input")))


def chosen_task(protocol: Bench, recorded: object, default: int) -> int:
    """`--task`, or else the one that the predictions were made for. `recorded` is that of a run's features."""
    options, given = protocol.options, protocol.context.method.settings.get("task", recorded)
    if given is not None and str(given) not in ("1", "2", "3", "4"):
        protocol.findings.warnings.append(f"The method's task is {quoted(str(given))}, which is not 1 to 4.")
        given = None
    made_for = None if given is None else int(str(given))
    task = options.task or (3 if options.portraits else 2 if options.poses else made_for or default)
    if made_for == 3 and task < 3:
        raise SetupError(
            f"These predictions are of Task 3, whose generator never saw the bench's faces, and not of Task {task}. "
            "Leave --task out."
        )
    if made_for not in (None, task):
        protocol.findings.warnings.append(f"These predictions are of Task {made_for}, and are scored as Task {task}.")
    return task


def reference_folders(protocol: Bench, task: int, cases: Sequence[Case[Sample]]) -> dict[str, Path]:
    """Against which folder `people` resolves, by seed."""
    options, (_, root) = protocol.options, find_metadata(protocol.options.gt)
    if task != 3:
        return {"": root}
    own = {str(seed): named(place, PORTRAITS) for seed, place in enumerate(options.pred)}
    if options.portraits:
        own = {"": options.portraits}
    if options.portraits or (own and all(map(os.path.isdir, own.values()))):
        if outside := [name for case in cases for name in case.truth.people if leads_outside(name)]:
            raise SetupError(
                f"Task 3 is scored against the method's own portraits, and {listing(outside)} in `people` leads out "
                "of their folder.\nWrite each path relative to that folder, without `..`."
            )
        return own
    is_bench = os.path.isfile(root / LEGEND) or any(OFFICIAL_FACE.match(case.truth.people[0]) for case in cases)
    if is_bench or "task" in protocol.context.method.settings:
        raise SetupError(
            f"Task 3 is scored against the method's own portraits, and --pred has no folder `{PORTRAITS}`.\n"
            "Give --portraits DIR, the folder against which `people` resolves to them."
        )
    protocol.findings.warnings.append(
        "Task 3 takes the photos under --gt for the method's own portraits. If they are not, give --portraits."
    )
    return {"": root}
