"""The page of pictures that `reidtrain search --html` writes."""

from pathlib import Path

import numpy as np

from reidprep.errors import UserError
from reidprep.pages import write_page
from reidtrain.inference.pictures import pixels_of
from reidtrain.inference.search import Search

THUMBNAIL = (160, 80)


def write_search_page(found: Search, out: Path) -> None:
    write_page(out, "reidtrain", "search.html", title="Search results", found=found, thumbnail=_thumbnail)


def _thumbnail(file: Path) -> np.ndarray | None:
    """None if the file has gone since it was embedded."""
    try:
        return pixels_of(file, THUMBNAIL)
    except UserError:
        return None
