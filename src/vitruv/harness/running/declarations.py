"""What a study and a method declare about the metrics: gates, margins, the primary outcome, what is not predicted."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from vitruv.errors import listing, quoted, suggestion
from vitruv.harness.contract.metric import RELEASED, Metric
from vitruv.harness.contract.registry import AnyProtocol


def apply_declarations(protocol: AnyProtocol, metrics: Sequence[Metric]) -> list[Metric]:
    """The metrics as the study has them. Those that are ruled out go into the findings, as do names that are none."""
    study, findings, names = protocol.study, protocol.findings, {metric.name for metric in metrics}
    named = {
        "not_predicted": protocol.context.method.not_predicted,
        "margins": study.margins,
        "primary": filter(None, [study.primary]),
        "needs": [pattern for pattern in study.needs if not any(fnmatchcase(name, pattern) for name in names)],
    }
    findings.problems += [
        f"`{key}` names {quoted(name)}, which is not a metric of this run. {suggestion(name, names)}"
        for key, listed in named.items()
        for name in listed
        if name not in names
    ]

    def declared(metric: Metric) -> Metric:
        own = metric.name, metric.name.removesuffix(RELEASED)
        gates = [
            gate for key, listed in study.needs.items() if any(fnmatchcase(n, key) for n in own) for gate in listed
        ]
        return replace(
            metric,
            needs=tuple(dict.fromkeys([*metric.needs, *gates])) if protocol.context.has_study else (),
            primary=metric.name == study.primary if study.primary else metric.primary,
        )

    metrics = [declared(metric) for metric in metrics]
    for metric in metrics:
        if reason := protocol.context.ruled_out(metric):
            findings.unavailable[metric.name] = reason
    return metrics


def warn_of_idle_gates(protocol: AnyProtocol, metrics: Sequence[Metric]) -> None:
    needed = {gate for metric in metrics for gate in metric.needs} | protocol.context.asked_gates
    if idle := [gate for gate, is_open in protocol.study.gates.items() if not is_open and gate not in needed]:
        protocol.findings.warnings.append(
            f"The gate {listing(map(quoted, idle))} is closed, but no metric needs it. "
            "List those that do under [needs] in the study."
        )
