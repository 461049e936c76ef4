"""Writing a graph, and checking it against PyTorch before it is kept."""

import logging
import re
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from reidprep.support.errors import UserError
from reidprep.support.files import AnyPath, as_path, check_replaceable, replacing
from reidprep.support.images import Size, to_rgb
from reidprep.synthetic import draw_pedestrian
from reidtrain.exporting import Precision, Tracker
from reidtrain.exporting.graphs import GRAPHS, Graph
from reidtrain.inference.embedder import Embedder
from reidtrain.network.base import is_on_a_transformer

MIN_COSINE: dict[Precision, float] = {"float32": 0.999, "int8": 0.98}
MARK = "reidtrain_model"  # the key under which a graph has its model's fingerprint
WORDS_THAT_BOXMOT_READS = re.compile("clip|veri|vehicleid")


def export(
    embedder: Embedder, out: AnyPath, tracker: Tracker | None = None, precision: Precision | None = None
) -> float:
    """Write one ONNX graph from uint8 RGB pixels, N x H x W x 3, to the embeddings.

    Args:
        tracker: "boxmot" or "ultralytics", for a graph that takes that tracker's input instead.
        precision: "float32", or "int8" for a transformer. By default, that in which the model is stored.

    Returns:
        The lowest cosine similarity between ONNX Runtime's vectors and PyTorch's. If it is too low, nothing is written.
    """
    out = as_path(out, "out")
    network = embedder.model.network
    is_transformer = is_on_a_transformer(network)
    precision = precision or (network.recipe.precision if is_transformer else "float32")
    if precision == "int8" and not is_transformer:
        raise UserError("Only a plain transformer can be exported in int8. Use float32.")
    _check(out, tracker, precision)
    from reidtrain.exporting.edits import in_int8, make_safe_for_no_images

    graph = GRAPHS[tracker](embedder).eval()
    exported = _traced(graph)
    if precision == "int8":
        exported = in_int8(exported)
    make_safe_for_no_images(exported)
    exported.metadata_props.add(key=MARK, value=embedder.model.fingerprint)
    with replacing(out) as partial:
        partial.write_bytes(exported.SerializeToString())
        cosine = lowest_cosine(partial, graph)
        if not cosine > MIN_COSINE[precision]:
            advice = "Use --precision float32." if precision == "int8" else "Upgrade onnxscript and onnxruntime."
            raise UserError(
                f"The graph disagrees with PyTorch (cosine similarity {cosine:.4f}), so {out} was not written. {advice}"
            )
    return cosine


def lowest_cosine(file: Path, graph: Graph) -> float:
    """Between the file's vectors and the `Embedder`'s, for drawn pedestrians at two batch sizes."""
    from onnxruntime import InferenceSession

    session = InferenceSession(file, providers=["CPUExecutionProvider"])
    cosines = []
    for count in (1, 7):
        images = graph.input_for(_pedestrians(count, graph.embedder.model.storage_size))
        crops = (graph.pixels(images) + 0.5).byte().permute(0, 2, 3, 1).numpy()
        (vectors,) = session.run(None, {"images": images.numpy()})
        cosines.append((vectors * graph.embedder(crops)).sum(1))
    return float(np.concatenate(cosines).min())


def _check(out: Path, tracker: Tracker | None, precision: Precision) -> None:
    if tracker not in GRAPHS:
        raise UserError(f"tracker must be boxmot or ultralytics, and is {tracker!r}.")
    if precision not in MIN_COSINE:
        raise UserError(f"precision must be float32 or int8, and is {precision!r}.")
    word = WORDS_THAT_BOXMOT_READS.search(out.name)
    if tracker == "boxmot" and word:
        raise UserError(f"Some releases of BoxMOT feed a file with '{word[0]}' in its name otherwise. Rename {out}.")
    check_replaceable(out, "a graph that reidtrain wrote", MARK.encode())
    if not all(find_spec(name) for name in ("onnx", "onnxscript", "onnxruntime")):
        raise UserError("Export needs the onnx extra: in reidtrain's checkout, run pip install '.[onnx]'")


def _traced(graph: Graph) -> Any:
    sample = graph.input_for(_pedestrians(3, (150, 70))).to(graph.embedder.model.device)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            graph,
            (sample,),
            input_names=["images"],
            output_names=["embeddings"],
            dynamic_shapes=[dict.fromkeys(graph.free_axes, torch.export.Dim.DYNAMIC)],
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    return program.model_proto


def _pedestrians(count: int, size: Size) -> np.ndarray:
    return np.stack([to_rgb(draw_pedestrian(person, shot=person)[0], size) for person in range(count)])
