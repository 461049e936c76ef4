import pytest
import torch

from helpers import random_inputs
from reidtrain.batches.augment import GREY, augment, erase, flip_and_shift, jitter_colours, swap_backgrounds, tint
from reidtrain.batches.batch import Batch
from reidtrain.network.inputs import to_inputs
from reidtrain.recipes.schema import AugmentRecipe


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("step", [1, 2], ids=["images as large as masks", "half as large"])
def test_flip_and_shift_keep_image_mask_edges_and_boxes_in_step(seed, step):
    torch.manual_seed(seed)
    block = torch.zeros(16, 64, 32, dtype=torch.uint8)
    block[:, 4:40, 2:14] = 255
    colours = torch.tensor([1, 2, 3], dtype=torch.uint8)
    rows = block[:, ::step, ::step, None] // 255 * colours, block, block, torch.tensor([[[2, 4, 14, 40]]] * 16)
    images, masks, edges, boxes = flip_and_shift(Batch(*rows), flip=0.5, shift=0.2)
    assert torch.equal(images, masks[:, ::step, ::step, None] // 255 * colours) and torch.equal(masks, edges)
    for mask, (box,) in zip(masks, boxes, strict=True):
        ys, xs = mask.nonzero().T.tolist()
        assert box.tolist() == [min(xs), min(ys), max(xs) + 1, max(ys) + 1]
    assert 0 < (boxes[:, 0, 0] > 11).sum() < 16 and len(boxes[:, 0, 3].unique()) > 2


def test_with_everything_off_training_sees_what_inference_sees(train_split):
    rows = Batch(*map(torch.from_numpy, train_split.rows(range(4))))
    off = AugmentRecipe(flip=0, shift=0, jitter=0, erase=0, swap_background=0)
    torch.testing.assert_close(augment(rows, off, (96, 48)), to_inputs(rows, (96, 48)))
    before = [column.clone() for column in rows]
    augment(rows, AugmentRecipe(erase=1), (96, 48))
    torch.testing.assert_close(list(rows), before)


def test_erasing_clears_the_edges_under_it_and_nowhere_else():
    inputs = random_inputs(64)._replace(images=torch.zeros(64, 3, 64, 32), edges=torch.ones(64, 1, 192, 96))
    erased = erase(inputs, chance=0.5)
    covered = (erased.images == GREY).all(1, keepdim=True)
    assert torch.equal(erased.edges[..., 1::3, 1::3] == 0, covered)
    shares = covered.float().mean((1, 2, 3))
    assert 20 < (shares > 0).sum() < 44 and 0.25 < shares.max() < 0.43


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


def test_a_tint_scales_each_colour_of_each_image_by_a_gain_of_its_own():
    inputs = random_inputs()
    gains = tint(inputs._replace(images=torch.full_like(inputs.images, 0.5)), 0.2).images / 0.5
    assert torch.equal(gains, gains[..., :1, :1].expand_as(gains))
    assert len(gains.unique()) == 3 * len(gains) and (gains - 1).abs().max() <= 0.2
