"""`vitruv testbench faces`: from a folder of photographs to a table of usable, labelled faces."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from pydantic import Field

from vitruv.digest import file_digest
from vitruv.errors import SetupError, counted, listing, remedy
from vitruv.formats.destinations import require_empty
from vitruv.formats.files import files_below, identifier
from vitruv.formats.images import SUFFIXES, UNREAD_SUFFIXES, fixed_decoder_settings
from vitruv.formats.tables import read_table
from vitruv.harness.contract.workers import Workers
from vitruv.testbench.journal import ERROR, JOURNAL, Journal
from vitruv.testbench.legend import LEGEND, OWN_COLUMNS, UNLABELLED, Cell, Legend
from vitruv.testbench.outputs import note_as_written, require_unedited, save, save_table
from vitruv.testbench.screening import Photo, Screening, ScreeningOptions
from vitruv.testbench.step import Outcome, Step

FACES, KEPT = "faces.csv", "kept"


class _Places(Step):
    """These come first in the help."""

    photos: Path = Field(description="A folder of photographs, at any depth.")
    out: Path = Field(description="A new or empty folder, or one of this command's to continue.")
    attributes: Path | None = Field(
        None, description="A table with `file`, under --photos, and a column for each axis. Default: ask the judge."
    )
    legend: Path | None = Field(None, description="The axes and their classes. Default: age, ethnicity and gender.")


class Faces(ScreeningOptions, _Places):
    def run(self, workers: Workers) -> Outcome:
        outcome, legend = Outcome(""), Legend.read(self.legend)
        if not os.path.isfile(self.out / JOURNAL):
            require_empty(self.out, "Give --out a new or empty folder, or one that this command wrote.")
        require_unedited(self.out / FACES, "Rename it: `vitruv testbench build --faces` takes any such table.")
        require_unedited(self.out / LEGEND, "Rename it, and give it as --legend.")
        paths, labels = self._find_photos(), dict[Path, Cell | str]()
        if self.attributes:
            legend, labels = self._read_labels(self.attributes, legend, paths, outcome.warnings)
        elif not self.judge:
            legend = Legend({})
            outcome.warnings.append("Without --attributes or --judge the faces get no labels, and no balancing.")
        if "age" not in legend.axes:
            outcome.warnings.append("With no `age` among the labels, photographs of children are not rejected.")

        with ExitStack() as cleanup:
            cleanup.enter_context(fixed_decoder_settings())
            screening = Screening(self, Journal(self.out / JOURNAL), workers, cleanup)
            hashes = workers.each(file_digest, paths, "Hashing the photographs", 16)
            # Of two copies, the one that the table labels is kept.
            photos = [Photo(path, hashes[path] or "") for path in sorted(paths, key=lambda path: path not in labels)]
            stages: dict[str, Callable[[Sequence[Photo]], None]] = {"distinct": _drop_copies}
            stages["one face"] = screening.count_faces
            if self.attributes:  # before the judge, which is then never sent a face that the table rules out
                stages["labelled"] = partial(_label, labels)
            if self.judge:
                stages["recognisable"] = screening.ask_if_recognisable
            if legend.axes and not self.attributes:
                stages["labelled"] = partial(screening.ask_for_attributes, legend)
            if self.same_person is not None:
                stages["another person"] = partial(screening.drop_same_people, self.same_person)
            rows, kept = [["stage", "left", "rejected"], ["found", f"{len(photos):,}", ""]], photos
            for name, stage in stages.items():
                stage(kept)
                reasons = Counter(photo.reason for photo in kept if photo.reason)
                kept = [photo for photo in kept if not photo.reason]
                rows.append([name, f"{len(kept):,}", ", ".join(f"{n:,} {why}" for why, n in sorted(reasons.items()))])

        save(self.out / LEGEND, legend.as_toml())
        save_table(self.out / FACES, [[*OWN_COLUMNS, *legend.axes], *sorted(_row(p, legend) for p in photos)])
        for name in (LEGEND, FACES):
            note_as_written(self.out / name)
        if failed := [photo for photo in photos if photo.reason == ERROR]:
            outcome.incomplete = f"The judge gave no reply about {counted(len(failed), 'face')}: {failed[0].detail}"
        outcome.tables.append(rows)
        outcome.summary = f"Kept {len(kept):,} of {counted(len(photos), 'photograph')}. {self.out / FACES} lists all."
        if legend.axes and not self.attributes:
            outcome.summary += f" Its attributes are model-labelled, by {self.judge_model}."
        return outcome

    def _find_photos(self) -> list[Path]:
        with remedy("--photos names a folder of photographs."):
            names = sorted(files_below(self.photos))
        root = self.photos.absolute()
        if paths := [root.joinpath(*n) for n in names if n[-1].lower().endswith((*SUFFIXES, *UNREAD_SUFFIXES))]:
            return paths
        raise SetupError(f"--photos {self.photos} holds no PNG, JPEG, WebP or BMP image.")

    def _read_labels(
        self, path: Path, legend: Legend, photos: Sequence[Path], warnings: list[str]
    ) -> tuple[Legend, dict[Path, Cell | str]]:
        table, root = read_table(path, ["file"]), self.photos.absolute()
        if not any(axis in table for axis in legend.axes):
            raise SetupError(f"{path} has none of the columns {listing(legend.axes)}. Name them so, or give --legend.")
        legend = legend.narrowed_to(table, warnings)
        by_name = {_compared(photo): photo for photo in photos}
        labels: dict[Path, Cell | str] = {}
        strays = []
        for row, (name, cell) in enumerate(zip(table.names("file"), legend.read_cells(table), strict=True)):
            if not (photo := by_name.get(_compared(root / name.replace("\\", "/")))):
                strays.append(name)
            elif labels.setdefault(photo, cell) != cell:
                raise SetupError(f"{table.place(row)}: {name} has other attributes on an earlier line. Remove one.")
        problem = f"{path}: `file` names no photograph under {self.photos} in {listing(strays) or 'any row'}."
        if not labels:
            raise SetupError(f"{problem}\nWrite each path from that folder, such as {photos[0].relative_to(root)}.")
        if strays:
            warnings.append(problem)
        return legend, labels


def _compared(path: Path) -> str:
    return identifier(os.path.normpath(path))


def _drop_copies(photos: Sequence[Photo]) -> None:
    firsts: dict[str, Photo] = {}
    for photo in photos:
        if not photo.sha256:
            photo.reject("unreadable", "it cannot be opened")
        elif (first := firsts.setdefault(photo.sha256, photo)) is not photo:
            photo.reject("duplicate", f"a copy of {first.path}")


def _label(labels: dict[Path, Cell | str], photos: Sequence[Photo]) -> None:
    for photo in photos:
        photo.label(labels.get(photo.path, UNLABELLED), "" if photo.path in labels else "the table has no row for it")


def _row(photo: Photo, legend: Legend) -> list[str]:
    status, reason = {"": (KEPT, ""), ERROR: (ERROR, "")}.get(photo.reason, ("rejected", photo.reason))
    return [
        str(photo.path),
        photo.sha256,
        status,
        reason,
        photo.detail,
        *(legend.names(photo.cell) if photo.cell else ()),
    ]
