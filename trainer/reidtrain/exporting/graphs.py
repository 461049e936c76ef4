"""The modules that are exported: everything that an `Embedder` does after decoding, behind each kind of input."""

from typing import override

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidprep.support.images import Size
from reidprep.support.tensors import IMAGENET_MEAN, IMAGENET_STD, normalise, resize, to_unit
from reidtrain.exporting import Tracker
from reidtrain.inference.embedder import Embedder
from reidtrain.network.inputs import to_inputs


class Graph(nn.Module):
    """Takes uint8 RGB, N x H x W x 3, of any size.

    Attributes:
        free_axes: The axes of the input that may have any length.
    """

    free_axes: tuple[int, ...] = (0, 1, 2)

    def __init__(self, embedder: Embedder) -> None:
        super().__init__()
        self.embedder = embedder
        self.network, self.preprocessor = embedder.model.network, embedder.preprocessor  # so that export finds them

    def forward(self, images: Tensor) -> Tensor:
        """The input to N x D."""
        model = self.embedder.model
        pixels = self.pixels(images)
        height, width = model.storage_size
        for size in ((pixels.shape[2], width), (height, width)):  # as `to_rgb` resizes and rounds
            pixels = (F.interpolate(pixels, size, mode="bilinear", antialias=True) + 0.5).floor()
        batch, _ = self.embedder.preprocess(pixels.permute(0, 2, 3, 1).byte())
        return model.embed(to_inputs(batch, model.recipe.size))

    def pixels(self, images: Tensor) -> Tensor:
        """The people in the input, as N x 3 x H x W floats from 0 to 255."""
        return images.permute(0, 3, 1, 2).float()

    def input_for(self, crops: np.ndarray) -> Tensor:
        """What the graph would be given for N x H x W x 3 uint8 crops."""
        return torch.from_numpy(crops)


class ForBoxmot(Graph):
    """Takes float RGB, N x 3 x 256 x 128, less ImageNet's mean and over its deviation."""

    free_axes = (0,)
    size: Size = (256, 128)  # older releases of BoxMOT assume it, and do not read it from the graph

    @override
    def pixels(self, images: Tensor) -> Tensor:
        mean, std = images.new_tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
        return (255 * (images * std + mean)).clamp(0, 255)

    @override
    def input_for(self, crops: np.ndarray) -> Tensor:
        return normalise(resize(to_unit(torch.from_numpy(crops)), self.size)).contiguous()


class ForUltralytics(Graph):
    """Takes float RGB from 0 to 1, N x 3 x 224 x 224, with a margin around each box.

    Ultralytics adds 10 pixels and 2% to each side's length. The graph cannot know how large the box was, so it cuts
    off the margin that a box of about 175 x 70 pixels has.
    """

    free_axes = (0,)
    side, above, beside = 224, 8, 16

    @override
    def pixels(self, images: Tensor) -> Tensor:
        boxes = images[:, :, self.above : -self.above, self.beside : -self.beside]
        return (255 * boxes).clamp(0, 255)

    @override
    def input_for(self, crops: np.ndarray) -> Tensor:
        boxes = resize(to_unit(torch.from_numpy(crops)), (self.side - 2 * self.above, self.side - 2 * self.beside))
        return F.pad(boxes, (self.beside, self.beside, self.above, self.above)).contiguous()


GRAPHS: dict[Tracker | None, type[Graph]] = {None: Graph, "boxmot": ForBoxmot, "ultralytics": ForUltralytics}
