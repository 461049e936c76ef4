# Small enough for a CPU.
epochs: 10
model: {backbone: resnet18.tv_in1k, size: [128, 64]}
batches: {people: 8}
optimiser: {rate: 2.0e-3, backbone_rate: 7.0e-4, warmup_epochs: 1}
