"""What a protocol is: typed options, declared metrics, and four steps from ground truth to final records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from vitruv.arrays import Array
from vitruv.cache import VARIABLE, Cache
from vitruv.errors import BadFileError, SetupError, counted, listing, remedy
from vitruv.formats.files import files_by_stem
from vitruv.formats.numpy_files import Loaded
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.inputs import Inputs
from vitruv.harness.contract.metric import RELEASED, FromMeans, Metric
from vitruv.harness.contract.settings import MethodInfo, Options, Study
from vitruv.harness.contract.trials import Case, Record, Result, Status, Trial, Truth
from vitruv.harness.contract.workers import Workers
from vitruv.harness.panels import Panel
from vitruv.harness.storing.run import TrialRow

OwnOptions = TypeVar("OwnOptions", bound=Options)
Source = TypeVar("Source")
Output = TypeVar("Output")
Files = Mapping[str, Array | Mapping[str, Array]]
"""By path under PRED: the array of a `.npy`, or those of an `.npz`."""


@dataclass
class Protocol(ABC, Generic[OwnOptions, Truth]):
    """A benchmark. A simple one declares itself and writes `schedule` and `score`."""

    name: ClassVar[str]
    version: ClassVar[int]
    """Goes up whenever any number can change."""
    title: ClassVar[str]
    layout: ClassVar[str]
    """The files under GT and PRED, as `describe` and error messages show them."""
    catalogue: ClassVar[Sequence[Metric]]
    options_type: ClassVar[type[Options]] = Options
    study_type: ClassVar[type[Study]] = Study
    study_file: ClassVar[str | None] = None
    """A file under GT that is the study when `--study` is not given."""
    late_gates: ClassVar[tuple[str, ...]] = ()
    """Gates that `finalize` applies, since only the predictions tell whether a metric needs them."""
    suffixes: ClassVar[tuple[str, ...]] = (".npz",)
    batch_size = 1
    hashed_options: ClassVar[tuple[str, ...]] = ()
    """Path options of which the protocol hashes what it uses. Any other is hashed whole, for resuming."""
    export_patterns: ClassVar[tuple[str, ...]] = ()
    """Globs that match every file that `exports` may put in the run folder, so that stale ones can be removed."""
    case_noun: ClassVar[str] = "case"
    cluster_noun: ClassVar[str] = "cluster"
    example_paths: ClassVar[Mapping[str, str]] = {"gt": "gt"}
    """What `write_example` writes for each path option but `pred`."""
    inputs_type: ClassVar[type[Inputs] | None] = None
    """What `vitruv prepare` runs, for a benchmark whose generators must be given something."""
    citation: ClassVar[str] = ""
    """The benchmark's paper, for the methods paragraph. Empty for a protocol that is vitruv's own."""
    released_note: ClassVar[str] = "Published tables compare with the released figures."

    options: OwnOptions
    study: Study
    method: MethodInfo
    findings: Findings
    workers: Workers
    wanted: Collection[str] | None
    """The cases of `--manifest`. The harness narrows any schedule to them; knowing them only saves reading the rest."""
    cleanup: ExitStack
    """Unwound when the run ends, however it ends."""

    @abstractmethod
    def schedule(self) -> Sequence[Case[Truth]]:
        """Step 1: the cases, from the ground truth alone."""

    def locate(self, cases: Sequence[Case[Truth]]) -> Sequence[Trial[Truth]]:
        """Step 2: every trial of the cases, with its inputs. By default that is the file `PRED/<case><suffix>`."""
        trials = []
        for seed, folder in self.seeds.items():
            trials += self.trials_of(cases, seed, files_by_stem(folder, self.suffixes))
        return trials

    def precompute(self, trials: Sequence[Trial[Truth]]) -> None:
        """Slow work that goes through the shared cache, not the run's store. It starts once the set-up is sound."""

    def before_extract(self, trials: Sequence[Trial[Truth]]) -> None:
        """The same for what `extract` needs. Unlike `precompute`, it also runs on each worker of a cluster."""

    def extract(self, trials: Sequence[Trial[Truth]]) -> Sequence[Record]:
        """Step 3: a record for each of up to `batch_size` trials. It runs in threads, and must change nothing."""
        return [self.attempt(self.score, trial) for trial in trials]

    def score(self, trial: Trial[Truth]) -> Record:
        """Step 3 for one trial. A `BadFileError` about one of the trial's files makes it an invalid case."""
        raise NotImplementedError(f"{type(self).__name__} must define `score` or `extract`")

    def finalize(self, results: Sequence[Result[Truth]]) -> None:
        """Step 4: apply the rules that look across cases, by changing the records. It is redone in every run."""

    def metrics(self, cases: Sequence[Case[Truth]]) -> Sequence[Metric]:
        """The metrics of this schedule and these options."""
        return self.catalogue

    def record_settings(self) -> object:
        """What a record depends on besides its case and its trial. A change makes a resumed run extract it again."""
        known = {*Options.model_fields, *self.hashed_options}
        own = {name: value for name, value in self.options if name not in known}
        return own, self.study.frozen, self.method.model_dump_json(exclude={"name"}), self.findings.signature

    def exports(self, results: Sequence[Result[Truth]]) -> Iterable[tuple[str, Iterable[str]]]:
        """Further files for the run folder: each one's relative path, and its lines."""
        return ()

    def preview(self, trial: Trial[Truth], record: Record) -> Sequence[Panel]:
        """What went wrong in one trial, for the report. A saved run asks it of a few of its worst trials."""
        return ()

    def overview(self, results: Sequence[Result[Truth]]) -> Sequence[Panel]:
        """Views of the whole run for the report, beyond those that it makes from any metric."""
        return ()

    def inspect(self, trials: Sequence[Trial[Truth]]) -> Sequence[Record]:
        """Statuses and reasons for `check`. A protocol whose scoring is slow finds them a cheaper way."""
        return self.extract(trials)

    @classmethod
    def check_submission(cls, pred: Path, findings: Findings, workers: Workers) -> Sequence[TrialRow]:
        """For `check` with no ground truth: each case of a leaderboard submission, with its status."""
        raise SetupError(f"{cls.name}: `--gt` is missing, and predictions can only be checked against it.")

    @classmethod
    def files_to_save(cls, case: str, given: Loaded) -> Files:
        """For `vitruv.save`. It raises `BadFileError` for a wrong name or shape; values are judged when scored."""
        raise SetupError(
            f"{cls.name} does not read arrays by case, so `save` cannot write for it. "
            f"Write PRED in this layout, and try it with `vitruv check {cls.name}`:\n{cls.layout}"
        )

    @staticmethod
    def write_example(folder: Path, cases: int, methods: Mapping[str, float]) -> None:
        """Write synthetic `folder/gt`, and `folder/<method>` with errors of each given size (1 is typical)."""
        raise SetupError("This protocol has no example data. `vitruv describe` shows its layout.")

    @property
    def seeds(self) -> dict[str, Path]:
        return {str(seed): folder for seed, folder in enumerate(self.options.pred)}

    def declared_unavailable(self, metric: Metric) -> str | None:
        """Why the study or the method rules a metric out, if either does."""
        if closed := [gate for gate in metric.needs if not self.study.gates.get(gate)]:
            return f"the gate {listing(f'`{gate}`' for gate in closed)} is not open"
        sources = metric.reducer.sources if isinstance(metric.reducer, FromMeans) else [metric.source]
        if {metric.name, metric.name.removesuffix(RELEASED), *sources} & set(self.method.not_predicted):
            return "the method does not predict it"
        return None

    def read_cases(
        self, sources: Mapping[str, Source], read: Callable[[str, Source], Case[Truth]]
    ) -> list[Case[Truth]]:
        """`read` each wanted case in parallel, noting every broken one rather than only the first."""

        def read_one(name: str) -> Case[Truth]:
            with remedy("Repair the ground truth, or leave the case out with --manifest."):
                return read(name, sources[name])

        names = sorted(name for name in sources if self.wanted is None or name in self.wanted)
        cases = self.gather(read_one, names, "Reading the ground truth")
        self.findings.broken_cases |= set(names) - cases.keys()
        return list(cases.values())

    def gather(self, work: Callable[[str], Output], names: Sequence[str], label: str) -> dict[str, Output]:
        """`work` on each name in parallel. One with a fault in the set-up is noted, and left out."""

        def attempt(name: str) -> Output | SetupError:
            try:
                return work(name)
            except SetupError as error:
                return error

        outcomes = self.workers.each(attempt, names, label, self.batch_size)
        self.findings.problems += [p for o in outcomes.values() if isinstance(o, SetupError) for p in o.problems]
        return {name: outcome for name, outcome in outcomes.items() if not isinstance(outcome, SetupError)}

    def cached_rows(
        self, cache: Cache, keys: Sequence[str], compute: Callable[[Sequence[str]], Array], size: int, label: str
    ) -> dict[str, Array]:
        """A float32 vector for each key. Those that the cache lacks are computed in parallel, `size` at a time."""
        found = {key: np.frombuffer(value, "<f4") for key in keys if (value := cache.get(key)) is not None}
        absent, kept = [key for key in keys if key not in found], True
        for start, rows in self.workers.batches(compute, absent, size, label):
            for key, row in zip(absent[start : start + len(rows)], rows, strict=True):
                found[key] = row
                kept &= cache.put(key, row.astype("<f4").tobytes())
        if not kept:
            self.findings.warnings.append(
                f"{cache.folder} cannot be written, so each run repeats this work. Set {VARIABLE} to another folder."
            )
        return found

    def trials_of(self, cases: Sequence[Case[Truth]], seed: str, files: Mapping[str, Path]) -> list[Trial[Truth]]:
        """One seed's trials, from the file of each case that has one."""
        self.warn_of_unscheduled(self.seeds[seed], files, cases)
        return [Trial(case, seed, (files[case.id],) if case.id in files else ()) for case in cases]

    def warn_of_unscheduled(self, place: Path, found: Iterable[str], cases: Iterable[Case[Any]]) -> None:
        if extra := sorted(set(found) - {case.id for case in cases} - self.findings.broken_cases):
            what = counted(len(extra), f"unscheduled {self.case_noun}")
            self.findings.warnings.append(f"{place}: the predictions for {what} are ignored: {listing(extra)}.")

    @staticmethod
    def attempt(score: Callable[[Trial[Truth]], Record], trial: Trial[Truth]) -> Record:
        """Only a complaint about the trial's own file is the prediction's fault. Anything else stops the run."""
        try:
            return score(trial)
        except BadFileError as error:
            if error.path not in trial.files:
                raise
            return Record(Status.INVALID, error.brief)
