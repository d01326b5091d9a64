"""`vitruv testbench`: its steps as commands."""

from cyclopts import App

from vitruv.cli.output import warn
from vitruv.cli.protocol_flags import with_flags
from vitruv.errors import IncompleteError
from vitruv.formats.destinations import user_path
from vitruv.generating import STEPS, run_testbench
from vitruv.harness.contract.settings import flag
from vitruv.report.grids import aligned, one_line

SUMMARIES = {
    "fetch": "Show the official bench's licence, and download the bench if you accept it.",
    "faces": "Filter and label your own photographs.",
    "templates": "Write the built-in templates to a file, or have a model propose some.",
    "build": "Deal balanced faces to the templates' prompts, and write a bench.",
    "poses": "Give a bench a pose for each prompt, from images or from your keypoints.",
    "draw": "Draw keypoints as pose images.",
}

app = App(name="testbench", help="Fetch MultiHuman-Testbench, or build a bench from your own faces.")


def _register(position: int, name: str) -> None:
    def command(**options: object) -> None:
        if isinstance(out := options.get("out"), str):
            options["out"] = user_path(out)
        STEPS[name].parse(f"testbench {name}", options, flag)  # so that a fault is named by its flag
        outcome = run_testbench(name, **options)
        warn(outcome.warnings)
        for rows in outcome.tables:
            print(aligned(rows, right=[1, 2] if rows[-1][2].replace(",", "").isdecimal() else [1]), end="\n\n")
        print(one_line(outcome.summary), flush=True)
        if outcome.incomplete:
            raise IncompleteError(outcome.incomplete)

    app.command(with_flags(command, STEPS[name], SUMMARIES[name]), name=name, sort_key=position)


for _position, _name in enumerate(STEPS):
    _register(_position, _name)
