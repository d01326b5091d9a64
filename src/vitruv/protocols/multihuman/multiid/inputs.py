"""`vitruv prepare multiid`: each sample's prompt and references. The target photo is no input."""

import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

from vitruv.errors import SetupError, counted, listing
from vitruv.formats.destinations import writing
from vitruv.formats.files import referenced, within
from vitruv.formats.writing import write_lines
from vitruv.harness import Case, Findings, Inputs, Workers
from vitruv.protocols.multihuman.inputs import SAMPLES
from vitruv.protocols.multihuman.multiid.options import Subset
from vitruv.protocols.multihuman.multiid.samples import FOLDERS, Sample, read_samples


class MultiIdInputs(Inputs):
    subset: Subset

    def write(self, workers: Workers, findings: Findings) -> str:
        lines = [self._line(case) for case in read_samples(self.gt, self.subset)]
        if absent := [path for line in lines for path in line["references"] if not os.path.isfile(path)]:
            raise SetupError(f"The bench lacks {counted(len(absent), 'reference')}: {listing(absent)}.")
        with writing(self.out):
            write_lines(self.out / SAMPLES, map(json.dumps, lines))
        return (
            f"Wrote {counted(len(lines), 'sample')} to {self.out / SAMPLES}. Save each image as its `output`, all in "
            f"one folder, and give that to `vitruv score multiid --subset {self.subset}` as --pred."
        )

    def rows(self, protocol: Any, cases: Sequence[Case[Any]], seed: str) -> Iterator[dict[str, Any]]:
        return ({"case": case.id, **self._line(case)} for case in cases)

    def _line(self, case: Case[Sample]) -> dict[str, Any]:
        root = referenced(self.gt, FOLDERS[self.subset]).absolute()
        references = [str(within(root, name)) for name in case.truth.references]
        return {"id": case.id, "output": f"{case.id}.png", "prompt": case.truth.prompt, "references": references}
