"""Training the compact FCN on labelled scenes and, through a teacher, on unlabelled crops."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidprep.fcn.networks import CROP_SIZE, CompactFCN, Teacher
from reidprep.fcn.scenes import Crop, read_people, stack
from reidprep.support.console import say, track
from reidprep.support.images import open_image, to_rgb
from reidprep.support.precision import loss_scaler, mixed_precision
from reidprep.support.tensors import resize, to_unit

TEACHER_BATCH = 16
LABELLED_PER_BATCH, MODEL_LABELLED_PER_BATCH = 20, 12
MAX_MODEL_LABELLED = 6000


def train_fcn(
    scenes: Path,
    unlabelled: list[Path],
    steps: int,
    teacher_steps: int,
    pretrained: bool,
    seed: int,
    device: torch.device,
) -> tuple[CompactFCN, float]:
    """The network after its last step, and its mean IoU on the held-out scenes."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    people, scored = read_people(scenes)
    held_out = [person.crop() for person in scored]

    def labelled(count: int) -> list[Crop]:
        return [people[index].random_crop(rng) for index in rng.integers(len(people), size=count)]

    taught: list[Crop] = []
    if unlabelled:
        sample = [unlabelled[index] for index in rng.permutation(len(unlabelled))[:MAX_MODEL_LABELLED]]
        pixels = np.stack([to_rgb(open_image(path), CROP_SIZE) for path in sample])
        teacher = Teacher(pretrained).to(device)
        _fit(teacher, lambda: labelled(TEACHER_BATCH), teacher_steps, encoder_rate=3e-5, label="Teacher")
        say(f"The teacher's mean IoU is {mean_iou(teacher, held_out):.4f}.")
        taught = list(zip(pixels, _label(teacher, pixels), strict=True))

    def mixed() -> list[Crop]:
        chosen = rng.integers(len(taught), size=MODEL_LABELLED_PER_BATCH if taught else 0)
        return labelled(LABELLED_PER_BATCH) + [taught[index] for index in chosen]

    network = CompactFCN(pretrained).to(device)
    _fit(network, mixed, steps, encoder_rate=1e-3, label="FCN")
    network.half().float()  # score the weights as they will be stored
    return network, mean_iou(network, held_out)


def mean_iou(network: nn.Module, crops: list[Crop]) -> float:
    """The mean overlap of the network's masks with the crops' true ones."""
    images, masks = stack(crops)
    found, true = torch.cat([_predict(network, batch) for batch in images.split(32)]) > 0.5, masks > 0.5
    return ((found & true).sum((1, 2, 3)) / (found | true).sum((1, 2, 3))).mean().item()


@torch.no_grad()
def _predict(network: nn.Module, images: Tensor) -> Tensor:
    logits = network.eval()(images.to(next(network.parameters()).device))
    return resize(logits.float(), CROP_SIZE).sigmoid().cpu()


def _label(teacher: Teacher, pixels: np.ndarray) -> np.ndarray:
    batches = torch.from_numpy(pixels).split(32)
    with mixed_precision(next(teacher.parameters()).device):
        soft = [_predict(teacher, to_unit(batch)) for batch in track(batches, "Labelling", len(batches))]
    return (torch.cat(soft)[:, 0] * 255).round().byte().numpy()


def _fit(
    network: CompactFCN | Teacher, draw: Callable[[], list[Crop]], steps: int, encoder_rate: float, label: str
) -> None:
    device = next(network.parameters()).device
    scaler = loss_scaler(device)
    network.to(memory_format=torch.channels_last).train()
    decoder = [value for name, value in network.named_parameters() if not name.startswith("encoder.")]
    groups = [{"params": list(network.encoder.parameters())}, {"params": decoder}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [encoder_rate, 3e-3], steps + 1, pct_start=0.1)
    for _ in track(range(steps), label, steps):
        images, masks = (tensor.to(device) for tensor in _degrade(*stack(draw())))
        with mixed_precision(device):
            logits = network(images)
        logits = resize(logits.float(), CROP_SIZE)
        found = logits.sigmoid()
        dice = (2 * (found * masks).sum((1, 2, 3)) + 50) / ((found + masks).sum((1, 2, 3)) + 50)
        optimiser.zero_grad()
        scaler.scale(F.binary_cross_entropy_with_logits(logits, masks) + 1 - dice.mean()).backward()
        scaler.step(optimiser)
        scaler.update()
        schedule.step()


def _degrade(images: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """Make clean photographs look like surveillance crops: mirrored, tinted, dim, blurred and noisy."""

    def draw(low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
        return torch.empty(len(images), channels, 1, 1).uniform_(low, high)

    mirror = draw() < 0.5
    images, masks = torch.where(mirror, images.flip(-1), images), torch.where(mirror, masks.flip(-1), masks)
    images = torch.where(draw() < 0.25, images[:, torch.randperm(3)], images)
    images = torch.lerp(images.mean(1, keepdim=True), images, draw(0.4, 1.5)).clamp(0, 1)
    images = images ** draw(0.7, 1.4) * draw(0.85, 1.15, channels=3)
    images = images * torch.where(draw() < 0.15, draw(0.25, 0.7), draw(0.8, 1.2))
    blurred = resize(F.avg_pool2d(images, int(torch.randint(2, 5, ())), ceil_mode=True), CROP_SIZE)
    images = torch.where(draw() < 0.3, blurred, images)
    return (images + torch.randn_like(images) * draw() ** 3 * 0.04).clamp(0, 1), masks
