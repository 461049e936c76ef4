"""Segmenters. Each maps RGB in [0, 1], N x 3 x H x W, to a person logit for each pixel, N x 1 x h x w."""

import timm
import torch
from torch import Tensor, nn
from torchvision.models.segmentation import fcn_resnet50

from reidprep.support.tensors import normalise, resize

CROP_SIZE = (128, 64)
VOC_CLASSES, VOC_PERSON = 21, 15


def conv_block(inputs: int, outputs: int) -> nn.Sequential:
    """A 3 x 3 convolution, a batch norm and a ReLU."""
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class CompactFCN(nn.Module):
    """ResNet-18 up to its third stage, and a narrow decoder that climbs back to half resolution."""

    def __init__(self, pretrained: bool = False, width: int = 32) -> None:
        super().__init__()
        self.encoder = timm.create_model(
            "resnet18.tv_in1k", pretrained=pretrained, features_only=True, out_indices=(0, 1, 2, 3)
        )
        self.skips = nn.ModuleList(nn.Conv2d(channels, width, 1) for channels in (256, 128, 64, 64))
        self.blocks = nn.ModuleList(conv_block(width, width) for _ in range(3))
        self.logit = nn.Conv2d(width, 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        """N x 3 x H x W in [0, 1] to a person logit for each pixel, N x 1 x h x w."""
        stages = reversed(self.encoder(normalise(resize(images, CROP_SIZE))))
        features, *finer = (skip(stage) for skip, stage in zip(self.skips, stages, strict=True))
        for block, detail in zip(self.blocks, finer, strict=True):
            features = block(resize(features, detail.shape[-2:]) + detail)
        return self.logit(features)


class ResNet50FCN(nn.Module):
    """torchvision's FCN-ResNet-50, with COCO's 21 classes or fine-tuned to one or two."""

    def __init__(self, classes: int = VOC_CLASSES) -> None:
        super().__init__()
        whole = fcn_resnet50(weights=None, weights_backbone=None, num_classes=classes)
        self.backbone, self.classifier = whole.backbone, whole.classifier
        self.person = VOC_PERSON if classes == VOC_CLASSES else classes - 1

    def forward(self, images: Tensor) -> Tensor:
        """N x 3 x H x W in [0, 1] to a person logit for each pixel, N x 1 x h x w."""
        scores = self.classifier(self.backbone(normalise(resize(images, (256, 128))))["out"])
        before, person, after = scores.tensor_split([self.person, self.person + 1], dim=1)
        if scores.shape[1] == 1:
            return person
        return person - torch.cat([before, after], 1).amax(1, keepdim=True)


class Teacher(nn.Module):
    """DINOv2-small with a light decoder: too slow for whole data sets, but good at labelling a sample."""

    def __init__(self, pretrained: bool = True, width: int = 24) -> None:
        super().__init__()
        self.size = (252, 126)
        self.encoder = timm.create_model(
            "vit_small_patch14_dinov2.lvd142m",
            pretrained=pretrained,
            img_size=self.size,
            features_only=True,
            out_indices=(2, 5, 8, 11),
        )
        self.unfold = nn.Sequential(nn.BatchNorm2d(4 * 384), nn.Conv2d(4 * 384, width * 16, 1), nn.PixelShuffle(4))
        self.detail = nn.Sequential(conv_block(3, width), conv_block(width, width))
        self.logit = nn.Sequential(conv_block(width, width), conv_block(width, width), nn.Conv2d(width, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        """N x 3 x H x W in [0, 1] to a person logit for each pixel, N x 1 x h x w."""
        images = normalise(images)
        coarse = self.unfold(torch.cat(self.encoder(resize(images, self.size)), 1))
        return self.logit(resize(coarse, images.shape[-2:]) + self.detail(images))
