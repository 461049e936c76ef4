import os

# Before torch and the hub client load: no network, no GPU, and one thread for each test process.
os.environ.update(HF_HUB_OFFLINE="1", CUDA_VISIBLE_DEVICES="", OMP_NUM_THREADS="1")

import shutil

import pytest
import torch

from helpers import TINY_FAST, TINY_OPTIONS, prepare, reidtrain
from reidprep.cache.reader import Cache
from reidprep.synthetic import write_pedestrians


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """20 people, 6 images each, over 3 cameras."""
    folder = tmp_path_factory.mktemp("shared") / "people"
    write_pedestrians(folder, 20, 6)
    return folder


@pytest.fixture(scope="session")
def cache(people):
    prepare(people, people.with_suffix(".h5"), "test_share=0.4")
    return people.with_suffix(".h5")


@pytest.fixture(scope="session")
def run(cache):
    reidtrain("fit", "--cache", cache, *TINY_OPTIONS, "--epochs=12", "--out", cache.with_name("run"))
    return cache.with_name("run")


@pytest.fixture(scope="session")
def student(cache, run):
    """A small transformer that reads only pixels, taught by `run`."""
    reidtrain("fit", "--cache", cache, *TINY_FAST, "--epochs=8", "--teacher", run, "--out", cache.with_name("student"))
    return cache.with_name("student")


@pytest.fixture
def train_split(cache):
    with Cache(cache) as opened:
        yield opened.train


@pytest.fixture
def cache_copy(cache, tmp_path):
    return shutil.copy(cache, tmp_path / "copy.h5")


@pytest.fixture
def run_copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "moved")


@pytest.fixture
def few(tmp_path):
    """4 people, 3 images each, for a test to change."""
    write_pedestrians(tmp_path / "few", 4, 3)
    return tmp_path / "few"
