"""What Triton asks of a device."""

from __future__ import annotations

import importlib.util
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import triton
from triton.backends.amd.driver import ty_to_cpp
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from .. import _native, settings
from ..module import Kernel, Module
from . import hooks
from .launcher import Launcher


def activate(target: str, **changes: Any) -> Driver:
    """Makes Triton launch on wavetank, from now on or for a `with` block. The keywords are those of `Settings`."""
    if not triton.__version__.startswith("3.9."):
        warnings.warn(f"wavetank's driver is for Triton 3.9, and this is {triton.__version__}", stacklevel=2)
    driver = Driver(target, **changes)
    hooks.install(Driver)
    driver._previous = hooks.active_driver()
    triton.runtime.driver.set_active(driver)
    return driver


class Driver(DriverBase):  # type: ignore[misc]
    """`activate` makes one."""

    launcher_cls = Launcher

    def __init__(self, target: str, **changes: Any) -> None:
        settings.current(changes)
        self.target, properties = _native.describe_target(target)
        self.utils = _Utils({"arch": self.target, **dict(properties)})
        self.steps = 0
        """The instructions that its launches have run."""
        self._changes = changes
        self._previous: object = None

    def deactivate(self) -> None:
        """Goes back to the driver that was active before."""
        triton.runtime.driver.set_active(self._previous)

    def __enter__(self) -> Driver:
        return self

    def __exit__(self, *_: object) -> None:
        self.deactivate()

    @classmethod
    def is_active(cls) -> bool:
        return isinstance(hooks.active_driver(), cls)

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("hip", self.target, self.utils.properties["warpSize"])

    def get_current_device(self) -> str:
        # Triton keeps its compiled kernels by device, so each target must be another.
        return f"wavetank:{self.target}"

    def set_current_device(self, device: object) -> None:
        """There is only one."""

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        if not importlib.util.find_spec("torch"):
            return "cpu"
        import torch

        return torch.device("cpu")

    def map_python_to_cpp_type(self, ty: str) -> str:
        return str(ty_to_cpp(ty))

    def get_benchmarker(self) -> Callable[..., Any]:
        return self._count_steps

    def _count_steps(self, call: Callable[[], object], *, quantiles: Sequence[float] | None = None, **_: object) -> Any:
        """The autotuner runs each configuration once, and takes the one with the fewest instructions."""
        __tracebackhide__ = True
        before = self.steps
        call()
        # In milliseconds, at a nanosecond each.
        cost = (self.steps - before) / 1e6
        return cost if quantiles is None else [cost] * len(quantiles)

    # `triton.testing.do_bench` uses these three, and measures the emulator.

    def get_device_interface(self) -> _Clock:
        return _Clock(self)

    def get_empty_cache_for_benchmark(self) -> None:
        """There is no cache."""

    def clear_cache(self, cache: None) -> None:
        """There is no cache."""


class _Utils:
    def __init__(self, properties: dict[str, Any]) -> None:
        self.properties = properties

    def get_device_properties(self, device: object = None) -> dict[str, Any]:
        return dict(self.properties)

    def load_binary(self, name: str, code: bytes, shared: int, device: object) -> tuple[Module, Kernel, int, int, int]:
        kernel = Module(code).kernel(name)
        registers, scratch, max_block = kernel._native.resources()
        return kernel.module, kernel, registers, scratch // 4, max_block

    def unload_module(self, module: object) -> None:
        """A module goes with its last reference."""

    def set_printf_fifo_size(self, size: int) -> None:
        """Text is never lost."""


class _Event:
    def __init__(self, enable_timing: bool = False) -> None:
        self._time = 0.0

    def record(self) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end: _Event) -> float:
        return 1000 * (end._time - self._time)


class _Clock:
    """The part of `torch.cuda` that Triton times kernels with."""

    Event = _Event

    def __init__(self, driver: Driver) -> None:
        self.current_device = driver.get_current_device

    def synchronize(self, device: object = None) -> None:
        """A launch has ended when it returns."""
