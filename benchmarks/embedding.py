"""Embedding JPEG files beside the bare networks, and searching a million vectors beside a plain product."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import torch

from benchmarks.measure import ONCE, Row, Setting, Work, agreement, command, measure
from reidprep.sources.tree import images_in
from reidprep.tensors import to_unit
from reidtrain import Embedder
from reidtrain.batches.loader import CPU_BATCH, GPU_BATCH
from reidtrain.inference.embeddings import EMBEDDINGS, StoredEmbeddings
from reidtrain.inference.model import Model
from reidtrain.network.inputs import to_inputs
from reidtrain.retrieval.nearest import nearest

FILES, BARE_BATCHES = 10_000, 20
BATCH = GPU_BATCH if torch.cuda.is_available() else CPU_BATCH
VECTORS, WIDTH, TOP = 1_000_000, 512, 10


def rows(setting: Setting) -> Iterator[Row]:
    files = images_in(setting.market / "bounding_box_test")[-FILES:]
    bare = measure(bare_networks, setting.run)
    bare = bare.per(bare.answer)
    many = measure(embedder, setting.run, files, **ONCE).per(FILES)
    yield Row(f"`Embedder` on {FILES:,} files, an image; beside it, the bare networks", many, bare)
    yield Row("`Embedder` on 1 file", measure(embedder, setting.run, files[:1], repeats=9))
    embed = ["reidtrain", "embed", "--model", setting.run, "--out", setting.scratch / "e.h5"]
    many = measure(command, *embed, *files, **ONCE).per(FILES)
    yield Row(f"`reidtrain embed` on {FILES:,} files, an image", many, bare)
    yield Row("`reidtrain embed` on 1 file", measure(command, *embed, files[0], repeats=1))

    write_vectors(stored := setting.scratch / "million.h5", setting.run)
    for queries in (1, 100):
        ours, plain = measure(our_search, stored, setting.run, queries), measure(plain_search, stored, queries)
        step = f"Search, {queries} x {VECTORS:,} on disk; beside it, a product and top-k in memory"
        yield Row(step, ours, plain, agreement(ours, plain, 0))


def embedder(run: Path, files: list[Path]) -> Work:
    embed = Embedder.load(run)
    return lambda: embed(files).shape


def bare_networks(run: Path) -> Work:
    embed = Embedder.load(run)
    model = embed.model
    pixels = torch.randint(256, (BATCH, *model.storage_size, 3), dtype=torch.uint8, device=model.device)
    with torch.no_grad():
        images, inputs = to_unit(pixels), to_inputs(embed.preprocessor(pixels), model.recipe.size)

    @torch.inference_mode()
    def work() -> int:
        for _ in range(BARE_BATCHES):
            embed.preprocessor.fcn(images)
            model.network.embed(inputs)
        return BARE_BATCHES * len(images)

    return work


def unit_vectors(count: int, seed: int) -> np.ndarray:
    vectors = np.random.default_rng(seed).standard_normal((count, WIDTH), np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def write_vectors(path: Path, run: Path) -> None:
    with EMBEDDINGS.create(path) as file:
        file.attrs.update(model=Model(run).fingerprint, relative_to="")
        file.create_dataset("paths", (VECTORS,), h5py.string_dtype())
        vectors = file.create_dataset("embeddings", (VECTORS, WIDTH), np.float32)
        for start in range(0, VECTORS, 10_000):
            vectors[start : start + 10_000] = unit_vectors(10_000, seed=1 + start)


def our_search(path: Path, run: Path, count: int) -> Work:
    stored, queries = StoredEmbeddings(EMBEDDINGS.open(path), Model(run)), unit_vectors(count, seed=0)
    return lambda: np.sort(nearest(queries, stored.blocks(), TOP)[1]).flatten().tolist()


def plain_search(path: Path, count: int) -> Work:
    gallery, queries = EMBEDDINGS.open(path)["embeddings"][:], unit_vectors(count, seed=0)
    return lambda: np.sort(torch.from_numpy(queries @ gallery.T).topk(TOP).indices.numpy()).flatten().tolist()
