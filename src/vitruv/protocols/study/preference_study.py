"""The `study.toml` and the manifest of the `preference` protocol."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, Field

from vitruv.errors import SetupError, quoted
from vitruv.formats.files import identifier
from vitruv.formats.tables import Table
from vitruv.harness import Case, Study
from vitruv.harness.contract.settings import Settings
from vitruv.protocols.study.manifest import Label

TIE = "tie"
COLUMNS = ("trial", "participant", "item", "question", "shown")

Name = Annotated[Label, AfterValidator(identifier)]
Shown = tuple[str, ...]


class Disclosure(Settings):
    randomization: Label | None = None
    blinding: Label | None = None
    exclusion: Label | None = None
    ethics: Label | None = None
    sample_size: Label | None = None


class PreferenceStudy(Study):
    method: Name
    primary_question: Name
    excluded: list[Name] = Field(default_factory=list)
    disclosure: Disclosure = Field(default_factory=Disclosure)


def shown_trials(table: Table, method: str) -> Iterator[Case[Shown]]:
    """Every row of the manifest, with its participant as the cluster and its item as the group."""
    columns = zip(table.rows_by("trial"), *map(table.names, COLUMNS[1:]), strict=True)
    for row, (name, participant, item, question, cell) in enumerate(columns):
        shown = tuple(map(identifier, cell.split("|")))
        if len(shown) < 2 or "" in shown or TIE in map(str.lower, shown) or len(set(shown)) < len(shown):
            raise SetupError(
                f"{table.place(row)}: `shown` is {quoted(cell)}.\n"
                f"Join two or more different method names by `|`, in display order. None may be `{TIE}`."
            )
        opponent = shown[shown[0] == method] if len(shown) == 2 else ""
        yield Case(name, shown, participant, item, {"question": question, "opponent": opponent}, seeds=("0",))
