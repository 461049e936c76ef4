import json
import shutil

import h5py
import pytest

from helpers import Page, prepare, reidtrain
from reidprep.synthetic import write_pedestrians
from reidtrain.inference import embeddings


def search(run, gallery, *arguments):
    return json.loads(reidtrain("search", "--model", run, "--gallery", gallery, *arguments, "--json").stdout)


@pytest.fixture
def stored(run, few):
    reidtrain("embed", "--model", run, few, "--out", few.with_suffix(".h5"))
    return few.with_suffix(".h5")


def test_a_folder_and_its_embeddings_file_give_the_same_ranking(run, few, stored, tmp_path):
    query = shutil.copy(few / "0003/c2_001.jpg", tmp_path / "who is this.jpg")
    found = search(run, few, query, "--top=99")
    assert found == search(run, stored, query, "--top=99")
    matches = found["results"][0]["matches"]
    assert len(matches) == 12
    assert (matches[0]["path"], matches[0]["verdict"]) == (str(few / "0003/c2_001.jpg"), "match")
    assert [m["verdict"] == "match" for m in matches] == [m["similarity"] >= found["threshold"] for m in matches]


@pytest.mark.parametrize("layout", [{}, {"compression": "gzip"}], ids=["as written", "compressed since"])
def test_a_gallery_of_several_blocks_ranks_as_one_does(run, few, stored, monkeypatch, layout):
    expected = search(run, few, few / "0002", "--top=12")["results"]
    with h5py.File(stored, "r+") as file:
        vectors = file.pop("embeddings")[:]
        file.create_dataset("embeddings", data=vectors, **layout)
    monkeypatch.setattr(embeddings, "BLOCK_BYTES", vectors[:5].nbytes)
    for ours, theirs in zip(search(run, stored, few / "0002", "--top=12")["results"], expected, strict=True):
        assert ours["matches"] == [pytest.approx(match, abs=1e-5) for match in theirs["matches"]]


def test_absent_people_get_no_match_after_calibrating_on_the_users_own_cache(run_copy, few, tmp_path):
    write_pedestrians(tmp_path / "site", 50, 3, seed=1)
    prepare(tmp_path / "site", tmp_path / "site.h5", "test_share=1")
    reidtrain("calibrate", "--model", run_copy, "--cache", tmp_path / "site.h5")
    write_pedestrians(tmp_path / "strangers", 40, 1, seed=2)
    verdicts = [result["verdict"] for result in search(run_copy, few, tmp_path / "strangers")["results"]]
    assert verdicts.count("no match") >= 33


def test_recalibrating_moves_the_threshold(run_copy, cache, few):
    query = few / "0001/c1_000.jpg"
    strict = search(run_copy, few, query)["threshold"]
    reidtrain("calibrate", "--model", run_copy, "--cache", cache, "--false-match-rate=0.6")
    assert search(run_copy, few, query)["threshold"] < strict
    (run_copy / "calibration.json").unlink()
    assert search(run_copy, few, query)["results"][0]["verdict"] == "uncalibrated"


def test_embeddings_of_another_model_or_a_newer_format_are_refused(run, few, stored):
    for change, message in (({"model": "0" * 64}, "another model"), ({"embeddings_version": 2}, "format version 2")):
        with h5py.File(stored, "r+") as file:
            file.attrs.update(change)
        assert message in reidtrain("search", "--model", run, "--gallery", stored, few / "0001", ok=False).stderr


def test_the_page_holds_its_pictures_and_keeps_names_as_text(run, few, stored, tmp_path):
    query = shutil.move(few / "0001/c1_000.jpg", tmp_path / '"><script>x.jpg')
    reidtrain("search", "--model", run, "--gallery", stored, query, "--top=3", "--html", tmp_path / "s.html")
    page = Page(tmp_path / "s.html")
    assert page.is_self_contained() and '"><script>x.jpg' in page.text
    assert len(page.links) == 3 and "File not found" in page.text
