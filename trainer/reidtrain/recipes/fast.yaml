# Small and quick in use: it reads only pixels. Give it a --teacher that was trained with the recipe vit.
epochs: 30
model:
  backbone: vit_small_patch14_dinov2.lvd142m
  size: [112, 56]
  pixels_only: true
  local_width: 96
  precision: int8
batches: {people: 8}
optimiser:
  rate: 2.0e-3
  backbone_rate: 1.0e-4
  layer_decay: 0.9
  max_gradient_norm: 3
  weight_decay: 0
  warmup_epochs: 1
