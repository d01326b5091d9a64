"""Everything that is settled before any work: options, settings files, the schedule, its trials and the signature."""

import os
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vitruv.digest import digest
from vitruv.errors import SetupError, listing, quoted, remedy
from vitruv.formats.files import entries, named
from vitruv.formats.near_misses import misnamed_files
from vitruv.formats.tables import read_table
from vitruv.formats.text import read_toml
from vitruv.harness.contract.context import Context
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.metric import Metric
from vitruv.harness.contract.protocol import layout_text, layouts_of
from vitruv.harness.contract.registry import AnyProtocol
from vitruv.harness.contract.settings import MethodInfo, Options, Study, flag, given_paths
from vitruv.harness.contract.trials import Case, Trial
from vitruv.harness.contract.workers import Progress, Workers, usable_cores
from vitruv.harness.running.declarations import apply_declarations
from vitruv.harness.running.finding import find_trials, in_order
from vitruv.harness.running.signing import sign_options, signature

DISCLOSURES = MethodInfo.model_fields.keys() - {"name", "source", "settings"}


@dataclass(frozen=True)
class Plan:
    protocol: AnyProtocol
    cases: Sequence[Case[Any]]
    """By id."""
    trials: Sequence[Trial[Any]]
    """By case, then seed."""
    metrics: Sequence[Metric]
    truth_digests: Mapping[str, str]

    @property
    def signature(self) -> str:
        return signature(self.protocol, self.cases, self.truth_digests)

    @property
    def batch_size(self) -> int:
        return min((layout.batch_size for layout in self.protocol.context.layouts), default=1)


def parse_options(kind: type[AnyProtocol], given: Mapping[str, Any], spell: Callable[[str], str] = str) -> Options:
    return kind.options_type.parse(kind.name, given, spell)


def make_plan(
    kind: type[AnyProtocol],
    options: Options,
    findings: Findings,
    progress: Progress,
    cleanup: ExitStack,
    *,
    only_previews: bool = False,
) -> Plan:
    """As much of a plan as the inputs allow. Problems go into `findings`; only one that blocks the rest is raised.

    With no `pred`, it is an `Evaluator`'s, and has no trials.
    """
    absent = _absent_paths(options, findings)
    study_path, study, method, manifest = options.study, None, MethodInfo(), None
    if not absent & {"gt", "study"}:
        with findings.gathering():
            if not study_path and kind.study_type.file_under_gt:
                study_path = named(options.gt, kind.study_type.file_under_gt)
            study = _read_study(kind, study_path, findings)
    if "method_info" not in absent:
        with findings.gathering():
            method = _read_method(options, findings)
    if options.manifest and "manifest" not in absent:
        with findings.gathering():
            manifest = _read_manifest(options.manifest, findings)
    if study is None or absent - {"pred", "method_info", "manifest"}:
        raise SetupError(*findings.problems)

    workers = Workers(options.jobs or usable_cores(), progress)
    context = Context(study, study_path is not None, method, findings, workers, manifest, cleanup, not options.pred)
    context.only_previews = only_previews
    protocol = kind(options, study, findings, context)
    sign_options(protocol)
    cases: Sequence[Case[Any]] = []
    with findings.gathering():
        cases = _schedule(protocol, manifest)
    if not cases:
        raise SetupError(*_why_no_case(kind, options.gt, findings))

    trials: Sequence[Trial[Any]] = []
    with findings.gathering():
        if context.in_memory:
            _set_up_for_memory(protocol, cases)
        elif "pred" not in absent:
            trials = _locate(protocol, cases)
    _warn_of_repeated_paths(kind, options, context)
    metrics = apply_declarations(protocol, protocol.metrics(cases))
    return Plan(protocol, cases, trials, metrics, _truth_digests(cases))


def _truth_digests(cases: Sequence[Case[Any]]) -> dict[str, str]:
    """Many cases may share one ground truth."""
    distinct = {id(case.truth): case.truth for case in cases}
    digests = {key: "" if truth is None else digest(truth) for key, truth in distinct.items()}
    return {case.id: digests[id(case.truth)] for case in cases}


def make_early_resources(plan: Plan) -> None:
    for resource in list(plan.protocol.context.resources.values()):
        if resource.early:
            resource()


def _warn_of_repeated_paths(kind: type[AnyProtocol], options: Options, context: Context) -> None:
    findings, places = context.findings, {os.path.realpath(place) for place in options.pred}
    if len(places) < len(options.pred):
        findings.warnings.append("One --pred is given more than once, and each time counts as another seed.")
    # A study's folder may well hold its results too.
    is_shared = kind.study_type.file_under_gt or any(layout.lies_beside_truth for layout in context.layouts)
    if os.path.realpath(options.gt) in places and not is_shared:
        findings.warnings.append("--pred is --gt, so the ground truth may be scored against itself.")


def _set_up_for_memory(protocol: AnyProtocol, cases: Sequence[Case[Any]]) -> None:
    layouts = [layout for layout in layouts_of(type(protocol)) if layout.takes_arrays and layout.suits(protocol)]
    if not layouts:
        raise SetupError(
            f"{protocol.name} cannot take predictions from memory for this --gt. Write them as files, and use "
            f"`vitruv.score`.\n{_layout(type(protocol))}"
        )
    protocol.context.layouts = layouts[:1]
    layouts[0].set_up(protocol, cases, [])


def _absent_paths(options: Options, findings: Findings) -> set[str]:
    absent = set()
    for name, path in given_paths(options):
        if fault := _path_fault(path, is_file=name in ("study", "method_info", "manifest")):
            absent.add(name)
            findings.problems.append(f"{flag(name)} {path} {fault}")
    return absent


def _path_fault(path: Path, *, is_file: bool) -> str | None:
    try:
        is_folder = stat.S_ISDIR(path.stat().st_mode)
    except FileNotFoundError:
        if os.path.islink(path):
            return f"is a link to {os.readlink(path)}, which does not exist. Check the link."
        place = "" if path.is_absolute() else f" (the working folder is {Path.cwd()})"
        return f"does not exist{place}. Check the path."
    except OSError as error:
        return f"cannot be opened: {error.strerror}. Check the path and its permissions."
    return "is a folder. Name the file itself." if is_file and is_folder else None


def _why_no_case(kind: type[AnyProtocol], gt: Path, findings: Findings) -> list[str]:
    if not findings.problems:
        return [f"--gt {gt} holds no {kind.about.case_noun}. {_contents(gt)}\n{_layout(kind)}"]
    if len(findings.broken_cases) > 1:
        return [f"No {kind.about.case_noun} of --gt {gt} can be used. Are --gt and --pred swapped?", *findings.problems]
    return findings.problems


def _contents(path: Path) -> str:
    """What is there instead, which shows a path that is one level off or the wrong one of two."""
    with suppress(SetupError):
        names = [entry.name for entry in entries(path)]
        return f"It has {listing(names)}." if names else "It is empty."
    return "It is a file." if os.path.isfile(path) else ""


def _layout(kind: type[AnyProtocol]) -> str:
    return f"The expected layout is:\n\n{layout_text(kind)}\n\n`vitruv example {kind.name} DIR` writes a small one."


def _read_study(kind: type[AnyProtocol], path: Path | None, findings: Findings) -> Study:
    if path is None:
        return kind.study_type()
    if not os.path.exists(path):
        raise SetupError(f"{path} does not exist. Check --gt. {_contents(path.parent)}\n{_layout(kind)}")
    with remedy("Correct the file, and save it as UTF-8."):
        study = read_toml(path, kind.study_type)
    if study.formal and study.stage != "formal":
        findings.warnings.append(f"{path}: `formal` needs `signed_by`, so this run is a pilot.")
    return study


def _read_method(options: Options, findings: Findings) -> MethodInfo:
    beside = [named(folder, "method.toml") for folder in options.pred]
    paths = [options.method_info] if options.method_info else [path for path in beside if os.path.isfile(path)]
    with remedy("Correct the file, and save it as UTF-8."):
        found = [read_toml(path, MethodInfo) for path in paths]
    for folder in () if paths else options.pred:
        findings.warnings += misnamed_files(folder, ["method.toml"])
    for path, method in zip(paths, found, strict=True):
        for key in sorted((method.settings.keys() & DISCLOSURES) - method.model_fields_set):
            findings.warnings.append(
                f"{path}: `{key}` stands under [settings], where it is only a note. To declare it, move it above."
            )
    # Seeds of one method may well differ in their settings, such as the seed.
    if len({method.model_dump_json(exclude={"settings"}) for method in found}) > 1:
        raise SetupError(f"{listing(paths)} differ, but seeds belong to one method. Name one with --method-info.")
    return found[0] if found else MethodInfo()


@dataclass(frozen=True)
class _Listed:
    place: str
    cluster: str


def _read_manifest(path: Path, findings: Findings) -> dict[str, _Listed]:
    with remedy("--manifest is a table with a column `case` and, if wanted, `cluster`."):
        table = read_table(path, ["case"])
        # The ground truth is not read yet, and may well have a case called `mean`.
        table = table.without_totals("case", real={name for name in table.texts("case") if name.islower()} - {"total"})
        rows, clusters = table.rows_by("case"), table.texts("cluster")
    table.require_named_clusters(["case"])
    findings.warnings += table.warnings + table.misnamed(["case", "cluster"])
    if not rows:
        raise SetupError(f"{path} lists no case. Add a line for each case to score.")
    return {name: _Listed(table.place(row), clusters[row]) for name, row in rows.items()}


def _schedule(protocol: AnyProtocol, manifest: Mapping[str, _Listed] | None) -> list[Case[Any]]:
    with remedy(_layout(type(protocol))):
        scheduled = protocol.schedule()
    cases = {case.id: case for case in scheduled}
    if len(cases) < len(scheduled):
        raise ValueError(f"{protocol.name} scheduled a case twice")
    if manifest is not None:
        if unknown := [name for name in manifest if name not in cases and name not in protocol.findings.broken_cases]:
            protocol.findings.problems.append(
                f"{manifest[unknown[0]].place}: {protocol.options.gt} has no case {listing(map(quoted, unknown))}.\n"
                "A manifest is a subset of the ground truth: correct the name, or remove the line."
            )
        cases = {name: case for name, case in cases.items() if name in manifest}
    for name, case in cases.items():
        own = case.cluster or name
        case.cluster = (manifest[name].cluster if manifest else "") or own
        protocol.context.has_other_clusters |= case.cluster != own
    return [cases[name] for name in sorted(cases, key=in_order)]


def _locate(protocol: AnyProtocol, cases: Sequence[Case[Any]]) -> list[Trial[Any]]:
    kind, places, warnings = type(protocol), protocol.options.pred, protocol.findings.warnings
    earlier = len(warnings)
    with remedy(_layout(kind)):
        trials = find_trials(protocol, cases)
    if all(trial.is_missing for trial in trials):
        problem = (
            f"--pred {listing(places)} holds no prediction for any scheduled {kind.about.case_noun}, "
            f"such as {cases[0].id}. {_contents(places[0])}"
        )
        # The warnings of finding name what is there instead, such as ids in another spelling.
        raise SetupError("\n".join([problem, *warnings[earlier:], _layout(kind)]))
    return trials
