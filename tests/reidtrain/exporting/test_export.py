import numpy as np
import onnxruntime
import pytest
from PIL import Image

from helpers import ROOT, reidtrain
from reidtrain import Embedder
from reidtrain.exporting import export
from reidtrain.exporting.graphs import Graph


@pytest.fixture(scope="module")
def graph(run, tmp_path_factory):
    file = tmp_path_factory.mktemp("export") / "model.onnx"
    reidtrain("export", "--model", run, "--out", file)
    return file


def test_the_graph_equals_the_embedder_at_any_batch_and_image_size(graph, run, people):
    session, embed = onnxruntime.InferenceSession(graph), Embedder.load(run)
    for count, size in ((1, (64, 128)), (7, (64, 128)), (2, (150, 333)), (3, (40, 90))):
        pixels = np.stack([Image.open(file).resize(size) for file in sorted(people.glob("*/c2_001.jpg"))[:count]])
        assert (session.run(None, {"images": pixels})[0] * embed(pixels)).sum(1).min() > 0.999
    assert session.run(None, {"images": pixels[:0]})[0].shape == (0, embed.model.width)
    nobody = np.zeros((1, 128, 64, 3), np.uint8)
    assert (session.run(None, {"images": nobody})[0] * embed(nobody)).sum() > 0.999
    assert list(graph.parent.iterdir()) == [graph] and bytes(ROOT) not in graph.read_bytes()

    embed.model.network.necks[0].bias.data += 5
    assert export.lowest_cosine(graph, Graph(embed)) < export.MIN_COSINE["float32"]
