"""The resume state. Randomness is seeded afresh each epoch, so weights and optimiser are all there is to keep."""

from collections import defaultdict
from pathlib import Path

from torch import Tensor, nn
from torch.optim import Optimizer

from reidtrain.runs import History
from reidtrain.tensor_files import read_tensors, write_tensors

KIND = "reidtrain resume state"


def save_state(path: Path, module: nn.Module, optimiser: Optimizer, history: History) -> None:
    tensors = {f"weights/{name}": value for name, value in module.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in moments.items()}
    write_tensors(path, KIND, tensors, {"history": history})


def load_state(path: Path, module: nn.Module, optimiser: Optimizer) -> History:
    state = read_tensors(path, KIND)
    owners: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in state.tensors.items():
        owner, name = key.split("/")
        owners[owner][name] = value
    module.load_state_dict(owners.pop("weights"))

    # A fused optimiser walks its moments in memory order, so they must be laid out as their parameter is.
    parameters = [value for group in optimiser.param_groups for value in group["params"]]
    moments = {
        int(index): {name: _laid_out_as(parameters[int(index)], value) for name, value in values.items()}
        for index, values in owners.items()
    }
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return state.about["history"]


def _laid_out_as(parameter: Tensor, value: Tensor) -> Tensor:
    return parameter.detach().clone().copy_(value) if value.ndim else value.clone()
