"""A step of the default recipe, beside its bare backbones, and beside segmenting every batch."""

from collections.abc import Iterator

import torch
from torch import nn

from benchmarks.measure import Row, Setting, Work, measure
from reidprep.cache.reader import Cache
from reidprep.devices import choose_device
from reidprep.fcn.loading import serialise
from reidprep.fcn.networks import ResNet50FCN
from reidprep.precision import mixed_precision
from reidprep.preprocess.preprocessor import Preprocessor
from reidprep.settings import Parameters
from reidtrain.network.network import Network
from reidtrain.recipes import load_recipe
from reidtrain.runs import Run
from reidtrain.training.loop import Trainer
from reidtrain.training.optimiser import Optimiser
from reidtrain.training.processes import Processes

STEPS = 20 if torch.cuda.is_available() else 1


def rows(setting: Setting) -> Iterator[Row]:
    for name in ("vit", "default"):
        ours = measure(steps, setting, name, False, repeats=7).per(STEPS)
        bare = measure(bare_backbones, name, repeats=7).per(STEPS)
        yield Row(f"A step of `{name}`; beside it, its bare backbones", ours, bare)
    uncached = measure(steps, setting, "default", True, repeats=1).per(STEPS)
    yield Row("The same step; beside it, FCN-ResNet-50 and Canny run on the batch", ours, uncached)


def steps(setting: Setting, name: str, segment: bool) -> Work:
    device, recipe, torch.backends.cudnn.benchmark = choose_device(), load_recipe(name), True
    trainer = Trainer(
        Network(recipe.model), Cache(setting.cache).train, recipe, Run(setting.scratch), Processes(device)
    )
    trainer.objective.train()
    indices = trainer.sampler.epoch(0)[:STEPS]
    labels = torch.from_numpy(trainer.labels[indices]).to(device)
    if segment:
        (weights := setting.scratch / "large.safetensors").write_bytes(serialise(ResNet50FCN()))
        preprocess = torch.no_grad()(Preprocessor(Parameters(fcn="resnet50"), weights).to(device))

    def work() -> None:
        for batch, people in zip(trainer.loader.batches(indices), labels, strict=True):
            trainer.step(preprocess(batch[0]) if segment else batch, people, rate_factor=0.1)

    return work


def bare_backbones(name: str) -> Work:
    """Forward, backward and the optimiser's step, with the same layers frozen and as many patches read."""
    device, recipe, torch.backends.cudnn.benchmark = choose_device(), load_recipe(name), True
    efem, count = Network(recipe.model).efem, recipe.batches.people * recipe.batches.images
    sizes = {efem.image: recipe.model.size} | ({efem.edge: efem.edge_size} if efem.edge else {})
    backbones = nn.ModuleList(sizes).to(device, memory_format=torch.channels_last).train()
    optimiser = Optimiser(backbones, recipe.optimiser, device)
    inputs = [torch.rand(count, len(backbone.mean), *size, device=device) for backbone, size in sizes.items()]
    inputs = [pixels.to(memory_format=torch.channels_last) for pixels in inputs]
    compiled = [torch.compile(backbone, disable=device.type != "cuda") for backbone in backbones]

    def work() -> None:
        for _ in range(STEPS):
            with mixed_precision(device):
                features = [run(pixels, masks=pixels[:, :1]) for run, pixels in zip(compiled, inputs, strict=True)]
            optimiser.step(sum(each.maps[-1].mean() for each in features), rate_factor=0.1)

    return work
