"""The commands that show finished runs in a browser."""

import signal
from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter

from vitruv import api
from vitruv.cli.comparing import ReportedFile, Runs
from vitruv.cli.output import say

MovedTruth = Annotated[str | None, Parameter(metavar="PATH", help="The ground truth, if it has moved.")]
MovedPredictions = Annotated[
    list[str] | None, Parameter(metavar="PATH", help="The predictions, if they have moved. Repeat it for each run.")
]
REFERENCES = "Embed pictures whose licence may forbid sharing, such as reference faces."


def report(
    runs: Runs,
    /,
    *,
    out: Annotated[str, Parameter(metavar="FILE", help="The page to write.")] = "report.html",
    case: Annotated[list[str] | None, Parameter(metavar="ID", help="Draw this case too. Repeat it for more.")] = None,
    gt: MovedTruth = None,
    pred: MovedPredictions = None,
    reported: ReportedFile = None,
    references: Annotated[bool, Parameter(help=REFERENCES, show_default=False)] = False,
) -> None:
    comparison = api.compare(runs, reported=reported)
    comparison.report(out, cases=case or (), gt=gt, pred=pred or (), references=references)
    say(f"Wrote {out}. It opens offline, in any browser.")


def view(
    runs: Runs,
    /,
    *,
    port: Annotated[int, Parameter(help="The port on 127.0.0.1. Default: a free one.", show_default=False)] = 0,
    gt: MovedTruth = None,
    pred: MovedPredictions = None,
    reported: ReportedFile = None,
) -> None:
    viewer = api.compare(runs, reported=reported).view(port=port, gt=gt, pred=pred or ())
    # Ctrl-C is how this command ends, and no interruption.
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt), viewer:
        print(viewer.url, flush=True)
        say("Open this address in a browser. Ctrl-C stops the viewer.")
        say(f"From another machine, first run there: ssh -N -L {viewer.port}:127.0.0.1:{viewer.port} THIS-MACHINE")
        viewer.wait()
