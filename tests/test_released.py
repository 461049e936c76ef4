"""Files written by each released format still open, and give the answers that they gave then.

An archive holds a tiny cache, a run trained on it, and that run's embeddings of the cache. Its FCN's weights are
all zero, so that they compress.
"""

import json
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from helpers import contents, reidprep, reidtrain
from reidtrain import Embedder
from reidtrain.runs import Run


@pytest.fixture(autouse=True, params=sorted(Path(__file__).with_name("released").iterdir()), ids=lambda p: p.name)
def unpacked(request, tmp_path, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def test_the_cache_is_whole_and_the_model_repeats_its_embeddings_and_scores():
    assert "intact" in reidprep("verify", "cache.h5").stdout
    embed, images = Embedder.load("run"), contents("cache.h5")["train/images"]
    with h5py.File("embeddings.h5") as file:
        np.testing.assert_allclose(embed("cache.h5"), file["embeddings"], atol=1e-4)
        assert (embed(images) * file["embeddings"][: len(images)]).sum(1).min() > 0.999
    scores = json.loads(reidtrain("evaluate", "--model=run", "--cache=cache.h5", "--json").stdout)
    assert scores == pytest.approx(json.loads(Path("run/metrics.json").read_text()), abs=0.01)


def test_the_embeddings_can_be_searched_with_the_stored_thresholds():
    rows = contents("cache.h5")
    Image.fromarray(rows["gallery/images"][3]).save("query.png")
    found = json.loads(reidtrain("search", "--model=run", "--gallery=embeddings.h5", "query.png", "--json").stdout)
    best = found["results"][0]["matches"][0]
    assert (best["path"], best["verdict"]) == (rows["gallery/paths"][3].decode(), "match")


def test_the_run_keeps_its_recipe_and_can_be_fine_tuned():
    assert Run(Path("run")).read_recipe().whiten == (Embedder.load("run").model.nuisance is not None)
    assert "mAP" in reidtrain("fit", "--cache=cache.h5", "--init=run", "--epochs=1", "--out=tuned").stdout
