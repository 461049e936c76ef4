"""Part boxes (equations 7 to 9)."""

import torch
from torch import Tensor


def part_boxes(masks: Tensor, parts: int) -> tuple[Tensor, Tensor]:
    """Cut each mask's box into equal stripes, and shrink each stripe to the mask inside it.

    Args:
        masks: N x H x W, boolean, none of them empty.

    Returns:
        Boxes, N x parts x 4, as x1, y1, x2, y2 with x2 and y2 exclusive; and N x parts flags for the
        stripes that hold no mask. Those keep the whole stripe.
    """
    filled = masks.float()
    rows, columns = filled.amax(2, keepdim=True).mT > 0, filled.amax(1, keepdim=True) > 0
    (left, right), (top, bottom) = _extent(columns), _extent(rows)

    cuts = top + torch.arange(parts + 1, device=masks.device) * (bottom - top) // parts
    starts, ends = cuts[:, :-1], torch.maximum(cuts[:, 1:], cuts[:, :-1] + 1)
    y = torch.arange(masks.shape[1], device=masks.device)
    in_stripe = (y >= starts[..., None]) & (y < ends[..., None])

    (x1, x2), (y1, y2) = _extent(in_stripe.float() @ filled > 0), _extent(in_stripe & rows)
    empty = y2 == 0
    stripes = torch.stack([left.expand_as(starts), starts, right.expand_as(starts), ends], -1)
    return torch.where(empty[..., None], stripes, torch.stack([x1, y1, x2, y2], -1)), empty


def _extent(flags: Tensor) -> tuple[Tensor, Tensor]:
    """The first set position along the last axis, and one past the last."""
    length = flags.shape[-1]
    positions = torch.arange(length, device=flags.device)
    return torch.where(flags, positions, length).amin(-1), torch.where(flags, positions + 1, 0).amax(-1)
