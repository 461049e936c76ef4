"""A model's ONNX file beside OSNet's, on one core: `python -m benchmarks.osnet RUN`

The file that is timed is also the one that is scored. OSNet comes from torchreid, with random weights.
"""

import logging
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import numpy as np
import onnx
import torch
from onnxruntime import InferenceSession, SessionOptions
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

import reidtrain
from benchmarks.accuracy import scores_of
from benchmarks.measure import EXISTING
from benchmarks.sites import Site, home
from reidprep.support.options import PATH
from reidprep.support.tensors import normalise, resize, to_unit

BATCHES = (1, 16)
ROUNDS = 30


class Side(NamedTuple):
    session: InferenceSession
    images: np.ndarray

    @classmethod
    def on_one_core(cls, file: Path, images: np.ndarray) -> Side:
        options = SessionOptions()
        options.intra_op_num_threads = 1
        return cls(InferenceSession(file, options), images)

    def run(self, images: np.ndarray) -> np.ndarray:
        return self.session.run(None, {"images": images})[0]


class OneBatch(CalibrationDataReader):
    def __init__(self, images: np.ndarray) -> None:
        self.feeds = iter([{"images": images}])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


@click.command()
@click.argument("run", type=PATH)
@click.option("--cache", type=EXISTING, default="data/market.h5", show_default=True)
def main(run: Path, cache: Path) -> None:
    """Print milliseconds an image as a Markdown table, and then the file's scores."""
    logging.disable(logging.WARNING)
    site = home(cache)
    crops = site.pixels[: max(BATCHES)]
    with TemporaryDirectory() as name:
        folder = Path(name)
        reidtrain.export(reidtrain.Embedder.load(run, "cpu"), folder / "ours.onnx")
        ours = Side.on_one_core(folder / "ours.onnx", crops)
        sides = {str(run): ours} | osnets("osnet_x1_0", crops, folder) | osnets("osnet_x0_5", crops, folder)
    times = [milliseconds(sides, batch) for batch in BATCHES]
    click.echo("| Network | Alone | In batches of 16 |\n|---|---:|---:|")
    for name in sides:
        click.echo(f"| {name} | {' | '.join(f'{column[name]:.1f}' for column in times)} |")
    report_scores(ours, site)


def osnets(name: str, crops: np.ndarray, folder: Path) -> dict[str, Side]:
    """In float32, as trackers run it, and with static 8-bit quantisation, which is quicker."""
    import torchreid

    images = normalise(resize(to_unit(torch.from_numpy(crops)), (256, 128))).contiguous()
    network = torchreid.models.build_model(name, num_classes=1, pretrained=False).eval()
    shapes = [{0: torch.export.Dim.DYNAMIC}]
    graph = torch.onnx.export(network, (images,), input_names=["images"], dynamic_shapes=shapes, verbose=False)
    files = {precision: folder / f"{name}_{precision}.onnx" for precision in ("float32", "int8")}
    model = graph.model_proto
    model.graph.ClearField("value_info")
    onnx.save(model, files["float32"])
    quantize_static(model, files["int8"], OneBatch(images.numpy()), per_channel=True, activation_type=QuantType.QUInt8)
    return {f"{name}, {precision}": Side.on_one_core(file, images.numpy()) for precision, file in files.items()}


def milliseconds(sides: dict[str, Side], batch: int) -> dict[str, float]:
    """The sides take turns, so that a change in the machine's speed reaches them all."""
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(ROUNDS):
        for name, side in sides.items():
            side.run(side.images[:batch])
            start = time.perf_counter()
            side.run(side.images[:batch])
            seconds[name].append(time.perf_counter() - start)
    return {name: 1000 * median(times) / batch for name, times in seconds.items()}


def report_scores(side: Side, site: Site) -> None:
    """An 8-bit graph takes its ranges from the whole batch, so each batch size is scored."""
    order = np.random.default_rng(0).permutation(len(site.pixels))
    shuffled = site.take(order)
    results = []
    for batch in BATCHES:
        starts = range(0, len(order), batch)
        vectors = np.concatenate([side.run(shuffled.pixels[start : start + batch]) for start in starts])
        scores = scores_of(shuffled, vectors)
        click.echo(f"In batches of {batch}: Rank-1 {100 * scores.cmc[0]:.1f}, mAP {100 * scores.mean_ap:.1f}")
        results.append(vectors)
    cosines = np.prod(results, 0).sum(1)
    click.echo(f"Between those, an image's cosine is {cosines.mean():.4f}, and {cosines.min():.4f} at worst")


if __name__ == "__main__":
    main()
