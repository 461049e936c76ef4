import json
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image

from helpers import Page, prepare, reidtrain
from reidprep.synthetic import write_pedestrians
from reidtrain.galleries import format


def search(run, gallery, *arguments):
    return json.loads(reidtrain("search", "--model", run, "--gallery", gallery, *arguments, "--json").stdout)


@pytest.fixture
def stored(run, few):
    reidtrain("embed", "--model", run, few, "--out", few.with_suffix(".h5"))
    return few.with_suffix(".h5")


@pytest.fixture(scope="module")
def site(run, tmp_path_factory):
    """Other people, and a copy of the run that is calibrated on them."""
    folder = tmp_path_factory.mktemp("site")
    write_pedestrians(folder / "people", 40, 3, seed=1)
    prepare(folder / "people", folder / "site.h5", "test_share=1")
    reidtrain("calibrate", "--model", shutil.copytree(run, folder / "run"), "--cache", folder / "site.h5")
    reidtrain("embed", "--model", run, folder / "people", "--out", folder / "gallery.h5")
    return folder


def test_a_folder_and_its_embeddings_file_give_the_same_ranking(site, tmp_path):
    query = shutil.copy(site / "people/0003/c2_001.jpg", tmp_path / "who is this.jpg")
    found = search(site / "run", site / "people", query, "--top=999")
    assert found == search(site / "run", site / "gallery.h5", query, "--top=999")
    matches = found["results"][0]["matches"]
    assert len(matches) == 120
    assert (matches[0]["path"], matches[0]["verdict"]) == (str(site / "people/0003/c2_001.jpg"), "match")
    assert [m["verdict"] == "match" for m in matches] == [m["similarity"] >= found["threshold"] for m in matches]
    assert (
        "does not show that a person is absent" in found["explanation"] and 0 <= found["results"][0]["find_rate"] <= 1
    )


@pytest.mark.parametrize("layout", [{}, {"compression": "gzip"}], ids=["as written", "compressed since"])
def test_a_gallery_of_several_blocks_ranks_as_one_does(run, few, stored, monkeypatch, layout):
    expected = search(run, few, few / "0002", "--top=12")["results"]
    with h5py.File(stored, "r+") as file:
        vectors = file.pop("embeddings")[:]
        file.create_dataset("embeddings", data=vectors, **layout)
    monkeypatch.setattr(format, "BLOCK_BYTES", vectors[:5].nbytes)
    for ours, theirs in zip(search(run, stored, few / "0002", "--top=12")["results"], expected, strict=True):
        assert ours["matches"] == [pytest.approx(match, abs=1e-5) for match in theirs["matches"]]


def test_several_galleries_rank_as_one(site, few, tmp_path):
    together = search(site / "run", few, "--gallery", site / "people", few / "0002", "--top=132")
    apart = search(site / "run", few, "--gallery", site / "gallery.h5", few / "0002", "--top=132")
    for ours, theirs in zip(apart["results"], together["results"], strict=True):
        assert ours["threshold"] == pytest.approx(theirs["threshold"], abs=1e-4)
        ours, theirs = ({m["path"]: m["similarity"] for m in result["matches"]} for result in (ours, theirs))
        assert len(ours) == 132 and ours == pytest.approx(theirs, abs=1e-5)


@pytest.mark.parametrize("light", [1, 0.25], ids=["at home", "in the dark"])
def test_absent_people_seldom_match(site, tmp_path, light):
    write_pedestrians(tmp_path / "absent", 40, 1, seed=2)
    write_pedestrians(tmp_path / "gallery", 30, 1, seed=3)
    for file in tmp_path.glob("*/*/*.jpg"):
        Image.open(file).point(lambda value: value * light).save(file, quality=95)
    verdicts = [
        result["verdict"] for result in search(site / "run", tmp_path / "gallery", tmp_path / "absent")["results"]
    ]
    assert verdicts.count("match") <= 4 and verdicts.count("nobody") <= 4


def test_a_crop_with_nobody_in_it_never_matches(site, tmp_path):
    for shade in (90, 91, 140):
        Image.new("RGB", (64, 128), (shade, 100, 110)).save(tmp_path / f"{shade}.png")
    (result,) = search(site / "run", tmp_path, "--gallery", site / "gallery.h5", tmp_path / "90.png")["results"]
    assert result["matches"][0]["similarity"] > 0.999
    assert {result["verdict"], *(match["verdict"] for match in result["matches"])} == {"nobody"}


def test_recalibrating_moves_the_threshold(site, run_copy, few):
    arguments = site / "gallery.h5", few / "0001/c1_000.jpg"
    reidtrain("calibrate", "--model", run_copy, "--cache", site / "site.h5", "--false-match-rate=0.6")
    assert search(run_copy, *arguments)["threshold"] < search(site / "run", *arguments)["threshold"]
    (run_copy / "calibration.json").unlink()
    assert search(run_copy, *arguments)["results"][0]["verdict"] == "uncalibrated"


def test_embeddings_of_another_model_or_a_newer_format_are_refused(run, few, stored):
    for change, message in (({"model": "0" * 64}, "another model"), ({"embeddings_version": 2}, "format version 2")):
        with h5py.File(stored, "r+") as file:
            file.attrs.update(change)
        assert message in reidtrain("search", "--model", run, "--gallery", stored, few / "0001", ok=False).stderr


@pytest.mark.parametrize(
    ("start", "stop", "byte"), [(-400, None, 0), (-300_000, -280_000, 0), (-300_000, -299_000, 255)]
)
def test_damage_to_an_embeddings_file_is_named(site, few, tmp_path, start, stop, byte):
    content = np.fromfile(site / "gallery.h5", np.uint8)
    content[start:stop] = byte
    content.tofile(tmp_path / "g.h5")
    arguments = ["--model", site / "run", "--gallery", tmp_path / "g.h5", few / "0001"]
    assert "g.h5 is damaged" in reidtrain("search", *arguments, ok=False).stderr


def page_of(run, gallery, query, *options):
    reidtrain("search", "--model", run, "--gallery", gallery, query, "--html", query.with_name("s.html"), *options)
    return Page(query.with_name("s.html"))


def test_the_page_holds_its_pictures_and_keeps_names_as_text(run, few, stored, tmp_path):
    page = page_of(run, stored, (few / "0001/c1_000.jpg").rename(tmp_path / '"><script>x.jpg'), "--top=3")
    assert page.is_self_contained() and '"><script>x.jpg' in page.text
    assert len(page.links) == 3 and "File not found" in page.text and not {"✓", "✗"} & set(page.text)


@pytest.mark.parametrize("hashes", [True, False], ids=["as written", "of an earlier release"])
def test_the_page_follows_a_move_and_never_shows_a_replaced_picture(run, few, tmp_path, monkeypatch, hashes):
    (before := tmp_path / "before").mkdir()
    monkeypatch.chdir(few.rename(before / "photos").parent)
    reidtrain("embed", "--model", run, "photos", "--out", "g.h5")
    with h5py.File("g.h5", "r+") as file:
        if not hashes:
            del file["image_hashes"], file["locations"], file["has_person"], file.attrs["written_in"]
    monkeypatch.chdir(tmp_path)
    after = before.rename(tmp_path / "after")
    shutil.copy(after / "photos/0002/c1_000.jpg", after / "photos/0001/c1_000.jpg")
    page = page_of(run, after / "g.h5", after / "photos/0003/c1_000.jpg", "--top=12")
    assert len(page.links) == 12 and page.text.count("Changed since it was embedded") == 1


def test_the_page_shows_a_caches_own_pictures(run, cache, few, tmp_path):
    reidtrain("embed", "--model", run, cache, "--split=gallery", "--out", tmp_path / "g.h5")
    assert len(page_of(run, tmp_path / "g.h5", few / "0001/c1_000.jpg").links) == 11
