"""The `multiid` protocol: identity against the references and against a real photo of the same people."""

from collections import Counter
from collections.abc import Sequence

from vitruv.errors import listing
from vitruv.harness import About, Case, Example, Exports, Grouping, Metric, Protocol, Record, Result, SeedScores, Trial
from vitruv.harness.panels import Panel
from vitruv.protocols.multihuman.feature_files import EXPORTED, shortened
from vitruv.protocols.multihuman.multiid.catalogue import PAPER, catalogue
from vitruv.protocols.multihuman.multiid.example import write_multiid_example
from vitruv.protocols.multihuman.multiid.features import FeatureFiles, exported_files
from vitruv.protocols.multihuman.multiid.images import Images, look
from vitruv.protocols.multihuman.multiid.inputs import MultiIdInputs
from vitruv.protocols.multihuman.multiid.options import MultiIdOptions
from vitruv.protocols.multihuman.multiid.preview import sample_panels
from vitruv.protocols.multihuman.multiid.samples import Sample, read_samples
from vitruv.protocols.multihuman.multiid.scoring import FACE_METRICS, is_whole, released_figures, score_sample
from vitruv.protocols.multihuman.multiid.setting import setting_of
from vitruv.protocols.multihuman.scoring import leave_out


class MultiId(Protocol[MultiIdOptions, Sample]):
    name = "multiid"
    version = 1
    title = "Identity, copy-paste and blending in generated images of known people (MultiID-Bench)"
    layout = """\
GT/<subset>.json              a list of samples: prompt, image_paths (the references) and ori_img_path (the target).
                              A sample's id is its target's stem, such as 0412
GT/p1/untar/, p2/untar/, p3/  the photos of each subset"""
    layouts = (Images(), FeatureFiles())
    catalogue = tuple(catalogue(["<embedder>"]))
    options_type = MultiIdOptions
    inputs_type = MultiIdInputs
    example = Example(write_multiid_example, options={"subset": "p2"})
    exports = Exports(EXPORTED, exported_files)
    about = About(
        citation="Xu et al. WithAnyone: Towards Controllable and ID-Consistent Image Generation. arXiv 2510.14975.",
        bibtex="""\
@article{xu2025withanyone,
  title = {{WithAnyone}: Towards Controllable and {ID}-Consistent Image Generation},
  author = {Xu, Hengyuan and Cheng, Wei and Xing, Peng and Fang, Yixiao and Wu, Shuhan and Wang, Rui and
    Zeng, Xianfang and Yu, Gang and Ma, Xinjun and Jiang, Yu-Gang},
  journal = {arXiv preprint arXiv:2510.14975},
  year = {2025}
}""",
        case_noun="sample",
        cluster_noun="sample",
        released_note="Published tables compare with released figures from the authors' own models.",
        paper=PAPER,
        grouping=Grouping("people", by="people"),
    )

    def schedule(self) -> Sequence[Case[Sample]]:
        return read_samples(self.options.gt, self.options.subset)

    def metrics(self, cases: Sequence[Case[Sample]]) -> Sequence[Metric]:
        setting, unavailable = setting_of(self), self.findings.unavailable
        declared = catalogue(setting.embedders)
        if twice := [name for name, uses in Counter(metric.name for metric in declared).items() if uses > 1]:
            self.findings.problems.append(
                f"An embedder's name makes a second metric `{twice[0]}`. Rename the embedder."
            )
        has_several = any(len(case.truth.references) > 1 for case in cases)
        for metric in declared:
            needs_faces = metric.name.startswith((*FACE_METRICS, "reference_coverage"))
            if why := setting.lacks.get(metric.name.removesuffix("_released")):
                unavailable[metric.name] = why
            elif "references" in setting.lacks and (needs_faces or metric.name.endswith("_released")):
                unavailable[metric.name] = setting.lacks["references"]
            elif metric.name.startswith("blend") and not has_several:
                unavailable[metric.name] = "it needs two people in a sample"
        return declared

    def extract(self, trials: Sequence[Trial[Sample]]) -> Sequence[Record]:
        if isinstance(trials[0].layout, Images):
            records = look(self, trials)
            faces = [{name: shortened(array) for name, array in record.arrays.items()} for record in records]
        else:
            records, faces = [Record() for _ in trials], [trial.prediction for trial in trials]
        people = setting_of(self).people()
        for trial, record, own in zip(trials, records, faces, strict=True):
            score_sample(record, trial.case.truth, own, people.get(trial.case.id, {}))
        return records

    def finalize(self, results: Sequence[Result[Sample]]) -> None:
        """A photo with no face is not the generator's fault, so its sample counts neither for nor against it."""
        setting, faceless = setting_of(self), dict[str, None]()
        is_check = not any("coverage" in result.record.values for result in results)
        if is_check or "references" in setting.lacks:
            return
        similarities = [f"{metric}_{name}" for metric in ("sim_gt", "sim_ref") for name in setting.embedders]
        for result in results:
            people, sample = setting.people()[result.case.id], result.case.truth
            result.record.values["reference_coverage"] = float(is_whole(people))
            if not is_whole(people):
                leave_out(result.record, ["sim_gt", "sim_ref", "copy_paste_coverage", "blend_coverage", *similarities])
            for own in people.values():
                photos = zip((*sample.references, sample.target), (*own.references, own.target), strict=True)
                faceless |= {name: None for name, faces in photos if faces is None or not len(faces)}
        if faceless:
            self.findings.warnings.append(
                f"No face is found in {listing(faceless, 10)}, so the face metrics leave out their samples."
            )

    def score_seed(self, results: Sequence[Result[Sample]]) -> SeedScores:
        return released_figures(results, setting_of(self).embedders)

    def preview(self, trial: Trial[Sample], record: Record) -> Sequence[Panel]:
        return sample_panels(self, trial, record)
