import io
import json
import shutil

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from helpers import TINY_OPTIONS, contents, prepare, reidtrain
from reidprep.fcn.weights import BUNDLED
from reidprep.synthetic import draw_pedestrian, write_pedestrians
from reidtrain import Embedder, UserError

with io.BytesIO() as whole:
    draw_pedestrian(1, 0)[0].save(whole, "JPEG")
    TRUNCATED = whole.getvalue()[:900]


@pytest.fixture(scope="module")
def embed(run):
    return Embedder.load(run)


def paths_of(cache, source):
    rows = contents(cache)
    return [source / path.decode() for split in ("train", "query", "gallery") for path in rows[f"{split}/paths"]]


def test_a_path_a_pil_image_and_an_array_of_any_size_agree(embed, people, tmp_path):
    image = Image.open(people / "0001/c1_000.jpg").resize((90, 211))
    image.save(tmp_path / "a.png")
    vectors = embed([str(tmp_path / "a.png"), tmp_path, image, np.asarray(image)])
    assert vectors.dtype == np.float32 and vectors.shape == (4, embed.model.width)
    np.testing.assert_allclose(vectors @ embed(image)[0], 1, atol=1e-5)


@pytest.mark.parametrize(("channel", "needs_canny"), [("mask", False), ("edges", True)])
def test_without_efem_canny_runs_only_for_a_channel_of_edges(channel, needs_canny, cache, train_split, tmp_path):
    changes = ["--set=model.efem=false", f"--set=model.fourth_channel={channel}", "--epochs=1"]
    reidtrain("fit", "--cache", cache, *TINY_OPTIONS, *changes, "--out", tmp_path)
    embed = Embedder.load(tmp_path)
    pixels = train_split.rows(range(8)).images
    batch, _ = embed.preprocess(torch.from_numpy(pixels))
    assert batch.edges.any() == needs_canny
    np.testing.assert_allclose(embed(pixels), embed(cache)[:8], atol=1e-5)


def test_no_images_give_an_empty_result(embed):
    assert embed([]).shape == (0, embed.model.width)


def test_flip_averaging_changes_the_vectors_and_keeps_unit_length(embed, run, people):
    flipped = Embedder.load(run, flip=True)(people / "0001")
    np.testing.assert_allclose(np.linalg.norm(flipped, axis=1), 1, atol=1e-5)
    assert 0.7 < (flipped * embed(people / "0001")).sum(1).min() < 0.9999


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((128, 64, 3)), "float64"),
        (np.zeros((3, 128, 64), np.uint8), "channels-first"),
        (np.zeros((0, 64, 3), np.uint8), "height x width x 3"),
        (torch.zeros(128, 64, 3), "not a Tensor"),
        (None, "not a NoneType"),
        (Image.new("RGB", (0, 128)), "empty: 0 x 128"),
        (Image.open(io.BytesIO(TRUNCATED)), "damaged"),
        ("nowhere.jpg", "nowhere.jpg does not exist"),
        (__file__, "not an image"),
    ],
)
def test_bad_images_are_refused_by_name(embed, image, message):
    with pytest.raises(UserError, match=message) as refusal:
        embed([np.zeros((8, 4, 3), np.uint8), image])
    assert "position 1" in str(refusal.value) or __file__ in str(refusal.value)


def test_an_opencv_array_gives_the_files_own_vector(embed, people):
    file = people / "0001/c1_000.jpg"
    blue_first = np.asarray(Image.open(file))[..., ::-1]
    np.testing.assert_allclose(embed([blue_first, file], bgr=True), embed([file, file]), atol=1e-6)
    assert embed(blue_first)[0] @ embed(file)[0] < 0.99


def test_a_cache_that_the_host_has_open_can_be_embedded(embed, cache_copy):
    with h5py.File(cache_copy):
        assert len(embed(cache_copy)) == 120


def test_a_model_from_before_a_setting_existed_still_reads_caches(embed, cache_copy):
    with h5py.File(cache_copy, "r+") as file:
        settings = json.loads(file.attrs["preprocessing"])
        del settings["canny_kernel"]
        file.attrs["preprocessing"] = json.dumps(settings)
    assert len(embed(cache_copy)) == 120


def test_a_model_of_a_later_preprocessing_version_is_refused(run, monkeypatch):
    monkeypatch.setattr("reidtrain.inference.embedder.PREPROCESSING_VERSION", 0)
    with pytest.raises(UserError, match="needs preprocessing version 1"):
        Embedder.load(run)


def test_a_model_is_never_scored_or_calibrated_on_its_training_images(run_copy, people, tmp_path):
    prepare(people, tmp_path / "all.h5", "test_share=1")
    before = (run_copy / "calibration.json").read_text()
    for command in ("evaluate", "calibrate"):
        said = reidtrain(command, "--model", run_copy, "--cache", tmp_path / "all.h5", ok=False).stderr
        assert "was trained on 72 of the 120 test images" in said
    assert (run_copy / "calibration.json").read_text() == before


def test_all_broken_files_are_named_before_any_is_embedded(embed, people, tmp_path):
    for name in ("a.jpg", "b.jpg"):
        (tmp_path / name).touch()
    with pytest.raises(UserError, match=r"(?s)a.jpg.*b.jpg"):
        next(embed.batches([*people.glob("*/*"), *sorted(tmp_path.iterdir())]))


def test_raw_files_and_the_cache_agree(embed, cache, people):
    np.testing.assert_allclose(embed(paths_of(cache, people)), embed(cache), atol=1e-4)


def test_a_moved_run_carries_the_users_own_fcn_and_parameters(few, tmp_path, run):
    weights = load_file(BUNDLED)
    torch.save(weights | {"logit.bias": weights["logit.bias"] - 3}, tmp_path / "own.pth")
    prepare(few, cache := tmp_path / "own.h5", f"fcn_weights={tmp_path / 'own.pth'}", "parts=5", "canny_low=0.5")
    (tmp_path / "own.pth").unlink()
    reidtrain("fit", "--cache", cache, *TINY_OPTIONS, "--epochs=1", "--out", tmp_path / "run")
    paths, expected = paths_of(cache, few), Embedder.load(tmp_path / "run")(cache)

    refusal = reidtrain("evaluate", "--model", run, "--cache", cache, ok=False).stderr
    assert all(text in refusal for text in ("parts: 8 in the model, 5 in the cache", "canny_low", "fcn_sha256"))

    cache.unlink()
    shutil.rmtree(tmp_path / "own.shards")
    np.testing.assert_allclose(
        Embedder.load(shutil.move(tmp_path / "run", tmp_path / "away"))(paths), expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:-100]), "truncated"),
        (lambda file: file.write_bytes(file.read_bytes()[:-4] + b"abcd"), "checksum"),
        (lambda file: torch.save({}, file), "not a safetensors file"),
        (lambda file: save_file({"weight": torch.ones(1)}, file), "not a reidtrain model"),
        (lambda file: file.with_name("state.safetensors").replace(file), "not a reidtrain model"),
        (lambda file: file.with_name("fcn.safetensors").write_bytes(b""), "not the FCN"),
    ],
)
def test_foreign_renamed_and_damaged_weights_are_refused(run_copy, spoil, message):
    spoil(run_copy / "model.safetensors")
    with pytest.raises(UserError, match=message):
        Embedder.load(run_copy)


def test_the_embeddings_file_is_as_documented(embed, run, cache, people, tmp_path):
    reidtrain("embed", "--model", run, people / "0001", people / "0002/c1_000.jpg", "--out", tmp_path / "e.h5")
    with h5py.File(tmp_path / "e.h5") as file:
        assert file.attrs["embeddings_version"] == 1 and len(file["paths"]) == 7
        np.testing.assert_allclose(file["embeddings"], embed(file["paths"].asstr()[:]), atol=1e-6)
    reidtrain("embed", "--model", run, cache, "--split=query", "--replace", "--out", tmp_path / "e.h5")
    with h5py.File(tmp_path / "e.h5") as file:
        np.testing.assert_array_equal(file["person_ids"], contents(cache)["query/person_ids"])


def test_embeddings_are_never_written_over_a_cache(run, cache_copy):
    assert (
        "will not be replaced" in reidtrain("embed", "--model", run, cache_copy, "--out", cache_copy, ok=False).stderr
    )


def test_without_cameras_a_copy_of_the_query_is_left_out(run, tmp_path):
    write_pedestrians(few := tmp_path / "few", 4, 3, seed=5)
    rows = [f"{file},{file.parent.name},gallery" for file in few.glob("*/*.jpg")]
    shutil.copy(few / "0001/c1_000.jpg", tmp_path / "same.jpg")
    rows = [row for row in rows if "0001/c2" not in row and "0001/c3" not in row]
    (tmp_path / "l.csv").write_text(
        "\n".join(["path,person,split", *rows, "same.jpg,0001,query", f"{few}/0002/c1_000.jpg,0002,query"])
    )
    prepare(tmp_path / "l.csv", tmp_path / "l.h5")
    scores = json.loads(reidtrain("evaluate", "--model", run, "--cache", tmp_path / "l.h5", "--json").stdout)
    assert (scores["queries"], scores["skipped_queries"]) == (2, 1)
