"""Saving by elapsed time, and what a GPU can do to a run, each fault simulated."""

import time

import pytest
import torch
from torch import distributed

from helpers import TINY_OPTIONS, assert_same_weights, reidtrain
from reidprep.support import precision
from reidprep.support.errors import UserError
from reidtrain.batches import loader
from reidtrain.runs.folder import Run
from reidtrain.runs.tensor_files import read_tensors
from reidtrain.training import checkpoint, loop, progress, recorder
from reidtrain.training.compiling import compile_if_possible
from reidtrain.training.processes import joined_processes

CPU = torch.device("cpu")
SHORT = ["--epochs=2", "--set=batches.per_epoch=4", "--set=save_seconds=0"]


def fit(cache, out, *options, ok=True):
    return reidtrain("fit", "--cache", cache, *TINY_OPTIONS, *SHORT, "--out", out, *options, ok=ok)


def fail_at_step(patch, number, error):
    step, calls = loop.Trainer.step, iter(range(1, 10**6))

    def failing(*arguments):
        if next(calls) == number:
            raise error
        return step(*arguments)

    patch.setattr(loop.Trainer, "step", failing)


@pytest.mark.parametrize(
    ("dtype", "changes"),
    [
        (torch.float32, ["model.backbone=test_vit", "model.drop_path=0.2", "optimiser.frozen_layers=2"]),
        (torch.float16, ["optimiser.max_gradient_norm=1"]),
    ],
    ids=str,
)
def test_a_run_cut_within_an_epoch_resumes_to_the_same_weights_and_log(cache, tmp_path, monkeypatch, dtype, changes):
    monkeypatch.setattr(precision, "training_dtype", lambda device: dtype)
    changes = [f"--set={change}" for change in changes]
    fit(cache, whole := tmp_path / "whole", *changes)
    with monkeypatch.context() as patch:
        fail_at_step(patch, 7, KeyboardInterrupt)
        fit(cache, cut := tmp_path / "cut", *changes, ok=False)
    saved = read_tensors(Run(cut).state_file, checkpoint.STATE).about
    assert (len(saved["history"]), saved["steps"], bool(saved["scaler"])) == (1, 1, dtype == torch.float16)

    fit(cache, cut, *changes, "--resume", "--set=compile=false", "--set=save_seconds=99")
    assert_same_weights(whole, cut)
    assert [row["loss"] for row in Run(cut).history()] == [row["loss"] for row in Run(whole).history()]


def test_the_state_is_saved_by_time_and_the_log_counts_the_saving(cache, tmp_path, monkeypatch):
    saves = []
    monkeypatch.setattr(recorder, "save_state", lambda *_: saves.append(time.sleep(1)))
    fit(cache, tmp_path, "--set=save_seconds=3600")
    assert len(saves) == 1 and Run(tmp_path).history()[-1]["seconds"] > 1


def test_the_forecast_comes_once_and_names_a_quick_recipe_for_a_long_run(cache, tmp_path, monkeypatch):
    said = fit(cache, tmp_path / "short").stderr
    assert said.count("will take about") == 1 and "--recipe compact" not in said
    monkeypatch.setattr(progress, "MANY_HOURS", 0)
    assert fit(cache, tmp_path / "long").stderr.count("--recipe compact") == 1


def test_running_out_of_memory_names_the_setting_to_lower(cache, tmp_path, monkeypatch):
    fail_at_step(monkeypatch, 1, torch.OutOfMemoryError("CUDA out of memory"))
    assert "--set batches.people=2" in fit(cache, tmp_path, ok=False).stderr


@pytest.mark.parametrize(("spare", "held"), [(1.9, False), (2.1, True)])
def test_rows_stay_on_the_device_only_if_a_step_leaves_room(train_split, monkeypatch, spare, held):
    monkeypatch.setattr(loader, "spare_memory", lambda device: spare * train_split.nbytes)
    rows = loader.Loader(train_split, CPU)
    rows.hold_on_device_if_room()
    assert bool(rows._resident) == held


def test_without_a_c_compiler_the_network_runs_uncompiled(monkeypatch, caplog):
    def no_compiler(graph, inputs):
        raise RuntimeError("Failed to find C compiler")

    compile = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function: compile(function, backend=no_compiler))
    compile_if_possible(module := torch.nn.Identity(), CPU)
    assert "without compiling" in caplog.text and "C compiler" in caplog.text
    assert module(torch.ones(1)) == 1


def test_a_process_that_fails_does_not_wait_for_the_others(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    for name in ("init_process_group", "get_rank", "get_world_size"):
        monkeypatch.setattr(distributed, name, lambda *_: 1)
    monkeypatch.setattr(distributed, "destroy_process_group", lambda: pytest.fail("NCCL would wait here"))
    with pytest.raises(UserError, match="the cause"), joined_processes("cpu"):
        raise UserError("the cause")


def test_resuming_says_what_it_found(cache, run_copy, tmp_path, caplog):
    typo = ["fit", "--cache", cache, "--resume", "--out", tmp_path / "typo"]
    assert "no run to resume" in reidtrain(*typo, ok=False).stderr
    assert "a new one starts" in reidtrain(*typo, *TINY_OPTIONS, *SHORT).stderr
    log = Run(run_copy).log_file
    log.write_text(log.read_text()[:-40])
    assert len(Run(run_copy).history()) == 11 and "log.csv is cut short" in caplog.text
