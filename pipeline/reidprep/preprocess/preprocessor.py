"""The three steps as one module. Shards run the same steps one at a time, to keep each result for reuse."""

from pathlib import Path

from torch import Tensor, nn

from reidprep.fcn.loading import load_fcn
from reidprep.preprocess.boxes import part_boxes
from reidprep.preprocess.edges import person_edges
from reidprep.preprocess.masks import Segmentation, segment
from reidprep.settings import PreprocessSettings


class Preprocessor(nn.Module):
    """Does to raw pixels what the pipeline did to a cache's, given that cache's settings and FCN."""

    def __init__(self, parameters: PreprocessSettings, fcn_weights: Path) -> None:
        super().__init__()
        self.settings = parameters
        self.fcn = load_fcn(parameters.fcn, fcn_weights)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """N x h x w x 3 uint8 pixels to rows as a cache holds them: images, masks, edges and part boxes."""
        return self.with_segmentation(pixels)[0]

    def with_segmentation(self, pixels: Tensor) -> tuple[tuple[Tensor, Tensor, Tensor, Tensor], Segmentation]:
        """The same, and what the FCN made of each image."""
        found = segment(self.fcn, pixels, self.settings.mask_size)
        edges = person_edges(pixels, found.masks, self.settings)
        boxes, _ = part_boxes(found.masks, self.settings.parts)
        return (pixels, found.masks.byte() * 255, edges.byte() * 255, boxes), found
