"""Reading a picture as a person sees it: upright, opaque, 8-bit RGB."""

import hashlib
import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from reidprep.support.errors import UserError

type Size = tuple[int, int]  # height, width

# Raise this whenever a change to the code changes the pixels read from any file, so that shards are made afresh.
DECODING_VERSION = 2

SUFFIXES = tuple(".avif .bmp .gif .heic .heif .jfif .jpeg .jpg .pgm .png .ppm .tif .tiff .webp".split())  # noqa: SIM905
FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM", "GIF", "AVIF", "HEIF"]
MAX_PIXELS = 64_000_000
MAX_FILE_BYTES = 256 * 2**20
SENSOR_BITS = (8, 10, 12, 14, 16)
DARKEST_DEEP_COLOUR = 16  # of 255: what the brightest 12-bit value comes to when it is read as 16 bits

register_heif_opener()


def is_image_name(name: str) -> bool:
    """Whether a file's suffix is that of a format that is read."""
    return name.lower().endswith(SUFFIXES)


def image_hash(content: bytes) -> str:
    """The name by which caches, models and galleries know a file's bytes."""
    return hashlib.sha256(content).hexdigest()[:32]


def open_image(file: bytes | Path) -> Image.Image:
    """Decode a whole file. A `UserError` gives the cause, and the caller adds the file's name."""
    try:
        with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=FORMATS) as image:
            return upright(image)
    except UserError:
        raise
    except Exception as error:
        raise _unreadable(error) from None


def upright(image: Image.Image) -> Image.Image:
    """A decoded copy of `image`, turned as its EXIF tag says. A damaged tag is passed over."""
    if not image.width or not image.height:
        raise UserError(f"empty: {image.width} x {image.height} pixels")
    has_deep_colour = (
        image.mode in ("RGB", "RGBA") and ";16" in str(getattr(image, "tile", "")) and image.format != "BMP"
    )
    try:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        decoded = image.copy()
    except Exception as error:
        raise _unreadable(error) from None
    if has_deep_colour and 0 < np.asarray(decoded)[..., :3].max() < DARKEST_DEEP_COLOUR:
        raise UserError("its 16-bit colours use 12 bits or fewer, and would be read as black; convert it to 8-bit RGB")
    with suppress(Exception):  # parsers of metadata fail in many ways
        ImageOps.exif_transpose(decoded, in_place=True)
    return decoded


def to_rgb(image: Image.Image, size: Size | None = None) -> np.ndarray:
    """H x W x 3 uint8 pixels, resized to `size`. Transparent parts are white."""
    if image.mode == "F":
        raise UserError("floating-point pixels have no fixed scale; convert the image to 8-bit RGB")
    if image.mode.startswith("I"):
        image = _in_eight_bits(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    if size:  # across, then down: each pass rounds, and the ONNX graph must round alike
        for step in ((size[1], image.height), size[::-1]):
            image = image.resize(step, Image.Resampling.BILINEAR)
    return np.asarray(image)


def _in_eight_bits(values: np.ndarray) -> Image.Image:
    """A wide file often holds a narrower sensor's values, so white is the top of the fewest bits that hold them."""
    if values.min() < 0 or values.max() >= 2 ** SENSOR_BITS[-1]:
        raise UserError("its values lie outside 0 to 65,535, and have no fixed scale; convert the image to 8-bit RGB")
    bits = next(bits for bits in SENSOR_BITS if values.max() < 2**bits)
    return Image.fromarray((values >> (bits - 8)).astype(np.uint8))


def _unreadable(error: Exception) -> UserError:
    """Each of Pillow's decoders has its own exceptions for a damaged file."""
    if isinstance(error, Image.DecompressionBombError):
        return UserError(f"larger than the limit of {MAX_PIXELS:,} pixels")
    if isinstance(error, UnidentifiedImageError):
        return UserError("empty, or not an image")
    return UserError(getattr(error, "strerror", None) or f"damaged ({str(error).strip()})")
