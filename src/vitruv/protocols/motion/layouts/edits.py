"""`interedit` from motions: each seed's views, its predictions, and the galleries in those views."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vitruv.arrays import Array
from vitruv.digest import digest
from vitruv.formats.numpy_files import Loaded
from vitruv.harness import Case, Files, Record, Trial, require_names
from vitruv.harness.panels import Playback
from vitruv.protocols.motion.draws import Draws
from vitruv.protocols.motion.edit_views import VIEWS, read_views, view_setting
from vitruv.protocols.motion.encoding import PAIR, Need, embed_truth
from vitruv.protocols.motion.layouts.folders import (
    Gallery,
    Motion,
    MotionFolders,
    checked_features,
    given_motion,
    require_frames,
)
from vitruv.protocols.motion.pair_dataset import INTEREDIT, Pairs, read_pairs
from vitruv.protocols.motion.pair_features import View, pair_build, pair_joints, predicted_features
from vitruv.protocols.motion.plausibility import Build
from vitruv.protocols.motion.preview import playback
from vitruv.things.skeletons import SKELETONS

if TYPE_CHECKING:
    from vitruv.protocols.motion.encoders import Encoders


class PairEdits(MotionFolders):
    text = """\
Motions, with --encoder:
  GT/test.txt, annots/<id>.txt, motions_source/ and motions_processed/person{1,2}/<id>.npy, as released
  PRED/run_00/<id>.npy   features (T, 2, 262) or (T, 524), not normalised; or raw (T, 2, 192), Z up
  PRED/run_00/views.json optional: each id's view. A folder of <id>.npy with no run_* is one run"""
    batch_size = 12
    galleries = tuple(INTEREDIT)
    draws_file = VIEWS

    def read_truths(self, protocol: Any) -> dict[str, Pairs]:
        options, context = protocol.options, protocol.context
        return read_pairs(options.gt, options.split, INTEREDIT, context.wanted, context.workers, protocol.findings)

    def need(self, protocol: Any) -> Need:
        return Need("InterEdit3D", PAIR)

    def read_draws(self, protocol: Any, path: Path) -> Draws:
        return Draws(read_views(path, self.truths(protocol), protocol.findings))

    def default_draw(self, truth: Pairs) -> View:
        return View()

    def setting(self, draws: Sequence[Mapping[str, View]], cases: Sequence[Case[Pairs]]) -> str:
        return view_setting(draws, [case.id for case in cases])

    def files(self, case: str, given: Loaded) -> Files:
        require_names(given, ["motion"])
        predicted_features(given.path, require_frames(given, "motion", given.array("motion")), 2, View())
        return {f"{case}.npy": given.array("motion")}

    def read_motion(self, protocol: Any, trial: Trial[Pairs], record: Record) -> Motion | None:
        edit, view = trial.case.truth, trial.data.draw
        if protocol.options.real:
            return Motion(edit.features("target", view))
        path, given = given_motion(trial)
        features = predicted_features(path, given, edit.length, view)
        if (motion := checked_features(trial, given, features, record)) is None:
            return None
        if self.is_watched(protocol, trial.case.id):
            record.facts["build"] = pair_build(features)
        if (lacking := edit.length - len(features)) > 1:
            record.warnings.append(
                "the prediction is short of its case's length by over one frame, and is padded with zeros."
            )
        if lacking:
            motion.features = motion.encoded = np.pad(features, [(0, lacking), (0, 0), (0, 0)])
        return motion

    def embed_galleries(
        self, protocol: Any, encoders: "Encoders", wanted: Sequence[tuple[str, View]]
    ) -> dict[Gallery, Array]:
        edits = self.truths(protocol)

        def features(item: Gallery) -> Array:
            found: Array = edits[item[0]].features(*item[1:])
            return found

        items = [(case, side, view) for case, view in wanted for side in self.galleries]
        keys = protocol.context.workers.each(lambda item: digest(features(item)), items, "Building the galleries")
        return embed_truth(protocol, encoders, keys, lambda batch: encoders.motions([*map(features, batch)]))

    def true_build(self, protocol: Any, truth: Pairs) -> Build:
        return pair_build(truth.features("target", View()))

    def playbacks(self, protocol: Any, trial: Trial[Pairs]) -> list[Playback]:
        edited = None if trial.prediction is None else pair_joints(trial.prediction.features)
        view = self.draw(protocol, trial.case.id, trial.seed)
        return [
            playback(
                f"The edit against its {side}",
                {side.capitalize(): pair_joints(trial.case.truth.features(side, view)), "Edited": edited},
                SKELETONS["humanml3d"].bones,
                "m",
                protocol.context.detail,
            )
            for side in reversed(self.galleries)
        ]
