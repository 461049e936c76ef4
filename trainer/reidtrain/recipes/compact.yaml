# Small enough for a CPU.
epochs: 10
model:
  backbone: resnet18.tv_in1k
  stages: 3
  size: [192, 96]
  efem: false
  edge_scale: 0.34 # for when EFEM is turned on, as in an ablation
  gru_width: 128
  width: 256
batches: {people: 8}
optimiser: {rate: 2.0e-3, backbone_rate: 7.0e-4, warmup_epochs: 1}
