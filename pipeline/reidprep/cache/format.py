"""The names and conventions of format version 1. docs/cache.md describes it for users."""

from typing import Any, NamedTuple

import numpy as np

from reidprep.support.hdf5 import Hdf5Format

CACHE = Hdf5Format("a cache made by reidprep", marker="format_version", version=1)
SPLITS = ("train", "query", "gallery")
FCN_WEIGHTS = "fcn_weights"
CHECKSUM = "sha256"
NO_CAMERA = NO_PERSON = -1
MAX_TRAINED_SHARE = 0.01  # of the test images, the most that may be copies of training images
MIN_MASK_AREA = 0.02  # below this share of the frame, the FCN is taken to have found nobody

# Root attributes, beside `format_version`. The second kind hold JSON.
TEXT_ATTRIBUTES = ("dataset", "layout", "manifest_sha256", "source_stamp")
JSON_ATTRIBUTES = ("preprocessing", "selection", "libraries", "remarks")
Provenance = dict[str, Any]

LABELS = ("person_ids", "camera_ids", "paths", "person_names", "camera_names", "image_hashes")
MASK_STATISTICS = ("mask_area", "mask_confidence", "empty_parts")


class Rows(NamedTuple):
    """What the network is fed. The field names are the names of the data sets."""

    images: np.ndarray  # N x h x w x 3
    masks: np.ndarray  # N x H x W, 0 or 255
    edges: np.ndarray  # N x H x W, 0 or 255
    part_boxes: np.ndarray  # N x parts x 4


COLUMNS = (*Rows._fields, *LABELS, *MASK_STATISTICS)
