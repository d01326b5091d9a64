"""`vitruv completion`. The script is static, so that a Tab does not wait for Python to start."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from cyclopts import App, Parameter

from vitruv.cli import main
from vitruv.cli.output import warn
from vitruv.errors import SetupError
from vitruv.harness.contract.registry import find_protocol, protocol_names

AS_PATHS: dict[object, object] = {str: Path, str | None: Path, list[str]: list[Path], list[str] | None: list[Path]}


def completion(shell: Literal["bash", "zsh", "fish", "powershell"], /) -> None:
    root, plain = App(name="vitruv", default_parameter=Parameter(negative=False)), main.parser(())
    for name, (_, summary) in main.COMMANDS.items():
        root.command(_outline(plain[name], name, summary))
    for protocol in protocol_names():
        try:
            title = find_protocol(protocol).title
        except SetupError as error:
            warn(error.problems)
            continue
        for name in main.WITH_PROTOCOL:
            with suppress(SetupError):  # most protocols have nothing to prepare
                root[name].command(_outline(main.parser((name, protocol))[name], protocol, title, chosen=True))
    print(root.generate_completion(shell=shell))


def _outline(command: App, name: str, summary: str, *, chosen: bool = False) -> App:
    """The command as a shell should see it. Each protocol is a subcommand, since each has its own flags."""
    outline = App(name=name, help=summary, version_flags=())
    for step in command:
        if not step.startswith("-"):
            outline.command(_outline(command[step], step, command[step].help))
    if command.default_command and (chosen or name not in main.WITH_PROTOCOL):
        outline.default(_taking_paths(command.default_command))
    return outline


def _taking_paths(command: Callable[..., Any]) -> Callable[..., None]:
    """The commands take paths as text, for which a shell would offer no files."""
    parameters = []
    for parameter in inspect.signature(command).parameters.values():
        hint = parameter.annotation
        kind, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint, Parameter())
        if parameter.name != "protocol":
            parameters.append(parameter.replace(annotation=Annotated[AS_PATHS.get(kind, kind), *notes]))

    def outline() -> None: ...

    outline.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    outline.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return outline
