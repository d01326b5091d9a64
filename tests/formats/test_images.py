import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from vitruv.errors import BadFileError
from vitruv.formats.images import as_photo, encoded_within, read_image, read_photo

GREY = np.arange(240, dtype=np.uint8).reshape(12, 20)
COLOUR = np.stack([GREY, 255 - GREY, GREY // 2], axis=-1)


def palette():
    image = Image.fromarray(GREY)
    image.putpalette(COLOUR.tobytes())
    return image


@pytest.mark.parametrize(
    ("image", "settings", "expected"),
    [
        (Image.fromarray(COLOUR), {"format": "PNG"}, COLOUR),
        (Image.fromarray(COLOUR), {"format": "WEBP", "lossless": True}, COLOUR),
        (Image.fromarray(COLOUR), {"format": "BMP"}, COLOUR),
        (Image.fromarray(np.dstack([COLOUR, GREY])), {"format": "PNG"}, COLOUR),
        (palette(), {"format": "PNG", "transparency": bytes(range(240))}, COLOUR),
        (Image.fromarray(GREY), {"format": "PNG"}, np.dstack([GREY] * 3)),
        (Image.fromarray(np.dstack([GREY, GREY[::-1]])), {"format": "PNG"}, np.dstack([GREY] * 3)),
        (Image.fromarray(GREY.astype(np.uint16) * 257), {"format": "PNG"}, np.dstack([GREY] * 3)),
    ],
)
def test_every_way_to_save_an_image_gives_its_pixels(tmp_path, image, settings, expected):
    image.save(tmp_path / "7.png", **settings)

    assert_array_equal(read_image(tmp_path / "7.png"), expected, strict=True)


@pytest.mark.parametrize("orientation", range(10))
def test_an_image_is_turned_upright_by_its_exif_tag(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(COLOUR).save(tmp_path / "7.png", exif=exif)

    with Image.open(tmp_path / "7.png") as image:
        assert_array_equal(read_image(tmp_path / "7.png"), ImageOps.exif_transpose(image))
    assert_array_equal(read_photo(tmp_path / "7.png").stored, COLOUR)


def test_damaged_exif_notes_cost_no_image(tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "7.png", exif=b"Exif\0\0not a TIFF header")

    assert_array_equal(read_image(tmp_path / "7.png"), COLOUR)


def test_an_image_in_memory_gives_its_pixels_in_every_usual_form():
    first = COLOUR.transpose(2, 0, 1)
    forms = [Image.fromarray(COLOUR), COLOUR, first, first[None] / 255, np.dstack([COLOUR, GREY])]

    for form in forms:
        assert_array_equal(as_photo(form).upright, COLOUR, strict=True)


@pytest.mark.parametrize("wrong", [COLOUR / 127.5 - 1, COLOUR * 1.0, COLOUR.astype(int), [COLOUR] * 2, "7.png"])
def test_an_image_on_another_scale_or_of_another_shape_is_refused(wrong):
    with pytest.raises(ValueError, match="should be"):
        as_photo(wrong)


def test_an_image_is_encoded_within_a_services_limits():
    noise = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)

    kind, encoded = encoded_within(noise, 200, 9000)

    assert (kind, len(encoded) <= 9000, max(Image.open(io.BytesIO(encoded)).size) <= 200) == ("jpeg", True, True)
    assert_array_equal(Image.open(io.BytesIO(encoded_within(noise, 400, 10**6)[1])), noise)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp"])
@pytest.mark.parametrize("share", [0, 0.02, 0.7])
def test_a_truncated_image_is_refused(tmp_path, suffix, share):
    path = tmp_path / f"7{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])

    with pytest.raises(BadFileError):
        read_image(path)


def test_too_many_pixels_are_refused(tmp_path):
    Image.new("1", (8193, 8192)).save(tmp_path / "7.png")

    with pytest.raises(BadFileError, match="8193 x 8192"):
        read_image(tmp_path / "7.png")
