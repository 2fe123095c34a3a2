"""The devices that this machine can train on. With a GPU, the tests of training run there too."""

import pytest
import torch

on_each_device = pytest.mark.parametrize(
    "device", ["cpu", "cuda"] if torch.cuda.device_count() else ["cpu"]
)
