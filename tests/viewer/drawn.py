from contextlib import ExitStack

from vitruv.harness.contract.workers import no_progress
from vitruv.harness.running.revisiting import revisit
from vitruv.report.page import DETAIL


def drawn(run, case):
    """The panels of a case's first seed, from the inputs, as a report has them."""
    with ExitStack() as cleanup:
        return revisit(run, None, [], DETAIL, no_progress, cleanup).preview(case, run.trials[0].seed)
