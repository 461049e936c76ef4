import json
import shutil
import signal

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

import reidtrain as library
from helpers import Page, assert_same_weights, kill_when, prepare, reidtrain, start
from reidprep.synthetic import draw_pedestrian
from reidtrain.adaptation.centres import Centres
from reidtrain.recipes.schema import LossRecipe
from reidtrain.runs.folder import Run
from reidtrain.runs.model_file import read_model
from reidtrain.training.objective import Outputs

CAMERAS = {"door": (1, 1, 1), "<b>yard": (1.1, 0.9, 0.68)}


def seen(person, shot, camera):
    pixels = np.asarray(draw_pedestrian(person, shot, seed=5)[0]) * CAMERAS[camera]
    return pixels.clip(0, 255).astype(np.uint8)


def site_of(folder, door, yard):
    for camera, people, shots in zip(CAMERAS, (door, yard), ((0, 3), (6, 9)), strict=True):
        for person in people:
            for shot in shots:
                (folder / camera).mkdir(parents=True, exist_ok=True)
                Image.fromarray(seen(person, shot, camera)).save(folder / camera / f"{person}-{shot}.png")
    return folder


def unlabelled(folder):
    prepare(folder, folder.with_suffix(".h5"), 'pattern="{camera}/*"')
    return folder.with_suffix(".h5")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = site_of(tmp_path_factory.mktemp("adapt") / "site", range(60), range(60))
    Image.new("RGB", (64, 128), "grey").save(folder / "door/wall.png")
    return unlabelled(folder)


@pytest.fixture(scope="module")
def adapted(run, site):
    said = reidtrain("adapt", "--model", run, "--cache", site, "--epochs=4", "--out", site.with_name("adapted"))
    assert "of 241 images show nobody" in said.stderr
    return Run(site.with_name("adapted"))


def test_other_people_of_the_site_are_found_more_often(run, site, tmp_path, monkeypatch):
    monkeypatch.setattr("reidtrain.adaptation.adapt.ENOUGH_GROUPS", 10)
    adapted = library.adapt(run, site, out=tmp_path)
    people = np.arange(100, 160)
    images = [[seen(person, shot, camera) for person in people] for shot, camera in zip((0, 3), CAMERAS, strict=True)]
    scores = []
    for model in (run, adapted):
        query, gallery = map(library.Embedder.load(model), images)
        scores.append(library.evaluate(query, gallery, people, people, [0] * 60, [1] * 60).mean_ap)
    assert scores[1] > scores[0] + 0.02


def test_a_transformer_learns_more_slowly(run, student, site, tmp_path):
    for model, slowing in ((run, 1), (student, 4)):
        adapted = library.adapt(model, site, out=tmp_path / model.name, epochs=1)
        rates = [each.read_recipe().optimiser.backbone_rate for each in (Run(model), adapted)]
        assert rates[1] == rates[0] / slowing


@pytest.mark.parametrize(("enough", "keeps_whitening"), [(61, False), (200, True)])
def test_the_whitening_is_kept_below_half_way(run, site, tmp_path, monkeypatch, enough, keeps_whitening):
    monkeypatch.setattr("reidtrain.adaptation.adapt.ENOUGH_GROUPS", enough)
    adapted = library.adapt(run, site, out=tmp_path, epochs=1)
    assert 31 <= adapted.history()[0]["groups"] <= 60
    assert torch.equal(read_model(adapted).nuisance, read_model(Run(run)).nuisance) == keeps_whitening


def test_adapting_a_second_time_does_not_lower_the_rate_again(student, site, tmp_path):
    once = library.adapt(student, site, out=tmp_path / "once", epochs=1)
    twice = library.adapt(once, site, out=tmp_path / "twice", epochs=1)
    assert twice.read_recipe().optimiser.backbone_rate == once.read_recipe().optimiser.backbone_rate


def test_the_run_has_verdicts_a_page_and_no_embeddings_of_the_site(adapted, site, people):
    assert not adapted.state_file.exists() and adapted.history()[-1]["groups"] >= 30
    page = Page(adapted.groups_file)
    assert page.is_self_contained() and "b" not in page.tags and "<b>yard and door" in page.text
    assert page.tags.count("img") > 100 and "wall.png" not in adapted.groups_file.read_text()
    answer = reidtrain(
        "search", "--model", adapted.folder, "--gallery", site.with_suffix(""), people / "0001", "--json"
    )
    found = json.loads(answer.stdout)
    assert {result["verdict"] for result in found["results"]} <= {"match", "uncertain"}
    assert all(result["threshold"] and result["find_rate"] is None for result in found["results"])
    assert "adapted to site.h5" in found["explanation"]


def test_an_image_that_was_adapted_on_matches_only_itself(adapted, site):
    folder = site.with_suffix("")
    found = library.search(library.Embedder.load(adapted), sorted(folder.glob("door/1?-0.png")), folder, top=4)
    assert {tuple(match.verdict for match in result.matches) for result in found.results} == {
        ("match", "uncertain", "uncertain", "uncertain")
    }
    assert "its own guess" in found.explanation()


def test_a_killed_run_resumes_to_the_same_weights(run, site, adapted, tmp_path):
    options = ["adapt", "--model", run, "--cache", site, "--out", tmp_path]
    process = start("reidtrain", *options, "--epochs=4", "--set=save_seconds=0")
    kill_when(process, lambda: len(Run(tmp_path).history()) >= 2, signal.SIGKILL)
    assert "Epoch 1/4" not in reidtrain(*options, "--resume").stderr
    assert_same_weights(adapted.folder, tmp_path)
    assert "already holds a run" in reidtrain(*options, ok=False).stderr
    other_model = reidtrain("adapt", "--model", adapted.folder, *options[3:], "--resume", ok=False)
    assert "model adapted" in other_model.stderr


def test_person_labels_are_never_read(run, site, adapted, tmp_path):
    labelled = shutil.copy(site, tmp_path / "site.h5")
    with h5py.File(labelled, "r+") as file:
        file["train/person_ids"][:] = np.arange(241) % 7
    assert_same_weights(adapted.folder, library.adapt(run, labelled, out=tmp_path / "run", epochs=4).folder)


@pytest.mark.parametrize(
    ("door", "yard", "cause"),
    [
        (range(40), range(40, 80), "no more than strangers"),
        (range(7), range(7), "fewer than 10"),
        (range(20), (), "two"),
    ],
)
def test_unsound_groups_give_no_model(run, tmp_path, door, yard, cause):
    cache = unlabelled(site_of(tmp_path / "site", door, yard))
    said = reidtrain("adapt", "--model", run, "--cache", cache, "--out", tmp_path / "run", ok=False).stderr
    assert cause in said and "no model was written" in said and not (tmp_path / "run").exists()


def test_fit_points_to_adapt_and_adapt_keeps_the_network(run, site):
    assert "reidtrain adapt --model" in reidtrain("fit", "--cache", site, ok=False).stderr
    said = reidtrain("adapt", "--model", run, "--cache", site, "--set=model.irem=false", ok=False).stderr
    assert "cannot change the setting 'model'" in said


def test_an_image_competes_only_with_groups_that_share_a_camera():
    vectors = F.normalize(torch.randn(6, 8))
    term = Centres(LossRecipe(smoothing=0), [8], groups=5, cameras=4, memory=vectors)
    term.hold(0, np.array([0, 0, 1, 1, 2, 2]), vectors.numpy(), np.array([0, 1, 1, 2, 2, 3]))
    feature = torch.randn(1, 8)
    rivals = F.normalize(torch.stack([vectors[:2].sum(0), vectors[2:4].sum(0)]))
    scores = 16 * (F.normalize(feature) @ rivals.T - torch.tensor([0.2, 0]))
    labels = torch.tensor([0])
    torch.testing.assert_close(term(Outputs(None, None, [feature], [feature]), labels), F.cross_entropy(scores, labels))
