"""The shape of MotionFix's retrieval, of HumanML3D's `process_file`, and of the scripts for skating and control."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.spatial.transform import Rotation
from torch import nn

from vitruv.protocols.motion.joint_features import BONE_LENGTHS, PARENTS, RELATIVE_TO, REST


class PaddedActor(nn.Module):
    """MotionFix's encoder at full size, with random weights."""

    def __init__(self):
        super().__init__()
        self.projection, self.tokens = nn.Linear(135, 256), nn.Parameter(torch.randn(2, 256))
        layer = nn.TransformerEncoderLayer(256, 4, 1024, activation="gelu", batch_first=True)
        self.seqTransEncoder = nn.TransformerEncoder(layer, 6)
        angles = torch.arange(512)[:, None] * 10000.0 ** (-torch.arange(0, 256, 2) / 256)
        self.positions = torch.stack([angles.sin(), angles.cos()], 2).flatten(1)

    @torch.no_grad()
    def forward(self, motions):
        x = self.projection(nn.utils.rnn.pad_sequence(motions, batch_first=True))
        x = torch.cat([self.tokens.expand(len(x), -1, -1), x], 1) + self.positions[: x.shape[1] + 2]
        padding = torch.arange(x.shape[1]) >= torch.tensor([len(motion) + 2 for motion in motions])[:, None]
        return nn.functional.normalize(self.seqTransEncoder(x, src_key_padding_mask=padding)[:, 0])


def _edit_features(pose):
    first = nn.functional.normalize(pose[:, 3:6])
    second = nn.functional.normalize(pose[:, 6:9] - (first * pose[:, 6:9]).sum(1, keepdim=True) * first)
    roots = torch.stack([first, second, torch.linalg.cross(first, second)], 1)
    steps = torch.einsum("tji,tj->ti", roots[:-1], pose[:, :3].diff(dim=0))
    return torch.cat([nn.functional.pad(steps, (0, 0, 1, 0)), pose[:, 9:], pose[:, 3:9]], 1).float()


def motionfix(encoder, edits, pred):
    """The whole gallery, then each batch of 32. Each of the two sides embeds the generated motions again."""

    def true(name, side):
        motion = edits[name][f"motion_{side}"]
        rows = Rotation.from_rotvec(motion["rots"].reshape(-1, 3)).as_matrix()[:, :2].reshape(len(motion["rots"]), -1)
        return _edit_features(torch.from_numpy(np.c_[motion["trans"], rows]))

    def mean_ranks(names):
        found = {}
        for prefix, side in (("g2s", "source"), ("g2t", "target")):
            queries = encoder([true(name, side) for name in names])
            made = encoder([generated[name][: len(edits[name]["motion_target"]["rots"])] for name in names])
            order = (queries @ made.T).argsort(dim=1, descending=True)
            found[prefix] = (order == torch.arange(len(names))[:, None]).nonzero()[:, 1].double().mean().item() + 1
        return found

    generated = {
        path.stem: _edit_features(torch.from_numpy(np.load(path, allow_pickle=True).item()["pose"]))
        for path in pred.glob("*.npy")
    }
    names = sorted(generated)
    shuffled = np.array(names)[np.random.RandomState(0).permutation(len(names))]
    batches = [mean_ranks(batch) for batch in shuffled.reshape(-1, 32).tolist()]
    found = {f"{prefix}_avg_rank_released": rank for prefix, rank in mean_ranks(names).items()}
    return found | {f"{key}_avg_rank_batch_released": np.mean([own[key] for own in batches]) for key in batches[0]}


def _through_torch(function):
    """The official quaternion functions take NumPy arrays to torch and back at every call."""
    return lambda *arrays: function(*(torch.from_numpy(np.ascontiguousarray(a)).float() for a in arrays)).numpy()


def _turned(q, v):
    across = torch.linalg.cross(q[..., 1:], v)
    return v + 2 * (q[..., :1] * across + torch.linalg.cross(q[..., 1:], across))


@_through_torch
def _product(a, b):
    terms = torch.bmm(a[:, :, None], b[:, None])
    w = terms[:, 0, 0] - terms[:, 1, 1] - terms[:, 2, 2] - terms[:, 3, 3]
    rest = [
        terms[:, 0, i] + terms[:, i, 0] + terms[:, j, k] - terms[:, k, j]
        for i, j, k in ((1, 2, 3), (2, 3, 1), (3, 1, 2))
    ]
    return torch.stack([w, *rest], 1)


@_through_torch
def _between(a, b):
    w = ((a**2).sum(-1, keepdim=True) * (b**2).sum(-1, keepdim=True)).sqrt() + (a * b).sum(-1, keepdim=True)
    return nn.functional.normalize(torch.cat([w, torch.linalg.cross(a, b)], -1), dim=-1)


_turn, _inverse = _through_torch(_turned), _through_torch(lambda q: q * torch.tensor([1, -1, -1, -1]))


def _heading(across, *, smooth=False):
    forward = np.cross([0, 1, 0], across / np.linalg.norm(across, axis=1, keepdims=True))
    if smooth:
        forward = gaussian_filter1d(forward, 20, axis=0, mode="nearest")
    return _between(forward, np.tile([0, 0, 1], (len(forward), 1)))


def _inverse_kinematics(joints, *, smooth):
    root = _heading(joints[:, 1] - joints[:, 2] + joints[:, 17] - joints[:, 16], smooth=smooth)
    root[0] = 1, 0, 0, 0
    local, world = [root], [root]
    for bone, parent in enumerate(PARENTS):
        direction = joints[:, bone + 1] - joints[:, parent]
        own = _between(np.tile(REST[bone], (len(joints), 1)), direction / np.linalg.norm(direction, axis=1)[:, None])
        local.append(_product(_inverse(world[RELATIVE_TO[bone]]), own))
        world.append(_product(world[RELATIVE_TO[bone]], local[-1]))
    return np.stack(local, 1)


def process_file(given):
    """Inverse kinematics, forward kinematics on the standard bones, and inverse kinematics again, bone by bone."""
    legs = np.linalg.norm(given[0, [5, 8]] - given[0, [2, 5]], axis=1).sum()
    local = _inverse_kinematics(given, smooth=False)
    joints, world = [given[:, 0] * BONE_LENGTHS[[4, 7]].sum() / legs], [local[:, 0]]
    for bone, parent in enumerate(PARENTS):
        world.append(_product(world[RELATIVE_TO[bone]], local[:, bone + 1]))
        joints.append(joints[parent] + _turn(world[-1], np.tile(REST[bone] * BONE_LENGTHS[bone], (len(given), 1))))
    joints = np.stack(joints, 1)
    joints -= joints[0, 0, 0], joints[..., 1].min(), joints[0, 0, 2]
    facing = _heading(joints[:1, 2] - joints[:1, 1] + joints[:1, 17] - joints[:1, 16])
    joints = _turn(np.tile(facing, (len(joints), 22, 1)), joints)

    local = _inverse_kinematics(joints, smooth=True)
    root, steps, count = np.repeat(local[:, :1], 22, 1), np.diff(joints, axis=0), len(joints) - 1
    six = Rotation.from_quat(local[:-1, 1:].reshape(-1, 4), scalar_first=True).as_matrix()[..., :2].swapaxes(1, 2)
    parts = (
        np.arcsin(_product(local[1:, 0], _inverse(local[:-1, 0]))[:, 2]),
        _turn(local[1:, 0], steps[:, 0])[:, ::2],
        joints[:-1, 0, 1],
        _turn(root, joints - joints[:, :1] * [1, 0, 1])[:-1, 1:],
        six,
        _turn(root[:-1], steps),
        (steps[:, [7, 10, 8, 11]] ** 2).sum(-1) < 0.002,
    )
    return np.concatenate([part.reshape(count, -1) for part in parts], 1)


def _recovered(features):
    half = nn.functional.pad(features[:, :-1, 0], (1, 0)).cumsum(1)
    back = torch.stack([half.cos(), 0 * half, -half.sin(), 0 * half], -1)
    steps = torch.zeros(*features.shape[:2], 3)
    steps[:, 1:, ::2] = features[:, :-1, 1:3]
    roots = _turned(back, steps).cumsum(1)
    others = (
        _turned(back[:, :, None].expand(-1, -1, 21, -1), features[..., 4:67].unflatten(-1, (21, 3))) + roots[:, :, None]
    )
    roots[..., 1] = features[..., 3]
    return torch.cat([roots[:, :, None], others], 2)


def without_weights(motions, hints):
    """Padded batches of 32. It gives each motion's skating ratio, floating, penetration and control error."""
    found = []
    for start in range(0, len(motions), 32):
        batch = motions[start : start + 32]
        joints = _recovered(torch.from_numpy(np.array([np.pad(own, [(0, 196 - len(own)), (0, 0)]) for own in batch])))
        joints, lengths = joints.numpy(), np.array([*map(len, batch)])
        inside = np.arange(196) < lengths[:, None]
        feet = joints[:, :, 10:12]
        speeds = 20 * np.linalg.norm(np.diff(feet[..., ::2], axis=1), axis=-1) * inside[:, 1:, None]
        is_fast = (speeds > 0.5) & (uniform_filter1d(speeds, 5, axis=1, mode="constant") > 0.5)
        skating = (is_fast & (feet[:, 1:, :, 1] < 0.05) & (feet[:, :-1, :, 1] < 0.05)).any(2).sum(1) / (lengths - 1)
        lowest = joints[..., 1].min(2)
        above, below = ((np.maximum(sign * lowest - 0.005, 0) * inside).sum(1) / lengths for sign in (1, -1))
        for row, own in enumerate(hints[start : start + 32]):
            errors = np.linalg.norm(joints[row, : len(own)] - own, axis=-1)[own.sum(-1) != 0]
            found.append((skating[row], 1000 * above[row], 1000 * below[row], errors.mean(), (errors > 0.5).mean()))
    return np.array(found)
