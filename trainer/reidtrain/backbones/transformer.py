"""A plain vision transformer, opened up for its class token and so that it can pass over the background."""

from collections.abc import Sequence
from typing import Any, override

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidtrain.backbones.backbone import STAGES, Backbone, Features, Steer
from reidtrain.backbones.linear import quicken


class Transformer(Backbone):
    """Each quarter of the blocks is a stage.

    Args:
        net: timm's `VisionTransformer`, made for the input's size.
        stages: How many stages to keep.
        patch_share: The share of the patches that it reads: those nearest the person. The others' cells are zero.
    """

    def __init__(self, net: Any, stages: int, patch_share: float, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__(mean, std)
        depth = len(net.blocks)
        self._ends = sorted({max(1, round(depth * stage / STAGES)) for stage in range(1, stages + 1)})
        net.blocks = net.blocks[: self._ends[-1]]
        net.attn_pool, net.fc_norm = None, nn.Identity()
        quicken(net)
        self.net = net
        self.widths = [net.embed_dim] * len(self._ends)
        self.stride = net.patch_embed.patch_size[0]
        self.steerable = list(range(len(self._ends) - 1))
        self._grid = net.patch_embed.grid_size
        self._patches_read = max(1, round(patch_share * net.patch_embed.num_patches))
        self._fusable = [module for module in net.modules() if getattr(module, "fused_attn", False)]

    @override
    def forward(self, pixels: Tensor, steer: Steer | None = None, masks: Tensor | None = None) -> Features:
        net, extra = self.net, self.net.num_prefix_tokens
        tokens = net.norm_pre(net._pos_embed(net.patch_embed(self.scaled(pixels))))  # N x (extra + h w) x C
        chosen = self._nearest_the_person(masks)
        if chosen is not None:
            tokens = torch.cat([tokens[:, :extra], tokens[:, extra:].gather(1, chosen)], 1)

        maps = []
        for number, block in enumerate(net.blocks, 1):
            tokens = block(tokens)
            if number in self._ends[:-1]:
                maps.append(self._as_map(tokens[:, extra:], chosen))
                steered = steer(len(maps) - 1, maps[-1]) if steer else maps[-1]
                if steered is not maps[-1]:
                    tokens = torch.cat([tokens[:, :extra], self._as_tokens(steered, chosen)], 1)
        tokens = net.norm(tokens)
        maps.append(self._as_map(tokens[:, extra:], chosen))
        return Features(maps, tokens[:, 0] if net.cls_token is not None else None)

    def train(self, mode: bool = True) -> Transformer:
        """On a CPU, the backward pass of fused attention is far slower than that of plain products."""
        for module in self._fusable:
            module.fused_attn = not (mode and self.mean.is_cpu)
        return super().train(mode)

    def layers(self) -> list[list[nn.Parameter]]:
        """The embeddings of patches and positions, and then each block. The final norm goes with the last."""
        blocks = [list(block.parameters()) for block in self.net.blocks]
        blocks[-1] += self.net.norm.parameters()
        in_blocks = {value for block in blocks for value in block}
        embeddings = [value for value in self.parameters() if value not in in_blocks]
        return [embeddings, *blocks]

    def _nearest_the_person(self, masks: Tensor | None) -> Tensor | None:
        """The positions of the patches to read, N x K x C for `gather`; or None to read them all."""
        height, width = self._grid
        if masks is None or self._patches_read == height * width:
            return None
        covered = F.avg_pool2d(masks.float(), self.stride)  # N x 1 x h x w
        nearby = F.avg_pool2d(covered, 3, stride=1, padding=1)
        # Ties go to the middle columns, and then to the top, so that every runtime chooses the same patches.
        columns = torch.arange(width, device=masks.device)
        rows = torch.arange(height, device=masks.device)[:, None]
        order = ((columns - (width - 0.5) / 2).abs() * 2 * height + rows) / (height * width)
        scores = covered + nearby - 0.01 * order
        chosen = scores.flatten(1).topk(self._patches_read).indices
        return chosen[:, :, None].expand(-1, -1, self.widths[-1])

    def _as_map(self, patches: Tensor, chosen: Tensor | None) -> Tensor:
        """N x K x C to N x C x h x w."""
        height, width = self._grid
        if chosen is not None:
            blank = patches.new_zeros(patches.shape[0], height * width, patches.shape[2])
            patches = blank.scatter(1, chosen, patches)
        return patches.unflatten(1, (height, width)).permute(0, 3, 1, 2)

    def _as_tokens(self, maps: Tensor, chosen: Tensor | None) -> Tensor:
        """N x C x h x w to N x K x C."""
        patches = maps.flatten(2).mT
        return patches if chosen is None else patches.gather(1, chosen)
