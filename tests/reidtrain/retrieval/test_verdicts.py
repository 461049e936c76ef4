"""Verdicts on simulated sites. An unfamiliar site adds a direction of its own to everyone's embedding."""

from pathlib import Path

import numpy as np
import pytest

from reidtrain.galleries.gallery import InMemory
from reidtrain.galleries.search import rank
from reidtrain.inference.embedder import Embedded
from reidtrain.retrieval.calibrate import Labelled, set_thresholds

WIDTH = 96


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


class Site:
    def __init__(self, seed, shift=0.0):
        self.rng = np.random.default_rng(seed)
        self.centres, self.shift = self.rng.normal(size=(2000, WIDTH)), shift * self.rng.normal(size=WIDTH)

    def see(self, people):
        return unit(self.centres[people] + 0.55 * self.rng.normal(size=(len(people), WIDTH)) + self.shift)

    def queries(self, people):
        vectors, turned_over = self.see(people), self.see(self.rng.integers(1000, 2000, len(people)))
        return Embedded(vectors, np.ones(len(people), bool), (vectors * turned_over).sum(1))


@pytest.fixture(scope="module")
def calibration():
    home, people = Site(0), np.arange(1000)
    queries, seen = home.queries(people), people.repeat(3)
    gallery = Labelled(home.see(seen), seen, np.ones(len(seen)))
    return set_thresholds(
        Labelled(queries.vectors, people, np.zeros(1000)), queries.upside_down, gallery, 0.05, "m", "c"
    )


def verdicts(calibration, queries, gallery):
    opened = InMemory(gallery, np.ones(len(gallery), bool), [Path("image")] * len(gallery))
    return np.array([result.verdict for result in rank([None] * len(queries.vectors), queries, opened, calibration, 1)])


ABSENT = np.arange(600, 1000).repeat(2)


@pytest.mark.parametrize("size", [20, 200, 600])
@pytest.mark.parametrize("shift", [0, 0.6, 1.5])
def test_absent_people_seldom_match_on_any_cameras(calibration, size, shift):
    site = Site(1, shift)
    found = verdicts(calibration, site.queries(ABSENT), site.see(np.arange(size)))
    assert (found == "match").mean() < 0.07
    assert (found == ("uncertain" if shift else "no match")).mean() > 0.7


@pytest.mark.parametrize("theirs", [40, 300])
def test_nor_in_a_gallery_that_mixes_two_sites(calibration, theirs):
    home, away = Site(1), Site(2, 0.7)
    gallery = np.concatenate([home.see(np.arange(300)), away.see(np.arange(theirs))])
    for site in (home, away):
        assert (verdicts(calibration, site.queries(ABSENT), gallery) == "match").mean() < 0.07


def test_one_person_who_fills_half_the_gallery_is_found_and_strangers_are_not(calibration):
    site = Site(1)
    gallery = site.see(np.concatenate([np.zeros(50, int), np.arange(1, 51)]))
    assert (verdicts(calibration, site.queries(np.zeros(50, int)), gallery) == "match").mean() > 0.9
    assert (verdicts(calibration, site.queries(ABSENT), gallery) == "match").mean() < 0.07


def test_a_handful_of_images_supports_no_verdict(calibration):
    site = Site(1)
    assert set(verdicts(calibration, site.queries(np.arange(10)), site.see(np.arange(5)))) == {"uncertain"}


def test_present_people_are_found_at_the_rate_that_was_measured(calibration):
    site = Site(1)
    found = verdicts(calibration, site.queries(np.arange(300)), site.see(np.arange(300).repeat(3))) == "match"
    assert found.mean() == pytest.approx(calibration.present_found, abs=0.03) and found.mean() > 0.9
    assert calibration.absent_rejected == pytest.approx(0.96, abs=0.03)
