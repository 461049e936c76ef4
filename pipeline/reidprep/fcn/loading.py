"""Reading and writing an FCN's weights. No pickled code is ever run."""

import pickle
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn
from torchvision.models.segmentation import FCN_ResNet50_Weights

from reidprep.fcn.networks import VOC_CLASSES, CompactFCN, ResNet50FCN
from reidprep.support.errors import UserError

COCO = FCN_ResNet50_Weights.COCO_WITH_VOC_LABELS_V1


def load_fcn(architecture: str, file: Path) -> nn.Module:
    """A `compact` or `resnet50` segmenter with the weights in `file`, ready for inference."""
    state = _read_state(file)
    state = {name: value for name, value in state.items() if not name.startswith("aux_classifier.")}
    classes = len(state.get("classifier.4.bias", range(VOC_CLASSES)))
    if classes not in (1, 2, VOC_CLASSES):
        raise UserError(f"{file} has {classes} classes. Use 1, 2 (person last) or {VOC_CLASSES} (Pascal VOC's).")
    with torch.device("meta"):
        network = CompactFCN() if architecture == "compact" else ResNet50FCN(classes)
    try:
        network.load_state_dict(state, assign=True)
    except RuntimeError:
        raise UserError(f"{file} does not hold the weights of a '{architecture}' FCN. Check `fcn`.") from None
    return network.to(torch.float32, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def serialise(network: nn.Module, dtype: torch.dtype = torch.float32) -> bytes:
    """The network's weights as the bytes of a safetensors file."""
    return save({name: value.cpu().contiguous() for name, value in network.to(dtype).state_dict().items()})


def download_coco() -> Path:
    """The file of torchvision's FCN-ResNet-50 weights, which is fetched on first use."""
    file = Path(torch.hub.get_dir(), "checkpoints", COCO.url.rpartition("/")[2])
    try:
        COCO.get_state_dict(check_hash=True, weights_only=True)
    except (OSError, RuntimeError) as error:
        raise UserError(f"Could not download {COCO.url} ({error}). Fetch it, and set fcn_weights to it.") from None
    return file


def _read_state(file: Path) -> dict[str, Tensor]:
    try:
        state = load(file.read_bytes()) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
    except SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, LookupError:
        state = None
    if not isinstance(state, dict) or not all(isinstance(value, Tensor) for value in state.values()):
        raise UserError(f"{file} is damaged, or is not a plain state dict in a .safetensors or .pth file.")
    return state
