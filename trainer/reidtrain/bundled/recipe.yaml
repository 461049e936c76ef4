epochs: 6
seed: 0
init: null
teacher: null
validation_share: 0.0
compile: true
save_seconds: 60.0
whiten: true
model:
  backbone: vit_small_patch14_dinov2.lvd142m
  edge_backbone: resnet18.tv_in1k
  pretrained: true
  backbone_weights: null
  size:
  - 168
  - 70
  stages: 4
  pixels_only: true
  fourth_channel: mask
  patch_share: 1.0
  drop_path: 0.0
  efem: true
  irem: true
  gru: true
  attended_stages: 4
  edge_scale: 0.5
  attention: gentle
  pooling_power: 3.0
  gru_width: 256
  width: 512
  dropout: 0.0
  heads: all
  local_heads: 4
  local_width: 96
  blank_inputs: false
  precision: int8
batches:
  people: 8
  images: 4
  per_epoch: null
augment:
  flip: 0.5
  shift: 0.08
  jitter: 0.15
  tint: 0.0
  grey: 0.0
  erase: 0.5
  swap_background: 0.5
loss:
  identity: 1.0
  triplet: 1.0
  teacher: 4.0
  live_teacher: false
  smoothing: 0.1
  margin: 0.3
  cosine_margin: 0.2
optimiser:
  name: adam
  rate: 0.002
  backbone_rate: 7.0e-05
  layer_decay: 0.85
  frozen_layers: 1
  max_gradient_norm: 3.0
  weight_decay: 0.0
  warmup_epochs: 1.0
  decay: half_cosine
