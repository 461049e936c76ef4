"""Any timm model that gives feature maps, through timm's `features_only` interface."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, override

import torch
from timm.layers import BlurPool2d
from torch import Tensor, nn

from reidprep.support.images import Size
from reidtrain.backbones.backbone import REFUSALS, Backbone, Features, Steer

STRIDED = (nn.Conv2d, nn.AvgPool2d, nn.MaxPool2d, BlurPool2d)
FINEST_STRIDE_TO_KEEP = 16


class Staged(Backbone):
    """Steers through a hook on each stage's last module, so it needs to know nothing of the architecture.

    A hook holds the running call's `steer`, so one instance serves one thread at a time.
    """

    def __init__(self, net: Any, size: Size, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__(mean, std)
        self.net = net
        self.widths = net.feature_info.channels()
        self.stride = net.feature_info.reduction()[-1]
        self._steer: Steer | None = None
        self._ends = [_find_module(net, name) for name in net.feature_info.module_name()]
        sample = torch.zeros(1, len(mean), *size)
        self.eval()
        if self.stride > FINEST_STRIDE_TO_KEEP and len(self.widths) > 1:
            self._keep_resolution_in_last_stage(sample)
        self.steerable = self._hook_stages(sample)
        self.train()

    @override
    def forward(self, pixels: Tensor, steer: Steer | None = None, masks: Tensor | None = None) -> Features:
        self._steer = steer
        outputs = self.net(self.scaled(pixels))
        self._steer = None
        maps = [self._channels_first(output, width) for output, width in zip(outputs, self.widths, strict=True)]
        return Features(maps)

    def layers(self) -> list[list[nn.Parameter]]:
        """The stem with the first stage, and then each later stage."""
        seen: set[nn.Parameter] = set()
        layers = []
        for modules in self._modules_by_stage():
            own = dict.fromkeys(value for module in modules for value in module.parameters(recurse=False))
            layers.append([value for value in own if value not in seen])
            seen.update(own)
        return layers

    def _channels_first(self, output: Tensor, width: int) -> Tensor:
        stated_last = getattr(self.net, "output_fmt", None) == "NHWC" and output.shape[3] == width
        return output.permute(0, 3, 1, 2) if stated_last or output.shape[1] != width else output

    def _modules_by_stage(self) -> list[list[nn.Module]]:
        """timm registers modules in the order in which they run."""
        modules = list(self.net.modules())
        last_modules = [list(end.modules())[-1] for end in self._ends[:-1] if end is not None]
        cuts = sorted(modules.index(module) + 1 for module in last_modules)
        return [modules[start:stop] for start, stop in pairwise([0, *cuts, len(modules)])]

    @torch.no_grad()
    def _keep_resolution_in_last_stage(self, sample: Tensor) -> None:
        """Take the strides out of the last stage, if it then gives a map as large as the stage before.

        At 1/32 of a crop's size there are too few cells to tell a body's parts apart.
        """
        strided = [module for module in self._modules_by_stage()[-1] if isinstance(module, STRIDED)]
        originals = [dict(vars(module)) for module in strided]
        for module in strided:
            if module.stride not in (1, (1, 1)):
                _remove_stride(module)
        try:
            *_, before, last = self(sample).maps
            kept = last.shape[2:] == before.shape[2:]
        except REFUSALS:
            kept = False
        if kept:
            self.stride = self.net.feature_info.reduction()[-2]
        else:
            for module, original in zip(strided, originals, strict=True):
                vars(module).update(original)

    @torch.no_grad()
    def _hook_stages(self, sample: Tensor) -> list[int]:
        """Hook the stages whose last module gives their map in a layout that we know, and return their numbers."""
        outputs: dict[nn.Module, Any] = {}
        ends = {stage: end for stage, end in enumerate(self._ends[:-1]) if end is not None}
        listeners = [
            end.register_forward_hook(lambda module, _, output: outputs.update({module: output}))
            for end in ends.values()
        ]
        maps = self(sample).maps
        for listener in listeners:
            listener.remove()

        hooked = []
        for stage, end in ends.items():
            shape = maps[stage].shape[1:]
            if layout := _layout_of(outputs.get(end), maps[stage]):
                end.register_forward_hook(partial(self._steered, stage, layout, tuple(shape)), prepend=True)
                hooked.append(stage)
        return hooked

    def _steered(self, stage: int, layout: str, shape: tuple[int, ...], _: Any, __: Any, output: Tensor) -> Tensor:
        if self._steer is None:
            return output
        steered = self._steer(stage, _as_map(output, layout, shape))
        if layout == "NCHW":
            return steered
        cells = steered.permute(0, 2, 3, 1)  # N x h x w x C
        if layout == "NHWC":
            return cells
        extra_tokens = output[:, : output.shape[1] - shape[1] * shape[2]]
        return torch.cat([extra_tokens, cells.flatten(1, 2)], 1)


def _find_module(net: nn.Module, name: str) -> nn.Module | None:
    """timm's wrappers keep a module's name, but may put it under `model`, or turn its dots into underscores."""
    for own_name, module in net.named_modules():
        if own_name.removeprefix("model.").replace(".", "_") == name.replace(".", "_"):
            return module
    return None


def _remove_stride(module: Any) -> None:
    module.stride = (1, 1)
    if isinstance(module, nn.AvgPool2d) and not module.padding:
        module.kernel_size = 1


def _layout_of(output: Any, feature_map: Tensor) -> str | None:
    """How a module's `output` holds `feature_map`, if it does."""
    if not isinstance(output, Tensor):
        return None
    for layout in {4: ("NCHW", "NHWC"), 3: ("NLC",)}.get(output.ndim, ()):
        try:
            if torch.equal(_as_map(output, layout, feature_map.shape[1:]), feature_map):
                return layout
        except RuntimeError:  # too few tokens
            continue
    return None


def _as_map(output: Tensor, layout: str, shape: Sequence[int]) -> Tensor:
    """N x C x h x w, from that, from N x h x w x C, or from N x L x C tokens that end with the h x w cells."""
    _, height, width = shape
    if layout == "NLC":
        output = output[:, -height * width :].unflatten(1, (height, width))
    return output if layout == "NCHW" else output.permute(0, 3, 1, 2)
