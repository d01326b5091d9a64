"""Everything that is settled before any work: options, settings files, the schedule, its trials and the signature."""

import gc
import os
import stat
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vitruv.digest import digest, short_digest
from vitruv.errors import SetupError, listing, quoted, remedy
from vitruv.formats.files import entries, named
from vitruv.formats.tables import read_table
from vitruv.formats.text import read_toml
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.metric import Metric
from vitruv.harness.contract.registry import AnyProtocol
from vitruv.harness.contract.settings import MethodInfo, Options, Study, flag, given_paths
from vitruv.harness.contract.trials import Case, Trial
from vitruv.harness.contract.workers import Progress, Workers, usable_cores
from vitruv.harness.running.declarations import apply_declarations
from vitruv.stats import RESAMPLES, SEED

LIGHT_BATCH = 1024
"""A protocol that takes this many trials at once has rows for cases, and no large garbage."""
YOUNG_COLLECTIONS = 1000


@dataclass(frozen=True)
class Plan:
    protocol: AnyProtocol
    cases: Sequence[Case[Any]]
    """By id."""
    trials: Sequence[Trial[Any]]
    """By case, then seed."""
    metrics: Sequence[Metric]
    truth_digests: Mapping[str, str]
    has_study: bool

    @property
    def signature(self) -> str:
        """What defines the measurement. Two runs can be compared only if theirs are equal."""
        schedule = [(c.id, c.cluster, c.group, sorted(c.labels.items()), c.size, c.seeds) for c in self.cases]
        fields = {
            "v": self.protocol.version,
            "manifest": short_digest(repr(schedule)),
            "gt": short_digest("".join(self.truth_digests.values())),
            **dict(sorted(self.protocol.findings.signature.items())),
            **({"study": short_digest(self.protocol.study.frozen)} if self.has_study else {}),
            "ci": "cluster-t",
            "b": RESAMPLES,
            "seed": SEED,
        }
        return "|".join([self.protocol.name, *(f"{key}:{value}" for key, value in fields.items())])


def parse_options(kind: type[AnyProtocol], given: Mapping[str, Any], spell: Callable[[str], str] = str) -> Options:
    return kind.options_type.parse(kind.name, given, spell)


def make_plan(
    kind: type[AnyProtocol], options: Options, findings: Findings, progress: Progress, cleanup: ExitStack
) -> Plan:
    """As much of a plan as the inputs allow. Problems go into `findings`; only one that blocks the rest is raised."""
    absent = _absent_paths(options, findings)
    if len({os.path.realpath(folder) for folder in options.pred}) < len(options.pred):
        findings.warnings.append("One --pred is given more than once, and each time counts as another seed.")
    study_path, study, method, manifest = options.study, None, MethodInfo(), None
    if not absent & {"gt", "study"}:
        with findings.gathering():
            study_path = study_path or (named(options.gt, kind.study_file) if kind.study_file else None)
            study = _read_study(kind, study_path, findings)
    if "method_info" not in absent:
        with findings.gathering():
            method = _read_method(options)
    if options.manifest and "manifest" not in absent:
        with findings.gathering():
            manifest = _read_manifest(options.manifest)
    if study is None or absent - {"pred", "method_info", "manifest"}:
        raise SetupError(*findings.problems)

    workers = Workers(options.jobs or usable_cores(), progress)
    protocol = kind(options, study, method, findings, workers, manifest, cleanup)
    while_light = cleanup.enter_context(ExitStack())
    if kind.batch_size >= LIGHT_BATCH:
        _collect_rarely(while_light)
    cases: Sequence[Case[Any]] = []
    with findings.gathering():
        cases = _schedule(protocol, manifest)
    if not cases:
        raise SetupError(*_why_no_case(kind, options.gt, findings))

    trials: Sequence[Trial[Any]] = []
    if "pred" not in absent:
        with findings.gathering():
            trials = _locate(protocol, cases)
    if protocol.batch_size < LIGHT_BATCH:  # its inputs turned out to need a model
        while_light.close()
    metrics = apply_declarations(protocol, protocol.metrics(cases), has_study=study_path is not None)
    truths = {case.id: "" if case.truth is None else digest(case.truth) for case in cases}
    return Plan(protocol, cases, trials, metrics, truths, study_path is not None)


def _collect_rarely(cleanup: ExitStack) -> None:
    """Searching every case, trial and record for cycles, again and again as they pile up, takes a third of a run."""
    first, second, full = gc.get_threshold()
    if full < YOUNG_COLLECTIONS:
        gc.set_threshold(first, second, YOUNG_COLLECTIONS)
        cleanup.callback(gc.set_threshold, first, second, full)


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
        return [f"--gt {gt} holds no {kind.case_noun}. {_contents(gt)}\n{_layout(kind)}"]
    if len(findings.broken_cases) > 1:
        return [f"No {kind.case_noun} of --gt {gt} can be used. Are --gt and --pred swapped?", *findings.problems]
    return findings.problems


def _contents(path: Path) -> str:
    """What is there instead, which shows a path that is one level off or the wrong one of two."""
    with suppress(SetupError):
        names = [entry.name for entry in entries(path)]
        return f"It has {listing(names)}." if names else "It is empty."
    return "It is a file." if os.path.isfile(path) else ""


def _layout(kind: type[AnyProtocol]) -> str:
    return f"The expected layout is:\n\n{kind.layout}\n\n`vitruv example {kind.name} DIR` writes a small one."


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


def _read_method(options: Options) -> MethodInfo:
    beside = [named(folder, "method.toml") for folder in options.pred]
    paths = [options.method_info] if options.method_info else [path for path in beside if os.path.isfile(path)]
    with remedy("Correct the file, and save it as UTF-8."):
        found = [read_toml(path, MethodInfo) for path in paths]
    # Seeds of one method may well differ in their settings, such as the seed.
    if len({method.model_dump_json(exclude={"settings"}) for method in found}) > 1:
        raise SetupError(f"{listing(paths)} differ, but seeds belong to one method. Name one with --method-info.")
    return found[0] if found else MethodInfo()


@dataclass(frozen=True)
class _Listed:
    place: str
    cluster: str


def _read_manifest(path: Path) -> dict[str, _Listed]:
    with remedy("--manifest is a UTF-8 table with a column `case` and, if wanted, `cluster`."):
        table = read_table(path, ["case"])
        rows, clusters = table.rows_by("case"), table.texts("cluster")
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
        case.cluster = (manifest[name].cluster if manifest else "") or case.cluster or name
    return [cases[name] for name in sorted(cases, key=_in_order)]


def _in_order(name: str) -> tuple[int, str]:
    """By text, but with 2 before 10."""
    return len(name) if name.isdecimal() else sys.maxsize, name


def _locate(protocol: AnyProtocol, cases: Sequence[Case[Any]]) -> list[Trial[Any]]:
    with remedy(_layout(type(protocol))):
        trials = sorted(protocol.locate(cases), key=lambda trial: _in_order(trial.case.id) + _in_order(trial.seed))
    if len({trial.case.id for trial in trials}) != len(cases):
        raise ValueError(f"{protocol.name} must locate a trial for every case, with no inputs if it is missing")
    if all(trial.is_missing for trial in trials):
        raise SetupError(
            f"--pred {listing(protocol.options.pred)} holds no prediction for any scheduled {protocol.case_noun}, "
            f"such as {cases[0].id}. {_contents(protocol.options.pred[0])}\n{_layout(type(protocol))}"
        )
    return trials
