import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import reidtrain as library
from helpers import TINY_FAST, Page, assert_same_weights, prepare, reidtrain
from reidprep.cache.reader import Cache
from reidtrain.batches.batch import Batch
from reidtrain.inference.model import Model
from reidtrain.network.inputs import as_stored
from reidtrain.recipes import load_recipe
from reidtrain.runs.folder import Run
from reidtrain.training.loop import Trainer
from reidtrain.training.objective import Outputs
from reidtrain.training.teacher import teach


def test_the_student_draws_nearer_to_its_teacher(student):
    history = Run(student).history()
    assert history[-1]["teacher"] < 0.8 * history[0]["teacher"]


def term_of(teacher, caches, *changes):
    recipe = load_recipe("compact", [f"teacher={teacher}", *changes])
    return teach(SimpleNamespace(widths=[6]), recipe, caches, torch.device("cpu"))


def assert_holds_to(expected, term, inputs, rows):
    features = torch.randn(len(rows), 6)
    cosines = (F.normalize(term.project(F.normalize(features))) * torch.from_numpy(expected)).sum(1)
    value = term(Outputs(inputs, rows, [features], [features]), torch.zeros(len(rows)))
    assert value.item() == pytest.approx(1 - cosines.mean().item(), abs=1e-3)


def test_each_image_is_held_to_the_teachers_vector_of_its_own_row(run, cache):
    with Cache(cache) as opened:
        term = term_of(run, [opened, opened], "loss.live_teacher=false")
        rows = torch.tensor([5, 0, len(opened.train) + 3])
        expected = library.Embedder.load(run)(opened.train.rows([5, 0, 3]).images)
    assert_holds_to(expected, term, None, rows)


def test_a_live_teacher_answers_for_the_image_that_the_student_sees_and_learns_nothing(run, cache):
    with Cache(cache) as opened:
        term = term_of(run, [opened], "loss.live_teacher=true").train()
        seen = opened.train.rows([5, 0, 3])
    inputs = as_stored(Batch(*map(torch.from_numpy, seen)))
    for _ in range(2):
        assert_holds_to(library.Embedder.load(run)(seen.images), term, inputs, rows=torch.tensor([1, 1, 1]))
    assert term.state_dict().keys() == {"project.weight", "project.bias"}


def test_a_smaller_student_starts_from_the_blocks_of_the_same_transformer(student, cache, tmp_path):
    changes = ["model.stages=2", "model.size=[48,32]", "model.precision=float32", "optimiser.backbone_rate=0"]
    options = [*TINY_FAST, *(f"--set={change}" for change in changes), "--epochs=1"]
    reidtrain("fit", "--cache", cache, *options, "--teacher", student, "--out", tmp_path)
    ours, theirs = (Model(run).network.backbone.net.blocks for run in (tmp_path, student))
    assert len(ours) < len(theirs)
    torch.testing.assert_close(ours.state_dict(), theirs[: len(ours)].state_dict())


def test_a_taught_run_resumes_to_the_same_weights(run, student, cache, tmp_path, monkeypatch):
    epoch = Trainer.epoch
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Trainer, "epoch", lambda trainer, number: epoch(trainer, number) if number < 3 else 1 / 0)
        library.fit(cache, Run(student).recipe_file, out=tmp_path, save_seconds=0)
    assert_same_weights(student, library.fit(cache, out=tmp_path, resume=True).folder)


def test_a_student_has_seen_what_its_teacher_saw_and_is_tuned_without_it(run, few, tmp_path):
    prepare(few, cache := few.with_suffix(".h5"))
    teacher = shutil.copytree(run, tmp_path / "teacher")
    reidtrain("fit", "--cache", cache, *TINY_FAST, "--epochs=1", "--teacher", teacher, "--out", tmp_path / "student")
    assert np.isin(Model(run).seen.trained_on, Model(tmp_path / "student").seen.trained_on).all()
    shutil.rmtree(teacher)
    tuned = library.fit(cache, init=tmp_path / "student", out=tmp_path / "tuned")
    assert "teacher" not in tuned.history()[0]
    said = reidtrain("fit", "--cache", cache, *TINY_FAST, "--teacher", teacher, "--out", tmp_path / "no", ok=False)
    assert str(teacher) in said.stderr and not (tmp_path / "no").exists()


def test_a_student_reports_on_a_cache_with_other_masks(student, people, tmp_path):
    prepare(people, tmp_path / "other.h5", "test_share=0.4", "parts=3")
    reidtrain("report", "--model", student, "--cache", tmp_path / "other.h5", "--out", tmp_path / "report.html")
    assert f"{Run(student).metrics['mAP']:.1%}" in Page(tmp_path / "report.html").text
