"""One ONNX graph from uint8 pixels to the embedding, with the FCN, Canny and part boxes inside."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidprep.support.errors import UserError
from reidprep.support.files import AnyPath, as_path, check_replaceable, replacing
from reidprep.support.images import Size, to_rgb
from reidprep.synthetic import draw_pedestrian
from reidtrain.batches.batch import Batch
from reidtrain.inference.embedder import Embedder
from reidtrain.network.inputs import to_inputs

MIN_COSINE = 0.999
MARK = "reidtrain_model"  # the key under which a graph has its model's fingerprint


class PixelsToEmbedding(nn.Module):
    """Everything that an `Embedder` does after decoding, as one module."""

    def __init__(self, embedder: Embedder) -> None:
        super().__init__()
        self.preprocessor, self.network = embedder.preprocessor, embedder.model.network
        self.embed, self.storage_size = embedder.model.embed, embedder.model.storage_size

    def forward(self, images: Tensor) -> Tensor:
        """N x H x W x 3 uint8 RGB, of any size, to N x D."""
        pixels = images.permute(0, 3, 1, 2).float()
        for size in ((pixels.shape[2], self.storage_size[1]), self.storage_size):  # as `to_rgb` resizes
            pixels = (F.interpolate(pixels, size, mode="bilinear", antialias=True) + 0.5).floor()
        rows = self.preprocessor(pixels.permute(0, 2, 3, 1).byte())
        return self.embed(to_inputs(Batch(*rows), self.network.recipe.size))


def export(embedder: Embedder, out: AnyPath) -> float:
    """Write one ONNX graph from uint8 RGB pixels, N x H x W x 3, to the embeddings.

    The file is written only if ONNX Runtime agrees with `embedder`. Returns their lowest cosine similarity.
    """
    out = as_path(out, "out")
    check_replaceable(out, "a graph that reidtrain wrote", MARK.encode())
    if not all(find_spec(name) for name in ("onnx", "onnxscript", "onnxruntime")):
        raise UserError("Export needs the onnx extra: in reidtrain's checkout, run pip install '.[onnx]'")
    free = torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            PixelsToEmbedding(embedder).eval(),
            (torch.from_numpy(_pedestrians(3, (150, 70))).to(embedder.model.device),),
            input_names=["images"],
            output_names=["embeddings"],
            dynamic_shapes=[{0: free, 1: free, 2: free}],
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.model.metadata_props[MARK] = embedder.model.fingerprint
    with replacing(out) as partial:
        partial.write_bytes(_safe_for_no_images(program.model_proto).SerializeToString())
        if not (cosine := lowest_cosine(partial, embedder)) > MIN_COSINE:
            raise UserError(
                f"The graph disagrees with PyTorch (cosine similarity {cosine:.4f}), so {out} was not written. "
                "Upgrade onnxscript and onnxruntime."
            )
    return cosine


def _safe_for_no_images(model: Any) -> Any:
    """ONNX Runtime never returns from an empty batch. So pad one with a blank image, and cut its vector off again."""
    from onnx import TensorProto, helper

    graph = model.graph
    renamed = {"images": "some_images", "embeddings": "some_embeddings"}
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
    for name, value in (("axis_0", 0), ("one_image", 1)):
        graph.initializer.append(helper.make_tensor(name, TensorProto.INT64, [1], [value]))
    before = [
        helper.make_node("Shape", ["images"], ["image_count"], end=1),
        helper.make_node("Sub", ["one_image", "image_count"], ["images_short"]),
        helper.make_node("Max", ["images_short", "axis_0"], ["blank_count"]),
        helper.make_node("Concat", ["axis_0", "blank_count"], ["batch_padding"], axis=0),
        helper.make_node("Pad", ["images", "batch_padding", "", "axis_0"], ["some_images"]),
    ]
    after = helper.make_node("Slice", ["some_embeddings", "axis_0", "image_count"], ["embeddings"])
    for position, node in enumerate(before):
        graph.node.insert(position, node)
    graph.node.append(after)
    graph.ClearField("value_info")  # which gives every tensor the input's batch size
    return model


def lowest_cosine(graph: Path, embedder: Embedder) -> float:
    """Between the graph's vectors and `embedder`'s, for drawn pedestrians at two batch sizes."""
    from onnxruntime import InferenceSession

    session = InferenceSession(graph, providers=["CPUExecutionProvider"])
    batches = [_pedestrians(count, embedder.model.storage_size) for count in (1, 7)]
    return float(np.min(np.concatenate([(session.run(None, {"images": b})[0] * embedder(b)).sum(1) for b in batches])))


def _pedestrians(count: int, size: Size) -> np.ndarray:
    return np.stack([to_rgb(draw_pedestrian(person, shot=person)[0], size) for person in range(count)])
