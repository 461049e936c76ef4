"""safetensors files that say what they are and carry their own checksum."""

import hashlib
import json
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from reidprep.support.errors import UserError, bullets
from reidprep.support.files import write_whole
from reidprep.support.formats import Format
from reidtrain.runs.migration import current_tensors

MODEL = Format("a reidtrain model", version=4)
STATE = Format("a reidtrain resume state", version=3)


class TensorFile(NamedTuple):
    """A file's tensors, the JSON stored with them, and the checksum of both."""

    tensors: dict[str, Tensor]
    about: dict[str, Any]
    checksum: str


def write_tensors(path: Path, kind: Format, tensors: dict[str, Tensor], about: dict[str, Any]) -> None:
    """Replace `path`, whole or not at all."""
    # Copies, because safetensors refuses tied weights.
    tensors = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    text = json.dumps(about)
    metadata = {
        "kind": _name(kind),
        "format_version": str(kind.version),
        "about": text,
        "sha256": _checksum(tensors, text),
    }
    write_whole(path, save(tensors, metadata))


def read_tensors(path: Path, kind: Format) -> TensorFile:
    """A checked file of this `kind`, with its tensors as the current format names them."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
    except SafetensorError:
        raise UserError(f"{path} is truncated, or is not a safetensors file. Copy it again.") from None
    stated = metadata.get("format_version") if metadata.get("kind") == _name(kind) else None
    version = kind.readable_version(path, stated)
    if metadata.get("sha256") != _checksum(tensors, metadata.get("about", "")):
        raise UserError(f"{path} is damaged: it does not match its checksum. Copy it again.")
    return TensorFile(current_tensors(tensors, version), json.loads(metadata["about"]), metadata["sha256"])


def load_weights(module: nn.Module, weights: dict[str, Tensor], file: Path) -> None:
    """Load `weights`, which came from `file`, or name those that do not fit."""
    try:
        module.load_state_dict(weights)
    except RuntimeError as error:
        causes = (shorten(line, 300) for line in str(error).splitlines()[1:])
        raise UserError(
            f"The weights in {file} do not fit. A network or loss of your own must be the same as before, and a "
            f"transformer must keep its model.size:{bullets(causes, limit=5)}"
        ) from None


def _name(kind: Format) -> str:
    return kind.description.removeprefix("a ")


def _checksum(tensors: dict[str, Tensor], about: str) -> str:
    checksum = hashlib.sha256(about.encode())
    for name in sorted(tensors):
        checksum.update(name.encode())
        checksum.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return checksum.hexdigest()
