"""How generators and bench builders reach a `multihuman` bench: its files, its prompts and the shared options."""

from vitruv.protocols.multihuman.judging import CHOICES
from vitruv.protocols.multihuman.options import (
    Detector,
    Embedder,
    JudgeJobs,
    JudgeRetries,
    JudgeTimeout,
    JudgeUrl,
    require_whole_judge,
)
from vitruv.protocols.multihuman.prompts import Prompt, read_prompts, tag, tagged
from vitruv.protocols.multihuman.regions import PoseFile
from vitruv.protocols.multihuman.samples import AXES, METADATA, find_metadata, require_own_portraits

__all__ = [
    "AXES",
    "CHOICES",
    "METADATA",
    "Detector",
    "Embedder",
    "JudgeJobs",
    "JudgeRetries",
    "JudgeTimeout",
    "JudgeUrl",
    "PoseFile",
    "Prompt",
    "find_metadata",
    "read_prompts",
    "require_own_portraits",
    "require_whole_judge",
    "tag",
    "tagged",
]
