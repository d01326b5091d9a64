"""Loading a diffusers or transformers model from a folder or the Hugging Face hub."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vitruv.errors import IncompleteError, SetupError
from vitruv.models.torch_runtime import device_faults

SAFELY = {"use_safetensors": True, "trust_remote_code": False}
"""Neither a pickle nor a repository's own code is run."""
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
REVISIONS = {
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
    "IDEA-Research/grounding-dino-base": "12bdfa3120f3e7ec7b434d90674b3396eccf88eb",
    "openai/clip-vit-base-patch16": "57c216476eefef5ab752ec549e440a49ae4ae5f3",
    "playgroundai/playground-v2.5-1024px-aesthetic": "1e032f13f2fe6db2dc49947dbdbd196e753de573",
    "Shitao/OmniGen-v1-diffusers": "016e2f61d12a98303f6bbdf122687694d7984268",
}
"""Of the default models, so that a change on the hub changes no result."""


def pinned(name: str) -> dict[str, Any]:
    """The keywords for `from_pretrained` that hold a default model at its revision."""
    return {"revision": REVISIONS[name]} if name in REVISIONS else {}


@contextmanager
def loading(flag: str, name: str, kind: str) -> Iterator[None]:
    """Blame the model for what a `from_pretrained` raises."""
    # Or transformers, finding no safetensors, would send the name and the user's token to a converter on the hub.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    try:
        with device_faults():
            yield
    except Exception as error:  # the hub's, the disk's and each library's, with no common base
        if isinstance(error, MemoryError | IncompleteError) or getattr(error, "errno", None) in DISK_FULL:
            raise
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        absent = "" if os.path.exists(name) else "There is no such folder. "
        raise SetupError(
            f"{flag} {name} does not load: {cause}\n"
            f"{absent}Give the folder or the Hugging Face repository of {kind}, with safetensors weights."
        ) from None
