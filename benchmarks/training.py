"""A step of the default recipe, beside its bare backbones, and beside segmenting every batch."""

from collections.abc import Iterator

import torch
from torch import nn

from benchmarks.measure import Row, Setting, Work, measure
from reidprep.cache.reader import Cache
from reidprep.fcn.loading import serialise
from reidprep.fcn.networks import ResNet50FCN
from reidprep.preprocess.preprocessor import Preprocessor
from reidprep.settings import PreprocessSettings
from reidprep.support.devices import choose_device
from reidprep.support.precision import mixed_precision
from reidtrain.batches.batch import Batch
from reidtrain.batches.joined import JoinedRows
from reidtrain.network.paper import PaperNetwork
from reidtrain.recipes import load_recipe
from reidtrain.recipes.schema import Recipe
from reidtrain.runs.folder import Run
from reidtrain.training.loop import Trainer
from reidtrain.training.losses import loss_terms
from reidtrain.training.objective import Objective
from reidtrain.training.optimiser import Optimiser
from reidtrain.training.processes import Processes
from reidtrain.training.rows import LabelledRows

STEPS = 20 if torch.cuda.is_available() else 1


def rows(setting: Setting) -> Iterator[Row]:
    for name in ("vit", "default"):
        ours = measure(steps, setting, name, False, repeats=7).per(STEPS)
        bare = measure(bare_backbones, name, repeats=7).per(STEPS)
        yield Row(f"A step of `{name}`; beside it, its bare backbones", ours, bare)
    uncached = measure(steps, setting, "default", True, repeats=1).per(STEPS)
    yield Row("The same step; beside it, FCN-ResNet-50 and Canny run on the batch", ours, uncached)


def trainer_of(recipe: Recipe, setting: Setting) -> Trainer:
    torch.backends.cudnn.benchmark = True
    network, labelled = PaperNetwork(recipe.model), LabelledRows(JoinedRows([Cache(setting.cache)]))
    objective = Objective(network, loss_terms(recipe.loss, network.widths, labelled.people))
    return Trainer(objective, labelled, recipe, Run(setting.scratch), Processes(choose_device()))


def steps(setting: Setting, name: str, segment: bool) -> Work:
    trainer = trainer_of(load_recipe(name), setting)
    device, people = trainer.device, trainer.rows.labels(0)
    indices = trainer.sampler(people, STEPS).epoch(0)
    labels = torch.from_numpy(people[indices]).to(device)
    rows = torch.from_numpy(indices).to(device)
    if segment:
        (weights := setting.scratch / "large.safetensors").write_bytes(serialise(ResNet50FCN()))
        preprocess = torch.no_grad()(Preprocessor(PreprocessSettings(fcn="resnet50"), weights).to(device))

    def work() -> None:
        for batch, people, own in zip(trainer.loader.batches(indices), labels, rows, strict=True):
            trainer.step(Batch(*preprocess(batch.images)) if segment else batch, people, own, rate_factor=0.1)

    return work


def bare_backbones(name: str) -> Work:
    """Forward, backward and the optimiser's step, with the same layers frozen and as many patches read."""
    device, recipe, torch.backends.cudnn.benchmark = choose_device(), load_recipe(name), True
    efem, count = PaperNetwork(recipe.model).efem, recipe.batches.people * recipe.batches.images
    sizes = {efem.image: recipe.model.size} | ({efem.edge: efem.edge_size} if efem.edge else {})
    backbones = nn.ModuleList(sizes).to(device, memory_format=torch.channels_last).train()
    optimiser = Optimiser(backbones, [backbone.layers() for backbone in backbones], recipe.optimiser, device)
    inputs = [torch.rand(count, len(backbone.mean), *size, device=device) for backbone, size in sizes.items()]
    inputs = [pixels.to(memory_format=torch.channels_last) for pixels in inputs]
    compiled = [torch.compile(backbone, disable=device.type != "cuda") for backbone in backbones]

    def work() -> None:
        for _ in range(STEPS):
            with mixed_precision(device):
                features = [run(pixels, masks=pixels[:, :1]) for run, pixels in zip(compiled, inputs, strict=True)]
            optimiser.step(sum(each.maps[-1].mean() for each in features), rate_factor=0.1)

    return work
