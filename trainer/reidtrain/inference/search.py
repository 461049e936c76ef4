"""Finding unlabelled queries in a gallery, with a verdict on each match."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from reidprep.console import printable, table
from reidprep.errors import UserError
from reidtrain.inference.calibration import load_calibration
from reidtrain.inference.embedder import Embedder
from reidtrain.inference.embeddings import EMBEDDINGS, StoredEmbeddings
from reidtrain.inference.pictures import files_at, lone_hdf5
from reidtrain.retrieval.nearest import nearest
from reidtrain.retrieval.verdicts import Calibration


@dataclass(frozen=True)
class Match:
    rank: int
    path: str
    similarity: float
    verdict: str  # "match" or "no match"; "uncalibrated" if the model has no thresholds


@dataclass(frozen=True)
class Search:
    matches: dict[Path, list[Match]]
    gallery_size: int
    gallery_root: Path  # what the matches' paths are relative to
    calibration: Calibration | None
    threshold: float | None

    def as_json(self) -> dict[str, Any]:
        return {
            "gallery_size": self.gallery_size,
            "threshold": self.threshold,
            "false_match_rate": self.calibration and self.calibration.false_match_rate,
            "results": [
                {
                    "query": printable(str(query)),
                    "verdict": found[0].verdict,
                    "matches": list(map(asdict, found)),
                }
                for query, found in self.matches.items()
            ],
        }

    def explanation(self) -> str:
        if self.calibration is None:
            return "This model has no verdict thresholds. Set them with `reidtrain calibrate`."
        largest = self.calibration.thresholds.gallery_sizes[-1]
        return (
            f"Among {self.gallery_size:,} images, a match is a similarity of {self.threshold:.3f} or more. That is "
            f"set so that {self.calibration.false_match_rate:.1%} of searches for an absent person give a false "
            f"match, going by {self.calibration.people:,} people of {self.calibration.cache}"
            + (f", and is extrapolated from {largest:,} images." if self.gallery_size > largest else ".")
        )

    def __str__(self) -> str:
        headings = ["rank", "similarity", "verdict", "image"]
        return "\n\n".join(
            f"{printable(str(query))}\n"
            + table([headings, *([str(m.rank), f"{m.similarity:.3f}", m.verdict, m.path] for m in found)], (2, 3))
            for query, found in self.matches.items()
        )


def search(embedder: Embedder, gallery: Path, queries: list[Path], top: int) -> Search:
    queries = list(dict.fromkeys(file for query in queries for file in files_at(query)))
    if not lone_hdf5(files := files_at(gallery)):
        return _rank(embedder, queries, files, embedder.batches(files), Path(), top)
    with EMBEDDINGS.open(gallery) as file:
        if not len(stored := StoredEmbeddings(file, embedder.model)):
            raise UserError(f"{gallery} holds no embeddings.")
        return _rank(embedder, queries, stored, stored.blocks(), stored.relative_to, top)


def _rank(
    embedder: Embedder,
    queries: list[Path],
    images: list[Path] | StoredEmbeddings,
    blocks: Iterator[np.ndarray],
    root: Path,
    top: int,
) -> Search:
    calibration = load_calibration(embedder.model)
    vectors = embedder.model.gather(embedder.batches(queries), len(queries))
    scores, positions = nearest(vectors, blocks, min(top, len(images)))
    threshold = calibration.thresholds.at(len(images)) if calibration else None

    def match(rank: int, score: float, position: int) -> Match:
        verdict = "uncalibrated" if threshold is None else "match" if score >= threshold else "no match"
        return Match(rank, printable(str(images[position])), round(score, 6), verdict)

    matches = {
        query: [match(rank, *found) for rank, found in enumerate(zip(best, where, strict=True), 1)]
        for query, best, where in zip(queries, scores.tolist(), positions.tolist(), strict=True)
    }
    return Search(matches, len(images), root, calibration, threshold)
