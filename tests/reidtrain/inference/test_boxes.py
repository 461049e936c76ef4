import numpy as np
import pytest
import torch
from PIL import Image

from reidprep.synthetic import draw_pedestrian
from reidtrain import Embedder, UserError
from reidtrain.inference.boxes import crops_of

BOXES = [[10, 20, 74, 148], [200, 40, 264, 168]]


@pytest.fixture(scope="module")
def embed(run):
    return Embedder.load(run)


@pytest.fixture(scope="module")
def frame():
    picture = Image.new("RGB", (320, 240), "grey")
    for person, box in enumerate(BOXES):
        picture.paste(draw_pedestrian(person, 0)[0], box)
    return np.asarray(picture)


def test_each_box_has_its_own_row_whatever_the_others_are(embed, frame):
    first, second, edge = embed([draw_pedestrian(0, 0)[0], draw_pedestrian(1, 0)[0], frame[:100, 230:]])
    boxes = [
        ([400, 0, 500, 100], 0 * first),
        ([74, 148, 10, 20], first),
        ([50, 50, 50, 90], 0 * first),
        ([230, -30, 1e30, 100], edge),
        ([np.nan, 0, 50, 100], 0 * first),
        ([-90, -90, -10, -10], 0 * first),
        ([199.6, 40.4, 264.2, 167.8], second),
    ]
    vectors = embed.boxes(frame, [box for box, _ in boxes])
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, [vector for _, vector in boxes], atol=1e-5)


def test_frames_and_boxes_come_as_detectors_and_cameras_give_them(embed, frame, tmp_path):
    expected = embed.boxes(frame, BOXES)
    Image.fromarray(frame).save(tmp_path / "frame.png")
    with_scores = torch.tensor([[*box, 0.9, 0] for box in BOXES], requires_grad=True)
    for vectors in (
        embed.boxes(frame[..., ::-1], with_scores, bgr=True),
        embed.boxes(tmp_path / "frame.png", np.array(BOXES, np.uint16)),
        embed.boxes(Image.fromarray(frame), torch.tensor(BOXES).half()),
        np.concatenate([embed.boxes(frame, box) for box in BOXES]),
    ):
        np.testing.assert_allclose(vectors, expected, atol=1e-5)
    for none in ([], np.empty((0, 4)), torch.empty(0, 6)):
        assert embed.boxes(frame, none).shape == (0, embed.model.width)


@pytest.mark.parametrize("boxes", [None, "boxes", [[1, 2, 3]], [[1, 2, 3, 4], [5]], [[0.1, 0.1, 0.5, 0.9]], [BOXES]])
def test_what_is_not_boxes_is_refused(embed, frame, boxes):
    with pytest.raises(UserError, match="x1, y1, x2 and y2, in pixels"):
        embed.boxes(frame, boxes)


def test_a_crop_holds_just_the_pixels_whose_centres_are_in_the_box():
    frame = np.arange(30 * 40).reshape(30, 40)
    ys, xs = np.indices(frame.shape) + 0.5
    boxes = np.random.default_rng(0).uniform(-20, 60, (300, 4))
    for (x1, y1, x2, y2), crop in zip(boxes, crops_of(frame, boxes), strict=True):
        inside = ((xs - x1) * (xs - x2) < 0) & ((ys - y1) * (ys - y2) < 0)
        assert ([] if crop is None else crop.ravel().tolist()) == frame[inside].tolist()
