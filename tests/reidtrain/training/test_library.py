"""The trainer from Python, with other people's parts, several caches and validation."""

import json
import logging

import nbformat
import numpy as np
import onnxruntime
import pytest
import torch
from nbclient import NotebookClient
from PIL import Image
from pytorch_metric_learning.losses import ArcFaceLoss, CircleLoss
from torch import nn

import helpers
import reidtrain
from helpers import TINY, TINY_OPTIONS, Page, assert_same_weights, prepare
from reidprep.cache.reader import Cache
from reidprep.support.validation import assign
from reidprep.synthetic import write_pedestrians
from reidtrain.batches.joined import JoinedRows
from reidtrain.retrieval.intervals import paired_interval
from reidtrain.training.loop import Trainer
from reidtrain.training.rows import LabelledRows

SETTINGS = assign({}, TINY)


class Colours(nn.Module):
    """The mean colour of each quarter of the person, projected twice."""

    def __init__(self, width=8):
        super().__init__()
        self.heads = nn.ModuleList(nn.Linear(12, width) for _ in range(2))

    def forward(self, batch):
        colours = nn.functional.avg_pool2d(batch.images * batch.masks, (16, 32)).view(-1, 12)
        return [head(colours) for head in self.heads]


def fit_own(cache, out, **options):
    torch.manual_seed(0)
    losses = {"circle": CircleLoss(), "arc": ArcFaceLoss(num_classes=12, embedding_size=16)}
    settings = {"epochs": 3, "save_seconds": 0, "model": {"size": [64, 32]}, "batches": {"people": 4}}
    return reidtrain.fit(cache, "compact", out=out, network=Colours(), losses=losses, **settings, **options), losses


def test_a_run_with_its_own_network_and_losses_resumes_evaluates_embeds_and_exports(
    cache, people, tmp_path, monkeypatch
):
    run, losses = fit_own(cache, tmp_path / "whole")
    last = run.history()[-1]
    assert last["loss"] == pytest.approx(sum(last[name] for name in ("identity", "triplet", "circle", "arc")))
    torch.manual_seed(0)
    assert not torch.equal(*losses["arc"].parameters(), *ArcFaceLoss(num_classes=12, embedding_size=16).parameters())

    epoch = Trainer.epoch
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Trainer, "epoch", lambda self, number: 1 / (2 - number) and epoch(self, number))
        fit_own(cache, tmp_path / "cut")
    with pytest.raises(reidtrain.UserError, match="passed from Python: Colours in the run"):
        reidtrain.fit(cache, out=tmp_path / "cut", resume=True)
    assert_same_weights(run.folder, fit_own(cache, tmp_path / "cut", resume=True)[0].folder)

    with pytest.raises(reidtrain.UserError, match="pass that network again"):
        reidtrain.Embedder.load(run)
    with pytest.raises(reidtrain.UserError, match=r"size mismatch for module\.heads"):
        reidtrain.Embedder.load(run, network=Colours(9))
    embed = reidtrain.Embedder.load(run, network=Colours())
    assert reidtrain.compare(embed, cache).as_json() == run.metrics
    assert b"Colours" not in run.model_file.read_bytes()
    reidtrain.export(embed, tmp_path / "own.onnx")
    pixels = np.asarray(Image.open(people / "0001/c1_000.jpg"))[None]
    (exported,) = onnxruntime.InferenceSession(tmp_path / "own.onnx").run(None, {"images": pixels})
    assert exported[0] @ embed(pixels)[0] > 0.999
    (result,) = reidtrain.search(embed, pixels, gallery=people, top=2).results
    assert (result.query, result.matches[0].path) == ("image 0", str(people / "0001/c1_000.jpg"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"network": nn.Conv2d(3, 3, 1)}, "must take one batch"),
        ({"network": Colours}, "instance of torch.nn.Module"),
        ({"losses": {"epoch": CircleLoss()}}, "cannot be named"),
        ({"losses": {"each": lambda embeddings, labels: embeddings.sum(1)}}, "one number"),
        ({"losses": [CircleLoss()]}, "dict of names"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"validation_share": 0.05}, "would hold out 1 of 12"),
    ],
)
def test_mistakes_are_user_errors(cache, tmp_path, arguments, message):
    with pytest.raises(reidtrain.UserError, match=message):
        reidtrain.fit(cache, "compact", out=tmp_path, **SETTINGS, **arguments)


@pytest.fixture(scope="module")
def other_cache(tmp_path_factory):
    """Other people under the same labels, stored at another size."""
    write_pedestrians(folder := tmp_path_factory.mktemp("other") / "people", 10, 3, seed=1)
    prepare(folder, folder.with_suffix(".h5"), "storage_size=[64,32]")
    return folder.with_suffix(".h5")


def test_several_caches_train_together_with_validation_and_are_each_scored(cache, other_cache, tmp_path):
    options = [
        "--cache",
        cache,
        "--cache",
        other_cache,
        "--epochs=2",
        "--set=validation_share=0.2",
        "--out",
        tmp_path / "r",
    ]
    said = helpers.reidtrain("fit", *TINY_OPTIONS, *options)
    assert "of 15 people" in said.stderr and said.stdout.count("Rank-1 ") == 2
    run = reidtrain.Run(tmp_path / "r")
    assert run.metrics["caches"][str(other_cache)] == reidtrain.compare(run, other_cache).as_json()
    assert all(0 < row["validation_mAP"] <= 1 for row in run.history())
    helpers.reidtrain("report", "--model", run.folder, "--cache", cache, "--out", tmp_path / "r.html")
    assert "held out" in Page(tmp_path / "r.html").text


def test_joined_rows_keep_people_apart_and_validation_people_are_never_trained_on(cache, other_cache):
    with Cache(cache) as first, Cache(other_cache) as second:
        source = JoinedRows([first, second])
        assert not set(source.people[:72]) & set(source.people[72:])
        rows = source.rows([72 + 5, 5])
        np.testing.assert_array_equal(rows.masks, [second.train.rows([5]).masks[0], first.train.rows([5]).masks[0]])
        np.testing.assert_array_equal(rows.images[1], first.train.rows([5]).images[0])
        labelled = LabelledRows(source, validation_share=0.2)
        trained = set(source.people[labelled.labels(0) >= 0])
        assert len(trained) == 15 and not trained & set(source.people[labelled._validation])
        with pytest.raises(reidtrain.UserError, match="shares 72 training images"):
            JoinedRows([first, second, first])


def test_evaluate_gives_one_table_of_every_pair(run, run_copy, cache, other_cache):
    arguments = ["evaluate", "--model", run, "--model", run_copy, "--cache", cache, "--cache", other_cache]
    answer = json.loads(helpers.reidtrain(*arguments, "--json").stdout)
    assert answer["scores"][0] == {"model": str(run), "cache": str(cache), **reidtrain.Run(run).metrics}
    assert [(each["difference"], each["is_clear"]) for each in answer["differences"]] == [(0, False)] * 4
    assert helpers.reidtrain(*arguments).stdout.count("cannot tell them apart") == 4


def test_a_paired_interval_sees_a_small_steady_gain_and_seldom_one_that_is_not_there():
    rng, people = np.random.default_rng(0), np.arange(60).repeat(3)
    assert paired_interval(rng.normal(0.02, 0.03, 180), people)[0] > 0
    ends = np.array([paired_interval(rng.normal(0, 0.1, 60).repeat(3), people) for _ in range(100)])
    assert ((ends[:, 0] > 0) | (ends[:, 1] < 0)).mean() <= 0.07


def test_the_host_keeps_its_seed_and_can_silence_progress(cache, tmp_path, caplog, capfd):
    expected = torch.rand(1)
    torch.manual_seed(0)
    with caplog.at_level(logging.WARNING, "reidtrain"):
        reidtrain.fit(cache, "compact", out=tmp_path, epochs=1, **SETTINGS)
    assert torch.rand(1) == expected
    assert "Epoch" not in caplog.text and capfd.readouterr() == ("", "")


def test_it_works_in_a_jupyter_kernel(few, tmp_path):
    cells = [
        "import reidprep, reidtrain",
        f"cache = reidprep.prepare({str(few)!r}, 'c.h5', test_share=0.5)",
        f"run = reidtrain.fit(cache, 'compact', epochs=1, **{SETTINGS})",
        f"print(reidtrain.search(reidtrain.Embedder.load(run), {str(few / '0001')!r}, gallery={str(few)!r}))",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    client = NotebookClient(notebook, timeout=280, resources={"metadata": {"path": tmp_path}})
    client.execute()
    said = ["".join(output.get("text", "") for output in cell.outputs) for cell in notebook.cells]
    assert "Wrote" in said[1] and "Epoch 1/1" in said[2] and said[3].count("similarity") == 3
