import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from reidprep.errors import UserError
from reidprep.images import open_image, to_rgb
from reidprep.synthetic import draw_pedestrian

PICTURE = draw_pedestrian(1, 0)[0]
GREY = PICTURE.convert("L")


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def rotated_by_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(PICTURE.rotate(90, expand=True), "JPEG", exif=exif, quality=98)


@pytest.mark.parametrize(
    ("content", "seen"),
    [
        (saved(GREY, "PNG"), GREY),
        (saved(PICTURE.quantize(), "PNG"), PICTURE),
        (saved(PICTURE.convert("RGBA"), "PNG"), PICTURE),
        (saved(Image.new("RGBA", (64, 128)), "PNG"), Image.new("RGB", (64, 128), "white")),
        (saved(PICTURE.convert("CMYK"), "JPEG", quality=98), PICTURE),
        (saved(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), "PNG"), GREY),
        (rotated_by_exif(), PICTURE),
        (saved(PICTURE, "WEBP", lossless=True), PICTURE),
        (saved(Image.new("RGB", (1, 1), "red"), "PNG"), Image.new("RGB", (64, 128), "red")),
        (saved(PICTURE.resize((512, 128)), "PNG"), PICTURE),
    ],
    ids=["grey", "palette", "rgba", "transparent", "cmyk", "16-bit", "exif", "webp", "tiny", "wide"],
)
def test_an_image_is_read_as_a_person_sees_it(content, seen):
    pixels = to_rgb(open_image(content), (128, 64))
    assert np.abs(pixels.astype(int) - np.asarray(seen.convert("RGB"))).mean() < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP"])
def test_a_truncated_image_is_refused(kind):
    content = saved(PICTURE, kind)
    with pytest.raises(UserError):
        open_image(content[: len(content) // 2])


@pytest.mark.parametrize("side", [9_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header_alone(side):
    content = saved(PICTURE, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    with pytest.raises(UserError, match="64,000,000 pixels"):
        open_image(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
