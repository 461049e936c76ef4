import shutil

import h5py
import numpy as np
import pytest

from helpers import draw, reidtrain
from reidprep.synthetic import write_pedestrians
from reidtrain import Embedder
from reidtrain.inference.model import Model


@pytest.fixture
def embed(run, few, tmp_path, monkeypatch):
    """The command, in a folder that has `few` in gallery.h5, and two more people in `day2`."""
    monkeypatch.chdir(tmp_path)
    write_pedestrians(tmp_path / "day2", 2, 2, seed=1)

    def command(*arguments, ok=True):
        return reidtrain("embed", "--model", run, "--out=gallery.h5", *arguments, ok=ok).stderr

    command("few")
    return command


def stored():
    with h5py.File("gallery.h5") as file:
        return dict(zip(file["paths"].asstr()[:], file["embeddings"][:], strict=True))


def test_an_update_embeds_only_what_is_new_and_equals_a_fresh_gallery(embed, run, few):
    draw(few, ["0001/c1_000.jpg", "0005/new.jpg"])
    (few / "0002").rename(few / "0009")
    (few / "0003/c1_000.jpg").unlink()
    assert "2 new, 10 kept" in embed(few)
    rows = stored()
    assert list(rows) == sorted(map(str, few.glob("*/*")))
    np.testing.assert_allclose(list(rows.values()), Embedder.load(run)(few), atol=1e-5)


def test_another_source_needs_append_or_replace(embed, cache):
    before = stored()
    assert "12 images from another source" in embed("day2", ok=False)
    assert "4 new, 12 kept" in embed("day2", "--append")
    assert "0 new, 16 kept" in embed("few", "day2")
    embed(cache, "--split=query", "--append")
    np.testing.assert_array_equal([stored()[path] for path in before], list(before.values()))
    embed("day2", "--replace")
    assert len(stored()) == 4


def test_files_named_one_by_one_can_be_updated_after_one_is_deleted(embed, few):
    (few / "0001/c1_000.jpg").unlink()
    assert "0 new, 11 kept, and 1 removed" in embed(*few.glob("*/*"))


def test_an_interrupted_update_leaves_the_old_gallery_whole(embed, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = (tmp_path / "gallery.h5").read_bytes()
    monkeypatch.setattr(Model, "embed_rows", interrupt)
    embed("day2", "--append", ok=False)
    assert (tmp_path / "gallery.h5").read_bytes() == before and not list(tmp_path.glob(".*"))


def test_forget_leaves_neither_path_nor_vector_in_the_files_bytes(embed, few, tmp_path):
    shutil.copy(few / "0002/c1_000.jpg", few / "0003/copy.jpg")
    embed("few")
    before = stored()
    shutil.rmtree(few / "0002")
    assert "Nothing was erased" in reidtrain("forget", "--gallery=gallery.h5", "few/0002", "few/000", ok=False).stderr
    assert "Erased 4" in reidtrain("forget", "--gallery=gallery.h5", few / "0002").stderr
    content = (tmp_path / "gallery.h5").read_bytes()
    for path, vector in before.items():
        is_kept = "0002/" not in path and "copy" not in path
        assert (path.encode() in content, vector[:8].tobytes() in content) == (is_kept, is_kept)
