"""Where each portrait's subject is in a scene: by keyword (IR-Diffusion), or by face (MH-IR-Diffusion)."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter

from vitruv.arrays import Array, ArrayLike, Bools, as_floats
from vitruv.formats.images import Pixels
from vitruv.isolation.heads import head_masks
from vitruv.isolation.regions import Detect, Segment, box_masks, matched_masks, outline
from vitruv.metrics.identity import UNMATCHED, cosine_similarity, matched_similarity, optimal_matching

CLOSING, LEAST_SIDE = 128, 256
"""In pixels."""

Embed = Callable[[Pixels, Array], ArrayLike]
"""The embeddings of an image's faces, (M, D), given their boxes."""
Find = Callable[[Pixels, Sequence[str]], Sequence[ArrayLike | None]]
"""A box in the image for each keyword, or None. A keyword that is repeated gets another box each time."""


class Masks(NamedTuple):
    """Both are (subjects, height, width). A subject that is not found has an empty target."""

    sources: Bools
    targets: Bools


Match = Callable[[Sequence[Pixels], Pixels], Masks]
"""From the portraits and the scene."""


def match_faces(detect: Detect, embed: Embed, segment: Segment | None = None) -> Match:
    """Pairs each portrait's largest face with a face of the scene, for the largest total cosine.

    A face's region is shaped like a head, or is what `segment` gives.
    """
    segment = segment or head_masks

    def match(portraits: Sequence[Pixels], scene: Pixels) -> Masks:
        sources = np.zeros((len(portraits), *scene.shape[:2]), bool)
        embeddings = {}
        for subject, portrait in enumerate(portraits):
            if len(boxes := as_floats(detect(portrait)).reshape(-1, 4)):
                largest = boxes[[(boxes[:, 2:] - boxes[:, :2]).prod(axis=1).argmax()]]
                sources[subject] = outline(portrait, largest, segment)[0]
                embeddings[subject] = as_floats(embed(portrait, largest))[0]
        boxes = as_floats(detect(scene)).reshape(-1, 4)
        if not embeddings or not len(boxes):
            return Masks(sources, np.zeros_like(sources))
        cosines = cosine_similarity(embed(scene, boxes), list(embeddings.values()))
        matches, likeness = np.full(len(portraits), UNMATCHED), np.zeros(len(portraits))
        matches[list(embeddings)] = found = optimal_matching(cosines)
        likeness[list(embeddings)] = matched_similarity(cosines, found)
        targets = matched_masks(outline(scene, boxes, segment), matches)
        return Masks(sources, _without_overlaps(targets, np.argsort(-likeness, kind="stable")))

    return match


def match_keywords(keywords: Sequence[str], find: Find, segment: Segment | None = None) -> Match:
    """Looks for each subject's keyword, such as `woman`, in its portrait and in the scene."""

    def masks(pixels: Pixels, words: Sequence[str]) -> Bools:
        boxes = find(pixels, words)
        present = np.array([box is not None for box in boxes])
        found = outline(pixels, [as_floats(box) for box in boxes if box is not None], segment)
        return matched_masks(found, np.where(present, present.cumsum() - 1, UNMATCHED))

    def match(portraits: Sequence[Pixels], scene: Pixels) -> Masks:
        sources = np.concatenate([masks(portrait, [word]) for portrait, word in zip(portraits, keywords, strict=True)])
        sources[:, len(scene) - len(scene) // 6 :] = False
        targets = np.array([_closed(mask) for mask in masks(scene, keywords)])
        targets[~sources.any(axis=(1, 2))] = False
        targets = _without_overlaps(targets, largest_first := np.argsort(-targets.sum(axis=(1, 2)), kind="stable"))
        for subject in largest_first[::-1]:  # a mask grows only into the background, so that it swallows no neighbour
            targets[subject] |= _growth(targets[subject]) & ~targets.any(axis=0)
        return Masks(sources, targets)

    return match


def _without_overlaps(masks: Bools, priority: Iterable[int]) -> Bools:
    taken = np.zeros_like(masks[0])
    for index in priority:
        masks[index] &= ~taken
        taken |= masks[index]
    return masks


def _closed(mask: Bools) -> Bools:
    """Gaps narrower than the square are filled. The padding keeps a mask from spreading to the image's edge."""
    # An even square has no centre, so the second pass leans the other way.
    closed = minimum_filter(maximum_filter(np.pad(mask, CLOSING), CLOSING), CLOSING, origin=-1)
    return np.asarray(closed[CLOSING:-CLOSING, CLOSING:-CLOSING])


def _growth(mask: Bools) -> Bools:
    """The box that a small mask is to fill, which is empty for any other."""
    if not mask.any():
        return mask
    points = np.argwhere(mask)[:, ::-1]
    low, high = points.min(axis=0), points.max(axis=0) + 1
    small = (high - low < LEAST_SIDE) | (len(points) < LEAST_SIDE**2)
    half = np.where(small, LEAST_SIDE, high - low) / 2
    return np.asarray(box_masks([(low + high) / 2 - half, (low + high) / 2 + half], *mask.shape)[0] & small.any())
