import pytest
import torch

from helpers import random_inputs
from reidtrain.batches.augment import erase, flip_and_shift, jitter_colours, swap_backgrounds
from reidtrain.network.inputs import to_inputs


@pytest.mark.parametrize("seed", range(3))
def test_flip_and_shift_keep_image_mask_edges_and_boxes_in_step(seed):
    torch.manual_seed(seed)
    block = torch.zeros(16, 64, 32, dtype=torch.uint8)
    block[:, 3:40, 2:13] = 255
    rows = block[..., None].expand(-1, -1, -1, 3), block, block, torch.tensor([[[2, 3, 13, 40]]] * 16)
    moved = flip_and_shift(to_inputs(rows, (64, 32)), flip=0.5, shift=0.2)
    assert torch.equal(moved.images[:, :1], moved.masks) and torch.equal(moved.masks, moved.edges)
    for mask, (box,) in zip(moved.masks, moved.boxes * torch.tensor([32, 64, 32, 64]), strict=True):
        ys, xs = mask[0].nonzero().T.tolist()
        assert box.tolist() == pytest.approx([min(xs), min(ys), max(xs) + 1, max(ys) + 1], abs=1e-4)
    assert 0 < (moved.boxes[:, 0, 0] > 0.35).sum() < 16


def test_erasing_clears_the_edges_under_it_and_nowhere_else():
    inputs = random_inputs(64)
    erased = erase(inputs._replace(edges=torch.ones_like(inputs.edges)), chance=0.5)
    covered = (erased.images != inputs.images).any(1, keepdim=True)
    assert torch.equal(erased.edges == 0, covered)
    assert 20 < covered.flatten(1).any(1).sum() < 44


def test_swapping_backgrounds_leaves_the_person():
    inputs = random_inputs()
    changed = (swap_backgrounds(inputs, chance=1).images != inputs.images).any(1, keepdim=True)
    assert torch.equal(changed, inputs.masks == 0)


def test_jitter_keeps_grey_grey():
    inputs = random_inputs()
    grey = inputs.images[:, :1].expand(-1, 3, -1, -1)
    images = jitter_colours(inputs._replace(images=grey), 0.3).images
    assert torch.equal(images[:, 0], images[:, 2]) and not torch.equal(images, grey)
    assert 0 <= images.min() < images.max() <= 1
