"""Reading a picture as a person sees it: upright, opaque, 8-bit RGB."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from reidprep.errors import UserError

Size = tuple[int, int]  # height, width

SUFFIXES = (
    ".avif",
    ".bmp",
    ".gif",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
)
FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "PPM", "GIF", "AVIF"]
MAX_PIXELS = 64_000_000
MAX_FILE_BYTES = 256 * 2**20


def is_image_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def open_image(file: bytes | Path) -> Image.Image:
    """Decode a whole file. A `UserError` gives the cause, and the caller adds the file's name."""
    try:
        with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            return ImageOps.exif_transpose(image)
    except Image.DecompressionBombError:
        raise UserError(f"larger than the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise UserError("empty, or not an image") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise UserError(getattr(error, "strerror", None) or f"damaged ({error})") from None


def to_rgb(image: Image.Image, size: Size | None = None) -> np.ndarray:
    """H x W x 3 uint8 pixels, resized to `size`. Transparent parts are white."""
    if image.mode == "F":
        raise UserError("floating-point pixels have no fixed scale; convert the image to 8-bit RGB")
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    if size:  # across, then down: each pass rounds, and the ONNX graph must round alike
        for step in ((size[1], image.height), size[::-1]):
            image = image.resize(step, Image.Resampling.BILINEAR)
    return np.asarray(image)
