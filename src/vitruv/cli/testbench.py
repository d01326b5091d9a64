"""`vitruv testbench`: its steps as commands."""

from cyclopts import App

from vitruv.cli.output import warn
from vitruv.cli.protocol_flags import with_flags
from vitruv.errors import IncompleteError
from vitruv.formats.destinations import user_path
from vitruv.harness.contract.settings import flag
from vitruv.harness.contract.workers import Workers, usable_cores
from vitruv.report.grids import aligned, one_line
from vitruv.report.progress import show_progress
from vitruv.testbench.build import Build
from vitruv.testbench.faces import Faces
from vitruv.testbench.fetch import Fetch
from vitruv.testbench.poses import AddPoses, Draw
from vitruv.testbench.proposals import WriteTemplates
from vitruv.testbench.step import Step

STEPS: dict[str, tuple[type[Step], str]] = {
    "fetch": (Fetch, "Show the official bench's licence, and download the bench if you accept it."),
    "faces": (Faces, "Filter and label your own photographs."),
    "templates": (WriteTemplates, "Write the built-in templates to a file, or have a model propose some."),
    "build": (Build, "Deal balanced faces to the templates' prompts, and write a bench."),
    "poses": (AddPoses, "Give a bench a pose for each prompt, from your keypoints."),
    "draw": (Draw, "Draw keypoints as pose images."),
}

app = App(name="testbench", help="Fetch MultiHuman-Testbench, or build a bench from your own faces.")


def _register(position: int, name: str, kind: type[Step], summary: str) -> None:
    def command(**options: object) -> None:
        if isinstance(out := options.get("out"), str):
            options["out"] = user_path(out)
        outcome = kind.parse(f"testbench {name}", options, flag).run(Workers(usable_cores(), show_progress))
        warn(outcome.warnings)
        for rows in outcome.tables:
            print(aligned(rows, right=[1, 2] if rows[-1][2].replace(",", "").isdecimal() else [1]), end="\n\n")
        print(one_line(outcome.summary), flush=True)
        if outcome.incomplete:
            raise IncompleteError(outcome.incomplete)

    app.command(with_flags(command, kind, summary), name=name, sort_key=position)


for _position, (_name, _step) in enumerate(STEPS.items()):
    _register(_position, _name, *_step)
