epochs: 5
model: {backbone: vit_small_patch14_dinov2.lvd142m, size: [168, 84], fourth_channel: none, efem: false, pooling_power: 1, gru_width: 128, width: 256}
batches: {people: 8}
optimiser: {rate: 2.0e-3, backbone_rate: 1.5e-4, layer_decay: 0.85, frozen_layers: 1, max_gradient_norm: 3, weight_decay: 0, warmup_epochs: 1}
