"""A protocol's options as flags. The parser hands over text; the protocol's own model validates it."""

import inspect
from collections.abc import Callable, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from cyclopts import Parameter

from vitruv.errors import SetupError, listing
from vitruv.harness import Inputs, Options
from vitruv.harness.contract.registry import find_protocol, protocol_names
from vitruv.harness.contract.settings import Flags
from vitruv.harness.running.scoring import inputs_of


def extend(command: Callable[..., None], summary: str, arguments: Sequence[str]) -> Callable[..., None]:
    """`command`, with the options of the protocol that `arguments` name in place of its `**options`."""
    verb, name = [*arguments, "-"][:2]
    if not name.startswith("-"):
        kind = find_protocol(name)
        model, about = inputs_of(kind) if verb == "prepare" else kind.options_type, f"{kind.title}."
    elif {"-h", "--help"} & set(arguments):
        model = Inputs if verb == "prepare" else Options
        about = f"`vitruv {verb} PROTOCOL --help` adds that protocol's own options."
    else:
        raise SetupError(
            f"Name the protocol first: vitruv {verb} PROTOCOL --gt ...\n"
            f"The protocols are {listing(protocol_names(), 50)}."
        )
    return with_flags(command, model, f"{summary}\n\n{about}")


def with_flags(command: Callable[..., None], model: type[Flags], help_text: str) -> Callable[..., None]:
    """`command`, with the fields of `model` in place of its `**options`."""
    flags = []
    for option, field in model.model_fields.items():
        many = _takes_several(field.annotation)
        typed: Any = list[str] if many else bool if field.annotation in (bool, bool | None) else str
        text = field.description or ""
        if field.is_required():
            text += " Required."
        # A switch that is on by default, or whose default depends on other options, can be turned off.
        negative = [f"--no-{option.replace('_', '-')}"] if typed is bool and field.default is not False else []
        metavar = option.rpartition("_")[2].upper()
        settings = Parameter(help=text, consume_multiple=many, metavar=metavar, negative=negative)
        keyword = inspect.Parameter.KEYWORD_ONLY
        flags.append(inspect.Parameter(option, keyword, default=None, annotation=Annotated[typed | None, settings]))

    def extended(*positional: Any, **options: Any) -> None:
        command(*positional, **options)

    *own, _ = inspect.signature(command).parameters.values()
    parameters = sorted([*flags, *own], key=lambda parameter: parameter.kind)
    extended.__doc__ = help_text
    extended.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    extended.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return extended


def _takes_several(annotation: Any) -> bool:
    if get_origin(annotation) in (Union, UnionType):
        return all(_takes_several(own) for own in get_args(annotation) if own is not NoneType)
    return (get_origin(annotation) or annotation) in (list, tuple, set, frozenset, Sequence)
