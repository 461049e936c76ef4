"""Small things that many tests share."""

import os
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path

import h5py
import numpy as np
import torch
from click.testing import CliRunner
from safetensors.torch import load_file

from reidprep.cli import main as prep_main
from reidprep.settings import DataSet
from reidprep.sources.recognise import read_source
from reidprep.synthetic import draw_pedestrian
from reidtrain.cli import main as train_main
from reidtrain.network.inputs import Inputs
from reidtrain.network.paper import PaperNetwork
from reidtrain.recipes import load_recipe
from reidtrain.training.losses import loss_terms
from reidtrain.training.objective import Objective

ROOT = Path(__file__).parent.parent
TINY = [
    "model.backbone=test_resnet",
    "model.edge_backbone=test_resnet",
    "model.efem=true",
    "model.pretrained=false",
    "model.size=[64,32]",
    "model.gru_width=8",
    "model.width=32",
    "batches.people=4",
]
TINY_OPTIONS = ["--recipe=compact", *(f"--set={change}" for change in TINY)]
TINY_FAST = [
    "--recipe=fast",
    *("--set=model.backbone=vit_tiny_patch16_224", "--set=model.pretrained=false", "--set=model.size=[64,32]"),
    *("--set=model.stages=3", "--set=batches.people=4"),
]


def tiny_recipe(*changes, name="compact"):
    return load_recipe(name, [*TINY, *changes])


def _invoke(main, arguments, ok):
    threads = torch.get_num_threads()
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    torch.set_num_threads(threads)
    assert (result.exit_code == 0) == ok, result.output
    return result


def reidprep(*arguments, ok=True):
    return _invoke(prep_main, arguments, ok)


def reidtrain(*arguments, ok=True):
    return _invoke(train_main, arguments, ok)


def prepare(source, out, *changes, jobs=1):
    """The workflow's three commands, in this process. Returns what the scan said."""
    manifest = Path(out).with_suffix(".jsonl")
    scan = reidprep("scan", source, "--out", out, "--manifest", manifest, *(f"--set={c}" for c in changes))
    for job in range(1, jobs + 1):
        reidprep("process", manifest, "--job", job, "--of", jobs)
    reidprep("assemble", manifest)
    return scan.stderr


def scan_error(source, *changes):
    out = Path(source).parent / "refused.h5"
    arguments = ["--out", out, "--manifest", out.with_suffix(".jsonl"), *(f"--set={c}" for c in changes)]
    return reidprep("scan", source, *arguments, ok=False).stderr


def start(module, *arguments, **options):
    """A real process, in a group of its own."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes, **options)


def finish(process, ok=True):
    output, _ = process.communicate(timeout=280)
    assert (process.returncode == 0) == ok, output
    return output


def kill_when(process, condition, signal):
    while not condition():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.002)
    os.killpg(process.pid, signal)
    process.communicate(timeout=120)


def listing_of(source, **settings):
    return read_source(DataSet(source=source, **settings))[1]


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def draw(folder, names):
    """A different pedestrian for each name."""
    for number, name in enumerate(names):
        draw_pedestrian(number, number)[0].save(touch(folder, [name]) / name)
    return folder


def contents(cache):
    with h5py.File(cache, locking=False) as file:
        return {f"{s}/{name}": file[s][name][:] for s in ("train", "query", "gallery") for name in file[s]}


def assert_same_rows(first, second):
    np.testing.assert_equal(contents(first), contents(second))


def random_inputs(count=4, size=(64, 32), parts=8):
    cuts = torch.linspace(0.05, 0.95, parts + 1)
    boxes = torch.stack([torch.full((parts,), 0.2), cuts[:-1], torch.full((parts,), 0.9), cuts[1:]], 1)
    maps = (torch.rand(count, 1, *size).round() for _ in range(2))
    return Inputs(torch.rand(count, 3, *size), *maps, boxes.repeat(count, 1, 1))


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(Path(file).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def is_self_contained(self):
        return "script" not in self.tags and all(link.startswith("data:image/") for link in self.links)


def assert_same_weights(first, second):
    torch.testing.assert_close(*(load_file(run / "model.safetensors") for run in (first, second)), atol=0, rtol=0)


def objective_of(recipe, people=2):
    network = PaperNetwork(recipe.model)
    return Objective(network, loss_terms(recipe.loss, network.widths, people))
