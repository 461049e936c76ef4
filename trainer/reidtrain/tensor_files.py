"""safetensors files that say what they are and carry their own checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from reidprep.errors import UserError
from reidprep.files import write_whole
from reidtrain.migration import current_tensors

READABLE_VERSIONS = ("1", "2", "3")


class TensorFile(NamedTuple):
    tensors: dict[str, Tensor]
    about: dict[str, Any]
    checksum: str


def write_tensors(path: Path, kind: str, tensors: dict[str, Tensor], about: dict[str, Any]) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(about)
    metadata = {
        "kind": kind,
        "format_version": READABLE_VERSIONS[-1],
        "about": text,
        "sha256": _checksum(tensors, text),
    }
    write_whole(path, save(tensors, metadata))


def read_tensors(path: Path, kind: str) -> TensorFile:
    try:
        with safe_open(path, "pt") as file:
            metadata, tensors = (
                file.metadata() or {},
                {name: file.get_tensor(name) for name in file.offset_keys()},
            )
    except SafetensorError:
        raise UserError(f"{path} is truncated, or is not a safetensors file. Copy it again.") from None
    if metadata.get("kind") != kind:
        raise UserError(f"{path} is not a {kind}.")
    if (version := metadata.get("format_version")) not in READABLE_VERSIONS:
        raise UserError(f"{path} has format version {version}, which this release cannot read. Upgrade reidtrain.")
    if metadata.get("sha256") != _checksum(tensors, metadata.get("about", "")):
        raise UserError(f"{path} is damaged: it does not match its checksum. Copy it again.")
    return TensorFile(current_tensors(tensors, int(version)), json.loads(metadata["about"]), metadata["sha256"])


def _checksum(tensors: dict[str, Tensor], about: str) -> str:
    checksum = hashlib.sha256(about.encode())
    for name in sorted(tensors):
        checksum.update(name.encode())
        checksum.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return checksum.hexdigest()
