"""Finding unlabelled queries in a gallery, with a verdict on each."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from reidprep.support.arrays import evenly_spaced
from reidprep.support.console import printable
from reidprep.support.errors import UserError
from reidprep.support.files import AnyPath, as_paths
from reidtrain.galleries.gallery import Gallery, open_gallery
from reidtrain.galleries.results import Match, Result, Search
from reidtrain.inference.calibration import load_calibration
from reidtrain.inference.embedder import Embedded, Embedder
from reidtrain.inference.pictures import Picture, Source, as_pictures
from reidtrain.retrieval.evidence import NEIGHBOURS, SAMPLE, weigh
from reidtrain.retrieval.nearest import nearest
from reidtrain.retrieval.verdicts import Calibration, judge

MAX_SUSPECTS = 1000


def search(
    embedder: Embedder,
    queries: Source | Iterable[Source],
    gallery: AnyPath | Iterable[AnyPath],
    top: int = 10,
    bgr: bool = False,
) -> Search:
    """Rank a gallery for each query, exactly, and say whether the best images are of the same person.

    Args:
        embedder: The model, from `Embedder.load`.
        queries: Paths, folders, PIL images or uint8 arrays, each a crop of one person.
        gallery: A folder of images or a file from `reidtrain embed`, or a list of them.
        top: How many gallery images to list for each query.
        bgr: Whether arrays have blue first, as OpenCV's do.

    Example:
        >>> found = search(Embedder.load("runs/market"), ["query.jpg"], gallery="gallery.h5", top=5)
        >>> found.results[0].verdict, found.results[0].matches[0].path
    """
    if not isinstance(embedder, Embedder):
        raise UserError("search takes an Embedder first. Make one with reidtrain.Embedder.load(FOLDER).")
    if not isinstance(top, int | np.integer) or top < 1:
        raise UserError(f"top must be a whole number from 1, and is {top!r}.")
    calibration = load_calibration(embedder.model)
    pictures = as_pictures(queries, bgr)
    embedded = embedder.describe(pictures, upside_down=True)
    with open_gallery(embedder, as_paths(gallery, "gallery")) as opened:
        return Search(list(rank(pictures, embedded, opened, calibration, top)), len(opened), calibration)


def rank(
    pictures: Sequence[Picture], queries: Embedded, gallery: Gallery, calibration: Calibration | None, top: int
) -> Iterator[Result]:
    """The result for each of `pictures`, which `queries` describes."""
    assert queries.upside_down is not None
    has_person = gallery.has_person()
    with_people = np.flatnonzero(has_person) if not has_person.all() else None
    count = len(gallery) if with_people is None else len(with_people)
    sample = evenly_spaced(count, SAMPLE) if with_people is None else with_people[evenly_spaced(count, SAMPLE)]
    found = nearest(queries.vectors, gallery.blocks(), min(max(top, NEIGHBOURS), len(gallery)), sample)
    gallery.take(found.suspects[:MAX_SUSPECTS])
    listed_rows = np.unique(found.positions[:, :top])
    origins = dict(zip(listed_rows.tolist(), gallery.origins(listed_rows), strict=True))

    for index, picture in enumerate(pictures):
        similarities, rows = found.similarities[index], found.positions[index]
        usable = np.flatnonzero(has_person[rows[:NEIGHBOURS]])
        neighbours = gallery.take(rows[usable])
        standard = None
        if calibration:
            evidence = weigh(similarities[usable], neighbours, found.sampled[index], float(queries.upside_down[index]))
            standard = calibration.standard(evidence, max(1, count))
        both_show_people = queries.has_person[index] & has_person[rows]
        verdicts = [
            judge(standard, *pair) for pair in zip(similarities.tolist(), both_show_people.tolist(), strict=True)
        ]
        listed = zip(rows[:top].tolist(), similarities[:top].tolist(), verdicts[:top], strict=True)
        yield Result(
            query=printable(str(picture)) if isinstance(picture, Path) else f"image {index}",
            verdict=next((verdict for verdict in verdicts if verdict != "nobody"), "nobody"),
            threshold=standard.threshold if standard and queries.has_person[index] else None,
            find_rate=calibration.present_found if calibration and standard and standard.familiar else None,
            matches=[
                Match(place, origins[row].name, round(similarity, 6), verdict, origins[row])
                for place, (row, similarity, verdict) in enumerate(listed, 1)
            ],
            picture=picture,
        )
