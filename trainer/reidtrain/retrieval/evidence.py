"""How alike strangers are around a query: what its best similarity has to be judged against.

On unfamiliar cameras all strangers look more alike, so no fixed similarity means "the same person".
"""

from typing import NamedTuple

import numpy as np

NEIGHBOURS = 128  # how many of the best gallery images are looked at
SAMPLE = 512  # how many others, evenly spaced, show what is usual in the gallery
DEPTH = 0.6  # in a small gallery, how far down the ranking the images are sure to be of strangers
SAME_PERSON = 0.35  # of the way from that level to 1
PEOPLE, FEWEST_PEOPLE, PEOPLE_PASSED_OVER = 10, 6, 2


class Evidence(NamedTuple):
    """Three similarities, each of which rises as strangers grow harder to tell apart."""

    look_alikes: float  # of the nearest other people, to the query and to its best image; NaN if there are too few
    background: float  # of the query to the gallery at large: the lower quartile
    upside_down: float  # of the query to itself turned over, which is another "person" from the very same camera


def weigh(similarities: np.ndarray, neighbours: np.ndarray, sample: np.ndarray, upside_down: float) -> Evidence:
    """The evidence about one query.

    Args:
        similarities: Of the query to its `NEIGHBOURS` best images, or to all if there are fewer, best first.
        neighbours: Those images' vectors.
        sample: Its similarities to up to `SAMPLE` images from all over the gallery.
        upside_down: Its similarity to itself turned over.
    """
    if not len(similarities):
        return Evidence(np.nan, np.nan, upside_down)
    background = float(np.partition(sample, len(sample) // 4)[len(sample) // 4])
    strangers_level = max(similarities[int(DEPTH * len(similarities))], upside_down)
    people = _one_of_each_person(neighbours, strangers_level + SAME_PERSON * (1 - strangers_level))
    if len(people) < FEWEST_PEOPLE:
        return Evidence(np.nan, background, upside_down)
    to_query = similarities[people]
    to_best_image = np.sort(neighbours[people] @ neighbours[0])[::-1]
    look_alikes = (to_query[PEOPLE_PASSED_OVER:].mean() + to_best_image[PEOPLE_PASSED_OVER:].mean()) / 2
    return Evidence(float(look_alikes), background, upside_down)


def _one_of_each_person(vectors: np.ndarray, same_person: float) -> list[int]:
    """The first `PEOPLE` rows that are not like an earlier one, so that many images of one person count once."""
    unclaimed = np.ones(len(vectors), bool)
    firsts: list[int] = []
    while unclaimed.any() and len(firsts) < PEOPLE:
        first = int(unclaimed.argmax())
        firsts.append(first)
        unclaimed &= vectors @ vectors[first] < same_person
        unclaimed[first] = False
    return firsts
