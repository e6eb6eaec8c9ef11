"""The places where Triton has to be changed, since a driver has no say there.

Under any other driver, each does what it did before.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import triton
from triton.compiler import ASTSource, CompiledKernel
from triton.runtime import jit
from triton.runtime.autotuner import Autotuner

from ..module import Module
from .tensors import for_specialization, tensor


def active_driver() -> Any:
    """Triton's public way to ask would look for a GPU, and fail."""
    return triton.runtime.driver._active


@functools.cache
def install(driver_type: type[Any]) -> None:
    specialize, tune = jit.native_specialize_impl, Autotuner.run
    hash_source, finalize = ASTSource.hash, CompiledKernel.__del__

    def specialize_arrays(backend: object, value: object, *flags: bool) -> Any:
        """Lets a kernel take NumPy arrays as they are."""
        return specialize(backend, for_specialization(value) if driver_type.is_active() else value, *flags)

    def tune_for_target(self: Any, *args: object, **kwargs: object) -> Any:
        """Tunes anew for each target, and keeps the choice out of the cache on disk, which a GPU would use."""
        __tracebackhide__ = True
        target = active_driver().target if driver_type.is_active() else None
        caches = vars(self).setdefault("_wavetank_caches", {None: self.cache})
        self.cache = caches.setdefault(target, {})
        if target is None:
            return tune(self, *args, **kwargs)
        stores, self.cache_results = self.cache_results, False
        try:
            return tune(self, *map(_tunable, args), **{name: _tunable(value) for name, value in kwargs.items()})
        finally:
            self.cache_results = stores

    def hash_with_path(self: Any) -> str:
        """Triton's cache would give a copied kernel the code of the first, whose lines are in another file."""
        return f"{hash_source(self)}{self.fn.file_name if driver_type.is_active() else ''}"

    def finalize_others(self: Any) -> None:
        """Triton would hand one of our modules to whichever driver is active by then."""
        if not isinstance(self.module, Module):
            finalize(self)

    jit.native_specialize_impl, Autotuner.run = specialize_arrays, tune_for_target
    ASTSource.hash, CompiledKernel.__del__ = hash_with_path, finalize_others


def _tunable(value: object) -> object:
    """`reset_to_zero` and `restore_value` call torch's methods."""
    return tensor(value) if isinstance(value, np.ndarray) else value
