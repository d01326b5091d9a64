"""`interedit` from motion files: each run's views, its predictions, and the galleries in those views."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vitruv.arrays import Array
from vitruv.digest import digest
from vitruv.formats.files import named
from vitruv.harness import Case, Record, Status, Trial
from vitruv.harness.panels import Playback
from vitruv.models.skeletons import SKELETONS
from vitruv.protocols.motion import pair_features
from vitruv.protocols.motion.edit_views import VIEWS, read_views, view_setting
from vitruv.protocols.motion.motion_files import MotionFiles, playback, read_features
from vitruv.protocols.motion.pair_dataset import INTEREDIT, Pairs, read_pairs
from vitruv.protocols.motion.pair_features import FEATURES, JOINTS, View, build_of, pair_joints, predicted_features

if TYPE_CHECKING:
    from vitruv.models.torch_runtime import Runtime


class EditMotions(MotionFiles[Pairs, View]):
    draws_file = VIEWS

    def schedule(self) -> list[Case[Pairs]]:
        protocol = self.protocol
        edits = read_pairs(protocol.options.gt, INTEREDIT, protocol.wanted, protocol.workers, protocol.findings)
        return [Case(*edit) for edit in edits.items()]

    def load_encoder(self, path: Path, runtime: "Runtime") -> None:
        from vitruv.models.interclip import InterClip
        from vitruv.models.motion_checkpoints import read_checkpoint

        self._encoder = InterClip(read_checkpoint(path), self.protocol.options.heads, runtime)
        self.evaluator["heads"] = str(self.protocol.options.heads)

    def locate_run(self, seed: str, files: Mapping[str, Path], cases: Sequence[Case[Pairs]]) -> list[Trial[Pairs]]:
        findings, edits = self.protocol.findings, {case.id: case.truth for case in cases}
        with findings.gathering():
            self.draws[seed] = read_views(named(self.protocol.runs[seed], VIEWS), edits, findings)
        return [
            Trial(case, seed, (files[case.id],), self._view(case, seed)) if case.id in files else Trial(case, seed)
            for case in cases
        ]

    def setting(self, runs: Sequence[Mapping[str, View]], cases: Sequence[Case[Pairs]]) -> str:
        return view_setting(runs, [case.id for case in cases])

    def read_prediction(self, trial: Trial[Pairs]) -> Record:
        (path,), length = trial.files, trial.case.truth.length
        record = read_features(path, lambda motion: predicted_features(path, motion, length, trial.data))
        if record.status == Status.OK:
            given, padded = record.arrays["features"], np.zeros((length, 2, FEATURES), np.float32)
            padded[: len(given)] = given
            record.arrays["features"], record.facts["build"] = padded, build_of(given)
            if length - len(given) > 1:
                record.warnings.append(
                    "the prediction is short of its case's length by over one frame, and is padded with zeros."
                )
        return record

    def embed(self, motions: Sequence[Array]) -> Array:
        return self._encoder.embed(motions)

    def embed_galleries(self, trials: Sequence[Trial[Pairs]]) -> None:
        edits = {trial.case.id: trial.case.truth for trial in trials}
        wanted = dict.fromkeys((t.case.id, side, self._view(t.case, t.seed)) for t in trials for side in INTEREDIT)

        def features(item: tuple[str, str, View]) -> Array:
            return edits[item[0]].features(*item[1:])

        keys = self.protocol.workers.each(lambda item: digest(features(item)), list(wanted), "Building the galleries")
        self._galleries = self.embed_truth(keys, lambda batch: self.embed([*map(features, batch)]))

    def gallery_row(self, key: str, case: Case[Pairs], seed: str) -> Array:
        return self._galleries[case.id, key, self._view(case, seed)]

    def unlikeness(self, builds: Sequence[Sequence[float]], truths: Sequence[Pairs]) -> str | None:
        return pair_features.unlikeness(builds, [truth.build for truth in truths])

    def playbacks(self, trial: Trial[Pairs], generated: Array | None) -> list[Playback]:
        edited = None if generated is None else pair_joints(generated)
        return [
            playback(
                f"The edit against its {side}",
                {side.capitalize(): pair_joints(trial.case.truth.features(side, trial.data)), "Edited": edited},
                SKELETONS[JOINTS].bones,
                "m",
            )
            for side in reversed(INTEREDIT)
        ]

    def _view(self, case: Case[Pairs], seed: str) -> View:
        return self.draws[seed].get(case.id, View())
