import itertools

import pytest
import torch

from reidtrain.network.attention import HybridAttention


def plain_attention(module, x, edges, scale):
    """Equations 4 to 6 for one image. Batch norms in their initial state change nothing."""
    maps = [*x, *edges]
    pooled = torch.stack([m.mean() for m in maps] + [m.max() for m in maps])
    channel = scale * torch.sigmoid(module.channel.weight @ pooled + module.channel.bias)
    steered = torch.stack([gate * m for gate, m in zip(channel, x, strict=True)])
    spatial = torch.zeros(x.shape[1:]) + module.spatial.bias
    cells = list(itertools.product(*map(range, x.shape[1:])))
    for (i, j), (k, m) in itertools.product(cells, cells):
        if abs(k - i) <= 3 and abs(m - j) <= 3:
            weights = module.spatial.weight[0, :, k - i + 3, m - j + 3]
            spatial[i, j] += weights[0] * steered[:, k, m].mean() + weights[1] * steered[:, k, m].max()
    return steered, scale * torch.sigmoid(spatial)


@pytest.mark.parametrize("centred", [False, True])
@torch.no_grad()
def test_equations_4_to_6(centred):
    module = HybridAttention(5, 3, centred).eval()
    for parameter in (*module.channel.parameters(), *module.spatial.parameters()):
        parameter.normal_(std=0.3)
    x, edges = torch.randn(2, 5, 6, 4), torch.randn(2, 3, 3, 2)
    steered, spatial = plain_attention(module, x[1], edges[1], scale=2 if centred else 1)
    torch.testing.assert_close(module(x, edges)[1], (steered if centred else x[1]) * spatial, atol=1e-4, rtol=1e-4)


def test_centred_attention_starts_as_the_identity():
    x = torch.randn(2, 5, 6, 4)
    assert torch.equal(HybridAttention(5, 3, centred=True)(x, torch.randn(2, 3, 6, 4)), x)
