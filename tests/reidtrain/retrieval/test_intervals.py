import numpy as np
import pytest
from scipy.stats import binomtest

from reidtrain import UserError, evaluate
from reidtrain.retrieval.intervals import intervals


@pytest.mark.parametrize(("right", "people"), [(9, 9), (0, 5), (14, 20), (290, 300)])
def test_with_one_query_a_person_it_is_clopper_and_pearsons(right, people):
    (ours,) = intervals((np.arange(people) < right)[:, None], np.arange(people))
    assert ours == pytest.approx(binomtest(right, people).proportion_ci(), abs=0.02)


def test_more_queries_of_the_same_people_add_no_certainty():
    scores = np.random.default_rng(0).random((12, 1))
    np.testing.assert_allclose(
        intervals(scores.repeat(10, 0), np.arange(12).repeat(10)), intervals(scores, np.arange(12))
    )


def test_the_true_mean_is_covered_at_least_as_often_as_stated():
    rng, people = np.random.default_rng(0), np.arange(15).repeat(4)
    chances = rng.beta(8, 1, (15, 200))[people]
    ranges = intervals(rng.random(chances.shape) < chances, people)
    assert np.mean([low <= 8 / 9 <= high for low, high in ranges]) >= 0.95


def test_no_score_is_given_where_no_answer_could_be_wrong():
    vectors = np.eye(7)
    scores = evaluate(vectors[:2], vectors, range(2), range(7)).as_dict()
    assert (scores["rank1"], scores["rank5"], scores["rank10"]) == (1, 1, None)
    assert (
        scores["intervals"]["rank1"] == pytest.approx([0.025**0.5, 1], abs=0.02) and "rank10" not in scores["intervals"]
    )
    with pytest.raises(UserError, match="no answer could be wrong"):
        evaluate(vectors[:1], vectors, [3], [3] * 7)
