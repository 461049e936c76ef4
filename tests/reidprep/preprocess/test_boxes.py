import numpy as np
import pytest
import torch

from reidprep.preprocess.boxes import part_boxes


def plain_boxes(mask, parts):
    ys, xs = np.nonzero(mask)
    top, height = ys.min(), ys.max() + 1 - ys.min()
    for part in range(parts):
        start = top + part * height // parts
        end = max(top + (part + 1) * height // parts, start + 1)
        rows, columns = np.nonzero(mask[start:end])
        if len(rows):
            yield [columns.min(), start + rows.min(), columns.max() + 1, start + rows.max() + 1]
        else:
            yield [xs.min(), start, xs.max() + 1, end]


def test_boxes_worked_out_on_paper():
    mask = torch.zeros(1, 16, 8, dtype=torch.bool)
    mask[0, 2:5, 3:5] = mask[0, 11:14, 1:7] = True
    boxes, empty = part_boxes(mask, 3)
    assert boxes[0].tolist() == [[3, 2, 5, 5], [1, 6, 7, 10], [1, 11, 7, 14]]
    assert empty[0].tolist() == [False, True, False]


@pytest.mark.parametrize("parts", [1, 3, 8, 40])
@pytest.mark.parametrize("density", [0, 0.01, 0.3, 1])
def test_boxes_match_a_plain_loop_and_are_never_empty(parts, density):
    masks = torch.rand(10, 32, 16) < density
    masks[torch.arange(10), torch.randint(32, (10,)), torch.randint(16, (10,))] = True
    boxes, _ = part_boxes(masks, parts)
    assert boxes.tolist() == [list(plain_boxes(mask, parts)) for mask in masks.numpy()]
    assert (boxes[..., 2:] > boxes[..., :2]).all()
