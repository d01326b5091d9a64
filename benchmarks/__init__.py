"""Timings of vitruv beside its peers. Run `python -m benchmarks --help`; docs/speed.md has the method and results."""

import vitruv  # noqa: F401  # first, as it turns off the telemetry of the libraries that the baselines load
