"""Seeded arguments for every metric. Each function takes a size, and gives the arguments by metric."""

import numpy as np

from benchmarks import shapes
from vitruv import geometry, metrics

FPS = 30
CAMERA = np.array([[570.0, 0, 320], [0, 570, 240], [0, 0, 1]])


def _pair(generator, *shape, noise=0.05, dtype=np.float64):
    gt = generator.standard_normal(shape, dtype)
    return gt + noise * generator.standard_normal(shape, dtype), gt


def _poses(generator, *shape):
    turns = map(geometry.rotation_from_axis_angle, _pair(generator, *shape, 3))
    return [np.concatenate([turn, generator.normal([[0], [0], [3]], 0.01, (*shape, 3, 1))], axis=-1) for turn in turns]


def _each(names, *arguments):
    return dict.fromkeys(names.split(), arguments)


def joints(generator, frames):
    pred, gt = both = _pair(generator, frames, 24, 3)
    roots = _pair(generator, frames, 3)
    turns = [geometry.rotation_from_axis_angle(side.cumsum(axis=0) / 20) for side in roots]
    feet = [side.cumsum(axis=0) / 150 for side in _pair(generator, frames, 4, 3)]
    keypoints = np.where(generator.random((frames, 24, 1)) < 0.1, np.nan, gt[..., :2])
    return {
        **_each("mpjpe pa_mpjpe w_mpjpe wa_mpjpe ra_accel_error_released", *both),
        **_each("translation_error rte root_drift", *roots),
        "ra_mpjpe": (*both, [1, 2]),
        "mrrpe": (*roots, *_pair(generator, frames, 3)),
        "rotation_error": turns,
        "angular_error": (*turns, FPS, 2),
        "derivative_error": (*both, FPS, 2),
        "jitter": (pred, FPS),
        "jitter_released": (pred,),
        "phase_lag": (np.roll(pred, 3, axis=0), gt, FPS),
        "foot_slide": (feet[0], generator.random((frames, 4)) < 0.7, 1),
        "foot_slide_released": feet,
        "reprojection_error": (np.add(pred, [0, 0, 9]), keypoints, CAMERA),
    }


def vertices(generator, frames):
    both, roots = _pair(generator, frames, 6890, 3, dtype=np.float32), _pair(generator, frames, 3, dtype=np.float32)
    return {
        "pve": both,
        "ra_pve": (*both, *roots),
        "ra_share_within": (*both, *roots, 9.0),
        "ra_accel_error": (*both, *roots, FPS),
        "lowest_height": (both[0], np.array([0, 0.6, 0.8, 1])),
        **_each("link_error worst_link_error", *_poses(generator, frames), np.float64(both[1][0])),
    }


def hands(generator, frames):
    hand, thing = (generator.standard_normal((frames, count, 3), np.float32) for count in (778, 4000))
    close = (generator.random((frames // 20 + 1, 778)) < 0.1).repeat(20, axis=0)[:frames]
    partners = np.where(close, generator.integers(4000, size=778), -1)
    touches = np.where(close, 0.001, np.inf), partners, thing[0]
    return {
        "contact_deviation": (hand, thing, partners),
        "contact_windows": touches,
        "motion_deviation": (hand, thing, metrics.contact_windows(*touches)),
    }


def articulation(generator, frames):
    states, vectors = [30 * side for side in _pair(generator, frames)], _pair(generator, frames, 3)
    return {
        **_each("state_error reset_to_closed", *states),
        **_each("dimension_error axis_error direction_error", *vectors),
        "raw_difference": (states[0], 2),
        "open_state_agreement": (*states, 5),
        "origin_error": (*vectors, generator.normal(size=(frames, 3))),
        "part_transforms": ("revolute", *_pair(generator, 3), states[0]),
        "f1_score": generator.integers(1, 50, (3, frames)),
        "contact_counts": (generator.random((frames, 2, 4)) < 0.3, generator.integers(-1, 2, (frames, 2, 4)), 2),
    }


def masks(generator, frames):
    return {"mask_iou": generator.integers(2, size=(2, frames, 480, 640), dtype=bool)}


def points(generator, count):
    clouds, poses = shapes.knot(20_000).sample(2 * count, generator).reshape(2, -1, 3), _poses(generator)
    return {
        **_each("add add_s adi", *poses, clouds[0]),
        "projection_error": (*poses, clouds[0], CAMERA),
        "pose_rotation_error": poses,
        "fscore": (*clouds, 0.01),
    }


def depths(generator, pixels):
    images = generator.normal(800, 10, (3, pixels // 640, 640))
    images[:2, :, 100:] = 0
    return {"vsd": (*images, CAMERA, 100.0)}


def symmetries(generator, count):
    flips = [np.vstack([pose, [0, 0, 0, 1]]) for pose in _poses(generator, count)[0]]
    return {"symmetry_set": (np.array(flips), np.array([0, 0, 1, 0.1, 0, 0]))}


def embeddings(generator, rows):
    both = _pair(generator, rows, 512, noise=8, dtype=np.float32)
    ranks = metrics.retrieval_ranks(*both)
    return {
        **_each("retrieval_ranks matching_distance hps", *both),
        **_each("recall r_precision", ranks, 3),
        "average_rank": (ranks,),
        "diversity": both[:1],
    }


def prompts(generator, count):
    return {
        "multimodality": (generator.standard_normal((count, 30, 512), np.float32),),
        "count_accuracy": generator.integers(1, 6, (2, count)),
        "unified": generator.random((4, count)),
    }


def faces(generator, count):
    both = _pair(generator, count, 512, noise=8)
    cosines = metrics.cosine_similarity(*both)
    return {
        **_each("cosine_similarity multi_id multi_id_released", *both),
        **_each("optimal_matching released_matching", cosines),
        **_each("action_scores action_scores_released", "9\n" * count, count),
        **_each("matched_similarity identity_blend", cosines, metrics.optimal_matching(cosines)),
        "identity_confidence": (cosines,),
        "copy_paste": (*both, both[1] + generator.normal(size=both[1].shape)),
    }


# What is counted, and the small and the usual number of it.
SIZES = {
    joints: ("frames", 30, 3000),
    vertices: ("frames of 6,890 vertices", 3, 100),
    hands: ("frames of a hand", 20, 600),
    articulation: ("frames", 30, 3000),
    masks: ("masks of 640 x 480", 1, 50),
    points: ("points", 500, 10_000),
    depths: ("pixels", 6400, 307_200),
    symmetries: ("flips", 1, 4),
    embeddings: ("rows of 512", 40, 517),
    prompts: ("prompts", 10, 100),
    faces: ("people", 2, 5),
}
