"""Each metric as a researcher would write it: vectorised NumPy and SciPy, with vitruv's arguments and no checks."""
# ruff: noqa: E731

import re
from functools import partial
from itertools import groupby

import numpy as np
from numpy.linalg import norm
from pykdtree.kdtree import KDTree
from scipy import ndimage, stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from benchmarks import baselines

pve = mpjpe = baselines.mean_distance
pa_mpjpe = baselines.pa_mpjpe


def _unit(vectors):
    return vectors / norm(vectors, axis=-1, keepdims=True)


def _angle(cosine):
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))


def _posed(pose, points):
    return points @ pose[..., :3].mT + pose[..., None, :, 3]


def _pixels(points, camera):
    rays = points @ camera.T
    return rays[..., :2] / rays[..., 2:]


def _fitted(points, source, target, scaled=True):
    x, y = source - source.mean(axis=0), target - target.mean(axis=0)
    u, singular, vt = np.linalg.svd(x.T @ y)
    signs = np.array([1, 1, np.linalg.det(u @ vt)])
    turn = (singular @ signs / np.sum(x * x) if scaled else 1) * (u * signs) @ vt
    return points @ turn + (target.mean(axis=0) - source.mean(axis=0) @ turn)


def _in_chunks(fitted, pred, gt):
    chunks = [(pred[start : start + 100], gt[start : start + 100]) for start in range(0, len(gt), 100)]
    return np.concatenate([pve(_fitted(a, a[:fitted].reshape(-1, 3), b[:fitted].reshape(-1, 3)), b) for a, b in chunks])


def _steps(points):
    return norm(np.diff(points, axis=0), axis=-1)


def _digits(text, questions):
    digits = re.match("[0-9]*", text)[0][:questions]
    return np.array([(1 + int(digit)) / 10 for digit in digits] + [np.nan] * (questions - len(digits)))


def _link_distances(pred, gt, vertices):
    return norm(_posed(pred, vertices) - _posed(gt, vertices), axis=-1)


def _relative(pred, gt, pred_root, gt_root):
    return (pred - pred_root[:, None]) - (gt - gt_root[:, None])


translation_error = matching_distance = lambda pred, gt: norm(pred - gt, axis=-1)
ra_pve = lambda *both: norm(_relative(*both), axis=-1).mean(axis=-1)
ra_mpjpe = lambda pred, gt, joints: ra_pve(pred, gt, pred[:, joints].mean(axis=1), gt[:, joints].mean(axis=1))
rotation_error = lambda pred, gt: _angle((np.trace(gt.mT @ pred, axis1=-2, axis2=-1) - 1) / 2)
w_mpjpe, wa_mpjpe = partial(_in_chunks, 2), partial(_in_chunks, 100)
rte = lambda pred, gt: 100 * norm(_fitted(pred, pred, gt, scaled=False) - gt, axis=-1) / _steps(gt).sum()
root_drift = lambda pred, gt: norm(pred[-1] - pred[0] - (gt[-1] - gt[0]))

jitter = lambda pred, fps, order=3: norm(np.diff(pred, order, axis=0), axis=-1).mean(axis=-1) * fps**order
derivative_error = lambda pred, gt, fps, order: jitter(pred - gt, fps, order)
jitter_released = lambda pred: jitter(pred[:, :24], 30) / 10
ra_accel_error_released = lambda pred, gt: jitter(pred - gt, 30, 2)[1:-1]
foot_slide = lambda pred, contact, up: np.where(contact[1:] & contact[:-1], _steps(np.delete(pred, up, -1)), np.nan)
foot_slide_released = lambda pred, gt: np.where(_steps(gt) < 0.01, _steps(pred), np.nan)

dimension_error = lambda pred, gt: np.abs(pred - gt).mean(axis=-1)
state_error = lambda pred, gt: np.abs(pred - gt)
reset_to_closed = lambda pred, gt: pred - pred[(gt == 0).argmax() if (gt == 0).any() else gt.argmin()]
raw_difference = lambda pred, order: np.abs(np.diff(pred, order))
direction_error = lambda pred, gt: _angle(hps(pred, gt))
axis_error = lambda pred, gt: _angle(np.abs(hps(pred, gt)))
origin_error = lambda pred, gt, axis: norm(np.cross(pred - gt, axis), axis=-1) / norm(axis, axis=-1)
f1_score = lambda hits, false, missed: 2 * hits / (2 * hits + false + missed)
link_error = lambda *given: _link_distances(*given).mean(axis=-1)
worst_link_error = lambda *given: _link_distances(*given).max(axis=-1)
lowest_height = lambda points, ground: (points @ ground[:3]).min(axis=1) + ground[3]
mask_iou = lambda pred, gt: (pred & gt).sum(axis=(1, 2)) / (pred | gt).sum(axis=(1, 2))
reprojection_error = lambda pred, gt, camera: np.nanmean(norm(_pixels(pred, camera) - gt, axis=-1), axis=-1)

mrrpe = lambda pred, gt, pred_root, gt_root: norm(pred - pred_root - (gt - gt_root), axis=-1)
ra_share_within = lambda *given: (norm(_relative(*given[:4]), axis=-1) < given[4]).mean(axis=-1)
ra_accel_error = lambda *given: jitter(_relative(*given[:4]), given[4], 2)

add = link_error
add_s = lambda pred, gt, points: KDTree(_posed(gt, points)).query(_posed(pred, points))[0].mean()
adi = lambda pred, gt, points: add_s(gt, pred, points)
projection_error = lambda pred, gt, points, camera: pve(*(_pixels(_posed(p, points), camera) for p in (pred, gt)))
pose_rotation_error = lambda pred, gt: _angle((np.trace(pred[:, :3] @ np.linalg.inv(gt[:, :3])) - 1) / 2)

diversity = lambda rows: pdist(rows).mean()
multimodality = lambda repeats: np.array([diversity(rows) for rows in repeats])
recall = lambda ranks, k: np.clip((k - ranks.better) / (ranks.tied + 1), 0, 1)
average_rank = lambda ranks: ranks.better + 1 + ranks.tied / 2
r_precision = lambda ranks, k: stats.hypergeom.cdf(k - 1, ranks.gallery - 1, ranks.better, 31)

hps = lambda image, text: np.sum(image * text, axis=-1) / (norm(image, axis=-1) * norm(text, axis=-1))
cosine_similarity = lambda pred, gt: _unit(gt) @ _unit(pred).T
optimal_matching = lambda cosines: linear_sum_assignment(cosines, maximize=True)[1]
matched_similarity = lambda cosines, faces: np.where(faces >= 0, cosines[np.arange(len(faces)), faces], 0)
multi_id = lambda pred, gt: matched_similarity(c := cosine_similarity(pred, gt), optimal_matching(c)).mean()
multi_id_released = lambda pred, gt: matched_similarity(c := cosine_similarity(pred, gt), released_matching(c)).mean()
count_accuracy = lambda pred, gt: (pred == gt).astype(float)
unified = lambda identity, hps, action, count: np.cbrt(np.maximum(identity, 0) * ((hps + action + count) / 3) ** 2)
action_scores = lambda reply, questions: _digits("".join(reply.split()), questions)
action_scores_released = lambda reply, questions: _digits(reply.replace("\n", ""), questions)


def angular_error(pred, gt, fps, order):
    first, second = (Rotation.from_matrix(turns[:-1].mT @ turns[1:]).as_rotvec() for turns in (pred, gt))
    return np.degrees(norm(np.diff(first - second, order - 1, axis=0), axis=-1)) * fps**order


def phase_lag(pred, gt, fps):
    def distance(lag):
        late, early = (pred, gt) if lag > 0 else (gt, pred)
        return pve(late[abs(lag) :], early[: len(gt) - abs(lag)]).mean()

    return abs(min(range(-(fps // 2), fps // 2 + 1), key=distance)) / fps


def open_state_agreement(pred, gt, least_opening):
    threshold = gt.min() + max(least_opening, 0.2 * np.ptp(gt))
    return (pred > threshold) == (gt > threshold)


def part_transforms(joint_type, axis, origin, state):
    turns = Rotation.from_rotvec(np.outer(np.radians(state), _unit(axis))).as_matrix()
    return np.concatenate([turns, (origin - turns @ origin)[..., None]], axis=-1)


def contact_counts(pred, gt, frame_tolerance):
    active, claims = gt == 1, (pred > 0) & (gt != -1)
    widened = partial(ndimage.maximum_filter1d, size=2 * frame_tolerance + 1, axis=0, mode="constant")
    right, found = claims & widened(active), active & widened(claims)
    wrong = claims & ~right
    return [f.sum() for f in (claims, right, active, found, wrong & active.any(2)[..., None], wrong & active[:, ::-1])]


def contact_deviation(hand, thing, partners):
    frames, vertices = np.nonzero(partners >= 0)
    gaps = norm(hand[frames, vertices] - thing[frames, partners[frames, vertices]], axis=-1)
    return np.bincount(frames, gaps) / np.bincount(frames)


def contact_windows(distance, partners, points):
    found = []
    for vertex in np.flatnonzero((distance < 0.003).any(axis=0)):
        stop = 0
        for close, run in groupby((distance[:, vertex] < 0.003).tolist()):
            start, stop = stop, stop + len(list(run))
            if close and stop - start >= 15 and pdist(points[seen := partners[start:stop, vertex]]).mean() <= 0.003:
                found.append((start, stop - 1, vertex, np.bincount(seen).argmax()))
    return found


def motion_deviation(hand, thing, windows):
    return [
        _steps(hand[first : last + 1, own] - thing[first : last + 1, to]).mean() for first, last, own, to in windows
    ]


def fscore(pred, gt, tau):
    precision, recall = (np.mean(KDTree(b).query(a)[0] <= tau) for a, b in ((pred, gt), (gt, pred)))
    return 200 * precision * recall / (precision + recall)


def vsd(pred, gt, test, camera, diameter):
    (fx, _, cx), (_, fy, cy), _ = camera
    rows, columns = np.ogrid[: len(gt), : gt.shape[1]]
    stretch = np.sqrt(((columns - cx) / fx) ** 2 + ((rows - cy) / fy) ** 2 + 1)
    pred, gt, test = pred * stretch, gt * stretch, test * stretch
    in_pred, in_gt = ((d > 0) & ((test == 0) | (np.float32(d) - np.float32(test) <= 15)) for d in (pred, gt))
    in_pred |= in_gt & (pred > 0)
    gaps, either = np.abs(pred - gt)[in_pred & in_gt] / diameter, np.count_nonzero(in_pred | in_gt)
    return [1 - np.count_nonzero(gaps < tau) / either for tau in 0.05 + 0.05 * np.arange(10)]


def symmetry_set(discrete, continuous):
    turns = np.tile(np.eye(4), (315, 1, 1))
    turns[:, :3] = part_transforms("revolute", continuous[:3], continuous[3:], np.arange(315) * 360 / 315)
    return np.concatenate([turns @ flip for flip in (np.eye(4), *discrete)])


def retrieval_ranks(pred, gt):
    """In float64, since float32 misranks near ties."""
    cosines = _unit(np.float64(pred)) @ _unit(np.float64(gt)).T
    return (cosines > cosines.diagonal()[:, None]).sum(axis=1)


def released_matching(cosines):
    cost = cosines.max() - cosines
    cost -= cost.min(axis=1, keepdims=True)
    cost -= cost.min(axis=0)
    while True:
        faces, taken = np.full(len(cost), -1), np.zeros(len(cost), bool)
        for row in range(len(cost)):
            if len(free := np.flatnonzero((cost[row] == 0) & ~taken)):
                faces[row], taken[free[0]] = free[0], True
        if 2 * taken.sum() >= len(cost):
            faces[faces < 0] = np.flatnonzero(~taken)
            return faces
        least = cost[faces < 0][:, ~taken].min()
        cost[faces < 0] -= least
        cost[:, taken] += least


def identity_blend(cosines, faces):
    others = np.ones(cosines.shape, bool)
    others[np.arange(len(faces)), faces] = False
    return cosines[others].mean()


def identity_confidence(cosines):
    leads = [sorted(row)[-2:] for row in cosines]
    return np.array([min(1, (best - second) / best) if best > 0 else 0 for second, best in leads])


def copy_paste(pred, target, references):
    def angle(a, b):
        return np.arccos(np.clip(a / (norm(a) + 1e-6) @ (b / (norm(b) + 1e-6)), -1, 1))

    matched = [rows[optimal_matching(cosine_similarity(rows, pred))] for rows in (target, references)]
    return np.mean([(angle(g, t) - angle(g, r)) / angle(t, r) for g, t, r in zip(pred, *matched, strict=True)])
