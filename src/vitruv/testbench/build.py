"""`vitruv testbench build`: faces and templates in, a bench that `multihuman` scores out."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image
from pydantic import Field

from vitruv.bench import AXES, METADATA
from vitruv.digest import file_digest
from vitruv.errors import SetupError, counted, listing, quoted, remedy
from vitruv.formats.destinations import require_empty, writing
from vitruv.formats.files import referenced
from vitruv.formats.images import fixed_decoder_settings
from vitruv.formats.tables import read_table
from vitruv.harness.contract.workers import Workers
from vitruv.testbench.faces import FACES, KEPT
from vitruv.testbench.journal import ERROR
from vitruv.testbench.legend import LEGEND, Cell, Legend
from vitruv.testbench.outputs import save, save_json, save_table
from vitruv.testbench.portraits import jpeg_bytes, read_portrait
from vitruv.testbench.sampling import choose
from vitruv.testbench.step import Outcome, Step
from vitruv.testbench.templates import Scene, Templates

RECORD = "bench.json"
STATUSES = (KEPT, "rejected", ERROR)
NO_CODE = 0


class Build(Step):
    faces: Path = Field(description="The --out of `vitruv testbench faces`, or a table with `file` and the attributes.")
    out: Path = Field(description="A new or empty folder.")
    templates: Path | None = Field(None, description="A TOML file of templates. Default: the built-in ones.")
    legend: Path | None = Field(None, description="Default: the legend.toml beside the table, else the built-in one.")
    draws: int = Field(3, ge=1, le=1000, description="Sets of faces for each prompt. Default: 3.")
    most_people: int = Field(5, ge=1, le=5, description="The largest group. Default: 5.")
    seed: int = Field(0, ge=0, description="The seed of the choice of faces. Default: 0.")

    def run(self, workers: Workers) -> Outcome:
        outcome, templates = Outcome(""), Templates.read(self.templates)
        require_empty(self.out, "Give --out a new or empty folder.")
        scenes = self._schedule(templates)
        legend, paths, cells = self._read_faces(workers, outcome.warnings)
        if (need := sum(scene.people for scene in scenes)) > len(cells):
            raise SetupError(
                f"{counted(len(scenes), 'sample')} need {counted(need, 'face')}, each used once, and {self.faces} has "
                f"{len(cells):,}: {need - len(cells):,} too few.\nAdd faces, lower --draws or --most-people, or use "
                "fewer --templates, which `vitruv testbench templates --simple 4 --complex 2 --out FILE` writes."
            )
        chosen = choose(cells, need, self.seed)
        dealt = iter(chosen)
        samples = [_sample(s, {f: cells[f] for f in itertools.islice(dealt, s.people)}, legend) for s in scenes]
        simple = sum(scene.split == "simple" for scene in scenes)
        balance = _balance(legend, Counter(cells.values()), Counter(cells[face] for face in chosen), outcome)

        with writing(self.out), fixed_decoder_settings():
            self.out.mkdir(parents=True, exist_ok=True)
            # A face that turns out unreadable must leave the folder empty, for the next try.
            with TemporaryDirectory(prefix=".", dir=self.out, ignore_cleanup_errors=True) as staging:
                workers.each(lambda face: _copy(paths[face], Path(staging, _place(face))), chosen, "Copying faces", 4)
                Path(staging, "data").rename(self.out / "data")
        save(self.out / LEGEND, legend.as_toml())
        save(self.out / "templates.toml", templates.as_toml())
        save_table(self.out / "balance.csv", balance)
        settings = {"seed": self.seed, "draws": self.draws, "most_people": self.most_people}
        save_json(self.out / RECORD, settings | {"samples": len(samples), "num_simple": simple, "faces": need})
        save_json(self.out / "data" / METADATA, samples)
        outcome.summary = (
            f"Wrote {counted(len(samples), 'sample')} ({simple:,} simple) with {counted(need, 'face')} to {self.out}. "
            "Give it as --gt to `vitruv generate`, `vitruv prepare multihuman` and `vitruv score multihuman`."
        )
        return outcome

    def _schedule(self, templates: Templates) -> list[Scene]:
        wanted = (scene for scene in templates.scenes() if scene.people <= self.most_people)
        splits = [list(scenes) for _, scenes in itertools.groupby(wanted, key=lambda scene: scene.split)]
        if not splits:
            raise SetupError(f"{self.templates} has no [[simple]] or [[complex]] template that --most-people allows.")
        return [scene for scenes in splits for scene in scenes * self.draws]

    def _read_faces(self, workers: Workers, warnings: list[str]) -> tuple[Legend, dict[str, Path], dict[str, Cell]]:
        """The legend, and each usable face's file and cell, by hash."""
        with remedy("--faces takes the --out of `vitruv testbench faces`, or a table with the column `file`."):
            table = read_table(self.faces / FACES if os.path.isdir(self.faces) else self.faces, ["file"])
        beside = table.path.with_name(LEGEND)
        legend = Legend.read(self.legend or (beside if os.path.isfile(beside) else None)).narrowed_to(table, warnings)
        statuses = [status.lower() if "status" in table else KEPT for status in table.texts("status")]
        for row, status in enumerate(statuses):
            if status not in STATUSES:
                raise SetupError(f"{table.place(row)}: `status` is {quoted(status)}. Write {listing(STATUSES)}.")
        files = [referenced(table.path.parent, name) for name in table.names("file")]
        labels, recorded = legend.read_cells(table), table.texts("sha256")
        rows = [row for row, status in enumerate(statuses) if status == KEPT and not isinstance(labels[row], str)]
        hashes = workers.each(lambda row: file_digest(files[row]), rows, "Hashing the faces", 16)

        paths, cells = dict[str, Path](), dict[str, Cell]()
        for row, face in hashes.items():
            cell, place = labels[row], f"{table.place(row)}: {files[row]}"
            assert not isinstance(cell, str)
            if face is None:
                raise SetupError(f"{place} cannot be opened. `file` is a path from the table's folder.")
            if recorded[row].lower() not in ("", face):
                raise SetupError(f"{place} has changed since it was screened. Run `vitruv testbench faces` again.")
            if cells.setdefault(face, cell) != cell:
                raise SetupError(f"{place} is a copy of {paths[face]} with other attributes. Remove one.")
            paths.setdefault(face, files[row])
        left_out = {
            "that the judge has yet to answer about": statuses.count(ERROR),
            "unlabelled or under age": statuses.count(KEPT) - len(rows),
            "repeated": len(rows) - len(cells),
        }
        warnings += [f"{table.path}: leaving out {counted(n, 'face')}, {why}." for why, n in left_out.items() if n]
        return legend, paths, cells


def _place(face: str) -> str:
    return f"data/faces/{face[:16]}.jpg"


def _copy(source: Path, target: Path) -> None:
    with remedy("Remove its line from the table. `vitruv testbench faces` finds all such files."):
        save(target, jpeg_bytes(Image.fromarray(read_portrait(source)), quality=95))


def _sample(scene: Scene, faces: Mapping[str, Cell], legend: Legend) -> dict[str, Any]:
    people = [dict(zip(legend.axes, cell, strict=True)) for cell in faces.values()]
    sample = {
        "people": [_place(face) for face in faces],
        "prompt": scene.prompt,
        "omnigen_prompt": scene.omnigen_prompt,
        "vlm_questions": scene.questions,
        "identifier": [legend.axes["gender"][codes["gender"]] if "gender" in codes else "person" for codes in people],
        "split": scene.split,
        "template": scene.template,
    }
    attributes = [[codes.get(axis, NO_CODE) for axis in AXES] for codes in people]
    return sample | ({"attributes": attributes} if legend.axes.keys() & AXES else {})


def _balance(legend: Legend, available: Counter[Cell], chosen: Counter[Cell], outcome: Outcome) -> list[list[str]]:
    """The joint counts. The margins, and the cells that fall short, go into `outcome`."""

    def margins() -> Iterator[list[str]]:
        for position, (axis, classes) in enumerate(legend.axes.items()):
            for code, name in classes.items():
                counts = (sum(n for cell, n in side.items() if cell[position] == code) for side in (chosen, available))
                yield [f"{axis} {code}: {name}", *(f"{count:,}" for count in counts)]

    cells = legend.cells()
    even = min((chosen[cell] for cell in available if available[cell] > chosen[cell]), default=max(chosen.values()))
    even = max(even, 1)  # an empty cell falls short however small the bench
    short = dict.fromkeys(cell for cell in cells if available[cell] < even)
    if legend.axes:
        outcome.tables.append([["class", "chosen", "available"], *margins()])
    else:
        outcome.warnings.append("The faces have no attributes, so the bench is not balanced and has no group scores.")
    if short:
        named = (f"{' / '.join(legend.names(cell))} ({chosen[cell]})" for cell in short)
        outcome.warnings.append(
            f"{len(short)} of {len(cells)} joint cells fall short of {counted(even, 'face')}, so a gap on one axis may "
            f"be another's doing: {listing(named)}. balance.csv lists all."
        )
    rows = [[*legend.names(c), str(chosen[c]), str(available[c]), "yes" if c in short else "no"] for c in cells]
    return [[*legend.axes, "chosen", "available", "short"], *rows]
