"""Whether a crop shows anybody, going by what the FCN made of it."""

import numpy as np

from reidprep.cache.reader import Split

MIN_AREA, MIN_CONFIDENCE = 0.12, 0.68


def shows_person(area: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """From the share of each crop that the FCN marked, and its confidence in that mask."""
    return (area >= MIN_AREA) & (confidence >= MIN_CONFIDENCE)


def split_shows_person(split: Split) -> np.ndarray:
    """The same for each row of a cache's split."""
    return shows_person(split["mask_area"], split["mask_confidence"])
