import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from reidprep.support.errors import UserError
from reidprep.support.images import open_image, to_rgb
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
        (saved(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 16), "PNG"), GREY),
        (saved(GREY.convert("I"), "TIFF"), GREY),
        (saved(PICTURE, "HEIF", quality=95), PICTURE),
        (rotated_by_exif(), PICTURE),
        (saved(PICTURE, "WEBP", lossless=True), PICTURE),
        (saved(Image.new("RGB", (1, 1), "red"), "PNG"), Image.new("RGB", (64, 128), "red")),
        (saved(PICTURE.resize((512, 128)), "PNG"), PICTURE),
    ],
    ids=[
        "grey",
        "palette",
        "rgba",
        "transparent",
        "cmyk",
        "16-bit",
        "12-bit",
        "32-bit",
        "heic",
        "exif",
        "webp",
        "tiny",
        "wide",
    ],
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


def test_twelve_bit_colour_is_refused_and_not_read_as_black():
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    def png(scale):
        lines = b"".join(b"\0" + line.tobytes() for line in (np.asarray(PICTURE, np.uint16) * scale).astype(">u2"))
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", 64, 128, 16, 2, 0, 0, 0))
        return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(lines)) + chunk(b"IEND", b"")

    np.testing.assert_array_equal(to_rgb(open_image(png(257))), PICTURE)
    with pytest.raises(UserError, match="12 bits"):
        open_image(png(16))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "AVIF", "HEIF", "TIFF", "WEBP"])
def test_any_damage_gives_pixels_or_a_short_refusal(kind):
    exif, rng = Image.Exif(), np.random.default_rng(0)
    exif.update({0x0112: 6, 0x010F: "Maker", 0x011A: 72.0})
    content, refused = saved(PICTURE.resize((16, 32)), kind, exif=exif.tobytes()), 0
    for _ in range(60):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(min(400, len(content)), size=3)] = rng.integers(256, size=3)
        try:
            assert to_rgb(open_image(damaged.tobytes()), (8, 4)).shape == (8, 4, 3)
        except UserError:
            refused += 1
    assert refused
