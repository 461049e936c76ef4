# The paper's own head, losses and schedule. docs/method.md lists what had to change for it to train.
whiten: false
model: {stages: 4, edge_scale: 1, attention: paper, pooling_power: 1, heads: fused, dropout: 0.2}
batches: {people: 16}
augment: {shift: 0, swap_background: 0}
loss: {identity: 0.3, triplet: 0.7, cosine_margin: null}
optimiser: {rate: 3.5e-4, backbone_rate: 3.5e-4, warmup_epochs: 5, decay: quarter_cosine}
