"""Predictions as images, from files or from memory, as both protocols read them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from vitruv.arrays import Array
from vitruv.cache import Cache
from vitruv.errors import BadFileError
from vitruv.formats.images import NotFiniteError, Photo, as_photo, read_photo
from vitruv.formats.numpy_files import Loaded
from vitruv.harness import MEMORY, Case, Files, Layout, Protocol, Reading, Record, Status, Trial
from vitruv.protocols.multihuman.photos import BATCH


class ImageLayout(Layout):
    """A trial's `prediction` is a `Photo`."""

    batch_size = 8
    settles_status = True
    takes_arrays = True

    def files(self, case: str, given: Loaded) -> Files:
        raise BadFileError(given.path, f"its predictions are images. Save this one as {case}.png with any library")

    def hold(self, protocol: Any, trial: Trial[Any], values: Mapping[str, Any]) -> Photo | Record:
        if list(values) != ["image"]:
            given = ", ".join(f"`{name}`" for name in values) or "nothing"
            raise BadFileError(MEMORY, f"it is given as {given}, and should be `image` alone")
        try:
            return as_photo(values["image"])
        except NotFiniteError:
            return Record(Status.NAN, "the image is not finite")
        except (ValueError, OSError) as error:
            raise BadFileError(MEMORY, f"`image` cannot be used: {error}") from None

    def read(self, protocol: Any, trial: Trial[Any]) -> Reading:
        if isinstance(trial.data, Record):
            return Reading(None, trial.data)
        return Reading(trial.data or read_photo(trial.files[0]))


def embed_prompts(
    protocol: Protocol[Any, Any], cases: Sequence[Case[Any]], model: str, embed: Callable[[Sequence[str]], Array]
) -> dict[str, Array]:
    """Each distinct prompt's embedding, from the cache if that has it. `model` is the hash of the network."""
    # Prompts of like length share a batch, which is as long as its longest.
    prompts = sorted({case.truth.prompt for case in cases}, key=lambda prompt: (len(prompt), prompt))
    cache = Cache.of("prompts", protocol.version, model)
    return protocol.context.cached_rows(cache, prompts, embed, BATCH, "Embedding the prompts")
