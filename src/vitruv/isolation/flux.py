"""The adapter for FLUX.2 and FLUX.2 klein."""

from typing import Any

import torch
from torch import Tensor

from vitruv.isolation.joint import JointSteering


class FluxSteering(JointSteering):
    def read_layout(self, given: dict[str, Any]) -> tuple[tuple[int, int], list[int]]:
        # A token's position is (picture, row, column, 0), and the latents are picture 0.
        positions = given["img_ids"][0].cpu()
        latents, *sizes = positions[:, 0].unique(return_counts=True)[1].tolist()
        last_row, last_column = positions[latents - 1, 1:3].tolist()
        return (int(last_row) + 1, int(last_column) + 1), sizes

    def decode(self, latents: Tensor) -> Tensor:
        vae = self.pipe.vae
        mean, variance = (each.to(latents).view(1, -1, 1, 1) for each in (vae.bn.running_mean, vae.bn.running_var))
        latents = torch.pixel_shuffle(latents * torch.sqrt(variance + vae.config.batch_norm_eps) + mean, 2)
        images: Tensor = vae.decode(latents.to(vae.dtype), return_dict=False)[0]
        return images

    def as_start(self, sample: Tensor) -> Tensor:
        return self.unpacked(sample)
