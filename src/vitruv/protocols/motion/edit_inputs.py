"""What an editing model is given in InterEdit's published setting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from vitruv.errors import SetupError, counted
from vitruv.formats.destinations import writing
from vitruv.formats.writing import write_json
from vitruv.harness import Case, Findings, Workers
from vitruv.protocols.motion.draws import DrawnInputs, Draws
from vitruv.protocols.motion.edit_views import VIEWS
from vitruv.protocols.motion.pair_dataset import INTEREDIT, Pairs, read_pairs
from vitruv.protocols.motion.pair_features import View


class EditInputs(DrawnInputs):
    def draw(self, truths: Mapping[str, Pairs], seed: str) -> Draws:
        return Draws({name: edit.draw_view(self.generator(seed, name)) for name, edit in truths.items()})

    def rows(self, protocol: Any, cases: Sequence[Case[Pairs]], seed: str) -> Iterator[dict[str, Any]]:
        for case in cases:
            view, instruction = self._drawn(case.id, case.truth, seed)
            source = np.ascontiguousarray(case.truth.features("source", view))
            yield {"case": case.id, "instruction": instruction, "source": source, "length": len(source), **asdict(view)}

    def write(self, workers: Workers, findings: Findings) -> str:
        edits = read_pairs(self.gt, self.split, INTEREDIT, None, workers, findings)
        for edit in edits.values():
            with findings.gathering():
                edit.read_texts()
        findings.stop_if_any()
        if not edits:
            raise SetupError(f"--gt {self.gt} holds no usable case. `vitruv describe interedit` shows the layout.")

        for seed in self.seeds():
            folder, views, instructions = self.out / seed, {}, {}
            with writing(folder), workers.progress(f"Writing {seed}", len(edits)) as advance:
                (folder / "source").mkdir(parents=True)
                for name, edit in edits.items():
                    view, instructions[name] = self._drawn(name, edit, seed)
                    views[name] = asdict(view)
                    np.save(folder / "source" / f"{name}.npy", edit.features("source", view))
                    advance(1)
                write_json(folder / VIEWS, views, indent=1)
                write_json(folder / "instructions.json", instructions, indent=1)
        return (
            f"Wrote {counted(self.runs, 'run')} of {counted(len(edits), 'case')} to {self.out}. In each run_XX, edit "
            "source/<id>.npy as instructions.json says, and save the result as <id>.npy beside views.json."
        )

    def _drawn(self, name: str, edit: Pairs, seed: str) -> tuple[View, str]:
        generator, texts = self.generator(seed, name), edit.read_texts()
        return edit.draw_view(generator), texts[generator.integers(len(texts))]
