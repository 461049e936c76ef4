# Small and quick in use: it reads only pixels. It may learn from a --teacher that was trained with the recipe vit.
epochs: 30
model:
  backbone: vit_small_patch14_dinov2.lvd142m
  stages: 4
  size: [168, 70]
  pixels_only: true
  local_width: 96
  precision: int8
optimiser:
  rate: 2.0e-3
  backbone_rate: 7.0e-5
  layer_decay: 0.85
  frozen_layers: 1
  max_gradient_norm: 3
  weight_decay: 0
