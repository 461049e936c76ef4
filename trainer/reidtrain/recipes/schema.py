"""Every setting of a training run. The defaults are the `default` recipe; docs/training.md explains them."""

from typing import Annotated, Literal

from pydantic import Field

from reidprep.support.validation import Settings

Attention = Literal["gentle", "paper", "centred"]  # the last only in stored runs
Chance = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=32, le=1024)]


class ModelRecipe(Settings):
    """The network's shape and first weights."""

    backbone: str = "resnet50.tv_in1k"
    edge_backbone: str = "resnet18.tv_in1k"
    pretrained: bool = True
    backbone_weights: str | None = None
    size: tuple[Side, Side] = (256, 128)
    stages: Literal[2, 3, 4] = 3
    pixels_only: bool = False
    fourth_channel: Literal["mask", "edges", "none"] = "mask"
    patch_share: float = Field(1, gt=0, le=1)
    drop_path: float = Field(0, ge=0, lt=1)
    efem: bool = True
    irem: bool = True
    gru: bool = True
    attended_stages: int = Field(4, ge=1, le=4)
    edge_scale: float = Field(0.5, ge=0.25, le=1)
    attention: Attention = "gentle"
    pooling_power: float = Field(3, ge=1, le=6)
    gru_width: int = Field(256, ge=1)
    width: int = Field(512, ge=1)
    dropout: float = Field(0.0, ge=0, lt=1)
    heads: Literal["all", "fused"] = "all"
    local_heads: int = Field(4, ge=0)
    local_width: int = Field(256, ge=1)
    blank_inputs: bool = False
    precision: Literal["float32", "int8"] = "float32"


class BatchRecipe(Settings):
    """P x K batches."""

    people: int = Field(8, ge=2)
    images: int = Field(4, ge=2)
    per_epoch: int | None = Field(None, ge=1)


class AugmentRecipe(Settings):
    """How training images are changed at random."""

    flip: Chance = 0.5
    shift: float = Field(0.08, ge=0, le=0.5)
    jitter: float = Field(0.15, ge=0, lt=1)
    tint: float = Field(0, ge=0, lt=1)
    grey: Chance = 0
    erase: Chance = 0.5
    swap_background: Chance = 0.5


class LossRecipe(Settings):
    """The weights and margins of the terms."""

    identity: float = Field(1.0, ge=0)
    triplet: float = Field(1.0, ge=0)
    teacher: float = Field(4.0, ge=0)
    live_teacher: bool = False
    smoothing: float = Field(0.1, ge=0, lt=1)
    margin: float = Field(0.3, ge=0)
    cosine_margin: float | None = Field(0.2, ge=0, le=1)


class OptimiserRecipe(Settings):
    """The optimiser, its rates and their schedule."""

    name: Literal["adam", "sgd"] = "adam"
    rate: float = Field(1e-3, gt=0)
    backbone_rate: float = Field(3.5e-4, ge=0)
    layer_decay: float = Field(1, gt=0, le=1)
    frozen_layers: int = Field(0, ge=0)
    max_gradient_norm: float | None = Field(None, gt=0)
    weight_decay: float = Field(5e-4, ge=0)
    warmup_epochs: float = Field(1, ge=0)
    decay: Literal["half_cosine", "quarter_cosine"] = "half_cosine"


class Recipe(Settings):
    """Everything that decides a run's result, besides its caches."""

    epochs: int = Field(80, ge=1)
    seed: int = Field(0, ge=0, lt=2**32)
    init: str | None = None
    teacher: str | None = None
    validation_share: float = Field(0, ge=0, lt=1)
    compile: bool = True
    save_seconds: float = Field(60, ge=0)
    whiten: bool = True
    model: ModelRecipe = ModelRecipe()
    batches: BatchRecipe = BatchRecipe()
    augment: AugmentRecipe = AugmentRecipe()
    loss: LossRecipe = LossRecipe()
    optimiser: OptimiserRecipe = OptimiserRecipe()
