"""What keeps a figure right where a protocol's author has left something unsaid, or has mistyped it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from vitruv.errors import SetupError, listing
from vitruv.harness.contract.array_layout import Arrays
from vitruv.harness.contract.layout import FilePerCase
from vitruv.harness.contract.metric import Metric, PerRun
from vitruv.harness.contract.protocol import AnyProtocol
from vitruv.harness.contract.trials import Record, Result, Status, Trial


def safeguarded(trial: Trial[Any], record: Record, metrics: Sequence[Metric]) -> Record:
    """The record as it is stored. A prediction that is not finite neither stays `ok` nor gains by it."""
    if record.valid is not None and isinstance(trial.layout, Arrays) and not record.valid.all():
        _count_lost_frames(record, metrics)
    record.averaged = ()
    if type(trial.layout).read is FilePerCase.read:  # nothing has looked at the prediction's values
        for name, value in list(record.values.items()):
            if math.isinf(value):
                return Record(Status.NAN, f"`{name}` is infinite")
            if math.isnan(value):
                del record.values[name]
                record.undefined += (name,)
    return _fail_if_undefined(record, metrics) if record.undefined else record


def _fail_if_undefined(record: Record, metrics: Sequence[Metric]) -> Record:
    """A trial whose errors are all NaN is not `ok`. Its rates say nothing: a comparison with NaN is simply false."""
    rates = {source for metric in metrics if metric.kind == "rate" for source in metric.sources}
    if record.status == Status.OK and not record.values.keys() - rates and set(record.undefined) - rates:
        return replace(record, status=Status.NAN, reason=f"`{record.undefined[0]}` is NaN throughout", values={})
    return record


def _count_lost_frames(record: Record, metrics: Sequence[Metric]) -> None:
    """A lost frame is worth what a failed trial is, whatever the protocol has made of its NaN."""
    assert record.valid is not None
    recounted = Record()
    for name, values, scale in record.averaged:
        worths = {metric.on_failure for metric in metrics if name in metric.sources}
        if len(worths) != 1 or (worth := worths.pop()) is None:
            continue
        if values.shape[:1] == record.valid.shape:
            values = values[record.valid]
        if values.shape[:1] == (record.valid.sum(),):
            whole = np.full((len(record.valid), *values.shape[1:]), float(worth))
            whole[record.valid] = values * scale
            recounted.add_mean(name, whole)
        else:
            recounted.add_mean(name, values, scale)
    record.values |= recounted.values
    record.items |= recounted.items
    record.extremes |= recounted.extremes


def require_named_values(protocol: AnyProtocol, metrics: Sequence[Metric], results: Sequence[Result[Any]]) -> None:
    """A metric that no sound trial gives a value is not 0%: it is mistyped, or it does not exist in this run."""
    given = set[str]()
    for result in results:
        given.update(result.record.values, result.record.undefined)
    unread = given - {source for metric in (*metrics, *protocol.catalogue) for source in metric.sources}
    for metric in metrics:
        absent = [source for source in metric.sources if source not in given]
        if not absent or isinstance(metric.reducer, PerRun) or metric.name in protocol.findings.unavailable:
            continue
        if not any(r.record.status == Status.OK and metric.applies_to(r.case, r.seed) for r in results):
            continue
        if near := get_close_matches(absent[0], unread, n=1, cutoff=0.8):
            raise SetupError(
                f"{protocol.name} declares the metric `{absent[0]}`, but its records have `{near[0]}`, which no metric "
                "reads.\nCorrect one of the two names in the protocol."
            )
        if metric.on_failure is not None and not type(protocol).__module__.startswith("vitruv."):
            others = f", only {listing(f'`{name}`' for name in sorted(unread))}" if unread else ""
            protocol.findings.unavailable[metric.name] = f"no record has a value `{absent[0]}`{others}"
