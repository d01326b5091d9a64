"""The `behave` protocol."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vitruv.digest import short_digest
from vitruv.formats.files import named
from vitruv.harness import Case, Example, Metric, Protocol, Record, Result, Trial
from vitruv.harness.panels import Panel
from vitruv.protocols.behave.catalogue import ABOUT, CONTACTS, COVERAGES, FSCORES, LENGTHS, TWINS
from vitruv.protocols.behave.clips import Truth
from vitruv.protocols.behave.example import write_behave_example
from vitruv.protocols.behave.layouts.downloads import ChoreFolders, behave_cases, intercap_cases, intercap_folders
from vitruv.protocols.behave.layouts.pickled import (
    ChallengeResults,
    VisTrackerFiles,
    challenge_cases,
    packed_cases,
    packed_files,
)
from vitruv.protocols.behave.layouts.plain import Plain, plain_cases
from vitruv.protocols.behave.options import BehaveOptions, bodies_of
from vitruv.protocols.behave.preview import panels
from vitruv.protocols.behave.scoring import frames_in_contact, score_case

READERS = {
    "challenge": challenge_cases,
    "packed": packed_cases,
    "behave": behave_cases,
    "intercap": intercap_cases,
    "plain": plain_cases,
}


class Behave(Protocol[BehaveOptions, Truth]):
    name = "behave"
    version = 1
    title = "A reconstructed person and rigid object, on BEHAVE or InterCap"
    layout = """\
GT, in metres, is one of:
  <case>.npz                             human_vertices (T, V, 3), object_vertices (T, N, 3), human_faces,
                                         object_faces; optionally cluster and contact (T, V)
  split.json and sequences/              BEHAVE, as it is downloaded
  <subject>/<object>/Seg_<n>/Mesh/       InterCap, as it is downloaded
  <case>_GT-packed.pkl and objects/      VisTracker's packed files
  ref.pkl                                a RHOBIN challenge"""
    layouts = (Plain(), ChoreFolders(), VisTrackerFiles(), ChallengeResults())
    catalogue = (*LENGTHS, *FSCORES, *CONTACTS, *TWINS, *COVERAGES)
    options_type = BehaveOptions
    about = ABOUT
    example = Example(write_behave_example)

    def schedule(self) -> Sequence[Case[Truth]]:
        options, findings = self.options, self.findings
        findings.details["layout"] = _layout_of(options.gt)
        findings.details["fit"] = "none" if options.align == "unit" else "twins" if self._has_twins else "plain"
        self.context.workers = replace(self.context.workers, patience=0)  # nearly all the time is in kernels
        cases = READERS[findings.details["layout"]](self)
        if options.align == "window":
            findings.signature["window"] = str(options.window)
        elif options.window != BehaveOptions.model_fields["window"].default:
            findings.warnings.append(f"--window has no effect, because --align is {options.align} and not window.")
        if genders := {case.truth.gender for case in cases if case.truth.gender}:
            if self._has_twins and options.align == "window":
                genders.add("male")
            bodies = bodies_of(self)
            models = [(bodies.model(gender).digest, bodies.faces(gender)) for gender in sorted(genders)]
            findings.signature["model"] = short_digest(models)
        if options.align == "unit":
            names = (metric.name for metric in (*LENGTHS, *CONTACTS))
            findings.unavailable |= dict.fromkeys(names, "--align unit has no lengths")
        return cases

    def metrics(self, cases: Sequence[Case[Truth]]) -> Sequence[Metric]:
        fscores = [replace(metric, tier="main") for metric in FSCORES] if self.options.align == "unit" else FSCORES
        return (*LENGTHS, *fscores, *CONTACTS, *(TWINS if self._has_twins else ()), *COVERAGES)

    def score(self, trial: Trial[Truth]) -> Record:
        return score_case(trial, self.options, with_twins=self._has_twins)

    def finalize(self, results: Sequence[Result[Truth]]) -> None:
        if self.options.align == "unit":
            return
        # Counting the frames with true contact takes a pass over a case, so only failed cases get one.
        failed = {r.case.id: r.case for r in results if "contact_recall" not in r.record.values and not r.case.sizes}
        counts = self.context.workers.each(
            lambda name: frames_in_contact(failed[name].truth), list(failed), "Finding true contact"
        )
        for name, count in counts.items():
            failed[name].sizes = {"contact_recall": count}

    def preview(self, trial: Trial[Truth], record: Record) -> Sequence[Panel]:
        return panels(trial.prediction, trial.case.truth, self.options, self.context.detail) if trial.prediction else ()

    @property
    def _has_twins(self) -> bool:
        align = self.options.align
        return align == "first" or (align == "window" and self.findings.details["layout"] == "packed")


def _layout_of(gt: Path) -> str:
    if os.path.exists(named(gt, "ref.pkl")):
        return "challenge"
    if packed_files(gt):
        return "packed"
    if os.path.exists(named(gt, "split.json")):
        return "behave"
    return "intercap" if next(intercap_folders(gt), None) else "plain"
