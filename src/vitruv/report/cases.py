"""One case of every method, as the page draws it: from the inputs, or else from the previews that the runs keep."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from vitruv.digest import file_digest
from vitruv.errors import BadFileError, SetupError, counted, quoted, suggestion
from vitruv.formats.images import read_image
from vitruv.harness.comparing.comparison import Comparison
from vitruv.harness.contract.trials import Status
from vitruv.harness.contract.workers import Workers, no_progress, usable_cores
from vitruv.harness.panels import Detail, Panel, Picture, Playback, Restricted, Track
from vitruv.harness.running.previews import WHOLE_RUN, WORST_OF_OTHERS, badness, ranking_metrics, worst_first
from vitruv.harness.running.revisiting import ChangedError, Revisit, revisit
from vitruv.harness.storing.folder import load_options, load_previews
from vitruv.harness.storing.run import Run
from vitruv.harness.storing.sharing import without_paths
from vitruv.report.grids import printable
from vitruv.report.progress import show_progress

FAILURES_SHOWN = 2
NO_FILE = (Status.MISSING, Status.INVALID)


@dataclass(frozen=True)
class Places:
    """Where the inputs are now, if they have moved. `pred` has each run's folders, in the order of the runs."""

    gt: Path | None = None
    pred: Sequence[Path] = ()

    def by_run(self, runs: Sequence[Run]) -> list[list[Path]]:
        for name, path in [("--gt", self.gt), *(("--pred", path) for path in self.pred)]:
            if path and not os.path.exists(path):
                raise SetupError(f"{name} {path} does not exist. Check the path.")
        counts, given = [len(run.options.get("pred") or ()) for run in runs], iter(self.pred)
        if self.pred and len(self.pred) != sum(counts):
            raise SetupError(
                f"--pred is given {counted(len(self.pred), 'time')}, but these runs were scored from "
                f"{counted(sum(counts), 'place')}. Give one --pred for each, in the order of the runs."
            )
        return [list(islice(given, count)) for count in counts]


@dataclass
class Source:
    """What one run's cases are drawn from."""

    name: str
    run: Run
    kept: dict[str, list[Panel]]
    inputs: Revisit | None = None
    problem: str = ""
    """Why there are no `inputs`."""
    changed: list[str] = field(default_factory=list)
    """The cases that were found to differ from what was scored."""

    def draw(self, position: int, metric: str | None, seed: str | None) -> tuple[list[Panel], str, str]:
        """The panels, their seed if the case has several, and what a reader must know of them."""
        case, note = self.run.cases[position].case, self.problem
        if self.inputs:
            trials = np.flatnonzero(self.run.owners == position)
            rows = [self.run.trials[at] for at in trials[np.argsort(-badness(self.run, metric)[trials], kind="stable")]]
            row = min(rows, key=lambda row: (row.seed != seed, row.status in NO_FILE, row.status == Status.OK))
            try:
                return self.inputs.preview(case, row.seed), row.seed if len(rows) > 1 else "", ""
            except ChangedError as error:
                self.changed.append(case)
                note = str(error)
            except Exception as error:  # one picture is not worth the other methods', or the whole report
                note = f"It could not be drawn: {error!r}."
        if case in self.kept and note:
            note += " This is the preview that the run kept."
        return self.kept.get(case, []), "", note


def _paths_of(run: Run) -> list[Path]:
    """Its folder and its inputs. A path with spaces can be cut out of a note only if it is known."""
    if run.path is None:
        return []
    values = chain.from_iterable(own if isinstance(own, list) else [own] for own in load_options(run.path).values())
    return [run.path, *(Path(value) for value in values if isinstance(value, str) and os.path.isabs(value))]


class Cases:
    def __init__(
        self, comparison: Comparison, places: Places, detail: Detail, cleanup: ExitStack, *, restricted: bool
    ) -> None:
        """With `restricted`, pictures that may not be shared are shown too."""
        self._restricted, self.sources = restricted, list[Source]()
        self.ranking = ranking_metrics(comparison.runs[-1])
        self._private = [path for path in (places.gt, *places.pred) if path]
        for name, run, pred in zip(comparison.names, comparison.runs, places.by_run(comparison.runs), strict=True):
            source = Source(name, run, load_previews(run))
            try:
                self._private += _paths_of(run)
                source.inputs = revisit(run, places.gt, pred, detail, show_progress, cleanup)
            except SetupError as error:
                source.problem = error.problems[0].splitlines()[0]
            except Exception as error:  # the figures are worth showing without pictures
                source.problem = f"Its inputs could not be read: {error!r}."
            self.sources.append(source)

    def overview(self) -> dict[str, Any]:
        return self._packed((source.kept.get(WHOLE_RUN, []), "", "") for source in self.sources)

    def case(self, position: int, metric: str | None = None, seed: str | None = None) -> dict[str, Any]:
        """Of several seeds, each method shows `seed`, or else its worst in `metric`."""
        ranked = metric or next(iter(self.ranking), None)
        by_name = {source.name: source for source in self.sources}
        workers = Workers(usable_cores(), no_progress)
        drawn = workers.each(lambda name: by_name[name].draw(position, ranked, seed), list(by_name), "Drawing")
        return self._packed(drawn[name] for name in by_name)

    @property
    def has_pictures(self) -> bool:
        kept = chain.from_iterable(panels for source in self.sources for panels in source.kept.values())
        return any(isinstance(panel, Picture) for panel in kept)

    def warn(self) -> None:
        for source in self.sources:
            text = source.problem and f"{source.name} shows only the previews that it kept. {source.problem}"
            if source.changed:
                text = f"The inputs of {source.name} have changed since it was scored, as in {min(source.changed)}."
            if text and source.kept.keys() - {WHOLE_RUN}:
                logging.getLogger("vitruv").warning("%s", printable(text))

    def positions(self, names: Iterable[str]) -> list[int]:
        known = {row.case: position for position, row in enumerate(self.sources[0].run.cases)}
        if unknown := [name for name in names if name not in known]:
            raise SetupError(*(f"These runs have no case {quoted(n)}. {suggestion(n, known)}" for n in unknown))
        return list(dict.fromkeys(known[name] for name in names))

    def most_telling(self) -> list[int]:
        """Each method's worst cases and its largest differences from the baseline, taking turns."""
        queues = list(chain.from_iterable(self._queues(source) for source in reversed(self.sources)))
        return [case for case in dict.fromkeys(chain.from_iterable(zip_longest(*queues))) if case is not None]

    def _queues(self, source: Source) -> Iterator[list[int]]:
        run, baseline = source.run, self.sources[0].run
        if source.inputs is None:
            yield self.positions([case for case in source.kept if case != WHOLE_RUN])
            return
        has_file = np.array([row.status not in NO_FILE for row in run.trials])
        drawable, metrics = set(run.owners[has_file].tolist()), [name for name in self.ranking if name in run.columns]

        def worst(names: Sequence[str]) -> list[int]:
            return [case for case in worst_first(run, names).tolist() if case in drawable]

        yield worst(metrics[: 1 + WORST_OF_OTHERS])
        if metrics and run is not baseline and metrics[0] in baseline.columns:
            with np.errstate(invalid="ignore"):
                gaps = run.case_values(metrics[0]) - baseline.case_values(metrics[0])
            order = np.argsort(gaps, kind="stable")
            yield order[::-1][gaps[order[::-1]] > 0].tolist()
            yield order[gaps[order] < 0].tolist()
        yield run.owners[has_file & ~run.is_ok][:FAILURES_SHOWN].tolist()
        yield [case for name in metrics[1 : 1 + WORST_OF_OTHERS] for case in worst([name])[:1]]

    def _packed(self, drawn: Iterable[tuple[Sequence[Panel], str, str]]) -> dict[str, Any]:
        """The methods share the ground truth's tracks, which are most of the bytes."""
        tracks: list[Track] = []

        def plain(panel: Panel) -> dict[str, Any]:
            if isinstance(panel, Restricted):
                return self._picture(panel)
            if not isinstance(panel, Playback):
                return asdict(panel)
            for track in panel.tracks:
                if track not in tracks:
                    tracks.append(track)
            alignments = [asdict(alignment) for alignment in panel.alignments]
            return vars(panel) | {"tracks": [tracks.index(track) for track in panel.tracks], "alignments": alignments}

        runs = [
            {"panels": [plain(panel) for panel in panels], "seed": seed, "note": without_paths(note, self._private)}
            for panels, seed, note in drawn
        ]
        return {"runs": runs, "tracks": [vars(track) for track in tracks]}

    def _picture(self, panel: Restricted) -> dict[str, Any]:
        # The digest keeps a run from elsewhere from naming just any picture on this machine.
        if self._restricted and file_digest(panel.path) == panel.digest:
            with suppress(BadFileError):
                return asdict(Picture.of(panel.title, read_image(panel.path), side=panel.side)) | {"small": True}
        why = "its file has moved or changed" if self._restricted else "not embedded"
        return {"kind": panel.kind, "title": panel.title, "why": why}
