"""SAM 2, prompted with boxes."""

import numpy as np
from transformers import Sam2Config, Sam2Model, Sam2Processor

from vitruv.arrays import Array, Bools
from vitruv.formats.images import Pixels
from vitruv.models.pretrained import SAFELY, loading, pinned
from vitruv.models.torch_runtime import Runtime


class Segmenter:
    def __init__(self, name: str, runtime: Runtime) -> None:
        self._runtime = runtime
        with loading("--segmenter", name, "a SAM 2 model"):
            self._processor = Sam2Processor.from_pretrained(name, **pinned(name))
            # The official files are the video model's, of which this is a part. Read by name, they draw a warning.
            config = Sam2Config.from_dict(Sam2Config.get_config_dict(name, **pinned(name))[0])
            model, notes = Sam2Model.from_pretrained(
                name, config=config, output_loading_info=True, **pinned(name), **SAFELY
            )
            if missing := notes["missing_keys"]:  # transformers would leave them random
                raise ValueError(f"it has no weights for {min(missing)}")
            self._model = model.float().to(runtime.device)

    def __call__(self, pixels: Pixels, boxes: Array) -> Bools:
        """The thing in each box: (M, 4) in pixels -> (M, height, width)."""
        height, width = pixels.shape[:2]
        inside = np.clip(boxes, 0, (width, height, width, height)).tolist()
        inputs = self._processor(images=pixels, input_boxes=[inside], return_tensors="pt")
        with self._runtime.running():
            logits = self._model(**inputs.to(self._runtime.device), multimask_output=False).pred_masks
            masks = self._processor.post_process_masks(logits, [(height, width)])[0]
        return np.asarray(masks[:, 0].cpu().numpy())
