"""What a protocol is, and how one is run: schedule, score each case, store, reduce. It knows no benchmark.

These names are what a protocol is written with; docs/adding-a-protocol.md is the guide.
"""

from vitruv.harness.contract.inputs import Inputs
from vitruv.harness.contract.metric import (
    CROSSED,
    MACRO,
    MEAN,
    OVER_RUNS,
    POOLED,
    Average,
    FromCases,
    FromMeans,
    Metric,
    PerRun,
    coverage_metric,
    rate_metric,
)
from vitruv.harness.contract.protocol import Protocol
from vitruv.harness.contract.settings import MethodInfo, Options, Study
from vitruv.harness.contract.trials import Case, Record, Result, Status, Trial

__all__ = [
    "CROSSED",
    "MACRO",
    "MEAN",
    "OVER_RUNS",
    "POOLED",
    "Average",
    "Case",
    "FromCases",
    "FromMeans",
    "Inputs",
    "MethodInfo",
    "Metric",
    "Options",
    "PerRun",
    "Protocol",
    "Record",
    "Result",
    "Status",
    "Study",
    "Trial",
    "coverage_metric",
    "rate_metric",
]
