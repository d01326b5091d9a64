import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from vitruv.isolation.heads import head_masks, head_tokens
from vitruv.isolation.pictures import draw_regions, to_pixels
from vitruv.isolation.regions import affinity, box_masks, pixel_masks, token_masks
from vitruv.isolation.subjects import match_faces, match_keywords
from vitruv.metrics.identity import optimal_matching


def picture(mark, height=600, width=1200):
    return np.full((height, width, 3), mark, np.uint8)


@pytest.mark.parametrize("case", ["square", "fewer", "more", "none"])
def test_the_assignment_matches_the_vectors(vectors, case):
    v = vectors("assignment")
    shares = affinity(v[f"{case}_probe"], v[f"{case}_regions"])

    np.testing.assert_allclose(shares, v[f"{case}_affinity"], atol=1e-9, rtol=0)
    assert_array_equal(optimal_matching(shares), v[f"{case}_assignment"])


@given(st.integers(0, 79), st.integers(0, 47), st.integers(1, 50), st.integers(1, 50))
def test_a_box_keeps_its_half_covered_tokens_or_one_that_it_touches(left, top, width, height):
    def cover(start, size, count):
        return np.array([max(0, min(start + size, 16 * i + 16) - max(start, 16 * i)) for i in range(count)])

    area = np.outer(cover(top, height, 3), cover(left, width, 5))
    (tokens,) = token_masks(box_masks([left, top, left + width, top + height], 48, 80), 16)

    if area.max() >= 128:
        assert_array_equal(tokens, area >= 128)
    else:
        assert area[tokens].tolist() == [area.max()]


def test_a_lone_face_gets_its_doubled_box_and_one_token_more():
    masks = head_masks(picture(0, 200, 216), [(64, 64, 96, 128)])

    assert_array_equal(masks, box_masks([(32, 16, 128, 176)], 200, 216))


def test_a_contested_token_goes_to_the_face_that_is_nearer_in_its_own_widths():
    # Token 6 is 0.875 widths from the wide face, and 1 width from the narrow one, which is nearer in pixels.
    wide, narrow = head_tokens([(16, 0, 80, 16), (112, 0, 128, 16)], (1, 10))

    assert (np.flatnonzero(wide).tolist(), np.flatnonzero(narrow).tolist()) == ([0, 1, 2, 3, 4, 5, 6], [7, 8, 9])


@given(st.lists(st.tuples(*[st.integers(-8, 90)] * 2, *[st.integers(9, 60)] * 2), min_size=1, max_size=5))
def test_a_head_holds_its_whole_face_and_shares_only_tokens_that_its_face_touches(faces):
    boxes = [(left, top, left + width, top + height) for left, top, width, height in faces]
    touched = box_masks(boxes, 96, 96).reshape(-1, 6, 16, 6, 16).any(axis=(2, 4))

    heads = head_tokens(boxes, (6, 6))

    assert_array_equal(heads & touched.any(axis=0), touched)
    assert (heads & ~touched).sum(axis=0).max() <= 1


def test_a_mask_is_the_same_however_it_is_held():
    mask = np.random.default_rng(0).random((16, 32)) > 0.7
    grey = Image.fromarray(mask).convert("L")
    (white_first := Image.fromarray((~mask).astype(np.uint8))).putpalette([255] * 3 + [0] * 3)
    (cut_out := Image.new("RGB", grey.size, "white")).putalpha(grey)
    forms = [grey.convert(mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I", "I;16", "F")]
    forms += [white_first, cut_out, mask[None], mask[None, None], mask[..., None], np.array(grey.convert("RGB"))]

    assert_array_equal(pixel_masks(forms, 16, 32), [mask] * len(forms))


def test_faces_are_paired_for_the_best_total_and_the_likelier_takes_an_overlap():
    faces = {0: [(0, 0, 2, 2), (4, 0, 9, 5)], 1: [(1, 1, 5, 5)], 2: [], 9: [(0, 0, 6, 6), (4, 0, 10, 6)]}
    looks = {(0, 4): (0.7, 0.6, 0.39), (1, 1): (0.65, 0, 0.76), (9, 0): (1, 0, 0), (9, 4): (0, 1, 0)}
    match = match_faces(
        lambda pixels: faces[pixels.max()],
        lambda pixels, boxes: [looks[pixels.max(), box[0]] for box in boxes],
        lambda pixels, boxes: box_masks(boxes, 8, 12),
    )
    portraits = [picture(mark, 8, 12) for mark in range(3)]

    sources, targets = match(portraits, picture(9, 8, 12))

    assert_array_equal(sources, box_masks([(4, 0, 9, 5), (1, 1, 5, 5), (0, 0, 0, 0)], 8, 12))
    assert_array_equal(targets, box_masks([(6, 0, 10, 6), (0, 0, 6, 6), (0, 0, 0, 0)], 8, 12))
    assert not match(portraits, portraits[2]).targets.any()


def test_a_matched_face_gets_a_head_shaped_region_unless_there_is_a_segmenter():
    match = match_faces(lambda pixels: [(64, 64, 96, 96)], lambda pixels, boxes: [(1, 0)])

    for masks in match([picture(0, 160, 160)], picture(0, 160, 160)):
        assert_array_equal(masks, box_masks([(32, 32, 128, 128)], 160, 160))  # doubled, and a token more


def test_keyword_masks_are_closed_grown_and_kept_apart():
    large, small = (20, 50, 500, 550), (480, 280, 560, 320)

    def segment(pixels, boxes):
        return box_masks(boxes, 600, 1200) & ~box_masks([(200, 0, 300, 600)], 600, 1200)

    def find(pixels, words):
        return [small, None, large] if len(words) == 3 else [(600, 0, 900, 600)]

    sources, targets = match_keywords(["man", "dog", "man"], find, segment)([picture(0)] * 3, picture(0))

    assert_array_equal(sources, box_masks([(600, 0, 900, 500)] * 3, 600, 1200))
    assert_array_equal(targets, box_masks([(500, 172, 658, 428), (0, 0, 0, 0), large], 600, 1200))


def test_a_picture_tints_the_regions_alone():
    regions = box_masks([(0, 0, 40, 40), (0, 0, 0, 0), (50, 0, 90, 40)], 60, 90)
    drawn = draw_regions(picture(100, 60, 90), regions)

    assert_array_equal((drawn != 100).any(axis=2), regions.any(axis=0))
    assert (drawn[0, 0].argmax(), drawn[0, 50].argmax()) == (0, 2)


def test_nan_is_not_a_black_image():
    with pytest.raises(FloatingPointError):
        to_pixels(np.full((1, 2, 2, 3), np.nan))


def test_without_the_extra_help_works_and_the_rest_names_the_install_command(tmp_path):
    code = """
import sys
sys.modules.update(torch=None, diffusers=None, transformers=None)
import vitruv
from vitruv.cli.main import run
assert run(["--help"]) == run(["generate", "--help"]) == 0
assert run(["generate", "--task", "4", "--model", "m", "--prompt", "a park", "--out", "a.png"]) == 2
vitruv.isolation.isolate
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)

    assert "--save-regions" in done.stdout
    assert done.stderr.count("pip install '.[generate]'") == 2
    assert not list(tmp_path.iterdir())
