"""Regional isolation: attention rules that keep the people of a generated image apart, with no training.

An independent implementation of MH-OmniGen, IR-Diffusion and MH-IR-Diffusion, and an extension to FLUX.2 and
Qwen-Image-Edit. docs/isolation.md is the manual.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vitruv.models.extras import needing

if TYPE_CHECKING:
    from vitruv.isolation.explicit import cache_prefix as cache_prefix
    from vitruv.isolation.explicit import isolate as isolate
    from vitruv.isolation.heads import head_masks as head_masks
    from vitruv.isolation.implicit import isolate_implicitly as isolate_implicitly
    from vitruv.isolation.ir_processors import ir_attention as ir_attention
    from vitruv.isolation.pictures import draw_regions as draw_regions
    from vitruv.isolation.rehearsal import ir_diffusion as ir_diffusion
    from vitruv.isolation.subjects import match_faces as match_faces
    from vitruv.isolation.subjects import match_keywords as match_keywords
    from vitruv.isolation.vision import Vision as Vision

_HOMES = {
    "Vision": "vision",
    "cache_prefix": "explicit",
    "draw_regions": "pictures",
    "head_masks": "heads",
    "ir_attention": "ir_processors",
    "ir_diffusion": "rehearsal",
    "isolate": "explicit",
    "isolate_implicitly": "implicit",
    "match_faces": "subjects",
    "match_keywords": "subjects",
}


def __getattr__(name: str) -> Any:
    # Late, so that `vitruv generate --help` starts without torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'vitruv.isolation' has no attribute {name!r}")
    with needing("generate", "Regional isolation"):
        module = import_module(f"vitruv.isolation.{_HOMES[name]}")
    return getattr(module, name)


def __dir__() -> list[str]:
    return list(_HOMES)
