import pytest

from helpers import reidprep, touch
from reidprep.fcn import training
from reidprep.fcn.loading import load_fcn
from reidprep.fcn.scenes import read_people
from reidprep.synthetic import draw_pedestrian


@pytest.fixture
def scenes(tmp_path):
    for number in range(8):
        picture, mask = draw_pedestrian(number, number)
        names = f"PNGImages/{number}.png", f"PedMasks/{number}_mask.png"
        picture.save(touch(tmp_path, names) / names[0])
        mask.point(lambda value: value > 127).save(tmp_path / names[1])
    return tmp_path


def test_every_fourth_scene_is_held_out(scenes):
    trained, scored = read_people(scenes)
    assert len(trained) == 6
    assert [person.scene.tobytes() for person in scored] == [draw_pedestrian(n, n)[0].tobytes() for n in (0, 4)]


def test_train_fcn_learns_and_reports_the_score_of_the_file_it_writes(scenes, few, monkeypatch):
    monkeypatch.setattr(training, "LABELLED_PER_BATCH", 3)
    monkeypatch.setattr(training, "MODEL_LABELLED_PER_BATCH", 1)
    monkeypatch.setattr(training, "TEACHER_BATCH", 1)
    out = scenes / "fcn.safetensors"
    options = ["--from-scratch", "--steps=30", "--unlabelled", few / "0001", "--teacher-steps=20"]
    reported = float(reidprep("train-fcn", scenes, "--out", out, *options).stdout.split()[-1])
    assert reported > 0.6
    crops = [person.crop() for person in read_people(scenes)[1]]
    assert training.mean_iou(load_fcn("compact", out), crops) == pytest.approx(reported, abs=1e-3)
