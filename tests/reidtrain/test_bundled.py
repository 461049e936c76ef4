"""The model that comes with the package. `make bundled` trains it, and records its answers."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest

import reidtrain as library
from helpers import ROOT, prepare, reidtrain
from record_bundled import ANSWERS
from reidprep.synthetic import write_pedestrians
from reidtrain.recipes import load_recipe
from reidtrain.runs.folder import BUNDLED, Run

ONE_STEP = ["--epochs=1", "--set=batches.per_epoch=1", "--set=batches.people=2", "--set=whiten=false"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """No test here may change the package."""
    monkeypatch.chdir(tmp_path)
    before = {file.name: file.stat().st_mtime_ns for file in BUNDLED.iterdir()}
    yield
    assert {file.name: file.stat().st_mtime_ns for file in BUNDLED.iterdir()} == before


@pytest.fixture(scope="module")
def embed():
    return library.Embedder.load("bundled")


@pytest.fixture(scope="module")
def answers():
    return np.load(ANSWERS)


@pytest.fixture
def small_cache(few):
    prepare(few, few.with_suffix(".h5"), "test_share=0.5")
    return few.with_suffix(".h5")


def test_it_gives_the_answers_that_it_gave_when_it_was_trained(embed, answers):
    np.testing.assert_allclose(embed(list(answers["pixels"])), answers["vectors"], atol=1e-4)


def test_it_is_small_and_is_what_its_card_and_its_command_say(embed):
    assert sum(file.stat().st_size for file in BUNDLED.iterdir()) <= 25e6
    assert embed.model.provenance["dataset"] == "market" and len(embed.model.seen.trained_on) <= 12_936
    recipe = Run(BUNDLED).read_recipe()
    assert recipe == load_recipe("fast", [f"epochs={recipe.epochs}"])
    assert f"--recipe fast --epochs {recipe.epochs} " in (ROOT / "Makefile").read_text()
    scores = Run(BUNDLED).metrics
    assert f"{100 * scores['rank1']:.1f} / {100 * scores['mAP']:.1f}" in (BUNDLED / "MODEL_CARD.md").read_text()


def test_a_search_finds_most_people_on_another_camera_and_is_calibrated(tmp_path):
    write_pedestrians(tmp_path / "photos", 12, 2)
    queries = [shutil.move(file, f"{file.parent.name}.jpg") for file in sorted(tmp_path.glob("photos/*/c1_*"))]
    found = json.loads(reidtrain("search", "--model=bundled", "--gallery=photos", *queries, "--json").stdout)
    assert found["false_match_rate"] == 0.05
    right = [f"/{result['query'][:4]}/" in result["matches"][0]["path"] for result in found["results"]]
    assert sum(right) >= 9


def test_its_graph_gives_nearly_the_same_answers(embed, answers):
    library.export(embed, "bundled.onnx")
    (vectors,) = onnxruntime.InferenceSession("bundled.onnx").run(None, {"images": answers["pixels"]})
    assert (vectors * answers["vectors"]).sum(1).min() > 0.98


def test_fine_tuning_starts_from_it(small_cache):
    reidtrain("fit", "--cache", small_cache, "--init=bundled", *ONE_STEP, "--out=tuned")
    compared = library.compare(["bundled", "tuned"], small_cache)
    assert compared.metrics["bundled", str(small_cache)].mean_ap == Run("tuned").metrics["before"]["mAP"]
    assert library.Embedder.load("tuned").model.recipe.size == Run(BUNDLED).read_recipe().model.size


def test_adapting_starts_from_it(tmp_path, answers):
    write_pedestrians(tmp_path / "site", 30, 2)
    prepare(tmp_path / "site", tmp_path / "site.h5", 'pattern="*/{camera}_*"')
    reidtrain("adapt", "--model=bundled", "--cache=site.h5", *ONE_STEP, "--out=adapted")
    cosines = (library.Embedder.load("adapted")(list(answers["pixels"])) * answers["vectors"]).sum(1)
    assert 0.8 < cosines.min() < 1 and Run("adapted").calibration_file.exists()


def test_it_is_neither_calibrated_nor_trained_in_place(small_cache):
    refused = reidtrain("calibrate", "--model=bundled", "--cache", small_cache, ok=False)
    assert "calibrate the copy" in refused.stderr
    refused = reidtrain("fit", "--cache", small_cache, "--init=bundled", "--out=bundled", ok=False)
    assert "Choose another --out" in refused.stderr


def test_a_run_of_your_own_that_is_called_bundled_comes_first(run):
    shutil.copytree(run, "bundled")
    assert library.Embedder.load("bundled").model.fingerprint == library.Embedder.load(run).model.fingerprint
