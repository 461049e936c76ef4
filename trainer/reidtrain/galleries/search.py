"""Finding unlabelled queries in a gallery, with a verdict on each."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from reidprep.support.arrays import evenly_spaced
from reidprep.support.console import printable
from reidprep.support.errors import UserError
from reidprep.support.files import AnyPath, as_paths
from reidprep.support.images import image_hash
from reidtrain.galleries.gallery import Gallery, open_gallery
from reidtrain.galleries.results import Match, Result, Search
from reidtrain.inference.calibration import load_calibration
from reidtrain.inference.embedder import Embedded, Embedder
from reidtrain.inference.model import Model
from reidtrain.inference.pictures import Picture, Source, as_pictures
from reidtrain.retrieval.evidence import NEIGHBOURS, SAMPLE, weigh
from reidtrain.retrieval.nearest import nearest
from reidtrain.retrieval.verdicts import Calibration, Standard, judge
from reidtrain.runs.model_file import short_hashes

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
    embedded = embedder.describe(pictures, as_queries=True)
    adapted_on = [_was_adapted_on(picture, embedder.model) for picture in pictures]
    with open_gallery(embedder, as_paths(gallery, "gallery")) as opened:
        return Search(list(rank(pictures, embedded, opened, calibration, top, adapted_on)), len(opened), calibration)


def _was_adapted_on(picture: Picture, model: Model) -> bool:
    if not (len(model.seen.adapted_on) and isinstance(picture, Path)):
        return False
    return short_hashes([image_hash(picture.read_bytes())])[0] in model.seen.adapted_on


def rank(
    pictures: Sequence[Picture],
    queries: Embedded,
    gallery: Gallery,
    calibration: Calibration | None,
    top: int,
    adapted_on: Sequence[bool] | None = None,
) -> Iterator[Result]:
    """The result for each of `pictures`, which `queries` describes.

    A query that the model was `adapted_on` matches only its own copies. The model has learnt to find it like whomever
    it was grouped with, rightly or not.
    """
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
        was_adapted_on = bool(adapted_on and adapted_on[index])
        if calibration and was_adapted_on:
            standard = Standard(None, familiar=False)
        elif calibration:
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
            was_adapted_on=was_adapted_on,
        )
