"""A driver for Triton 3.9. Kernels are compiled by Triton's own AMD back end, and launched on wavetank."""

from .driver import Driver, activate
from .tensors import Tensor, tensor

__all__ = ["Driver", "Tensor", "activate", "tensor"]
