"""What similarity means "the same person".

The threshold is the similarity that a stranger's best match exceeds at the stated false-match rate.
A larger gallery holds closer look-alikes, so there is a threshold for each gallery size.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from reidprep.errors import UserError
from reidprep.validation import Settings
from reidtrain.retrieval.similarity import similarity_rows

MIN_PEOPLE = 4
SHUFFLES = 8
HIGHEST_THRESHOLD = 0.9999  # an image always matches itself


class Labelled(NamedTuple):
    vectors: np.ndarray
    people: np.ndarray
    cameras: np.ndarray

    def of(self, people: np.ndarray) -> Labelled:
        kept = np.isin(self.people, people)
        return Labelled(*(column[kept] for column in self))


class Thresholds(Settings):
    """Linear in the logarithm of the gallery's size: between the sizes measured, and by `slope` past them."""

    gallery_sizes: list[int]
    similarities: list[float]
    slope: float

    def at(self, gallery_size: int) -> float:
        wanted, known = np.log(max(gallery_size, 1)), np.log(self.gallery_sizes)
        beyond = self.slope * max(0, wanted - known[-1])
        return min(float(np.interp(wanted, known, self.similarities) + beyond), HIGHEST_THRESHOLD)


class Calibration(Settings):
    model: str  # the fingerprint of the model that this is for
    cache: str
    false_match_rate: float
    thresholds: Thresholds
    people: int
    # Measured on other people, at their gallery's size.
    checked_people: int
    checked_gallery: int
    absent_rejected: float
    present_found: float

    def __str__(self) -> str:
        return (
            f"Verdicts are calibrated on {self.people:,} people of {self.cache}, for {self.false_match_rate:.1%} "
            f"false matches. On {self.checked_people:,} others ({self.checked_gallery:,} gallery images), "
            f"{self.absent_rejected:.1%} of searches for an absent person gave no match, and "
            f"{self.present_found:.1%} of those for a present one found them."
        )


def calibrate(query: Labelled, gallery: Labelled, rate: float, model: str, cache: str) -> Calibration:
    """Set thresholds on every other person, and check them on the rest."""
    people = np.intersect1d(query.people, gallery.people)
    if len(people) < MIN_PEOPLE:
        raise UserError(f"Verdicts need {MIN_PEOPLE} people in both query and gallery; {cache} has {len(people)}.")
    setting, checking = people[0::2], people[1::2]
    thresholds = _thresholds(query.of(setting), gallery.of(setting), rate)
    others = gallery.of(checking)
    rejected, found = _rates(query.of(checking), others, thresholds.at(len(others.people)))
    return Calibration(
        model=model,
        cache=cache,
        false_match_rate=rate,
        thresholds=thresholds,
        people=len(setting),
        checked_people=len(checking),
        checked_gallery=len(others.people),
        absent_rejected=rejected,
        present_found=found,
    )


def _thresholds(query: Labelled, gallery: Labelled, rate: float) -> Thresholds:
    """Draw galleries of strangers at random, and take a high quantile of each size's best similarity."""
    rng = np.random.default_rng(0)
    most = len(gallery.people) - np.unique(gallery.people, return_counts=True)[1].max()
    sizes = np.unique([max(1, most >> halvings) for halvings in range(32)])
    starts = np.append(0, sizes[:-1])
    best = []
    for person, scores in zip(query.people, similarity_rows(query.vectors, gallery.vectors), strict=True):
        strangers = rng.permutation(scores[gallery.people != person])
        for offset in rng.integers(len(strangers), size=SHUFFLES):
            best.append(np.maximum.accumulate(np.maximum.reduceat(np.roll(strangers, offset)[:most], starts)))
    people = len(np.unique(query.people))
    bounds = np.maximum.accumulate(_upper_bound(best, people, rate))

    # Among few people, more images bring no new look-alikes and the measured slope is too flat. So it is at
    # least that of a normal tail, as wide as the gap between a typical stranger and the last bound.
    back = max(0, len(sizes) - 4)
    measured = (bounds[-1] - bounds[back]) / max(np.log(sizes[-1] / sizes[back]), 1e-9)
    normal_tail = (bounds[-1] - np.mean(best, axis=0)[0]) / ndtri(rate / people) ** 2
    return Thresholds(gallery_sizes=sizes.tolist(), similarities=bounds.tolist(), slope=max(measured, normal_tail))


def _upper_bound(samples: list[np.ndarray], people: int, rate: float) -> np.ndarray:
    """A value that a new person exceeds at `rate`.

    The samples come from only so many people, and their plain quantile would be too low. This is the higher
    of two corrections for that: the conformal one, and Student's, which still works for very few people.
    """
    conformal = np.quantile(samples, min(1, (1 - rate) * (1 + 1 / people)), axis=0)
    widening = stdtrit(people - 1, 1 - rate) * np.sqrt(1 + 1 / people) - ndtri(1 - rate)
    return np.maximum(conformal, np.quantile(samples, 1 - rate, axis=0) + widening * np.std(samples, axis=0))


def _rates(query: Labelled, gallery: Labelled, threshold: float) -> tuple[float, float]:
    """How often no stranger passes; and how often the best image passes and is of the right person."""
    rejected, found = [], []
    rows = similarity_rows(query.vectors, gallery.vectors)
    for person, camera, scores in zip(query.people, query.cameras, rows, strict=True):
        stranger = scores[gallery.people != person].max()
        rejected.append(stranger < threshold)
        if len(own := scores[(gallery.people == person) & (gallery.cameras != camera)]):
            found.append(own.max() >= threshold and own.max() > stranger)
    return float(np.mean(rejected)), sum(map(int, found)) / max(1, len(found))
