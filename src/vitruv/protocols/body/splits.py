"""A benchmark's split, read from the dataset's folder as it is downloaded."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from vitruv.errors import SetupError, counted, remedy
from vitruv.harness import Case
from vitruv.protocols.body.options import reader_of
from vitruv.protocols.body.predictions import BodyProtocol
from vitruv.protocols.body.truth import Truth
from vitruv.things.humans import HumanReader

FPS = 30


@dataclass(frozen=True)
class Split:
    name: str
    joints: int
    files: Callable[[Path], dict[str, Path]]
    """Each video's annotations, by its name."""
    read: Callable[[HumanReader, str, Path], list[Case[Truth]]]
    """A video's cases. One of another split has none."""
    has_numbered_cases: bool
    """Whether a case is `<video>_<number>`, and not the video itself."""
    cases: int
    frames: int | None = None
    """These two counts are the published ones."""

    def schedule(self, protocol: BodyProtocol) -> list[Case[Truth]]:
        reader, wanted, findings = reader_of(protocol), protocol.context.wanted, protocol.findings
        videos = self.files(protocol.options.gt)
        if wanted is not None:
            names = set(map(self._video_of, wanted))
            videos = {name: path for name, path in videos.items() if name in names}
        with findings.gathering():
            self._require_joints(reader)

        def read(name: str) -> list[Case[Truth]]:
            with remedy("Repair the ground truth, or leave its cases out with --manifest."):
                return self.read(reader, name, videos[name])

        by_video = protocol.context.gather(read, list(videos), "Reading the ground truth")
        broken = videos.keys() - by_video.keys()
        findings.broken_cases |= {case for case in wanted or () if self._video_of(case) in broken}
        cases = [case for own in by_video.values() for case in own]
        findings.details["split"] = self.name
        if cases and not broken and wanted is None:
            findings.warnings += self._differences(cases)
        return cases

    def _video_of(self, case: str) -> str:
        return case.rpartition("_")[0] if self.has_numbered_cases else case

    def _require_joints(self, reader: HumanReader) -> None:
        found = len(reader.regressor.weights) if reader.regressor else None
        needs_regressor = self.name.startswith("3dpw")
        if found == self.joints or (found is None and not needs_regressor):
            return
        advice = "Leave --regressor out, or give the neutral model's own."
        if needs_regressor:
            advice = "Give --regressor J_regressor_h36m.npy, or GVHMR's smpl_3dpw14_J_regressor_sparse.pt."
        source = f", and --regressor makes {found}" if found else ", which a regressor makes"
        raise SetupError(f"--split {self.name} scores {self.joints} joints{source}.\n{advice}")

    def _differences(self, cases: Collection[Case[Truth]]) -> list[str]:
        """A warning if the folder does not give the published schedule, as part of a download would not."""
        frames = int(sum(case.size for case in cases))
        if len(cases) == self.cases and self.frames in (None, frames):
            return []
        published = counted(self.cases, "sequence") + (f" and {self.frames:,} valid frames" if self.frames else "")
        return [
            f"--split {self.name} has {published} as published, and here {len(cases)} with {frames:,} valid frames. "
            "Check the download before comparing with a paper."
        ]
