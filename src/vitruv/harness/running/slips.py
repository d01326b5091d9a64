"""Naming a likely slip in the predictions, from the probes of a few trials."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from vitruv.errors import counted
from vitruv.harness.contract.trials import Case, Record
from vitruv.metrics.slips import LEAST_ERROR, Probe

PROBED_CASES = 5


def probed_cases(cases: Sequence[Case[Any]]) -> set[str]:
    """The schedule alone decides, so that files, memory and a resumed run all give the same warnings."""
    count = min(PROBED_CASES, len(cases))
    return {cases[(2 * step + 1) * len(cases) // (2 * count)].id for step in range(count)}


def likely_slips(records: Iterable[Record]) -> list[str]:
    """A warning for each thing whose error one slip cuts by half or more, in most of the trials that probed it."""
    by_thing: dict[str, list[Probe]] = defaultdict(list)
    for record in records:
        for probe in record.probes:
            if probe.error >= 0:
                by_thing[probe.what].append(probe)
    return [warning for probes in by_thing.values() if (warning := _likeliest(probes))]


def _likeliest(probes: Sequence[Probe]) -> str | None:
    helped: dict[str, list[Probe]] = defaultdict(list)
    for probe in probes:
        for slip, error in probe.slips.items():
            if probe.error > LEAST_ERROR[probe.unit] and error <= probe.error / 2:
                helped[slip].append(probe)
    left = {
        slip: fmean(probe.slips[slip] / probe.error for probe in own)
        for slip, own in helped.items()
        if 2 * len(own) > len(probes)
    }
    if not left:
        return None
    slip = min(left, key=left.__getitem__)
    own, (what, unit, *_) = helped[slip], probes[0]
    before, after = fmean(probe.error for probe in own), fmean(probe.slips[slip] for probe in own)
    return (
        f"The error would be {_figure(after)} {unit}, not {_figure(before)}, if {slip}. This holds for {what} in "
        f"{len(own)} of the {counted(len(probes), 'trial')} tried. No score is changed: check the predictions."
    )


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"
