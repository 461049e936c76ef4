import json
import signal

import pytest
import torch
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode

from helpers import (
    TINY_OPTIONS,
    assert_same_weights,
    draw,
    finish,
    kill_when,
    objective_of,
    prepare,
    random_inputs,
    reidtrain,
    start,
    tiny_recipe,
)
from reidprep.cache.reader import Cache
from reidprep.support.files import locked
from reidprep.support.precision import mixed_precision
from reidtrain import Embedder
from reidtrain.batches.joined import JoinedRows
from reidtrain.network.inputs import to_inputs
from reidtrain.retrieval import whitening
from reidtrain.runs.folder import Run
from reidtrain.training.loop import Trainer
from reidtrain.training.processes import Processes
from reidtrain.training.recorder import MIN_SPREAD
from reidtrain.training.rows import LabelledRows


def fit(cache, *options, ok=True):
    return reidtrain("fit", "--cache", cache, *TINY_OPTIONS, *options, ok=ok)


def test_training_learns_and_evaluate_repeats_its_scores(run, cache):
    history, scores = Run(run).history(), json.loads((run / "metrics.json").read_text())
    assert len(history) == 12 and history[-1]["loss"] < 0.9 * history[0]["loss"]
    assert 0 < history[0]["data_wait"] < 1
    assert scores["mAP"] > 0.5  # chance is about 0.2
    assert json.loads(reidtrain("evaluate", "--model", run, "--cache", cache, "--json").stdout) == scores
    assert list(run.glob("tensorboard/events*"))


def test_whitening_changes_the_embeddings_and_not_the_network(cache, tmp_path):
    for whiten in ("true", "false"):
        fit(cache, "--epochs=1", f"--set=whiten={whiten}", "--out", tmp_path / whiten)
    whitened, plain = (Embedder.load(tmp_path / name) for name in ("true", "false"))
    expected = whitening.whiten(torch.from_numpy(plain(cache)), whitened.model.nuisance)
    torch.testing.assert_close(torch.from_numpy(whitened(cache)), expected, atol=1e-5, rtol=0)
    assert abs(whitened(cache) - plain(cache)).max() > 1e-3


def test_a_killed_run_resumes_to_the_same_weights(run, cache, tmp_path):
    process = start(
        "reidtrain", "fit", "--cache", cache, *TINY_OPTIONS, "--epochs=12", "--set=save_seconds=0", "--out", tmp_path
    )
    kill_when(process, lambda: len(Run(tmp_path).history()) >= 2, signal.SIGKILL)
    assert "--resume" in reidtrain("evaluate", "--model", tmp_path, "--cache", cache, ok=False).stderr
    assert "Epoch 1/12" not in reidtrain("fit", "--cache", cache, "--out", tmp_path, "--resume").stderr
    assert_same_weights(run, tmp_path)


def test_resuming_names_what_differs(run_copy, cache, few):
    assert "epochs: 12 in the run, 13 now" in fit(cache, "--epochs=13", "--out", run_copy, "--resume", ok=False).stderr
    prepare(few, other := few.with_suffix(".h5"))
    assert "cache contents" in fit(other, "--epochs=12", "--out", run_copy, "--resume", ok=False).stderr


def test_a_run_is_never_overwritten(cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        fit(cache, "--epochs=1")
    assert sorted(path.name for path in tmp_path.glob("runs/*")) == ["people", "people-2"]
    assert "already holds a run" in fit(cache, "--out", "runs/people", ok=False).stderr
    assert "is not a run" in fit(cache, "--out", "runs", "--resume", ok=False).stderr
    with locked(tmp_path / "runs/people-2/run"):
        assert "Another process is training in runs/people-2" in fit(cache, "--resume", ok=False).stderr


@pytest.mark.parametrize(("value", "cause"), [(torch.nan, "not finite"), (0, "collapsed")])
def test_a_broken_run_stops_and_keeps_the_last_good_state(cache, tmp_path, monkeypatch, value, cause):
    epoch = Trainer.epoch

    def sabotaged(self, number):
        for parameter in self.objective.parameters() if number == 2 else ():
            parameter.data.fill_(value)
        return epoch(self, number)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "epoch", sabotaged)
        assert cause in fit(cache, "--epochs=3", "--set=save_seconds=0", "--out", tmp_path, ok=False).stderr
    assert len(Run(tmp_path).history()) == 2
    assert "Epoch 3/3" in fit(cache, "--epochs=3", "--out", tmp_path, "--resume").stderr


def test_dropout_does_not_hide_a_collapse():
    recipe = tiny_recipe(name="paper")
    objective = objective_of(recipe)
    objective.network.fuse.norm.weight.data.zero_()
    objective.network.fuse.norm.bias.data.fill_(1)
    assert objective(random_inputs(), torch.tensor([0, 0, 1, 1]), torch.arange(4))[1][-1] < MIN_SPREAD


def test_one_collapsed_head_among_seven_is_caught():
    recipe = tiny_recipe()
    objective = objective_of(recipe)
    objective.network.local.heads[2][1].weight.data.zero_()
    assert objective(random_inputs(), torch.tensor([0, 0, 1, 1]), torch.arange(4))[1][-1] < MIN_SPREAD


def test_fine_tuning_on_other_people_without_cameras_and_a_tiny_gallery(run, tmp_path):
    names = [f"train/{person}/{n}.jpg" for person, count in (("1", 1), ("5", 4), ("122", 9)) for n in range(count)]
    source = draw(tmp_path / "new", [*names, "query/al/0.jpg", "gallery/al/0.jpg", "gallery/bo/0.jpg"])
    prepare(source, cache := tmp_path / "new.h5")
    frozen = ["--set=optimiser.backbone_rate=0", "--epochs=1"]
    result = reidtrain("fit", "--cache", cache, "--init", run, *frozen, "--out", tmp_path / "tuned")
    assert "only the query image itself" in result.stderr
    assert "before tuning" in result.stdout and "after tuning" in result.stdout
    untuned = json.loads(reidtrain("evaluate", "--model", run, "--cache", cache, "--json").stdout)
    assert Run(tmp_path / "tuned").metrics["before"] == untuned
    query, *gallery = Embedder.load(tmp_path / "tuned")([source / "query", source / "gallery"])
    right, wrong = (query @ vector for vector in gallery)
    assert json.loads((tmp_path / "tuned/metrics.json").read_text())["mAP"] == (1 if right > wrong else 0.5)
    before, after = (load_file(r / "model.safetensors")["efem.image.net.bn1.weight"] for r in (run, tmp_path / "tuned"))
    assert torch.equal(before, after)
    changed = ["--set=model.width=9", "--out", tmp_path / "no"]
    assert "width: 32" in reidtrain("fit", "--cache", cache, "--init", run, *changed, ok=False).stderr
    assert not (tmp_path / "no").exists()


RECORD_WEIGHTS = """
import os, torch
from reidtrain.cli import main
from reidtrain.training.loop import Trainer

train = Trainer.train
def train_and_record(self):
    train(self)
    torch.save([p.data for p in self.objective.parameters()], f"rank{os.environ['RANK']}.pt")
Trainer.train = train_and_record
main()
"""


def test_two_ranks_agree_write_once_evaluate_as_one_and_resume(cache, tmp_path):
    (tmp_path / "record.py").write_text(RECORD_WEIGHTS)

    def torchrun(*arguments):
        options = ["fit", "--cache", cache, *TINY_OPTIONS, "--epochs=8", "--set=save_seconds=0"]
        launcher = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
        return start(*launcher, *arguments[:1], *options, *arguments[1:], cwd=tmp_path)

    output = finish(torchrun("record.py"))
    (whole,) = tmp_path.glob("runs/*")
    assert output.count("Epoch 8/8") == output.count("Rank-1 ") == 1
    torch.testing.assert_close(*(torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1)), atol=0, rtol=0)
    alone = reidtrain("evaluate", "--model", whole, "--cache", cache, "--json").stdout
    assert json.loads(alone) == json.loads((whole / "metrics.json").read_text())

    broken = tmp_path / "broken"
    kill_when(torchrun("record.py", "--out", broken), lambda: Run(broken).history(), signal.SIGTERM)
    assert not (broken / "model.safetensors").exists()
    finish(torchrun("record.py", "--out", broken, "--resume"))
    assert_same_weights(whole, broken)


@pytest.fixture
def trainer(cache, tmp_path):
    recipe = tiny_recipe(name="default")
    with Cache(cache) as opened:
        rows = LabelledRows(JoinedRows([opened]))
        yield Trainer(objective_of(recipe, rows.people), rows, recipe, Run(tmp_path), Processes(torch.device("cpu")))


def first_batch(trainer):
    labels = trainer.rows.labels(0)
    indices = trainer.sampler(labels, 1).epoch(0)
    return next(trainer.loader.batches(indices)), torch.from_numpy(labels[indices[0]]), torch.from_numpy(indices[0])


def test_a_step_never_waits_for_the_device(trainer):
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.update(operator.tags)
            return operator(*args, **(kwargs or {}))

    seen, batch = set(), first_batch(trainer)
    with Watch():
        trainer.step(*batch, rate_factor=1)
    assert seen and not seen & {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def test_the_compiled_graph_breaks_only_at_the_gru(trainer):
    batch, *labels = first_batch(trainer)
    explanation = torch._dynamo.explain(trainer.objective)(to_inputs(batch, trainer.recipe.model.size), *labels)
    assert explanation.break_reasons and all("GRU" in cause.reason for cause in explanation.break_reasons)


@pytest.mark.filterwarnings("ignore:.*CUDA")
def test_choosing_a_gpus_precision_does_not_break_the_graph():
    def doubled(x):
        with mixed_precision(torch.device("cuda")):
            return 2 * x

    assert torch.compile(doubled, backend="eager", fullgraph=True)(torch.ones(1)) == 2
