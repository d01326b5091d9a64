"""The classes of diffusers pipelines that can be isolated."""

OMNIGEN_PIPELINE = "OmniGenPipeline"
FLUX, KLEIN, QWEN = "Flux2Pipeline", "Flux2KleinPipeline", "QwenImageEditPlusPipeline"
JOINT = (FLUX, KLEIN, QWEN)

_NEAR_MISSES = {
    "FluxKontextPipeline": "It takes a list of images as a batch, not as several references",
    "Flux2KleinKVPipeline": f"It orders and caches its references in another way. Use a {KLEIN} checkpoint",
}


def refusal_of(name: str) -> str:
    """Why a pipeline of this class cannot be isolated. It is empty if one can."""
    if name == OMNIGEN_PIPELINE or name in JOINT:
        return ""
    expected = f"expected diffusers' {OMNIGEN_PIPELINE}, {FLUX}, {KLEIN} or {QWEN}, got {name}"
    return f"{expected}. {_NEAR_MISSES[name]}" if name in _NEAR_MISSES else expected
