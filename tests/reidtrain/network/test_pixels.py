import subprocess
import sys

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from helpers import random_inputs, tiny_recipe
from reidtrain import Embedder, search
from reidtrain.network.inputs import Inputs
from reidtrain.network.pixels import PixelNetwork
from reidtrain.runs.int8 import SMALLEST, packed, unpacked

EMBED = """
import sys, reidtrain
reidtrain.Embedder.load(sys.argv[1])(sys.argv[2])
print([name for name in sys.modules if name.startswith(("kornia", "reidprep.fcn.networks"))])
"""


def test_only_the_images_are_read_and_each_stripe_has_its_own_rows():
    network = PixelNetwork(tiny_recipe("model.pixels_only=true", "model.size=[256,32]").model).eval()
    images = random_inputs(size=(256, 32)).images
    changed = images.clone()
    changed[:, :, :16] = 0
    before, after = (network(Inputs(pixels, None, None, None)) for pixels in (images, changed))
    assert [torch.equal(*pair) for pair in zip(before, after, strict=True)][:2] == [False, False]
    torch.testing.assert_close(before[-1], after[-1])


def test_embedding_loads_neither_the_fcn_nor_canny(student, people):
    assert not (student / "fcn.safetensors").exists()
    assert subprocess.check_output([sys.executable, "-c", EMBED, student, people / "0001"], text=True) == "[]\n"


def test_a_query_of_nobody_matches_not_even_itself(student, few):
    Image.new("RGB", (64, 128), "grey").save(few / "wall.png")
    found = search(Embedder.load(student), [few / "wall.png", few / "0001/c1_000.jpg"], few)
    assert [result.verdict for result in found.results] == ["nobody", "match"]


def test_raw_images_give_the_vectors_of_their_rows(student, cache, train_split):
    embed = Embedder.load(student)
    np.testing.assert_allclose(embed(train_split.rows(range(5)).images), embed(cache)[:5], atol=1e-5)


def test_large_weights_are_stored_in_a_byte_each_to_within_a_step(student):
    weights = {"large": torch.randn(64, SMALLEST // 64) * torch.rand(64, 1), "small": torch.randn(8, 8)}
    weights["large"][3] = 0
    stored = packed(weights)
    assert stored["large"].dtype == torch.int8 and stored["small"] is weights["small"]
    restored = unpacked(stored)
    assert restored.keys() == weights.keys()
    assert ((restored["large"] - weights["large"]).abs() <= weights["large"].abs().amax(1, True) / 126).all()
    assert torch.int8 in {tensor.dtype for tensor in load_file(student / "model.safetensors").values()}


def test_packing_again_keeps_a_change_that_is_far_smaller_than_a_step():
    before = unpacked(packed({"weight": torch.randn(512, 512)}))["weight"]
    change = 0.002 * torch.randn_like(before)  # a step is about 0.025
    after = unpacked(packed({"weight": before + change}))["weight"]
    assert 0.9 < ((after - before) * change).sum() / change.square().sum() < 1.1
