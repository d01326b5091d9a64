"""`vitruv generate`. Its help loads no torch."""

from typing import Any

from vitruv import generating
from vitruv.cli.output import MOST_PROBLEMS, shortened, warn
from vitruv.cli.protocol_flags import with_flags
from vitruv.errors import SetupError, counted, listing
from vitruv.harness.contract.settings import flag
from vitruv.isolation.jobs import scoring_command
from vitruv.isolation.options import GenerateOptions
from vitruv.report.grids import one_line


def _generate(**given: Any) -> None:
    options = GenerateOptions.parse("generate", given, flag)  # so that a fault is named by its flag
    try:
        outcome = generating.generate(**given)
    except SetupError as error:
        raise SetupError(*shortened(error.problems)) from None
    if outcome.unisolated:
        warn([f"In {counted(len(outcome.unisolated), 'image')} someone got no region: {listing(outcome.unisolated)}."])
    counts = f"{counted(outcome.made, 'image')} generated, {outcome.reused:,} reused, {len(outcome.failed):,} failed"
    print(one_line(f"{counts}: {options.out}"))
    for id, reason in list(outcome.failed.items())[:MOST_PROBLEMS]:
        print(one_line(f"sample {id} failed: {reason}"))
    if options.gt:
        print("Score them with:", scoring_command(options))


generate = with_flags(_generate, GenerateOptions, "Generate a bench's images, or one image.")
