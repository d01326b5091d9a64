"""The commands on one protocol. Their summaries are in `main`, which lists them without loading this module.

Each parses its options before the API does, so that a complaint spells them as flags.
"""

import shlex
from typing import Annotated, Literal

from cyclopts import Parameter

from vitruv import api
from vitruv.cli.output import say, shortened, warn
from vitruv.errors import IncompleteError, SetupError, counted
from vitruv.formats.destinations import user_path
from vitruv.harness.contract.registry import find_protocol, protocol_names
from vitruv.harness.contract.settings import flag
from vitruv.harness.running import scoring
from vitruv.harness.running.examples import example_of, example_options, write_example
from vitruv.harness.running.plan import parse_options
from vitruv.report.describe import describe_markdown, describe_text
from vitruv.report.grids import aligned, one_line
from vitruv.report.views import trial_account

ProtocolName = Annotated[str, Parameter(help="One of those that `vitruv list` shows.")]
Replace = Annotated[bool, Parameter(help="Let --out replace the finished run of another method.", show_default=False)]


def list_protocols() -> None:
    rows = []
    for name in protocol_names():
        try:
            rows.append([name, find_protocol(name).title])
        except SetupError as error:
            warn(error.problems)
    print(aligned(rows))


def describe(protocol: ProtocolName, /, *, format: Literal["text", "markdown"] = "text") -> None:
    print((describe_text if format == "text" else describe_markdown)(find_protocol(protocol)))


def example(
    protocol: ProtocolName,
    dir: Annotated[str, Parameter(help="A new or empty folder.")],
    /,
    *,
    cases: Annotated[
        int | None, Parameter(help="How many cases to write. Default: enough for every main metric.")
    ] = None,
) -> None:
    kind, folder = find_protocol(protocol), user_path(dir)
    if cases is None:
        cases = example_of(kind).cases
    write_example(kind, folder, cases, {"pred": 1.0})
    paths = example_options(kind, folder, "pred") | {"out": folder / "run"}
    say(f"Wrote {counted(cases, f'synthetic {kind.about.case_noun}')} to {folder}. Score the example with:")
    print("vitruv score", kind.name, *(f"{flag(name)} {shlex.quote(str(path))}" for name, path in paths.items()))


def prepare(protocol: ProtocolName, /, **options: object) -> None:
    kind = find_protocol(protocol)
    scoring.inputs_of(kind).parse(kind.name, options, flag)
    print(one_line(api.prepare(kind, **options)))


def check(
    protocol: ProtocolName,
    /,
    *,
    out: Annotated[str | None, Parameter(metavar="RUN", help="Check this too. Nothing is written there.")] = None,
    replace: Replace = False,
    **options: object,
) -> None:
    kind = find_protocol(protocol)
    parse_options(kind, {**options, "gt": "."} if scoring.is_submission(options) else options, flag)
    found = api.check(kind, out=out, replace=replace, **options)
    warn(found.warnings)
    noun = found.case_noun or kind.about.case_noun
    if found.trials:
        print("\n".join(trial_account(found.trials, noun, most=None, verb="would fail")))
    if found.problems:
        raise SetupError(*found.problems)
    print(f"The set-up is sound: {counted(len({trial.case for trial in found.trials}), noun)} scheduled.")


def score(
    protocol: ProtocolName,
    /,
    *,
    out: Annotated[str | None, Parameter(metavar="RUN", help="Save the run here. Scoring again resumes it.")] = None,
    replace: Replace = False,
    all: Annotated[bool, Parameter(help="Show every metric, group and failed case.", show_default=False)] = False,
    **options: object,
) -> None:
    kind = find_protocol(protocol)
    try:
        parse_options(kind, options, flag)
        run = api.score(kind, out=out, replace=replace, **options)
    except SetupError as error:
        raise SetupError(*shortened(error.problems)) from None
    if run.reused:
        say(f"Reused {counted(run.reused, 'unchanged result')} from {run.path}.")
    print(run.table(everything=all), flush=True)
    if run.incomplete:
        raise IncompleteError("\n".join(run.incomplete))
