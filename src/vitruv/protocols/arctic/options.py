"""The options of `arctic`, and the models and folders that they name."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from vitruv.digest import short_digest
from vitruv.errors import listing, quoted
from vitruv.formats.archives import open_folder
from vitruv.harness import OF_METHOD, UNSIGNED, Options, Protocol
from vitruv.protocols.arctic.assets import HANDS, Assets
from vitruv.protocols.arctic.cases import Source, find_cases


class ArcticOptions(Options):
    mano: Annotated[Path | None, UNSIGNED] = Field(
        None, description="The folder of MANO_RIGHT and MANO_LEFT, for the official layout."
    )
    meta: Annotated[Path | None, UNSIGNED] = Field(
        None, description="ARCTIC's data/meta folder, for the official layout."
    )
    bridge: Annotated[Path | None, OF_METHOD] = Field(
        None, description="MANO_SMPLX_vertex_ids.pkl, for SMPL-X predictions."
    )


ArcticProtocol = Protocol[ArcticOptions, Any]


def assets_of(protocol: ArcticProtocol) -> Assets:
    options = protocol.options
    return protocol.context.resource("assets", lambda: Assets(options.mano, options.meta, options.bridge))()


def mano_digest(protocol: ArcticProtocol) -> str:
    """A fault in --mano is noted, not raised, so that other faults are named with it."""

    def make() -> str:
        with protocol.findings.gathering():
            return short_digest([assets_of(protocol).hand(side) for side in HANDS])
        return ""

    return protocol.context.resource("mano digest", make)()


def sources_in(protocol: ArcticProtocol, place: Path, keys: list[str]) -> dict[str, Source]:
    """The cases of a folder or a zip, which stays open for the run. `keys` are the files that will be read."""

    def find() -> dict[str, Source]:
        home = protocol.context.cleanup.enter_context(open_folder(place))
        if home.strays:
            strays = listing(map(quoted, home.strays))
            protocol.findings.warnings.append(f"{place}: members whose names lead out of it are ignored: {strays}.")
        return find_cases(home, keys)

    return protocol.context.resource(f"{keys[0]} in {place}", find)()
