"""A seed's `views.json`, and which setting the views of all seeds amount to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated

from pydantic import Field

from vitruv.digest import short_digest
from vitruv.errors import BadFileError, listing, quoted, remedy
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.settings import Settings
from vitruv.protocols.motion.draws import read_by_case
from vitruv.protocols.motion.pair_dataset import Pairs
from vitruv.protocols.motion.pair_features import View
from vitruv.protocols.motion.seeds import gallery_setting

VIEWS = "views.json"
UNFAIR = 35
"""The chi-square of a run's four kinds of swap that fair coins pass about once in ten million runs."""


class GivenView(Settings):
    start: Annotated[int, Field(ge=0)] = 0
    swap_before: bool = False
    swap_after: bool = False


def read_views(path: Path, edits: Mapping[str, Pairs], findings: Findings) -> dict[str, View]:
    """The views that the file gives for scheduled cases."""
    with remedy('It maps an id to its view, such as {"swap_before": true, "swap_after": false, "start": 0}.'):
        views = {name: View(**dict(given)) for name, given in read_by_case(path, GivenView, "views").items()}
        for name, view in views.items():
            if name in edits and view.start > (latest := edits[name].latest_start):
                raise BadFileError(
                    path, f"{quoted(name)} starts at frame {view.start}, and the last start that fits is {latest}"
                )
    unknown, without = [name for name in views if name not in edits], [name for name in edits if name not in views]
    if unknown and without:
        findings.warnings.append(
            f"{path} has views for {listing(map(quoted, unknown))}, which are not scheduled, "
            f"and none for {listing(without)}, which take the default view."
        )
    return {name: view for name, view in views.items() if name in edits}


def view_setting(runs: Sequence[Mapping[str, View]], names: Sequence[str]) -> str:
    """As `gallery_setting`, but views that were not drawn at random are `custom`, with their hash."""
    views = [[given.get(name, View()) for name in names] for given in runs]
    distinct = {view for run in views for view in run}
    if distinct <= {View()}:
        return "default"
    if len(distinct) > 1 and all(_look_drawn(run) for run, given in zip(views, runs, strict=True) if given):
        return gallery_setting([bool(given) for given in runs])
    return f"custom-{short_digest(set(map(tuple, views)))}"


def _look_drawn(views: Sequence[View]) -> bool:
    counts, expected = Counter((view.swap_before, view.swap_after) for view in views), len(views) / 4
    return (
        sum((counts[before, after] - expected) ** 2 for before, after in product((False, True), repeat=2))
        < UNFAIR * expected
    )
