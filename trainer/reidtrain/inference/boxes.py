"""A detector's boxes, as crops of a frame."""

from typing import Any

import numpy as np

from reidprep.support.errors import UserError
from reidtrain.retrieval.similarity import as_array


def crops_of(frame: np.ndarray, xyxy: Any) -> list[np.ndarray | None]:
    """For each box, in order, the part of it that lies in the frame; or None if there is no such part."""
    boxes = _as_boxes(xyxy)
    is_finite = np.isfinite(boxes).all(1)
    corners = np.where(is_finite[:, None], boxes, 0).reshape(-1, 2, 2)  # N x (first, second) x (x, y)
    height, width = frame.shape[:2]
    in_frame = np.sort(corners, axis=1).clip(0, [width, height])
    crops: list[np.ndarray | None] = []
    for (left, top), (right, bottom) in in_frame.round().astype(int):
        crop = frame[top:bottom, left:right]
        crops.append(crop if crop.size else None)
    return crops


def _as_boxes(xyxy: Any) -> np.ndarray:
    """N x 4. Detectors add columns, such as a confidence, and give one box or none without the first axis."""
    expected = "Boxes must be N x 4 numbers: x1, y1, x2 and y2, in pixels"
    try:
        boxes = as_array(xyxy).astype(np.float64)
    except TypeError, ValueError:
        raise UserError(f"{expected}. This {type(xyxy).__name__} is not.") from None
    if boxes.ndim and not len(boxes):
        return np.empty((0, 4))
    if boxes.ndim not in (1, 2) or boxes.shape[-1] < 4:
        raise UserError(f"{expected}. These have the shape {boxes.shape}.")
    boxes = np.atleast_2d(boxes)[:, :4]
    are_shares = (np.abs(boxes) <= 1).all() and (boxes % 1).any()
    if are_shares:
        raise UserError(f"{expected}. These look like shares of the frame: multiply them by its width and height.")
    return boxes
