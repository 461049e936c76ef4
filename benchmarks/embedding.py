"""Embedding JPEG files beside the bare networks."""

from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.measure import ONCE, Row, Setting, Work, command, measure
from reidprep.sources.tree import images_in
from reidprep.support.tensors import to_unit
from reidtrain import Embedder
from reidtrain.batches.loader import CPU_BATCH, GPU_BATCH
from reidtrain.network.inputs import to_inputs

FILES, BARE_BATCHES = 10_000, 20
BATCH = GPU_BATCH if torch.cuda.is_available() else CPU_BATCH


def rows(setting: Setting) -> Iterator[Row]:
    files = images_in(setting.market / "bounding_box_test")[-FILES:]
    bare = measure(bare_networks, setting.run)
    bare = bare.per(bare.answer)
    many = measure(embedder, setting.run, files, **ONCE).per(FILES)
    yield Row(f"`Embedder` on {FILES:,} files, an image; beside it, the bare networks", many, bare)
    yield Row("`Embedder` on 1 file", measure(embedder, setting.run, files[:1], repeats=9))
    embed = ["reidtrain", "embed", "--model", setting.run, "--replace", "--out", setting.scratch / "e.h5"]
    many = measure(command, *embed, *files, **ONCE).per(FILES)
    yield Row(f"`reidtrain embed` on {FILES:,} files, an image", many, bare)
    yield Row("`reidtrain embed` on 1 file", measure(command, *embed, files[0], repeats=1))


def embedder(run: Path, files: list[Path]) -> Work:
    embed = Embedder.load(run)
    return lambda: embed(files).shape


def bare_networks(run: Path) -> Work:
    embed = Embedder.load(run)
    model = embed.model
    pixels = torch.randint(256, (BATCH, *model.storage_size, 3), dtype=torch.uint8, device=model.device)
    with torch.no_grad():
        images, inputs = to_unit(pixels), to_inputs(embed.preprocess(pixels)[0], model.recipe.size)

    @torch.inference_mode()
    def work() -> int:
        for _ in range(BARE_BATCHES):
            if embed.preprocessor:
                embed.preprocessor.fcn(images)
            model.network.embed(inputs)
        return BARE_BATCHES * len(images)

    return work
