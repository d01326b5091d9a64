"""`vitruv prepare interedit`: what a generator is given in the published setting."""

from dataclasses import asdict

import numpy as np

from vitruv.errors import SetupError, counted
from vitruv.formats.destinations import writing
from vitruv.formats.writing import write_json
from vitruv.harness.contract.findings import Findings
from vitruv.harness.contract.workers import Workers
from vitruv.protocols.motion.edit_views import VIEWS
from vitruv.protocols.motion.pair_dataset import INTEREDIT, read_pairs
from vitruv.protocols.motion.run_inputs import RunInputs


class EditInputs(RunInputs):
    def write(self, workers: Workers, findings: Findings) -> str:
        edits = read_pairs(self.gt, INTEREDIT, None, workers, findings)
        texts = {}
        for name, edit in edits.items():
            with findings.gathering():
                texts[name] = edit.read_texts()
        findings.stop_if_any()
        if not edits:
            raise SetupError(f"--gt {self.gt} holds no usable test case. `vitruv describe interedit` shows the layout.")

        for run in range(self.runs):
            folder, views, instructions = self.folder(run), {}, {}
            with writing(folder), workers.progress(f"Writing {folder.name}", len(edits)) as advance:
                (folder / "source").mkdir(parents=True)
                for name, edit in edits.items():
                    view = edit.draw_view(generator := self.generator(run, name))
                    views[name], instructions[name] = asdict(view), texts[name][generator.integers(len(texts[name]))]
                    np.save(folder / "source" / f"{name}.npy", edit.features("source", view))
                    advance(1)
                write_json(folder / VIEWS, views, indent=1)
                write_json(folder / "instructions.json", instructions, indent=1)
        return (
            f"Wrote {counted(self.runs, 'run')} of {counted(len(edits), 'case')} to {self.out}. In each run_XX, edit "
            "source/<id>.npy as instructions.json says, and save the result as <id>.npy beside views.json."
        )
