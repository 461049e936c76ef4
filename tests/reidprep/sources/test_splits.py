import random

import pytest

from reidprep.sources.records import Record
from reidprep.sources.splits import choose_queries, mini, split_people, validation


def population(seed, cameras):
    rng = random.Random(seed)
    return [Record(f"{p}/{n}", str(p), rng.choice(cameras)) for p in range(30) for n in range(rng.randint(1, 9))]


def people(records, *splits):
    return {record.person for record in records if record.split in splits}


@pytest.mark.parametrize("cameras", [[""], ["a", "b"], list("abcdef")])
@pytest.mark.parametrize("seed", range(5))
def test_no_person_is_on_both_sides_and_every_query_has_a_match(seed, cameras):
    given = population(seed, cameras)
    records = choose_queries(split_people(given, 0.3, seed), seed)
    assert [record[:3] for record in records] == [record[:3] for record in given]
    assert not people(records, "train") & people(records, "query", "gallery")
    assert len(people(records, "query")) == 9
    gallery = [record for record in records if record.split == "gallery"]
    for query in (record for record in records if record.split == "query"):
        assert any(g.person == query.person and (not g.camera or g.camera != query.camera) for g in gallery)


def test_the_seed_alone_decides():
    given = population(0, [""])
    first, again, other = (
        people(split_people(r, 0.3, s), "test") for r, s in ((given, 1), (given[::-1], 1), (given, 2))
    )
    assert first == again != other


def test_the_subsets_take_every_fifth():
    records = [Record(f"t{p}", str(p), "1", "train") for p in range(1, 13)]
    records += [Record(f"{s}{p}", str(p), "1", s) for p in range(20, 27) for s in ("query", "gallery")]
    records += [Record(f"d{n}", "0", "1", "gallery") for n in range(7)]
    assert [r.path for r in mini(records)] == [
        "t1",
        "t6",
        "t11",
        "query20",
        "gallery20",
        "query25",
        "gallery25",
        "d0",
        "d5",
    ]
    assert people(validation(records), "train") == {"1", "6", "11"}
    assert people(validation(records), "test") == {"3", "8"}
