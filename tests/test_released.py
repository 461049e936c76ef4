"""Files written by each released format still open, and give the answers that they gave then.

For each version there is a tiny cache, a run trained on it, that run's embeddings of the cache, and a run that was cut
off after two of its four epochs. Of version 3 there is only a run, on version 2's cache.
The FCN's weights are all zero, so that they compress.
"""

import json
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from timm.models import register_model
from timm.models.resnet import BasicBlock, _create_resnet

from helpers import contents, reidprep, reidtrain
from reidtrain import Embedder
from reidtrain.runs.folder import Run
from reidtrain.training.loop import Trainer


@register_model
def narrow_resnet(pretrained=False, **options):
    """The backbone of some of the runs, which keeps their files small."""
    shape = {"layers": (1, 1, 1, 1), "channels": (8, 8, 16, 16), "stem_type": "deep", "stem_width": 4}
    return _create_resnet("narrow_resnet", pretrained, block=BasicBlock, avg_down=True, **shape, **options)


@pytest.fixture(autouse=True, params=["version1", "version2"])
def unpacked(request, tmp_path, monkeypatch):
    for file in Path(__file__).with_name("released").glob(f"{request.param}*"):
        with tarfile.open(file) as archive:
            archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def test_the_cache_is_whole_and_the_model_repeats_its_embeddings_and_scores():
    assert "intact" in reidprep("verify", "cache.h5").stdout
    embed, images = Embedder.load("run"), contents("cache.h5")["train/images"]
    with h5py.File("embeddings.h5") as file:
        np.testing.assert_allclose(embed("cache.h5"), file["embeddings"], atol=1e-4)
        assert (embed(images) * file["embeddings"][: len(images)]).sum(1).min() > 0.999
    scores = json.loads(reidtrain("evaluate", "--model=run", "--cache=cache.h5", "--json").stdout)
    stored = json.loads(Path("run/metrics.json").read_text())
    assert {name: scores[name] for name in stored} == pytest.approx(stored, abs=0.01)


@pytest.mark.parametrize("unpacked", ["version2"], indirect=True)
def test_a_model_of_version_3_repeats_its_embeddings_and_its_run_resumes():
    with tarfile.open(Path(__file__).with_name("released") / "model3.tar.xz") as archive:
        archive.extractall()
    np.testing.assert_allclose(Embedder.load("run3")("cache.h5"), np.load("run3/embeddings.npy"), atol=1e-4)
    assert "mAP" in reidtrain("fit", "--cache=cache.h5", "--out=run3", "--resume").stdout


def test_the_embeddings_can_be_searched_and_the_old_thresholds_match_only_the_same_image(monkeypatch):
    monkeypatch.setattr("reidtrain.inference.embedder.shows_person", lambda area, _: area == 0)  # for the blank FCN
    rows = contents("cache.h5")
    Image.fromarray(rows["gallery/images"][3]).save("query.png")
    answer = reidtrain("search", "--model=run", "--gallery=embeddings.h5", "query.png", "--json", "--html=found.html")
    best, *others = json.loads(answer.stdout)["results"][0]["matches"]
    assert (best["path"], best["verdict"]) == (rows["gallery/paths"][3].decode(), "match")
    assert {match["verdict"] for match in others} == {"uncertain"} and "reidtrain calibrate" in answer.stderr


def test_the_embeddings_can_be_updated_from_their_own_cache():
    assert "Wrote 48" in reidtrain("embed", "--model=run", "cache.h5", "--out=embeddings.h5").stderr


def test_the_run_keeps_its_recipe_and_can_be_fine_tuned():
    assert Run(Path("run")).read_recipe().whiten == (Embedder.load("run").model.nuisance is not None)
    assert "mAP" in reidtrain("fit", "--cache=cache.h5", "--init=run", "--epochs=1", "--out=tuned").stdout


def test_a_run_that_was_cut_off_carries_on_from_its_weights_and_moments(monkeypatch):
    stored, log, train = load_file("cut-off/state.safetensors"), Run(Path("cut-off")).history(), Trainer.train

    def check_and_train(trainer):
        first_layer = trainer.objective.network.efem.image.net.conv1[0].weight
        assert torch.equal(first_layer, stored["weights/network.efem.image.stem.0.0.weight"])
        assert [trainer.optimiser.rule.state[p]["exp_avg"].shape for p in trainer.optimiser.parameters] == [
            stored[f"{index}/exp_avg"].shape for index in range(len(trainer.optimiser.parameters))
        ]
        train(trainer)

    monkeypatch.setattr(Trainer, "train", check_and_train)
    said = reidtrain("fit", "--cache=cache.h5", "--out=cut-off", "--resume")
    assert "Epoch 2/4" not in said.stderr and "mAP" in said.stdout
    history = Run(Path("cut-off")).history()
    assert history[:2] == log and len(history) == 4 and history[3]["loss"] < log[0]["loss"]
