"""The whole workflow, beside torchvision's FCN-ResNet-50 alone."""

from collections.abc import Iterator

import torch
from torchvision.models.segmentation import fcn_resnet50

from benchmarks.measure import ONCE, Row, Setting, Work, command, measure
from reidprep.cache.reader import Cache
from reidprep.support.devices import choose_device

BATCH = 8


def rows(setting: Setting) -> Iterator[Row]:
    arguments = ["prepare_market", "--config", f"raw={setting.market.parent}", f"caches={setting.scratch}"]
    whole = measure(command, "snakemake", *arguments, **ONCE)
    with Cache(setting.scratch / "market.h5") as cache:
        count = sum(map(len, cache.splits))
    note = f"{whole.seconds:.0f} s for {count:,} images"
    yield Row("`snakemake prepare_market`, an image", whole.per(count), measure(large_fcn).per(BATCH), note)
    yield Row("The same again, with nothing to do", measure(command, "snakemake", *arguments, warm_up=False))


def large_fcn() -> Work:
    network = fcn_resnet50(weights=None, weights_backbone=None).to(choose_device()).eval()
    images = torch.rand(BATCH, 3, 256, 128, device=choose_device())
    return torch.inference_mode()(lambda: network(images)["out"].shape)
