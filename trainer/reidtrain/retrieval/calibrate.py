"""Setting a model's thresholds, by searching for labelled people in galleries that do not hold them."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from reidprep.support.arrays import evenly_spaced
from reidprep.support.errors import UserError
from reidtrain.retrieval.evidence import NEIGHBOURS, SAMPLE, Evidence, weigh
from reidtrain.retrieval.similarity import similarity_rows, top
from reidtrain.retrieval.verdicts import Calibration, Thresholds, judge

MIN_PEOPLE = 8
SMALLEST_GALLERY, SIZES = 16, 8
MAX_QUERIES, MOST_DRAWS = 1500, 2
USUAL = 0.9  # the share of the calibration's own queries that count as usual


class Labelled(NamedTuple):
    """Embeddings with their labels."""

    vectors: np.ndarray
    people: np.ndarray
    views: np.ndarray  # two images of a person count as a match only if these differ: cameras, or else image hashes

    def take(self, rows: np.ndarray) -> Labelled:
        """Just these rows."""
        return Labelled(self.vectors[rows], self.people[rows], self.views[rows])


class _Trial(NamedTuple):
    """One search."""

    person: int
    gallery_size: int
    best: float  # similarity
    evidence: Evidence
    best_is_right: bool


def set_thresholds(
    query: Labelled, upside_down: np.ndarray, gallery: Labelled, rate: float, model: str, cache: str
) -> Calibration:
    """Thresholds for a false-match `rate`. `upside_down` has each query's similarity to itself turned over."""
    people = np.intersect1d(query.people, gallery.people)
    too_few = UserError(
        f"Verdicts need at least {MIN_PEOPLE} people in both query and gallery, whom the model can tell apart. "
        f"{cache} has {len(people)} such people at most."
    )
    if len(people) < MIN_PEOPLE:
        raise too_few
    absent, present = _trials(query, upside_down, gallery)
    absent = [trial for trial in absent if not np.isnan(trial.evidence.look_alikes)]
    searched = sorted({trial.person for trial in absent})
    if len(searched) < MIN_PEOPLE / 2:
        raise too_few

    largest = max(trial.gallery_size for trial in absent)
    half = set(searched[::2])
    rejected, found = [], []
    for side in (True, False):
        thresholds = _thresholds([trial for trial in absent if (trial.person in half) != side], rate)
        own_absent = (trial for trial in absent if (trial.person in half) == side and trial.gallery_size == largest)
        own_present = (trial for trial in present if (trial.person in half) == side)
        rejected += [not _is_match(trial, thresholds) for trial in own_absent]
        found += [trial.best_is_right and _is_match(trial, thresholds) for trial in own_present]
    return Calibration(
        model=model,
        cache=cache,
        false_match_rate=rate,
        thresholds=_thresholds(absent, rate),
        people=len(searched),
        checked_gallery=largest,
        absent_rejected=sum(rejected) / len(rejected),
        present_found=sum(found) / max(1, len(found)),
    )


def _trials(query: Labelled, upside_down: np.ndarray, gallery: Labelled) -> tuple[list[_Trial], list[_Trial]]:
    """Searches among random strangers, at several sizes; and among everyone, for the person on another camera."""
    rng = np.random.default_rng(0)
    most_of_one_person = np.unique(gallery.people[np.isin(gallery.people, query.people)], return_counts=True)[1].max()
    largest = int(len(gallery.people) - most_of_one_person)
    sizes = np.unique(np.geomspace(min(SMALLEST_GALLERY, largest), largest, SIZES).round().astype(int)).tolist()
    draws = min(MOST_DRAWS, max(1, MAX_QUERIES // len(query.people)))

    def search(index: int, similarities: np.ndarray, rows: np.ndarray) -> _Trial:
        best = rows[top(similarities[rows], NEIGHBOURS)]
        sample = similarities[rows[evenly_spaced(len(rows), SAMPLE)]]
        evidence = weigh(similarities[best], gallery.vectors[best], sample, float(upside_down[index]))
        person = int(query.people[index])
        return _Trial(
            person, len(rows), float(similarities[best[0]]), evidence, bool(gallery.people[best[0]] == person)
        )

    absent, present = [], []
    for index, similarities in enumerate(similarity_rows(query.vectors, gallery.vectors)):
        is_stranger = gallery.people != query.people[index]
        strangers = np.flatnonzero(is_stranger)
        for size in sizes:
            for _ in range(1 if size == largest else draws):
                absent.append(search(index, similarities, rng.choice(strangers, size, replace=False)))
        counted = np.flatnonzero(is_stranger | (gallery.views != query.views[index]))
        if len(counted) > len(strangers):
            present.append(search(index, similarities, counted)._replace(gallery_size=largest))
    return absent, present


def _thresholds(trials: list[_Trial], rate: float) -> Thresholds:
    sizes = sorted({trial.gallery_size for trial in trials})
    in_largest = [trial.evidence for trial in trials if trial.gallery_size == sizes[-1]]
    usual = Thresholds(
        gallery_sizes=sizes,
        similarities=[0] * len(sizes),
        margins=None,
        background=np.quantile([evidence.background for evidence in in_largest], USUAL),
        upside_down=np.quantile([evidence.upside_down for evidence in in_largest], USUAL),
    )
    people = len({trial.person for trial in trials})
    similarities, margins = [], []
    for size in sizes:
        own = [trial for trial in trials if trial.gallery_size == size]
        similarities.append(_upper_bound([trial.best for trial in own], people, rate))
        margins.append(_upper_bound([trial.best - usual.allowance(trial.evidence) for trial in own], people, rate))
    return usual.model_copy(update={"similarities": similarities, "margins": margins})


def _upper_bound(samples: list[float], people: int, rate: float) -> float:
    """A value that a new person exceeds at `rate`.

    The samples come from only so many people, and their plain quantile would be too low. This is the higher
    of two corrections for that: the conformal one, and Student's, which still works for very few people.
    """
    conformal = np.quantile(samples, min(1, (1 - rate) * (1 + 1 / people)))
    widening = stdtrit(people - 1, 1 - rate) * np.sqrt(1 + 1 / people) - ndtri(1 - rate)
    student = np.quantile(samples, 1 - rate) + widening * np.std(samples)
    return float(max(conformal, student))


def _is_match(trial: _Trial, thresholds: Thresholds) -> bool:
    return judge(thresholds.standard(trial.evidence, trial.gallery_size), trial.best) == "match"
