"""What a protocol is, and how one is run: schedule, read, score, store, reduce. It knows no benchmark.

These names are what a protocol is written with; docs/adding-a-protocol.md is the guide.
"""

from vitruv.harness.contract.about import About, Example, Exports
from vitruv.harness.contract.array_layout import Arrays, Mask, Numbers, Points, optional
from vitruv.harness.contract.context import Context, Resource
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.inputs import Inputs
from vitruv.harness.contract.layout import MEMORY, FilePerCase, Files, Found, Layout, Reading, require_names
from vitruv.harness.contract.metric import (
    CROSSED,
    MACRO,
    MEAN,
    OF_SEED,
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
from vitruv.harness.contract.paper import Grouping, PaperColumn, PaperTable
from vitruv.harness.contract.protocol import Protocol
from vitruv.harness.contract.sequences import Fault, require_no_surplus, sequence_record
from vitruv.harness.contract.settings import OF_METHOD, UNSIGNED, Device, MethodInfo, Options, Study
from vitruv.harness.contract.trials import Case, Record, Result, SeedScores, Status, Trial
from vitruv.harness.contract.workers import Workers

__all__ = [
    "CROSSED",
    "MACRO",
    "MEAN",
    "MEMORY",
    "OF_METHOD",
    "OF_SEED",
    "OVER_RUNS",
    "POOLED",
    "UNSIGNED",
    "About",
    "Arrays",
    "Average",
    "Case",
    "Context",
    "Device",
    "Example",
    "Exports",
    "Fault",
    "FilePerCase",
    "Files",
    "Findings",
    "Found",
    "FromCases",
    "FromMeans",
    "Grouping",
    "Inputs",
    "Layout",
    "Mask",
    "MethodInfo",
    "Metric",
    "Numbers",
    "Options",
    "PaperColumn",
    "PaperTable",
    "PerRun",
    "Points",
    "Protocol",
    "Reading",
    "Record",
    "Resource",
    "Result",
    "SeedScores",
    "Status",
    "Study",
    "Trial",
    "Workers",
    "coverage_metric",
    "optional",
    "rate_metric",
    "require_names",
    "require_no_surplus",
    "sequence_record",
]
