"""Each graph is fed as its tracker's documentation says, here with Pillow."""

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from helpers import ROOT, reidtrain
from reidprep.synthetic import draw_pedestrian
from reidtrain import Embedder

BOXES = np.array([[30, 20, 100, 195], [200, 40, 265, 200], [330, 10, 410, 210]])


@pytest.fixture(scope="module")
def frame():
    picture = Image.new("RGB", (440, 240), "grey")
    for person, (x1, y1, x2, y2) in enumerate(BOXES.tolist()):
        picture.paste(draw_pedestrian(person, 0)[0].resize((x2 - x1, y2 - y1)), (x1, y1))
    return picture


def crops(frame, boxes, size):
    resized = [frame.crop(box).resize(size[::-1], Image.Resampling.BILINEAR) for box in boxes.tolist()]
    return np.stack(resized).transpose(0, 3, 1, 2) / 255


def as_boxmot_does(frame, size):
    mean, std = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (crops(frame, BOXES, size) - mean) / std


def as_ultralytics_does(frame, size):
    margins = 0.01 * (BOXES[:, 2:] - BOXES[:, :2]) + 5
    return crops(frame, BOXES + np.hstack([-margins, margins]), size)


@pytest.mark.parametrize(
    ("tracker", "feed", "size"),
    [("boxmot", as_boxmot_does, [256, 128]), ("ultralytics", as_ultralytics_does, [224, 224])],
)
def test_a_tracker_gets_the_embedders_vectors(student, frame, tmp_path, tracker, feed, size):
    file = tmp_path / "model.onnx"
    said = reidtrain("export", "--model", student, "--for", tracker, "--out", file).stderr
    assert ("8.4.255" in said) == (tracker == "ultralytics")
    session = onnxruntime.InferenceSession(file)
    assert session.get_inputs()[0].shape[1:] == [3, *size]
    images = feed(frame, size).astype(np.float32)
    (vectors,) = session.run(None, {"images": images})
    assert (vectors * Embedder.load(student).boxes(frame, BOXES)).sum(1).min() > 0.98
    assert session.run(None, {"images": images[:1]})[0] @ vectors[0] > 0.995
    assert session.run(None, {"images": images[:0]})[0].shape == (0, vectors.shape[1])
    in_8_bits = [node for node in onnx.load(file).graph.node if node.op_type == "MatMulInteger"]
    assert len(in_8_bits) == 4 * len(Embedder.load(student).model.network.backbone.net.blocks)
    assert bytes(ROOT) not in file.read_bytes()


def test_what_would_go_wrong_is_refused(run, tmp_path):
    said = reidtrain("export", "--model", run, "--for=boxmot", "--out", tmp_path / "verified.onnx", ok=False).stderr
    assert "'veri'" in said
    said = reidtrain("export", "--model", run, "--precision=int8", "--out", tmp_path / "small.onnx", ok=False).stderr
    assert "transformer" in said and not list(tmp_path.iterdir())
