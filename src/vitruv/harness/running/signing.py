"""What defines a measurement, and what a stored record depends on."""

import re
import sys
from collections.abc import Mapping, Sequence
from inspect import isfunction
from pathlib import Path
from types import CodeType
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from vitruv.digest import digest, short_digest
from vitruv.harness.contract.metric import Metric
from vitruv.harness.contract.protocol import AnyProtocol
from vitruv.harness.contract.settings import OF_METHOD, own_options
from vitruv.harness.contract.trials import Case
from vitruv.stats import RESAMPLES, SEED
from vitruv.version import __version__

OWN_FIELDS = ("v", "manifest", "gt", "study", "ci", "b", "seed")


def sign_options(protocol: AnyProtocol) -> None:
    """An option that is not in use leaves no field, so a protocol can gain one and its runs stay comparable."""
    fields = type(protocol.options).model_fields
    for name, value in own_options(protocol.options, None).items():
        is_off = (value is False or value == []) and fields[name].default is not None
        if value is None or is_off:
            continue
        plain = _hashable(value)
        is_short = isinstance(plain, str | int | float) and re.fullmatch(r"[\w.+-]{1,24}", str(plain))
        key = f"option_{name}" if name in OWN_FIELDS else name
        protocol.findings.signature[key] = str(plain) if is_short else short_digest(plain)


def signature(protocol: AnyProtocol, cases: Sequence[Case[Any]], truth_digests: Mapping[str, str]) -> str:
    """Two runs can be compared only if theirs are equal."""
    schedule = [(c.id, c.cluster, c.group, sorted(c.labels.items()), c.size, c.seeds) for c in cases]
    fields: dict[str, object] = {
        "v": protocol.version,
        "manifest": short_digest(repr(schedule)),
        "gt": short_digest("".join(truth_digests.values())),
        **dict(sorted(protocol.findings.signature.items())),
    }
    if protocol.context.has_study:
        fields["study"] = short_digest(protocol.study.frozen)
    fields |= {"ci": "cluster-t", "b": RESAMPLES, "seed": SEED}
    return "|".join([protocol.name, *(f"{key}:{value}" for key, value in fields.items())])


def record_settings(protocol: AnyProtocol, metrics: Sequence[Metric]) -> str:
    """A hash of what a record depends on besides its case and its trial."""
    narrower = [layout.record_settings(protocol) for layout in protocol.context.layouts]
    if narrower and None not in narrower:
        settings: object = narrower
    else:
        settings = (
            protocol.findings.signature,
            {name: _hashable(value) for name, value in own_options(protocol.options, OF_METHOD).items()},
            protocol.study.frozen,
            protocol.context.method.model_dump_json(exclude={"name"}),
            {(source, metric.on_failure) for metric in metrics for source in metric.sources},
        )
    # An author who is still writing a plug-in does not raise its version with every edit.
    declaring = next(kind for kind in type(protocol).__mro__ if "version" in vars(kind))
    return digest(__version__, protocol.name, protocol.version, _code_of(declaring), settings)


def _code_of(kind: type) -> object:
    """The file of a class or, in a notebook, the code of its methods and of the functions beside it."""
    module = sys.modules.get(kind.__module__)
    if source := getattr(module, "__file__", None):
        return Path(source)
    members = [*vars(kind).values(), *getattr(module, "__dict__", {}).values()]
    return {digest(_compiled(own.__code__)) for own in members if isfunction(own) and own.__module__ == kind.__module__}


def _compiled(code: CodeType) -> object:
    constants = [_compiled(own) if isinstance(own, CodeType) else repr(own) for own in code.co_consts]
    return code.co_code, code.co_names, constants


def _hashable(value: Any) -> Any:
    """A path stays one, and so stands for the bytes under it."""
    if isinstance(value, Path):
        return value
    if isinstance(value, float) and value.is_integer():  # a default of 20 is the same as a typed 20.0
        return int(value)
    if isinstance(value, list | tuple):
        return [_hashable(item) for item in value]
    if isinstance(value, Mapping | BaseModel):
        return {str(_hashable(key)): _hashable(item) for key, item in dict(value).items()}
    if isinstance(value, set | frozenset):
        return {digest(_hashable(item)) for item in value}
    return to_jsonable_python(value, serialize_unknown=True)
