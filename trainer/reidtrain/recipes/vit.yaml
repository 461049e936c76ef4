# The most accurate: DINOv2-small, reading only the patches nearest the person.
epochs: 24
model:
  backbone: vit_small_patch14_dinov2.lvd142m
  stages: 4
  size: [224, 112]
  patch_share: 0.6
  fourth_channel: none
  efem: false
  pooling_power: 1
  gru_width: 128
  width: 256
optimiser:
  rate: 2.0e-3
  backbone_rate: 7.0e-5
  layer_decay: 0.85
  frozen_layers: 1
  max_gradient_norm: 3
  weight_decay: 0
