"""A ResNet from timm, opened up so that attention can work between its stages."""

import timm
import torch
from timm.models import FeatureInfo, ResNet
from torch import nn

from reidprep.errors import UserError


class Branch(nn.Module):
    """A stem and three or four stages. A fourth keeps the third's resolution, so features are 1/16 size."""

    def __init__(self, name: str, channels: int, stages: int, pretrained: bool) -> None:
        super().__init__()
        resnet = _create(name, min(channels, 3), pretrained)
        self.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool)
        numbers = tuple(range(1, stages + 1))
        self.stages = nn.ModuleList(getattr(resnet, f"layer{number}") for number in numbers)
        self.widths = FeatureInfo(resnet.feature_info, out_indices=numbers).channels()

        first = next(module for module in self.stem.modules() if isinstance(module, nn.Conv2d))
        extra = torch.zeros_like(first.weight[:, :1]).expand(-1, channels - first.in_channels, -1, -1)
        first.weight, first.in_channels = nn.Parameter(torch.cat([first.weight.detach(), extra], 1)), channels

        for module in resnet.get_submodule("layer4").modules():
            if isinstance(module, nn.Conv2d):
                module.stride = (1, 1)
            elif isinstance(module, nn.AvgPool2d):
                module.kernel_size = module.stride = 1


def _create(name: str, channels: int, pretrained: bool) -> ResNet:
    advice = "Name a ResNet from timm, such as resnet18.tv_in1k or resnet50.tv_in1k."
    if not timm.is_model(name):
        raise UserError(f"There is no backbone '{name}'. {advice}")
    try:
        resnet = timm.create_model(name, pretrained=pretrained, in_chans=channels, num_classes=0)
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"Could not get the ImageNet weights of '{name}' from the Hugging Face hub: {error}\n"
            "Check the name and the connection, or train from scratch with --set model.pretrained=false."
        ) from None
    if not isinstance(resnet, ResNet):
        raise UserError(f"The backbone '{name}' is not a ResNet. {advice}")
    return resnet
