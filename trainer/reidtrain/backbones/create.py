"""Building a backbone by its name in timm."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import VisionTransformer

from reidprep.support.errors import UserError
from reidprep.support.images import Size
from reidtrain.backbones.backbone import REFUSALS, STAGES, Backbone
from reidtrain.backbones.staged import Staged
from reidtrain.backbones.transformer import Transformer
from reidtrain.backbones.weights import copy_into_wider, read_weights

SIZE_STEPS = (16, 32, 64, 128)


@dataclass(frozen=True)
class Blueprint:
    """Everything that decides a backbone's shape.

    Attributes:
        name: A timm model, such as `resnet50.tv_in1k` or `vit_small_patch14_dinov2.lvd142m`.
        size: The input's height and width.
        channels: 3 for RGB, 4 for RGB and one more, or 1 for a map such as the edges. Only RGB is scaled.
        stages: 4, or 3 to drop the last.
        patch_share: For a plain transformer, the share of the patches that it reads.
    """

    name: str
    size: Size
    channels: int = 3
    stages: int = STAGES
    patch_share: float = 1
    drop_path: float = 0


def create_backbone(blueprint: Blueprint, pretrained: bool = False, weights_file: Path | None = None) -> Backbone:
    """A backbone with the weights in `weights_file`, or else with timm's if `pretrained`, or else with random ones."""
    backbone = _checked(blueprint)
    if weights_file:
        whole = timm.create_model(blueprint.name, num_classes=0, **_size_option(blueprint))
        weights = read_weights(weights_file, whole)
        _fill(backbone, blueprint, pretrained_cfg_overlay={"state_dict": weights})
    elif pretrained:
        try:
            _fill(backbone, blueprint)
        except (OSError, RuntimeError) as error:
            raise UserError(
                f"Could not get the weights of '{blueprint.name}' from the Hugging Face hub: {error}\n"
                "Check the name and the connection, give a file with --set model.backbone_weights=FILE, or train "
                "from scratch with --set model.pretrained=false."
            ) from None
    return backbone


def _fill(backbone: Backbone, blueprint: Blueprint, **source: Any) -> None:
    trained = _build(replace(blueprint, channels=min(blueprint.channels, 3)), pretrained=True, **source)
    copy_into_wider(trained.net, backbone.net)  # type: ignore[arg-type]


def _checked(blueprint: Blueprint) -> Backbone:
    """The backbone with random weights, or a refusal that says what would work."""
    try:
        known = timm.is_model(blueprint.name) and timm.get_pretrained_cfg(blueprint.name)
    except RuntimeError:
        known = False
    if known is False:
        raise UserError(f"There is no backbone '{blueprint.name}'. Name a timm model, such as resnet50.tv_in1k.")
    try:
        backbone = _build(blueprint)
    except REFUSALS as error:
        if isinstance(error, UserError):
            raise
        cause, stride = str(error), None
    else:
        if _is_whole_cells(blueprint, backbone):
            return backbone
        cause, stride = f"its cells are {backbone.stride} pixels wide", backbone.stride
    if stride is None and blueprint.channels == 4 and _builds(replace(blueprint, channels=3)):
        raise UserError(f"The backbone {blueprint.name} reads only RGB. Add --set model.fourth_channel=none.")
    height, width = blueprint.size
    if nearest := _nearest_size(blueprint, stride):
        raise UserError(
            f"The backbone {blueprint.name} cannot take images of {height} x {width}. The nearest size that it can "
            f"take is {nearest[0]} x {nearest[1]}: add --set 'model.size=[{nearest[0]},{nearest[1]}]'."
        )
    raise UserError(f"{blueprint.name} cannot be a backbone, because it gives no feature maps ({cause}).")


def _is_whole_cells(blueprint: Blueprint, backbone: Backbone) -> bool:
    """Otherwise the image's last rows are lost, and masks and boxes no longer line up with the map."""
    pooled_whole = blueprint.channels == 1
    return pooled_whole or all(side % backbone.stride == 0 for side in blueprint.size)


def _nearest_size(blueprint: Blueprint, stride: int | None) -> Size | None:
    height, width = blueprint.size
    candidates = set()
    for step in [stride] if stride else SIZE_STEPS:
        heights, widths = ({max(1, side // step) * step, -(-side // step) * step} for side in (height, width))
        candidates |= set(product(heights, widths))
    if config := timm.get_pretrained_cfg(blueprint.name):
        candidates.add(config.input_size[1:])
    for size in sorted(candidates, key=lambda size: (abs(size[0] - height) + abs(size[1] - width), size)):
        if min(size) >= 32 and _builds(replace(blueprint, size=size)):
            return size
    return None


def _builds(blueprint: Blueprint) -> bool:
    try:
        return _is_whole_cells(blueprint, _build(blueprint))
    except REFUSALS:
        return False


def _build(blueprint: Blueprint, **source: Any) -> Backbone:
    options: dict[str, Any] = _size_option(blueprint) | {"in_chans": blueprint.channels}
    if blueprint.drop_path:
        options["drop_path_rate"] = blueprint.drop_path
    with torch.device("meta"):
        outline: Any = timm.create_model(blueprint.name, **options)
    mean, std = _scaling(outline.pretrained_cfg, blueprint.channels)

    if type(outline) is VisionTransformer and type(outline.patch_embed) is timm.layers.PatchEmbed:
        whole: Any = timm.create_model(blueprint.name, num_classes=0, **options, **source)
        return Transformer(whole, blueprint.stages, blueprint.patch_share, mean, std)
    if blueprint.patch_share < 1:
        raise UserError(
            f"Only a plain transformer can pass over patches. For {blueprint.name}, set model.patch_share=1."
        )
    with torch.device("meta"):
        outline = timm.create_model(blueprint.name, features_only=True, **options)
    levels = outline.feature_info.info
    stages = _stage_levels([level["reduction"] for level in levels], blueprint.stages)
    net = timm.create_model(blueprint.name, features_only=True, out_indices=stages, **options, **source)
    return Staged(net, blueprint.size, mean, std)


def _size_option(blueprint: Blueprint) -> dict[str, Any]:
    config = timm.get_pretrained_cfg(blueprint.name)
    return {"img_size": blueprint.size} if config and config.fixed_input_size else {}


def _scaling(config: dict[str, Any], channels: int) -> tuple[list[float], list[float]]:
    if channels == 1:
        return [0], [1]
    return [*config["mean"], 0][:channels], [*config["std"], 1][:channels]


def _stage_levels(reductions: list[int], stages: int) -> tuple[int, ...]:
    """Which of a model's feature levels end a stage: the last four, or each quarter if all are of one size."""
    count = len(reductions)
    if len(set(reductions)) == 1:
        ends = sorted({max(1, round(count * stage / STAGES)) - 1 for stage in range(1, STAGES + 1)})
    else:
        ends = list(range(count))[-STAGES:]
    return tuple(ends[: max(1, len(ends) - (STAGES - stages))])
