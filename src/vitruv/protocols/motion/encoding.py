"""Loading the encoders that a dataset needs, and embedding predictions and ground truth with them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from vitruv.arrays import Array, ArrayLike, all_finite
from vitruv.cache import Cache
from vitruv.errors import BadFileError, SetupError, listing, remedy
from vitruv.harness import Record, Status
from vitruv.models.extras import needing

if TYPE_CHECKING:
    from vitruv.protocols.motion.encoders import Encoders

Item = TypeVar("Item", bound=tuple[Any, ...])

PAIR = 524
ADVICE = {
    263: "--encoder is t2m/text_mot_match/model/finest.tar, from the archives that the README of "
    "EricGuo5513/text-to-motion links, or the folder of a TMR model.",
    251: "--encoder is kit/text_mot_match/model/finest.tar, from the archives that the README of "
    "EricGuo5513/text-to-motion links.",
    272: "--encoder is epoch=99.ckpt, the checkpoint of MotionStreamer's Evaluator_272.",
    PAIR: "--encoder is InterGen's eval_model/interclip.ckpt, which its prepare/download_evaluation_model.sh fetches.",
    135: "--encoder is MotionFix's folder eval-deps, which holds last_weights/ and stats/.",
}
"""By the number of features in a frame."""
MEANT_FOR = {
    263: "It is for `text2motion` on HumanML3D",
    251: "It is for `text2motion` on KIT-ML",
    272: "It is for `text2motion` on MotionStreamer's humanml3d_272",
    PAIR: "It is for `interedit`, or `text2motion` on InterHuman",
    135: "It is for `motionfix`",
    768: "That is the text side, so give the folder above last_weights/",
    **dict.fromkeys((64, 67), "Embed the motions with MARDM's own code, and score the embeddings"),
}


class Need(NamedTuple):
    """What a dataset asks of `--encoder`."""

    dataset: str
    features: int
    with_text: bool = False
    statistics: Path | None = None
    """Those that come with the dataset."""


def start_encoders(protocol: Any, need: Need) -> "Encoders":
    """Load and sign them."""
    options, findings = protocol.options, protocol.findings
    if options.encoder is None:
        raise SetupError(f"Scoring motions of {need.dataset} needs --encoder.\n{ADVICE[need.features]}")
    with needing("models", "Scoring motions"):
        from vitruv.models.motion_checkpoints import read_checkpoint
        from vitruv.models.torch_runtime import Runtime
        from vitruv.protocols.motion.encoders import EncoderFiles, load_encoders

    given = {name: getattr(options, name, None) for name in ("heads", "glove", "word_lists", "text_model")}
    files = EncoderFiles(statistics=getattr(options, "statistics", None) or need.statistics, **given)
    runtime = Runtime.choose(options.device)
    protocol.context.apply(runtime.settings)
    with remedy(ADVICE[need.features]):
        checkpoint = read_checkpoint(options.encoder)
        if checkpoint.features != need.features:
            raise BadFileError(
                checkpoint.path,
                f"it is {checkpoint.kind}, which reads {checkpoint.features} features a frame, and {need.dataset} "
                f"has {need.features}. {MEANT_FOR.get(checkpoint.features, '')}".rstrip(),
            )
        encoders = load_encoders(checkpoint, runtime, files, with_text=need.with_text)
    findings.warnings += encoders.warnings
    findings.signature |= {name: value[:12] for name, value in encoders.identity.items()}
    findings.details |= {"encoder": encoders.identity["encoder"], "evaluator": str(checkpoint.kind)}
    findings.details["device"] = str(runtime.device)
    return encoders


def embedded_records(encoders: "Encoders", motions: Sequence[ArrayLike], is_cosine: bool) -> list[Record]:
    records = []
    for row in encoders.motions(motions):
        if not all_finite(row):
            records.append(Record(Status.NAN, "its values are so large that its embedding is not finite"))
        elif is_cosine and not row.any():
            records.append(Record(Status.INVALID, "its embedding is zero"))
        else:
            records.append(Record(values={"coverage": 1}, arrays={"embedding": row}))
    return records


def embed_truth(
    protocol: Any, encoders: "Encoders", keys: Mapping[Item, str], embed: Callable[[list[Item]], Array]
) -> dict[Item, Array]:
    """An item starts with its case's id. Items with one key are embedded once, so that they tie exactly."""
    known: dict[str, Array] = protocol.context.resource("embedded truth", dict)()
    examples = {key: item for item, key in keys.items() if key not in known}
    found = protocol.context.cached_rows(
        Cache.of("motions", protocol.name, protocol.version, encoders.identity),
        list(examples),
        lambda batch: embed([examples[key] for key in batch]),
        encoders.batch_size,
        "Embedding the ground truth",
    )
    if broken := [examples[key][0] for key, row in found.items() if not all_finite(row) or not row.any()]:
        raise SetupError(
            f"{protocol.options.encoder} cannot embed the ground truth of {listing(broken)}.\n"
            f"{ADVICE[encoders.features]}"
        )
    known |= found
    return {item: known[key] for item, key in keys.items()}
