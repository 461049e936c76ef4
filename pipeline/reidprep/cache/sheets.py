"""Contact sheets: each row of a cache as image, mask, edges and boxes, side by side."""

import numpy as np
from PIL import Image, ImageDraw

from reidprep.cache.format import Rows

GAP = 6
MAX_SHEET = (2048, 2048)  # browser viewers draw larger textures black on some graphics drivers
BOX_COLOURS = ("#ffd400", "#00e0ff")


def panels(rows: Rows) -> list[Image.Image]:
    """A strip of four pictures for each row."""
    return [_panel(*row) for row in zip(*rows, strict=True)]


def contact_sheet(rows: Rows, columns: int = 3) -> np.ndarray:
    """H x W x 3 pixels."""
    tiles = panels(rows)
    width, height = tiles[0].width + GAP, tiles[0].height + GAP
    sheet = Image.new("RGB", (width * min(columns, len(tiles)), height * -(-len(tiles) // columns)), "white")
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % columns * width, index // columns * height))
    sheet.thumbnail(MAX_SHEET)
    return np.asarray(sheet)


def _panel(pixels: np.ndarray, mask: np.ndarray, edges: np.ndarray, boxes: np.ndarray) -> Image.Image:
    height, width = mask.shape
    image = Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)
    masked = Image.composite(image, Image.new("RGB", image.size, "#502060"), Image.fromarray(mask))
    boxed = image.copy()
    for index, (x1, y1, x2, y2) in enumerate(boxes.tolist()):
        ImageDraw.Draw(boxed).rectangle((x1, y1, x2 - 1, y2 - 1), outline=BOX_COLOURS[index % 2], width=2)
    panel = Image.new("RGB", (4 * width, height))
    for index, picture in enumerate([image, masked, Image.fromarray(edges), boxed]):
        panel.paste(picture, (index * width, 0))
    return panel
