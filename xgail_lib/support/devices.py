"""Choosing the device that torch computes on, and keeping it busy."""

import os
import platform
from collections.abc import Callable

import torch

from xgail_lib.errors import InputError


def resolve_device(device: str | torch.device = "auto") -> torch.device:
    """Return a usable device; "auto" takes CUDA when it is present."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
        torch.zeros(1, device=chosen).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Device {device!r} is not available here. Use 'auto' or 'cpu'.") from error
    return chosen


def hardware(device: str = "cpu") -> str:
    """The processor or GPU in words."""
    chosen = resolve_device(device)
    if chosen.type == "cuda":
        return f"{torch.cuda.get_device_name(chosen)}, torch {torch.__version__}"
    threads = f"{torch.get_num_threads()} of {os.cpu_count()} cores"
    return f"{platform.machine()} CPU, {threads}, torch {torch.__version__}"


class Repeated:
    """A function of no arguments that is called again and again, on tensors that stay where they are.

    On a GPU, launching a small net's kernels takes far longer than running them. There the function is
    recorded as a CUDA graph after a few ordinary calls, and from then on the graph is replayed.
    """

    ORDINARY_CALLS = 3  # CUDA's libraries set themselves up in these

    def __init__(self, function: Callable[[], None], generator: torch.Generator) -> None:
        self._function, self._generator, self._calls = function, generator, 0

    def __call__(self) -> None:
        if self._generator.device.type != "cuda":
            return self._function()
        self._calls += 1
        with torch.cuda.device(self._generator.device):
            if self._calls <= self.ORDINARY_CALLS:
                torch.cuda.synchronize()
                with torch.cuda.stream(torch.cuda.Stream()):
                    self._function()
                return torch.cuda.synchronize()
            if self._calls == self.ORDINARY_CALLS + 1:
                self._graph = torch.cuda.CUDAGraph()
                self._graph.register_generator_state(self._generator)
                with torch.cuda.graph(self._graph):
                    self._function()
            self._graph.replay()
