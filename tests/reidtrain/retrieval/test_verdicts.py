import numpy as np
import pytest

from reidtrain.retrieval.verdicts import Labelled, calibrate

RNG = np.random.default_rng(0)


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def sightings(centres, camera):
    count = len(centres)
    return Labelled(unit(centres + 0.3 * RNG.normal(size=centres.shape)), np.arange(count), np.full(count, camera))


CENTRES = RNG.normal(size=(2000, 64))
CALIBRATION = calibrate(sightings(CENTRES, 1), sightings(CENTRES, 2), 0.05, "model", "cache")


@pytest.mark.parametrize(("size", "lowest"), [(1, 0.03), (30, 0.03), (900, 0.03), (10_000, 0.003)])
def test_new_strangers_match_at_the_stated_rate_and_less_often_when_extrapolated(size, lowest):
    strangers, gallery = (unit(RNG.normal(size=(count, 64))) for count in (3000, size))
    assert lowest < ((strangers @ gallery.T).max(1) >= CALIBRATION.thresholds.at(size)).mean() < 0.07


def test_the_rates_are_measured_on_the_other_half():
    assert (CALIBRATION.people, CALIBRATION.checked_people) == (1000, 1000)
    assert CALIBRATION.absent_rejected == pytest.approx(0.95, abs=0.03)
    assert CALIBRATION.present_found == 1
