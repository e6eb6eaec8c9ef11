"""Runs AMDGPU kernels on a CPU, and checks them. `wavetank.triton` is the driver for Triton."""

import importlib
from types import ModuleType

from ._native import VERSION
from .arrays import address_of
from .errors import Error, Finding, InputError, NotModelled, SourceLine
from .module import Kernel, Module, Run, assemble, disassemble, load
from .settings import Settings, using
from .values import Lds

__version__ = VERSION

__all__ = [
    "Error",
    "Finding",
    "InputError",
    "Kernel",
    "Lds",
    "Module",
    "NotModelled",
    "Run",
    "Settings",
    "SourceLine",
    "address_of",
    "assemble",
    "disassemble",
    "load",
    "using",
]


def __getattr__(name: str) -> ModuleType:
    # Triton is optional, and slow to import.
    if name == "triton":
        return importlib.import_module(".triton", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
