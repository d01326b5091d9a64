"""Protocols are found through the entry-point group `vitruv.protocols`, and load only when they are used."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from vitruv.errors import SetupError, quoted, suggestion
from vitruv.harness.contract.protocol import AnyProtocol as AnyProtocol
from vitruv.harness.contract.protocol import Protocol

GROUP = "vitruv.protocols"
DEAD_HOOKS = ("locate", "suffixes", "precompute", "before_extract", "record_settings")


@cache
def _entry_points() -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for point in entry_points(group=GROUP):
        found.setdefault(point.name, []).append(point)
    return found


def protocol_names() -> list[str]:
    return sorted(_entry_points())


def find_protocol(name: str | type[AnyProtocol]) -> type[AnyProtocol]:
    """The protocol of that name. A class stands for itself, so one can be tried before it is packaged."""
    if isinstance(name, type) and issubclass(name, Protocol):
        return _without_dead_hooks(name)
    text = str(name)
    points = _entry_points().get(text) or _entry_points().get(text.lower().replace("_", "-"))
    if not points:
        raise SetupError(f"There is no protocol {quoted(text)}. {suggestion(text, protocol_names())}")
    if len(points) > 1:  # which one came first would depend on the order of installing
        packages = " and ".join(sorted(map(_package, points)))
        raise SetupError(f"{packages} each have a protocol `{points[0].name}`. Rename or uninstall one.")
    return _without_dead_hooks(_load(points[0]))


def _without_dead_hooks(kind: type[AnyProtocol]) -> type[AnyProtocol]:
    """A hook that nothing calls could leave a plug-in scoring other files than its author means."""
    dead = [name for name in DEAD_HOOKS if hasattr(kind, name)]
    if callable(kind.exports):
        dead.append("exports")
    if dead:
        raise SetupError(
            f"{kind.__name__} defines `{dead[0]}`, which is no longer a hook. CHANGELOG.md shows its successor."
        )
    return kind


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def _load(point: EntryPoint) -> type[AnyProtocol]:
    def broken(why: str) -> SetupError:
        return SetupError(f"The protocol `{point.name}` cannot be used: {why}. Repair or uninstall {_package(point)}.")

    try:
        kind = point.load()
    except Exception as error:
        if _package(point) == "vitruv":
            raise
        raise broken(f"importing {point.value} raised {type(error).__name__}: {error}") from error
    if not (isinstance(kind, type) and issubclass(kind, Protocol)):
        raise broken(f"{point.value} is not a subclass of vitruv.harness.Protocol")
    if (declared := getattr(kind, "name", None)) != point.name:  # a subclass would sign runs as its parent
        raise broken(f"{point.value} has the `name` {declared!r}, which is not its entry point's")
    return kind
