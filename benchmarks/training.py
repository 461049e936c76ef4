"""A step of the default recipe, beside its bare backbones, and beside segmenting every batch."""

from collections.abc import Iterator

import torch
from torch import nn

from benchmarks.measure import Row, Setting, Work, measure
from reidprep.cache.reader import Cache
from reidprep.fcn.loading import serialise
from reidprep.fcn.networks import ResNet50FCN
from reidprep.preprocess.preprocessor import Preprocessor
from reidprep.settings import Parameters
from reidprep.tensors import best_device, mixed_precision
from reidtrain.network.network import Network
from reidtrain.recipes import load_recipe
from reidtrain.runs import Run
from reidtrain.training.loop import Trainer
from reidtrain.training.optimiser import build_optimiser
from reidtrain.training.ranks import Ranks

RECIPE = load_recipe("default")
STEPS = 20 if torch.cuda.is_available() else 1


def rows(setting: Setting) -> Iterator[Row]:
    ours = measure(steps, setting, False, repeats=7).per(STEPS)
    yield Row(
        "A step of `default`; beside it, its two bare backbones", ours, measure(bare_backbones, repeats=7).per(STEPS)
    )
    uncached = measure(steps, setting, True, repeats=1).per(STEPS)
    yield Row("The same step; beside it, FCN-ResNet-50 and Canny run on the batch", ours, uncached)


def steps(setting: Setting, segment: bool) -> Work:
    device = best_device()
    trainer = Trainer(Network(RECIPE.model), Cache(setting.cache).train, RECIPE, Run(setting.scratch), Ranks(device))
    indices = trainer.sampler.epoch(0)[:STEPS]
    labels = torch.from_numpy(trainer.labels[indices]).to(device)
    if segment:
        (weights := setting.scratch / "large.safetensors").write_bytes(serialise(ResNet50FCN()))
        preprocess = torch.no_grad()(Preprocessor(Parameters(fcn="resnet50"), weights).to(device))

    def work() -> None:
        for batch, people in zip(trainer.loader.batches(indices), labels, strict=True):
            trainer.step(preprocess(batch[0]) if segment else batch, people, factor=0.1)

    return work


def bare_backbones() -> Work:
    device, model = best_device(), RECIPE.model
    efem, torch.backends.cudnn.benchmark = Network(model).efem, True
    branches = nn.ModuleList([efem.image, efem.edge]).to(device, memory_format=torch.channels_last)
    optimiser = build_optimiser(branches, RECIPE.optimiser)
    count = RECIPE.batches.people * RECIPE.batches.images
    shapes = (4, *model.size), (1, *(int(side * model.edge_scale) for side in model.size))
    inputs = [torch.rand(count, *shape, device=device).to(memory_format=torch.channels_last) for shape in shapes]
    chains = [nn.Sequential(branch.stem, *branch.stages) for branch in branches]
    chains = [torch.compile(chain, disable=device.type != "cuda") for chain in chains]

    def work() -> None:
        for _ in range(STEPS):
            with mixed_precision(device):
                loss = sum(chain(x).mean() for chain, x in zip(chains, inputs, strict=True))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    return work
