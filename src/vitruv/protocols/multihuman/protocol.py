"""The `multihuman` protocol: the number of faces, their identities, prompt alignment and actions."""

from collections.abc import Sequence

from vitruv.errors import counted, listing
from vitruv.harness import About, Case, Example, Exports, Grouping, Metric, Protocol, Record, Result, Trial
from vitruv.harness.panels import Panel
from vitruv.protocols.multihuman.actions import RELEASED, score_actions
from vitruv.protocols.multihuman.bias import report_gaps, slot_names
from vitruv.protocols.multihuman.catalogue import MULTI_ID, PAPER, breakdowns, catalogue, needs_of
from vitruv.protocols.multihuman.example import write_multihuman_example
from vitruv.protocols.multihuman.exports import PATTERNS, exported_files
from vitruv.protocols.multihuman.inputs import MultiHumanInputs
from vitruv.protocols.multihuman.judging import judging_of
from vitruv.protocols.multihuman.layouts.features import FeatureFiles
from vitruv.protocols.multihuman.layouts.images import Images, look
from vitruv.protocols.multihuman.options import MultiHumanOptions
from vitruv.protocols.multihuman.preview import run_panels, sample_panels
from vitruv.protocols.multihuman.regions import PoseFile
from vitruv.protocols.multihuman.samples import AXES, SPLITS, Sample, find_metadata, read_samples, warn_of_doubts
from vitruv.protocols.multihuman.scoring import Features, leave_out, score_sample
from vitruv.protocols.multihuman.setting import Reference, setting_of
from vitruv.protocols.multihuman.slips import SHIFTS, try_neighbours, warn_of_shifted_ids

WITH_REFERENCES = (
    "multi_id",
    "multi_id_aligned",
    "id_blend_coverage",
    "id_conf",
    "position_accuracy",
    "region_adherence",
)
"""Those in which a failure would score 0."""


class MultiHuman(Protocol[MultiHumanOptions, Sample]):
    name = "multihuman"
    version = 2
    title = "Face count, identity, prompt alignment and actions in generated images of people (MultiHuman-Testbench)"
    layout = """\
GT/data/multihuman_metadata.json  a list of samples: people (paths under GT) and prompt; optionally vlm_questions,
                                  attributes, split, order and boxes. A sample's id is its position, from 0"""
    layouts = (Images(), FeatureFiles())
    catalogue = (
        *catalogue(SPLITS),
        *breakdowns(["<split>"], ["<N>"], {f"{axis}_<code>": f"that {axis} code" for axis in AXES}),
    )
    options_type = MultiHumanOptions
    inputs_type = MultiHumanInputs
    example = Example(write_multihuman_example)
    exports = Exports(PATTERNS, exported_files)
    about = About(
        citation="Borse, Choi, Park, Kim, Kadambi, Garrepalli, Yun, Hayat and Porikli. MultiHuman-Testbench: "
        "Benchmarking Image Generation for Multiple Humans. NeurIPS 2025 Datasets and Benchmarks Track.",
        bibtex="""\
@article{borse2025multihuman,
  title = {{MultiHuman-Testbench}: Benchmarking Image Generation for Multiple Humans},
  author = {Borse, Shubhankar and Choi, Seokeon and Park, Sunghyun and Kim, Jeongho and Kadambi, Shreya and
    Garrepalli, Risheek and Yun, Sungrack and Hayat, Munawar and Porikli, Fatih},
  journal = {arXiv preprint arXiv:2506.20879},
  year = {2025}
}""",
        case_noun="sample",
        cluster_noun="prompt",
        released_note="Published tables compare with the released figures; no published Unified compares with ours.",
        paper=(PAPER,),
        grouping=Grouping("people", by="people"),
    )

    def schedule(self) -> Sequence[Case[Sample]]:
        path, _ = find_metadata(self.options.gt)
        poses = PoseFile(self.options.poses) if self.options.poses else None
        return read_samples(path, self.options.num_simple, poses)

    def metrics(self, cases: Sequence[Case[Sample]]) -> Sequence[Metric]:
        samples, unavailable = [case.truth for case in cases], self.findings.unavailable
        judged = [split for split in SPLITS if any(sample.split == split and sample.questions for sample in samples)]
        lacks = setting_of(self).lacks | self._bench_lacks(cases)
        whole = catalogue(judged)
        for metric in whole:
            if reasons := [lacks[need] for need in needs_of(metric.name) if need in lacks]:
                unavailable[metric.name] = reasons[0]
            elif (split := metric.where.get("split")) and split not in judged:
                unavailable[metric.name] = f"no {split} sample has `vlm_questions`"
            elif metric.name in RELEASED and setting_of(self).provenance.get("judge_format") == "json":
                unavailable[metric.name] = "the official parser reads no JSON; use --judge-format text"
        parts = breakdowns(
            [split for split in SPLITS if any(sample.split == split for sample in samples)],
            map(str, sorted({len(sample.people) for sample in samples})),
            self._slot_names(cases),
        )
        # One line says that a metric does not exist; its breakdowns need not repeat it.
        declared = whole + [metric for metric in parts if not lacks.keys() & needs_of(metric.name)]
        if why := self.context.ruled_out(MULTI_ID):
            unavailable |= {metric.name: why for metric in declared if metric.name.startswith(MULTI_ID.name)}
        return declared

    def extract(self, trials: Sequence[Trial[Sample]]) -> Sequence[Record]:
        if isinstance(trials[0].layout, Images):
            records = look(self, trials)
            features = list(map(Features.of_image, records))
        else:
            records, features = [Record() for _ in trials], [trial.prediction for trial in trials]
        for trial, record, own in zip(trials, records, features, strict=True):
            references = self._references(trial.seed, trial.case.truth)
            score_sample(record, trial.case.truth, own, references, self.options.duplicate_threshold)
            if trial.is_probed and references and len(own.faces):
                try_neighbours(record, own, self._neighbours(trial))
        return records

    def finalize(self, results: Sequence[Result[Sample]]) -> None:
        scored = [result for result in results if "coverage" in result.record.values]
        if not scored:  # as in a check, which runs no network and asks no judge
            return
        self._leave_out_faceless(results)
        warn_of_shifted_ids(scored, self.findings)
        if "answers" not in setting_of(self).lacks:
            asked = [result for result in scored if result.case.truth.questions]
            if self.options.judge and not self.context.in_memory:
                judging_of(self).ask_about_files(asked)
            score_actions(asked, self.findings, can_ask_again=bool(self.options.judge))
        if names := self._slot_names([result.case for result in results]):
            report_gaps(results, names, self.findings)

    def preview(self, trial: Trial[Sample], record: Record) -> Sequence[Panel]:
        references, place = setting_of(self).references_of(trial.seed), self.options.pred[int(trial.seed)]
        return sample_panels(trial, record, references, place, self.context.detail)

    def overview(self, results: Sequence[Result[Sample]]) -> Sequence[Panel]:
        names = self._slot_names([result.case for result in results])
        return run_panels(results, names, has_identity=MULTI_ID.name not in self.findings.unavailable)

    def _references(self, seed: str, sample: Sample) -> list[Reference]:
        """There are none in a run without references, nor for a sample that lacks a portrait in Task 3."""
        references = setting_of(self).references_of(seed)
        known = references.load() if references else {}
        return [known[name] for name in sample.people] if known.keys() >= set(sample.people) else []

    def _neighbours(self, trial: Trial[Sample]) -> dict[str, list[Reference]]:
        samples = setting_of(self).samples
        neighbours = {}
        for shift, step in SHIFTS.items():
            sample = samples.get(str(int(trial.case.id) + step))
            if sample and (references := self._references(trial.seed, sample)):
                neighbours[shift] = references
        return neighbours

    def _slot_names(self, cases: Sequence[Case[Sample]]) -> dict[str, str]:
        return self.context.resource("codes", lambda: slot_names(find_metadata(self.options.gt)[1], cases))()

    def _bench_lacks(self, cases: Sequence[Case[Sample]]) -> dict[str, str]:
        task, samples = setting_of(self).task, [case.truth for case in cases]
        warn_of_doubts(cases, self.findings, with_regions=task == 2)
        lacks = {} if task == 2 else {"task 2": "it needs --task 2"}
        if not any(sample.questions for sample in samples):
            lacks["questions"] = "no sample has `vlm_questions`"
        if not any(sample.order for sample in samples):
            lacks["order"] = "no sample names an order of its people"
        if not any(sample.regions for sample in samples):
            lacks["regions"] = "no sample has `boxes`, or a pose in --poses"
        return lacks

    def _leave_out_faceless(self, results: Sequence[Result[Sample]]) -> None:
        """A reference with no face is not the generator's fault, so its samples count neither for nor against it."""
        setting, faceless, samples = setting_of(self), dict[str, None](), set[str]()
        for result in results if setting.references else ():
            sample = result.case.truth
            references = self._references(result.seed, sample)
            own = [name for name, one in zip(sample.people, references, strict=False) if not one.has_face]
            result.record.values["reference_coverage"] = float(bool(references) and not own)
            # In Task 3 the method drew the portrait, so there its sample keeps the 0 of a failure.
            if own and setting.task != 3:
                leave_out(result.record, [*WITH_REFERENCES, *(f"multi_id_{slot}" for slot in sample.slots)])
            if own:
                faceless |= dict.fromkeys(own)
                samples.add(result.case.id)
        if faceless:
            fate = "give 0 to" if setting.task == 3 else "leave out"
            self.findings.warnings.append(
                f"No face is found in the reference {listing(faceless, 10)}, so the identity metrics {fate} "
                f"{counted(len(samples), 'sample')}."
            )
