"""Searching a million stored vectors, beside a plain product."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks.measure import Row, Setting, Work, agreement, measure
from reidtrain.galleries.format import BLANKS, EMBEDDINGS, StoredEmbeddings, blank_column, write_embeddings
from reidtrain.galleries.gallery import Stored
from reidtrain.galleries.search import rank
from reidtrain.inference.calibration import load_calibration
from reidtrain.inference.embedder import Embedded
from reidtrain.inference.model import Model

VECTORS, WIDTH, TOP = 1_000_000, 512, 10


def rows(setting: Setting) -> Iterator[Row]:
    write_vectors(stored := setting.scratch / "million.h5")
    for queries, repeats in ((1, 31), (100, 5)):
        ours, plain = (
            measure(our_search, stored, setting.run, queries, repeats=repeats),
            measure(plain_search, stored, queries, repeats=repeats),
        )
        step = f"Search, {queries} x {VECTORS:,} on disk; beside it, a product and top-k in memory"
        yield Row(step, ours, plain, agreement(ours, plain, 0))


def unit_vectors(count: int, seed: int, width: int = WIDTH) -> np.ndarray:
    vectors = np.random.default_rng(seed).standard_normal((count, width), np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def write_vectors(path: Path) -> None:
    columns = {name: blank_column(name, VECTORS) for name in BLANKS}
    columns["paths"][:] = list(map(str, range(VECTORS)))
    blocks = (unit_vectors(10_000, seed=1 + start) for start in range(0, VECTORS, 10_000))
    write_embeddings(path, "generated", WIDTH, columns, blocks)


def our_search(path: Path, run: Path, count: int) -> Work:
    """With the verdicts, the checks for damage and the paths."""
    gallery, calibration = Stored(StoredEmbeddings(path)), load_calibration(Model(run))
    queries = Embedded(unit_vectors(count, seed=0), np.ones(count, bool), np.zeros(count))

    def work() -> list[int]:
        results = rank([path] * count, queries, gallery, calibration, TOP)
        return [row for result in results for row in sorted(int(match.path) for match in result.matches)]

    return work


def plain_search(path: Path, count: int) -> Work:
    gallery, queries = EMBEDDINGS.open(path)["embeddings"][:], unit_vectors(count, seed=0)
    return lambda: np.sort(torch.from_numpy(queries @ gallery.T).topk(TOP).indices.numpy()).flatten().tolist()
