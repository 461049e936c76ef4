import numpy as np
import pytest
import torch
from kornia.filters import canny
from torch.nn import functional as F
from torchvision.transforms.functional import normalize

from reidprep.fcn.weights import BUNDLED
from reidprep.preprocess.preprocessor import Preprocessor
from reidprep.settings import PreprocessSettings
from reidprep.synthetic import draw_pedestrian

DRAWN = [draw_pedestrian(person, person) for person in range(8)]
PIXELS = torch.from_numpy(np.stack([picture for picture, _ in DRAWN]))


@pytest.fixture(scope="module")
def preprocess():
    return torch.no_grad()(Preprocessor(PreprocessSettings(), BUNDLED))


def test_the_bundled_fcn_is_small_and_finds_people(preprocess):
    found = preprocess(PIXELS)[1].numpy() > 0
    true = np.stack([mask.resize((128, 256)) for _, mask in DRAWN]) > 127
    assert (found & true).sum() / (found | true).sum() > 0.8
    assert BUNDLED.stat().st_size < 8e6


def test_edges_are_canny_on_normalised_pixels_times_the_mask(preprocess):
    _, masks, edges, _ = preprocess(PIXELS)
    images = F.interpolate(PIXELS.permute(0, 3, 1, 2) / 255, (256, 128), mode="bilinear")
    expected = canny(normalize(images, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]), 0.2, 0.7, 3)[1][:, 0] * masks
    assert not edges[masks == 0].any()
    assert (edges != expected).sum() < 0.01 * (expected > 0).sum()  # rounding tips a few ties


def test_an_image_of_nobody_gets_the_whole_frame(preprocess):
    _, masks, edges, boxes = preprocess(torch.full((1, 128, 64, 3), 128, dtype=torch.uint8))
    assert (masks == 255).all() and not edges.any()
    assert boxes[0].tolist() == [[0, top, 128, top + 32] for top in range(0, 256, 32)]
