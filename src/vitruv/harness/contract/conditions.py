"""What a `method.toml` says of how a run was produced, as the plain data that a comparison goes by."""

from dataclasses import dataclass
from typing import Any

from vitruv.digest import short_digest
from vitruv.harness.contract.settings import MethodInfo

ONE_OF_EACH = "Backends are compared on one reference and one budget. For whole pipelines, leave both keys out."


@dataclass(frozen=True)
class Condition:
    """Something that must be equal in all the runs of a comparison that have it."""

    shown: str
    digest: str
    """What is compared, since `shown` loses any path that it holds."""
    advice: str
    follows_level: bool = False
    """Whether it may differ between the levels of a curve."""


@dataclass(frozen=True)
class Sweep:
    """A run's place on a curve."""

    key: str
    """Where `method.toml` declares it."""
    type: str
    level: float


def conditions_of(method: MethodInfo) -> dict[str, Condition]:
    # Each level of a corruption curve tracks a reference of its own, and what was never simulated has no budget.
    conditions = {"reference": _condition(method.reference, follows_level=True)}
    if not method.kinematic:
        conditions["budget"] = _condition(method.budget, follows_level=False)
    return conditions


def sweep_of(method: MethodInfo) -> Sweep | None:
    return Sweep("corruption", method.corruption.type, method.corruption.level) if method.corruption else None


def _condition(value: Any, *, follows_level: bool) -> Condition:
    return Condition(_spelled(value), short_digest(_spelled(value)), ONE_OF_EACH, follows_level)


def _spelled(value: Any) -> str:
    if value is None:
        return "not given"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key} = {_spelled(value[key])}' for key in sorted(value))}}}"
    return f"`{str(value).removesuffix('.0') if isinstance(value, float) else value}`"
