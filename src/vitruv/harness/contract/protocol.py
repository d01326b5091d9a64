"""What a protocol is: its schedule, its catalogue of metrics and its formulas."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from vitruv.errors import remedy
from vitruv.formats.files import files_by_stem
from vitruv.harness.contract.about import About, Example, Exports
from vitruv.harness.contract.array_layout import Arrays
from vitruv.harness.contract.context import Context
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.inputs import Inputs
from vitruv.harness.contract.layout import FilePerCase, Layout
from vitruv.harness.contract.metric import Metric
from vitruv.harness.contract.settings import Options, Study
from vitruv.harness.contract.trials import Case, Record, Result, SeedScores, Trial, Truth
from vitruv.harness.panels import Panel

OwnOptions = TypeVar("OwnOptions", bound=Options)
Source = TypeVar("Source")


@dataclass
class Protocol(Generic[OwnOptions, Truth]):
    """A benchmark. A simple one declares itself and writes `score`. The hooks stand in the order of their calls."""

    name: ClassVar[str]
    version: ClassVar[int]
    """Goes up whenever any number can change."""
    title: ClassVar[str]
    layout: ClassVar[str] = ""
    """The files under GT. `describe` and error messages show it, followed by the text of each of `layouts`."""
    layouts: ClassVar[Sequence[Layout]] = ()
    """The ways in which predictions may be stored. Default: `PRED/<case>.npz`, which `score` reads itself."""
    catalogue: ClassVar[Sequence[Metric]]
    options_type: ClassVar[type[Options]] = Options
    study_type: ClassVar[type[Study]] = Study
    inputs_type: ClassVar[type[Inputs] | None] = None
    """For a benchmark whose generators must be given something."""
    about: ClassVar[About] = About()
    example: ClassVar[Example | None] = None
    exports: ClassVar[Exports | None] = None

    options: OwnOptions
    study: Study
    findings: Findings
    context: Context

    def schedule(self) -> Sequence[Case[Truth]]:
        """The cases, from the ground truth alone. With an `Arrays` layout, the default is each `GT/<case>.npz`."""
        for layout in self.layouts:
            if isinstance(layout, Arrays):
                read: Any = layout.read_case
                return self.read_cases(files_by_stem(self.options.gt, layout.suffixes), read)
        raise NotImplementedError(f"{type(self).__name__} must define `schedule`")

    def read_cases(
        self, sources: Mapping[str, Source], read: Callable[[str, Source], Case[Truth]]
    ) -> list[Case[Truth]]:
        """For `schedule`: `read` each wanted case in parallel, noting every broken one rather than only the first."""

        def read_one(name: str) -> Case[Truth]:
            with remedy("Repair the ground truth, or leave the case out with --manifest."):
                return read(name, sources[name])

        wanted = self.context.wanted
        names = sorted(name for name in sources if wanted is None or name in wanted)
        size = max(layout.batch_size for layout in layouts_of(type(self)))
        cases = self.context.gather(read_one, names, "Reading the ground truth", size)
        self.findings.broken_cases |= set(names) - cases.keys()
        return list(cases.values())

    def metrics(self, cases: Sequence[Case[Truth]]) -> Sequence[Metric]:
        """The metrics of this schedule and these options. The layouts are set up by now."""
        return self.catalogue

    def score(self, trial: Trial[Truth]) -> Record:
        """One trial, whose `prediction` is read and checked. It runs in threads, and must change nothing.

        A `BadFileError` about one of the trial's own files makes it an invalid case.
        """
        raise NotImplementedError(f"{type(self).__name__} must define `score` or `extract`")

    def extract(self, trials: Sequence[Trial[Truth]]) -> Sequence[Record]:
        """In place of `score`, for a batched model: a record for each of up to a layout's `batch_size` trials."""
        return [self.score(trial) for trial in trials]

    def finalize(self, results: Sequence[Result[Truth]]) -> None:
        """Apply the rules that look across cases, by changing the records and the findings. It is never stored.

        An `Evaluator` calls it again for each result, so it must keep nothing on the protocol.
        """

    def score_seed(self, results: Sequence[Result[Truth]]) -> SeedScores | None:
        """What depends on all the cases of one seed, failed ones included, such as FID or ranks. It runs in threads."""
        return None

    def preview(self, trial: Trial[Truth], record: Record) -> Sequence[Panel]:
        """What went wrong in one trial. Its `prediction` is None if it could not be read."""
        return ()

    def overview(self, results: Sequence[Result[Truth]]) -> Sequence[Panel]:
        """Views of the whole run for the report, beyond those that it makes from any metric."""
        return ()


AnyProtocol = Protocol[Any, Any]
_DEFAULT_LAYOUTS = (FilePerCase(),)


def layouts_of(kind: type[AnyProtocol]) -> Sequence[Layout]:
    return kind.layouts or _DEFAULT_LAYOUTS


def layout_text(kind: type[AnyProtocol]) -> str:
    """Every file that the protocol reads."""
    return "\n".join(filter(None, [kind.layout, *(layout.text for layout in kind.layouts)]))
