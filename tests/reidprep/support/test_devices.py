"""What happens on machines with a GPU, each fault simulated."""

import subprocess
import warnings
from types import SimpleNamespace

import pytest
import torch

from helpers import reidprep, reidtrain
from reidprep.support import devices
from reidprep.support.errors import UserError
from reidprep.support.precision import exact_inference, training_dtype
from reidprep.workflow.config import Config

CPU = torch.device("cpu")


@pytest.fixture
def one_gpu(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "_run_a_kernel", lambda device: None)


def test_a_gpu_that_works_is_chosen_unless_told_otherwise(one_gpu):
    assert (devices.choose_device(), devices.choose_device("cpu")) == (torch.device("cuda"), CPU)
    with pytest.raises(UserError, match="the last GPU is cuda:0"):
        devices.choose_device("cuda:1")


def test_a_card_without_kernels_is_passed_over_with_the_reason(one_gpu, monkeypatch, caplog):
    def fail(device):
        raise RuntimeError("CUDA error: no kernel image is available\nand more")

    monkeypatch.setattr(devices, "_run_a_kernel", fail)
    assert devices.choose_device() == CPU
    assert "Passing over the GPU" in caplog.text and "no kernel image" in caplog.text
    with pytest.raises(UserError, match="no kernel image"):
        devices.choose_device("cuda")


def test_an_old_driver_is_named(one_gpu, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(warnings.warn("The driver is too old", stacklevel=1)))
    assert devices.choose_device() == CPU and "driver is too old" in caplog.text


def test_apple_silicon_is_offered(monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(devices, "NVIDIA_DRIVER", tmp_path / "none")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert devices.choose_device() == CPU and "--device mps" in caplog.text


def test_commands_name_their_device_and_refuse_a_wrong_one(run, cache, few, tmp_path):
    evaluate = ["evaluate", "--model", run, "--cache", cache]
    assert "Computing on the CPU" in reidtrain(*evaluate, "--device=cpu").stderr
    assert "no device 'gpu'" in reidtrain(*evaluate, "--device=gpu", ok=False).stderr
    reidprep("scan", few, "--out", tmp_path / "c.h5", "--manifest", tmp_path / "m")
    assert "cuda cannot be used" in reidprep("process", tmp_path / "m", "--device=cuda", ok=False).stderr


@pytest.mark.parametrize(
    ("free", "fcn", "device", "jobs"),
    [
        ("6000\n", "compact", None, 5),
        ("6000\n", "resnet50", None, 1),
        ("4000\n9000\n", "compact", None, 6),
        ("4000\n9000\n", "compact", "cuda:1", 8),
        ("80000\n", "compact", None, 16),
        ("500\n", "compact", "cpu", 16),
    ],
)
def test_prepare_starts_as_many_jobs_as_the_gpus_hold(monkeypatch, free, fcn, device, jobs):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=free))
    config = Config(datasets={"mine": {"source": "x", "fcn": fcn}}, device=device)
    assert config.job_count("mine", SimpleNamespace(nodes=None, cores=16)) == jobs


def test_a_card_without_bfloat16_trains_in_float16(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    assert training_dtype(torch.device("cuda")) == torch.float16


def test_inference_is_exact_under_a_hosts_settings_and_leaves_them(monkeypatch):
    backends = torch.backends
    with backends.flags(fp32_precision="tf32"), torch.autocast("cpu"):
        with exact_inference():
            assert {backends.cuda.matmul.fp32_precision, backends.cudnn.conv.fp32_precision} == {"ieee"}
            assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == torch.float32
        assert backends.cuda.matmul.fp32_precision == "tf32" and torch.is_autocast_enabled("cpu")
    assert backends.cuda.matmul.fp32_precision == "none"
    assert (backends.cudnn.conv.fp32_precision, backends.cudnn.allow_tf32) == ("tf32", True)  # torch's defaults


def test_so_is_it_under_a_setting_for_one_operation():
    matmul = torch.backends.cuda.matmul
    matmul.fp32_precision = "tf32"
    with exact_inference():
        within = matmul.fp32_precision
    after, matmul.fp32_precision = matmul.fp32_precision, "none"
    assert (within, after) == ("ieee", "tf32")
