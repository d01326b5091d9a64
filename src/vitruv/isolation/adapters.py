"""The adapter for each class of pipeline."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from vitruv.isolation.flux import FluxSteering
from vitruv.isolation.omnigen import OmniGenSteering
from vitruv.isolation.pipelines import OMNIGEN_PIPELINE, QWEN, refusal_of
from vitruv.isolation.qwen import QwenSteering
from vitruv.isolation.steering import Steering

_STEERED: WeakSet[Any] = WeakSet()


@contextmanager
def steered(pipe: Any, begin: Callable[[Steering], None], *, cache: bool, strict: bool | None) -> Iterator[Steering]:
    steering = _adapter(pipe, begin, cache, strict)
    transformer = pipe.transformer
    if transformer in _STEERED:
        raise ValueError("the pipeline is already inside a block of vitruv.isolation, and these do not nest")
    _STEERED.add(transformer)
    try:
        with steering.installed():
            yield steering
    finally:
        _STEERED.remove(transformer)


def _adapter(pipe: Any, begin: Callable[[Steering], None], cache: bool, strict: bool | None) -> Steering:
    # By name, as importing every class would cost seconds.
    classes = [kind.__name__ for kind in type(pipe).__mro__]
    if all(map(refusal_of, classes)):
        raise TypeError(refusal_of(classes[0]))
    if OMNIGEN_PIPELINE in classes:
        if strict:
            raise ValueError("`strict` is for FLUX.2 and Qwen-Image-Edit. Leave it out for OmniGen")
        return OmniGenSteering(pipe, begin, cache=cache)
    if QWEN in classes:
        return QwenSteering(pipe, begin, strict=True if strict is None else strict)
    return FluxSteering(pipe, begin, strict=bool(strict))
