import numpy as np
import pytest
import torch
from scipy.linalg import fractional_matrix_power
from torch.nn import functional as F

from reidtrain import evaluate
from reidtrain.retrieval.whitening import nuisance_directions, whiten


def sightings(people, width=24):
    """Six of each person, who vary far more along the first two axes than people differ."""
    labels = torch.arange(people).repeat_interleave(6)
    noise = torch.randn(len(labels), width) * torch.tensor([6, 6] + [0.4] * (width - 2))
    return torch.randn(people, width)[labels] + noise, labels


@pytest.mark.parametrize("people", [2, 40])
def test_it_is_the_inverse_root_of_the_regularised_within_person_scatter(people):
    vectors, labels = sightings(people)
    scatter = sum(5 * np.cov(vectors[labels == person].T) for person in range(people))
    floor = (5 + 400 / people) * np.trace(scatter) / 24
    expected = vectors.double() @ torch.from_numpy(fractional_matrix_power(scatter + floor * np.eye(24), -0.5).real)
    found = whiten(vectors, nuisance_directions(vectors, labels))
    torch.testing.assert_close(found, F.normalize(expected).float(), atol=1e-4, rtol=0)


def test_it_helps_with_people_it_has_not_seen():
    nuisance, (vectors, labels) = nuisance_directions(*sightings(200)), sightings(30)
    plain, whitened = (
        evaluate(v[::2], v[1::2], labels[::2], labels[1::2]) for v in (vectors, whiten(vectors, nuisance))
    )
    assert whitened.mean_ap > plain.mean_ap + 0.1


def test_one_image_of_each_person_changes_nothing():
    vectors = F.normalize(torch.randn(5, 8))
    torch.testing.assert_close(whiten(vectors, nuisance_directions(vectors, torch.arange(5))), vectors)
