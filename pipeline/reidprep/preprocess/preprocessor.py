"""The three steps as one module. Shards run the same steps one at a time, to keep each result for reuse."""

from pathlib import Path

import torch
from torch import Tensor, nn

from reidprep.fcn.loading import load_fcn
from reidprep.preprocess.boxes import part_boxes
from reidprep.preprocess.masks import Segmentation, segment
from reidprep.settings import PreprocessSettings


class Preprocessor(nn.Module):
    """Does to raw pixels what the pipeline did to a cache's, given that cache's settings and FCN.

    Args:
        finds_edges: If false, Canny is not run and the edges are blank, for a network that does not read them.
    """

    def __init__(self, parameters: PreprocessSettings, fcn_weights: Path, finds_edges: bool = True) -> None:
        super().__init__()
        self.settings, self.finds_edges = parameters, finds_edges
        self.fcn = load_fcn(parameters.fcn, fcn_weights)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """N x h x w x 3 uint8 pixels to rows as a cache holds them: images, masks, edges and part boxes."""
        return self.with_segmentation(pixels)[0]

    def with_segmentation(self, pixels: Tensor) -> tuple[tuple[Tensor, Tensor, Tensor, Tensor], Segmentation]:
        """The same, and what the FCN made of each image."""
        found = segment(self.fcn, pixels, self.settings.mask_size)
        edges = self._edges(pixels, found.masks)
        boxes, _ = part_boxes(found.masks, self.settings.parts)
        return (pixels, found.masks.byte() * 255, edges.byte() * 255, boxes), found

    def _edges(self, pixels: Tensor, masks: Tensor) -> Tensor:
        if not self.finds_edges:
            return torch.zeros_like(masks)
        from reidprep.preprocess.edges import person_edges  # kornia takes long to import

        return person_edges(pixels, masks, self.settings)
