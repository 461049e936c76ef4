# Small enough for a CPU.
epochs: 10
model:
  backbone: resnet18.tv_in1k
  size: [192, 96]
  efem: false
  edge_scale: 0.34 # for when EFEM is turned on, as in an ablation
  gru_width: 128
  width: 256
optimiser: {rate: 2.0e-3, backbone_rate: 7.0e-4}
