"""What training any of the networks takes: a device, an optimiser, and weights as arrays."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import torch
from torch import Tensor, nn
from torch.optim import AdamW
from torch.optim.lr_scheduler import LambdaLR

from citydesk.data.arrays import Arrays
from citydesk.errors import CitydeskError

CPU = torch.device("cpu")
WARM_UP = 0.1  # of the steps


def pick_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise CitydeskError(
            "compute.device is cuda, but torch finds no GPU. Set it to auto or cpu."
        )
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> AbstractContextManager[None]:
    """bfloat16 products where the hardware has them; elsewhere they are slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """The same numbers for the same seed, leaving the caller's own generators as they were."""
    # Left to itself, fork_rng starts CUDA on every GPU, even in a process that only scores.
    gpus = [] if device == CPU else [device]
    with torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """A second thread gains nothing on small products, and stalls them on a busy machine."""
    threads = torch.get_num_threads()
    if threads > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if threads > 1:
            torch.set_num_threads(threads)


def optimiser(
    network: nn.Module, steps: int, rate: float, weight_decay: float
) -> Callable[[Tensor], None]:
    """Returns what takes one step of AdamW down a loss, at a rate that warms up and then falls."""

    def share_of_rate(step: int) -> float:
        progress = min((step + 1) / (steps + 1), 1)
        return min(progress / WARM_UP, (1 + math.cos(math.pi * progress)) / 2)

    adamw = AdamW(network.parameters(), rate, (0.9, 0.98), weight_decay=weight_decay, fused=True)
    schedule = LambdaLR(adamw, share_of_rate)

    def step(loss: Tensor) -> None:
        loss.backward()
        adamw.step()
        schedule.step()
        adamw.zero_grad()

    return step


def weights_of(network: nn.Module) -> Arrays:
    weights = {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}
    if not all(math.isfinite(value.sum()) for value in weights.values()):
        raise CitydeskError("Training diverged. Lower the learning_rate in params.yaml.")
    return weights


def ready_to_score[Module: nn.Module](build: Callable[[], Module], weights: Arrays) -> Module:
    with seeded(0):
        network = build()
    network.load_state_dict({k: torch.from_numpy(v) for k, v in weights.items()}, assign=True)
    return network.eval().requires_grad_(False)
