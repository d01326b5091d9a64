"""Two epochs of Lightning's validation on two ranks. Each rank writes what it logged into the working folder."""

import json
from pathlib import Path

import lightning
import numpy as np
import torch
from harness.heights import HandPose, hands
from torch.utils.data import DataLoader

import vitruv

TRUTH, PREDICTED = hands(7)  # an odd number, so that DistributedSampler gives one case to both ranks


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(1))
        self.evaluator = vitruv.Evaluator(HandPose, gt="gt")
        self.answers, self.seen, self.results = TRUTH, [], []

    def on_validation_epoch_start(self):
        self.evaluator.reset()

    def validation_step(self, cases):
        self.seen += cases
        self.evaluator.add_batch(cases, joints=[torch.from_numpy(np.array(self.answers[case])) for case in cases])

    def on_validation_epoch_end(self):
        run = self.evaluator.result("run")
        self.log_dict(run.scalars())
        self.results.append([run.scalars(), run.counts["ok"]])


if __name__ == "__main__":
    model, loader = Model(), DataLoader(list(TRUTH), batch_size=2)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
    trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", **quiet)
    trainer.validate(model, loader, verbose=False)
    model.answers, model.seen = PREDICTED, []
    trainer.validate(model, loader, verbose=False)
    Path(f"rank{trainer.global_rank}.json").write_text(json.dumps([model.results, model.seen]))
    trainer.strategy.barrier()
