"""The shape of the official motion evaluations, with stock torch modules. Each yields one run's figures at a time."""

import json

import numpy as np
import torch
from torch import nn

from benchmarks.baselines import fid_by_matrix_root
from vitruv.protocols.motion.pair_features import View, pair_features

WIDTH, POOL = 512, 32


class PaddedEncoder(nn.Module):
    """InterCLIP's motion side at full size, with random weights."""

    def __init__(self):
        super().__init__()
        self.query_token = nn.Parameter(torch.randn(1, 1024))
        self.sequence_pos_encoder = nn.ParameterDict({"pe": torch.randn(2000, 1024)})
        self.embed_motion, self.out_ln, self.out = nn.Linear(516, 1024), nn.LayerNorm(1024), nn.Linear(1024, WIDTH)
        layer = nn.TransformerEncoderLayer(1024, 8, 2048, activation="gelu", batch_first=True)
        self.transformer = nn.TransformerEncoder(layer, 8, enable_nested_tensor=False)

    @torch.inference_mode()
    def forward(self, motions):
        padded = np.array([np.pad(motion[..., :258], [(0, 300 - len(motion)), (0, 0), (0, 0)]) for motion in motions])
        x = self.embed_motion(torch.from_numpy(padded).flatten(2))
        x = torch.cat([self.query_token.expand(len(x), 1, -1), x], 1) + self.sequence_pos_encoder["pe"][:301]
        padding = torch.arange(301) > torch.tensor([len(motion) for motion in motions])[:, None]
        return self.out(self.out_ln(self.transformer(x, src_key_padding_mask=padding)[:, 0])).numpy()


class Recurrent(nn.Module):
    def __init__(self, inputs, width):
        super().__init__()
        self.hidden, self.input_emb = nn.Parameter(torch.randn(2, 1, width)), nn.Linear(inputs, width)
        self.gru = nn.GRU(width, width, batch_first=True, bidirectional=True)
        layers = nn.Linear(2 * width, width), nn.LayerNorm(width), nn.LeakyReLU(0.2), nn.Linear(width, WIDTH)
        self.output_net = nn.Sequential(*layers)

    def forward(self, x, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(self.input_emb(x), lengths, batch_first=True, enforce_sorted=False)
        return self.output_net(torch.cat([*self.gru(packed, self.hidden.repeat(1, len(x), 1))[1]], 1)).numpy()


class GuoEvaluator(nn.Module):
    """HumanML3D's evaluator at full size, with random weights."""

    def __init__(self):
        super().__init__()
        main = [
            layer
            for inputs in (259, 512)
            for layer in (nn.Conv1d(inputs, 512, 4, 2, 1), nn.Identity(), nn.LeakyReLU(0.2))
        ]
        self.movement_encoder = nn.ModuleDict({"main": nn.Sequential(*main), "out_net": nn.Linear(512, 512)})
        self.motion_encoder, self.text_encoder = Recurrent(512, 1024), Recurrent(300, 512)
        self.text_encoder.pos_emb = nn.Linear(15, 300)

    @torch.inference_mode()
    def motions(self, motions):
        padded = np.float32([np.pad(motion[:, :-4], [(0, 196 - len(motion)), (0, 0)]) for motion in motions])
        steps = self.movement_encoder["main"](torch.from_numpy(padded).mT).mT
        return self.motion_encoder(self.movement_encoder["out_net"](steps), [len(motion) // 4 for motion in motions])

    @torch.inference_mode()
    def texts(self, texts):
        """Every word is of class 14."""
        padded = torch.from_numpy(np.float32([np.pad(text, [(0, 22 - len(text)), (0, 0)]) for text in texts]))
        return self.text_encoder(padded + self.text_encoder.pos_emb(torch.eye(15)[14]), [*map(len, texts)])


def edit_files(encoder, gt, pred):
    """Padded batches, with the sources and targets embedded again in every run."""

    def features(side, name, view):
        people = [np.load(gt / side / f"person{person}/{name}.npy")[:, np.r_[:66, 186:312]] for person in "12"]
        return pair_features(np.stack(people, axis=1)[view["start"] :][:300], View(**view))

    for run in sorted(pred.iterdir()):
        views = json.loads((run / "views.json").read_text())
        sides = ([features(side, *view) for view in views.items()] for side in ("motions_source", "motions_processed"))
        found = edit_run(encoder([np.load(run / f"{name}.npy") for name in views]), *map(encoder, sides))
        yield {name: value for name, value in found.items() if not name.startswith("diversity")}


def text_files(model, real, mean, std, vectors, pred):
    """Padded batches of 32. A run embeds real and own motions with their texts, and the real ones again for FID."""

    def batches(embed, items):
        return np.concatenate([embed(items[start : start + POOL]) for start in range(0, len(items), POOL)])

    for run in sorted(pred.iterdir()):
        prompts = json.loads((run / "prompts.json").read_text())
        crops = [(real[name][own["start"] :][: own["length"]] - mean) / std for name, own in prompts.items()]
        made = [(np.load(run / f"{name}.npy") - mean) / std for name in prompts]
        words = [
            [vectors[token.split("/")[0]] for token in ("sos", *own["tokens"].split(), "eos")]
            for own in prompts.values()
        ]
        for motions in (crops, made):
            embedded, texts = batches(model.motions, motions), batches(model.texts, words)
        found = text_run(embedded, texts, batches(model.motions, crops), np.random.default_rng(0))
        yield {name: found[name] for name in ("mm_dist", "fid")}


def drawn_diversity(rows, generator):
    first, second = (generator.choice(len(rows), min(300, len(rows)), replace=False) for _ in range(2))
    return np.linalg.norm(rows[first] - rows[second], axis=1).mean()


def edit_run(motions, sources, targets):
    motions, sources, targets = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (motions, sources, targets))
    generator = np.random.default_rng(0)
    found = {"fid": fid_by_matrix_root(6 * motions, 6 * targets)}
    found |= {
        name: 3 * drawn_diversity(x, generator) for name, x in (("diversity", motions), ("diversity_gt", targets))
    }
    for prefix, gallery in (("g2t", targets), ("g2s", sources)):
        ranks = np.nonzero(np.argsort(-motions @ gallery.T, axis=1) == np.arange(len(motions))[:, None])[1] + 1
        found |= {
            f"{prefix}_avg_rank": ranks.mean(),
            **{f"{prefix}_r{k}": 100 * np.mean(ranks <= k) for k in (1, 2, 3)},
        }
    return found


def edit_embeddings(gt, pred):
    truth = dict(np.load(gt))
    for path in sorted(pred.iterdir()):
        yield edit_run(np.load(path)["motion"], truth["source"], truth["target"])


def text_run(motions, texts, real, generator):
    ranks = []
    for pool in generator.permutation(len(motions)).reshape(-1, POOL):
        distances = np.sum(motions[pool] ** 2, axis=1) - 2 * texts[pool] @ motions[pool].T
        ranks.append(np.nonzero(np.argsort(distances, axis=1) == np.arange(POOL)[:, None])[1])
    return {
        "r_precision_3_released": 100 * np.mean(np.array(ranks) < 3),
        "mm_dist": np.linalg.norm(motions - texts, axis=1).mean(),
        "fid": fid_by_matrix_root(motions, real),
        "diversity": drawn_diversity(motions, generator),
    }


def text_embeddings(gt, pred, *, with_real=False):
    """The official script also scores the real motions in every run, for the table's first row."""
    truth, generator = dict(np.load(gt)), np.random.default_rng(0)
    for path in sorted(pred.iterdir()):
        if with_real:
            text_run(truth["motion"], truth["text"], truth["motion"], generator)
        yield text_run(np.load(path)["motion"], truth["text"], truth["motion"], generator)
