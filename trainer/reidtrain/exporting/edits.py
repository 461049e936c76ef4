"""Changes to an exported graph. Importing this needs the onnx extra."""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.quant_utils import add_pre_process_metadata


def make_safe_for_no_images(model: ModelProto) -> None:
    """ONNX Runtime never returns from an empty batch. So pad one with a blank image, and cut its vector off again."""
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


def in_int8(model: ModelProto) -> ModelProto:
    """The same graph, with 8-bit products in its transformer. The heads and the whitening stay in float32."""
    nodes = [node.name for node in _products_of_tokens(model.graph)]
    model.graph.ClearField("value_info")  # the quantiser's own shapes would clash with these
    add_pre_process_metadata(model)  # torch's exporter has done that work
    with TemporaryDirectory() as folder:
        file = Path(folder, "int8.onnx")
        quantize_dynamic(model, file, op_types_to_quantize=["MatMul"], nodes_to_quantize=nodes, per_channel=True)
        return onnx.load(file)


def _products_of_tokens(graph: GraphProto) -> list[NodeProto]:
    """The nodes that multiply N x tokens x C by a weight."""
    weights = {weight.name for weight in graph.initializer}
    tokens = {value.name for value in graph.value_info if len(value.type.tensor_type.shape.dim) == 3}
    products = [node for node in graph.node if node.op_type == "MatMul"]
    return [node for node in products if node.input[0] in tokens and node.input[1] in weights]
