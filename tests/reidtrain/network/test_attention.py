import itertools

import pytest
import torch

from reidtrain.network.attention import HybridAttention


def plain_attention(module, x, edges, scale, slope):
    """Equations 4 to 6 for one image. Batch norms in their initial state change nothing."""
    maps = [*x, *edges]
    pooled = torch.stack([m.mean() for m in maps] + [m.max() for m in maps])
    channel = scale * torch.sigmoid(slope * (module.channel.weight @ pooled + module.channel.bias))
    steered = torch.stack([gate * m for gate, m in zip(channel, x, strict=True)])
    spatial = torch.zeros(x.shape[1:]) + module.spatial.bias
    cells = list(itertools.product(*map(range, x.shape[1:])))
    for (i, j), (k, m) in itertools.product(cells, cells):
        if abs(k - i) <= 3 and abs(m - j) <= 3:
            weights = module.spatial.weight[0, :, k - i + 3, m - j + 3]
            spatial[i, j] += weights[0] * steered[:, k, m].mean() + weights[1] * steered[:, k, m].max()
    return steered, scale * torch.sigmoid(spatial)


@pytest.mark.parametrize(("form", "scale", "slope"), [("paper", 1, 1), ("centred", 2, 1), ("gentle", 2, 0.1)])
@torch.no_grad()
def test_equations_4_to_6(form, scale, slope):
    module = HybridAttention(5, 3, form).eval()
    for parameter in (*module.channel.parameters(), *module.spatial.parameters()):
        parameter.normal_(std=0.3)
    x, edges = torch.randn(2, 5, 6, 4), torch.randn(2, 3, 3, 2)
    steered, spatial = plain_attention(module, x[1], edges[1], scale, slope)
    expected = (steered if form == "centred" else x[1]) * spatial
    torch.testing.assert_close(module(x, edges)[1], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("form", ["centred", "gentle"])
def test_attention_starts_as_the_identity(form):
    x = torch.randn(2, 5, 6, 4)
    assert torch.equal(HybridAttention(5, 3, form)(x, torch.randn(2, 3, 6, 4)), x)


@pytest.mark.parametrize(("form", "stopped"), [("gentle", True), ("paper", False)])
def test_gentle_gates_send_no_gradient_back_into_the_features(form, stopped):
    module = HybridAttention(5, 3, form).eval()
    for parameter in (*module.channel.parameters(), *module.spatial.parameters()):
        parameter.data.normal_(std=0.3)
    x, edges = torch.rand(2, 5, 6, 4).add(1).requires_grad_(), torch.randn(2, 3, 3, 2, requires_grad=True)
    gated = module(x, edges)
    gated.sum().backward()
    assert torch.allclose(x.grad, gated / x, atol=1e-5) == stopped and edges.grad.any()
